"""What to do about a status, in a planner's words."""

from __future__ import annotations

from skfd.monitoring._measurements import SOME_BEARING
from skfd.monitoring._naming import UNBALANCE, UNNAMED
from skfd.monitoring._watch import ALERT, DANGER, STATUSES

_WORK = {
    "outer": "replace the bearing (outer race damage)",
    "inner": "replace the bearing (inner race damage)",
    "ball": "replace the bearing (rolling element damage)",
    SOME_BEARING: "find and replace the damaged bearing, whose lines do not fit the stated one",
    UNBALANCE: "clean and balance the rotor",
    UNNAMED: "inspect the machine: lubrication, alignment, fixings and the sensor",
}
_WHEN = {
    ALERT: "At the next planned stop, {work}. Measure more often until then.",
    DANGER: "Stop as soon as it is safe, and {work}.",
}


def action(level: int, fault: str | None, *, unconfirmed: bool = False) -> str:
    """Return the action for a machine that was measured."""
    if level in _WHEN:
        return _WHEN[level].format(work=_WORK.get(fault or UNNAMED, _WORK[UNNAMED]))
    return "Measure again soon: this one recording is high." if unconfirmed else "None."


def action_without_data(reason: str, standing: int) -> str:
    """Return the action for one that was not, with the level that it had before."""
    remedy = "Check it, and measure again."
    if "baseline" in reason:
        remedy = "If the machine is sound, add such recordings to its baseline."
    still = f' The earlier "{STATUSES[standing]}" still stands.' if standing else ""
    return f"{reason[0].upper()}{reason[1:]}. {remedy}{still}"
