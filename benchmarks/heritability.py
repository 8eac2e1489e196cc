"""Fits with a kinship on the mice, beside glimix-core."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from tools import Row, peer_python, row, seconds

import lmmkit as lk

GLIMIX = """
import sys, time
import numpy as np
from glimix_core.lmm import LMM
from numpy_sugar.linalg import economic_qs

given = dict(np.load(sys.argv[1]))
times = []
for _ in range(3):
    start = time.perf_counter()
    Z = (given["genotypes"] - given["genotypes"].mean(axis=0)) / given["genotypes"].std(axis=0)
    model = LMM(given["y"], given["X"], economic_qs(Z @ Z.T / Z.shape[1]), restricted=True)
    model.fit(verbose=False)
    times.append(time.perf_counter() - start)
print(np.median(times), model.v0 / (model.v0 + model.v1))
"""


def run() -> list[Row]:
    """Both programs start from the genotypes, so the kinship is part of the time."""
    study, python = lk.datasets.mice(), peer_python("glimix", "glimix-core")
    samples = study.samples.assign(y=study.samples["Obesity.EndNormalBW"])

    def heritability(others: str = "") -> float:
        fit = lk.lmer(f"y ~ GENDER + (1 | id) {others}", samples, cov={"id": lk.kinship(study.genotypes)})
        return fit.variance_shares.loc["id", "share"]

    with tempfile.TemporaryDirectory() as folder:
        file, X = (
            Path(folder) / "mice.npz",
            np.column_stack([np.ones(len(samples)), samples["GENDER"] == "M"]),
        )
        np.savez(file, genotypes=study.genotypes, y=samples["y"], X=X)
        done = subprocess.run([python, "-c", GLIMIX, file], capture_output=True, check=True)
    theirs, share = map(float, done.stdout.split()[-2:])
    assert abs(heritability() - share) < 1e-3
    work, caged = "Heritability, mice, 1,814 × 10,346", seconds(lambda: heritability("+ (1 | cage)"))
    return [
        row(work, "glimix-core", theirs, seconds(heritability), 0.5),
        row(f"{work}, with a cage effect", "glimix-core", theirs, caged, note="the peer has no cage effect"),
    ]
