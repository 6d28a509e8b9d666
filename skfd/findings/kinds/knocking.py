"""Impacts in step with the shaft, which no race of a bearing makes."""

from __future__ import annotations

from collections.abc import Iterator

from skfd.findings._finding import Detail, Finding, Level
from skfd.findings._impact_levels import describe, level_by_amplitude
from skfd.findings._sensor import Sensor
from skfd.findings._verdicts import HARD, IMPULSIVE

_WORK = "check for loose parts, or else for a damaged gear tooth, a worn coupling or rubbing"
_RISE = 4  # dB of the envelope's highest line, as for a bearing's
_HIGHEST = 3  # dB under that line at which the knocks are still taken to be it


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield knocking that has grown, or that is hard."""
    evidence, change = sensor.evidence, sensor.change
    # Where another line is far higher, the knocks are only part of that one's family.
    knocks = evidence.knocks[sensor.number]
    if knocks is None or knocks.peak < sensor.level("envelope peak") - _HIGHEST:
        return
    level, code, impacts = Level.OK, "", evidence.impacts[sensor.number]
    if knocks.explains_impacts and impacts > IMPULSIVE:
        if (by_amplitude := level_by_amplitude(knocks, evidence)) is not None:
            # Pistons and valves knock by design, so this is one step less urgent than a bearing.
            level = Level(max(by_amplitude - 1, 0))
        elif impacts > HARD and not change:
            level, code = Level.WATCH, "hard_knocks"
    has_risen = sensor.rise("envelope peak") >= _RISE
    if change and has_risen and change.scores[sensor.of_impacts].max() >= 1:
        level = max(level, min(change.level, Level.ALERT))
    if level:
        reason = f"knocks in step with the shaft, with {describe(knocks, evidence)}"
        yield Finding(
            "knocking", level, reason, _WORK, sensor.of_impacts, amplitude=knocks.amplitude,
            code=code,
            detail=Detail.RHYTHM,
        )  # fmt: skip
