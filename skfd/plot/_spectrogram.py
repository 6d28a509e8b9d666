"""Time-frequency images in seconds and Hz."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import librosa
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.base import clone

from skfd.features import ImageTransformer
from skfd.plot._base import Display, plain
from skfd.utils import is_windows, take_rows


@dataclass(eq=False)
class SpectrogramDisplay(Display):
    """One window's spectrogram or wavelet packet image.

    Parameters
    ----------
    image : ndarray of shape (n_frequencies, n_times)
        Magnitudes in dB below the peak.
    extent : tuple of float
        First and last time in seconds, lowest and highest frequency in Hz.
    title : str, default=""
        Shown above it.
    """

    image: NDArray[Any]
    extent: tuple[float, float, float, float]
    title: str = ""

    @classmethod
    def from_estimator(
        cls, transformer: Any, X: Any, *, row: int = 0, channel: int = 0, ax: Axes | None = None
    ) -> Self:
        """Draw one row as a transformer resolves it.

        Parameters
        ----------
        transformer : STFTTransformer or WPDTransformer
            It need not be fitted.
        X : array-like or windows
            The signals.
        row, channel : int, default=0
            Which of them to draw.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        if not isinstance(transformer, ImageTransformer):
            raise TypeError("Pass an STFTTransformer or a WPDTransformer, such as model[0].")
        window = take_rows(X, np.array([row]))
        raw = clone(transformer).set_params(
            scale="log", standardize=False, image_size=None, flatten=False
        )
        image = raw.fit_transform(window)[0, channel]
        if raw.fs_ is None:
            raise ValueError("The axes need the rate: pass windows, or give the transformer fs=.")
        start, title = (window["start"][0], window["name"][0]) if is_windows(X) else (0, "")
        first, last, low, high = raw.image_extent()
        extent = (start + first / raw.fs_, start + last / raw.fs_, low * raw.fs_, high * raw.fs_)
        return cls((image - image.max()) * 20 / np.log(10), extent, title).plot(ax)

    def _draw(self, ax: Axes) -> None:
        start, end, low, high = self.extent
        self.im_ = librosa.display.specshow(
            self.image,
            x_coords=_centres(start, end, self.image.shape[1]),
            y_coords=_centres(low, high, self.image.shape[0]),
            x_axis="s",
            y_axis="hz",
            cmap="magma",
            vmin=-60,
            vmax=0,
            ax=ax,
        )
        ax.figure.colorbar(self.im_, ax=ax, label="Level (dB)")
        ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", title=plain(self.title))


def _centres(first: float, last: float, count: int) -> NDArray[np.float64]:
    return first + (np.arange(count) + 0.5) * (last - first) / count
