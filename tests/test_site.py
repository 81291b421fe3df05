"""The manual builds as a site, with every public name, and its notebook runs.

Run this module to store fresh outputs in the notebook.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import nbclient
import nbformat
import pytest
import yaml

import nashlearn as nl

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "docs/electricity.ipynb"


def executed_notebook():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    return nbclient.execute(notebook, record_timing=False)


@pytest.fixture(scope="module")
def api_pages(tmp_path_factory):
    """As HTML. The build is strict, so a broken link or a formula that cannot be drawn fails it."""
    site = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return "".join(page.read_text(encoding="utf-8") for page in (site / "api").glob("*.html"))


def test_the_site_documents_every_public_name(api_pages):
    assert [name for name in nl.__all__ if f'id="nashlearn.{name}"' not in api_pages] == []


def test_the_site_shows_signatures_as_users_call_them(api_pages):
    text = "".join(re.sub("<[^>]+>", "", api_pages).split())
    assert "SGD(steps:StepsLike|None=None)" in text
    assert "Optax(optimiser:" in text  # its steps come first in the source, but only by keyword
    assert "rounds:int=10000" in text
    assert "find_diagnosis" not in text


def test_the_notebook_runs(tmp_path, monkeypatch):
    """Its cells assert their own results."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MPLBACKEND")
    outputs = [output for cell in executed_notebook().cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 4


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert citation["version"] == project["version"]


if __name__ == "__main__":
    notebook = executed_notebook()
    for cell in notebook.cells:  # progress bars
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, NOTEBOOK)
