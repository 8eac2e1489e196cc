"""The motif tutorial runs on files that it did not write, and leaves them as they were."""

import numpy as np
import pandas as pd
import pytest
from test_tutorials import contents, run_tutorial


@pytest.mark.parametrize("size", [0.0, 0.8])
def test_motifs_run_on_other_files(size, tmp_path):
    rng, genes = np.random.default_rng(2), pd.Index(np.arange(1000, 1800), name="entrez")
    member, dose = rng.random((800, 15)) < 0.05, np.tile([0, 1, 2], 2)
    values = size * np.outer(member[:, 3], dose) + rng.normal(6, 1, (800, 1)) + rng.normal(0, 0.3, (800, 6))
    pd.DataFrame(values, genes, range(1, 7)).to_csv(tmp_path / "counts.csv")
    pd.DataFrame({"dose": dose}, range(1, 7)).iloc[::-1].to_csv(tmp_path / "samples.csv")
    rows, columns = np.nonzero(member)
    edges = pd.DataFrame({"source": [f"set {t}" for t in columns], "target": genes[rows]})
    edges.to_csv(tmp_path / "network.csv", index=False)
    (tmp_path / "result.csv").write_text("an earlier result\n")
    before = contents(tmp_path)

    files = {f"{name}_file": str(tmp_path / f"{name}.csv") for name in ("counts", "samples", "network")}
    variables = run_tutorial("02_motifs", design="dose", effect="dose", raw_counts=False, **files)

    assert variables["calls"].index.tolist() == (["set 3"] if size else [])
    after = contents(tmp_path)
    assert after.pop("result-2.csv").startswith(b"motif,estimate")
    assert after == before
