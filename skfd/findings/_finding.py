"""One fault on one channel."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skfd.recordings import Channel

if TYPE_CHECKING:
    from skfd.findings._verdicts import Verdict

UNNAMED = "unnamed change"
INSPECT = "inspect the machine: lubrication, alignment, fixings and the sensor"


class Level(IntEnum):
    """How urgent a finding is. In lower case, the names are the statuses."""

    OK = 0
    WATCH = 1
    ALERT = 2
    DANGER = 3


class Detail(IntEnum):
    """How much a finding says. It gives way to one that says more of the same indicators."""

    LEVEL = 0  # only that something is high
    NOISE = 1
    RHYTHM = 2
    CAUSE = 3


class Location(NamedTuple):
    """One sensor of a machine."""

    point: str | None
    channel: Channel


@dataclass(frozen=True)
class Finding:
    """One fault on one channel. Its kind fills in the first part."""

    fault: Any  # its name
    level: Level  # by this recording alone. A rise of its indicators can make it more urgent.
    reason: str
    work: str  # what to do about it, as a command in lower case
    shown_by: NDArray[np.bool_] = field(repr=False)  # the indicators that this fault raises
    hz: float = np.nan  # its line, by which it is known again on another sensor
    amplitude: float = np.nan  # of that line, by which the nearest sensor is known
    verdict: Verdict | None = field(default=None, repr=False)  # if it rests on one
    is_certain: bool = False  # its name then goes before one of its kind that a rise only suggests
    code: str = ""  # of a doubt about it
    detail: Detail = Detail.CAUSE

    kind: str = ""
    location: Location = field(default=Location(None, 0))
    rpm: float = np.nan
    indicator: str | None = None  # of those that show it, the one that has risen most
    rise: float = np.nan  # dB
    first_visit: int = 0  # at which it was found
    n_missed: int = 0  # recordings that have not shown it since
    is_stale: bool = False  # it is an earlier finding, on a channel that could not be checked
    heard_from: Location | None = None  # another sensor, if the fault turned out to be there
    also_at: tuple[Location, ...] = ()  # the other sensors that hear it
