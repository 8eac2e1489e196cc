"""Mixed models for wide data."""

from lmmkit import datasets
from lmmkit.common.basics import ConvergenceWarning

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "datasets",
]
