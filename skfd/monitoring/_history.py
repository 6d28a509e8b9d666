"""Following one machine from visit to visit, and through its repairs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from skfd.evidence import Evidence
from skfd.findings import (
    NO_DATA,
    SOUND,
    Baseline,
    Change,
    Conclusion,
    Examination,
    Gap,
    Location,
    Opinion,
    Zones,
    add_since,
    compare,
    conclude,
    examine,
    learn_baselines,
    visits,
)
from skfd.monitoring._memory import Memory
from skfd.recordings import Channel
from skfd.signal import INDICATORS

ASSESSMENT_COLUMNS = [
    "status", "since", "rise_db", "indicator", "channel", "fault", "findings", "action", "reason",
    "code", "rpm", "velocity", "zone",
]  # fmt: skip


class Period(TypedDict):
    """One point's baselines, and the time from which they hold: the first, or a repair."""

    point: str | None
    since: float
    baselines: list[Baseline]


def learn_periods(recordings: Sequence[Evidence]) -> list[Period]:
    """Return a period for each point of one machine, which begins at its first recording."""
    points = defaultdict(list)
    for visit in _visits(recordings):
        for position in visit:
            points[recordings[position].identity.point].append(recordings[position])
    return [
        Period(point=point, since=own[0].identity.moment, baselines=learn_baselines(own))
        for point, own in points.items()
    ]


def add_period(periods: list[Period], new: Period) -> list[Period]:
    """Return a machine's periods with one more, which replaces any later one of its point."""
    others = [period for period in periods if period["point"] != new["point"]]
    earlier = [p for p in periods if p["point"] == new["point"] and p["since"] < new["since"]]
    return [*others, *earlier, new if earlier else new | {"since": -np.inf}]


def period_of(periods: Sequence[Period], evidence: Evidence) -> Period | None:
    """Return the period in which a recording lies. One without a time lies in the latest."""
    identity = evidence.identity
    own = [p for p in periods if p["point"] == identity.point and not identity.moment < p["since"]]
    return own[-1] if own else None


def follow(
    recordings: Sequence[Evidence], periods: Sequence[Period], zones: Zones, sensitivity: float
) -> list[dict[str, Any]]:
    """Return a row for each of one machine's recordings, in the order in which they are given."""
    history = _History(periods, zones, sensitivity)
    rows: dict[int, dict[str, Any]] = {}
    for number, visit in enumerate(_visits(recordings)):
        rows |= dict(zip(visit, history.visit([recordings[i] for i in visit], number), strict=True))
    add_since(list(rows.values()), [recordings[i].identity for i in rows])
    return [rows[i] for i in range(len(recordings))]


def _visits(recordings: Sequence[Evidence]) -> list[list[int]]:
    identities = [evidence.identity for evidence in recordings]
    if len({identity.time is None for identity in identities}) > 1:
        machine = identities[0].machine
        raise ValueError(
            f"Only some recordings of {f'machine {machine!r}' if machine else 'the machine'} "
            "have a time, so their order is unknown. Give time= to all of them, or to none."
        )
    return visits(identities, list(range(len(identities))))


class _History:
    """What is remembered of each of one machine's sensors."""

    def __init__(self, periods: Sequence[Period], zones: Zones, sensitivity: float) -> None:
        self.periods, self.zones = periods, zones
        self.current: dict[str | None, Period | None] = {}
        self.memories: dict[Location, Memory] = defaultdict(lambda: Memory(sensitivity))

    def visit(self, recordings: list[Evidence], number: int) -> list[dict[str, Any]]:
        """Take in the recordings of the next visit, and return their rows."""
        for evidence in recordings:
            self._enter(evidence.identity.point, period_of(self.periods, evidence))
        examined = [self._examine(evidence, number) for evidence in recordings]
        conclusions = conclude([examination for examination, _ in examined])
        for examination, _ in examined:
            for location in self._locations(examination.evidence):
                reported = [f for f in examination.findings if f.location == location]
                self.memories[location].reported = reported
        return [self._row(*pair, c) for pair, c in zip(examined, conclusions, strict=True)]

    def _enter(self, point: str | None, period: Period | None) -> None:
        """After a repair, forget the point's findings and their echoes at other points."""
        if self.current.setdefault(point, period) is period:
            return
        self.current[point] = period
        for location, memory in list(self.memories.items()):
            sources = {(finding.heard_from or location).point for finding in memory.reported}
            if location.point == point or sources == {point}:
                del self.memories[location]

    def _locations(self, evidence: Evidence) -> list[Location]:
        return [location for location in self.memories if location.point == evidence.identity.point]

    def _examine(self, evidence: Evidence, visit: int) -> tuple[Examination, dict[Channel, Change]]:
        period, changes = self.current[evidence.identity.point], {}
        baselines = period["baselines"] if period else []
        found = examine(evidence, Opinion.of_network(evidence), baselines, self.zones)
        unread = found.excuse_bearings()
        for number in found.working:
            channel, baseline = evidence.channels[number], found.baselines[number]
            memory = self.memories[Location(evidence.identity.point, channel)]
            if isinstance(baseline, str):
                found.gaps.setdefault(channel, Gap("no_baseline", baseline))
            else:
                rises, over = compare(baseline, evidence, number)
                changes[channel] = memory.watch.update(rises, over, baseline)
                if unread and baseline["fault"]:  # no rise would ever reveal that fault
                    found.gaps.setdefault(channel, unread)
            found.findings += memory.update(found.sensor(number, changes.get(channel)), visit)
        if unread and unread not in found.gaps.values():
            found.notes.append(f"the bearings were checked by their levels alone: {unread.reason}")

        working = {evidence.channels[number] for number in found.working}
        for location in self._locations(evidence):
            if location.channel not in working and (stale := self.memories[location].stale()):
                found.findings += stale
                reason = f"channel {location.channel!r}, which had an alert, is missing"
                found.gaps.setdefault(location.channel, Gap("missing_channel", reason))
        return found, changes

    def _row(
        self, examination: Examination, changes: dict[Channel, Change], conclusion: Conclusion
    ) -> dict[str, Any]:
        row = conclusion.cells
        if finding := conclusion.finding:
            return row | {"indicator": finding.indicator, "rise_db": finding.rise}
        if row["status"] == NO_DATA or not changes:
            return row
        channel, change = max(changes.items(), key=lambda item: item[1].scores.max())
        nearest = change.scores.argmax()
        if row["code"] == "unsure" and examination.verdicts[0].may_be_healthy:
            # The model leans towards a healthy bearing, and the past confirms that nothing rose.
            row |= SOUND | {"reason": "; ".join(examination.notes)}
        return row | {
            "channel": channel, "indicator": INDICATORS[nearest], "rise_db": change.rises[nearest],
        }  # fmt: skip
