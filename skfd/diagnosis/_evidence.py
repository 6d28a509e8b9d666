"""What a model and the envelope say about each window, from one pass over the signals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from skfd.features import EnvelopeTransformer
from skfd.signal import AXES, LINE_BINS, EnvelopeRecipe, Floats, flat_rows, line_heights
from skfd.utils import Indices

_PASS_BYTES = 2**26  # of windows at a time


@dataclass
class WindowEvidence:
    """Each window's probabilities (or its vote), and its envelope on the fault axes."""

    classes: list[Any]
    proba: NDArray[np.float64]
    usable: NDArray[np.bool_]  # False where the signal is constant or the machine is stopped
    lines: Floats | None  # None if the model has no envelope to share
    recipe: EnvelopeRecipe

    def fault_lines(self, X: NDArray[np.void], rows: Indices) -> NDArray[np.float64] | None:
        """Return each fault's line height in these windows, or None if they cannot show one."""
        if self.lines is not None:
            return line_heights(self.lines[rows].mean(axis=0), self.recipe)
        windows = X[rows]
        try:
            _, lines = EnvelopeTransformer().fit(windows).transform(windows, return_lines=True)
        except ValueError:
            return None
        return line_heights(lines.mean(axis=0), self.recipe)


def window_evidence(model: Any, X: NDArray[np.void]) -> WindowEvidence:
    """Run a fitted model on the windows, in bounded memory."""
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} is not a fitted classifier. Call fit first.")
    classes = np.asarray(model.classes_)
    usable = ~(flat_rows(X["signal"]) | (X["rpm"] == 0))
    envelope, rest = _split_at_envelope(model)
    proba = np.zeros((len(X), len(classes)))
    lines = None if envelope is None else np.zeros((len(X), len(AXES), LINE_BINS), np.float32)
    for part in gen_batches(len(X), max(1, _PASS_BYTES // X.itemsize)):
        live = usable[part]
        if not live.any():
            continue
        rows = X[part] if live.all() else X[part][live]
        if lines is not None:
            rows, lines[part][live] = envelope.transform(rows, return_lines=True)
        if hasattr(rest, "predict_proba"):
            proba[part][live] = rest.predict_proba(rows)
        else:
            proba[part][live] = np.asarray(rest.predict(rows))[:, None] == classes
    recipe = EnvelopeRecipe(**({} if envelope is None else envelope.recipe_))
    return WindowEvidence(classes.tolist(), proba, usable, lines, recipe)


def _split_at_envelope(model: Any) -> tuple[Any, Any]:
    """Return the envelope that the model starts with, or None, and the rest of the model."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline) and type(model[0]) is EnvelopeTransformer:
        return model[0], model[1:]
    if isinstance(getattr(model, "transformer_", None), EnvelopeTransformer):
        return model.transformer_, model.classifier_
    return None, model
