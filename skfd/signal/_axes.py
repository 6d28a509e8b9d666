"""Laying envelope spectra out on axes that are scaled by a bearing's fault frequencies."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from skfd.signal._recipe import EnvelopeRecipe, Floats

AXES = ("outer", "inner", "ball")


def best_carriers(
    depths: Floats, axes: NDArray[np.float64], recipe: EnvelopeRecipe
) -> tuple[Floats, Floats]:
    """Return, for each axis, the spectrum whose harmonics stand out most, and their depth."""
    rows = np.arange(len(depths))[:, None]
    # A comb of three harmonics slides over the slip, one bin of its last tooth at a time. Rows
    # that need fewer steps than others repeat their outermost step.
    half = np.ceil(3 * recipe.slip * axes)[:, :, None]
    steps = np.clip(np.arange(-half.max(), half.max() + 1), -half, half) / half
    teeth = np.rint(np.multiply.outer([1, 2, 3], axes[:, :, None] * (1 + recipe.slip * steps)))
    lines = depths.swapaxes(1, 2)[rows[..., None], teeth.astype(np.intp)]
    best = np.zeros(axes.shape, np.intp)
    if depths.shape[1] > 1:
        floor = np.log(depths[:, :, 2::2] + np.float32(1e-6)).mean(axis=2)
        prominence = np.log1p((lines * np.exp(-floor)[:, None, None]) ** 2)
        best = prominence.sum(axis=0).max(axis=2).argmax(axis=2)
    return depths[rows, best], lines.sum(axis=0).max(axis=2)[rows, np.arange(len(AXES)), best]


def read_axes(
    depths: Floats, axes: NDArray[np.float64], n_bins: int, recipe: EnvelopeRecipe
) -> Floats:
    """Resample onto the axes by the maximum, so that no line falls between two bins."""
    low, high = recipe.span
    step = (high - low) / (n_bins - 1)
    edges = np.rint(axes[:, :, None] * (low + step * (np.arange(n_bins + 1) - 0.5)))
    starts = np.arange(axes.size).reshape(*axes.shape, 1) * depths.shape[2]
    peaks = np.maximum.reduceat(depths.ravel(), (starts + edges.astype(np.intp)).ravel())
    return peaks.reshape(*axes.shape, -1)[:, :, :n_bins]


def focus_on_harmonics(depths: Floats, strengths: Floats, recipe: EnvelopeRecipe) -> Floats:
    """Keep only each axis's harmonics, and fade an axis whose harmonics are not the strongest."""
    middle = depths.shape[-1] // 2
    floor = np.partition(depths, middle, axis=-1)[..., middle, None]
    spectra = np.sqrt(np.maximum(depths - floor, 0))
    position = np.linspace(*recipe.span, depths.shape[-1], dtype=np.float32)
    harmonic = np.clip(np.rint(position), 1, 3)
    mask = np.exp(-(((position / harmonic - 1) / (recipe.focus_width * recipe.slip)) ** 4))
    spectra *= np.where(mask > 0.01, mask, 0)  # tiny values would slow the networks down
    spectra *= (strengths / np.maximum(strengths.max(axis=2, keepdims=True), 1e-9))[..., None] ** 2
    # A lone knock lifts the whole spectrum, so a model must know the floor under the lines.
    spectra[..., position < recipe.floor_below] = np.sqrt(floor)
    # Lines are widened by the slip, so that one that has slipped still covers its nominal bin.
    widened = spectra.copy()
    for shift in range(1, round(recipe.slip / (position[1] - position[0])) + 1):
        np.maximum(widened[..., shift:], spectra[..., :-shift], out=widened[..., shift:])
        np.maximum(widened[..., :-shift], spectra[..., shift:], out=widened[..., :-shift])
    return widened
