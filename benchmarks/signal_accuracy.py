"""How often signals, clusters and the formula's effects are right, with every option at its default.

    python benchmarks/signal_accuracy.py [--simulations 30] [--first-seed 0] [TABLE ...]

The designs have a group SD of 0.5, a residual SD of 0.4 and standardised candidates:
- group-level: 60 groups of 4; 2,000 candidates, half constant within groups; two effects there and three within.
- neighbours: the same rows; each candidate correlated at 0.97 with the next; five effects.
- riboflavin: the real 71 × 4,088 genes in their batches; three planted effects.
A set is false if it holds no candidate with an effect.
"""

import argparse
import os
import warnings
from functools import cache

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
from scipy.special import expit

import lmmkit as lk

FORMULA = "y ~ 1 + (1 | g)"
EFFECTS = {
    "group-level": [0.8, -0.6, 0.5, 0.4, -0.3],
    "neighbours": [0.5, -0.4, 0.3, 0.25, -0.2],
    "riboflavin": [1, -0.8, 0.7],
}
RESPONSES = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.4),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(1 + eta)),
}
#: The design, the family, and the factor on the effects.
SIGNAL_CASES = [
    ("group-level", "gaussian", 1),
    ("neighbours", "gaussian", 1),
    ("riboflavin", "gaussian", 1),
    ("neighbours", "gaussian", 0.4),
    ("riboflavin", "gaussian", 0.5),
    ("neighbours", "gaussian", 0),
    ("neighbours", "binomial", 3),
    ("neighbours", "poisson", 1),
]
riboflavin = cache(lk.datasets.riboflavin)


def simulate(design, seed, family="gaussian", scale=1):
    """A table, its candidates, and the true effects by name."""
    rng, g = np.random.default_rng([2020, seed]), np.arange(240) // 4
    X = rng.normal(size=(240, 2000))
    true = rng.choice(2000, 5, replace=False)
    if design == "riboflavin":
        g, X = pd.factorize(riboflavin().samples["batch"])[0], riboflavin().genes.to_numpy()
        true = rng.choice(X.shape[1], 3, replace=False)
    elif design == "group-level":
        X[:, 1000:] = X[::4, 1000:][g]
        true = rng.choice(1000, 5, replace=False) + np.array([1000, 1000, 0, 0, 0])
    else:
        for j in range(1, 2000):
            X[:, j] = 0.97 * X[:, j - 1] + np.sqrt(1 - 0.97**2) * X[:, j]
    X, effects = (X - X.mean(axis=0)) / X.std(axis=0), scale * np.array(EFFECTS[design])
    y = RESPONSES[family](rng, X[:, true] @ effects + rng.normal(0, 0.5, g.max() + 1)[g])
    named = {f"x{j}": effect for j, effect in zip(true, effects, strict=True) if effect}
    return pd.DataFrame({"y": y, "g": g}), pd.DataFrame(X).add_prefix("x"), named


def count(sets, effects):
    false = sum(not set(members) & set(effects) for members in sets)
    covered = len(set().union(*sets) & set(effects))
    return {"sets": len(sets), "false sets": false, "any false": false > 0, "effects covered": covered}


def signals(seeds):
    for design, family, scale in SIGNAL_CASES:
        rows, hits = [], []
        for seed in seeds:
            data, X, effects = simulate(design, seed, family, scale)
            table = lk.glmm_lasso(FORMULA, data, X, family=family).signals().table
            rows.append(count(table["members"], effects))
            hits += [
                s.ci_low <= effects[s.lead] <= s.ci_high for s in table.itertuples() if s.lead in effects
            ]
        yield (
            f"{design}, {family}, × {scale}",
            {**pd.DataFrame(rows).mean(), "intervals cover": pd.Series(hits).mean()},
        )


def clusters(seeds):
    for design in EFFECTS:
        studies = (simulate(design, seed) for seed in seeds)
        rows = [
            count(lk.multi_split(FORMULA, data, X).clusters["members"], effects)
            for data, X, effects in studies
        ]
        yield design, pd.DataFrame(rows).mean()


def exposure_study(seed, by_group, confounding, effect):
    """Five of 500 candidates predict the exposure `a`, if it is confounded, and have weak effects of their own."""
    rng, g = np.random.default_rng([2014, seed]), np.arange(240) // 4
    X, noise = rng.normal(size=(240, 500)), rng.normal(size=240)
    if by_group:
        X[:, :250], noise = X[::4, :250][g], noise[::4][g]
    a = confounding * X[:, :5].sum(axis=1) + noise
    y = (
        effect * a
        + 0.1 * X[:, :5].sum(axis=1)
        + 0.5 * X[:, -1]
        + rng.normal(0, 0.5, 60)[g]
        + rng.normal(0, 0.4, 240)
    )
    return pd.DataFrame({"y": y, "a": a, "g": g}), X


def effects(seeds):
    for by_group in False, True:
        for confounding, effect in (1, 0), (0.5, 0), (0, 0), (0, 0.2 if by_group else 0.08):
            rows = []
            for seed in seeds:
                path = lk.glmm_lasso("y ~ a + (1 | g)", *exposure_study(seed, by_group, confounding, effect))
                tables = {
                    "effects()": path.effects(),
                    "the selection alone": path.fit_with(path.support).table,
                }
                rows.append({name: table.loc["a", "p_value"] < 0.05 for name, table in tables.items()})
            level = "between" if by_group else "within"
            yield f"{level} groups, confounding {confounding}, effect {effect}", pd.DataFrame(rows).mean()


def main():
    tables = {"signals": signals, "clusters": clusters, "effects": effects}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)} (default: all)")
    parser.add_argument("--simulations", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no table is called {min(unknown)!r}")
    warnings.simplefilter("ignore", lk.ConvergenceWarning)
    for name in arguments.tables or tables:
        print(f"\n{name}, mean of {arguments.simulations} studies")
        for case, means in tables[name](
            range(arguments.first_seed, arguments.first_seed + arguments.simulations)
        ):
            print(f"{case}: " + ", ".join(f"{key} {value:.2f}" for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
