import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_and_runs_away_from_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path)
    sources = [file for file in (ROOT / "src").rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    assert [file for file in sources if not (tmp_path / file.relative_to(ROOT / "src")).exists()] == []
    script = "import nashlearn.cli; print(nashlearn.__file__); nashlearn.cli.main()"
    command = [sys.executable, "-c", script, "run", "--example", "electricity", "--rounds", "1000"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).startswith(str(tmp_path))
    assert (tmp_path / "nashlearn-results/electricity/report.html").exists()
