"""The formats of analysers and data collectors, each through its own library."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import lvm_read
import numpy as np
import pyuff
import soundfile
from nptdms import TdmsFile

from skfd.io._columns import Column, check_size, typed_column

_TRUNCATED = "it is truncated: it holds fewer samples than it states. Copy or export it again."
_SPECTRUM = "it is a spectrum, not a waveform. Export the time signal."
_UNSTATED_SIZE = 2**31 - 2**12  # a recorder that streams writes this many bytes or more
_UFF_WAVEFORMS, _UFF_TIME = (0, 1), (0, 17)  # the codes for "unknown", and for time
_UFF_ERROR = 5e-6  # it writes the step with six digits
_LVM_ROUNDING = 5e-7  # seconds, where it writes the step with six decimals


def _refusal(problem: str) -> list[Column]:
    return [Column(np.zeros(0), problem=problem)]


def read_audio(path: Path) -> list[Column]:
    """Read every channel at the file's own rate."""
    with soundfile.SoundFile(path) as file:
        sizes = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
        if sizes and int(sizes[2]) < int(sizes[1]) < _UNSTATED_SIZE:
            return _refusal(_TRUNCATED)
        check_size(file.frames * file.channels)
        return [Column(row, step=(1 / file.samplerate, 0)) for row in file.read(always_2d=True).T]


def read_uff(path: Path) -> list[Column]:
    """Read the waveforms among a universal file's data sets of type 58."""
    check_size(path.stat().st_size / 4)
    file, columns = pyuff.UFF(str(path)), []
    for found in (file.read_sets(int(i)) for i in np.flatnonzero(file.get_set_types() == 58)):
        if found["func_type"] in _UFF_WAVEFORMS and found["abscissa_spec_data_type"] in _UFF_TIME:
            name, unit = (
                found[key].replace("NONE", "") for key in ("id1", "ordinate_axis_units_lab")
            )
            column = Column(found["data"][: found["num_pts"]], name, unit)
            column.problem = _TRUNCATED if len(column.values) < found["num_pts"] else None
            column.step = found["abscissa_inc"] or np.inf, _UFF_ERROR
            columns += (
                [column] if found["abscissa_spacing"] else [Column(found["x"], "time"), column]
            )
    if 58 not in file.get_set_types():
        raise ValueError("no whole data set of type 58")
    if not path.read_bytes().rstrip().endswith(b" -1"):  # which closes every data set
        return _refusal(_TRUNCATED)
    return columns or _refusal(_SPECTRUM)


def read_tdms(path: Path) -> list[Column]:
    """Read every numeric channel of a LabVIEW file, scaled."""
    columns = []
    with TdmsFile.open(path) as file:
        if file.file_status.incomplete_final_segment:
            return _refusal(_TRUNCATED)
        channels = [channel for group in file.groups() for channel in group.channels()]
        check_size(sum(map(len, channels)))
        for channel in filter(len, channels):
            facts, column = channel.properties, typed_column(channel[:], channel.name)
            if column is not None:
                column.unit = column.unit or str(facts.get("unit_string", ""))
                column.group = channel.group_name
                # LabVIEW writes a step of 1 where it knows none.
                column.step = (step, 0) if (step := facts.get("wf_increment", 1)) != 1 else None
                columns.append(column)
    return columns


def read_lvm(path: Path) -> list[Column]:
    """Read a LabVIEW measurement file. Segments are joined where their times follow on."""
    check_size(path.stat().st_size / 2)
    # lvm_read.read would unpickle a file that lies beside this one.
    file = lvm_read.read_str(path.read_text("utf-8", errors="replace"))
    runs: list[list[dict[str, Any]]] = []
    for segment in (file[number] for number in range(file["Segments"])):
        if not (runs and _follows(segment, runs[-1][-1])):
            runs.append([])
        runs[-1].append(segment)
    columns = []
    for number, run in enumerate(runs):
        first, group = run[0], f"segment {number}" if runs[1:] else ""
        if first.get("X_Dimension", ["Time"])[0] == "Frequency":
            return _refusal(_SPECTRUM)
        names = [name for name in first["Channel names"] if name != "Comment"]
        data = np.concatenate([segment["data"][:, : len(names)] for segment in run])
        places = np.flatnonzero(~np.isnan(first["Delta_X"])).tolist()  # of the channels' facts
        for name, values in zip(names, data.T, strict=True):
            if name == "X_Value":
                columns.append(Column(values, "time", "s", group))
                continue
            place = places.pop(0)
            step, units = first["Delta_X"][place], first.get("Y_Unit_Label")
            error = _LVM_ROUNDING / step if round(step, 6) == step else 0
            stated = None if step == 1 else (step, error)
            columns.append(Column(values, name, units[place] if units else "", group, stated))
    return columns


def _follows(segment: dict[str, Any], before: dict[str, Any]) -> bool:
    length = len(before["data"]) * before["Delta_X"][0]
    gap = segment["X0"][0] - before["X0"][0] - length
    slack = len(before["data"]) * _LVM_ROUNDING
    return segment["Channel names"] == before["Channel names"] and abs(gap) <= slack
