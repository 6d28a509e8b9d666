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

from skfd.evidence import Evidence, gather_evidence, pretrained_network
from skfd.plot._base import COLORS, Display, channel_number, plain
from skfd.recordings import Channel, Recording
from skfd.signal import AXES

_FOUND = "#E69F00"  # a colour that no condition has
# A line's power over five half bins, scaled so that a sharp line keeps its height.
_LINE_SHAPE = np.array([0.5, 1, 1.1, 1, 0.5]) / 2.3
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
        """Draw a recording, in the channel and the band that show the most.

        Parameters
        ----------
        recording : Recording
            It needs a speed.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        return cls.from_windows(recording, ax=ax)

    @classmethod
    def from_windows(cls, X: Any, *, ax: Axes | None = None) -> Self:
        """Draw the windows of one recording, in the channel and the band that show the most.

        Parameters
        ----------
        X : windows
            They need a speed.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        evidence, *others = gather_evidence(X, pretrained_network())
        if others:
            raise ValueError("X holds several recordings. Choose one: X[X['name'] == name].")
        return cls.from_evidence(evidence, ax=ax)

    @classmethod
    def from_evidence(
        cls, evidence: Evidence, *, channel: Channel | None = None, ax: Axes | None = None
    ) -> Self:
        """Draw what was measured for a verdict or a status.

        Parameters
        ----------
        evidence : Evidence
            Of a recording with a speed.
        channel : str or int, optional
            By default the one that shows the most.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        identity = evidence.identity
        if (reading := evidence.reading) is None:
            why = (
                evidence.unread[1] if evidence.unread else "it has no signal from a running machine"
            )
            raise ValueError(f"{identity.name or 'The recording'} cannot be drawn: {why}.")
        number = reading.line.channel if channel is None else channel_number(evidence, channel)
        shaft, spectrum = reading.rpm / 60, evidence.envelope[number]
        lines: list[float] = []
        if own := evidence.reading_of(number):
            spectrum = own.depths
            lines = [] if np.isnan(own.order) else (own.line.hz * _HARMONICS).tolist()
        if not lines and (faint := evidence.lines[number]) and evidence.part_at(faint.hz):
            lines = (faint.hz * _HARMONICS).tolist()
        spacing = own.cage if own and own.condition == "ball" else shaft
        sidebands = [hz + side * spacing for hz in lines for side in (-1, 1)]
        stated = zip(AXES, (shaft * evidence.orders).tolist(), strict=False)
        faults = {fault: hz for fault, hz in stated if not np.isnan(hz)}
        frequencies = np.arange(len(spectrum)) * evidence.envelope_hz
        top = _MARGIN * max([*faults.values(), *lines[:1]], default=_BLIND_ORDERS * shaft / _MARGIN)

        parts = [" ".join(filter(None, [identity.machine, identity.point, identity.name]))]
        parts += [f"channel {evidence.channels[number]}"] if evidence.channels[1:] else []
        title = ", ".join(filter(None, parts))
        title += f" at {reading.rpm:.0f} rpm ({'measured' if reading.confirmed else 'stated'})"
        shown = frequencies <= top
        depths = 2 * _whole_lines(spectrum.astype(float))[shown]  # a depth m makes two lines of m/2
        display = cls(frequencies[shown], depths, faults, title.strip(), lines, sidebands, shaft)
        return display.plot(ax)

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
