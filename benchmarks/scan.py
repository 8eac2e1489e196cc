"""Scans of the mice beside FaST-LMM, and scans of many responses beside a loop over lme4 or glmmTMB."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from tools import Row, in_r, peer_python, row, seconds

import lmmkit as lk

FASTLMM = """
import json, sys, time
import numpy as np
from fastlmm.association import single_snp
from pysnptools.snpreader import SnpData

given = np.load(sys.argv[1])
n, p = given["genotypes"].shape
ids, places = [[str(i)] * 2 for i in range(n)], np.column_stack([given["chromosome"], range(p), range(p)])
markers = SnpData(ids, [f"m{j}" for j in range(p)], given["genotypes"].astype(float), pos=places)
y, male = (SnpData(ids, [name], given[name][:, None].astype(float)) for name in ("y", "male"))
start = time.perf_counter()
table = single_snp(markers, y, K0=markers, covar=male, leave_out_one_chrom=sys.argv[2] == "True", count_A1=False)
print(json.dumps({"seconds": time.perf_counter() - start, "found": int((table.PValue < 0.05 / p).sum())}))
"""


def mice() -> Iterator[Row]:
    """From the genotypes to the table, kinship included. Each call takes seconds, so it is timed once."""
    study, python = lk.datasets.mice(), peer_python("fastlmm", "fastlmm", "six")
    formula, samples, chromosomes = "Obesity.EndNormalBW ~ GENDER", study.samples, study.markers["chromosome"]
    lk.scan(formula, samples, study.genotypes)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "mice.npz"
        columns = {"y": samples["Obesity.EndNormalBW"], "male": samples["GENDER"] == "M"}
        np.savez(file, genotypes=study.genotypes, chromosome=1 + pd.factorize(chromosomes)[0], **columns)
        for left_out, target in [(False, 1 / 2), (True, 1 / 3)]:
            done = subprocess.run(
                [python, "-c", FASTLMM, file, str(left_out)], capture_output=True, check=True
            )
            theirs, start = json.loads(done.stdout.splitlines()[-1]), time.perf_counter()
            table = lk.scan(
                formula, samples, study.genotypes, chromosomes=chromosomes if left_out else None
            ).table
            ours = time.perf_counter() - start
            assert abs((table["p_value"] < 0.05 / len(table)).sum() - theirs["found"]) <= 1
            work = "Scan, mice, 1,814 × 10,346" + ", each chromosome left out" * left_out
            yield row(work, "FaST-LMM", theirs["seconds"], ours, target)


def responses(family: str, subjects: int, count: int, peer: str, call: str, target: float) -> Row:
    """The peer's loop is timed on ten responses, and scaled up."""
    rng, g = np.random.default_rng(0), np.arange(subjects).repeat(4)
    data = pd.DataFrame({"id": g, "group": g % 2, "age": rng.normal(size=len(g))})
    eta = rng.normal(size=(subjects, count))[g] * rng.uniform(0.2, 1, count)
    if family == "gaussian":
        Y = pd.DataFrame(eta + rng.normal(size=eta.shape))
    else:
        Y = pd.DataFrame(rng.poisson(np.exp(1.5 + eta) * rng.gamma(2, 0.5, eta.shape)))
    ours = seconds(
        lambda: lk.scan_responses(". ~ group + age + (1 | id)", data, Y, term="group", family=family)
    )
    loop = f"for (j in 1:10) {{ data$y <- X[, j]; coef(summary({call})) }}"
    theirs = (
        in_r("code", data, Y.iloc[:, :10], p=10, setup=f"library({peer})", code=loop)["seconds"] * count / 10
    )
    work = f"Scan of {count:,} responses, {len(g)} rows, {family.replace('_', ' ')}"
    return row(work, f"a loop over {peer}", theirs, ours, target, "the loop is scaled up from ten responses")


def run() -> list[Row]:
    model = "y ~ group + age + (1 | id), data"
    return [
        *mice(),
        responses("gaussian", 40, 20_000, "lme4", f"lmer({model})", 1 / 100),
        responses("negative_binomial", 40, 200, "glmmTMB", f"glmmTMB({model}, family = nbinom2)", 1 / 2),
    ]
