"""The stable names under which skfd's own classes and functions are stored."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

# Each kind, and the package that exports it today. A kind is never renamed or removed.
_HOMES = {
    "skfd.recordings": ["Bearing"],
    "skfd.features": [
        "EnvelopeTransformer",
        "STFTTransformer",
        "WPDTransformer",
        "WaveletFeatures",
    ],
    "skfd.adaptation": [
        "AdaptationClassifier",
        "CORALClassifier",
        "DANNClassifier",
        "DCTLNClassifier",
        "DDCClassifier",
        "WDAClassifier",
    ],
    "skfd.weighting": ["InstanceWeightedClassifier", "InstanceWeighter", "MOTLClassifier"],
    "skfd.pipeline": ["Pipeline", "SkadaClassifier", "SkadaRegressor"],
    "skfd.model_selection": [
        "GridSearchCV",
        "NamedDistribution",
        "RandomizedSearchCV",
        "RecordingKFold",
        "TargetScorer",
        "cluster_agreement",
        "recording_agreement",
    ],
    "skfd.diagnosis": ["BearingDiagnoser", "CorrectionClassifier", "FaultLineReader"],
    "skfd.monitoring": ["Monitor"],
    "skfd.plot": ["FeatureRecorder"],
    "skfd.persistence": ["CalibrationScores"],
}
KINDS = {kind: home for home, kinds in _HOMES.items() for kind in kinds}


def find_kind(kind: str) -> Any:
    """Return the class or function that a kind names."""
    if kind not in KINDS:
        raise ValueError(f"The file holds a {kind!r}, which this skfd lacks: upgrade skfd.")
    return resolve_name(f"{KINDS[kind]}:{kind}")


def kind_of(item: Any) -> str | None:
    """Return the kind of a class or function of skfd's own, or None for any other."""
    name = getattr(item, "__name__", None)
    is_ours = str(getattr(item, "__module__", "")).startswith("skfd.")
    return name if is_ours and name in KINDS and find_kind(name) is item else None
