"""The envelope spectrum with the fault frequencies marked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from skfd.diagnosis import FaultLineReader, find_in_recording, most_faulty, running_windows
from skfd.features import stated_facts
from skfd.plot._base import COLORS, Display, plain
from skfd.recordings import (
    Recording,
    covering_windows,
    require_windows,
    rows_by_recording,
    upgrade_windows,
)
from skfd.signal import AXES

_FOUND = "#E69F00"  # a colour that no condition has
_LINE_SHAPE = (
    np.array([0.5, 1, 1.1, 1, 0.5]) / 2.3
)  # half bins, scaled to keep a sharp line's height
_HARMONICS = np.arange(1, 4)
_MARGIN = 3.4  # times the highest fault frequency: room for its third harmonic's sidebands
_BLIND_ORDERS = 20  # shown if there is neither a bearing nor a line


@dataclass(eq=False)
class EnvelopeSpectrumDisplay(Display):
    """The evidence for a verdict: lines in the envelope, against where each fault puts them.

    Parameters
    ----------
    frequencies, depths : ndarray of shape (n_bins,)
        Hz, and the depth of modulation there.
    fault_frequencies : dict
        Hz of ``"outer"``, ``"inner"`` and ``"ball"``, if the bearing is known. Three harmonics of
        each are marked.
    title : str, default=""
        Shown above it.
    lines, sidebands : sequence of float, default=()
        Hz of the lines that decided the verdict, and of their sidebands.
    shaft : float, optional
        The speed in Hz, for a second axis in orders.
    """

    frequencies: NDArray[Any]
    depths: NDArray[Any]
    fault_frequencies: dict[str, float]
    title: str = ""
    lines: Sequence[float] = ()
    sidebands: Sequence[float] = ()
    shaft: float | None = None

    @classmethod
    def from_recording(cls, recording: Recording, *, ax: Axes | None = None) -> Self:
        """Draw a recording that has a speed."""
        return cls.from_windows(covering_windows(recording), ax=ax)

    @classmethod
    def from_windows(cls, X: Any, *, ax: Axes | None = None) -> Self:
        """Draw the windows of one recording, in the channel and band that show the most."""
        X = require_windows(X, "X")
        if len(rows_by_recording(X)) > 1:
            raise ValueError("X holds several recordings. Choose one: X[X['name'] == name].")
        reader, facts = FaultLineReader().load(), stated_facts(X)
        rows = np.flatnonzero(running_windows(X))
        if (found := most_faulty(find_in_recording(reader, X, rows, facts))) is None:
            reader.fit(X)  # which says what is missing
            raise ValueError("These windows cannot show a fault: check their speed and rate.")

        shaft, line, orders = found.rpm / 60, found.shown_line, facts.orders[0]
        faults = (
            {} if np.isnan(orders[0]) else dict(zip(AXES, (shaft * orders).tolist(), strict=False))
        )
        lines = [] if np.isnan(line) else (line * _HARMONICS).tolist()
        spacing = found.cage if found.condition == "ball" else shaft
        sidebands = [hz + side * spacing for hz in lines for side in (-1, 1)]
        frequencies = np.arange(len(found.carrier.depths)) * found.hz
        top = _MARGIN * max([*faults.values(), *lines[:1]], default=_BLIND_ORDERS * shaft / _MARGIN)

        first = upgrade_windows(X[:1])[0]
        parts = [f"{first['machine']} {first['name']}".strip()]
        if len(first["channels"]) > 1:
            parts.append(
                f"channel {first['channels'][found.carrier.channel] or found.carrier.channel}"
            )
        title = ", ".join(filter(None, parts))
        title += f" at {found.rpm:.0f} rpm ({'measured' if found.confirmed else 'stated'})"
        shown = frequencies <= top
        depths = 2 * _whole_lines(found.carrier.depths)[shown]  # a depth m makes two lines of m / 2
        return cls(frequencies[shown], depths, faults, title.strip(), lines, sidebands, shaft).plot(
            ax
        )

    def _draw(self, ax: Axes) -> None:
        (self.line_,) = ax.plot(self.frequencies, 100 * self.depths, color="black", linewidth=0.9)
        for fault, frequency in self.fault_frequencies.items():
            ax.vlines(
                frequency * _HARMONICS, 0, 1, colors=COLORS[fault], linestyles="--",
                label=f"{fault} ({frequency:.1f} Hz)",
                transform=ax.get_xaxis_transform(), linewidth=1, zorder=1,
            )  # fmt: skip
        if len(self.lines):
            order = f", order {self.lines[0] / self.shaft:.2f}" if self.shaft else ""
            self._mark(ax, self.lines, "o", f"found ({self.lines[0]:.1f} Hz{order})")
            self._mark(ax, self.sidebands, "v", "sidebands")
        if shaft := self.shaft:
            scales = partial(np.multiply, 1 / shaft), partial(np.multiply, shaft)
            ax.secondary_xaxis("top", scales).set_xlabel("Order (times the speed)")
        # Sound bearings reach 40%, so the axis does too: their lines should not look dramatic.
        top = max(50, 125 * float(self.depths.max()))
        ax.set(xlim=(0, self.frequencies[-1]), ylim=(0, top), title=plain(self.title))
        ax.set(xlabel="Frequency (Hz)", ylabel="Envelope modulation (%)")
        if ax.get_legend_handles_labels()[0]:
            ax.legend(
                loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, frameon=False,
                fontsize="small",
            )  # fmt: skip

    def _mark(self, ax: Axes, frequencies: Sequence[float], marker: str, label: str) -> None:
        peaks = maximum_filter1d(100 * self.depths, 3)
        heights = np.interp(frequencies, self.frequencies, peaks)
        ax.plot(frequencies, heights, marker, color=_FOUND, fillstyle="none", label=label)


def _whole_lines(depths: NDArray[Any]) -> NDArray[Any]:
    """Add up each line's power, so that its height does not depend on where it falls in a bin."""
    return np.sqrt(np.convolve(depths**2, _LINE_SHAPE, "same"))
