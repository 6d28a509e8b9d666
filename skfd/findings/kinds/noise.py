"""High-frequency noise without a rhythm: random impacts, or a steady hiss."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skfd.findings._finding import Detail, Finding, Level
from skfd.findings._sensor import Sensor
from skfd.findings._verdicts import IMPULSIVE
from skfd.signal import BAND_EDGES, INDICATORS

_WORK = {
    "random impacts": "check for cavitation, or else for dirt in the lubricant or a worn bearing",
    "hiss": "check the lubrication, or else for cavitation, a leak or a worn bearing",
}
_HIGH_BANDS = [name for name, hz in zip(INDICATORS, BAND_EDGES[:-1], strict=False) if hz > 700]
_LOW_BANDS = INDICATORS[: INDICATORS.index(_HIGH_BANDS[0])]
_BEYOND_THE_LOW = 5  # dB. A machine that has grown louder at every frequency has no pattern.
_RHYTHM = 4  # dB of rise in the envelope's highest line, at which the noise has a rhythm


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield noise that has risen over its limit. It gives way to a finding that says more."""
    change = sensor.change
    # Without an envelope, nothing shows that the noise has no rhythm.
    if not (change and change.level and sensor.rise("envelope peak") < _RHYTHM):
        return
    low = [rise for band in _LOW_BANDS if not np.isnan(rise := sensor.rise(band))] or [0]
    is_hissing = any(
        sensor.score(band) >= 1
        and sensor.rise(band) - np.quantile(low, 0.25) >= _BEYOND_THE_LOW
        and not sensor.is_tonal(band)
        for band in _HIGH_BANDS
    )
    if is_hissing or sensor.score("kurtosis") >= 1:
        name = "random impacts" if sensor.evidence.impacts[sensor.number] > IMPULSIVE else "hiss"
        yield Finding(
            name, min(change.level, Level.ALERT), "high-frequency noise with no rhythm has risen",
            _WORK[name], sensor.of_impacts, detail=Detail.NOISE,
        )  # fmt: skip
