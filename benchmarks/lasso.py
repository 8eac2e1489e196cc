"""`glmm_lasso`, with its groups and its choice of λ, beside glmnet's path, which has neither."""

import warnings

import numpy as np
from problems import screening
from tools import Row, in_r, row, seconds

import lmmkit as lk

# The family, n, p, the groups, where the path stops, and the target.
CASES = [
    ("gaussian", 111, 4088, 28, 27, 5),
    ("binomial", 400, 500, 40, 100, 5),
    ("poisson", 400, 500, 40, 100, 5),
    ("gaussian", 2000, 10_000, 200, 250, 1),
    ("binomial", 2000, 10_000, 200, 250, 1),
    ("gaussian", 2000, 10_000, 200, 1000, None),
    ("binomial", 2000, 10_000, 200, 1000, None),
    ("poisson", 2000, 10_000, 200, 1000, None),
    ("gaussian", 100_000, 200, 5000, 200, None),
    ("binomial", 100_000, 200, 5000, 200, None),
]


def both_times(family: str, n: int, p: int, groups: int, limit: int, seed: int) -> tuple[float, float]:
    formula, data, X = screening(family, n, p, groups, seed)
    theirs = in_r("glmnet", data, X, family=family, p=p, dfmax=limit)
    ours = seconds(lambda: lk.glmm_lasso(formula, data, X, family=family, max_selected=limit).selected)
    # Without its groups our model is glmnet's, whose λ is ours over 2n.
    with warnings.catch_warnings(
        action="ignore"
    ):  # The counts are overdispersed once their groups are ignored.
        plain = lk.glmm_lasso("y ~ 1", data, X, family=family, lambdas=[2 * n * theirs["lambda"]])
    np.testing.assert_allclose(plain[0].coef[1:], theirs["coef"], atol=1e-4)
    return theirs["seconds"], ours


def compare(family: str, n: int, p: int, groups: int, limit: int, target: float | None) -> Row:
    # A small problem's time varies with its data, so it is the mean over five.
    seeds = range(101, 106 if n < 1000 else 102)
    theirs, ours = np.mean([both_times(family, n, p, groups, limit, seed) for seed in seeds], axis=0)
    return row(f"Path and selection, {family}, {n:,} × {p:,}, to {limit:,}", "glmnet", theirs, ours, target)


def run() -> list[Row]:
    return [compare(*case) for case in CASES]
