"""The arguments that say where each source row is from: its recording and its domain."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import get_config, pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skfd.utils import is_skipped, is_windows, n_rows

SOURCE_FACTS = ("source_groups", "source_domains")


def describe_source(X: Any) -> dict[str, Any]:
    """Return the ``source_groups`` and ``source_domains`` of windows, or nothing for other rows.

    The groups are the windows themselves, which also tell their times. A domain is the machine's
    name, or ``"machine/point"`` for a window that has a point.
    """
    if not is_windows(X):
        return {}
    domains = X["machine"].astype(str)
    if "point" in X.dtype.names:  # Windows from old files lack it.
        points = X["point"].astype(str)
        domains = np.where(points == "", domains, np.char.add(np.char.add(domains, "/"), points))
    return {"source_groups": X, "source_domains": domains}


def split_source_facts(
    model: Any, X: Any, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the source's facts among a fit's keywords, and the other keywords.

    A fact that a step has requested through metadata routing is left for that to deliver.
    """
    names = [name for name in SOURCE_FACTS if name in params and not _is_routed(model, name)]
    facts = {name: params[name] for name in names if params[name] is not None}
    for name, values in facts.items():
        if X is not None and (np.ndim(values) == 0 or n_rows(values) != n_rows(X)):
            raise ValueError(
                f"{name} must hold one value for each of the {n_rows(X)} rows of X; got shape "
                f"{np.shape(values)}."
            )
    return facts, {key: value for key, value in params.items() if key not in names}


def _is_routed(model: Any, name: str) -> bool:
    if not get_config()["enable_metadata_routing"] or is_skipped(model):
        return False
    if isinstance(model, pipeline.Pipeline):
        return any(_is_routed(step, name) for _, step in model.steps)
    return bool(get_routing_for_object(model).consumes("fit", [name]))
