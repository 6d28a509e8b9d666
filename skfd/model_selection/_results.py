"""scikit-learn's ``cv_results_``, from a search's trials."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from skfd.model_selection._trials import Trial


def tabulate(
    candidates: list[dict[str, Any]], trials: list[list[Trial]], error_score: Any
) -> dict[str, Any]:
    """Return ``cv_results_``. Failed trials get ``error_score``, and are reported."""
    flat = [trial for row in trials for trial in row]
    if errors := [trial.error for trial in flat if trial.error]:
        report = f"{len(errors)} of {len(flat)} fits failed:\n" + "\n".join(dict.fromkeys(errors))
        if len(errors) == len(flat):
            raise ValueError(report)
        warnings.warn(report, FitFailedWarning, stacklevel=4)

    results: dict[str, Any] = {}
    for name in "fit_time", "score_time":
        times = np.array([[getattr(trial, name) for trial in row] for row in trials])
        results[f"mean_{name}"], results[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
    for name in sorted({name for params in candidates for name in params}):
        values = [params[name] for params in candidates if name in params]
        numeric = all(isinstance(value, Real) for value in values)
        column = np.ma.masked_all(len(candidates), np.array(values).dtype if numeric else object)
        column.data.fill(0)
        for number, params in enumerate(candidates):
            if name in params:
                column[number] = params[name]
        results[f"param_{name}"] = column
    results["params"] = candidates
    for name in next(trial.scores for trial in flat if not trial.error):
        scores = np.array(
            [[error_score if t.error else t.scores[name] for t in row] for row in trials], float
        )
        results |= {f"split{number}_{name}": split for number, split in enumerate(scores.T)}
        mean = results[f"mean_{name}"] = scores.mean(axis=1)
        results[f"std_{name}"] = scores.std(axis=1)
        if name.startswith("test_"):
            results[f"rank_{name}"] = rankdata(
                np.where(np.isnan(mean), np.inf, -mean), "min"
            ).astype(np.int32)
    return results
