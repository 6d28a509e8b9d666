"""What a model says about one recording, before that is checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfd.evidence import Evidence
from skfd.recordings import CONDITIONS
from skfd.signal import Floats
from skfd.utils import Values


@dataclass(frozen=True)
class Opinion:
    """A model's probability of each of its classes. They are NaN if it could not be asked."""

    labels: Sequence[Any]  # the classes, in the user's spelling
    conditions: Sequence[str | None]  # what each stands for, if that is understood
    proba: Values
    by_channel: Values  # (readings, classes), for the evidence's readings of single channels
    agreement: float  # the share of the recording that bears the likeliest class out
    by_lines: bool = True  # whether the model knows a fault by its lines alone
    fitted_fs: float | None = None  # the slowest sensor that it was fitted to
    ignores_lines: bool = False  # whether it is just as sure without the lines that were found

    @classmethod
    def none(cls, labels: Sequence[Any], conditions: Sequence[str | None]) -> Opinion:
        """Return the opinion of a model that could not be asked."""
        nothing = np.full((1, len(labels)), np.nan)
        return cls(labels, conditions, nothing[0], nothing[:0], np.nan)

    @classmethod
    def of_readings(
        cls,
        evidence: Evidence,
        proba: Values,
        labels: Sequence[Any],
        conditions: Sequence[str | None],
        fitted_fs: float | None = None,
    ) -> Opinion:
        """Sum up the probabilities of ``all_features``. Each stretch counts by its length."""
        if evidence.reading is None:
            return cls.none(labels, conditions)
        stretches, by_channel = np.split(proba, [len(evidence.features)])
        weights = evidence.seconds / evidence.seconds.sum()
        whole = weights @ stretches
        agreement = weights @ (stretches.argmax(axis=1) == whole.argmax())
        if conditions[int(whole.argmax())] != "normal":
            agreement *= evidence.reading.share_heard
        return cls(labels, conditions, whole, by_channel, float(agreement), fitted_fs=fitted_fs)

    @classmethod
    def of_network(cls, evidence: Evidence) -> Opinion:
        """Return the opinion of the network that read the evidence."""
        proba = network_probabilities(evidence.all_features)
        return cls.of_readings(evidence, proba, CONDITIONS, CONDITIONS)

    @property
    def looks_healthy(self) -> bool:
        """Whether the likeliest class is a healthy bearing."""
        return not np.isnan(self.proba[0]) and self.conditions[int(self.proba.argmax())] == "normal"


def network_probabilities(features: Floats) -> Values:
    """Return the probability of each of ``CONDITIONS``, whose logits lead the features."""
    odds = np.exp(features[..., : len(CONDITIONS)], dtype=float)
    return odds / odds.sum(axis=-1, keepdims=True)
