"""Run the command line in this process."""

import json

import jax
from typer.testing import CliRunner

from nashlearn.cli import app


def run_command(*arguments):
    """The reply has exit_code, stdout, stderr and, with --json, data."""
    try:
        reply = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    finally:  # the library is tested as a guest of a 32-bit program
        jax.config.update("jax_enable_x64", False)
        jax.config.update("jax_compilation_cache_dir", None)
    if "--json" in arguments:
        reply.data = json.loads(reply.stdout)
    return reply
