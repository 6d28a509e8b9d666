"""A velocity beyond the machine's limit, whatever its cause."""

from __future__ import annotations

from collections.abc import Iterator

from skfd.findings._finding import Detail, Finding
from skfd.findings._sensor import Sensor
from skfd.signal import of_kind

_WORK = "check the fixings and the foundation, or else the flow, any belt and for a resonance"


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield a finding if the velocity is in zone C or D. It gives way to one that says more."""
    level, reason = sensor.by_velocity()
    if level:
        yield Finding(
            "high vibration", level, reason, _WORK, of_kind("velocity"), amplitude=sensor.velocity,
            detail=Detail.LEVEL,
        )  # fmt: skip
