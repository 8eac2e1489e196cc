"""Mixed models for wide data."""

from lmmkit import datasets
from lmmkit.common.basics import ConvergenceWarning
from lmmkit.lasso.result import LassoPath
from lmmkit.lasso.screening import glmm_lasso
from lmmkit.lasso.slopes import select_random_slopes
from lmmkit.lasso.splitting import MultiSplit, multi_split
from lmmkit.lasso.stability import StabilitySelection, stability_selection
from lmmkit.mixed.comparison import anova
from lmmkit.mixed.fit import Fit, glmer, lmer
from lmmkit.motif.result import MotifFit, motif_activity
from lmmkit.motif.structures import LowRank

__version__ = "0.1.1"

__all__ = [
    "LassoPath",
    "glmm_lasso",
    "MultiSplit",
    "multi_split",
    "StabilitySelection",
    "stability_selection",
    "select_random_slopes",
    "Fit",
    "anova",
    "glmer",
    "lmer",
    "LowRank",
    "MotifFit",
    "motif_activity",
    "ConvergenceWarning",
    "datasets",
]
