"""Write files so that a crash or a full disk never leaves half of one."""

import os
import uuid
from pathlib import Path

from nashlearn.core.errors import InputError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes | memoryview) -> None:
    """Put `content` at `path`, which keeps its old content until the new one is whole on disk."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path must be the name of a file, not {path!r}.")
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
