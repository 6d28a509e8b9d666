"""From a visit's findings to the rows of a table, in a planner's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfd.findings._examining import Examination, Gap
from skfd.findings._finding import UNNAMED, Finding, Level, Location
from skfd.findings._merging import merge
from skfd.recordings import Channel, Identity

NO_DATA, UNCERTAIN = "no data", "uncertain"
NEEDS_WORK = ("danger", "alert")
URGENCY = (*NEEDS_WORK, UNCERTAIN, NO_DATA, "watch", "ok")
SOUND = {"status": "ok", "code": "", "reason": "", "action": "None."}
_MOST_NAMED = 3  # of the other sensors that hear a fault. More would bury the reason.
_ELSEWHERE = "heard elsewhere"  # the fault in the row of a point that only hears another's

_WHEN = {
    Level.WATCH: "Measure again soon. If it grows, {work}.",
    Level.ALERT: "At the next planned stop, {work}. Measure more often until then.",
    Level.DANGER: "Stop as soon as it is safe, and {work}.",
}


@dataclass(frozen=True)
class Conclusion:
    """One recording's row, and the finding that leads it."""

    cells: dict[str, Any]
    finding: Finding | None = None


def conclude(visit: Sequence[Examination]) -> list[Conclusion]:
    """Merge the findings of one visit, in place, and return each recording's conclusion."""
    merged = iter(merge([finding for one in visit for finding in one.findings]))
    for examination in visit:
        examination.findings = [next(merged) for _ in examination.findings]
    return [_conclude(examination) for examination in visit]


def add_since(rows: Sequence[dict[str, Any]], identities: Sequence[Identity]) -> None:
    """Note when each status began, in one machine's rows in order of time.

    A recording that could not be judged interrupts no status but its own.
    """
    latest: dict[tuple[str | None, bool], dict[str, Any]] = {}
    for row, identity in zip(rows, identities, strict=True):
        is_judged = row["status"] not in (NO_DATA, UNCERTAIN)
        before = latest.get((identity.point, is_judged))
        is_same = before is not None and before["status"] == row["status"]
        row["since"] = before["since"] if before and is_same else identity.time
        latest.pop((identity.point, False), None)
        latest[identity.point, is_judged] = row


def _conclude(examination: Examination) -> Conclusion:
    own = [finding for finding in examination.findings if finding.heard_from is None]
    own.sort(key=_urgency)
    several = len(examination.evidence.channels) > 1
    verdict, gaps = examination.verdicts[0], examination.gaps
    cells: dict[str, Any] = {
        "findings": "; ".join(f"{f.fault}{_where(f.location, several)}" for f in own),
        "code": "",
        "fault": None,
    }
    top = own[0] if own else None
    if top and not top.is_stale and (top.level >= Level.ALERT or not gaps):
        unchecked = [
            f"channel {name!r} was not checked: {gap.reason}" for name, gap in gaps.items()
        ]
        heard = [f"also heard{_where(place, True)}" for place in top.also_at[:_MOST_NAMED]]
        cells |= {
            "status": top.level.name.lower(),
            "fault": top.fault,
            "channel": top.location.channel,
            "code": top.verdict.code if top.verdict else "",
            "reason": "; ".join(filter(None, [top.reason, *heard, *unchecked[: int(several)]])),
            "action": _action(own, several),
        }
        return Conclusion(cells, top)
    if gaps:
        # A channel that cannot be checked may be the one that matters.
        channel = top.location.channel if top and top.location.channel in gaps else next(iter(gaps))
        return Conclusion(cells | _without_data(channel, gaps[channel], top))
    for echo in examination.findings[:1]:
        source = _where(echo.heard_from or echo.location, False)
        cells |= {
            "status": "watch",
            "fault": _ELSEWHERE,
            "channel": echo.location.channel,
            "reason": f"it hears the fault{source}",
            "action": f"None here. Measure again after the work{source}.",
        }
        return Conclusion(cells, echo)
    if verdict.code:
        action = "Look into the reason, and measure again."
        doubt = {"code": verdict.code, "reason": verdict.reason, "action": action}
        return Conclusion(cells | doubt | {"status": "watch"})
    return Conclusion(cells | SOUND)


def _urgency(finding: Finding) -> tuple[Any, ...]:
    """Of equally urgent findings, a named one comes first, and then the one that is strongest."""
    strength = np.nan_to_num([finding.rise, finding.amplitude])
    return -finding.level, finding.is_stale, finding.n_missed, finding.fault == UNNAMED, *-strength


def _where(location: Location, with_channel: bool) -> str:
    parts = [location.point, f"channel {location.channel}" if with_channel else None]
    return f" at {', '.join(filter(None, parts))}" if any(parts) else ""


def _action(findings: list[Finding], several_channels: bool) -> str:
    sentences = []
    for level, sentence in reversed(_WHEN.items()):
        work = [
            f"{finding.work}{_where(finding.location, several_channels)}"
            for finding in findings
            if finding.level == level
        ]
        sentences += [sentence.format(work=", and ".join(work))] if work else []
    return " ".join(sentences)


def _without_data(channel: Channel, gap: Gap, standing: Finding | None) -> dict[str, Any]:
    remedy = "Check it, and measure again."
    if gap.code == "no_baseline":
        remedy = "If the machine is sound, add such recordings to its baseline."
    if standing and standing.level >= Level.ALERT:
        remedy += f' The earlier "{standing.level.name.lower()}" still stands.'
    reason = gap.reason[0].upper() + gap.reason[1:] + ("" if gap.reason.endswith("?") else ".")
    cells = {"status": NO_DATA, "channel": channel, "action": f"{reason} {remedy}"}
    return cells | gap._asdict()
