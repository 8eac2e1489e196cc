"""The package works from a built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_runs_the_main_job(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "lmmkit", source / "lmmkit", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "settings.ini", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert {path.relative_to(source).as_posix() for path in source.glob("lmmkit/**/*.py")} <= set(
            wheel.namelist()
        )
    assert "Requires-Dist: numba" in next(site.glob("*/METADATA")).read_text(encoding="utf-8")
    job = "import runpy, lmmkit; print(lmmkit.__file__); runpy.run_module('lmmkit', run_name='__main__')"
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, "-c", job], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert str(site) in done.stdout and "truth" in done.stdout.lower() and "compiling" in done.stderr
