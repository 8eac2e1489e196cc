"""How well the default `glmm_lasso` selects. Run as `python benchmarks/lasso_accuracy.py`."""

import numpy as np
from problems import EFFECTS, screening

import lmmkit as lk

SEEDS = range(1000, 1030)

if __name__ == "__main__":
    for family, *shape in [
        ("gaussian", 111, 4088, 28),
        ("binomial", 400, 500, 40),
        ("poisson", 400, 500, 40),
    ]:
        truth = {f"x{j}" for j in range(len(EFFECTS[family]))}
        found, noise = (
            [
                set(lk.glmm_lasso(*screening(family, *shape, seed, signal), family=family).selected)
                for seed in SEEDS
            ]
            for signal in (1, 0)
        )
        true, false = np.mean([(len(names & truth), len(names - truth)) for names in found], axis=0)
        print(f"{family}: {true:.2f} of {len(truth)} true, {false:.2f} false;", end=" ")
        print(f"nothing selected in {noise.count(set())} of {len(SEEDS)} runs on pure noise")
