"""The notebooks run, their solutions are right, and lmmkit/ is what they export."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from lmmkit.datasets import cache_folder

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
#: The notebooks that need real data. The tests never download it.
REAL_DATA = {
    "02_riboflavin": ["riboflavin.RData"],
    "04_yeast": ["yeast.RData"],
    "05_human_tissues": ["combine-expression.rda", "c3.tft.v7.1.symbols.gmt.RDS"],
}
#: Which parts of lmmkit each part may import, besides itself.
MAY_IMPORT = {
    "common": set(),
    "linalg": set(),
    "mixed": {"linalg", "common"},
    "lasso": {"mixed", "linalg", "common"},
    "motif": {"linalg", "common"},
}
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def solutions(notebook):
    folded = re.findall(r"<details>.*?</details>", prose(notebook), flags=re.S)
    return ["\n".join(re.findall(r"```python\n(.*?)```", text, flags=re.S)) for text in folded]


def modules(root):
    files = (root / "lmmkit").rglob("*.py")
    return {
        path.relative_to(root): path.read_text(encoding="utf-8")
        for path in files
        if path.name not in ("__init__.py", "_modidx.py")
    }


def lmmkit_imports(source, package=""):
    """The dotted names, below lmmkit, that some code imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            base = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            names = [".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.removeprefix("lmmkit.") for name in names if name.startswith("lmmkit."))


@each_notebook
def test_notebook_runs_alone_with_its_solutions(path, tmp_path):
    for name in REAL_DATA.get(path.stem, []):
        if not (cache_folder() / name).exists():
            pytest.skip(f"needs the real data file {name}: run the notebook once online, or set LMMKIT_DATA")
    notebook = nbformat.read(path, 4)
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in solutions(notebook)]
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    try:
        NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute(
            env=environment
        )
    except CellExecutionError as error:
        pytest.fail(re.sub(r"\x1b\[[0-9;]*m", "", str(error)), pytrace=False)


@each_notebook
def test_chapter_has_the_shape_of_a_chapter(path):
    notebook = nbformat.read(path, 4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert notebook.cells[0].source.startswith("# ")
    assert not any(output.output_type == "error" for output in outputs)
    assert all("assert" in code for code in solutions(notebook))
    if path.parent.name[0] in "12345":
        assert len(solutions(notebook)) >= 2
        assert any("image/png" in output.get("data", {}) for output in outputs)
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+\.\w+)(?:#[^)]*)?\)", prose(notebook)):
        assert (path.parent / target).exists(), f"broken link to {target}"


def test_the_package_is_a_fresh_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs", ignore=shutil.ignore_patterns(".ipynb_checkpoints"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    export = "from nbdev.doclinks import nbdev_export; nbdev_export.__wrapped__()"
    subprocess.run([sys.executable, "-c", export], cwd=tmp_path, check=True)
    assert modules(tmp_path) == modules(ROOT), "lmmkit/ is stale or was edited: run `make export`"


def test_imports_run_one_way():
    for path, source in modules(ROOT).items():
        if (part := path.parts[1]) in MAY_IMPORT:
            used = {name.split(".")[0] for name in lmmkit_imports(source, f"lmmkit.{part}")} - {"__version__"}
            assert used <= MAY_IMPORT[part] | {part}, path


def test_case_studies_use_only_the_public_interface():
    for path in (ROOT / "nbs" / "2_case_studies").glob("*.ipynb"):
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code":
                assert not {name.split(".")[0] for name in lmmkit_imports(cell.source)} & set(MAY_IMPORT), (
                    path
                )
