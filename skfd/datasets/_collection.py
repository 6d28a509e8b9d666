"""The data sets of the ``bearing-datasets`` package."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skfd.datasets._download import DataHome, select
from skfd.recordings import ORDER_FIELDS, Bearing, Recording
from skfd.utils import check_memory

_VIBRATION = ("acceleration", "velocity", "displacement", "unknown")
_BEARING_FAULTS = ("inner", "outer", "rolling_element", "cage", "bearing")
# Channels are joined into one recording only if they agree in all of these.
_SHARED = ("recording_id", "sensor_location", "quantity", "unit", "fs", "n_samples", *ORDER_FIELDS)
_DEFAULTS = {"quantity": "unknown", "unit": "unknown", "sensitivity": "none"}


def from_bearing_datasets(
    dataset: Any,
    *,
    root: DataHome = None,
    labels: str | Iterable[str] | None = None,
    **filters: Any,
) -> list[Recording]:
    """Return recordings from a data set of the ``bearing-datasets`` package.

    Install it with ``pip install "skfd[datasets]"``, and download a set with
    ``bearing-datasets build NAME``. Each set has its own licence and citation.

    Each sensor position gives a recording of its own, and its label says what is wrong *there*:
    ``"inner"``, ``"outer"``, ``"ball"`` or ``"inner+outer"``, say. If the damaged bearing is
    another one, the label is ``"inner elsewhere"``, and if the set does not say which, ``"inner
    somewhere"``. ``"normal"`` means that the whole machine is sound. Faults such as
    ``"unbalance"`` keep their names, and an unknown condition is ``None``.

    Parameters
    ----------
    dataset : str or bearing_datasets.Dataset
        Such as ``"paderborn"``.
    root : path, optional
        The folder in which it was built. By default that package's own setting.
    labels : str or list of str, optional
        The conditions to keep. By default all.
    **filters
        A value or a list for any column of the set's metadata, such as ``speed_rpm=900`` or
        ``channel="DE"``. By default only vibration is read; ``quantity=`` chooses another.

    Returns
    -------
    list of Recording
        With the speed, the unit, the bearing's orders and the running time in seconds, where the
        set has them.
    """
    try:
        import bearing_datasets
    except ImportError:
        raise ImportError('This needs another package: pip install "skfd[datasets]".') from None
    if isinstance(dataset, str):
        dataset = bearing_datasets.open(dataset, root)
    signals = dataset.metadata()
    signals = signals.assign(**{k: v for k, v in _DEFAULTS.items() if k not in signals})
    if unknown := sorted(set(filters) - set(signals)):
        raise ValueError(f"{dataset.name} has no column {unknown[0]!r}: it has {list(signals)}.")
    signals["labels"] = _labels(signals)
    chosen = select(signals, **filters)
    if labels is not None:
        chosen = select(chosen.dropna(subset="labels"), labels=labels)
    if not {"quantity", "channel"} & set(filters):
        chosen = chosen[chosen["quantity"].isin(_VIBRATION)]
    if chosen.empty:
        offered = sorted(set(signals["quantity"]))
        raise ValueError(f"{dataset.name} holds no vibration. Pass quantity=, one of {offered}.")
    check_memory(8 * chosen["n_samples"].sum(), dataset.name, "Narrow it with labels= or a filter.")
    speeds = signals[(signals["quantity"] == "speed") & signals["unit"].isin(["rpm", "Hz"])]
    traces = dict(zip(speeds["recording_id"], speeds["signal_id"], strict=True))
    groups = chosen.groupby([c for c in _SHARED if c in chosen], sort=False, dropna=False)
    return [_recording(dataset, rows, traces) for _, rows in groups]


def _labels(signals: pd.DataFrame) -> pd.Series:
    """Return what each signal's own sensor position has wrong with it."""
    from bearing_datasets.schema import at_fault

    def label(sensor: str, kinds: str, places: str) -> str | None:
        names, where = kinds.split("+"), places.split("+")
        parts = []
        # If the faults cannot be matched to their locations, every location is left unknown.
        paired = where * len(names) if len(where) == 1 else where
        for i, name in enumerate(names):
            place = paired[i] if len(paired) == len(names) else "unknown"
            if name not in _BEARING_FAULTS or at_fault(pd.Series([sensor]), pd.Series([place]))[0]:
                parts.append(name)
            else:
                parts.append(f"{name} {'some' if 'unknown' in (sensor, place) else 'else'}where")
        return None if "unknown" in names else "+".join(parts).replace("rolling_element", "ball")

    keys = list(signals[["sensor_location", "fault_type", "fault_location"]].itertuples(False))
    known = {key: label(*key) for key in set(keys)}
    return pd.Series([known[key] for key in keys], signals.index, object)


def _recording(dataset: Any, rows: pd.DataFrame, traces: dict[str, str]) -> Recording:
    first = rows.iloc[0]
    # A sensitivity such as "100 mV/g" means that the samples are in volts.
    is_calibrated = rows["sensitivity"].str.contains("/").all()
    unit = first["sensitivity"].partition("/")[2] if is_calibrated else first["unit"]
    signal = [dataset.signal(i, unit=unit if is_calibrated else None) for i in rows["signal_id"]]
    rpm = abs(first["speed_rpm"]) if pd.notna(first.get("speed_rpm")) else None
    is_steady = rpm is not None and first.get("speed_profile", "constant") == "constant"
    if first["recording_id"] in traces and not is_steady:
        rpm = np.abs(dataset.signal(traces[first["recording_id"]], unit="rpm"))
    orders = {name: float(first[name]) for name in ORDER_FIELDS if pd.notna(first.get(name))}
    machine = [dataset.name, first.get("rig"), first.get("run_id"), first["sensor_location"]]
    return Recording(
        np.stack(signal) if signal[1:] else signal[0],
        first["fs"],
        rpm,
        Bearing(**orders) if {"bpfo", "bpfi"} <= set(orders) else None,
        first["labels"] if pd.notna(first["labels"]) else None,
        name=f"{first['recording_id']} {first['sensor_location']}",
        machine=" ".join(str(part) for part in machine if part is not None),
        time=first.get("time_s"),
        unit=None if unit == "unknown" else unit,
        channels=rows["channel"].tolist(),
    )
