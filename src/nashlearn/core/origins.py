"""Tell the user's own code from nashlearn's and from that of installed libraries."""

import os
import site
import sys
import sysconfig

import jax
import numpy as np

LIBRARY_FOLDERS = tuple(
    str(folder) + os.sep
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *jax.__path__,
        *np.__path__,
    )
)


def is_library_file(path: str) -> bool:
    return path.startswith(LIBRARY_FOLDERS)


def is_library(module: str | None) -> bool:
    """Whether the module of this name is nashlearn or an installed one, rather than the user's own."""
    package, _, _ = (module or "builtins").partition(".")
    if package == "nashlearn" or package in sys.builtin_module_names:
        return True
    if package == "__main__":
        return False
    attributes = getattr(sys.modules.get(package), "__dict__", {})  # asking the module itself may make it import
    first_folder = next(iter(attributes.get("__path__", ())), "")
    return is_library_file(attributes.get("__file__") or first_folder)
