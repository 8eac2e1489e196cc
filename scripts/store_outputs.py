"""Run notebooks in a real kernel and store their outputs: those that are named, or else the whole book."""

import argparse
import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

BOOK = Path(__file__).parents[1] / "nbs"


def worth_keeping(output):
    """A slider is dead without its kernel, and compilation is no part of a chapter."""
    widget = "application/vnd.jupyter.widget-view+json" in output.get("data", {})
    return not widget and "compiling numerical kernels" not in output.get("text", "")


def store_outputs(path):
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        options = {"record_timing": False, "coalesce_streams": True}
        client = NotebookClient(notebook, resources={"metadata": {"path": folder}}, **options)
        client.execute(env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"})
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = list(filter(worth_keeping, cell.outputs))
    notebook.metadata.pop("widgets", None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    book = [path for path in sorted(BOOK.rglob("*.ipynb")) if ".ipynb_checkpoints" not in path.parts]
    parser.add_argument("notebooks", nargs="*", type=Path, default=book)
    for path in parser.parse_args().notebooks:
        print(path, flush=True)
        store_outputs(path)
