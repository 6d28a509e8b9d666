"""
From a folder of CSV files to verdicts
======================================

A logger has exported one file a month from a fan, whose inner race begins to fail in spring.
Nobody has labelled anything.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import skfd
from skfd.datasets import simulate_recordings
from skfd.plot import EnvelopeSpectrumDisplay, FaultTrendDisplay

# %%
# First, stand-ins for the logger's files and for the list of them.
folder = tempfile.TemporaryDirectory()
manifest = Path(folder.name) / "files.csv"
bearing = skfd.Bearing.from_geometry(n_balls=9, ball_diameter=7.94, pitch_diameter=39.04)
rows = []
for month, severity in enumerate([0, 0.1, 0.2, 0.5, 1, 2], 1):
    (recording,) = simulate_recordings(
        labels="inner",
        n_recordings=1,
        rpm=1480,
        bearing=bearing,
        severity=severity,
        random_state=3,
    )
    table = pd.DataFrame({"Time (s)": np.arange(60_000) / 12_000, "g": recording.signal})
    table.to_csv(manifest.parent / f"fan_{month}.csv", sep=";", decimal=",", index=False)
    rows.append({"path": f"fan_{month}.csv", "rpm": 1480, "time": f"2026-{month:02}-01"})
pd.DataFrame(rows).to_csv(manifest, index=False)

# %%
# The job itself. The diagnoser is pretrained, so it needs no source.
recordings = skfd.read_recordings(manifest, bearing=bearing, machine="fan")
X, _ = skfd.make_windows(recordings, duration=0.5)
model = skfd.BearingDiagnoser().fit(None, None, X_target=X)
print(skfd.diagnose(model, X)[["name", "time", "fault", "probability", "reason"]])
EnvelopeSpectrumDisplay.from_recording(recordings[-1])

# %%
# A saved model follows the machine over time.
skfd.save(model, manifest.parent / "fan.skfd")
FaultTrendDisplay.from_estimator(skfd.load(manifest.parent / "fan.skfd"), X)
folder.cleanup()
