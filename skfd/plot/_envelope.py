"""The envelope spectrum with the fault frequencies marked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from skfd.features import mean_envelope_spectrum
from skfd.plot._base import COLORS, Display, plain
from skfd.recordings import Recording, make_windows, require_windows, rows_by_recording
from skfd.signal import AXES, EnvelopeRecipe
from skfd.utils import spread_sample

_TURNS = 40  # per averaged segment: sharp lines, and a steady floor


@dataclass(eq=False)
class EnvelopeSpectrumDisplay(Display):
    """The evidence for a verdict: lines in the envelope, against where each fault puts them.

    Parameters
    ----------
    frequencies, depths : ndarray of shape (n_bins,)
        Hz, and the depth of modulation there.
    fault_frequencies : dict
        Hz of ``"outer"``, ``"inner"`` and ``"ball"``. Three harmonics of each are marked, with
        the slip that the model allows.
    title : str, default=""
        Shown above it.
    """

    frequencies: NDArray[Any]
    depths: NDArray[Any]
    fault_frequencies: dict[str, float]
    title: str = ""

    @classmethod
    def from_recording(cls, recording: Recording, *, ax: Axes | None = None) -> Self:
        """Draw a recording that has a speed and a bearing."""
        whole = recording.duration
        duration = min(whole, _TURNS * 60 / recording.rpm) if recording.rpm else whole
        X, _ = make_windows(recording, duration=duration, hop=max(duration / 2, whole / 64))
        return cls.from_windows(X, ax=ax)

    @classmethod
    def from_windows(cls, X: Any, *, ax: Axes | None = None) -> Self:
        """Draw the average over the windows of one recording."""
        X = require_windows(X, "X")
        if len(rows_by_recording(X)) > 1:
            raise ValueError("X holds several recordings. Choose one: X[X['name'] == name].")
        frequencies, depths, faults = mean_envelope_spectrum(spread_sample(X, 64))
        title = f"{X['machine'][0]} {X['name'][0]} at {X['rpm'][0]:g} rpm".strip()
        return cls(frequencies, depths, dict(zip(AXES, faults, strict=True)), title).plot(ax)

    def _draw(self, ax: Axes) -> None:
        (self.line_,) = ax.plot(self.frequencies, 100 * self.depths, color="black", linewidth=0.9)
        for lane, (fault, frequency) in enumerate(self.fault_frequencies.items()):
            height, color = 0.97 - 0.045 * lane, COLORS[fault]
            for hz in frequency * np.arange(1, 4):
                label = f"{fault} ({frequency:.1f} Hz)" if hz == frequency else None
                ax.axvline(
                    hz, ymax=height, color=color, linewidth=1, linestyle="--", label=label, zorder=1
                )
                ax.axvspan(
                    hz * (1 - EnvelopeRecipe.slip),
                    hz * (1 + EnvelopeRecipe.slip),
                    height - 0.012,
                    height + 0.012,
                    color=color,
                    linewidth=0,
                )
        # A floor of 30% keeps a healthy spectrum from looking dramatic.
        top = max(30, 125 * float(self.depths.max()))
        ax.set(xlim=(0, self.frequencies[-1]), ylim=(0, top), title=plain(self.title))
        ax.set(xlabel="Frequency (Hz)", ylabel="Envelope modulation (%)")
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.17),
            ncols=3,
            frameon=False,
            fontsize="small",
        )
