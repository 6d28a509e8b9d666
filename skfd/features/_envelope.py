"""Envelope spectra on axes scaled by the fault frequencies."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.features._base import SignalTransformer
from skfd.features._facts import stated_facts
from skfd.recordings import Bearing, stated_pace
from skfd.signal import (
    AXES,
    VIEWS,
    EnvelopeRecipe,
    Floats,
    as_if_steady,
    best_carriers,
    demodulate,
    focus_on_harmonics,
    line_depths,
    read_axes,
)
from skfd.utils import check_count, check_number

_FACTS = [("fs", float), ("axes", float, 3), ("band", float, 2), ("reach", float)]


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
    bearing, rate, window length and number of sensors. Windows with a speed trace are
    resampled by the shaft's angle.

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
    sensor_fs_ : float
        The slowest rate that it was fitted on. :func:`diagnose` doubts a far slower sensor.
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

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        self.recipe_ = asdict(EnvelopeRecipe())
        self.sensor_fs_ = float(stated_facts(X, self.fs).sensor_fs.min())
        check_count(self.n_bins, "n_bins", at_least=16)
        if self.band is not None:
            low, high = self.band
            check_number(low, "The band's low edge", at_least=0)
            check_number(high, "The band's high edge", above=low)

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> NDArray[np.void]:
        stated = stated_facts(X, self.fs, self.rpm, self.bearing)
        stated.require(X, ("fs", "rpm", "bearing"), "its Recording, or to EnvelopeTransformer")
        stated.check_visible(X, signals, self.band, advise_band=True)
        pace = stated_pace(X)

        facts = np.empty(
            len(signals), [*_FACTS, ("pace", "f4", (1,) if pace is None else pace.shape[1:])]
        )
        facts["fs"], facts["pace"] = stated.fs, np.nan if pace is None else pace
        facts["axes"] = stated.orders[:, :3] * stated.shaft[:, None]
        recipe = EnvelopeRecipe(**self.recipe_)
        # The spectra must reach the far edge of the last bin, up to 4% beyond the span. Rounding
        # up to a power of two lets rows at similar speeds share their FFTs.
        reach = 1.04 * recipe.span[1] * facts["axes"].max(axis=1)
        facts["reach"] = 2 ** np.ceil(np.log2(np.maximum(reach, 1)))
        facts["band"] = recipe.default_band(stated.sensor_fs) if self.band is None else self.band
        return facts

    def _transform_chunk(self, signals: Floats, facts: NDArray[np.void]) -> Floats:
        recipe = EnvelopeRecipe(**self.recipe_)
        out = np.empty((len(signals), len(VIEWS), len(AXES), self.n_bins), np.float32)
        strengths = np.empty(out.shape[:3], np.float32)
        settings = np.column_stack([facts["fs"], facts["band"], facts["reach"]])
        for fs, low, high, reach in set(map(tuple, settings.tolist())):
            rows = np.flatnonzero((settings == (fs, low, high, reach)).all(axis=1))
            # Each axis's frequency, in the half bins of the spectra.
            axes = facts["axes"][rows] * (2 * signals.shape[2] / fs)
            steady = as_if_steady(signals[rows], fs, facts["pace"][rows], recipe)
            envelopes = demodulate(steady, fs, (low, high), reach, recipe)
            for view, depths in enumerate(map(line_depths, envelopes.views)):
                spectra, strengths[rows, view] = best_carriers(depths, axes, recipe)
                out[rows, view] = read_axes(spectra, axes, self.n_bins, recipe)
        out = focus_on_harmonics(out, strengths, recipe) if self.focus else np.sqrt(out)
        return out.reshape((len(out), -1) if self.flatten else (len(out), -1, self.n_bins))
