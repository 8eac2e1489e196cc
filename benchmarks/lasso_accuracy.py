"""How well the default `glmm_lasso` selects. Run as `python benchmarks/lasso_accuracy.py [part ...]`."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from problems import EFFECTS, screening
from scipy.signal import lfilter
from scipy.special import expit

import lmmkit as lk

SEEDS = range(1000, 1030)
#: The arguments of a call, its family, and the numbers of the true candidates.
Study = tuple[tuple[Any, ...], str, list[int]]


def planted(rng: np.random.Generator, X: np.ndarray, g: np.ndarray, effects: dict[int, float]) -> Study:
    """A Gaussian response with a group SD of 0.5 and a residual SD of 0.4."""
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = rng.normal(X[:, list(effects)] @ list(effects.values()) + 0.5 * rng.normal(size=len(g))[g], 0.4)
    return ("y ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": g}), X), "gaussian", list(effects)


def group_level(seed: int) -> Study:
    rng, g = np.random.default_rng(seed), np.arange(240) // 4
    X = np.hstack([rng.normal(size=(60, 1000))[g], rng.normal(size=(240, 1000))])
    return planted(rng, X, g, {0: 0.8, 1: -0.6, 1000: 0.5, 1001: 0.4, 1002: -0.3})


def correlated(seed: int) -> Study:
    rng = np.random.default_rng(seed)
    X = lfilter([1], [1, -0.97], rng.normal(size=(240, 2200)), axis=1)[:, 200:]
    return planted(rng, X, np.arange(240) // 4, {200: 0.5, 600: -0.4, 1000: 0.3, 1400: 0.25, 1800: -0.2})


riboflavin = cache(lk.datasets.riboflavin)


def real_genes(seed: int) -> Study:
    rng, study = np.random.default_rng(seed), riboflavin()
    effects = dict(zip(rng.choice(4088, 3, replace=False).tolist(), [1, -0.8, 0.7], strict=True))
    return planted(rng, study.genes.to_numpy(), pd.factorize(study.samples.batch)[0], effects)


def independent(family: str, shape: tuple[int, int, int], signal: int, seed: int) -> Study:
    return screening(family, *shape, seed, signal), family, list(range(len(EFFECTS[family]) * signal))


def overdispersed(family: str, signal: int, seed: int) -> Study:
    rng, g = np.random.default_rng(seed), np.arange(200) // 4
    X = rng.normal(size=(200, 1000))
    eta = signal * X[:, :3] @ [0.6, -0.6, 0.5] + 0.5 * rng.normal(size=50)[g] + 0.7 * rng.normal(size=200)
    y = rng.poisson(np.exp(3 + eta)) if family == "poisson" else rng.binomial(30, expit(eta))
    response = "y" if family == "poisson" else "cbind(y, 30 - y)"
    return (f"{response} ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": g}), X), family, [0, 1, 2][: 3 * signal]


mice = cache(lk.datasets.mice)


def polygenic(seed: int) -> Study:
    """Half of the variance is due to the odd chromosomes, and the candidates are on the even ones."""
    rng, study = np.random.default_rng(seed), mice()
    number = pd.to_numeric(study.markers.chromosome, errors="coerce").to_numpy()
    causes = study.genotypes.loc[:, number % 2 == 1].to_numpy(float)
    value = causes @ (rng.normal(size=causes.shape[1]) / causes.std(axis=0))
    data = study.samples.assign(y=rng.normal(value / value.std()))
    return ("y ~ 1 + (1 | cage)", data, study.genotypes.loc[:, number % 2 == 0]), "gaussian", []


SHAPES = {"gaussian": (111, 4088, 28), "binomial": (400, 500, 40), "poisson": (400, 500, 40)}
PARTS: dict[str, dict[str, Callable[[int], Study]]] = {
    "search": {"group-level": group_level, "correlated": correlated, "riboflavin genes": real_genes},
    "independent": {
        f"{family}, {'effects' if signal else 'noise'}": partial(independent, family, shape, signal)
        for family, shape in SHAPES.items()
        for signal in (1, 0)
    },
    "overdispersion": {
        f"overdispersed {family}, {'effects' if signal else 'noise'}": partial(overdispersed, family, signal)
        for family in ("poisson", "binomial")
        for signal in (1, 0)
    },
    "mice": {"polygenic mice": polygenic},
}


def report(name: str, make: Callable[[int], Study]) -> None:
    counts = []
    for seed in SEEDS:
        arguments, family, truth = make(seed)
        is_true = np.isin(lk.glmm_lasso(*arguments, family=family).support, truth)
        counts.append((is_true.sum(), (~is_true).sum(), is_true.all()))
    true, false, clean = np.mean(counts, axis=0)
    print(
        f"{name}: {true:.2f} of {len(truth)} true, {false:.2f} false; none false in {clean:.0%}", flush=True
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        for name, make in PARTS[part].items():
            report(name, make)
