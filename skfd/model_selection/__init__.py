"""Searches, scores and splits for a target with few labels or none."""

from skfd._fitting import TargetRows
from skfd.model_selection._scores import cluster_agreement, make_target_scorer, recording_agreement
from skfd.model_selection._search import GridSearchCV, RandomizedSearchCV
from skfd.model_selection._split import RecordingKFold

__all__ = [
    "GridSearchCV",
    "RandomizedSearchCV",
    "RecordingKFold",
    "TargetRows",
    "cluster_agreement",
    "make_target_scorer",
    "recording_agreement",
]
