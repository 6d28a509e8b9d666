"""A finding, and what a kind of fault may look at to make one."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skfd.evidence import Evidence
from skfd.findings._baselines import Baseline
from skfd.findings._verdicts import Verdict
from skfd.recordings import Channel
from skfd.signal import BAND_EDGES, INDICATORS, IS_BAND
from skfd.utils import Values

UNNAMED = "unnamed change"
INSPECT = "inspect the machine: lubrication, alignment, fixings and the sensor"


class Level(IntEnum):
    """How urgent a finding is. In lower case, the names are the statuses."""

    OK = 0
    WATCH = 1
    ALERT = 2
    DANGER = 3


class Location(NamedTuple):
    """One sensor of a machine."""

    point: str | None
    channel: Channel


@dataclass(frozen=True)
class Change:
    """One channel of one recording against its baseline, with a value for each indicator."""

    level: Level
    rises: Values  # dB over the baseline
    scores: Values  # how far each has risen of late, where 1 is its limit for an alert
    excesses: Values  # dB over that limit, for the indicators that grow with the damage

    @property
    def typical_rise(self) -> float:
        """The median rise of the bands."""
        bands = self.rises[IS_BAND & ~np.isnan(self.rises)]
        return float(np.median(bands)) if bands.size else 0


@dataclass(frozen=True)
class Sensor:
    """All that is known of one working channel of one recording."""

    evidence: Evidence
    number: int  # of the channel in the evidence's arrays
    verdicts: list[Verdict]  # those that point at this channel
    baseline: Baseline | None
    change: Change | None  # against that
    boundaries: tuple[float, ...] | None  # of the machine's ISO zones

    def level(self, indicator: str) -> float:
        """Return an indicator in dB, or NaN if the recording cannot show it."""
        return float(self.evidence.indicators.values[self.number, INDICATORS.index(indicator)])

    def bands_up_to(self, order: float) -> NDArray[np.bool_]:
        """Mark the bands that begin below this multiple of the speed."""
        marked = IS_BAND.copy()
        marked[IS_BAND] = BAND_EDGES[:-1] < order * self.evidence.rpm / 60
        return marked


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
