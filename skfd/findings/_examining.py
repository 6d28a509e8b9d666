"""From one recording's evidence to its findings, channel by channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

import numpy as np

from skfd.evidence import PROBLEMS, Evidence
from skfd.findings._baselines import Baseline
from skfd.findings._expectation import Expected, expect, is_too_quiet
from skfd.findings._finding import INSPECT, UNNAMED, Detail, Finding, Level, Location
from skfd.findings._opinion import Opinion
from skfd.findings._sensor import Change, Sensor
from skfd.findings._verdicts import Verdict, judge
from skfd.findings._zones import Zones
from skfd.recordings import Channel
from skfd.signal import INDICATORS, IS_BAND

_PACKAGE = import_module("skfd.findings.kinds")
KINDS = [import_module(f"{_PACKAGE.__name__}.{m.name}") for m in iter_modules(_PACKAGE.__path__)]
_RISEN = "risen over the baseline"
_VAGUER = 0.1  # of a limit, by which a band must lead a line or a harmonic to be the one named
_EVERY_INDICATOR = np.ones(len(INDICATORS), bool)


class Gap(NamedTuple):
    """Why a channel could not be checked in full."""

    code: str
    reason: str


@dataclass
class Examination:
    """One recording, what could not be checked in it, and what was found."""

    evidence: Evidence
    verdicts: list[Verdict]  # on the whole recording, and then on single channels
    baselines: list[Expected | str]  # each channel's, or why it has none
    gaps: dict[Channel, Gap]
    working: list[int]  # the numbers of the channels that can be searched for faults
    zones: Zones
    notes: list[str]  # on what was not checked, although that alone leaves the status as it is
    findings: list[Finding] = field(default_factory=list)

    def sensor(self, number: int, change: Change | None = None) -> Sensor:
        """Return what is known of one working channel."""
        own = [v for v in self.verdicts if self.channel_of(v) == number]
        baseline = self.baselines[number]
        usual = None if isinstance(baseline, str) else baseline
        return Sensor(self.evidence, number, self.verdicts[0], own, usual, change, self.zones)

    def excuse_bearings(self) -> Gap | None:
        """Return why the bearings could not be checked, and take that out of the verdict."""
        verdict = self.verdicts[0]
        if verdict.code == "slow_sensor":
            self.verdicts[0] = replace(verdict, may_be_healthy=True, code="", reason="")
            return Gap(verdict.code, verdict.reason)
        if self.evidence.unread and verdict.label is None and self.working:
            return Gap(*self.evidence.unread)
        return None

    def leave_unchecked(self, gap: Gap) -> None:
        """Note that something which the status rests on could not be checked on any channel."""
        for number in self.working:
            self.gaps.setdefault(self.evidence.channels[number], gap)

    def channel_of(self, verdict: Verdict) -> int:
        """Return the number of the channel that a verdict points at, or the most impulsive one."""
        if verdict.reading:
            return verdict.reading.line.channel
        return int(np.nan_to_num(self.evidence.impacts).argmax())


def examine(
    evidence: Evidence, opinion: Opinion, known: Sequence[Baseline], zones: Zones
) -> Examination:
    """Check the sensors and the opinion, given the baselines of the recording's point."""
    baselines = [expect(known, evidence, channel) for channel in evidence.channels]
    usual = [None if isinstance(baseline, str) else baseline for baseline in baselines]
    verdicts = judge(evidence, opinion, next(filter(None, usual), None))
    faulty = not all(verdict.may_be_healthy for verdict in verdicts)

    gaps, working = {}, []
    for number, channel in enumerate(evidence.channels):
        code, baseline = evidence.problems[number], usual[number]
        if not code and baseline and is_too_quiet(baseline, evidence, number, faulty=faulty):
            code = "too_quiet"
        if not code:
            working.append(number)
        # A suspected sensor vouches for nothing, but what it does show still counts.
        if code in ("", "too_quiet") and not faulty:
            code = evidence.suspicion or code
        if code:
            gaps[channel] = Gap(code, PROBLEMS[code])
    examination = Examination(evidence, verdicts, baselines, gaps, working, zones, [])
    if working and evidence.velocity_gap:
        reason = f"the level was not checked, since {evidence.velocity_gap}"
        if zones.is_stated:
            examination.leave_unchecked(Gap("no_zone", reason))
        else:
            examination.notes.append(reason)
    return examination


def find_faults(sensor: Sensor) -> list[Finding]:
    """Return what each kind of fault finds on one channel."""
    return [
        locate(replace(finding, kind=kind.__name__), sensor)
        for kind in KINDS
        for finding in kind.find(sensor)
    ]


def locate(finding: Finding, sensor: Sensor) -> Finding:
    """Note where, and at which speed, something was found."""
    evidence = sensor.evidence
    location = Location(evidence.identity.point, evidence.channels[sensor.number])
    return replace(finding, location=location, rpm=evidence.rpm)


def with_change(findings: list[Finding], sensor: Sensor) -> list[Finding]:
    """Give a channel's change to the findings that explain it, or else report it unnamed."""
    if (change := sensor.change) is None:
        return findings
    findings = list(findings)
    if change.level:
        enough, least = min(1, change.scores.max()), min(change.level, Level.ALERT)
        # A finding that only asks for another measurement vouches for no change that needs work.
        explaining = [
            i
            for i, finding in enumerate(findings)
            if change.scores[finding.shown_by].max() >= enough
            and (finding.level >= least or finding.verdict)
        ]
        if not explaining:
            explaining = [len(findings)]
            unnamed = Finding(UNNAMED, least, "", INSPECT, _EVERY_INDICATOR, detail=Detail.LEVEL)
            findings.append(locate(unnamed, sensor))
        # Only the fault that has grown furthest is a danger.
        worst = max(explaining, key=lambda i: change.excesses[findings[i].shown_by].max())
        for i in explaining:
            level = max(findings[i].level, change.level if i == worst else least)
            findings[i] = replace(findings[i], level=level, reason=findings[i].reason or _RISEN)
    return [_with_rise(finding, change) for finding in findings]


def _with_rise(finding: Finding, change: Change) -> Finding:
    scores = change.scores - _VAGUER * IS_BAND
    number = np.flatnonzero(finding.shown_by)[scores[finding.shown_by].argmax()]
    return replace(finding, indicator=INDICATORS[number], rise=float(change.rises[number]))
