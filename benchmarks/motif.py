"""Time `motif_activity` beside scikit-learn's RidgeCV and, if it is installed, MARADONER.

    python benchmarks/motif.py

MARADONER has its own dependencies, so install it in another environment and put its `maradoner`
command on the path, or name that command in LMMKIT_MARADONER.
"""

import os
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits
from tools import seconds

import lmmkit as lk

FITS = {"free form": {"signal": "free", "noise": "free"}, "default": {}}
# The most that each fit may take, as a multiple of RidgeCV's time.
TARGETS = {
    (978, 623, 50): {"free form": 0.2, "default": 1.0},
    (20_000, 600, 50): {"free form": 0.05, "default": 0.1},
    (978, 623, 200): {},
    (20_000, 600, 200): {},
}


def maradoner_seconds(study, command):
    """The time that MARADONER reports for its fit and predict stages, without start-up or reading text."""
    with tempfile.TemporaryDirectory() as folder:
        study.expression.to_csv(Path(folder) / "expression.tsv", sep="\t")
        (study.motifs - study.motifs.min()).to_csv(Path(folder) / "motifs.tsv", sep="\t")
        options = ["expression.tsv", "motifs.tsv", "--filter-lowexp-w", "1", "-t", "none"]
        call = partial(subprocess.run, cwd=folder, check=True, capture_output=True, encoding="utf-8")
        call([command, "create", "study", *options])
        reports = [call([command, "--threads", "1", stage, "study"]).stdout for stage in ("fit", "predict")]
    return sum(float(re.search(r"time: ([\d.]+) s", report)[1]) for report in reports)


def run() -> list[dict]:
    """One row per comparison. `target` is the largest allowed ratio of our time to the peer's, or None."""
    rows, maradoner = [], shutil.which(os.environ.get("LMMKIT_MARADONER", "maradoner"))
    with threadpool_limits(1):
        for shape, targets in TARGETS.items():
            # Unlike correlations make the covariances slowest to fit.
            study = lk.datasets.simulate_motif_activity(*shape, signal="correlated", noise="correlated")
            ridge = seconds(partial(RidgeCV(np.logspace(-2, 5, 29)).fit, study.motifs, study.expression))
            for name, options in FITS.items():
                call = partial(lk.motif_activity, study.expression, study.motifs, **options)
                rows.append(
                    {
                        "work": "Motif model, {:,} × {} × {}, ".format(*shape) + name,
                        "peer": "RidgeCV, 29 alphas",
                        "peer_seconds": ridge,
                        "our_seconds": seconds(call),
                        "target": targets.get(name),
                        "note": "RidgeCV fits no covariances",
                    }
                )
            if maradoner and targets:
                peer = {"peer": "MARADONER", "peer_seconds": maradoner_seconds(study, maradoner)}
                rows.append(rows[-1] | peer | {"target": None, "note": "a related model, with its defaults"})
    return rows


if __name__ == "__main__":
    table = pd.DataFrame(run())
    print(table.assign(ratio=table["our_seconds"] / table["peer_seconds"]).round(3).to_string(index=False))
