"""Envelope spectra on axes scaled by the fault frequencies."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skfd.features._base import SignalTransformer
from skfd.recordings import Bearing
from skfd.signal import (
    AXES,
    LINE_BINS,
    MIN_RATE,
    MIN_TURNS,
    VIEWS,
    EnvelopeRecipe,
    Floats,
    best_carriers,
    envelope_spectra,
    flat_rows,
    focus_on_harmonics,
    read_axes,
)
from skfd.utils import check_count, check_number, describe_row, is_windows, n_rows

_MIN_SAMPLES = 256  # fewer leave too few blocks of the spectrum to whiten
_MIN_BAND_BINS = 64  # likewise, within the band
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
    recipe_ : dict
        The constants of the method when it was fitted. A saved model goes on using them.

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

    def transform(self, X: ArrayLike, *, return_lines: bool = False) -> Any:
        """Compute the features of each row.

        Parameters
        ----------
        X : windows, or array-like of shape (n, samples) or (n, channels, samples)
            The signals.
        return_lines : bool, default=False
            Also return the spectra from which :func:`diagnose` judges the fault lines.

        Returns
        -------
        features : ndarray of float32, of shape ``(n, *output_shape_)``
            The features.
        lines : ndarray of float32, of shape (n, 3, 128)
            The resonant view's modulation depths on the three axes, if asked for.
        """
        if not return_lines:
            return super().transform(X)
        lines = np.empty((n_rows(X), len(AXES), LINE_BINS), np.float32)
        features = self._map_chunks(
            X, lambda signals, facts, rows: self._transform_chunk(signals, facts, lines[rows])
        )
        return features, lines

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        self.recipe_ = asdict(EnvelopeRecipe())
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
        recipe, nyquist = EnvelopeRecipe(**self.recipe_), sensor_fs / 2
        # The spectra must reach the far edge of the last bin, up to 4% beyond the span. Rounding
        # up to a power of two lets rows at similar speeds share their FFTs.
        reach = 1.04 * recipe.span[1] * facts["axes"].max(axis=1)
        facts["reach"] = 2 ** np.ceil(np.log2(np.maximum(reach, 1)))
        low = np.minimum(recipe.low_hz, recipe.low_share * nyquist)
        default = np.column_stack([low, recipe.high_share * nyquist])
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
        width = np.maximum(2 * facts["axes"][:, 1], _MIN_BAND_BINS / duration)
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

    def _transform_chunk(
        self, signals: Floats, facts: NDArray[np.void], lines: Floats | None = None
    ) -> Floats:
        recipe = EnvelopeRecipe(**self.recipe_)
        out = np.empty((len(signals), len(VIEWS), len(AXES), self.n_bins), np.float32)
        strengths = np.empty(out.shape[:3], np.float32)
        settings = np.column_stack([facts["fs"], facts["band"], facts["reach"]])
        for fs, low, high, reach in set(map(tuple, settings.tolist())):
            rows = np.flatnonzero((settings == (fs, low, high, reach)).all(axis=1))
            # Each axis's frequency, in the half bins of the spectra.
            axes = facts["axes"][rows] * (2 * signals.shape[2] / fs)
            views = envelope_spectra(signals[rows], fs, (low, high), reach, recipe)
            for view, depths in enumerate(views):
                spectra, strengths[rows, view] = best_carriers(depths, axes, recipe)
                out[rows, view] = read_axes(spectra, axes, self.n_bins, recipe)
                if lines is not None and VIEWS[view] == "resonant":
                    lines[rows] = read_axes(spectra, axes, LINE_BINS, recipe)
        out = focus_on_harmonics(out, strengths, recipe) if self.focus else np.sqrt(out)
        return out.reshape((len(out), -1) if self.flatten else (len(out), -1, self.n_bins))


def mean_envelope_spectrum(
    windows: NDArray[np.void],
) -> tuple[NDArray[np.float64], Floats, list[float]]:
    """Return the resonant view of one recording's windows in Hz, and its fault frequencies."""
    signals = windows["signal"]
    facts, recipe = (
        EnvelopeTransformer().fit(windows)._row_facts(windows, signals)[0],
        EnvelopeRecipe(),
    )
    views = envelope_spectra(signals, facts["fs"], facts["band"], facts["reach"], recipe)
    depths = views[VIEWS.index("resonant")].mean(axis=0).max(axis=0)
    frequencies = np.arange(len(depths)) * facts["fs"] / signals.shape[2] / 2
    shown = frequencies <= recipe.span[1] * facts["axes"].max()
    # A cosine of depth m has two lines of m / 2.
    return frequencies[shown], 2 * depths[shown], facts["axes"].tolist()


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
