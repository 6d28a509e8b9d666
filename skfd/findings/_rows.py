"""From a visit's findings to the rows of a table, in a planner's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfd.evidence import PROBLEMS
from skfd.findings._examining import Examination, Gap
from skfd.findings._finding import Finding, Level, Location
from skfd.findings._merging import merge
from skfd.recordings import Channel, Identity

NO_DATA, UNCERTAIN = "no data", "uncertain"
NEEDS_WORK = ("danger", "alert")
URGENCY = (*NEEDS_WORK, UNCERTAIN, NO_DATA, "watch", "ok")
SOUND = {"status": "ok", "code": "", "reason": "", "action": "None."}
_MOST_NAMED = 3  # of the other sensors that hear a fault. More would bury the reason.
_ELSEWHERE = "heard elsewhere"  # the fault in the row of a point that only hears another's

_REMEDIES = {
    "no_baseline": "If the machine is sound, add such recordings to its baseline.",
    "no_zone": "Mend that, or state no velocity limit for this machine.",
    **dict.fromkeys(["no_speed", "too_short", "slow_sensor"], ""),  # their reasons give it
}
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
    conclusions = [_conclude(examination) for examination in visit]
    for examination, conclusion in zip(visit, conclusions, strict=True):
        cells, evidence = conclusion.cells, examination.evidence
        cells["reason"] = "; ".join(filter(None, [cells["reason"], *examination.notes]))
        velocity = np.fmax.reduce(evidence.shaking.velocity[examination.working], initial=np.nan)
        zone = examination.zones.letter(velocity)
        # Part of the band can prove that a velocity is too high, but not that it is low.
        zone = None if evidence.velocity_gap and zone in ("A", "B") else zone
        cells |= {"velocity": velocity, "zone": zone, "rpm": evidence.rpm}
    return conclusions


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
            (f"channel {name!r} was not checked: " if gap.code in PROBLEMS else "") + gap.reason
            for name, gap in gaps.items()
        ]
        others = "".join(_where(place, True) + "," for place in top.also_at[:_MOST_NAMED])
        heard = [f"also heard{others.rstrip(',')}"] if others else []
        cells |= {
            "status": top.level.name.lower(),
            "fault": top.fault,
            "channel": top.location.channel,
            "code": top.code,
            "reason": "; ".join(filter(None, [top.reason, *heard, *unchecked[:1]])),
            "action": _action(own, several),
        }
        return Conclusion(cells, top)
    if gaps:
        # A channel that cannot be checked may be the one that matters.
        channel = top.location.channel if top and top.location.channel in gaps else next(iter(gaps))
        cells |= _without_data(channel, gaps[channel], top)
        if top is None or top.is_stale:
            return Conclusion(cells)
        action = f"{cells['action']} {_action(own, several)}"
        return Conclusion(cells | {"fault": top.fault, "action": action}, top)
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
    """Of equally urgent findings, the one that says most comes first, and then the strongest."""
    strength = np.nan_to_num([finding.rise, finding.amplitude])
    return -finding.level, finding.is_stale, finding.n_missed, -finding.detail, *-strength


def _where(location: Location, with_channel: bool) -> str:
    parts = [location.point, f"channel {location.channel}" if with_channel else None]
    return f" at {', '.join(filter(None, parts))}" if any(parts) else ""


def _action(findings: list[Finding], several_channels: bool) -> str:
    sentences = []
    for level, sentence in reversed(_WHEN.items()):
        if work := [_work(f, several_channels) for f in findings if f.level == level]:
            sentences.append(sentence.format(work="; and ".join(work)))
    return " ".join(sentences)


def _work(finding: Finding, with_channel: bool) -> str:
    """Put the place after the likeliest remedy, and before the others."""
    first, comma, others = finding.work.partition(", or else")
    return f"{first}{_where(finding.location, with_channel)}{comma}{others}"


def _without_data(channel: Channel, gap: Gap, standing: Finding | None) -> dict[str, Any]:
    remedy = _REMEDIES.get(gap.code, "Check it, and measure again.")
    if standing and standing.level >= Level.ALERT:
        remedy += f' The earlier "{standing.level.name.lower()}" still stands.'
    reason = gap.reason[0].upper() + gap.reason[1:] + ("" if gap.reason.endswith("?") else ".")
    cells = {"status": NO_DATA, "channel": channel, "action": f"{reason} {remedy}".strip()}
    return cells | gap._asdict()
