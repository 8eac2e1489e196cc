"""Simulated studies, and real data that are downloaded on first use."""

from lmmkit.datasets.download import DownloadError, cache_folder, fetch
from lmmkit.datasets.riboflavin_data import riboflavin, simulate_riboflavin

__all__ = [
    "DownloadError",
    "cache_folder",
    "fetch",
    "riboflavin",
    "simulate_riboflavin",
]
