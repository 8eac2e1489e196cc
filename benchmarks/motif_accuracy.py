"""The motif model's accuracy, calibration and memory, at sizes that are too slow for the tests.

python benchmarks/motif_accuracy.py [study ...] [--first-seed N]
"""

import argparse
import tempfile
import time
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import lmmkit as lk

simulate = lk.datasets.simulate_motif_activity
CASES = [*product(("independent", "correlated"), repeat=2), ("correlated", "alike")]

SHARES = (0, 0.01, 0.05, 0.2, 1)


def fit(study, structure="auto"):
    return lk.motif_activity(study.expression, study.motifs, signal=structure, noise=structure)


def coverage(first_seed):
    """The share of true centred activities in the default's 95% intervals: 5,000 × 300 × 30, ten seeds."""
    rows = {}
    for signal, noise in CASES:
        shares = []
        for seed in range(first_seed, first_seed + 10):
            study = simulate(5000, 300, 30, signal=signal, noise=noise, seed=seed)
            result = fit(study)
            shares.append(np.mean(np.abs(result.activity - study.truth.centred_activity) < 1.96 * result.sd))
        rows[signal, noise] = {"mean": np.mean(shares), "lowest": min(shares), "highest": max(shares)}
    return pd.DataFrame(rows).T.rename_axis(["signal", "noise"])


def accuracy(first_seed):
    """Mean R² for the true activities, and the default's worst margin over the better of the other two."""
    rows, sizes = {}, [((1000, 100, 10), 40), ((978, 623, 50), 8)]
    for (shape, seeds), (signal, noise) in product(sizes, CASES):
        r2 = []
        for seed in range(first_seed, first_seed + seeds):
            study = simulate(*shape, signal=signal, noise=noise, seed=seed)
            truth = study.truth.centred_activity.to_numpy()
            errors = [fit(study, name).activity.to_numpy() - truth for name in ("identity", "free", "auto")]
            r2.append([1 - np.sum(error**2) / np.sum(truth**2) for error in errors])
        r2 = pd.DataFrame(r2, columns=["ridge", "free form", "default"])
        margin = r2["default"] - r2[["ridge", "free form"]].max(axis=1)
        rows["{} × {} × {}".format(*shape), signal, noise] = {
            **r2.mean(),
            "worst": margin.min(),
            "seeds": seeds,
        }
    return pd.DataFrame(rows).T.rename_axis(["size", "signal", "noise"])


def replicates(first_seed):
    """The share of motifs with lfsr < 0.05: three against three, no group effect, twenty seeds."""
    rows = {}
    for shape, noise in product(
        [(5000, 300, 6), (1000, 100, 6), (2000, 20, 6)], ("independent", "correlated")
    ):
        shares = []
        for seed in range(first_seed, first_seed + 20):
            study = simulate(*shape, signal="independent", noise=noise, seed=seed)
            grouped = lk.motif_activity(study.expression, study.motifs, replicates=list("aaabbb"))
            naive = lk.motif_activity(study.expression @ np.repeat([1, -1], 3), study.motifs)
            shares.append([np.mean(grouped.contrast("a", "b")["lfsr"] < 0.05), np.mean(naive.lfsr < 0.05)])
        rows["{} × {} × {}".format(*shape), noise] = np.mean(shares, axis=0)
    return pd.DataFrame(rows, index=["with replicates", "ignoring them"]).T.rename_axis(["size", "noise"])


def calibration(draws):
    """Calls, their false share, the coverage of active effects and R², over pairs of a fit and its truth."""
    counts = []
    for result, truth in draws:
        error, calls = result.activity.to_numpy() - truth, result.lfsr.to_numpy() < 0.05
        wrong, inside = (error + truth) * truth <= 0, np.abs(error) < 1.96 * result.sd.to_numpy()
        totals = calls, calls & wrong, truth != 0, inside & (truth != 0), truth**2, error**2
        counts.append([np.sum(total) for total in totals])
    calls, false, active, covered, signal, error = np.mean(counts, axis=0)
    row = {"calls per study": calls, "false share": false / calls if calls else 0}
    return row | ({"coverage": covered / active, "R²": 1 - error / signal} if active else {})


def sparse(first_seed):
    """Few or many active motifs: 5,000 × 300, signal fraction 0.05, ten seeds."""

    def draw(conditions, active, seed):
        study = simulate(5000, 300, conditions, signal_fraction=0.05, active=active, seed=seed)
        truth = study.truth.centred_activity if conditions > 1 else study.truth.activity
        return lk.motif_activity(
            study.expression, study.motifs, center_genes=conditions > 1
        ), truth.to_numpy()

    seeds = range(first_seed, first_seed + 10)
    rows = {case: calibration(draw(*case, seed) for seed in seeds) for case in product((10, 1), SHARES)}
    return pd.DataFrame(rows).T.rename_axis(["conditions", "active"])


def human(first_seed):
    """The same on the real human motif table, with effects of 0.4 noise SDs (0.1 if all are active), four seeds."""
    M = lk.datasets.human_tissues().motifs.to_numpy()

    def draw(conditions, active, seed):
        rng = np.random.default_rng([seed, conditions, round(100 * active)])
        omega = rng.normal(0, 0.4 if active < 1 else 0.1, (611, conditions))
        omega[rng.permutation(611)[round(611 * active) :]] = 0
        result = lk.motif_activity(
            M @ omega + rng.normal(size=(len(M), conditions)), M, center_genes=conditions > 1
        )
        return result, omega - (conditions > 1) * omega.mean(axis=1, keepdims=True)

    seeds = range(first_seed, first_seed + 4)
    rows = {case: calibration(draw(*case, seed) for seed in seeds) for case in product((10, 1), SHARES)}
    return pd.DataFrame(rows).T.rename_axis(["conditions", "active"])


