"""Every indicator beside its baseline and its limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skfd.evidence import Evidence
from skfd.findings import comparable, expect
from skfd.monitoring._history import Period, period_of
from skfd.monitoring._watch import limits
from skfd.recordings import result_table
from skfd.signal import INDICATORS


def level_table(
    recordings: Sequence[Evidence], periods: Mapping[str, Sequence[Period]], sensitivity: float
) -> pd.DataFrame:
    """Return a row for each indicator of each channel, indexed by its recording's position."""
    positions, channels, levels = [], [], []
    for position, evidence in enumerate(recordings):
        period = period_of(periods.get(evidence.identity.machine or "", []), evidence)
        for channel, values in zip(evidence.channels, evidence.indicators.values, strict=True):
            baseline = expect(period["baselines"] if period else [], evidence, channel)
            references = np.full((3, len(values)), np.nan)
            if not isinstance(baseline, str):
                references = comparable(baseline, evidence, limits(baseline, sensitivity))
            positions.append(position)
            channels.append(channel)
            levels.append(np.column_stack([values, *references]))
    index = np.repeat(positions, len(INDICATORS))
    table = pd.DataFrame(np.concatenate(levels), index, ["level", "baseline", "alert", "danger"])
    table.insert(0, "indicator", INDICATORS * len(positions))
    table.insert(0, "channel", np.repeat(np.array(channels, object), len(INDICATORS)))
    identities = result_table([e.identity for e in recordings], [{}] * len(recordings), [])
    identities = identities.drop(columns=table.columns, errors="ignore")
    return identities.join(table.dropna(subset="level"), how="inner")
