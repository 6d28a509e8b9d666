"""Real levels, faint damage, faults that are not bearings, and any speed, load or sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

import skfd
from benchmarks import excerpts, whole_machine
from benchmarks.plant import Machine
from skfd import Monitor, diagnose
from skfd.cli import main
from tests.helpers import needs_excerpts, save_recording, textbook

G = 9806.65  # mm/s²


def shaking(velocities, rpm=1500, seconds=2, fs=12_000, seed=0, **facts):
    """A sound machine in g, with these RMS velocities in mm/s at multiples of its speed."""
    recording = textbook("normal", rpm=rpm, seconds=seconds, fs=fs, seed=seed, unit="g", **facts)
    signal, t = 1e-4 * recording.signal, np.arange(len(recording.signal)) / fs
    for order, velocity in velocities.items():
        omega = 2 * np.pi * order * rpm / 60
        signal = signal + velocity * 2**0.5 * omega / G * np.sin(omega * t)
    return replace(recording, signal=signal)


def faint(gain, unit="g", seed=0, level=1, **facts):
    """An outer race whose impacts drown in noise of their own spectrum, so its line is shallow."""
    faulty, sound = (textbook("outer", level=x, seconds=5, seed=seed) for x in (1, 0))
    impacts = replace(faulty, signal=faulty.signal - sound.signal)
    noise = whole_machine.masked(impacts, seed).signal - impacts.signal
    signal = gain * (level * impacts.signal + noise + sound.signal / 3)
    return replace(faulty, signal=signal, unit=unit, **facts)


def row(recording, **settings):
    return diagnose(None, recording, **settings).iloc[0]


@pytest.mark.parametrize(
    ("velocities", "status", "fault", "zone"),
    [
        ({1: 2}, "ok", "normal", "A"),
        ({1: 6}, "watch", "unbalance", "B"),
        ({1: 8}, "alert", "unbalance", "C"),
        ({1: 35, 2: 3}, "danger", "unbalance", "D"),
        ({1: 3, 2: 8}, "alert", "misalignment", "C"),
        (dict.fromkeys(range(1, 8), 5), "danger", "looseness", "D"),
        ({6: 9}, "alert", "tone", "C"),
        ({0.62: 12}, "danger", "high vibration", "D"),
    ],
)
def test_the_velocity_is_judged_on_a_first_visit(velocities, status, fault, zone):
    recording = shaking(velocities)
    found = row(recording)
    assert found[["status", "fault", "zone"]].tolist() == [status, fault, zone]
    assert found["velocity"] == pytest.approx(np.linalg.norm([*velocities.values()]), rel=0.01)
    assert "replace" not in found["action"]
    assert Monitor().fit([recording]).assess([recording])["status"][0] == status


@pytest.mark.parametrize("rpm", [130, 490, 600, 615, 700])
def test_a_slow_shafts_own_tone_is_in_the_band(rpm):
    found = row(shaking({1: 12}, rpm=rpm, seconds=4))
    assert (found["velocity"], found["status"]) == (pytest.approx(12, rel=0.03), "danger")


def test_a_machine_that_shakes_by_design_gets_its_own_limit(tmp_path):
    for name in "screen", "pump":
        save_recording(tmp_path / f"{name}.npz", shaking({1: 15}))
    (manifest := tmp_path / "route.csv").write_text(
        "path,machine,rpm,unit,velocity limit\nscreen.npz,screen,1500,g,20\npump.npz,pump,1500,g,"
    )
    assert skfd.diagnose_files(manifest)["status"].tolist() == ["ok", "danger"]
    assert main(["diagnose", str(manifest), "--velocity-limit", "16"]) == 0
    assert row(shaking({1: 3}), iso_group=2, mounting="rigid")["status"] == "alert"


@pytest.mark.parametrize(
    ("recording", "why"),
    [
        (replace(shaking({1: 1}), unit=None), "no unit"),
        (replace(shaking({1: 1}), unit="V"), "'V' is not understood"),
        (shaking({1: 1}, fs=1600), "1600 Hz"),
        (shaking({1: 1}, rpm=300, seconds=0.4), "too short"),
    ],
)
def test_a_level_that_was_not_checked_says_why(recording, why):
    plain = Monitor().fit([recording]).assess([recording]).iloc[0]
    assert plain["status"] == "ok" and why in plain["reason"] and pd.isna(plain["zone"])
    asked = Monitor(iso_group=2, mounting="rigid").fit([recording]).assess([recording]).iloc[0]
    assert (asked["status"], asked["code"]) == ("no data", "no_zone") and why in asked["reason"]


def test_a_repair_that_leaves_too_much_vibration_is_not_the_new_ok():
    history = [shaking({1: v}, seed=i, time=i) for i, v in enumerate([1, 1, 20, 8, 8, 8])]
    table = Monitor().fit(history[:2]).new_baseline(history[3:]).assess(history)
    assert table["status"].tolist() == ["ok", "ok", "danger", "alert", "alert", "alert"]


@pytest.mark.parametrize(
    ("gain", "unit", "status", "fault"),
    [
        (0.03, "g", "ok", "normal"),
        (0.1, "g", "watch", "uncertain"),
        (1, "g", "alert", "outer"),
        (9.81, "m/s²", "alert", "outer"),
        (10, "g", "danger", "outer"),
        (1, None, "watch", "uncertain"),
    ],
)
def test_a_faint_line_is_judged_by_its_amplitude(gain, unit, status, fault):
    found = row(faint(gain, unit), velocity_limit=None if unit is None else 1000)
    assert found[["status", "fault"]].tolist() == [status, fault]
    assert ("give the unit" in found["reason"]) == (unit is None)
    assert status == "ok" or (found["best_guess"] == "outer" and pd.isna(found["probability"]))


def test_a_faint_line_is_judged_by_its_past():
    steady = [faint(1, None, seed, time=seed) for seed in range(8)]
    assert set(Monitor().fit(steady[:5]).assess(steady)["status"]) == {"ok"}
    before = [faint(1, None, seed, level=0, time=seed) for seed in range(5)]
    last = Monitor().fit(before).assess(steady[5:]).iloc[-1]
    assert last[["status", "fault"]].tolist() == ["alert", "outer"]


@pytest.mark.parametrize("told", [{}, {"bearing": None}, {"bearing": skfd.Bearing(3.05, 4.95)}])
@pytest.mark.parametrize("seed", range(3))
def test_impacts_locked_to_the_shaft_are_no_race_fault(told, seed):
    rng, sound = np.random.default_rng(seed), textbook("normal", seconds=3, seed=seed)
    knocks = np.bincount(np.arange(80, 36_000, 160) + rng.integers(-1, 2, 225), minlength=36_000)
    ringing = np.convolve(knocks, np.sin(2 * np.arange(60)) * 0.9 ** np.arange(60))[:36_000]
    found = row(replace(sound, signal=sound.signal + 12 * ringing, **told))
    assert found["fault"] not in whole_machine.BEARING_FAULTS


@pytest.mark.parametrize(
    ("fault", "name"),
    [("looseness", "looseness"), ("knocking tooth", "knocking"), ("cavitation", "random impacts")],
)
@pytest.mark.parametrize("unit", ["g", None])
def test_another_fault_is_named_by_what_is_seen(fault, name, unit):
    severities = [0, 0, 0, 0, 0, 2, 3, 3]
    history = [Machine(7).record(i, 985, None, fault, s) for i, s in enumerate(severities)]
    history = [replace(recording, unit=unit) for recording in history]
    table = Monitor().fit(history[:5]).assess(history)
    assert table["fault"].iloc[-1] == name and table["status"].iloc[-1] in ("alert", "danger")
    assert not table["action"].str.contains("replace").any()


def test_a_growing_gear_mesh_and_a_hiss_are_named():
    def later(extra):
        recordings = [textbook("normal", seed=i, time=i) for i in range(5, 9)]
        return monitor.assess([replace(r, signal=r.signal + extra) for r in recordings]).iloc[-1]

    monitor = Monitor().fit([textbook("normal", seed=i, time=i) for i in range(5)])
    turns = 2 * np.pi * 25 * np.arange(24_000) / 12_000
    assert later(2 * np.sin(41 * turns) * (1 + 0.5 * np.sin(turns)))["fault"] == "gear mesh"
    assert later(np.diff(np.random.default_rng(0).normal(0, 2, 24_001)))["fault"] == "hiss"


@pytest.mark.parametrize("seed", range(4))
def test_a_drive_that_never_repeats_a_speed_or_a_load_is_judged(seed):
    rng, machine = np.random.default_rng(seed), Machine(40 + seed, seconds=1)
    history = [machine.record(i, rng.uniform(800, 1800), rng.uniform(0.3, 1)) for i in range(18)]
    monitor = Monitor().fit(history[:8])
    assert monitor.assess(history[8:])["status"].eq("ok").sum() >= 9
    assert monitor.assess([machine.record(20, 1234, 0.7, "cavitation", 3)])["status"][0] != "ok"


def test_the_load_explains_a_rise_only_where_it_is_stated():
    def visit(number, gain, load):
        recording = textbook("normal", seconds=1, seed=number, time=number, load=load)
        return replace(recording, signal=gain * recording.signal)

    monitor = Monitor().fit([visit(i, load / 40, load) for i, load in enumerate([40, 50, 60] * 2)])
    for load, expected in (120, "ok"), (50, "alert"):
        assert monitor.assess([visit(i, 3.4, load) for i in range(6, 10)])["status"][3] == expected


def test_neither_one_odd_baseline_nor_a_low_drift_alerts():
    def visit(number, gain=1, rpm=1500, drift=0):
        recording = textbook("normal", seconds=1, seed=number, time=number, rpm=rpm)
        wobble = drift * np.sin(2 * np.pi * 13 * np.arange(12_000) / 12_000)
        return replace(recording, signal=gain * recording.signal + wobble)

    later = [visit(i, rpm=1620) for i in range(10, 16)]
    for baseline in [*map(visit, range(5)), visit(5, 0.3, 1620)], [visit(0), visit(1, 0.2)]:
        assert set(Monitor().fit(baseline).assess(later)["status"]) <= {"ok", "watch"}
    drifting = [visit(i, drift=0.3) for i in range(10, 16)]
    assert set(Monitor().fit(list(map(visit, range(5)))).assess(drifting)["status"]) == {"ok"}


@pytest.mark.parametrize(("sensitivity", "status"), [(0.5, "ok"), (1, "ok"), (2, "alert")])
def test_the_sensitivity_moves_the_limits(sensitivity, status, tmp_path):
    for month in range(1, 10):
        recording = textbook("normal", seconds=1, seed=month)
        save_recording(tmp_path / f"2026-0{month}-01.npz", recording, gain=1 + 0.75 * (month > 5))
    table = skfd.monitor_files(tmp_path, rpm=1500, baseline=5, sensitivity=sensitivity)
    assert table["status"].iloc[-1] == status
    with pytest.raises(ValueError, match="sensitivity"):
        Monitor(sensitivity=0).fit([recording])


@pytest.mark.parametrize("n_samples", [1024, 5120])
def test_a_slow_collector_is_judged_as_far_as_it_can_be(n_samples, tmp_path):
    recordings = {
        "sound": shaking({1: 1}),
        "shaking": shaking({1: 15}),
        "worn": replace(worn := textbook("outer", fs=2560, level=4), signal=worn.signal / 1000),
    }
    for name, recording in recordings.items():
        signal = resample_poly(recording.signal, 2560, int(recording.fs))[:n_samples]
        np.savez(tmp_path / f"{name}_2026-01-01.npz", x=signal, fs=2560)
    table = skfd.diagnose_files(tmp_path, rpm=1500, unit="g", bearing=worn.bearing)
    assert table["error"].tolist() == [""] * 3
    assert table["status"][:2].tolist() == ["danger", "uncertain"]
    assert table["code"][1] == "slow_sensor" and "2560 Hz" in table["reason"][1]
    assert table["fault"][2] in (["outer"] if n_samples > 1024 else ["outer", "uncertain"])


def test_a_file_without_a_speed_still_has_its_velocity_judged():
    found = row(replace(shaking({1: 20}), rpm=None))
    assert found[["status", "fault"]].tolist() == ["danger", "high vibration"]
    assert "no speed" in found["reason"]


@pytest.mark.parametrize("seed", range(3))
def test_an_inner_race_at_sixty_rpm_is_never_ok(seed):
    recording = replace(Machine(seed, seconds=20).record(0, 60, None, "inner", 3), unit=None)
    assert row(recording)["best_guess"] == "inner" and row(recording)["status"] != "ok"


@needs_excerpts
def test_real_pumps():
    pumps = excerpts.pumps()
    table = pd.concat([diagnose(None, pump) for pump in pumps]).set_axis([p.label for p in pumps])
    assert table.groupby(level=0)[["status", "fault"]].agg(set).to_dict("index") == {
        "normal": {"status": {"ok"}, "fault": {"normal"}},
        "bearing": {"status": {"alert"}, "fault": {"inner"}},
        "unbalance": {"status": {"watch"}, "fault": {"unbalance"}},
        "misalignment": {"status": {"danger"}, "fault": {"unbalance"}},
    }