def designs(first_seed):
    """Four paired donors with 5 of 150 motifs responding; unbalanced batches with none; 3% missing. Ten seeds."""
    rows = []
    for seed in range(first_seed, first_seed + 10):
        rng = np.random.default_rng(seed)
        M = rng.random((3000, 150)) < 0.05

        def calls(omega, sheet, rng=rng, M=M):
            omega = omega + rng.lognormal(-3.5, 0.5, (150, 1)) * rng.normal(size=omega.shape)
            Y = M @ omega + rng.normal(0, 0.5, (3000, len(sheet)))
            effect = lk.motif_activity(Y, M, design="C(block) + drug", samples=sheet).effect("drug")
            return effect["lfsr"].to_numpy() < 0.05

        pairs = pd.DataFrame({"block": np.arange(8) // 2, "drug": np.arange(8) % 2})
        responses = np.outer(0.4 * (np.arange(150) < 5), pairs["drug"])
        paired = calls(rng.normal(0, 0.5, (150, 4))[:, pairs["block"]] + responses, pairs)
        batches = pd.DataFrame({"block": np.arange(12) // 6, "drug": [0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1]})
        unbalanced = calls(rng.normal(0, 0.5, (150, 2))[:, batches["block"]], batches)
        study = simulate(2000, 100, 50, seed=seed, noise=("independent", "correlated")[seed % 2])
        tables = study.expression, study.expression.mask(rng.random((2000, 50)) < 0.03)
        z = [lk.motif_activity(Y, study.motifs).z.to_numpy().ravel() for Y in tables]
        rows.append([paired[:5].sum(), paired[5:].sum(), unbalanced.sum(), np.corrcoef(z)[0, 1]])
    names = ["paired: found", "paired: false", "batches: false", "missing: correlation of z"]
    return pd.DataFrame(rows, columns=names).agg(["min", "mean", "max"]).T


def real(_):
    """Held-out R² on the real data, and the AUROC for the deleted factors."""
    rows = {}
    for loader in (lk.datasets.yeast_cell_cycle, lk.datasets.human_tissues, lk.datasets.yeast_knockouts):
        study = loader()
        default, normal = (
            lk.motif_activity(study.expression, study.motifs, prior=p) for p in ("auto", "normal")
        )
        rows[loader.__name__] = {**default.cross_validate(), "normal prior": normal.cross_validate()["model"]}
    z = default.z[default.z.index].to_numpy()
    rows["yeast_knockouts"]["AUROC"] = np.mean(np.diag(z)[:, None] < z[~np.eye(len(z), dtype=bool)])
    return pd.DataFrame(rows).T


def write_tables(folder, genes, seed):
    """Float32 memory maps of 20 conditions and 300 motifs."""
    rng = np.random.default_rng(seed)
    activity = simulate(1, 300, 20, seed=seed).truth.activity.to_numpy()
    Y = np.lib.format.open_memmap(folder / "expression.npy", "w+", np.float32, (genes, 20))
    M = np.lib.format.open_memmap(folder / "motifs.npy", "w+", np.float32, (genes, 300))
    for i in range(0, genes, 10_000):
        M[i : i + 10_000] = scores = rng.standard_normal((10_000, 300), np.float32)
        Y[i : i + 10_000] = scores @ activity + rng.normal(size=(10_000, 20))
    return Y, M


def scale(seed):
    """Memory maps with 300 motifs and 20 conditions, and the same through Dask on two worker processes."""
    import dask.array as da
    from distributed import Client

    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        Y, M = write_tables(Path(folder), 500_000, seed)
        for genes in (50_000, 500_000):
            start = time.process_time()
            local = lk.motif_activity(Y[:genes], M[:genes])
            rows[genes] = {"seconds": time.process_time() - start}
            tracemalloc.start()
            lk.motif_activity(Y[:genes], M[:genes])
            rows[genes]["peak MB"] = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
        da.to_npy_stack(Path(folder) / "Y", da.from_array(Y, chunks=(50_000, -1), name=False))
        da.to_npy_stack(Path(folder) / "M", da.from_array(M, chunks=(50_000, -1), name=False))
        del Y, M
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            remote = lk.motif_activity(*(da.from_npy_stack(Path(folder) / name) for name in "YM"))
        rows[genes]["Dask's largest difference"] = (remote.activity - local.activity).abs().max(axis=None)
    return pd.DataFrame(rows).T.rename_axis("genes")


if __name__ == "__main__":
    studies = {
        study.__name__: study
        for study in (coverage, accuracy, replicates, sparse, human, designs, real, scale)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(studies)}; all by default")
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(studies):
        parser.error(f"no such study: {', '.join(unknown)}")
    with threadpool_limits(1):
        for name in arguments.studies or studies:
            table = studies[name](arguments.first_seed)
            print(
                studies[name].__doc__, table.to_string(float_format="{:.4g}".format), "", sep="\n", flush=True
            )
