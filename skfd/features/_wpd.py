"""Wavelet packet images."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skfd.features._image import ImageTransformer
from skfd.features._packets import check_wavelet, wavelet_packets
from skfd.signal import Floats

_OVERSAMPLING = {0: 1, 0.5: 2, 0.75: 4, 0.875: 8}
_MEDIAN_OF_NOISE = 0.6745  # of |x| for unit Gaussian noise
_RESIDUE = 0.1  # subtraction keeps this much of a coefficient, so that its logarithm exists


class WPDTransformer(ImageTransformer):
    """Turn each window into an image of its wavelet packet magnitudes.

    The output has shape ``(n, channels, 2**level, times)``, with the bands in order of
    frequency. Signals are extended periodically, and samples beyond a multiple of
    ``2**level`` are dropped.

    Parameters
    ----------
    wavelet : str or pywt.Wavelet, default="db8"
        Any discrete wavelet of PyWavelets.
    level : int, default=6
        Depth of the decomposition.
    overlap : {0, 0.5, 0.75, 0.875}, default=0.5
        Overlap of neighbouring columns. 0 is the plain decimated transform, with a
        column every ``2**level`` samples.
    spectral_subtraction : bool, default=False
        Subtract each band's noise power.
    noise_spectrum : array-like of shape (2**level,) or (channels, 2**level), optional
        RMS of the noise's coefficients in each band. By default it is estimated in each
        window from the band's median, so one machine's noise is never taken from another.
    scale, standardize, image_size, flatten, fs, n_jobs
        As in :class:`STFTTransformer`.

    Attributes
    ----------
    output_shape_ : tuple of int
        Shape of one row's output.

    Examples
    --------
    >>> signals = np.random.default_rng(0).normal(size=(2, 1024))
    >>> WPDTransformer(level=4).fit_transform(signals).shape
    (2, 1, 16, 128)
    """

    def __init__(
        self,
        wavelet: Any = "db8",
        level: int = 6,
        *,
        overlap: float = 0.5,
        spectral_subtraction: bool = False,
        noise_spectrum: ArrayLike | None = None,
        scale: str = "log",
        standardize: bool = True,
        image_size: int | tuple[int, ...] | None = None,
        flatten: bool = False,
        fs: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.overlap = overlap
        self.spectral_subtraction = spectral_subtraction
        self.noise_spectrum = noise_spectrum
        self.scale = scale
        self.standardize = standardize
        self.image_size = image_size
        self.flatten = flatten
        self.fs = fs
        self.n_jobs = n_jobs

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        super()._prepare(X, signals)
        self.recipe_["residue"] = _RESIDUE
        check_wavelet(self.wavelet, self.level, signals.shape[2])
        n_bands = 2**self.level
        possible = [overlap for overlap, factor in _OVERSAMPLING.items() if factor <= n_bands]
        if self.overlap not in possible:
            raise ValueError(f"overlap must be one of {possible}; got {self.overlap!r}.")
        if self.noise_spectrum is not None:
            noise = np.asarray(self.noise_spectrum, float)
            fits = noise.shape in ((n_bands,), (signals.shape[1], n_bands))
            if not (self.spectral_subtraction and fits and (noise >= 0).all()):
                raise ValueError(
                    f"noise_spectrum needs spectral_subtraction=True and one RMS value for each "
                    f"of the {n_bands} bands; got shape {noise.shape}."
                )

    def _magnitudes(self, signals: Floats) -> Floats:
        factor = _OVERSAMPLING[self.overlap]
        images = wavelet_packets(self._centred(signals), self.wavelet, self.level, factor)
        np.abs(images, out=images)
        if not self.spectral_subtraction:
            return images
        if self.noise_spectrum is None:
            noise = np.median(images, axis=3) / np.float32(_MEDIAN_OF_NOISE)
        else:
            noise = np.asarray(self.noise_spectrum, np.float32)
        power = images**2
        least = self.recipe_["residue"] ** 2 * power
        return np.sqrt(np.maximum(power - noise[..., None] ** 2, least))

    def image_extent(self) -> tuple[float, float, float, float]:
        return 0, self.n_features_in_ >> self.level << self.level, 0, 0.5
