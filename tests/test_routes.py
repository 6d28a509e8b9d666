"""Many files at once: what their paths say, and the tables that come of them."""

import os
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from skfd import BearingDiagnoser, diagnose_files, make_windows, monitor_files, read_recordings
from skfd.io._names import time_and_machine
from skfd.routes import _work
from tests.helpers import save_recording, textbook


@pytest.fixture
def plant(tmp_path):
    """A pump whose outer race fails in its seventh month, and a sound fan that is unlike it."""
    for month in range(1, 10):
        pump = textbook("outer" if month > 6 else "normal", seed=month)
        save_recording(tmp_path / f"plant/pump/2026-{month:02}-01.npz", pump)
        fan = textbook("normal", rpm=1490, fs=20_000, seconds=1 + month / 9, seed=month)
        save_recording(tmp_path / f"plant/fan_2026{month:02}01_0930.wav", fan, n_channels=2)
    return tmp_path / "plant"


@pytest.mark.parametrize(
    ("path", "time", "machine"),
    [
        ("pump1/2026-03-01.csv", "2026-03-01", "pump1"),
        ("plant/fan_DE_20260301T091500.csv.gz", "2026-03-01 09:15", "plant/fan_DE"),
        ("2026-03-01/pump 7.wav", "2026-03-01", "pump 7"),
        ("test2/2004.02.12.10.32.39", "2004-02-12 10:32:39", "test2"),
        ("b1/acc_00012.csv", None, "b1/acc"),
        ("plant/pump1.csv", None, "plant"),
        ("plant/serial_20269999_a.csv", None, "plant"),
    ],
)
def test_a_path_gives_the_time_and_the_machine(path, time, machine):
    assert time_and_machine(path, None) == (time and datetime.fromisoformat(time), machine)


def test_a_folder_and_a_pattern_are_read_in_natural_order(tmp_path):
    for number in 10, 2, 1:
        save_recording(tmp_path / f"pump [a]/run_{number}.csv", textbook("normal", seconds=0.1))
    (tmp_path / "pump [a]/notes.pdf").write_text("no recording")
    (tmp_path / "pump [a]/list.csv").write_text("path\nrun_1.csv")
    for files in tmp_path / "pump [a]", f"{tmp_path}/*/run_*.csv":
        names = [r.name for r in read_recordings(files)]
        assert names == [f"pump [a]/run_{number}.csv" for number in (1, 2, 10)]


def test_a_recording_that_names_its_file_is_no_manifest(tmp_path):
    rows = ["File,C:\\data\\a.dat", "x", *map(str, textbook("normal").signal)]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert read_recordings(tmp_path / "a.csv", fs=12_000)[0].duration == 2


def test_a_column_of_file_names_makes_a_manifest_only_if_it_lists_others(tmp_path):
    signal = textbook("normal").signal
    pd.DataFrame({"file": "97", "x": signal}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"file": "b.csv", "x": signal}).to_csv(tmp_path / "b.csv", index=False)
    for name in "a.csv", "b.csv":
        assert read_recordings(tmp_path / name, fs=12_000, channel="x")[0].duration == 2
    np.savetxt(tmp_path / "97", signal)
    (tmp_path / "c.csv").write_text("file,fs\n97,6000")
    assert read_recordings(tmp_path / "c.csv")[0].duration == 4


def test_a_mixed_route_is_diagnosed_past_its_bad_files(plant):
    (plant / "pump/2026-10-01.npz").write_text("broken")
    listed = sorted(plant.rglob("*.*"))
    manifest = pd.DataFrame({"path": [*listed, plant / "gone.csv", listed[0]]})
    manifest["rpm"] = ["1480"] * (len(manifest) - 1) + ["fast"]
    manifest.to_excel(plant / "route.xlsx", index=False)
    table = diagnose_files(plant / "route.xlsx")
    assert table["fault"].tolist() == ["normal"] * 15 + ["outer"] * 3 + ["uncertain"] * 3
    assert table["status"].tolist() == ["ok"] * 15 + ["alert"] * 3 + ["no data"] * 3
    for error, cause in zip(table["error"][18:], ["damaged", "No such", "'fast'"], strict=True):
        assert cause in error


