"""Looking through pipelines and fitted searches to the classifier at their end."""

from __future__ import annotations

from typing import Any

from sklearn import pipeline

from skfd.utils import is_skipped


def final_step(model: Any) -> Any:
    """Return the estimator at the end of any nesting of pipelines and fitted searches."""
    if isinstance(model, pipeline.Pipeline):
        return final_step(model[-1])
    return final_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def last_step_input(model: Any, X: Any) -> Any:
    """Return ``X`` as :func:`final_step` receives it."""
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            X = X if is_skipped(step) else step.transform(X)
        return last_step_input(model[-1], X)
    return last_step_input(model.best_estimator_, X) if hasattr(model, "best_estimator_") else X
