import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.io import savemat

from skfd import Bearing, read_recording, read_recordings

FS = 12_000
SIGNAL = np.random.default_rng(0).normal(size=(2, 600)).round(5)
TIME = np.arange(600) / FS


def lines(*columns, sep=",", digits=8):
    cell = lambda v: v if isinstance(v, str) else f"{v:.{digits}f}"  # noqa: E731
    return [sep.join(map(cell, row)) for row in zip(*columns, strict=True)]


BODY = lines(TIME, *SIGNAL)
GERMAN = [line.replace(",", ";").replace(".", ",") for line in BODY]
STAMPS = pd.Timestamp("2024-01-31 23:59:59.99") + pd.to_timedelta(TIME, "s")
TABLES = {
    "clean": ["time,x,y", *BODY],
    "no header": BODY,
    "semicolons": ["Zeit [s];x;y", *GERMAN],
    "quoted decimal commas": ['"' + line.replace(";", '","') + '"' for line in ["t;x;y", *GERMAN]],
    "tabs": ["TIME\tX\tY", *lines(TIME, *SIGNAL, sep="\t")],
    "spaces": [
        "# time (s) x (g) y (g)",
        *("  " + line for line in lines(TIME, *SIGNAL, sep="   ")),
    ],
    "spaces and decimal commas": [line.replace(";", " ") for line in GERMAN],
    "comma and space": ["time, x, y", *lines(TIME, *SIGNAL, sep=", ")],
    "titles": ["Pump 7, drive end", "Rate,12000", "2024-02-01", "", "time,x,y", *BODY],
    "title without header": ["Exported by a logger", *BODY],
    "units row": ["time,x,y", "ms,g,g", *lines(TIME * 1000, *SIGNAL)],
    "microseconds": ["time_us,x,y", *lines(TIME * 1e6, *SIGNAL, digits=5)],
    "empty rows": ["", "time,x,y", ",,", *BODY[:9], "", ",,", *BODY[9:], "", ""],
    "trailing separators": [line + ",," for line in ["time,x,y", *BODY]],
    "summary cells": ["time,x,y,,RMS", BODY[0] + ",,0.98", BODY[1] + ",peak,3.1", *BODY[2:]],
    "footer": ["time,x,y", *BODY, "Mean,0.01,0.02", "End of data"],
    "time last": ["x,y,Time (s)", *lines(*SIGNAL, TIME)],
    "row counter": [",time,x,y", *(f"{i},{line}" for i, line in enumerate(BODY))],
    "text column": ["time,x,y,state", *(line + ",running" for line in BODY)],
    "timestamps over midnight": [
        "stamp,x,y",
        *lines(STAMPS.strftime("%d/%m/%Y %H:%M:%S.%f"), *SIGNAL),
    ],
    "a title with a unit in it": ["After 30 min,in the US,ms", "time,x,y", *BODY],
    "a date above": ["12.03.2024 10:15", *BODY],
    "settings parted by spaces": [
        "Date: today",
        "Rate 12000 Hz now",
        *lines(TIME, *SIGNAL, sep=" "),
    ],
    "hours": ["Time (h),x,y", *lines(TIME / 3600, *SIGNAL, digits=14)],
    "timedeltas": [",x,y", *lines(pd.to_timedelta(TIME, "s").astype(str), *SIGNAL)],
    "a rule under the header": ["time x y", "---- - -", *lines(TIME, *SIGNAL, sep=" ")],
    "words with spaces": ["place,time,x,y", *(f"drive end,{line}" for line in BODY)],
    "one named line per channel": [
        ",".join([name, *lines(row)]) for name, row in zip("txy", [TIME, *SIGNAL], strict=True)
    ],
    "rounded times": ["time,x,y", *lines([f"{t:.4f}" for t in TIME], *SIGNAL)],
}


def write(folder, rows, name="signal.csv", **options):
    (folder / name).write_text("\n".join(rows), **options)
    return folder / name


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_a_table_gives_the_same_signal(tmp_path, form):
    recording = read_recording(write(tmp_path, TABLES[form]))
    assert_allclose(recording.signal, SIGNAL)
    assert recording.fs == FS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_windows_files_without_an_extension(tmp_path, encoding):
    rows = ["Zeit [µs];x [m/s²];y", *lines(TIME * 1e6, *SIGNAL, sep=";")]
    recording = read_recording(write(tmp_path, rows, "EXPORT", encoding=encoding, newline="\r\n"))
    assert (recording.fs, recording.name) == (FS, "EXPORT")


