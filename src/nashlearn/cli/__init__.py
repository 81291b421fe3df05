"""The command line. Each public module here is one command, and imports heavy libraries only when it runs."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys

import typer

from nashlearn.cli._support import guarded

app = typer.Typer(
    help="Learn Nash equilibria from noisy feedback. Try: nashlearn run --example cournot",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the time that --help takes
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        app.command(_module.name)(guarded(importlib.import_module(f"{__name__}.{_module.name}").command))


def main() -> None:
    # Imports and tracing make millions of objects that live on. Scanning them, then and at exit, takes half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="nashlearn")
