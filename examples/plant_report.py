"""
A plant's report
================

Simulates a year of a small plant's route, and writes its report into the folder ``demo``.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from skfd import Bearing
from skfd.cli import main
from skfd.datasets import simulate_recordings

MONTHS = 12
BEARING = Bearing(3.585, 5.415)
# Each machine's speed, rate and channels, its fault, and how severe that is in the last months.
PLANT = {
    "Cooling water pump": (1480, 25_600, 2, "outer", [0.1, 0.2, 0.5, 1.5, 5, 20]),
    "Exhaust fan": (985, 12_000, 1, "inner", [0.15, 0.25, 0.4, 0.6]),
    "Feed pump": (2950, 25_600, 3, "normal", []),
    "Conveyor drive": (1470, 12_000, 1, "normal", []),
}

folder = Path(sys.argv[1] if sys.argv[1:] else "demo")
folder.mkdir(exist_ok=True)
rows = []
for seed, (machine, (rpm, fs, n_channels, fault, last)) in enumerate(PLANT.items()):
    for month, severity in enumerate([0] * (MONTHS - len(last)) + last):
        # One seed is one machine, and each of its recordings has noise of its own.
        recording = simulate_recordings(
            labels=fault, severity=severity, n_recordings=month + 1, duration=2, fs=fs, rpm=rpm,
            bearing=BEARING, n_channels=n_channels, noise=0.3, random_state=seed,
        )[-1]  # fmt: skip
        name = f"{machine} 2026-{month + 1:02}-01.npz"
        np.savez(folder / name, acceleration=recording.signal.astype(np.float32), fs=fs)
        rows.append({"path": name, "rpm": rpm, "bpfo": BEARING.bpfo, "bpfi": BEARING.bpfi})
pd.DataFrame(rows).to_csv(folder / "route.csv", index=False)

# The same as typing: skfd monitor demo/route.csv --html demo/report.html
status = main(["monitor", str(folder / "route.csv"), "--html", str(folder / "report.html")])
sys.exit(status if status > 1 else 0)  # 1 only says that a machine needs work
