"""The manual builds as a site, with every public name, and its notebook runs.

Run this module to store fresh outputs in the notebook.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

import nbclient
import nbformat
import yaml

import nashlearn as nl

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "docs/electricity.ipynb"


def executed_notebook():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    return nbclient.execute(notebook, record_timing=False)


def test_the_site_builds_and_documents_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    reference = "".join(page.read_text(encoding="utf-8") for page in (tmp_path / "api").glob("*.html"))
    assert [name for name in nl.__all__ if f'id="nashlearn.{name}"' not in reference] == []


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
