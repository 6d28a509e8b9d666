"""Suite K's tasks: one real machine at other speeds, loads and sensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

from benchmarks import excerpts
from skfd import Recording, make_windows, split_recordings
from skfd.datasets import fetch_cwru

Side = list[Recording]
Windows = tuple[Any, Any]

CLASSES = ("normal", "BS", "MA", "VHIL", "HIR", "HOR", "HBF")
OTHER_CLASSES = ("normal", "LImL", "HImL", "LIR", "LOR", "LBF")  # of the second set
# The faults that are left out of the source in turn, in the first set and in the second.
NEW_FAULTS = {False: ("HIR", "VHIL", "MA", "HOR"), True: ("LIR", "HImL", "LImL", "LOR")}
SPEEDS = (600, 1800, 3000)
_SOUND = {"GoB", "GS", "BaLo", "WA"}
_SENSORS = {"DE": "drive", "FE": "fan", "BA": "base"}
_CWRU_FILES = (105, 169, 209, 118, 185, 222, 130, 197, 234)


@cache
def _rig() -> list[tuple[Recording, str, str]]:
    """Return each recording of the MEMS rig with its class and its load."""
    parts = [(recording, str(recording.name).split("_")) for recording in excerpts.mems_rig()]
    return [(r, "".join(set(name[1:5]) - _SOUND) or "normal", name[5]) for r, name in parts]


def mems(
    rpm: int, load: str | None = None, axis: int | None = None, classes: Any = CLASSES
) -> Side:
    """Return the MEMS rig at one speed, by default with both loads and all three axes."""
    return [
        replace(
            r, signal=r.signal if axis is None else r.signal[axis], label=label, machine=f"{rpm}"
        )
        for r, label, own_load in _rig()
        if r.rpm == rpm and label in classes and load in (None, own_load)
    ]


def cwru(sensor: str, load: int) -> Side:
    """Return the first 2 s of nine faults, at a load of 0 or 3 horsepower."""
    recordings = [fetch_cwru(files=[n + load], sensor=_SENSORS[sensor])[0] for n in _CWRU_FILES]
    return [
        replace(r, signal=r.signal[:24_000], label=f"fault {number}", machine=sensor)
        for r, number in zip(recordings, _CWRU_FILES, strict=True)
    ]


@cache
def tasks(second: bool = False) -> dict[str, tuple[str, Side, Side]]:
    """Return each task's family, source and target."""
    classes = OTHER_CLASSES if second else CLASSES
    rpm, axes = (3000, [(2, 0), (1, 0)]) if second else (1800, [(0, 1), (1, 2)])
    loads = (3, 0) if second else (0, 3)

    def rig(speed: int, load: str | None = None, axis: int | None = None) -> Side:
        return mems(speed, load, axis, classes)

    found = {f"{a} → {b} rpm": ("speeds", rig(a), rig(b)) for a, b in permutations(SPEEDS, 2)}
    for a, b in permutations(["00lb", "11lb"]):
        found[f"load {a} → {b}"] = "loads", rig(rpm, a), rig(rpm, b)
    for i, j in axes:
        found[f"axis {i} → {j}"] = "axes", rig(rpm, None, i), rig(rpm, None, j)
    others = [r for speed in SPEEDS if speed != rpm for r in rig(speed)]
    found[f"two speeds → {rpm} rpm"] = "two speeds", others, rig(rpm)
    for a, b in permutations(["BA", "FE"] if second else ["DE", "FE"]):
        found[f"{a} → {b}"] = "CWRU sensors", cwru(a, loads[0]), cwru(b, loads[1])
    a, b, c = ("FE", "BA", "DE") if second else ("DE", "BA", "FE")
    both = cwru(a, loads[0]) + cwru(b, loads[0])
    found[f"{a} and {b} → {c}"] = "two CWRU sensors", both, cwru(c, loads[1])
    return found


def windows(source: Sequence[Recording], target: Sequence[Recording]) -> tuple[Windows, ...]:
    """Return the windows of the source and of the target to fit on, and those to test on."""
    parts = split_recordings(source)[0], *split_recordings(target)
    return tuple(make_windows(part, duration=0.2, hop=0.05) for part in parts)
