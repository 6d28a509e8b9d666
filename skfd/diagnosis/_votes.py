"""Asking a classifier about each window."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from skfd.features import EnvelopeTransformer, Facts, stated_facts
from skfd.recordings import Recording, make_windows, stated_pace, upgrade_windows
from skfd.signal import flat_rows
from skfd.utils import Indices, Values

_PASS_BYTES = 2**26  # of windows at a time
# The least that a window holds if the model takes any length: half a second at 1,440 rpm and 8 kHz.
_WINDOW_TURNS, _WINDOW_SAMPLES = 12, 4000


def running_windows(X: NDArray[np.void]) -> NDArray[np.bool_]:
    """Mark the windows with a signal, from a shaft that is not at rest or just starting."""
    running = ~(flat_rows(X["signal"]) | (X["rpm"] == 0))
    if (pace := stated_pace(X)) is not None:
        running &= np.isnan(pace[:, 0]) | stated_facts(X).is_long_enough(X["signal"].shape[2])
    return running


def envelope_of(model: Any) -> EnvelopeTransformer | None:
    """Return the envelope that the model starts with, if it does."""
    model = getattr(model, "best_estimator_", model)
    first = model[0] if isinstance(model, Pipeline) else getattr(model, "transformer_", None)
    return first if isinstance(first, EnvelopeTransformer) else None


def windows_for(model: Any, recording: Recording) -> NDArray[np.void]:
    """Cut a recording as the model's windows were, or else to suit its own speed and rate."""
    for step in _nested(model):
        if fs := vars(step).get("fs_") or vars(step).get("raw_fs_"):
            length = step.input_shape_[-1] if "raw_fs_" in vars(step) else step.n_features_in_
            return make_windows(recording, duration=length / fs, fs=fs, keep_dead=True)[0]
    n_samples = recording.signal.shape[-1]
    rpm = getattr(envelope_of(model), "rpm", None) if recording.rpm is None else recording.rpm
    turns = recording.duration * np.mean(0 if rpm is None else rpm) / 60
    count = max(1, int(min(turns / _WINDOW_TURNS, n_samples / _WINDOW_SAMPLES)))
    return make_windows(recording, duration=n_samples // count / recording.fs, keep_dead=True)[0]


def window_votes(
    model: Any, X: NDArray[np.void], rows: Indices, course: Values | None = None
) -> Values:
    """Return these windows' probabilities, or else their votes, in bounded memory.

    ``course`` is their recording's measured speed, which the model then gets for the stated one.
    """
    votes = np.empty((len(rows), len(model.classes_)))
    for part in gen_batches(len(rows), max(1, _PASS_BYTES // X.itemsize)) if len(rows) else ():
        windows = X[rows[part]]
        if course is not None and course.size:
            windows = _at_speed(model, upgrade_windows(windows), course)
        if hasattr(model, "predict_proba"):
            votes[part] = model.predict_proba(windows)
        else:
            votes[part] = np.asarray(model.predict(windows))[:, None] == model.classes_
    return votes


def window_scores(model: Any, X: NDArray[np.void], course: Values) -> Values:
    """Like :func:`window_votes` for a few windows, but with margins where a model has them."""
    if not hasattr(model, "decision_function"):
        return window_votes(model, X, np.arange(len(X)), course)
    margins = model.decision_function(_at_speed(model, X.copy(), course))
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def facts_for(model: Any, X: NDArray[np.void]) -> Facts:
    """Return the windows' facts, with those that the model's envelope was given in their gaps."""
    envelope = envelope_of(model)
    return stated_facts(X, *(() if envelope is None else (None, envelope.rpm, envelope.bearing)))


def _at_speed(model: Any, windows: NDArray[np.void], course: Values) -> NDArray[np.void]:
    """Write the measured speed into the windows, unless the model would then refuse them."""
    n_samples, n_points = windows["signal"].shape[2], windows["pace"].shape[1]
    seconds = windows["start"][:, None] + np.linspace(0, n_samples / windows["fs"], n_points).T
    speeds = np.interp(seconds, *course)
    rpm, band = speeds.mean(axis=1), getattr(envelope_of(model), "band", None)
    usable = replace(facts_for(model, windows), shaft=rpm / 60).is_visible(n_samples, band)
    windows["rpm"][usable], windows["pace"][usable] = rpm[usable], (speeds / rpm[:, None])[usable]
    return windows


def _nested(value: Any) -> Iterator[BaseEstimator]:
    """Yield an estimator and all those inside it."""
    if isinstance(value, BaseEstimator):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _nested(item)
