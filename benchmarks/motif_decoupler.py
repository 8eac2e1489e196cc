"""decoupler's side of motif.py, run in decoupler's own environment: prints the seconds that `mlm` takes.

It first checks that the knock-out study's plain `ulm` and `mlm` give the package's scores.
"""

import json
import os
import sys
import time
from pathlib import Path

for library in ("NUMBA", "OMP", "OPENBLAS"):
    os.environ[f"{library}_NUM_THREADS"] = "1"


def book_t_statistics(np):
    """The function as the case study defines it."""
    path = Path(__file__).parents[1] / "nbs" / "2_case_studies" / "06_knockouts.ipynb"
    sources = ("".join(cell["source"]) for cell in json.loads(path.read_text(encoding="utf-8"))["cells"])
    names = {"np": np}
    exec(next(source for source in sources if source.startswith("def t_statistics")), names)
    return names["t_statistics"]


def main(folder):
    # These must be imported after the threads are limited.
    import anndata
    import decoupler
    import numpy as np
    import pandas as pd
    from scipy import sparse

    X, edges = sparse.load_npz(folder / "X.npz"), pd.read_csv(folder / "edges.csv")
    genes = pd.DataFrame(index=[f"g{g}" for g in range(X.shape[1])])
    few, t_statistics = anndata.AnnData(X[:20], var=genes), book_t_statistics(np)
    decoupler.mt.mlm(few, edges, empty=False)
    decoupler.mt.ulm(few, edges, empty=False)
    table = edges.pivot(index="target", columns="source", values="weight")
    M = table.reindex(index=genes.index, columns=few.obsm["score_mlm"].columns).fillna(0).to_numpy()
    Y = X[:20].toarray().T.astype(float)
    assert np.allclose(few.obsm["score_mlm"].T, t_statistics(Y, M), atol=1e-3)
    assert np.allclose(few.obsm["score_ulm"].T, np.vstack([t_statistics(Y, m) for m in M.T]), atol=1e-3)

    data, start = anndata.AnnData(X, var=genes), time.process_time()
    decoupler.mt.mlm(data, edges)
    print(time.process_time() - start)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