@pytest.mark.parametrize(
    "header",
    [[], ["accel"], ["Pump 7", "accel", "g"], ["Rate 12000 Hz"], ["Pump at full load when cold"]],
)
@pytest.mark.parametrize("decimal", ".,")
def test_a_single_column(tmp_path, header, decimal):
    rows = [*header, *(line.replace(".", decimal) for line in lines(SIGNAL[0]))]
    assert_allclose(read_recording(write(tmp_path, rows), fs=FS).signal, SIGNAL[0])


@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_writes_by_default(tmp_path, index):
    counts = (np.r_[SIGNAL, -SIGNAL[:1]] * 1000).astype(int)
    pd.DataFrame(counts.T).to_csv(tmp_path / "a.csv", index=index)
    assert_allclose(read_recording(tmp_path / "a.csv", fs=FS).signal, counts)


def test_one_line_per_channel(tmp_path):
    np.savetxt(tmp_path / "a.txt", SIGNAL)
    assert_allclose(read_recording(tmp_path / "a.txt", fs=FS).signal, SIGNAL)


@pytest.mark.parametrize(("channel", "expected"), [(0, 0), ("Y", 1), (["y", 0], [1, 0])])
def test_choosing_channels(tmp_path, channel, expected):
    assert_allclose(
        read_recording(write(tmp_path, TABLES["clean"]), channel=channel).signal, SIGNAL[expected]
    )


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["time,x,y", *BODY[:300], *BODY[301:]], {}, "gap.*sample 300"),
        (lines(np.delete(np.arange(601), 300) / 1000, SIGNAL[0] * 1000, digits=3), {}, "gap"),
        ([*BODY[:300], *BODY[:300]], {}, "gap"),
        (BODY, {"fs": 48_000}, "contradicts"),
        (["time,x,y", *BODY[:5], f"{TIME[5]},,1", *BODY[6:]], {}, "line 7.*missing.*'x'"),
        (["time,x,y", "0,,1", *BODY[1:]], {}, "line 2.*missing"),
        (["time,x,y", "0,ERR,1", *BODY[1:]], {}, "line 2.*'ERR'"),
        (["time,x,y", "ERR,1,1", *BODY[1:]], {}, "line 2.*'ERR'"),
        ([*BODY, "about 0.05,1,1"], {}, "line 601.*'about 0.05'"),
        (["x", "NaN", *lines(SIGNAL[0])], {"fs": FS}, "line 2.*missing"),
        (["x", *lines(SIGNAL[0, :9]), '""', *lines(SIGNAL[0])], {"fs": FS}, "line 11.*missing"),
        (["time,x,y", *BODY, "0.05,1"], {}, "line 602.*missing"),
        (lines(*SIGNAL), {}, "Pass fs="),
        (lines(TIME * 1000, *SIGNAL), {}, "time_unit="),
        (["512,498", "507,501", "499,520", "505,511"], {"fs": FS}, "decimal="),
        ([line.replace(".", ",") for line in BODY], {"fs": FS}, "columns or decimals"),
        (TABLES["clean"], {"channel": "z"}, "'x'.*'y'"),
        (TABLES["clean"], {"channel": "time"}, "'x'.*'y'"),
        (["Time (days),x,y", *BODY], {}, "unknown unit 'days'"),
        (["n,x", *lines(np.delete(np.arange(601), 9), SIGNAL[0])], {"fs": FS}, "counter jumps"),
        (["time,x,y", *lines(TIME)], {"fs": FS}, "no samples"),
        (["temp", *lines(SIGNAL[0])], {"fs": FS}, "channel="),
        (["only", "words"], {}, "no table"),
        ([], {}, "no table"),
    ],
)
def test_nothing_is_silently_misread(tmp_path, rows, options, message):
    with pytest.raises(ValueError, match=f"signal.csv.*{message}"):
        read_recording(write(tmp_path, rows), **options)


def test_utf16_is_named_and_then_read(tmp_path):
    path = write(tmp_path, TABLES["tabs"], encoding="utf-16")
    with pytest.raises(ValueError, match="encoding='utf-16'"):
        read_recording(path)
    assert_allclose(read_recording(path, encoding="utf-16").signal, SIGNAL)


