"""How often a 5% test rejects a true null with few groups, and how often 95% prediction intervals cover.

Run as `python benchmarks/levels.py [studies] [sd] [family ...]`. With 1,000 studies it takes about ten minutes.
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

import lmmkit as lk
from lmmkit.model.families import FAMILIES


def response(family: str, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if family.startswith("gaussian"):
        return rng.normal(eta)
    if family == "binomial":
        return rng.binomial(1, special.expit(eta))
    if family == "ordinal":
        return np.searchsorted([-1, 0, 1.2], rng.logistic(eta))
    mean = np.exp(1 + eta)
    if family == "gamma" or family.endswith("negative_binomial"):
        mean = rng.gamma(3, mean / 3)
    counted = rng.random(len(eta)) > 0.25 * family.startswith("zero")
    return mean if family == "gamma" else rng.poisson(mean) * counted


def fit(family: str, formula: str, data: pd.DataFrame) -> lk.Fit:
    return lk.lmer(formula, data) if family == "gaussian_reml" else lk.glmer(formula, data, family)


def rejections(family: str, groups: int, balanced: bool, sd: float, studies: int) -> dict[str, float]:
    """The treatment is given to whole groups, and x varies within them. Neither has an effect."""
    rng, found = np.random.default_rng([groups, balanced]), []
    for _ in range(studies):
        g = np.arange(groups).repeat(15 if balanced else rng.integers(3, 31, groups))
        data = pd.DataFrame({"g": g, "treated": g % 2, "x": rng.normal(size=len(g))})
        data["y"] = response(family, rng.normal(scale=sd, size=groups)[g], rng)
        result = fit(family, "y ~ treated + x + (1 | g)", data)
        compared = lk.anova(result.update(". ~ . - treated"), result)["p_value"].iloc[1]
        p_values = np.append(result.table["p_value"].iloc[-2:], compared)
        found.append([*(p_values < 0.05), result.singular, not result.converged])
    names = ["between", "within", "between, by anova", "singular", "failed"]
    return dict(zip(names, 100 * np.mean(found, axis=0), strict=True))


def coverage(family: str, groups: int, sd: float, studies: int) -> dict[str, float]:
    """Each study predicts a row in each of its groups, and one in each of as many new groups."""
    rng, found = np.random.default_rng(groups), []
    for _ in range(studies):
        g = np.append(np.arange(groups).repeat(rng.integers(2, 12, groups)), np.arange(2 * groups))
        data = pd.DataFrame({"g": g, "x": rng.normal(size=len(g))})
        eta = 0.3 * data["x"].to_numpy() + rng.normal(scale=sd, size=2 * groups)[g]
        data["y"] = response(family, eta, rng)
        old, new = data[: -2 * groups], data[-2 * groups :]
        ends = fit(family, "y ~ x + (1 | g)", old).predict(new, interval="prediction")
        found.append(new["y"].between(ends["low"], ends["high"]).to_numpy().reshape(2, -1).mean(axis=1))
    return dict(zip(["known group", "new group"], 100 * np.mean(found, axis=0), strict=True))


def main(studies: str = "1000", sd: str = "0.7", *families: str) -> None:
    warnings.simplefilter("ignore")
    for family in families or ["gaussian_reml", *FAMILIES]:
        lines = {
            f"{groups} groups, {'un' * (not balanced)}balanced": rejections(
                family, groups, balanced, float(sd), int(studies)
            )
            for groups, balanced in product((6, 10, 20), (True, False))
        }
        print(f"\n{family}, in percent\n{pd.DataFrame(lines).T.round(1)}", flush=True)
        if family not in ("binomial", "ordinal"):
            lines = {
                f"{groups} groups": coverage(family, groups, float(sd), int(studies) // 5)
                for groups in (6, 20)
            }
            print(pd.DataFrame(lines).T.round(1), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
