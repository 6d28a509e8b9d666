"""
Watch a machine against its own past
====================================

A pump is measured once a week. Its outer race starts to fail after half a year, and once it is
measured while it stands.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import skfd
from skfd.datasets import simulate_recordings
from skfd.plot import EnvelopeWaterfallDisplay, IndicatorTrendDisplay

weeks = pd.date_range("2026-01-05", periods=52, freq="7D")
damage = np.r_[np.zeros(26), np.geomspace(0.1, 8, 26)]
route = []
for number, (week, severity) in enumerate(zip(weeks, damage, strict=True)):
    # One seed is one machine. Taking another of its recordings each week gives fresh noise.
    recordings = simulate_recordings(
        labels="outer", n_recordings=52, duration=1, severity=severity, random_state=4
    )
    route.append(replace(recordings[number], name=None, machine="pump", time=week))
route[44] = replace(route[44], signal=route[44].signal / 500)
X, _ = skfd.make_windows(route, duration=1)

# %%
# The first ten weeks are the baseline. These are the weeks in which the status changes.
monitor = skfd.Monitor().fit(X[:10])
table = monitor.assess(X)
changes = table[table["status"] != table["status"].shift()]
print(changes[["time", "status", "indicator", "rise_db", "fault"]].round({"rise_db": 1}))
print(table["action"].iloc[-1])

# %%
IndicatorTrendDisplay.from_estimator(monitor, X)

# %%
# The outer race's lines grow out of the floor.
EnvelopeWaterfallDisplay.from_windows(X)
