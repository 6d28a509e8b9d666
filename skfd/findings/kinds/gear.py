"""A high tone that has grown. With sidebands, it is most likely a gear mesh."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skfd.findings._finding import Detail, Finding, Level
from skfd.findings._sensor import Sensor
from skfd.signal import INDICATORS

_WORK = {
    "gear mesh": "check the gears' teeth, backlash and alignment, or else the motor's rotor bars",
    "tone": "check the gears and blades, or else the drive and for a resonance",
}
_BEYOND_THE_REST = 6  # dB. A machine that has grown louder at every frequency has no pattern.


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield the strongest tone if it has lifted its band over the limit."""
    shaking, change = sensor.evidence.shaking, sensor.change
    if not change or np.isnan(hz := shaking.tone_hz[sensor.number]):
        return
    band = sensor.band_at(hz)
    stands_out = sensor.rise(band) - change.typical_rise >= _BEYOND_THE_REST
    if change.level and sensor.score(band) >= 1 and stands_out and sensor.is_tonal(band):
        name = "gear mesh" if shaking.has_sidebands[sensor.number] else "tone"
        sidebands = " with sidebands" if name == "gear mesh" else ""
        yield Finding(
            name, min(change.level, Level.ALERT),
            f"a tone{sidebands} at {hz / sensor.shaft:.1f} times the speed has risen",
            _WORK[name], np.equal(INDICATORS, band), detail=Detail.RHYTHM,
        )  # fmt: skip
