"""What a model says about each window."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from skfd.features import EnvelopeTransformer, Facts, stated_facts
from skfd.recordings import stated_pace, upgrade_windows
from skfd.signal import Floats, flat_rows
from skfd.utils import Indices

_PASS_BYTES = 2**26  # of windows at a time


@dataclass(frozen=True)
class Speeds:
    """The speed that each window was measured to have, or NaN to keep the stated one."""

    rpm: NDArray[np.float64]
    pace: Floats


def running_windows(X: NDArray[np.void]) -> NDArray[np.bool_]:
    """Mark the windows with a signal, from a shaft that is not at rest or just starting."""
    running = ~(flat_rows(X["signal"]) | (X["rpm"] == 0))
    if (pace := stated_pace(X)) is not None:
        running &= np.isnan(pace[:, 0]) | stated_facts(X).is_long_enough(X["signal"].shape[2])
    return running


def thinned(X: NDArray[np.void], rows: Indices, step: int, fewest: int) -> Indices:
    """Return every ``step``-th of one recording's windows in time, or more to keep ``fewest``."""
    in_order = rows[np.argsort(X["start"][rows], kind="stable")]
    return np.sort(in_order[:: max(1, min(step, len(rows) // fewest))])


def envelope_of(model: Any) -> EnvelopeTransformer | None:
    """Return the envelope that the model starts with, if it does."""
    model = getattr(model, "best_estimator_", model)
    first = model[0] if isinstance(model, Pipeline) else getattr(model, "transformer_", None)
    return first if isinstance(first, EnvelopeTransformer) else None


def facts_for(model: Any, X: NDArray[np.void]) -> Facts:
    """Return the windows' facts, with those that the model's envelope was given in their gaps."""
    envelope = envelope_of(model)
    return stated_facts(X, *(() if envelope is None else (None, envelope.rpm, envelope.bearing)))


def window_votes(
    model: Any, X: NDArray[np.void], speeds: Speeds | None = None, voting: Any = None
) -> NDArray[np.float64]:
    """Return each window's probabilities, or its vote, in bounded memory. NaN if not running.

    ``voting`` marks the windows that are wanted, and is by default all that are running.
    """
    classes, running = fitted_classes(model), running_windows(X) if voting is None else voting
    proba = np.full((len(X), len(classes)), np.nan)
    for part in gen_batches(len(X), max(1, _PASS_BYTES // X.itemsize)):
        rows = np.flatnonzero(running[part]) + part.start
        if not rows.size:
            continue
        windows = X[rows]
        if speeds is not None:
            windows = _at_speeds(
                model, upgrade_windows(windows), speeds.rpm[rows], speeds.pace[rows]
            )
        if hasattr(model, "predict_proba"):
            proba[rows] = model.predict_proba(windows)
        else:
            proba[rows] = np.asarray(model.predict(windows))[:, None] == classes
    return proba


def fitted_classes(model: Any) -> NDArray[Any]:
    """Return the model's classes, or raise if it has none yet."""
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} is not a fitted classifier. Call fit first.")
    return np.asarray(model.classes_)


def _at_speeds(
    model: Any, windows: NDArray[np.void], rpm: NDArray[np.float64], pace: Floats
) -> NDArray[np.void]:
    """Write measured speeds into the windows, unless the model would then refuse them."""
    band = getattr(envelope_of(model), "band", None)
    measured = replace(facts_for(model, windows), shaft=rpm / 60)
    usable = measured.is_visible(windows["signal"].shape[2], band)
    windows["rpm"][usable], windows["pace"][usable] = rpm[usable], pace[usable]
    return windows
