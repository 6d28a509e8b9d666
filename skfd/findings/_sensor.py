"""What a kind of fault may look at."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skfd.evidence import Evidence
from skfd.findings._baselines import typical_rise
from skfd.findings._expectation import Expected
from skfd.findings._finding import Level
from skfd.findings._verdicts import Verdict
from skfd.findings._zones import Zones
from skfd.signal import BAND_EDGES, INDICATORS, IS_BAND, of_kind
from skfd.utils import Values

_NUMBER = {name: number for number, name in enumerate(INDICATORS)}
_SHAFT_ORDERS = 3.5  # lower bands hold the shaft's own harmonics
_IN_ENVELOPE = of_kind("line", "peak", "kurtosis")
_TONAL = 3  # dB under its band at which the floor holds only half of its power
_BY_ZONE = {"C": Level.ALERT, "D": Level.DANGER}  # unfit for long running; damaging


@dataclass(frozen=True)
class Change:
    """One channel of one recording against its baseline, with a value for each indicator."""

    level: Level  # WATCH if only this recording is over a limit
    rises: Values  # dB over the baseline
    scores: Values  # how far each has risen of late, where 1 is the limit of that level
    excesses: Values  # dB over that limit, for the indicators that grow with the damage

    @property
    def typical_rise(self) -> float:
        """The median rise of the bands."""
        return typical_rise(self.rises)


@dataclass(frozen=True)
class Sensor:
    """All that is known of one working channel of one recording."""

    evidence: Evidence
    number: int  # of the channel in the evidence's arrays
    verdict: Verdict  # on the whole recording
    verdicts: list[Verdict]  # those that point at this channel
    baseline: Expected | None
    change: Change | None  # against that
    zones: Zones

    @property
    def shaft(self) -> float:
        """The speed in Hz, or NaN."""
        return self.evidence.rpm / 60

    @property
    def velocity(self) -> float:
        """In mm/s, or NaN."""
        return float(self.evidence.shaking.velocity[self.number])

    @property
    def of_impacts(self) -> NDArray[np.bool_]:
        """Marks the indicators that impacts raise."""
        return _IN_ENVELOPE | (IS_BAND & ~self.bands_up_to(_SHAFT_ORDERS))

    def by_velocity(self) -> tuple[Level, str]:
        """Return how urgent the velocity is, and why."""
        letter = self.zones.letter(self.velocity)
        return _BY_ZONE.get(letter or "", Level.OK), f"{self.velocity:.1f} mm/s is in zone {letter}"

    def level(self, indicator: str) -> float:
        """Return an indicator in dB, or NaN if the recording cannot show it."""
        return float(self.evidence.indicators.values[self.number, _NUMBER[indicator]])

    def rise(self, indicator: str) -> float:
        """Return its dB over the baseline, or NaN."""
        return float(self.change.rises[_NUMBER[indicator]]) if self.change else np.nan

    def score(self, indicator: str) -> float:
        """Return how far it has risen of late, where 1 is its limit, or NaN."""
        return float(self.change.scores[_NUMBER[indicator]]) if self.change else np.nan

    def is_tonal(self, band: str) -> bool:
        """Tell whether tones hold most of a band's power."""
        floor = self.evidence.indicators.floors[self.number, _NUMBER[band]]
        return bool(floor < self.level(band) - _TONAL)

    def band_at(self, hz: float) -> str:
        """Return the name of the band that holds a frequency, or the nearest one."""
        return INDICATORS[np.searchsorted(BAND_EDGES[1:-1], hz)]

    def bands_up_to(self, order: float) -> NDArray[np.bool_]:
        """Mark the bands that begin below this multiple of the speed."""
        marked = IS_BAND.copy()
        marked[IS_BAND] = BAND_EDGES[:-1] < order * self.shaft
        return marked
