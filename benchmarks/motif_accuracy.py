"""The motif model's accuracy, calibration and memory, at sizes that are too slow for the tests.

python benchmarks/motif_accuracy.py [coverage] [accuracy] [replicates] [real] [scale] [--first-seed N]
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


def real(_):
    """Held-out R² on the real data."""
    loaders = (lk.datasets.yeast_cell_cycle, lk.datasets.human_tissues)
    return pd.DataFrame({loader.__name__: fit(loader()).cross_validate() for loader in loaders}).T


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
    studies = {study.__name__: study for study in (coverage, accuracy, replicates, real, scale)}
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
