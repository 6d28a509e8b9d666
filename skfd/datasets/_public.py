"""Fetchers for three public bearing data sets."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from numpy.typing import NDArray
from scipy.io import loadmat

from skfd.datasets._download import DataHome, fetch_file, read_registry, select
from skfd.recordings import Bearing, Recording
from skfd.utils import check_choice

Texts = str | Iterable[str] | None
Numbers = int | Iterable[int] | None

_BEARING_6205 = Bearing(3.5848, 5.4152, 2.3568, 0.3983)
_BEARING_6203 = Bearing(3.0530, 4.9469, 1.9937, 0.3817)
_BEARING_UESTC = Bearing(3.1, 4.9, 2.1, 0.3875)
_CWRU_SENSORS = {"drive": "DE", "fan": "FE", "base": "BA"}
_HIT_RIGS = {"SpectraQuest MFS dataset": "mfs", "Self-built dataset": "self_built"}
_LABELS = {"N": "normal", "I": "inner", "O": "outer", "B": "ball"}


def fetch_cwru(
    *,
    labels: Texts = None,
    load: Numbers = None,
    rpm: Numbers = None,
    size: Numbers = None,
    position: Texts = None,
    end: Texts = "drive",
    fs: Numbers = 12_000,
    files: Numbers = None,
    sensor: str | None = None,
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> list[Recording]:
    """Load the Case Western Reserve University bearing recordings.

    Credit: CWRU Bearing Data Center. The data is public and states no licence.

    Each filter takes one value or several, and ``None`` means all. Healthy files
    pass the filters that describe a fault. They are sampled at 48 kHz beside faults
    at 12 kHz, so give :func:`~skfd.make_windows` an ``fs``.

    Parameters
    ----------
    labels : {"normal", "inner", "outer", "ball"} or list, optional
        Conditions.
    load : {0, 1, 2, 3} or list, optional
        Motor load in horsepower.
    rpm : {1797, 1772, 1750, 1730} or list, optional
        The speeds of those loads.
    size : {7, 14, 21, 28} or list, optional
        Fault diameter in mils. The 28-mil faults are in another maker's bearing, for
        which the 6205's orders are an approximation.
    position : {"3:00", "6:00", "12:00"} or list, optional
        Position of an outer-race fault. The load zone is at 6:00.
    end : {"drive", "fan"} or list, default="drive"
        The end of the motor that holds the faulty bearing.
    fs : {12000, 48000} or list, default=12000
        Rate of the fault files.
    files : int or list, optional
        File numbers. They override ``end`` and ``fs``.
    sensor : {"drive", "fan", "base"}, optional
        The accelerometer to read. By default the one at the faulty bearing.
    data_home : path, optional
        The data folder. By default ``SKFD_DATA``, or else the user's cache folder.
    download_if_missing : bool, default=True
        If False, a missing file raises an error.

    Returns
    -------
    list of Recording
        Named by file, such as ``"105.mat"``.
    """
    check_choice(sensor, "sensor", [None, *_CWRU_SENSORS])
    registry = read_registry("cwru")
    registry = registry.assign(
        files=registry["file"].str.removesuffix(".mat").astype(int),
        rate=registry["fs"],
        fs=registry["fs"].where(registry["label"] != "normal"),
    ).rename(columns={"load_hp": "load", "size_mils": "size", "clock_position": "position"})
    if files is not None:
        end = fs = None
    rows = select(
        registry, label=labels, load=load, rpm=rpm, size=size, position=position,
        end=end, fs=fs, files=files,
    )  # fmt: skip
    healthy_end = "fan" if set(rows["end"].dropna()) == {"fan"} or end == "fan" else "drive"
    recordings = []
    for row in rows.fillna({"end": healthy_end}).to_dict("records"):
        name = row["file"]
        path = fetch_file("cwru", name, name, row["sha256"], data_home, download_if_missing)
        signal = _read_cwru(path, row["files"], sensor or row["end"])
        bearing = _BEARING_6203 if row["end"] == "fan" else _BEARING_6205
        recordings.append(
            Recording(signal, row["rate"], row["rpm"], bearing, row["label"], name, "cwru")
        )
    return recordings


def _read_cwru(path: Path, number: int, sensor: str) -> NDArray[Any]:
    variables = loadmat(path)
    suffix = f"_{_CWRU_SENSORS[sensor]}_time"
    # Some files also hold another file's variables, and some only hold misnumbered ones.
    own = f"X{number:03d}{suffix}"
    names = [own] if own in variables else [name for name in variables if name.endswith(suffix)]
    if len(names) != 1:
        raise ValueError(f"{path.name} has no {sensor!r} sensor. Choose another, or other files.")
    return variables[names[0]].ravel()


def fetch_hit_sm(
    *,
    rig: Texts = None,
    labels: Texts = None,
    rpm: Numbers = None,
    size: Numbers = None,
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> list[Recording]:
    """Load the Harbin Institute of Technology (HIT-SM) bearing recordings.

    Credit: Wang et al., Measurement Science and Technology 33:105109 (2022). The data
    is free for anyone to use.

    The rate is 51.2 kHz. Amplitude scales are unrelated from file to file, so
    amplitude means nothing here. Each filter takes one value or several.

    Parameters
    ----------
    rig : {"mfs", "self_built"} or list, optional
        The SpectraQuest simulator or the institute's own rig.
    labels : {"normal", "inner", "outer"} or list, optional
        Conditions.
    rpm : {600, 900, 1200} or list, optional
        Shaft speeds.
    size : {2, 5, 8} or list, optional
        Degrees that the fault spans. Healthy files pass this filter.
    data_home : path, optional
        The data folder. By default ``SKFD_DATA``, or else the user's cache folder.
    download_if_missing : bool, default=True
        If False, a missing file raises an error.

    Returns
    -------
    list of Recording
        Named by file, such as ``"IR2_600.mat"``, with the rig as ``machine``.
    """
    registry = read_registry("hit_sm")
    parts = registry["path"].str.extract(r"(.+)/((\w)[A-Za-z]+(\d)?_(\d+)\.mat)")
    registry = registry.assign(
        rig=parts[0].map(_HIT_RIGS),
        name=parts[1],
        label=parts[2].map(_LABELS),
        size=parts[3].astype("Int64"),
        rpm=parts[4].astype(int),
    )
    recordings = []
    for row in select(registry, rig=rig, label=labels, rpm=rpm, size=size).to_dict("records"):
        remote = row["path"]
        path = fetch_file("hit_sm", remote, remote, row["sha256"], data_home, download_if_missing)
        (column,) = (v for name, v in loadmat(path).items() if not name.startswith("__"))
        facts = row["rpm"], _BEARING_6205, row["label"], row["name"], row["rig"]
        recordings.append(Recording(column.ravel(), 51_200, *facts))
    return recordings


def fetch_uestc(
    *,
    labels: Texts = None,
    rpm: Numbers = None,
    part: Numbers = 1,
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> list[Recording]:
    """Load the UESTC bearing recordings.

    Credit: Liu et al., doi 10.1109/JSEN.2025.3635217. The data is open, and its
    authors require that citation.

    The rate is 20 kHz. The bearing's geometry is unpublished, so its orders are an
    estimate, and the lines lie up to 5% from them. Each filter takes one value or several.

    Parameters
    ----------
    labels : {"normal", "inner", "outer", "ball"} or list, optional
        Conditions.
    rpm : {800, 1000, 1200, 1400} or list, optional
        Shaft speeds.
    part : {1, 2, 3, 4, 5}, list or None, default=1
        Which of each condition's five consecutive files to load. ``None`` means all.
    data_home : path, optional
        The data folder. By default ``SKFD_DATA``, or else the user's cache folder.
    download_if_missing : bool, default=True
        If False, a missing file raises an error.

    Returns
    -------
    list of Recording
        Named by file, such as ``"I_800_1.mat"``.
    """
    registry = read_registry("uestc")
    parts = registry["path"].str.extract(r"/(\w)_(\d+)_(\d)\.mat")
    registry = registry.assign(
        label=parts[0].map(_LABELS), rpm=parts[1].astype(int), part=parts[2].astype(int)
    )
    recordings = []
    for row in select(registry, label=labels, rpm=rpm, part=part).to_dict("records"):
        name = PurePosixPath(row["path"]).name
        path = fetch_file("uestc", row["path"], name, row["sha256"], data_home, download_if_missing)
        variables = loadmat(path)
        facts = row["rpm"], _BEARING_UESTC, row["label"], name, "uestc"
        rate = float(variables["SampleFrequency"].item())
        recordings.append(Recording(variables["Data"].ravel(), rate, *facts))
    return recordings
