"""Statistics of wavelet packet bands."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from sklearn.utils.validation import check_is_fitted

from skfd.features._base import FixedRateTransformer
from skfd.features._packets import check_wavelet, wavelet_packets
from skfd.signal import Floats

STATISTICS = (
    "min", "max", "mean", "abs_mean", "rms", "peak_to_peak", "peak_to_rms", "variance",
    "kurtosis", "skewness", "entropy", "trend_rmse",
)  # fmt: skip


class WaveletFeatures(FixedRateTransformer):
    """The twelve handcrafted statistics of Lee et al., for each wavelet packet band.

    They are the minimum, maximum, mean, absolute mean, RMS, peak to peak, peak over
    RMS, variance, kurtosis (3 for Gaussian noise), skewness, Shannon entropy of the
    coefficients' energy in nats, and the RMS error of a straight line through them.
    Most of them scale with the sensor's gain.

    Parameters
    ----------
    wavelet : str or pywt.Wavelet, default="db4"
        Any discrete wavelet of PyWavelets.
    level : int, default=3
        Depth of the decomposition, which gives ``2**level`` bands.
    fs : float, optional
        The rate of plain arrays. Windows at another rate are rejected.
    n_jobs : int, optional
        Threads. By default every core, or this process's share inside a parallel search.

    Examples
    --------
    >>> signals = np.random.default_rng(0).normal(size=(2, 512))
    >>> table = WaveletFeatures(level=2).set_output(transform="pandas").fit_transform(signals)
    >>> table.shape, table.columns[4]
    ((2, 48), 'ch0_band0_rms')
    """

    def __init__(
        self,
        wavelet: Any = "db4",
        level: int = 3,
        *,
        fs: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.fs = fs
        self.n_jobs = n_jobs

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return names like ``ch0_band3_kurtosis``, with bands from low to high.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str
            One name for each value.
        """
        check_is_fitted(self, "output_shape_")
        places = np.ndindex(self.n_channels_in_, 2**self.level)
        return np.array([f"ch{c}_band{b}_{name}" for c, b in places for name in STATISTICS], object)

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        super()._prepare(X, signals)
        check_wavelet(self.wavelet, self.level, signals.shape[2])

    def _transform_chunk(self, signals: Floats, facts: None) -> Floats:
        bands = wavelet_packets(signals, self.wavelet, self.level)
        low, high, mean = bands.min(axis=3), bands.max(axis=3), bands.mean(axis=3)
        centred = bands - mean[..., None]
        variance = np.square(centred).mean(axis=3)
        rms = np.sqrt(variance + mean**2)
        # Ratios are 0 in a silent band.
        standard = centred / np.sqrt(np.where(variance > 0, variance, 1))[..., None]
        relative = bands / np.where(rms > 0, rms, 1)[..., None]
        squared = np.square(standard)
        time = np.linspace(-1, 1, bands.shape[3], dtype=np.float32)
        explained = (centred @ time) ** 2 / (time @ time) / len(time)
        statistics: list[Any] = [
            low, high, mean, np.abs(bands).mean(axis=3), rms, high - low,
            np.abs(relative).max(axis=3), variance,
            np.square(squared).mean(axis=3), (squared * standard).mean(axis=3),
            entr(np.square(relative) / len(time)).sum(axis=3),
            np.sqrt(np.maximum(variance - explained, 0)),
        ]  # fmt: skip
        return np.stack(statistics, axis=-1).reshape(len(signals), -1)
