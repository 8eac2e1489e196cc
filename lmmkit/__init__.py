"""Mixed models for wide data."""

from lmmkit import datasets
from lmmkit.common import __version__ as __version__
from lmmkit.common.basics import ConvergenceWarning
from lmmkit.results.path import LassoPath
from lmmkit.calls.screening import glmm_lasso
from lmmkit.calls.slopes import select_random_slopes
from lmmkit.inference.splitting import MultiSplit, multi_split
from lmmkit.inference.stability import StabilitySelection, stability_selection
from lmmkit.calls.anova import anova
from lmmkit.results.fit import Fit, glmer, lmer
from lmmkit.results.motif_fit import MotifFit, motif_activity
from lmmkit.motif.structures import LowRank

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
