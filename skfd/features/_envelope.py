"""Envelope spectra on axes scaled by the fault frequencies."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd._checks import check_count, check_number
from skfd._labels import n_rows
from skfd.features._base import Floats, SignalTransformer
from skfd.features._demodulation import VIEWS, envelope_spectra
from skfd.recordings import Bearing
from skfd.recordings._windows import describe_row, is_windows

AXES = ("outer", "inner", "ball")
SPAN = (0.2, 3.4)  # of each axis, in multiples of its frequency
SLIP = 0.07  # how far a line may lie from where the stated speed puts it

MIN_TURNS = 4  # below this, sidebands one shaft order apart run together
MIN_RATE = 3000  # Hz. Slower sensors miss the resonances that impacts ring.
_MIN_SAMPLES = 256
_FACTS = np.dtype(
    [("fs", float), ("shaft", float), ("axes", float, 3), ("band", float, 2), ("reach", float)]
)


class EnvelopeTransformer(SignalTransformer):
    """Envelope spectra in which a fault lands in the same bins on every machine.

    Each spectrum is read on three axes that span 0.2 to 3.4 times the window's own
    outer-race, inner-race and ball (twice the spin) frequencies. The signal is
    first whitened and its tones are clipped. Three views of it follow:

    ``whitened``
        The envelope of the whole band, which weighs small impacts as well as large.
    ``resonant``
        The squared envelope of what stands above the noise floor, for weak faults.
    ``narrow``
        The squared envelope of the band, about 1.3 kHz wide, that shows the axis's
        harmonics best.

    The output has shape ``(n, 9, n_bins)``, where channel ``3 * view + axis`` holds the
    square root of the modulation depth. Of several sensors, each channel takes the one
    that shows its harmonics best. Source and target may therefore differ in speed,
    bearing, rate, window length and number of sensors.

    Parameters
    ----------
    n_bins : int, default=64
        Bins per axis.
    focus : bool, default=True
        Keep only what stands above the floor around each axis's three harmonics, and fade
        an axis whose harmonics are weaker than another's. The first bins hold the floor.
        Without this, one fault's lines also show on the other axes, in places that depend on
        the bearing, and a model learns the source's geometry.
    band : (low, high), optional
        The band to demodulate, in Hz. By default from 500 Hz (less on a slow sensor)
        to 95% of the sensor's Nyquist frequency.
    flatten : bool, default=False
        Return one flat row per window, for classic classifiers.
    fs, rpm : float, optional
        Rate and shaft speed, for plain arrays and for windows that lack them.
    bearing : Bearing, optional
        Fault orders, likewise.
    n_jobs : int, optional
        Threads. By default every core, or this process's share inside a parallel search.

    Attributes
    ----------
    output_shape_ : tuple of int
        Shape of one row's output.

    Examples
    --------
    >>> from skfd import make_windows
    >>> from skfd.datasets import simulate_recordings
    >>> X, _ = make_windows(simulate_recordings(labels="outer", random_state=0), duration=0.5)
    >>> EnvelopeTransformer().fit_transform(X).shape
    (40, 9, 64)
    """

    def __init__(
        self,
        *,
        n_bins: int = 64,
        focus: bool = True,
        band: tuple[float, float] | None = None,
        flatten: bool = False,
        fs: float | None = None,
        rpm: float | None = None,
        bearing: Bearing | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bins = n_bins
        self.focus = focus
        self.band = band
        self.flatten = flatten
        self.fs = fs
        self.rpm = rpm
        self.bearing = bearing
        self.n_jobs = n_jobs

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        check_count(self.n_bins, "n_bins", at_least=16)
        if self.band is not None:
            low, high = self.band
            check_number(low, "The band's low edge", at_least=0)
            check_number(high, "The band's high edge", above=low)

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> NDArray[np.void]:
        bpfo, bpfi, bsf, _ = self.bearing.orders if self.bearing else (None,) * 4
        fs = _fact(X, "fs", self.fs, "fs")
        shaft = _fact(X, "rpm", self.rpm, "rpm") / 60
        orders = [
            _fact(X, "bpfo", bpfo, "bearing"),
            _fact(X, "bpfi", bpfi, "bearing"),
            _fact(X, "bsf", bsf, "bearing") * 2,
        ]
        sensor_fs = np.fmin(fs, X["sensor_fs"]) if is_windows(X) else fs

        facts = np.empty(len(signals), _FACTS)
        facts["fs"], facts["shaft"] = fs, shaft
        facts["axes"] = np.column_stack(orders) * shaft[:, None]
        # Rounding up lets rows at similar speeds share their FFTs.
        facts["reach"] = 2 ** np.ceil(np.log2(np.maximum(1.04 * SPAN[1] * facts["axes"].max(1), 1)))
        default = np.column_stack([np.minimum(500, sensor_fs / 12), 0.95 * sensor_fs / 2])
        facts["band"] = default if self.band is None else self.band
        self._check_visible(X, signals, facts, sensor_fs)
        return facts

    def _check_visible(
        self, X: Any, signals: NDArray[Any], facts: NDArray[np.void], sensor_fs: NDArray[Any]
    ) -> None:
        """Raise where a fault could not be seen, since it would be called healthy."""
        duration, shaft = signals.shape[2] / facts["fs"], facts["shaft"]
        if (bad := shaft == 0).any():
            raise ValueError(
                f"{describe_row(X, bad.argmax())} was taken at 0 rpm. A stopped machine shows "
                "no faults: leave it out."
            )
        needed = np.maximum(MIN_TURNS / shaft, _MIN_SAMPLES / sensor_fs)
        if (duration < needed * 0.999).any():
            row = (needed / duration).argmax()
            raise ValueError(
                f"{describe_row(X, row)} holds {duration[row] * shaft[row]:.1f} revolutions at "
                f"{60 * shaft[row]:g} rpm in {signals.shape[2]} samples: too few to tell faults "
                f"apart. Use make_windows(..., duration={math.ceil(needed.max() * 100) / 100:g}) "
                "or longer, and check that the speed is in rpm, not Hz."
            )
        # A band shows a modulation only if it is wide enough to hold both sidebands.
        width = np.maximum(2 * facts["axes"][:, 1], 64 / duration)
        lowest = np.maximum(MIN_RATE, 3 * width) if self.band is None else 2 * self.band[1]
        if (bad := sensor_fs < lowest).any():
            rate = np.max(lowest)
            raise ValueError(
                f"{describe_row(X, bad.argmax())} was sampled at {sensor_fs[bad.argmax()]:g} Hz: "
                f"too slow to see a bearing fault, and upsampling adds nothing. Record and window "
                f"at fs={math.ceil(rate)} or more, or set band= to a lower band that you know "
                "the impacts to ring."
            )
        if (bad := facts["band"][:, 1] - facts["band"][:, 0] < width).any():
            raise ValueError(
                f"band={self.band} is too narrow for {describe_row(X, bad.argmax())}. Make it at "
                f"least {math.ceil(width.max())} Hz wide."
            )
        if (bad := flat_rows(signals)).any():
            raise ValueError(
                f"{describe_row(X, bad.argmax())} has a dead (constant) channel. Check the "
                "sensor, and leave those rows out."
            )

    def _transform_chunk(self, signals: Floats, facts: NDArray[np.void]) -> Floats:
        out = np.empty((len(signals), len(VIEWS), len(AXES), self.n_bins), np.float32)
        strengths = np.empty(out.shape[:3], np.float32)
        settings = np.column_stack([facts["fs"], facts["band"], facts["reach"]])
        for fs, low, high, reach in set(map(tuple, settings.tolist())):
            rows = np.flatnonzero((settings == (fs, low, high, reach)).all(axis=1))
            # Each axis's frequency, in the half bins of the spectra.
            axes = facts["axes"][rows] * (2 * signals.shape[2] / fs)
            for view, depths in enumerate(envelope_spectra(signals[rows], fs, (low, high), reach)):
                spectra, strengths[rows, view] = _best_carriers(depths, axes)
                out[rows, view] = _read_axes(spectra, axes, self.n_bins)
        out = _focus(out, strengths) if self.focus else np.sqrt(out)
        return out.reshape((len(out), -1) if self.flatten else (len(out), -1, self.n_bins))


def fault_lines(windows: NDArray[np.void]) -> NDArray[np.float64] | None:
    """Return how far each fault's harmonics stand above the floor, in one recording's windows.

    The result is None if the windows could not show a fault.
    """
    try:
        spectra = EnvelopeTransformer(n_bins=128, focus=False).fit_transform(windows)
    except ValueError:
        return None
    depths = (spectra.reshape(len(windows), len(VIEWS), len(AXES), -1) ** 2).mean(axis=0)
    depths = depths[VIEWS.index("resonant")]
    slips = np.linspace(-1, 1, 21)
    teeth = np.outer(1 + SLIP * slips, [1, 2, 3])
    bins = np.rint(np.interp(teeth, SPAN, (0, depths.shape[1] - 1))).astype(np.intp)
    # The geometric mean asks for all three harmonics, which a stray line does not have.
    combs = np.exp(np.log(depths[:, bins] + 1e-9).mean(axis=2))
    # Where two faults could claim the same lines, the nearer has the better claim.
    combs = (combs * (1 - 0.4 * np.abs(slips))).max(axis=1)
    return combs / np.median(depths, axis=1).astype(float).clip(1e-9)


def mean_envelope_spectrum(
    windows: NDArray[np.void],
) -> tuple[NDArray[np.float64], Floats, list[float]]:
    """Return the resonant view of one recording's windows in Hz, and its fault frequencies."""
    signals = windows["signal"]
    facts = EnvelopeTransformer()._row_facts(windows, signals)[0]
    views = envelope_spectra(signals, facts["fs"], facts["band"], facts["reach"])
    depths = views[VIEWS.index("resonant")].mean(axis=0).max(axis=0)
    frequencies = np.arange(len(depths)) * facts["fs"] / signals.shape[2] / 2
    shown = frequencies <= SPAN[1] * facts["axes"].max()
    # A cosine of depth m has two lines of m / 2.
    return frequencies[shown], 2 * depths[shown], facts["axes"].tolist()


