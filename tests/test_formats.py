"""Files that each format's own library writes."""

import gzip
import pickle

import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
import soundfile
from numpy.testing import assert_allclose
from scipy.io import savemat

from skfd import read_recording

FS = 25_600
SIGNAL = np.random.default_rng(0).normal(size=(2, 600)).round(4)
TABLE = pd.DataFrame({"Time (s)": np.arange(600) / FS, "x (g)": SIGNAL[0], "y (g)": SIGNAL[1]})


def write_uff(path, binary=0, kind=1):
    sets = [
        pyuff.prepare_58(
            binary=binary, func_type=kind, id1=name, rsp_node=1, rsp_dir=1, ref_node=1, ref_dir=1,
            data=row, x=np.arange(600) / FS, abscissa_spacing=1, abscissa_spec_data_type=17,
            ordinate_spec_data_type=12, orddenom_spec_data_type=0, ordinate_axis_units_lab="g",
        )
        for name, row in zip("xy", SIGNAL, strict=True)
    ]  # fmt: skip
    pyuff.UFF(str(path)).write_sets(sets, mode="add")


def write_tdms(path):
    facts = {"wf_increment": 1 / FS, "unit_string": "g"}
    channels = [nptdms.ChannelObject("run", n, r, facts) for n, r in zip("xy", SIGNAL, strict=True)]
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment(channels)


def write_lvm(path, step=f"{1 / FS:E}"):
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "X_Columns\tNo", "***End_of_Header***\t"]
    for first in 0, 300:  # LabVIEW gives each block a header of its own
        lines += ["\t", "Channels\t2\t\t", "Y_Unit_Label\tg\tg\t"]
        lines += [f"X0\t{first / FS}\t{first / FS}\t", f"Delta_X\t{step}\t{step}\t"]
        lines += ["***End_of_Header***\t\t\t", "X_Value\tx\ty\tComment"]
        lines += [f"\t{x}\t{y}" for x, y in SIGNAL.T[first : first + 300]]
    path.write_text("\n".join(lines))


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"setting": ["rpm"], "value": [1480]}).to_excel(book, sheet_name="Info")
        TABLE.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)


def write_stamped_parquet(path):
    index = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(TABLE["Time (s)"], "s")
    TABLE.iloc[:, 1:].set_axis(pd.Index(index, name="when")).to_parquet(path)


WRITERS = {
    "text.uff": write_uff,
    "binary.unv": lambda path: write_uff(path, binary=1),
    "a.tdms": write_tdms,
    "a.lvm": write_lvm,
    "a.xlsx": write_workbook,
    "a.parquet": TABLE.to_parquet,
    "stamped.parquet": write_stamped_parquet,
    **dict.fromkeys(["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zip"], TABLE.to_csv),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_recording(tmp_path, name):
    WRITERS[name](tmp_path / name)
    recording = read_recording(tmp_path / name)
    assert_allclose(recording.signal, SIGNAL)
    assert (recording.fs, recording.channels, recording.unit) == (FS, ("x", "y"), "g")


@pytest.mark.parametrize("name", [n for n in WRITERS if n != "a.lvm"] + ["a.wav", "a.aiff"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS.get(name, lambda path: soundfile.write(path, SIGNAL.T / 8, FS))(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(ValueError, match="truncated|damaged"):
        read_recording(path)


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_variables_beside_the_signal(tmp_path, name):
    variables = {"acc": SIGNAL, "fs": FS, "RPM": 1480, "f": np.arange(301) * FS / 600}
    savemat(tmp_path / "a.mat", variables), np.savez(tmp_path / "a.npz", **variables)
    recording = read_recording(tmp_path / name)
    assert_allclose(recording.signal, SIGNAL)
    assert (recording.fs, recording.rpm) == (FS, 1480)


def test_two_sheets_are_never_joined_unasked(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="pump", index=False)
        (TABLE * [2, -1, -1]).to_excel(book, sheet_name="fan", index=False)
    with pytest.raises(ValueError, match="'pump.x \\(g\\)'.*channel="):
        read_recording(tmp_path / "a.xlsx")
    fan = read_recording(tmp_path / "a.xlsx", channel="fan")
    assert_allclose(fan.signal, -SIGNAL)
    assert fan.fs == FS / 2


def test_a_spectrum_is_refused(tmp_path):
    write_uff(tmp_path / "a.uff", kind=9)
    with pytest.raises(ValueError, match="spectrum, not a waveform"):
        read_recording(tmp_path / "a.uff")


def test_a_rounded_step_asks_for_the_rate_and_a_pickle_beside_it_is_not_opened(tmp_path):
    write_lvm(tmp_path / "a.lvm", step="0.000039")
    (tmp_path / "a.lvm.pkl").write_bytes(pickle.dumps({}))
    with pytest.raises(ValueError, match="too coarse.*fs="):
        read_recording(tmp_path / "a.lvm")
    assert_allclose(read_recording(tmp_path / "a.lvm", fs=FS).signal, SIGNAL)


def test_a_container_limits_what_is_unpacked(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("200000000\n")
    monkeypatch.setattr("skfd.utils._checks._CONTAINER_LIMITS", [tmp_path / "memory.max"])
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0.5\n" * 10**7, 1))
    with pytest.raises(MemoryError, match="a.csv.gz.*GB.*shorter files"):
        read_recording(tmp_path / "a.csv.gz", fs=FS)
