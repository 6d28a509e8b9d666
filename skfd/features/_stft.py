"""Short-time Fourier images."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import get_window

from skfd.features._image import ImageTransformer
from skfd.signal import Floats
from skfd.utils import check_count, describe_row


class STFTTransformer(ImageTransformer):
    """Turn each window into a spectrogram.

    There is no padding, and the DC and Nyquist rows are dropped, so the output has
    shape ``(n, channels, n_fft // 2 - 1, frames)``.

    Parameters
    ----------
    n_fft : int, default=256
        Samples per frame.
    hop_length : int, optional
        Samples between frames. By default half a frame.
    window : str or tuple, default="hann"
        A window of :func:`scipy.signal.get_window`.
    scale : {"log", "linear"}, default="log"
        Scale of the magnitude. The logarithm is floored 100 dB below the image's peak.
    standardize : bool, default=True
        Give each image zero mean and unit variance, which removes the sensor's gain.
    image_size : int or tuple, optional
        Resize to ``(height, width)``. A third number repeats a single channel.
    flatten : bool, default=False
        Return one flat row per window, for classic classifiers.
    fs : float, optional
        The rate of plain arrays. Windows at another rate are rejected.
    n_samples : int, optional
        Reject signals of any other length.
    n_jobs : int, optional
        Threads. By default every core, or this process's share inside a parallel search.

    Attributes
    ----------
    output_shape_ : tuple of int
        Shape of one row's output.

    Examples
    --------
    >>> signals = np.random.default_rng(0).normal(size=(2, 438))
    >>> STFTTransformer(n_fft=128, hop_length=5).fit_transform(signals).shape
    (2, 1, 63, 63)
    """

    def __init__(
        self,
        n_fft: int = 256,
        hop_length: int | None = None,
        *,
        window: str | tuple[Any, ...] = "hann",
        scale: str = "log",
        standardize: bool = True,
        image_size: int | tuple[int, ...] | None = None,
        flatten: bool = False,
        fs: float | None = None,
        n_samples: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_fft = n_fft
        self.hop_length = hop_length
        self.window = window
        self.scale = scale
        self.standardize = standardize
        self.image_size = image_size
        self.flatten = flatten
        self.fs = fs
        self.n_samples = n_samples
        self.n_jobs = n_jobs

    @property
    def _hop(self) -> int:
        return self.n_fft // 2 if self.hop_length is None else self.hop_length

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        super()._prepare(X, signals)
        check_count(self.n_fft, "n_fft", at_least=4)
        check_count(self._hop, "hop_length")
        length = signals.shape[2]
        if self.n_samples not in (None, length):
            wanted = f"duration={self.n_samples / self.fs:g}, fs={self.fs:g}" if self.fs else "..."
            raise ValueError(
                f"{describe_row(X, 0)} has {length} samples, but this recipe needs "
                f"{self.n_samples}. Use make_windows(recordings, {wanted})."
            )
        if length < self.n_fft:
            raise ValueError(
                f"n_fft={self.n_fft} is longer than the signals (n_features = {length} "
                "samples). Lower n_fft or use longer windows."
            )

    def _magnitudes(self, signals: Floats) -> Floats:
        frames = sliding_window_view(self._centred(signals), self.n_fft, axis=-1)[
            :, :, :: self._hop
        ]
        spectra = fft.rfft(frames * _taper(self.window, self.n_fft))
        return np.abs(spectra)[..., 1 : self.n_fft // 2].swapaxes(2, 3).copy()

    def image_extent(self) -> tuple[float, float, float, float]:
        n_frames = (self.n_features_in_ - self.n_fft) // self._hop + 1
        start = (self.n_fft - self._hop) / 2
        top = self.n_fft // 2 - 0.5
        return start, start + n_frames * self._hop, 0.5 / self.n_fft, top / self.n_fft


@lru_cache(maxsize=16)
def _taper(window: str | tuple[Any, ...], n_fft: int) -> Floats:
    return get_window(window, n_fft).astype(np.float32)
