"""A damaged rolling bearing, which strikes at the frequency of its damaged part.

It is blamed only on its own evidence: a verdict, or a certain line in the envelope that is no
multiple of anything else. Sound bearings have faint lines too. What parts those from damage is the
line's amplitude in real units, its rise over the machine's past, or a depth or a kurtosis that
no sound bearing has.
"""

from __future__ import annotations

from collections.abc import Iterator

from skfd.evidence import CERTAIN
from skfd.findings._finding import INSPECT, Finding, Level
from skfd.findings._impact_levels import describe, level_by_amplitude
from skfd.findings._line_doubts import RACES, SLOWEST
from skfd.findings._sensor import Sensor
from skfd.findings._verdicts import HARD, IMPULSIVE, Verdict
from skfd.signal import Line

SOME_BEARING = "bearing"  # the name of a fault whose part is not known
_WORK = {
    "outer": "replace the bearing (outer race damage)",
    "inner": "replace the bearing (inner race damage)",
    "ball": "replace the bearing (rolling element damage)",
    SOME_BEARING: "find and replace the damaged bearing",
}
_PART_UNKNOWN = ("unexplained_lines", "unsure", "speed_unconfirmed")  # doubts about the part alone
# With these, the model and the lines contradict each other, and the verdict says so.
_CONTRADICTIONS = ("unlearned_fault", "lines_disagree", "windows_disagree")
# A line's first two harmonics over the floor. Noise gives about 1.5. More is asked of a line that
# nothing else bears out, since many sound bearings have weaker ones. With no bearing stated, a
# belt's or a neighbour's line could pass for its own, so it must be clearer still.
_CERTAIN, _CERTAIN_ALONE, _CERTAIN_UNSTATED = 3.2, 5.3, 7
_DAMAGED_DEPTH = 0.25  # of which sound bearings reach 0.2
_ACCOUNTS_FOR = 3  # dB under an indicator at which a line is still what that indicator measures


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield the one fault for which the evidence is best."""
    found = [_by_verdict(sensor, verdict) for verdict in sensor.verdicts] + [_by_line(sensor)]
    ranked = sorted(filter(None, found), key=lambda f: (not f.is_certain, -f.level, bool(f.code)))
    yield from ranked[:1]


def _by_verdict(sensor: Sensor, verdict: Verdict) -> Finding | None:
    """Return the verdict's fault, without its part if only that is in doubt."""
    reading, evidence = verdict.reading, sensor.evidence
    fault, level, work = verdict.label, Level.ALERT, _WORK.get(verdict.condition or "", INSPECT)
    code, reason = verdict.code, verdict.reason
    if not verdict.names_a_fault:
        if reading is None or reading.proba["normal"] > 1 - CERTAIN or code not in _PART_UNKNOWN:
            return None
        fault, work = SOME_BEARING, _WORK[SOME_BEARING]
        # With an unconfirmed speed the impacts could still be the shaft's own. A smooth line that
        # fits no part of the stated bearing could be a belt's.
        is_smooth = evidence.impacts[sensor.number] <= IMPULSIVE
        is_unplaced = code == "speed_unconfirmed" or (code == "unexplained_lines" and is_smooth)
        if is_unplaced or not reading.line.explains_impacts:
            level = Level.WATCH
        if code == "unsure":
            reason = "a bearing fault, but the model is unsure which"
    if reading is None or verdict.condition is None:
        return Finding(
            fault, level, reason, work, sensor.of_impacts, verdict=verdict, is_certain=True
        )
    line = reading.line
    if level == Level.ALERT and level_by_amplitude(line, evidence) == Level.DANGER:
        level = Level.DANGER
    return Finding(
        fault, level, reason or (describe(line, evidence) if line.is_visible else ""), work,
        sensor.of_impacts, line.hz, line.amplitude, verdict, code=code,
        # Lines that do not fit the stated bearing overrule any of its own that they raise.
        is_certain=code in ("", "unexplained_lines"),
    )  # fmt: skip


def _by_line(sensor: Sensor) -> Finding | None:
    """Return a fault whose line gave no verdict, if its level or its past bears it out."""
    evidence, whole = sensor.evidence, sensor.verdict
    line = evidence.lines[sensor.number]
    if line is None or line.certainty < _CERTAIN or whole.condition is None:
        return None
    knocks = evidence.knocks[sensor.number]
    if whole.code in _CONTRADICTIONS or line.is_sideband_of(knocks):
        return None
    part = evidence.part_at(line.hz)
    level, reason, code = _level(sensor, line, part), describe(line, evidence), ""
    if level == Level.OK:
        return None
    if level == Level.WATCH:
        code, reason = "faint_line", f"{reason} is certain but faint"
        if evidence.unit.derivative is None:
            reason += ": give the unit, so that its strength can be judged"
    fault = part or SOME_BEARING
    return Finding(
        fault, level, reason, _WORK[fault], sensor.of_impacts, line.hz, line.amplitude, code=code
    )


def _level(sensor: Sensor, line: Line, part: str | None) -> Level:
    evidence, change = sensor.evidence, sensor.change
    by_amplitude = level_by_amplitude(line, evidence)
    # At an unconfirmed speed, or where the stated bearing has none, a line may be a neighbour's.
    is_own = evidence.is_speed_confirmed and (part or not evidence.has_bearing)
    if by_amplitude and by_amplitude >= Level.ALERT:
        return by_amplitude if is_own else Level.WATCH
    # In a slow sensor's band, a sound bearing's tones beat with each other just as deeply.
    is_deep = line.depth > _DAMAGED_DEPTH and evidence.sensor_fs >= SLOWEST
    is_hard = evidence.impacts[sensor.number] > HARD and line.certainty >= _CERTAIN_ALONE
    if is_own and part in RACES and (is_deep or is_hard):
        return Level.ALERT
    if change:
        indicator, level = (f"{part} line", line.comb) if part else ("envelope peak", line.peak)
        has_risen = sensor.score(indicator) >= 1 and level > sensor.level(indicator) - _ACCOUNTS_FOR
        return min(change.level, Level.ALERT) if has_risen else Level.OK
    # Unloaded rolling elements rattle in sound bearings too, so a ball's faint line is no sign.
    if part not in RACES and evidence.has_bearing:
        return Level.OK
    needed = _CERTAIN_ALONE if evidence.has_bearing else _CERTAIN_UNSTATED
    is_early_sign = line.certainty >= needed if by_amplitude is None else by_amplitude
    return Level.WATCH if is_early_sign else Level.OK
