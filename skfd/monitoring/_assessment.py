"""One machine's rows of the table, from its recordings in order of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from skfd.monitoring._actions import action, action_without_data
from skfd.monitoring._baselines import Baseline, comparable, is_silent, nearest_baseline
from skfd.monitoring._iso import zone
from skfd.monitoring._measurements import Channel, Measurement
from skfd.monitoring._naming import UNNAMED, fault_by_indicators
from skfd.monitoring._watch import ALERT, DANGER, OK, STATUSES, Reading, Watch
from skfd.signal import INDICATORS

NO_DATA = "no data"

_VELOCITY = INDICATORS.index("velocity")
_INCUMBENT = 2  # the channel that an alert has named stays so until another rises twice as far
_ZONE_LEVELS = {"C": ALERT, "D": DANGER}  # unfit for long running; damaging


class Assessment:
    """Follows one machine from one set of baselines on."""

    def __init__(self, baselines: Sequence[Baseline], boundaries: tuple[float, ...] | None) -> None:
        self.baselines = baselines
        self.boundaries = boundaries
        self.watches: dict[Channel, Watch] = defaultdict(Watch)
        self.blamed: Channel | None = None

    def next_row(self, measurement: Measurement) -> dict[str, Any]:
        """Take in the machine's next recording."""
        readings, faults, gaps = self._compare(measurement)
        velocities = 10 ** (measurement.indicators.values[:, _VELOCITY] / 20)
        row: dict[str, Any] = {"velocity": np.fmax.reduce(velocities), "reason": ""}
        row["zone"] = zone(row["velocity"], self.boundaries)

        level, fault, unconfirmed = OK, None, any(r.unconfirmed for r in readings.values())
        if readings:
            channel = max(
                readings, key=lambda c: (readings[c].level, c in faults, self._urgency(c, readings))
            )
            if level := readings[channel].level:
                channel, fault = self._name(measurement, channel, readings)
                row["reason"] = "risen over the baseline"
            elif channel in faults:
                level, fault = ALERT, faults[channel]
                row["reason"] = "the baseline has this fault too"
            self.blamed = channel if level else None
            row |= _indicator(channel, readings[channel], readings[channel].worst)
        if _ZONE_LEVELS.get(row["zone"], OK) > level:
            level = _ZONE_LEVELS[row["zone"]]
            row["reason"] = f"the velocity is in zone {row['zone']}"
            channel = measurement.channels[np.nanargmax(velocities)]
            row |= _indicator(channel, readings.get(channel), _VELOCITY)

        # A channel that cannot be judged may be the one that matters.
        standing = max((self.watches[channel].level for channel in gaps), default=OK)
        if gaps and (level == OK or level < standing):
            channel, reason = max(gaps.items(), key=lambda gap: self.watches[gap[0]].level)
            row |= {"status": NO_DATA, "reason": reason, "rise_db": np.nan, "indicator": None}
            return row | {
                "channel": channel,
                "fault": None,
                "action": action_without_data(reason, standing),
            }
        fault = (fault or UNNAMED) if level else None
        return row | {
            "status": STATUSES[level],
            "fault": fault,
            "action": action(level, fault, unconfirmed=unconfirmed),
        }

    def _compare(
        self, measurement: Measurement
    ) -> tuple[dict[Channel, Reading], dict[Channel, str], dict[Channel, str]]:
        """Return the channels' readings, their baselines' faults, and why others have none."""
        readings, faults = {}, {}
        gaps = {
            channel: f"channel {channel!r}, which had an alert, is missing"
            for channel, watch in self.watches.items()
            if watch.level and channel not in measurement.channels
        }
        for i, channel in enumerate(measurement.channels):
            baseline = nearest_baseline(self.baselines, measurement, channel)
            if measurement.rpm == 0:
                gaps[channel] = "the machine is stopped"
            elif not measurement.live[i]:
                gaps[channel] = "no signal: the machine is stopped or the sensor is dead"
            elif isinstance(baseline, str):
                gaps[channel] = baseline
            else:
                values = comparable(baseline, measurement, measurement.indicators.values[i])
                if is_silent(values - baseline["level"]):
                    gaps[channel] = (
                        "far quieter than usual: the machine is stopped or the sensor is off"
                    )
                    continue
                readings[channel] = self.watches[channel].update(values, baseline)
                if fault := baseline["fault"]:
                    faults[channel] = fault
        return readings, faults, gaps

    def _urgency(self, channel: Channel, readings: dict[Channel, Reading]) -> float:
        """Rank channels of one status. Of several that hear a fault, the nearest has risen most."""
        return readings[channel].scores.max() * (_INCUMBENT if channel == self.blamed else 1)

    def _name(
        self, measurement: Measurement, channel: Channel, readings: dict[Channel, Reading]
    ) -> tuple[Channel, str | None]:
        """Name the worst channel's fault. If it has none, it hears another channel's from afar."""
        watch = self.watches[channel]
        suggested = fault_by_indicators(readings[channel])
        watch.name(partial(measurement.bearing_fault, channel), suggested)
        if watch.fault is None:
            named = [other for other in readings if self.watches[other].fault]
            channel = max(named, key=lambda other: self._urgency(other, readings), default=channel)
        return channel, self.watches[channel].fault


def _indicator(channel: Channel, reading: Reading | None, number: int) -> dict[str, Any]:
    rise = np.nan if reading is None else reading.rises[number]
    return {"channel": channel, "indicator": INDICATORS[number], "rise_db": rise}
