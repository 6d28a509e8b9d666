"""Unbalance, which shakes a machine once a turn."""

from __future__ import annotations

from collections.abc import Iterator

from skfd.findings._finding import Finding, Level, Sensor
from skfd.signal import INDICATORS, of_kind

# dB at the shaft's speed. On the one public rig that has both, heavy unbalance adds 14 or more,
# and remounting, misalignment and a bent shaft 9 at most.
_RISE = 12
_BEYOND_THE_REST = 6  # dB. A machine that has grown louder at every frequency is not unbalanced.
_ONCE_A_TURN = INDICATORS.index("1× speed")


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield unbalance if the shaft's own line has risen beyond the spectrum as a whole."""
    if (change := sensor.change) is None or change.level < Level.ALERT:
        return
    rise = change.rises[_ONCE_A_TURN]
    if rise >= _RISE and rise - change.typical_rise >= _BEYOND_THE_REST:
        yield Finding(
            fault="unbalance",
            level=Level.ALERT,
            reason="",
            work="clean and balance the rotor",
            shown_by=of_kind("harmonic", "velocity") | sensor.bands_up_to(1),
            hz=sensor.evidence.rpm / 60,
            amplitude=10 ** (sensor.level("1× speed") / 20),
        )
