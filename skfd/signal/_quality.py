"""Whether a signal comes from a sound sensor on a running machine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.special import gammainccinv

from skfd.signal._levels import Power

USABLE_BAND = 0.4  # of the sampling rate. The anti-aliasing filter starts above it.

# A loose mounting acts as a low-pass filter, and lets the signal drift.
_LOW_BAND, _HIGH_BANDS = (20, 300), ((1000, 1500), (1500, np.inf))  # Hz
_MUFFLED = 1e-3  # the high bands' floor against the low band's: 30 dB down
_LEAKAGE = 1e-8  # of the strongest tone. A floor this low may be that tone's own skirt.
_DRIFT_HZ, _DRIFT_SHARE = 4, 0.5  # half the power lies below this, and far below the shaft's speed

_BIN_HZ = 2  # finer bins are pooled, so that a tone which wanders a little stays one tone
_FEWEST_BINS = 128  # a shorter spectrum cannot tell tones from noise
_LOWEST_TONE_HZ = 3  # lower lines are the sensor's drift
_MAINS_HZ, _HUM_HARMONICS = (50, 60), 7  # a cable picks these up from a stopped machine too
_SHAFT_TOLERANCE = 0.05  # a line this near the shaft's speed is the machine, though mains is near
_FLOOR_BINS = 41  # of the running median, against the 4 bins of a tone
_FALSE_TONE_ODDS = 1e-3  # that noise alone shows a tone somewhere in a recording's spectrum
_FLOOR_MARGIN = 1.5  # allows for the running median's own scatter
_N_BANDS = 16  # in which resonances are sought
_LEAST_RISE = 1.2  # of a band over the quietest one below it: a sensor's own ripple is less
_RISE_DEVIATIONS = 10  # standard errors of a band's level, on top of that


def power_spectra(whole: Power, sensor_fs: float, derivative: int | None) -> list[PowerSpectrum]:
    """Return each channel's spectrum in the sensor's band, as that of an acceleration."""
    pooled = max(1, round(_BIN_HZ / whole.hz))
    n_bins = int(USABLE_BAND * sensor_fs / whole.hz + 1) // pooled
    bins = whole.bins[:, 0, : n_bins * pooled]
    power = bins.reshape(len(bins), n_bins, pooled) @ np.ones(pooled)
    hz = (np.arange(n_bins) * pooled + (pooled - 1) / 2) * whole.hz
    if derivative in (0, 1):
        power *= np.maximum(hz, whole.hz) ** (4 - 2 * derivative)
    n_independent = max(1, pooled // 2)  # since Hann's window ties each bin to its neighbour
    return [PowerSpectrum(hz, channel, n_independent) for channel in power]


@dataclass(frozen=True)
class PowerSpectrum:
    """One channel's power, in which each bin is the mean of ``n_independent`` draws."""

    hz: NDArray[Any]
    power: NDArray[Any]
    n_independent: int

    def is_muffled(self, shaft: float) -> bool:
        """Tell whether the signal drifts, or lacks high frequencies."""
        high = max(self._floor(*band) for band in _HIGH_BANDS)
        drifting = (
            self.power[self.hz < np.fmin(_DRIFT_HZ, shaft / 2)].sum()
            > _DRIFT_SHARE * self.power.sum()
        )
        low = self._floor(*_LOW_BAND) - _LEAKAGE * self.power.max()
        return bool(drifting or high < _MUFFLED * low)

    def shows_a_machine(self, shaft: float) -> bool:
        """A running machine has tones or resonances. A sensor alone has flat noise, and hum."""
        return len(self.hz) < _FEWEST_BINS or self._has_resonances() or self._has_tones(shaft)

    def _floor(self, low: float, high: float) -> float:
        inside = self.power[(self.hz >= low) & (self.hz < high)]
        return float(np.median(inside)) if inside.size else np.nan

    def _has_tones(self, shaft: float) -> bool:
        spacing = self.hz[1] - self.hz[0]
        hum = np.zeros(len(self.hz), bool)
        for mains in _MAINS_HZ:
            harmonic = np.round(self.hz / mains)
            on_line = np.abs(self.hz - harmonic * mains) <= 2 * spacing  # Hann's main lobe
            hum |= on_line & (harmonic <= _HUM_HARMONICS)
        hum &= ~(np.abs(self.hz - shaft) <= _SHAFT_TOLERANCE * shaft + spacing)
        # Averaged noise power has a gamma distribution. This is its rare peak over its median.
        peak, median = gammainccinv(self.n_independent, [_FALSE_TONE_ODDS / len(self.hz), 0.5])
        floor = median_filter(self.power, _FLOOR_BINS, mode="mirror")
        tones = self.power > _FLOOR_MARGIN * peak / median * floor
        return bool((tones & ~hum & (self.hz > _LOWEST_TONE_HZ)).any())

    def _has_resonances(self) -> bool:
        bands = self.power[: len(self.power) // _N_BANDS * _N_BANDS].reshape(_N_BANDS, -1)
        levels = np.median(bands, axis=1) + 1e-60
        rises = levels / np.minimum.accumulate(levels)  # a sensor's own noise only falls
        error = 1 / np.sqrt(self.n_independent * len(self.power) / _N_BANDS)
        return bool(rises.max() > _LEAST_RISE + _RISE_DEVIATIONS * error)
