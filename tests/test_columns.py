"""Which of a file's columns become the clock, the channels and the speed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skfd import read_recording

FS, N = 10_000, 5000
TIME = np.arange(N) / FS
X, Y, NOISE = np.random.default_rng(0).normal(size=(3, N)).round(5)
PULSES = 5.0 * (TIME * 25 % 1 < 0.1) + 0.02 * NOISE
NOT_VIBRATION = {
    "temp (C)": 20 + 0.01 * NOISE,
    "T1 [°C]": 20 + 0.01 * NOISE,
    "Motor load": 70 + NOISE,
    "I1 (A)": np.sin(314 * TIME),
    "revs": 25 * TIME,
    "odometer": 1000 + 3 * TIME,
    "cooling": 90 - TIME,
    "phase": 9000 * TIME % 360,
    "gain": np.full(N, 10),
    "mode": (TIME > 0.3) * 1,
    "CH2": PULSES,
    "Keyphasor": np.sin(157 * TIME),
    "Speed (%)": 80 + NOISE,
}


def save(folder, columns, **options):
    pd.DataFrame(columns).to_csv(folder / "a.csv", index=False, **options)
    return folder / "a.csv"


@pytest.mark.parametrize("name", NOT_VIBRATION)
def test_other_columns_are_neither_channel_nor_clock_and_keep_their_number(tmp_path, name):
    path = save(tmp_path, {"x": X, name: NOT_VIBRATION[name], "y": Y})
    with pytest.raises(ValueError, match="Pass fs="):
        read_recording(path)
    recording = read_recording(path, fs=123)
    assert (recording.channels, recording.rpm) == (("x", "y"), None)
    assert_allclose(recording.signal, [X, Y])
    assert_allclose(read_recording(path, fs=123, channel=2).signal, Y)
    assert_allclose(read_recording(path, fs=123, channel=name).signal, NOT_VIBRATION[name])


@pytest.mark.parametrize(
    "name",
    [
        "High speed shaft",
        "load side",
        "t",
        "NS",
        "x_min",
        "X097_DE_time",
        "acc_1500_rpm",
        "Speed (mm/s)",
    ],
)
def test_a_vibration_with_a_misleading_name_is_kept(tmp_path, name):
    recording = read_recording(save(tmp_path, {"time": TIME, "x": X, name: Y}))
    assert_allclose(recording.signal, [X, Y])
    assert recording.rpm is None


@pytest.mark.parametrize("header", [True, False])
def test_a_dead_sensor_stays_a_channel(tmp_path, header):
    path = save(tmp_path, {"time": TIME, "ch1": 0 * X, "ch2": Y}, header=header)
    assert_allclose(read_recording(path).signal, [0 * X, Y])


def test_a_clock_in_several_columns(tmp_path):
    micro = np.rint(900_000 + TIME * 1e6).astype(int)
    parts = {"h": 9, "m": 39, "s": 7 + micro // 10**6, "us": micro % 10**6}
    path = save(tmp_path, parts | {"x": X, "y": Y}, header=False)
    assert_allclose(read_recording(path, fs=FS).signal, [X, Y])
    assert_allclose(read_recording(path, fs=FS, channel=5).signal, Y)


@pytest.mark.parametrize(
    "first", [{"counter": np.arange(N) % 256}, {"time": "2026-01-01 10:00:00"}]
)
def test_a_stated_rate_settles_a_useless_clock(tmp_path, first):
    path = save(tmp_path, first | {"x": X})
    with pytest.raises(ValueError, match="Pass fs="):
        read_recording(path)
    assert_allclose(read_recording(path, fs=FS, channel=0).signal, X)


def test_the_advice_in_an_error_works(tmp_path):
    path = save(tmp_path, {"time": TIME + (TIME > 0.2), "tijd": 7 + TIME * 1000, "x": X})
    with pytest.raises(ValueError, match="gap.*time_column=False and fs="):
        read_recording(path)
    assert read_recording(path, time_column=False, fs=77).fs == 77
    assert read_recording(path, time_column="tijd", time_unit="ms").fs == FS


def test_settings_above_a_table_are_not_samples(tmp_path):
    rows = ["Sample rate,25600", "RPM,1480", *(f"a,{value}" for value in X)]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert_allclose(read_recording(tmp_path / "a.csv", fs=FS).signal, X)


@pytest.mark.parametrize(
    ("header", "channels", "unit"),
    [
        (["DE (g)", "NDE [g]"], ("DE", "NDE"), "g"),
        (["acc_x_mg", "acc_y_mg"], ("acc_x", "acc_y"), "mg"),
        (["a in mm/s", "b / mm/s"], ("a", "b"), "mm/s"),
        (["a (g)", "b (mm/s)"], ("a (g)", "b (mm/s)"), None),
        (["a (g)", "a (g)"], ("a 0", "a 1"), "g"),
    ],
)
def test_names_and_units_travel(tmp_path, header, channels, unit):
    path = save(tmp_path, {0: X, 1: Y}, header=header)
    recording = read_recording(path, fs=FS)
    assert (recording.channels, recording.unit) == (channels, unit)
    assert read_recording(path, fs=FS, unit="m/s2").unit == "m/s2"


@pytest.mark.parametrize(("name", "scale"), [("rpm", 1), ("Speed (Hz)", 60), ("n [1/min]", 1)])
def test_a_speed_column_becomes_the_trace_unless_a_speed_is_stated(tmp_path, name, scale):
    rpm = 600 + 1000 * TIME
    path = save(tmp_path, {"time": TIME, "x": X, name: rpm / scale})
    assert_allclose(read_recording(path).rpm, rpm)
    assert read_recording(path, rpm=1480).rpm == 1480


def test_two_speeds_are_ambiguous(tmp_path):
    path = save(tmp_path, {"time": TIME, "x": X, "motor rpm": 1480, "fan rpm": 900})
    with pytest.raises(ValueError, match="speed_column="):
        read_recording(path)
    assert read_recording(path, speed_column="fan rpm").rpm == 900


@pytest.mark.parametrize("pulses_per_rev", [1, 4, 16])
@pytest.mark.parametrize("as_times", [False, True])
def test_a_tachometer_gives_a_run_up(tmp_path, pulses_per_rev, as_times):
    pulses = pulses_per_rev * (40 * TIME + 10 * TIME**2)  # from 2400 to 3000 rpm
    tach = pd.Series(5.0 * (pulses % 1 < 0.3) + 0.05 * NOISE)
    if as_times:
        tach = pd.Series(np.interp(np.arange(1, pulses[-1]), pulses, TIME))
    path = save(tmp_path, {"time": pd.Series(TIME), "x": pd.Series(X), "Tach": tach})
    recording = read_recording(path, pulses_per_rev=pulses_per_rev)
    assert_allclose(recording.signal, X)
    assert_allclose(recording.speeds_at(np.array([0.1, 0.4])), [2520, 2880], rtol=0.006)


def test_a_lost_pulse_is_an_error(tmp_path):
    path = save(tmp_path, {"time": TIME, "x": X, "tach": PULSES * (np.abs(TIME - 0.2) > 0.01)})
    with pytest.raises(ValueError, match="loses or adds a pulse"):
        read_recording(path, pulses_per_rev=1)


def test_directions_are_not_taken_for_hours_volts_and_amperes(tmp_path):
    path = save(tmp_path, {"time": TIME, "Motor (H)": X, "Motor (V)": Y, "Motor (A)": NOISE})
    assert read_recording(path).channels == ("Motor (H)", "Motor (V)", "Motor (A)")


def test_rows_in_another_state_are_samples(tmp_path):
    path = save(tmp_path, {"state": np.where(TIME < 0.01, "starting", "running"), "x": X})
    assert_allclose(read_recording(path, fs=FS).signal, X)


def test_a_sensor_that_gives_only_nan_is_reported(tmp_path):
    with pytest.raises(ValueError, match="missing value in the column 'y'"):
        read_recording(save(tmp_path, {"time": TIME, "x": X, "y": np.nan}, na_rep="NaN"))


def test_a_long_pure_tone_is_vibration(tmp_path):
    np.save(tmp_path / "a.npy", np.sin(2 * np.pi * np.arange(500_000) / 25))
    assert read_recording(tmp_path / "a.npy", fs=FS).duration == 50
