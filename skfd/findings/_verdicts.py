"""Checking a model's guess about a bearing against the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skfd.evidence import CERTAIN, Evidence, Reading
from skfd.findings._baselines import FEWEST_FOR_SCATTER, Baseline
from skfd.findings._opinion import Opinion
from skfd.signal import AXES
from skfd.utils import Values

_RACES = AXES[:2]
_SURE = 0.7  # a lower probability or agreement is no verdict
_LOUD = 14  # dB over a machine's usual RMS, or five times, is more than a change of load explains
# A sensor with half the rate misses the resonances that a model has relied on, unless it still
# hears those of a usual housing, up to 4 kHz.
_SLOWER, _FAST_ENOUGH = 0.5, 8000
_IMPULSIVE = 5.0  # kurtosis. Noise has 3, and healthy machines seldom more than 4.
# A machine that has always had mild impacts is allowed somewhat more, but never hard ones.
_ABOVE_USUAL, _HARD = 1.6, 10
_NEAR_WHOLE = 0.1  # orders: as far as a loose part, creeping by 2.5%, moves its fourth harmonic

# Why a verdict can be withheld although the sensors work. A code never changes.
DOUBTS = {
    "unlearned_fault": "the envelope shows {fault} fault lines, which the model has not learned",
    "speed_unconfirmed": "periodic impacts, but the signal does not confirm {rpm:.0f} rpm, on "
    "which their name depends: measure the speed",
    "unexplained_lines": "impacts at order {order:.2f} do not fit the stated bearing: check it, "
    "its neighbours and any belt",
    "lines_disagree": "the whole recording's envelope shows {fault} fault lines instead",
    "shaft_knocks": "the lines are whole multiples of the speed: look for unbalance or looseness",
    "too_loud": "far louder than this machine's other recordings",
    "impacts": "impacts that no known fault explains: check the mounting, speed and bearing",
    "slow_sensor": "sampled at {fs:g} Hz, far slower than the model's sensors: a fault may ring "
    "above this band",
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


def judge(evidence: Evidence, opinion: Opinion, usual: Baseline | None) -> list[Verdict]:
    """Return the verdict on the whole recording, and then those of channels that show a fault."""
    if np.isnan(opinion.proba).any():
        return [Verdict(None, None, np.nan, True, None)]
    whole = _check(opinion.proba, evidence.reading, evidence, opinion, usual)
    opinion = replace(opinion, agreement=1)
    alone = (
        _check(proba, reading, evidence, opinion, usual)
        for proba, reading in zip(opinion.by_channel, evidence.by_channel, strict=False)
        # Each channel is one more chance of a false alarm, so more is asked of it.
        if proba.max() > CERTAIN and reading.share_heard >= _SURE
    )
    return [whole, *(verdict for verdict in alone if verdict.names_a_fault)]


def _check(
    proba: Values,
    reading: Reading | None,
    evidence: Evidence,
    opinion: Opinion,
    usual: Baseline | None,
) -> Verdict:
    best = int(proba.argmax())
    condition = opinion.conditions[best]
    may_be_healthy = condition == "normal" or not (condition or "normal" in opinion.conditions)
    verdict = Verdict(opinion.labels[best], condition, float(proba[best]), may_be_healthy, reading)
    doubts = set(_doubts(verdict, proba, evidence, opinion, usual))
    if not (code := next((code for code in DOUBTS if code in doubts), "")):
        return verdict
    facts = {"fault": reading.condition, "order": reading.order} if reading else {}
    reason = DOUBTS[code].format(rpm=evidence.rpm, fs=evidence.sensor_fs, **facts)
    return replace(verdict, code=code, reason=reason)


def _doubts(
    verdict: Verdict, proba: Values, evidence: Evidence, opinion: Opinion, usual: Baseline | None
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
    if reading:
        yield from _against_the_lines(verdict, reading)

    impacts = np.fmax.reduce(evidence.impacts)
    if reading and guess in AXES:
        impacts = evidence.impacts[reading.line.channel]
    if impacts > _impact_limit(usual) and not _explains_impacts(guess, reading):
        yield "impacts"
    if guess == "normal":
        if usual and evidence.overall > usual["overall"] + _LOUD:
            yield "too_loud"
        if evidence.sensor_fs < min(_SLOWER * (opinion.fitted_fs or 0), _FAST_ENOUGH):
            yield "slow_sensor"
    # A ball's defect comes and goes as the ball tumbles.
    if opinion.agreement < _SURE and not (guess == "ball" and reading):
        yield "windows_disagree"
    if verdict.probability + _rivals_that_misfit(guess, reading, proba, opinion) < _SURE:
        yield "unsure"


def _rivals_that_misfit(
    guess: str | None, reading: Reading | None, proba: Values, opinion: Opinion
) -> float:
    """Return the other race's probability, as far as its line misses the stated bearing."""
    if reading is None or guess not in _RACES:
        return 0
    (rival,) = set(_RACES) - {guess}
    return reading.misfit[rival] * proba[[c == rival for c in opinion.conditions]].sum()


def _against_the_lines(verdict: Verdict, reading: Reading) -> Iterator[str]:
    """A fault's name needs enough probability on readings that fit the speed and the bearing."""
    if (fault := reading.condition) != "normal":
        lost = {
            "speed_unconfirmed": reading.unconfirmed[fault],
            "unexplained_lines": reading.misfit[fault],
        }
        if 1 - sum(lost.values()) < _SURE:
            yield max(lost, key=lost.__getitem__)
    elif reading.is_stray and verdict.condition == "normal":
        yield "unexplained_lines"
    if reading.certain_fault not in (None, verdict.condition):
        yield "lines_disagree"

    # An outer race's line is the deepest of its family, and a knock's harmonics only fall off.
    order = 60 * reading.line.hz / reading.rpm
    is_harmonic = (
        abs(order - round(order)) < _NEAR_WHOLE and reading.knocks.depth > reading.line.depth
    )
    is_knocking = fault == "normal" or (verdict.condition == "outer" and is_harmonic)
    if verdict.condition in AXES and reading.knocks.explains_impacts and is_knocking:
        yield "shaft_knocks"


def _explains_impacts(guess: str | None, reading: Reading | None) -> bool:
    """A race's defect strikes regularly, and so does a loose shaft. Other faults need not."""
    if guess == "normal":
        return reading is not None and reading.knocks.explains_impacts
    return guess not in _RACES or reading is None or reading.line.explains_impacts


def _impact_limit(usual: Baseline | None) -> float:
    if usual is None or usual["n_recordings"] < FEWEST_FOR_SCATTER:
        return _IMPULSIVE
    return min(np.fmax(_ABOVE_USUAL * usual["impacts"], _IMPULSIVE), _HARD)
