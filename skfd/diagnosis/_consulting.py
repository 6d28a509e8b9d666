"""Getting any model's opinion of a whole recording."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.diagnosis._reader import FaultLineReader
from skfd.diagnosis._votes import (
    envelope_of,
    facts_for,
    running_windows,
    window_scores,
    window_votes,
    windows_for,
)
from skfd.evidence import Evidence, gather_evidence, measure, pretrained_network
from skfd.findings import Opinion, network_probabilities
from skfd.pipeline import final_step
from skfd.recordings import (
    CONDITIONS,
    as_recordings,
    as_samples,
    condition_of,
    rows_by_recording,
    upgrade_windows,
)
from skfd.signal import Floats
from skfd.utils import Indices, Values, is_windows, map_in_threads, spread_sample

_OFF_THE_LINE = 0.88  # moves a fault's axis off its line, and onto none of its harmonics
_TRIED_WINDOWS = 16  # enough to tell whether an answer has changed


class Consultant:
    """A fitted model, or the pretrained network if that is None, as a judge of recordings.

    A diagnoser reads the evidence's features. Any other model votes on the recording's windows.
    """

    def __init__(self, model: Any, label_map: Mapping[Any, str] | None = None) -> None:
        if model is not None and not hasattr(model, "classes_"):
            raise ValueError(f"{type(model).__name__} is not a fitted classifier. Call fit first.")
        self.model, last = model, final_step(model)
        self.labels = list(CONDITIONS) if model is None else np.asarray(model.classes_).tolist()
        known = getattr(last, "conditions_", None) or {}
        self.conditions = [known.get(c) or condition_of(c, label_map) for c in self.labels]
        self.baselines = getattr(last, "baselines_", {})
        self.n_jobs = getattr(last, "n_jobs", None)

        front = getattr(last, "transformer_", None)
        self.envelope = envelope_of(model)
        self.fitted_fs = getattr(last if front else self.envelope, "sensor_fs_", None)
        self.network = pretrained_network()
        self.predict_proba: Callable[[Floats], Values] = network_probabilities
        if is_diagnoser := isinstance(front, FaultLineReader):
            self.network = front.network
            self.predict_proba = lambda rows: last.classifier_.predict_proba(front.arrange(rows))
        self.votes_on_windows = not (is_diagnoser or model is None)

    def study(self, X: Any) -> tuple[list[Evidence], list[Opinion]]:
        """Return the evidence of each recording in a list or in windows, and the opinion of it."""
        if not self.votes_on_windows:
            recordings = gather_evidence(X, self.network, self.n_jobs)
            return recordings, self.opinions(recordings)
        given = (self.envelope.rpm, self.envelope.bearing) if self.envelope else ()
        recordings = map_in_threads(
            lambda samples: measure(samples, self.network), as_samples(X, *given), self.n_jobs
        )
        if is_windows(X):
            running = running_windows(X)
            parts = ((X, rows[running[rows]]) for rows in rows_by_recording(X))
        else:
            cut = (windows_for(self.model, recording) for recording in as_recordings(X))
            parts = ((windows, np.flatnonzero(running_windows(windows))) for windows in cut)
        return recordings, [self._vote(e, *part) for e, part in zip(recordings, parts, strict=True)]

    def opinions(self, recordings: Sequence[Evidence]) -> list[Opinion]:
        """Return a diagnoser's opinions. It is asked once, about all the readings together."""
        features = [evidence.all_features for evidence in recordings]
        proba = np.empty((0, len(self.labels)))
        if read := [rows for rows in features if len(rows)]:
            proba = self.predict_proba(np.concatenate(read))
        parts = np.split(proba, np.cumsum([len(rows) for rows in features], dtype=int))[:-1]
        return [
            Opinion.of_readings(evidence, own, self.labels, self.conditions, self.fitted_fs)
            for evidence, own in zip(recordings, parts, strict=True)
        ]

    def by_window(self, X: Any) -> tuple[Values, Values]:
        """Return the start of each of one recording's windows, and its probabilities or NaN."""
        X = X if is_windows(X) else windows_for(self.model, as_recordings(X)[0])
        rows, proba = (
            np.flatnonzero(running_windows(X)),
            np.full((len(X), len(self.labels)), np.nan),
        )
        if self.model is not None:
            proba[rows] = window_votes(self.model, X, rows)
        elif rows.size:
            proba[rows] = network_probabilities(FaultLineReader().fit_transform(X[rows]))
        return X["start"], proba

    def _vote(self, evidence: Evidence, X: NDArray[np.void], rows: Indices) -> Opinion:
        if not rows.size:
            return Opinion.none(self.labels, self.conditions)
        votes = window_votes(self.model, X, rows, evidence.course)
        proba = votes.mean(axis=0)
        return Opinion(
            self.labels, self.conditions, proba, by_channel=votes[:0],
            agreement=float(np.mean(votes.argmax(axis=1) == proba.argmax())),
            by_lines=self.envelope is not None, fitted_fs=self.fitted_fs,
            ignores_lines=self._ignores_lines(evidence, X, rows, int(proba.argmax())),
        )  # fmt: skip

    def _ignores_lines(
        self, evidence: Evidence, X: NDArray[np.void], rows: Indices, best: int
    ) -> bool:
        """Tell whether a model with unknown labels lacks a class for a certain ball fault.

        Most training sets have none. A model that does have one is less sure of its answer once
        it looks for the ball's lines in the wrong place.
        """
        is_ball = evidence.reading is not None and evidence.reading.certain_fault == "ball"
        may_lack_one = None in self.conditions and len(self.labels) < len(CONDITIONS)
        if not (is_ball and may_lack_one and self.envelope):
            return False
        windows = upgrade_windows(X[spread_sample(rows, _TRIED_WINDOWS)])
        spin = facts_for(self.model, windows).orders[:, 2] / 2
        scores = []
        for factor in 1, _OFF_THE_LINE:
            windows["bsf"] = factor * spin
            scores.append(window_scores(self.model, windows, evidence.course)[:, best].mean())
        return bool(scores[1] >= scores[0])
