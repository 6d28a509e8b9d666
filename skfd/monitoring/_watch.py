"""One channel's change against its baseline, as its recordings come in."""

from __future__ import annotations

from collections import deque
from statistics import median

import numpy as np

from skfd.findings import Baseline, Change, Level
from skfd.signal import BAND_EDGES, INDICATORS, IS_BAND, IS_LEVEL, IS_LINE, of_kind
from skfd.utils import Values, check_number

_MEMORY = 5  # recordings. Their median ignores two odd ones in a row.
_JUMP = 2  # times the margin, at which one recording is enough: five times a band's level
CALM = 0.5  # of the margin, under which an alert clears. The gap keeps it from flickering.
# In dB over the alert limit. With a margin of 7 dB, danger is about five times the baseline's
# amplitude, or sixteen times in one recording.
_DANGER, _SUDDEN_DANGER, _OUT_OF_DANGER = 6, 17, 1
_FAST = 6  # dB more within the memory, during an alert, is worsening fast
# A fault's impacts raise its line and a resonance together. So while a high band stands this far
# above the others, in dB and in its own scatter, half a line's margin is enough.
_RESONANCE_DB, _RESONANCE_DEVIATIONS, _RESONANCE_HZ = 1.5, 5, 1000
_CAN_JUMP = ~of_kind("kurtosis")  # a few knocks would make the kurtosis jump
# Lines and kurtosis are ratios that level off as damage spreads, so they cannot say how bad it is.
_GROWS = IS_LEVEL
# The share of its margin at which one recording asks for another. A level has then doubled. The
# ratios scatter more, so they need the whole margin.
_EARLY_SIGN = np.where(IS_LEVEL, 0.9, 1)


def check_sensitivity(sensitivity: float) -> float:
    """Return the setting, or raise if it would make every recording an alert, or none."""
    return check_number(sensitivity, "sensitivity", at_least=0.25, at_most=4)


class Watch:
    """Remembers a channel's latest recordings, and how urgent their change is."""

    def __init__(self, sensitivity: float) -> None:
        self.sensitivity = sensitivity
        self.level = Level.OK
        self.scores: deque[Values] = deque(maxlen=_MEMORY)
        self.excesses: deque[Values] = deque(maxlen=_MEMORY)
        self.alerting: deque[float] = deque(maxlen=_MEMORY + 1)  # the worst excess, during an alert

    def update(self, rises: Values, over: Values, baseline: Baseline) -> Change:
        """Take in the next recording's dB over the usual levels, and over their reach."""
        margin = baseline["margin"] / self.sensitivity
        if not self.scores:  # the baseline's own recordings came before it
            for _ in range(np.clip(baseline["n_recordings"], 2, _MEMORY - 1)):
                self.scores.append(np.zeros(len(INDICATORS)))
                self.excesses.append(-margin)
        over = np.fmax(over, -np.inf)
        needed = np.where(IS_LINE & _resonates(rises, baseline["scatter"]), margin / 2, margin)
        self.scores.append(over / needed)
        self.excesses.append(over - margin)
        lasting, now = _upper_median(self.scores), self.scores[-1]
        jumped = bool((over / margin)[_CAN_JUMP].max() >= _JUMP)
        self.level = self._next_level(lasting.max(), jumped)
        scores = now if jumped and lasting.max() < 1 else lasting
        if self.level == Level.OK:
            scores = over / (margin * _EARLY_SIGN)
        scores = np.where(np.isfinite(now), scores, -np.inf)
        excesses = np.where(
            _GROWS, np.maximum(_upper_median(self.excesses), over - margin), -np.inf
        )
        return Change(max(self.level, Level(int(scores.max() >= 1))), rises, scores, excesses)

    def _next_level(self, score: float, jumped: bool) -> Level:
        is_calm = score < CALM and all(s.max() < 1 for s in list(self.scores)[-2:])
        if is_calm or (self.level == Level.OK and score < 1 and not jumped):
            self.alerting.clear()
            return Level.OK
        excess = _upper_median(self.excesses)[_GROWS].max()
        latest = [recent[_GROWS].max() for recent in list(self.excesses)[-2:]]
        if score >= 1:
            self.alerting.append(max(excess, 0))
        is_fast = bool(self.alerting) and self.alerting[-1] - self.alerting[0] >= _FAST
        if excess >= _DANGER or latest[-1] >= _SUDDEN_DANGER or is_fast:
            return Level.DANGER
        stays = self.level == Level.DANGER and max(excess, *latest) > _OUT_OF_DANGER
        return Level.DANGER if stays else Level.ALERT


def _resonates(rises: Values, scatter: Values) -> bool:
    """Tell whether a high band has risen beyond doubt, and not along with all the others."""
    bands = rises[IS_BAND]
    above = bands - median(bands[~np.isnan(bands)].tolist() or [0])
    least = np.maximum(_RESONANCE_DB, _RESONANCE_DEVIATIONS * scatter[IS_BAND])
    return bool((above > least)[BAND_EDGES[:-1] > _RESONANCE_HZ].any())


def _upper_median(rows: deque[Values]) -> Values:
    return np.sort(rows, axis=0)[len(rows) // 2]


def limits(baseline: Baseline, sensitivity: float) -> Values:
    """Return each indicator's usual level, and its alert and danger limits for a lasting rise."""
    alert = baseline["reach"] + baseline["margin"] / sensitivity
    return np.array([baseline["level"], alert, np.where(_GROWS, alert + _DANGER, np.nan)])