def test_files_are_compared_with_their_own_machine_only(plant):
    save_recording(plant / "pump/2026-10-01.npz", textbook("normal"), gain=30)
    save_recording(plant / "mill/2026-10-01.npz", textbook("normal"), gain=30)
    codes = diagnose_files(plant, rpm=1500).set_index("name")["code"]
    assert (codes["plant/pump/2026-10-01.npz"], codes["plant/mill/2026-10-01.npz"]) == (
        "too_loud",
        "",
    )


def test_a_fitted_model_names_the_faults(plant):
    X, _ = make_windows(textbook("normal"), duration=0.5)
    model = BearingDiagnoser(label_map={"OR": "outer"}, max_epochs=1).fit(None, None, X_target=X)
    last = diagnose_files(plant / "pump", model=model, rpm=1500).iloc[-1]
    assert (last["fault"], last["status"]) == ("OR", "alert")
    assert "outer race" in last["action"]


@pytest.mark.parametrize("processes", [False, True])
def test_each_machine_is_monitored_against_its_first_files(plant, processes, monkeypatch):
    monkeypatch.setattr(_work, "_FEWEST_FOR_PROCESSES", 1 if processes else 100)
    table = monitor_files(plant, rpm=1500, n_jobs=2).set_index("machine")
    assert set(table.loc["plant/fan", "status"]) == {"ok"}
    pump = table.loc["plant/pump"]
    assert pump["baseline"].tolist() == [True] * 4 + [False] * 5
    assert (pump["status"] != "ok").tolist() == [False] * 6 + [True] * 3
    assert (pump["fault"].iloc[-1], pump["time"].iloc[-1]) == ("outer", datetime(2026, 9, 1))


def test_a_repair_starts_a_new_baseline(plant):
    for month in 10, 11, 12:
        save_recording(plant / f"pump/2026-{month}-01.npz", textbook("normal", seed=month), gain=9)
    manifest = pd.DataFrame({"path": sorted(plant.glob("pump/*"))})
    assert monitor_files(manifest, rpm=1500)["status"].iloc[-1] != "ok"
    manifest["baseline"] = ["yes"] * 2 + [None] * 7 + ["new", None, None]
    table = monitor_files(manifest[::-1], rpm=1500)[::-1]
    assert np.flatnonzero(table["baseline"]).tolist() == [0, 1, 9]
    assert np.flatnonzero(table["status"] != "ok").tolist() == [6, 7, 8]


def test_what_cannot_be_placed_or_compared_is_never_ok(tmp_path):
    for name in "a/01-02-2026", "a/02-01-2026", "b/2026-01-01", "b/2026-02-01", "b/x", "c/only":
        save_recording(tmp_path / f"{name}.npz", textbook("normal"))
    table = monitor_files(tmp_path)
    assert table["status"].tolist() == ["no data"] * 2 + ["ok"] * 2 + ["no data"] * 2
    assert "time_format=" in table["error"][0] and "no time" in table["error"][4]
    assert "only recording" in table["reason"][5]
    table = monitor_files(tmp_path / "a", time_format="%d-%m-%Y")
    assert table["time"].tolist() == [datetime(2026, 2, 1), datetime(2026, 1, 2)]


@pytest.mark.parametrize("call", [diagnose_files, monitor_files])
def test_only_new_and_changed_files_are_read_again(plant, tmp_path, call, monkeypatch):
    first = call(plant, rpm=1500, cache=tmp_path / "cache")
    read, original = [], _work.read_recording
    monkeypatch.setattr(_work, "read_recording", lambda p, **k: read.append(p) or original(p, **k))
    pd.testing.assert_frame_equal(call(plant, rpm=1500, cache=tmp_path / "cache"), first)
    assert read == []
    changed = plant / "pump/2026-05-01.npz"
    stamp = changed.stat().st_mtime_ns
    save_recording(changed, textbook("normal", seed=99))
    os.utime(changed, ns=(stamp, stamp + 1))
    call(plant, rpm=1500, cache=tmp_path / "cache")
    assert read == [str(changed)]
    call(plant, rpm=1480, cache=tmp_path / "cache")
    assert len(set(read)) == 18