def flat_rows(signals: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows in which a channel is constant."""
    flat = (signals[:, :, :8] == signals[:, :, -1:]).all(axis=2).any(axis=1)  # a cheap first look
    for row in np.flatnonzero(flat):
        flat[row] = (np.ptp(signals[row], axis=1) == 0).any()
    return flat


def _fact(X: Any, field: str, given: float | None, argument: str) -> NDArray[np.float64]:
    """Return one value per row, from the windows or else from the constructor."""
    values = X[field] if is_windows(X) else np.full(n_rows(X), np.nan)
    if given is not None:
        values = np.where(np.isnan(values), check_number(given, argument, above=0), values)
    if (unknown := np.isnan(values)).any():
        raise ValueError(
            f"{describe_row(X, unknown.argmax())} has no {argument}. Pass {argument}= to its "
            "Recording, or to EnvelopeTransformer."
        )
    return values


def _best_carriers(depths: Floats, axes: NDArray[np.float64]) -> tuple[Floats, Floats]:
    """Return, for each axis, the spectrum whose harmonics stand out most, and their depth."""
    rows = np.arange(len(depths))[:, None]
    # A row's comb has as many positions as its own frequency needs; the rest repeat its ends.
    half = np.ceil(3 * SLIP * axes)[:, :, None]
    steps = np.clip(np.arange(-half.max(), half.max() + 1), -half, half) / half
    teeth = np.rint(np.multiply.outer([1, 2, 3], axes[:, :, None] * (1 + SLIP * steps)))
    lines = depths.swapaxes(1, 2)[rows[..., None], teeth.astype(np.intp)]
    best = np.zeros(axes.shape, np.intp)
    if depths.shape[1] > 1:
        floor = np.log(depths[:, :, 2::2] + np.float32(1e-6)).mean(axis=2)
        prominence = np.log1p((lines * np.exp(-floor)[:, None, None]) ** 2)
        best = prominence.sum(axis=0).max(axis=2).argmax(axis=2)
    return depths[rows, best], lines.sum(axis=0).max(axis=2)[rows, np.arange(len(AXES)), best]


def _focus(depths: Floats, strengths: Floats) -> Floats:
    """Hide what lies off the harmonics, and let the axes compete for what lies on them."""
    middle = depths.shape[-1] // 2
    floor = np.partition(depths, middle, axis=-1)[..., middle, None]
    spectra = np.sqrt(np.maximum(depths - floor, 0))
    position = np.linspace(*SPAN, depths.shape[-1], dtype=np.float32)
    harmonic = np.clip(np.rint(position), 1, 3)
    mask = np.exp(-(((position / harmonic - 1) / (1.2 * SLIP)) ** 4))
    spectra *= np.where(mask > 0.01, mask, 0)
    spectra *= (strengths / np.maximum(strengths.max(axis=2, keepdims=True), 1e-9))[..., None] ** 2
    # A lone knock lifts the whole spectrum, so a model must know the floor under the lines.
    spectra[..., position < 0.55] = np.sqrt(floor)
    # A line that has slipped still covers its nominal bin.
    widened = spectra.copy()
    for shift in range(1, round(SLIP / (position[1] - position[0])) + 1):
        np.maximum(widened[..., shift:], spectra[..., :-shift], out=widened[..., shift:])
        np.maximum(widened[..., :-shift], spectra[..., shift:], out=widened[..., :-shift])
    return widened


def _read_axes(depths: Floats, axes: NDArray[np.float64], n_bins: int) -> Floats:
    """Resample onto the axes by the maximum, so that no line falls between two bins."""
    step = (SPAN[1] - SPAN[0]) / (n_bins - 1)
    edges = np.rint(axes[:, :, None] * (SPAN[0] + step * (np.arange(n_bins + 1) - 0.5)))
    starts = np.arange(axes.size).reshape(*axes.shape, 1) * depths.shape[2]
    peaks = np.maximum.reduceat(depths.ravel(), (starts + edges.astype(np.intp)).ravel())
    return peaks.reshape(*axes.shape, -1)[:, :, :n_bins]
