"""Run a chapter's cells in a process of its own, without paying for a kernel and its imports each time."""

import multiprocessing
import os
import sys
import traceback
import types
from pathlib import Path

#: Nearly every chapter needs these, so one process imports them and the others are forked from it.
PRELOADED = [
    "lmmkit",
    "matplotlib.pyplot",
    "scipy.stats",
    "scipy.optimize",
    "scipy.integrate",
    "joblib",
    "tqdm",
]


def _execute(cells, folder):
    import matplotlib

    matplotlib.use("Agg")
    os.chdir(folder)
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    main.display = print
    for code in cells:
        try:
            exec(compile(code, "<cell>", "exec"), vars(main))
        except Exception:
            Path(folder, "error.txt").write_text(f"{code}\n\n{traceback.format_exc()}", encoding="utf-8")
            break
    for worker in multiprocessing.active_children():  # joblib's would otherwise idle for minutes.
        worker.terminate()


def failure(cells, folder):
    """The cell that failed and its traceback, or None if all ran."""
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    if forks:
        context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=_execute, args=(cells, folder))
    process.start()
    process.join()
    if (error := folder / "error.txt").exists():
        return error.read_text(encoding="utf-8")
    return f"exit code {process.exitcode}" if process.exitcode else None
