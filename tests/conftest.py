import json
import os

import hypothesis
import jax
import pytest
from typer.testing import CliRunner

from nashlearn.cli import app

os.environ["MPLBACKEND"] = "agg"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder. The reply has exit_code, stdout, stderr and, with --json, data."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            reply = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
        finally:  # the library is tested as a guest of a 32-bit program
            jax.config.update("jax_enable_x64", False)
            jax.config.update("jax_compilation_cache_dir", None)
        if "--json" in arguments:
            reply.data = json.loads(reply.stdout)
        return reply

    return run