@pytest.mark.parametrize(
    "variables",
    [
        {"anything": SIGNAL.T, "Fs": FS, "note": "a long text that is no signal"},
        {"rig": {"data": {"acc": SIGNAL}, "sample_rate": FS, "rate": 25}},
        {"t": TIME, "acc": SIGNAL.T},
        {"table": np.c_[TIME, SIGNAL.T]},
    ],
)
def test_mat_files(tmp_path, variables):
    savemat(tmp_path / "a.MAT", variables, appendmat=False)
    recording = read_recording(tmp_path / "a.MAT")
    assert_allclose(recording.signal, SIGNAL)
    assert recording.fs == FS


def test_mat_73_and_ambiguity(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["rig/de"], file["rig/fe"], file["fs"] = SIGNAL[:1], SIGNAL[1:], [[FS]]
        file["note"] = np.arange(40, dtype=np.uint16)
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    with pytest.raises(
        ValueError, match=r"'rig.de'.*'rig.fe' \(600 samples\)\. Choose with channel="
    ):
        read_recording(tmp_path / "a.mat")
    assert_allclose(read_recording(tmp_path / "a.mat", channel="fe").signal, SIGNAL[1])


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_audio_keeps_its_rate_and_channels(tmp_path, name):
    soundfile.write(tmp_path / name, SIGNAL.T / 8, 51_200, subtype="PCM_24")
    recording = read_recording(tmp_path / name)
    assert_allclose(recording.signal, SIGNAL / 8, atol=1e-6)
    assert recording.fs == 51_200
    with pytest.raises(ValueError, match="contradicts"):
        read_recording(tmp_path / name, fs=FS)


def test_npy(tmp_path):
    np.save(tmp_path / "a.npy", SIGNAL.T)
    assert_allclose(read_recording(tmp_path / "a.npy", fs=FS).signal, SIGNAL)


@pytest.mark.parametrize(
    "name",
    [f"a.{kind}" for kind in ["mat", "wav", "npy", "npz", "xlsx", "parquet", "tdms", "uff", "lvm"]],
)
@pytest.mark.parametrize("content", [b"", b"not what it claims to be" * 20])
def test_damaged_binary_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        read_recording(tmp_path / name, fs=FS)


@pytest.mark.parametrize(
    "manifest",
    [
        ["path,rpm,bearing,label,machine,time", "signal.csv,1797.5,6205,ok,007,2024-02-01 14:30"],
        [
            "Survey",
            "",
            "File;RPM;Bearing;Label;Machine;Time;",
            ";;",
            r".\signal.csv;1797,5;3,58 5,42;ok;007;2024-02-01T14:30;",
        ],
        [
            "path,rpm,bpfo,bpfi,label,machine,time,notes",
            'signal.csv,1797.5,3.58,5.42,ok,007,2024-02-01 14:30,"a,\nb"',
        ],
    ],
)
def test_manifests(tmp_path, manifest):
    write(tmp_path, BODY)
    (recording,) = read_recordings(
        write(tmp_path, manifest, "files.csv"), bearings={6205: Bearing(3.58, 5.42)}
    )
    facts = recording.rpm, recording.bearing, recording.label, recording.machine, recording.time
    assert facts == (1797.5, Bearing(3.58, 5.42), "ok", "007", pd.Timestamp("2024-02-01 14:30"))


def test_a_dataframe_manifest_with_gaps_and_defaults(tmp_path):
    path = write(tmp_path, BODY)
    table = pd.DataFrame({"path": [path, path], "rpm": [900, None], "label": ["ok", None]})
    assert [(r.rpm, r.label) for r in read_recordings(table, rpm=1200)] == [
        (900, "ok"),
        (1200, None),
    ]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("time", "01/02/2024", "time_format="),
        ("rpm", '"1,797"', "thousands"),
        ("bearing", "6205", "bearings="),
    ],
)
def test_ambiguous_manifest_cells(tmp_path, column, cell, message):
    with pytest.raises(ValueError, match=f"row 2.*{message}"):
        read_recordings(write(tmp_path, [f"path,{column}", f"signal.csv,{cell}"], "files.csv"))


@pytest.mark.parametrize(
    "form", ["clean", "semicolons", "spaces", "titles", "footer", "empty rows"]
)
def test_large_files_are_read_alike(tmp_path, form, monkeypatch):
    for name, value in {"_LARGE": 0, "_END": 4000, "_FEWEST_LINES": 50}.items():
        monkeypatch.setattr(f"skfd.io._text.{name}", value)
    assert_allclose(read_recording(write(tmp_path, TABLES[form])).signal, SIGNAL)
    rows = [*TABLES[form][:300], "ERR", *TABLES[form][300:]]
    with pytest.raises(ValueError, match="line 301"):
        read_recording(write(tmp_path, rows))
