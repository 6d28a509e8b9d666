"""Classifying rows by a few target labels, with what the source teaches about how classes vary.

A few labels say where each class lies on the target. They cannot say how it moves with speed or
load, but the source can. So the centres are the target's, and the distance is the source's.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from skfd.nn import Prototypes, SourceBatches, row_summary
from skfd.utils import (
    Indices,
    Points,
    class_means,
    column_scales,
    sample_size,
    serial_blas,
    spread_sample,
)

# This many directions of variation within a class are modelled. The rest counts as even noise.
_N_DIRECTIONS = 32
# This share of the mean variance is added in every direction, since the target also varies in ways
# that the source does not.
_RIDGE = 0.3
# A centre 1.5 times as far away loses 6.5 in its logit, which can overrule a confident network.
_SHARPNESS = 8.0
# Centres are used only if they classify this share of held-out source rows correctly.
_FITS_SOURCE = 0.9
_ROUNDS = 3  # The unlabelled rows are labelled, and the centres refitted, this many times.
_MOST_ROWS = 1000  # At most this many rows of each machine are used.


@serial_blas
def fit_discriminant(
    source: SourceBatches, target: NDArray[Any], labelled: Indices, known: Indices, n_classes: int
) -> Prototypes | None:
    """Return the target's prototypes, or None if centres would not do justice to the classes."""
    size = sample_size(target, 2 * n_classes, _MOST_ROWS)
    rows = pd.unique(source.rows.draw(source.rng, (1, size), source.y, source.trust)[0])
    if len(np.unique(known)) < n_classes or len(rows) < 4 * n_classes:
        return None
    X, y = _summarize(source.rows.X, rows), source.y[rows]
    trial = _prototypes(
        class_means(X[::2], y[::2], n_classes)[0], _residuals(X[::2], y[::2], n_classes)
    )
    if np.mean(_nearest(trial, X[1::2]) == y[1::2]) < _FITS_SOURCE:
        return None

    variation = _residuals(X, y, n_classes)
    source_centres, shares = class_means(X, y, n_classes)

    def fitted(points: Points, labels: Indices) -> Prototypes:
        centres = class_means(points, labels, n_classes)[0]
        model = _prototypes(centres, np.r_[variation, _residuals(points, labels, n_classes)])
        # The mean of a few rows is noisy. As in James and Stein's estimator, each centre is pulled
        # back towards the source's, by the share of their distance that noise would explain.
        ours, theirs, noise, origin = (
            model.whiten(_tensor(rows)).numpy()
            for rows in (centres, source_centres, variation, 0 * centres[:1])
        )
        expected = ((noise - origin) ** 2).sum(axis=1).mean() / np.bincount(labels)
        moves = ((ours - theirs) ** 2).sum(axis=1)
        real = max(moves[shares > 0].mean() - expected[shares > 0].mean(), 0)
        back = np.where(shares > 0, expected / (real + expected + 1e-12), 0)[:, None]
        model.centres.copy_(_tensor(centres + back * (source_centres - centres)))
        return model

    examples = _summarize(target, labelled)
    model, labels = fitted(examples, known), known
    unlabelled = np.setdiff1d(np.arange(len(target)), labelled)
    if len(unlabelled):
        others = _summarize(target, spread_sample(unlabelled, size))
        for _ in range(_ROUNDS):
            labels = np.r_[known, _nearest(model, others)]
            model = fitted(np.r_[examples, others], labels)
    # A model file must hold no training row. The centre of a class with one row would be that
    # row, except for images, which are summarised first.
    return model if target.ndim == 4 or np.bincount(labels).min() > 1 else None


def _summarize(X: NDArray[Any], rows: Indices) -> Points:
    parts = [row_summary(_tensor(X[rows[part]])) for part in gen_batches(len(rows), 256)]
    return torch.cat(parts).double().numpy()


def _residuals(points: Points, y: Indices, n_classes: int) -> Points:
    return points - class_means(points, y, n_classes)[0][y]


def _prototypes(centres: Points, residuals: Points) -> Prototypes:
    scale = column_scales(np.r_[residuals, centres - centres.mean(axis=0)])
    scaled = residuals / scale / np.sqrt(len(residuals))
    _, sizes, directions = randomized_svd(scaled, min(_N_DIRECTIONS, *scaled.shape), random_state=0)
    total, n_values = (scaled**2).sum(), scaled.shape[1]
    rest = max(total - (sizes**2).sum(), 0) / max(n_values - len(sizes), 1)
    ridge = _RIDGE * total / n_values + 1e-12
    model = Prototypes(n_values, len(sizes), len(centres))
    values = {
        "scale": scale * np.sqrt(rest + ridge),
        "directions": directions,
        "shrinkage": 1 - np.sqrt((rest + ridge) / (sizes**2 + ridge)),
        "centres": centres,
        "sharpness": _SHARPNESS,
    }
    model.load_state_dict({name: _tensor(value) for name, value in values.items()})
    return model


def _nearest(model: Prototypes, points: Points) -> Indices:
    return model.squared_distances(_tensor(points)).argmin(dim=1).numpy()


def _tensor(values: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float32))
