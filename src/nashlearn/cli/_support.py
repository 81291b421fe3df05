"""What the commands share: options, exit statuses, output folders and JSON."""

import contextlib
import functools
import json
import math
import os
import shlex
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nashlearn.cli._output import RESULTS
from nashlearn.core.errors import InputError
from nashlearn.core.text import printable
from nashlearn.experiments.bundled import example_file

if TYPE_CHECKING:
    from nashlearn.experiments.file import Experiment

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
FAILING_OUTCOMES = ("failed", "not converging")


def count(text: str) -> int:
    """A whole number, which may be written 1e6 or 1_000_000."""
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise typer.BadParameter(f"{text!r} is not a whole number.")


File = Annotated[Path | None, typer.Argument(help="A TOML file, or a folder with experiment.toml.", show_default=False)]
Example = Annotated[str | None, typer.Option(metavar="NAME", help="A bundled example, in place of a file.")]
Rounds = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Replaces the file's rounds.")]
Replicas = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Replaces the file's replicas.")]
Seed = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Replaces the file's seed.")]
Out = Annotated[Path | None, typer.Option(metavar="FOLDER", help=f"By default a new folder in {RESULTS}/.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier output in the --out folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def guarded(command: Callable[..., Any]) -> Callable[..., None]:
    """Turn errors into a message and an exit status. A command returns its `Reply`, if it has one."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        as_json = options.get("as_json", False)
        try:
            with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
                warnings.showwarning = lambda message, *_: print(f"warning: {printable(message)}", file=sys.stderr)
                reply = command(**options) or Reply({})
        except (InputError, OSError, MemoryError, KeyboardInterrupt) as error:
            stopped = isinstance(error, KeyboardInterrupt)
            message = printable(error) or ("Interrupted." if stopped else "Out of memory. Make the run smaller.")
            print(f"error: {message}", file=sys.stderr)
            reply = Reply(
                {"error": message}, INTERRUPTED if stopped else BAD_INPUT if isinstance(error, InputError) else FAILED
            )
        if as_json:
            print(json.dumps(_plain(reply.data), allow_nan=False))
        raise typer.Exit(reply.status)

    return run


class Reply:
    """What --json prints, and the exit status."""

    def __init__(self, data: dict[str, Any], status: int = 0) -> None:
        self.data, self.status = data, status


def _plain(value: Any) -> Any:
    """JSON has no arrays, paths, NaN or infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def start_jax() -> None:
    """The command line owns its process, so users' code gets 64 bits, and compiled code is kept between runs."""
    import jax

    jax.config.update("jax_enable_x64", True)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nashlearn"
    with contextlib.suppress(OSError):  # without a cache, runs only start more slowly
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Whoever can write to this folder can run code.
        if os.name != "posix" or (cache.stat().st_uid == os.getuid() and not cache.stat().st_mode & 0o077):
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def experiment_path(file: Path | None, example: str | None) -> Path:
    if (file is None) == (example is None):
        raise InputError("Give an experiment file or --example NAME, but not both. `nashlearn examples` lists names.")
    if file and file.is_dir():
        return file / "experiment.toml"
    return file or example_file(str(example))


def open_experiment(file: Path | None, example: str | None, **overrides: Any) -> "Experiment":
    path = experiment_path(file, example)
    start_jax()
    from nashlearn.experiments.file import read_experiment

    return read_experiment(path, **overrides)


def how_to_repeat(command: str, path: Path, example: str | None, options: dict[str, Any]) -> dict[str, str]:
    """The command and the experiment file, for a report. It names no folder, because reports are handed on."""
    given = [word for key, value in options.items() if value is not None for word in (f"--{key}", str(value))]
    words = ["nashlearn", command, *(["--example", example] if example else [path.name]), *given]
    return {"command": shlex.join(words), path.name: path.read_text(encoding="utf-8-sig")}


def cluster(scheduler: str | None) -> contextlib.AbstractContextManager[Any]:
    """A client of the Dask scheduler at this address, or None."""
    if scheduler is None:
        return contextlib.nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install nashlearn with its cluster extra.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Start one: dask scheduler") from None
    if not client.nthreads():
        print(f"Waiting for a worker. Start one: dask worker {printable(scheduler)}", file=sys.stderr)
    return client
