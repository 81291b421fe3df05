"""The command line.

Each public module here is one command, named after the module. Its function `command` takes the options, imports the
heavy libraries only when it runs, and returns a `Reply`.
"""

from nashlearn.cli._app import app, main

__all__ = ["app", "main"]
