"""Checking a model's guess about a bearing against the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skfd.evidence import CERTAIN, Evidence, Reading
from skfd.findings._baselines import FEWEST_FOR_SCATTER
from skfd.findings._expectation import Expected
from skfd.findings._finding import Level
from skfd.findings._impact_levels import level_by_amplitude
from skfd.findings._line_doubts import RACES, SURE, explains_impacts, line_doubts
from skfd.findings._opinion import Opinion
from skfd.signal import AXES
from skfd.utils import Values

_LOUD = 14  # dB over a machine's usual RMS, or five times, is more than a change of load explains
# A sensor with half the rate misses the resonances that a model has relied on, unless it still
# hears those of a usual housing, up to 4 kHz.
_SLOWER, _FAST_ENOUGH = 0.5, 8000
IMPULSIVE = 5.0  # kurtosis. Noise has 3, and healthy machines seldom more than 4.
# A machine that has always had mild impacts is allowed somewhat more, but never hard ones.
_ABOVE_USUAL, HARD = 1.6, 10
_FAINT = 0.1  # a depth under that of any fault in the pretraining
# The doubts that a line's harmless amplitude does not settle.
_NOT_ABOUT_LINES = {"slow_sensor", "shaft_knocks", "too_loud", "impacts"}

# Why a verdict can be withheld although the sensors work. The first that applies is reported, and
# a code never changes.
DOUBTS = {
    "slow_sensor": "at {fs:g} Hz the bearings are checked only in part, since a fault may ring "
    "above this band: record faster",
    "unlearned_fault": "the envelope shows {fault} fault lines, which the model has not learned",
    "shaft_knocks": "the lines are whole multiples of the speed: look for unbalance or looseness",
    "speed_unconfirmed": "periodic impacts, but the signal does not confirm {rpm:.0f} rpm, on "
    "which their name depends: measure the speed",
    "unexplained_lines": "impacts at order {order:.2f} do not fit the stated bearing: check it, "
    "its neighbours and any belt",
    "lines_disagree": "the whole recording's envelope shows {fault} fault lines instead",
    "too_loud": "far louder than this machine's other recordings",
    "impacts": "impacts that no known fault explains: check the mounting, speed and bearing",
    "windows_disagree": "the parts of the recording disagree",
    "unsure": "the model is unsure",
}


@dataclass(frozen=True)
class Verdict:
    """A model's guess, and the first doubt about it."""

    label: Any
    condition: str | None  # what the label stands for, if that is understood
    probability: float
    may_be_healthy: bool  # also if no label is understood as a healthy bearing
    reading: Reading | None  # what it was checked against
    code: str = ""
    reason: str = ""

    @property
    def names_a_fault(self) -> bool:
        """Whether the guess is a fault, and stands."""
        return not self.may_be_healthy and not self.code


def judge(evidence: Evidence, opinion: Opinion, usual: Expected | None) -> list[Verdict]:
    """Return the verdict on the whole recording, and then those of channels that show a fault."""
    if np.isnan(opinion.proba).any():
        return [Verdict(None, None, np.nan, True, None)]
    whole = _check(opinion.proba, evidence.reading, evidence, opinion, usual)
    opinion = replace(opinion, agreement=1)
    alone = (
        _check(proba, reading, evidence, opinion, usual)
        for proba, reading in zip(opinion.by_channel, evidence.by_channel, strict=False)
        # Each channel is one more chance of a false alarm, so more is asked of it.
        if proba.max() > CERTAIN and reading.share_heard >= SURE
    )
    return [whole, *(verdict for verdict in alone if verdict.names_a_fault)]


def _check(
    proba: Values,
    reading: Reading | None,
    evidence: Evidence,
    opinion: Opinion,
    usual: Expected | None,
) -> Verdict:
    best = int(proba.argmax())
    condition = opinion.conditions[best]
    may_be_healthy = condition == "normal" or not (condition or "normal" in opinion.conditions)
    verdict = Verdict(opinion.labels[best], condition, float(proba[best]), may_be_healthy, reading)
    if reading and opinion.by_lines and _is_harmless(verdict, reading, evidence, opinion):
        normal = opinion.conditions.index("normal")
        verdict = Verdict(opinion.labels[normal], "normal", float(proba[normal]), True, reading)
        doubts = set(_doubts(verdict, proba, evidence, opinion, usual)) & _NOT_ABOUT_LINES
    else:
        doubts = set(_doubts(verdict, proba, evidence, opinion, usual))
    if not (code := next((code for code in DOUBTS if code in doubts), "")):
        return verdict
    facts = {"fault": reading.condition, "order": reading.order} if reading else {}
    reason = DOUBTS[code].format(rpm=evidence.rpm, fs=evidence.sensor_fs, **facts)
    return replace(verdict, code=code, reason=reason)


def _is_harmless(verdict: Verdict, reading: Reading, evidence: Evidence, opinion: Opinion) -> bool:
    """Tell whether the level in real units settles a doubt, or overrules a guess without a line.

    The network sees only ratios. A ball's fault may leave no line, so that guess stands.
    """
    is_ball = verdict.condition == "ball" and verdict.probability >= SURE
    if is_ball or "normal" not in opinion.conditions:
        return False
    lines = [reading.line, *filter(None, evidence.lines)]
    is_faint = not reading.line.explains_impacts and reading.line.depth < _FAINT
    return is_faint and all(level_by_amplitude(line, evidence) == Level.OK for line in lines)


def _doubts(
    verdict: Verdict, proba: Values, evidence: Evidence, opinion: Opinion, usual: Expected | None
) -> Iterator[str]:
    """Yield the code of everything that speaks against a guess."""
    guess, reading = verdict.condition, verdict.reading
    # A label that is not understood could stand for any fault, unless the model ignores its lines.
    is_known = None in opinion.conditions and not opinion.ignores_lines
    if reading and reading.certain_fault not in (None, *opinion.conditions) and not is_known:
        yield "unlearned_fault"
    # A model that does not go by the lines may have named a fault by something else.
    if guess != "normal" and not (opinion.by_lines and guess):
        reading = None
    if reading and guess:
        yield from line_doubts(guess, reading, evidence)

    impacts = np.fmax.reduce(evidence.impacts)
    if reading and guess in AXES:
        impacts = evidence.impacts[reading.line.channel]
    if impacts > _impact_limit(usual) and not explains_impacts(guess, reading, evidence):
        yield "impacts"
    if guess == "normal":
        if usual and evidence.overall > usual["overall"] + np.hypot(_LOUD, usual["widening"]):
            yield "too_loud"
        if evidence.sensor_fs < min(_SLOWER * (opinion.fitted_fs or 0), _FAST_ENOUGH):
            yield "slow_sensor"
    # A ball's defect comes and goes as the ball tumbles.
    if opinion.agreement < SURE and not (guess == "ball" and reading):
        yield "windows_disagree"
    if verdict.probability + _rivals_that_misfit(guess, reading, proba, opinion) < SURE:
        yield "unsure"


def _rivals_that_misfit(
    guess: str | None, reading: Reading | None, proba: Values, opinion: Opinion
) -> float:
    """Return the other race's probability, as far as its line misses the stated bearing."""
    if reading is None or guess not in RACES:
        return 0
    (rival,) = set(RACES) - {guess}
    return reading.misfit[rival] * proba[[c == rival for c in opinion.conditions]].sum()


def _impact_limit(usual: Expected | None) -> float:
    if usual is None or usual["n_recordings"] < FEWEST_FOR_SCATTER:
        return IMPULSIVE
    return min(np.fmax(_ABOVE_USUAL * usual["impacts"], IMPULSIVE), HARD)
