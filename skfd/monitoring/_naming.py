"""Naming what an alert is about."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skfd.monitoring._baselines import IS_BAND
from skfd.monitoring._measurements import Channel, Measurement
from skfd.monitoring._watch import Reading
from skfd.signal import AXES, INDICATOR_KINDS, INDICATORS
from skfd.utils import spread_sample

UNBALANCE, UNNAMED = "unbalance", "unnamed change"

_SAMPLED = 3  # of a baseline's recordings, which must all show a fault for it to count
# dB at the shaft's speed. On the one public rig that has both, heavy unbalance adds 14 or more,
# and remounting, misalignment and a bent shaft 9 at most.
_UNBALANCE = 12
_ONCE_A_TURN = INDICATORS.index("1× speed")


def standing_fault(members: Sequence[Measurement], channel: Channel) -> str | None:
    """Return the race fault that a baseline already has. No rise would ever reveal it."""
    faults = set()
    for position in spread_sample(np.arange(len(members)), _SAMPLED):
        faults.add(members[position].bearing_fault(channel))
        if len(faults) > 1 or not faults <= set(AXES[:2]):
            return None
    return faults.pop()


def fault_by_indicators(reading: Reading) -> str | None:
    """Name a fault by what has risen, where that is specific enough."""
    lines = reading.scores[INDICATOR_KINDS == "line"]
    # Heavy unbalance rattles a bearing once a turn, which lifts any line near a shaft harmonic.
    if reading.rises[_ONCE_A_TURN] >= _UNBALANCE and _stands_out(reading):
        return UNBALANCE
    return AXES[lines.argmax()] if lines.max() >= 1 else None


def _stands_out(reading: Reading) -> bool:
    """Tell whether the shaft's line has risen beyond the spectrum as a whole."""
    bands = reading.rises[IS_BAND & ~np.isnan(reading.rises)]
    return bool(reading.rises[_ONCE_A_TURN] - np.median(bands) >= _UNBALANCE / 2)
