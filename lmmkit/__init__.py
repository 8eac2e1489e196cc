"""Mixed models for wide data."""

from lmmkit import datasets
from lmmkit.common.basics import ConvergenceWarning
from lmmkit.lasso.result import LassoPath
from lmmkit.lasso.screening import glmm_lasso
from lmmkit.mixed.comparison import anova
from lmmkit.mixed.fit import Fit, glmer, lmer

__version__ = "0.1.0"

__all__ = [
    "LassoPath",
    "glmm_lasso",
    "Fit",
    "anova",
    "glmer",
    "lmer",
    "ConvergenceWarning",
    "datasets",
]
