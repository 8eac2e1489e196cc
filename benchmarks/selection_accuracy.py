"""Error rates and power of multi_split and stability_selection with their defaults, and the cost of resampling.

    python benchmarks/selection_accuracy.py [--simulations 200] [--only METHOD] [DESIGN ...]

Every design has a random intercept of SD 1 and 200 candidates. Half of the candidates are constant within
groups, and the true effects are among the other half. It runs on one core.
"""

import argparse
import os
import time
import warnings
from functools import partial

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import lmmkit as lk

FORMULA = "y ~ 1 + (1 | g)"
METHODS = ["multi_split", "stability_selection"]
DESIGNS = {
    "gaussian": {},
    "binomial": {"family": "binomial"},
    "gaussian-noise": {"effects": ()},
    "binomial-noise": {"family": "binomial", "effects": ()},
    "few-groups": {"groups": 8, "rows": 20},
    "correlated": {"correlation": 0.8, "effects": (1, -1, 0.5, 0.5)},
}


def simulate(seed, family="gaussian", groups=40, rows=4, effects=(1, -1), correlation=0.0):
    """A table, candidates that are correlated in blocks of ten, and the names of the true ones."""
    rng, g = np.random.default_rng([2009, seed]), np.repeat(np.arange(groups), rows)
    shared = rng.normal(size=(len(g), 20)).repeat(10, axis=1)
    X = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shared.shape)
    X[:, 100:] = X[::rows, 100:][g]
    true = 10 * np.arange(len(effects))
    eta = X[:, true] @ np.array(effects) + rng.normal(size=groups)[g]
    y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.normal(eta)
    return pd.DataFrame({"y": y, "g": g}), pd.DataFrame(X).add_prefix("x"), {f"x{j}" for j in true}


def naive(data, X, family, criterion):
    """The screened candidates that look significant when refitted on the same rows."""
    chosen = lk.glmm_lasso(FORMULA, data, X, family=family, criterion=criterion, max_selected=15).selected
    table = lk.glmer(" + ".join([FORMULA, *chosen]), data.join(X), family).table
    return [name for name in chosen if table["p_value"][name] <= 0.05]


def accuracy(design, simulations, methods):
    """For each method: the share of studies with a false claim, the mean number of those, and the power."""
    family, rows = design.get("family", "gaussian"), []
    for seed in range(simulations):
        data, X, true = simulate(seed, **design)
        results = {name: getattr(lk, name)(FORMULA, data, X, family=family, seed=seed) for name in methods}
        claims = {name: (result.selected, result.info["n_failed"]) for name, result in results.items()}
        claims |= {f"naive after {c}": (naive(data, X, family, c), np.nan) for c in ("ebic", "bic")}
        for method, (names, failed) in claims.items():
            false, power = len(set(names) - true), len(set(names) & true) / len(true) if true else np.nan
            rows.append((method, false > 0, false, power, failed))
    columns = ["method", "any false", "mean false", "power", "failed resamples"]
    return pd.DataFrame(rows, columns=columns).groupby("method", sort=False).mean()


def seconds(call, repeats):
    """The least processor time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def cost():
    """Stability selection with 100 resamples, in units of one default path on all the rows."""
    for seed in (101, 102, 103):
        study = lk.datasets.simulate_riboflavin(seed)
        problem = "y ~ 1 + (1 | strain)", study.samples, study.genes
        path = seconds(partial(lk.glmm_lasso, *problem), 7)
        stability = seconds(partial(lk.stability_selection, *problem), 2)
        print(
            f"111 x 4,088: path {path * 1e3:.0f} ms, stability {stability:.2f} s = {stability / path:.0f} paths"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(DESIGNS)} and cost (default: all)")
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--only", choices=METHODS, help="run one of the two resampling methods")
    arguments = parser.parse_args()
    methods = [arguments.only] if arguments.only else METHODS
    if unknown := set(arguments.designs) - {*DESIGNS, "cost"}:
        parser.error(f"no design is called {min(unknown)!r}")
    warnings.simplefilter("ignore", lk.ConvergenceWarning)  # The table counts the failures.
    with threadpool_limits(1):
        for name in arguments.designs or ["cost", *DESIGNS]:
            if name == "cost":
                cost()
            else:
                table = accuracy(DESIGNS[name], arguments.simulations, methods)
                print(
                    f"\n{name}, {arguments.simulations} simulations\n{table.round(3).to_string()}", flush=True
                )


if __name__ == "__main__":
    main()
