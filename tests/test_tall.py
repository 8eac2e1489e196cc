"""A tall Gaussian path on compressed rows is the path on all rows."""

import numpy as np
import pandas as pd
import pytest

import lmmkit as lk
from lmmkit.lasso import spec, tall


def study(seed, n=2400):
    rng = np.random.default_rng(seed)
    g = rng.integers(60, size=n)
    X = pd.DataFrame(rng.normal(3, 2, size=(n, 36))).add_prefix("x")
    X = X.assign(between=rng.normal(size=60)[g], kind=rng.choice(list("abc"), n), constant=1.0)
    X.loc[::50, "x3"] = np.nan
    data = pd.DataFrame({"g": g, "t": rng.normal(size=n), "w": rng.uniform(0.5, 2, n)})
    eta = 0.3 * X.x0 + X.between + (X.kind == "b") + rng.normal(size=60)[g] + rng.normal(size=60)[g] * data.t
    return data.assign(y=rng.normal(eta)), X


@pytest.mark.parametrize(
    ("formula", "weights", "size", "copy"),
    [
        ("y ~ t + (t | g)", None, 0, False),
        ("y ~ offset(t) + (1 | g)", "w", 0, False),
        ("y ~ t", "w", 0, True),
        ("y ~ 0 + t + (t || g)", None, 0, True),
        ("y ~ t + (1 | g)", None, 1e5, False),
    ],
)
def test_compression_changes_no_result(formula, weights, size, copy, monkeypatch):
    data, X = study(len(formula))
    data["y"] += size * X.x9
    if copy:
        X["twice"] = 2 * X.x5
    seen = []
    monkeypatch.setattr(tall, "BAND", 2**15)
    monkeypatch.setattr(spec, "compressed", lambda whole: seen.append(whole) or tall.compressed(whole))
    short = lk.glmm_lasso(formula, data, X, weights=weights)
    monkeypatch.setattr(spec, "worth_compressing", lambda *_: False)
    long = lk.glmm_lasso(formula, data, X, weights=weights)
    assert len(seen) == 1 and short.selected == long.selected and "x0" in short.selected
    assert np.allclose(short.lambdas, long.lambdas, rtol=1e-6)
    assert np.allclose(short.coefs, long.coefs, atol=1e-4)
    assert np.allclose(short.table.ebic, long.table.ebic, rtol=0, atol=1e-3, equal_nan=True)
    assert np.allclose(short[-1].fitted, long[-1].fitted, atol=1e-3)
