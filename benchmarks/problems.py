"""The simulated problems that the benchmarks share."""

import numpy as np
import pandas as pd
from scipy.special import expit

#: The true effects of the first candidates, and the formula, for each family.
EFFECTS = {
    "gaussian": [1, -0.8, 0.6, 0.5, -0.4],
    "binomial": [1, -1, 1, -1],
    "poisson": [0.5, -0.5, 0.5, -0.5],
}
FORMULAS = {"gaussian": "y ~ 1 + (1 | g)", "binomial": "y ~ t + (t || g)", "poisson": "y ~ 1 + (1 | g)"}


def screening(
    family: str, n: int, p: int, groups: int, seed: int = 0, signal: float = 1
) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    """A formula, its table, and p standard normal candidates of which the first few matter."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    data = pd.DataFrame({"g": np.arange(n) * groups // n, "t": rng.normal(size=n)})
    eta, b = (
        signal * X.iloc[:, : len(EFFECTS[family])] @ EFFECTS[family],
        rng.normal(size=(groups, 2))[data.g],
    )
    if family == "gaussian":
        data["y"] = rng.normal(eta + 0.5 * b[:, 0], 0.4)
    elif family == "binomial":
        data["y"] = rng.binomial(1, expit(eta + b[:, 0] + (0.5 + b[:, 1]) * data.t))
    else:
        data["y"] = rng.poisson(np.exp(eta + np.sqrt(0.5) * b[:, 0]))
    return FORMULAS[family], data, X


def slopes(family: str, n: int, groups: int, seed: int = 0) -> pd.DataFrame:
    """A table for `y ~ t + (t | g)`, in shuffled rows."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.permutation(n) % groups, "t": rng.normal(size=n)})
    b = rng.multivariate_normal([0.3, 0.5], [[1, 0.15], [0.15, 0.25]], size=groups)[data.g]
    eta = b[:, 0] + b[:, 1] * data.t
    return data.assign(y=rng.normal(eta) if family == "gaussian" else rng.binomial(1, expit(eta)))
