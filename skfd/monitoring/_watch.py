"""One channel's status, as its recordings come in."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from skfd.monitoring._baselines import IS_BAND, Baseline
from skfd.signal import BAND_EDGES, INDICATOR_KINDS, INDICATORS
from skfd.utils import Values

OK, ALERT, DANGER = range(3)
STATUSES = ("ok", "alert", "danger")

_MEMORY = 5  # recordings. Their median ignores two odd ones in a row.
_JUMP = 2  # times the margin, at which one recording is enough: five times a band's level
_CALM = 0.5  # of the margin, under which an alert clears. The gap keeps it from flickering.
# In dB over the alert limit. With a margin of 7 dB, danger is about five times the baseline's
# amplitude, or sixteen times in one recording.
_DANGER, _SUDDEN_DANGER, _OUT_OF_DANGER = 6, 17, 1
_FAST = 6  # dB more within the memory, during an alert, is worsening fast
# A fault's impacts raise its line and a resonance together. So while a high band stands this far
# above the others, in dB and in its own scatter, half a line's margin is enough.
_RESONANCE_DB, _RESONANCE_DEVIATIONS, _RESONANCE_HZ = 1.5, 5, 1000
_IS_LINE = INDICATOR_KINDS == "line"
_CAN_JUMP = INDICATOR_KINDS != "kurtosis"  # which a few knocks would do
# Lines and kurtosis are ratios that level off as damage spreads, so they cannot say how bad it is.
_GROWS = np.isin(INDICATOR_KINDS, ["band", "harmonic", "velocity"])


@dataclass(frozen=True)
class Reading:
    """One channel of one recording, against its baseline. A score of 1 is the alert limit."""

    level: int
    scores: Values  # lasting ones, or the recording's own if it jumped
    rises: Values  # dB over the baseline
    unconfirmed: bool  # this recording is over a limit, but no alert stands

    @property
    def worst(self) -> int:
        """The indicator that has risen furthest towards its limit, or past it."""
        return int(self.scores.argmax())


class Watch:
    """Remembers a channel's latest recordings, its status, and the fault that was named."""

    def __init__(self) -> None:
        self.level = OK
        self.fault: str | None = None
        self.scores: deque[Values] = deque(maxlen=_MEMORY)
        self.excesses: deque[Values] = deque(maxlen=_MEMORY)
        self.alerting: deque[float] = deque(maxlen=_MEMORY + 1)  # the worst excess, during an alert
        self.names: deque[str] = deque(maxlen=_MEMORY)
        self.n_unread = 0

    def update(self, values: Values, baseline: Baseline) -> Reading:
        """Take in the next recording."""
        margin = baseline["margin"]
        if not self.scores:  # the baseline's own recordings came before it
            for _ in range(min(baseline["n_recordings"], _MEMORY - 1)):
                self.scores.append(np.zeros(len(INDICATORS)))
                self.excesses.append(-margin)
        over = np.nan_to_num(values - baseline["reach"], nan=-np.inf)
        rises = values - baseline["level"]
        needed = np.where(_IS_LINE & _resonates(rises, baseline["scatter"]), margin / 2, margin)
        self.scores.append(over / needed)
        self.excesses.append(over - margin)
        lasting, now = _upper_median(self.scores), self.scores[-1]
        jumped = (over / margin)[_CAN_JUMP].max() >= _JUMP
        self.level = self._next_level(lasting.max(), jumped)
        if self.level == OK:
            self.fault = None
            self.names.clear()
        scores = now if self.level == OK or (jumped and lasting.max() < 1) else lasting
        scores = np.where(np.isfinite(now), scores, -np.inf)
        return Reading(self.level, scores, rises, self.level == OK and now.max() >= 1)

    def name(self, find_certain: Callable[[], str | None], suggested: str | None) -> None:
        """Note what the latest recording shows. A name outlasts recordings that show none.

        A certain name is taken at once, and a suggested one when it has become the most frequent.
        """
        self.n_unread += 1
        if self.names.count(self.fault or "") == _MEMORY and self.n_unread < _MEMORY:
            return  # looking takes time, so a settled name is only checked now and then
        certain, self.n_unread = find_certain(), 0
        if fault := certain or suggested:
            self.names.append(fault)
            if certain or self.names.count(fault) > self.names.count(self.fault or ""):
                self.fault = fault

    def _next_level(self, score: float, jumped: bool) -> int:
        is_calm = score < _CALM and all(s.max() < 1 for s in list(self.scores)[-2:])
        if is_calm or (self.level == OK and score < 1 and not jumped):
            self.alerting.clear()
            return OK
        excess = _upper_median(self.excesses)[_GROWS].max()
        latest = [recent[_GROWS].max() for recent in list(self.excesses)[-2:]]
        if score >= 1:
            self.alerting.append(max(excess, 0))
        is_fast = bool(self.alerting) and self.alerting[-1] - self.alerting[0] >= _FAST
        if excess >= _DANGER or latest[-1] >= _SUDDEN_DANGER or is_fast:
            return DANGER
        return DANGER if self.level == DANGER and max(excess, *latest) > _OUT_OF_DANGER else ALERT


def _resonates(rises: Values, scatter: Values) -> bool:
    """Tell whether a high band has risen beyond doubt, and not along with all the others."""
    bands = rises[IS_BAND]
    above = bands - median(bands[~np.isnan(bands)].tolist())
    least = np.maximum(_RESONANCE_DB, _RESONANCE_DEVIATIONS * scatter[IS_BAND])
    return bool((above > least)[BAND_EDGES[:-1] > _RESONANCE_HZ].any())


def _upper_median(rows: deque[Values]) -> Values:
    return np.sort(rows, axis=0)[len(rows) // 2]


def limits(baseline: Baseline) -> Values:
    """Return each indicator's usual level, and its alert and danger limits for a lasting rise."""
    alert = baseline["reach"] + baseline["margin"]
    return np.array([baseline["level"], alert, np.where(_GROWS, alert + _DANGER, np.nan)])
