"""A damaged rolling bearing, which strikes at the frequency of its damaged part."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skfd.evidence import CERTAIN
from skfd.findings._finding import INSPECT, Finding, Level, Sensor
from skfd.findings._verdicts import Verdict
from skfd.signal import AXES, IS_BAND, IS_LINE, of_kind

SOME_BEARING = "bearing"  # the name of a fault whose part is not known
_WORK = {
    "outer": "replace the bearing (outer race damage)",
    "inner": "replace the bearing (inner race damage)",
    "ball": "replace the bearing (rolling element damage)",
    SOME_BEARING: "find and replace the damaged bearing",
}
_PART_UNKNOWN = ("unexplained_lines", "unsure", "speed_unconfirmed")  # doubts about the part alone
_SHAFT_ORDERS = 3.5  # lower bands hold the shaft's own harmonics
_IN_ENVELOPE = of_kind("line", "peak", "kurtosis")


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield the one fault for which the evidence is best: a verdict's, or else a rising line's."""
    found = [
        by_verdict(sensor, v, v.label, Level.ALERT) for v in sensor.verdicts if v.names_a_fault
    ]
    change = sensor.change
    if change and change.level >= Level.ALERT and change.scores[IS_LINE].max() >= 1:
        found.append(by_rise(sensor, AXES[change.scores[IS_LINE].argmax()]))
    for verdict in sensor.verdicts:
        reading = verdict.reading
        if reading and reading.proba["normal"] < 1 - CERTAIN and verdict.code in _PART_UNKNOWN:
            # With an unconfirmed speed the impacts could still be the shaft's own.
            is_sure = reading.line.explains_impacts and verdict.code != "speed_unconfirmed"
            level = Level.ALERT if is_sure else Level.WATCH
            found.append(by_verdict(sensor, verdict, SOME_BEARING, level))
    yield from sorted(found, key=lambda finding: not finding.is_certain)[:1]


def by_verdict(sensor: Sensor, verdict: Verdict, fault: object, level: Level) -> Finding:
    """Return a fault that this recording shows by itself."""
    line = verdict.reading and verdict.reading.line
    reason = verdict.reason
    if verdict.code == "unsure":
        reason = "a bearing fault, but the model is unsure which"
    work = _WORK.get(SOME_BEARING if verdict.code else verdict.condition or "", INSPECT)
    hz, amplitude = (line.hz, line.amplitude) if line else (np.nan, np.nan)
    # Lines that do not fit the stated bearing overrule whichever of its own they happen to raise.
    is_certain = verdict.code in ("", "unexplained_lines")
    return Finding(
        fault, level, reason, work, _shown_by(sensor), hz, amplitude, verdict, is_certain
    )


def by_rise(sensor: Sensor, fault: str) -> Finding:
    """Return a fault that only the machine's past reveals."""
    hz = sensor.evidence.orders[AXES.index(fault)] * sensor.evidence.rpm / 60
    return Finding(fault, Level.ALERT, "", _WORK[fault], _shown_by(sensor), hz)


def _shown_by(sensor: Sensor) -> np.ndarray:
    return _IN_ENVELOPE | (IS_BAND & ~sensor.bands_up_to(_SHAFT_ORDERS))
