"""A velocity beyond the limits of ISO 20816-3, whatever its cause."""

from __future__ import annotations

from collections.abc import Iterator

from skfd.findings._finding import INSPECT, UNNAMED, Finding, Level, Sensor
from skfd.findings._iso import zone
from skfd.signal import of_kind

_LEVELS = {"C": Level.ALERT, "D": Level.DANGER}  # unfit for long running; damaging


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield a finding if the velocity is in zone C or D."""
    velocity = 10 ** (sensor.level("velocity") / 20)
    if (letter := zone(velocity, sensor.boundaries)) in _LEVELS:
        reason = f"the velocity is in zone {letter}"
        yield Finding(
            UNNAMED, _LEVELS[letter], reason, INSPECT, of_kind("velocity"), amplitude=velocity,
            indicator="velocity",
        )  # fmt: skip
