"""From one recording's evidence to its findings, channel by channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

import numpy as np

from skfd.evidence import PROBLEMS, Evidence
from skfd.findings._baselines import Baseline, is_too_quiet, nearest_baseline
from skfd.findings._finding import INSPECT, UNNAMED, Change, Finding, Level, Location, Sensor
from skfd.findings._opinion import Opinion
from skfd.findings._verdicts import Verdict, judge
from skfd.recordings import Channel
from skfd.signal import INDICATORS

_PACKAGE = import_module("skfd.findings.kinds")
KINDS = [import_module(f"{_PACKAGE.__name__}.{m.name}") for m in iter_modules(_PACKAGE.__path__)]
_RISEN = "risen over the baseline"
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
    baselines: list[Baseline | str]  # each channel's, or why it has none
    gaps: dict[Channel, Gap]
    working: list[int]  # the numbers of the channels that can be searched for faults
    findings: list[Finding] = field(default_factory=list)

    def sensor(
        self, number: int, change: Change | None, boundaries: tuple[float, ...] | None
    ) -> Sensor:
        """Return what is known of one working channel."""
        verdicts = [v for v in self.verdicts if self.channel_of(v) == number]
        baseline = self.baselines[number]
        usual = None if isinstance(baseline, str) else baseline
        return Sensor(self.evidence, number, verdicts, usual, change, boundaries)

    def channel_of(self, verdict: Verdict) -> int:
        """Return the number of the channel that a verdict points at, or the most impulsive one."""
        if verdict.reading:
            return verdict.reading.line.channel
        return int(np.nan_to_num(self.evidence.impacts).argmax())


def examine(evidence: Evidence, opinion: Opinion, known: Sequence[Baseline]) -> Examination:
    """Check the sensors and the opinion, given the baselines of the recording's point."""
    baselines = [nearest_baseline(known, evidence, channel) for channel in evidence.channels]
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
    return Examination(evidence, verdicts, baselines, gaps, working)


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
    if change.level >= Level.ALERT:
        enough = min(1, change.scores.max())
        explaining = [
            i for i, f in enumerate(findings) if change.scores[f.shown_by].max() >= enough
        ]
        if not explaining:
            explaining = [len(findings)]
            findings.append(
                locate(Finding(UNNAMED, Level.ALERT, "", INSPECT, _EVERY_INDICATOR), sensor)
            )
        # Only the fault that has grown furthest is a danger.
        worst = max(explaining, key=lambda i: change.excesses[findings[i].shown_by].max())
        for i in explaining:
            level = max(findings[i].level, change.level if i == worst else Level.ALERT)
            findings[i] = replace(findings[i], level=level, reason=findings[i].reason or _RISEN)
    return [_with_rise(finding, change) for finding in findings]


def _with_rise(finding: Finding, change: Change) -> Finding:
    number = np.flatnonzero(finding.shown_by)[change.scores[finding.shown_by].argmax()]
    return replace(finding, indicator=INDICATORS[number], rise=float(change.rises[number]))
