"""Time `motif_activity` beside scikit-learn's RidgeCV, decoupler and, if it is installed, MARADONER.

    python benchmarks/motif.py

MARADONER has its own dependencies, so install it in another environment and put its `maradoner`
command on the path, or name that command in LMMKIT_MARADONER.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits
from tools import HERE, peer_python, row, seconds

import lmmkit as lk

FITS = {"free form": {"signal": "free", "noise": "free"}, "default": {}}
# The most that each fit may take, as a multiple of RidgeCV's time.
TARGETS = {
    (978, 623, 50): {"free form": 0.2, "default": 1.0},
    (20_000, 600, 50): {"free form": 0.05, "default": 0.1},
    (978, 623, 200): {"default": 2.0},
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


def single_cells(cells=50_000, genes=2000, motifs=300):
    """Sparse cells of eight types and a network, beside decoupler's `mlm` in an environment of its own."""
    rng = np.random.default_rng(0)
    member = rng.random((genes, motifs)) < 0.025
    activity = rng.normal(0, 0.7, (motifs, 8)) * (np.arange(motifs) < 20)[:, None]
    rates = np.exp(rng.normal(-2.8, 1, (genes, 1)) + member @ activity + rng.normal(0, 0.3, (genes, 8)))
    blocks = (rng.poisson(rates.T[rng.integers(8, size=1000)]) for _ in range(cells // 1000))
    X = sparse.vstack([sparse.csr_matrix(block, dtype=np.float32) for block in blocks]).log1p()
    names, (targets, sources) = pd.Index([f"g{g}" for g in range(genes)]), np.nonzero(member)
    edges = pd.DataFrame({"source": [f"t{t}" for t in sources], "target": names[targets], "weight": 1.0})
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(Path(folder) / "X.npz", X, compressed=False)
        edges.to_csv(Path(folder) / "edges.csv", index=False)
        command = [peer_python("decoupler", "decoupler"), HERE / "motif_decoupler.py", folder]
        theirs = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1])
    data = SimpleNamespace(X=X, obs=pd.DataFrame(index=range(cells)), var_names=names)
    start = time.process_time()
    lk.motif_activity(data, edges)
    work = f"Motif model, {cells:,} sparse cells, {genes:,} genes, {motifs} motifs"
    return row(work, "decoupler's mlm", theirs, time.process_time() - start, 0.5, "one run each")


def run() -> list[dict]:
    """One row per comparison. `target` is the largest allowed ratio of our time to the peer's, or None."""
    rows, maradoner = [], shutil.which(os.environ.get("LMMKIT_MARADONER", "maradoner"))
    with threadpool_limits(1):
        for shape, targets in TARGETS.items():
            # Unlike correlations make the covariances slowest to fit.
            study = lk.datasets.simulate_motif_activity(*shape, signal="correlated", noise="correlated")
            ridge = seconds(partial(RidgeCV(np.logspace(-2, 5, 29)).fit, study.motifs, study.expression))
            for name in targets:
                call = partial(lk.motif_activity, study.expression, study.motifs, **FITS[name])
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
            if maradoner and shape[2] == 50:
                peer = {"peer": "MARADONER", "peer_seconds": maradoner_seconds(study, maradoner)}
                rows.append(rows[-1] | peer | {"target": None, "note": "a related model, with its defaults"})
        rows.append(single_cells())
    return rows


if __name__ == "__main__":
    table = pd.DataFrame(run())
    print(table.assign(ratio=table["our_seconds"] / table["peer_seconds"]).round(3).to_string(index=False))
