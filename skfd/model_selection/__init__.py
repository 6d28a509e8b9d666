"""Searches, scores and splits for a target with few labels or none."""

from skfd.model_selection._distributions import NamedDistribution
from skfd.model_selection._labelling import rows_to_label
from skfd.model_selection._scores import (
    TargetScorer,
    cluster_agreement,
    make_target_scorer,
    recording_agreement,
)
from skfd.model_selection._search import GridSearchCV, RandomizedSearchCV
from skfd.model_selection._split import RecordingKFold
from skfd.utils import TargetRows

__all__ = [
    "GridSearchCV",
    "NamedDistribution",
    "RandomizedSearchCV",
    "RecordingKFold",
    "TargetRows",
    "TargetScorer",
    "cluster_agreement",
    "make_target_scorer",
    "recording_agreement",
    "rows_to_label",
]
