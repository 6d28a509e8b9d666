"""Recordings from the excerpts of larger public sets. docs/benchmarks.md says how they are cut."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skfd import Bearing, Recording
from skfd.datasets import fetch_cwru

_MEMS_LABELS = {"oB": "normal", "IR": "inner", "OR": "outer", "BF": "ball"}


def _archive(name: str) -> dict[str, Any]:
    path = Path(os.environ.get("SKFD_DATA", ""), "excerpts", f"{name}.npz")
    if not path.exists():
        raise FileNotFoundError(
            f"{path} is missing. Cut it as docs/benchmarks.md says, and point SKFD_DATA at the "
            "folder that holds excerpts/."
        )
    with np.load(path) as archive:
        return dict(archive)


def cwru_drive_end() -> list[Recording]:
    """Return CWRU's healthy file 97 and its 60 drive-end faults at 12 kHz."""
    facts = pd.read_csv(str(files("skfd.datasets") / "registry" / "cwru.csv"), index_col="file")
    (healthy,) = fetch_cwru(files=[97])
    faults = [
        Recording(signal, 12_000, row["rpm"], healthy.bearing, row["label"], number, "cwru")
        for number, signal in _archive("cwru_drive_end").items()
        for row in [facts.loc[f"{number}.mat"]]
    ]
    return [healthy, *faults]


def mems_rig() -> list[Recording]:
    """Return the MEMS rig's 78 recordings, labelled by the state of the bearing alone."""
    archive, bearing = _archive("mems_rig"), Bearing(3.05, 4.95, 1.99, 0.381)
    return [
        Recording(signal, 20_000, int(rpm), bearing, _MEMS_LABELS[state[1:]], name, "mems")
        for signal, name in zip(archive["tenth_mv"], archive["name"].tolist(), strict=True)
        for rpm, state, *_ in [name.split("_")]
    ]


def ims_life() -> list[Recording]:
    """Return IMS test 2, with one channel for each of its four bearings."""
    archive, bearing = _archive("ims_2"), Bearing(7.092, 8.908, 4.197, 0.4433)
    return [
        Recording(signal, 20_480, 2000, bearing, name=str(number), machine="ims", time=number / 6)
        for signal, number in zip(archive["milli_g"], archive["number"].tolist(), strict=True)
    ]


def femto_life(name: str) -> list[Recording]:
    """Return one of PRONOSTIA's learning lives, such as ``"1_2"``. Its times are in hours."""
    archive, bearing = _archive(f"femto_{name}"), Bearing(5.611, 7.389, 3.589, 0.432)
    rpm = {"1": 1800, "2": 1650, "3": 1500}[name[0]]
    return [
        Recording(signal, 25_600, rpm, bearing, name=str(number), machine=name, time=number / 360)
        for signal, number in zip(archive["milli_g"], archive["number"].tolist(), strict=True)
    ]


def pumps() -> list[Recording]:
    """Return VBL-VA001's water pumps. Each label is one pump."""
    archive, bearing = _archive("pumps"), Bearing(2.62, 4.38)
    rows = zip(archive["milli_g"], archive["label"].tolist(), archive["name"].tolist(), strict=True)
    return [
        Recording(signal / 1000, 20_000, 2978, bearing, label, name, label, unit="g")
        for signal, label, name in rows
    ]
