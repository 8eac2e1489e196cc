"""Simulated studies, and real data that are downloaded on first use."""

from lmmkit.datasets.download import DownloadError, cache_folder, fetch
from lmmkit.datasets.mouse_data import mice
from lmmkit.datasets.motifs import human_tissues, simulate_motif_activity, yeast_cell_cycle, yeast_knockouts
from lmmkit.datasets.riboflavin_data import riboflavin, simulate_riboflavin

__all__ = [
    "DownloadError",
    "cache_folder",
    "fetch",
    "human_tissues",
    "mice",
    "riboflavin",
    "simulate_motif_activity",
    "simulate_riboflavin",
    "yeast_cell_cycle",
    "yeast_knockouts",
]
