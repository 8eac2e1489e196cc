"""Scan and screen a PLINK file of 5,000 siblings, and report the time and the peak memory.

    python benchmarks/scan_plink.py FOLDER MARKERS JOB

JOB is scan, chromosomes, lasso or dask. Run each in a process of its own, and dask after scan, whose table it must
reproduce. The first run writes the file into FOLDER: 625 MB for 500,000 markers.
"""

import resource
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import lmmkit as lk

SUBJECTS, PLANTED = 5000, 5


def write_siblings(prefix: Path, markers: int) -> None:
    """One byte of a .bed file holds four subjects, so each is drawn from a stock of families of four."""
    rng = np.random.default_rng(0)
    parents = rng.random((2**16, 2, 2)) < 0.3
    copies = np.take_along_axis(parents, rng.integers(2, size=(2**16, 2, 4)), axis=2).sum(axis=1)
    codes = np.where(
        rng.random(copies.shape) < 0.005, 1, np.array([3, 2, 0])[copies]
    )  # 1 is a missing genotype.
    stock = (codes << np.arange(0, 8, 2)).sum(axis=1).astype(np.uint8)
    with open(prefix.with_suffix(".bed"), "wb") as file:
        file.write(bytes([0x6C, 0x1B, 0x01]))
        for part in np.array_split(np.arange(markers), 100):
            stock[rng.integers(2**16, size=len(part) * SUBJECTS // 4, dtype=np.uint16)].tofile(file)
    prefix.with_suffix(".fam").write_text(
        "".join(f"f{i // 4} s{i} 0 0 {1 + i % 2} -9\n" for i in range(SUBJECTS))
    )
    lines = (f"{1 + 20 * j // markers} m{j} 0 {j + 1} A C\n" for j in range(markers))
    prefix.with_suffix(".bim").write_text("".join(lines))


def trait(genotypes: lk.Genotypes) -> pd.DataFrame:
    """Five large effects, and 1,000 small ones."""
    rng, names = np.random.default_rng(1), genotypes.markers.index
    causal = genotypes.to_frame(names[:: len(names) // 1000]).fillna(0.6)
    effects = rng.normal(0, 0.04, causal.shape[1])
    effects[:: len(effects) // PLANTED] = 0.4
    return genotypes.samples.assign(y=causal @ effects + rng.normal(size=SUBJECTS))


def main(folder: Path, markers: int, job: str) -> None:
    prefix = folder / f"siblings{markers}"
    if not prefix.with_suffix(".bim").exists():
        write_siblings(prefix, markers)
    genotypes = lk.read_plink(prefix)
    data, saved = trait(genotypes), prefix.with_suffix(".pickle")
    start, work = time.perf_counter(), time.process_time()
    if job == "lasso":
        print(lk.glmm_lasso("y ~ sex", data, genotypes).selected)
    elif job == "dask":
        from distributed import Client

        with (
            Client(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as client,
            joblib.parallel_config("dask"),
        ):
            table = lk.scan("y ~ sex", data, genotypes, n_jobs=2).table
            print("the workers' peak memory in MB:", list(client.run(peak_megabytes).values()))
        pd.testing.assert_frame_equal(table, pd.read_pickle(saved), check_exact=True)
        print("The cluster's table is the same.")
    else:
        chromosomes = genotypes.markers["chromosome"] if job == "chromosomes" else None
        print(found := lk.scan("y ~ sex", data, genotypes, chromosomes=chromosomes))
        if chromosomes is None:
            found.table.to_pickle(saved)
    seconds = (
        f"{time.perf_counter() - start:.0f} s ({time.process_time() - work:.0f} s of this process's own work)"
    )
    print(f"{job}: {seconds}, peak memory {peak_megabytes()} MB")


def peak_megabytes() -> int:
    """This process's largest resident size, which Linux counts in kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
