"""Public bearing recordings, and a simulator that needs no download."""

from skfd.datasets._collection import from_bearing_datasets
from skfd.datasets._public import fetch_cwru, fetch_hit_sm, fetch_uestc
from skfd.simulation import simulate_recordings

__all__ = [
    "fetch_cwru",
    "fetch_hit_sm",
    "fetch_uestc",
    "from_bearing_datasets",
    "simulate_recordings",
]
