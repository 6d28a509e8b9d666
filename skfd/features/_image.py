"""Scaling, resizing and flattening of time-frequency images."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.features._base import FixedRateTransformer
from skfd.signal import Floats
from skfd.utils import check_choice, check_count

_LOG_FLOOR = 1e-5  # of the image's peak: 100 dB


class ImageTransformer(FixedRateTransformer):
    """Base of the transformers that turn each channel into a (frequency, time) image."""

    scale: str
    standardize: bool
    image_size: int | tuple[int, ...] | None
    flatten: bool

    def _magnitudes(self, signals: Floats) -> Floats:
        """Return a new array of shape (n, channels, frequencies, times)."""
        raise NotImplementedError

    def image_extent(self) -> tuple[float, float, float, float]:
        """Give the limits of the image's axes.

        Returns
        -------
        tuple of four floats
            The first and last time in samples, then the lowest and highest frequency in cycles
            per sample.
        """
        raise NotImplementedError

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        super()._prepare(X, signals)
        self.recipe_["log_floor"] = _LOG_FLOOR
        check_choice(self.scale, "scale", ["log", "linear"])
        size = self._size()
        for side in size:
            check_count(side, "Each side of image_size")
        if len(size) not in (0, 2, 3) or (size[2:] and signals.shape[1] not in (1, size[2])):
            raise ValueError(
                f"image_size must be a side, (height, width) or (height, width, channels), and "
                f"only a single channel can be repeated; got {self.image_size!r} for signals of "
                f"{signals.shape[1]} channel(s)."
            )

    def _centred(self, signals: Floats) -> Floats:
        """Remove an offset such as gravity, which would fill the lowest rows."""
        return signals - signals.mean(axis=-1, keepdims=True) if self.standardize else signals

    def _size(self) -> tuple[Any, ...]:
        if self.image_size is None:
            return ()
        size = tuple(np.atleast_1d(self.image_size))
        return size * 2 if len(size) == 1 else size

    def _transform_chunk(self, signals: Floats, facts: None) -> Floats:
        images = self._magnitudes(signals)
        if self.scale == "log":
            peak = images.max(axis=(2, 3), keepdims=True)
            images += np.maximum(peak * self.recipe_["log_floor"], np.finfo(np.float32).tiny)
            np.log(images, out=images)
        if size := self._size():
            rows, columns = (_resizer(images.shape[2 + i], size[i]) for i in range(2))
            images = rows @ images @ columns.T
        if self.standardize:
            mean = images.mean(axis=(2, 3))
            images -= mean[..., None, None]
            spread = np.sqrt(np.einsum("ncft,ncft->nc", images, images) / images[0, 0].size)
            # A constant image becomes zeros, not its magnified rounding errors.
            images *= (1 / np.where(spread > 1e-5 * np.abs(mean), spread, np.inf))[..., None, None]
        if size[2:]:
            images = np.broadcast_to(images, (len(images), size[2], *size[:2]))
        return images.reshape(len(images), -1) if self.flatten else images


@lru_cache(maxsize=16)
def _resizer(n_in: int, n_out: int) -> Floats:
    """Return the matrix of linear interpolation, widened when shrinking so as not to alias."""
    ratio = n_in / n_out
    centres = (np.arange(n_out) + 0.5) * ratio - 0.5
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(n_in)) / max(ratio, 1))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
