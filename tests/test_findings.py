"""One evidence, one answer: the verdict, the monitor and the plots agree, over all points."""

import pickle
import re
import sys
from dataclasses import replace
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from scipy.signal import hilbert
from sklearn.svm import SVC

import skfd
from benchmarks import excerpts
from skfd import Bearing, Monitor, diagnose, make_windows, plot
from skfd.cli import main
from skfd.evidence import PROBLEMS, gather_evidence, pretrained_network
from skfd.findings import _examining
from tests.helpers import BEARING, ROOT, needs_excerpts, save_recording, textbook

SECONDS = np.arange(12_000) / 12_000
POINTS = ["motor NDE", "motor DE", "coupling", "pump DE", "pump NDE", "casing"]


def day(number, label="normal", gain=1, seed=0, **facts):
    facts = {"machine": "pump", "seconds": 1, "time": number} | facts
    recording = textbook(label, seed=100 * seed + number, **facts)
    return replace(recording, signal=gain * recording.signal)


def channels(number, *faults):
    """One recording, whose channels each have a (label, level)."""
    signal = [day(number, f, seed=i, level=x).signal for i, (f, x) in enumerate(faults)]
    return replace(day(number), signal=signal, channels=["drive", "fan"][: len(faults)])


def changed(recording, function):
    return replace(recording, signal=function(recording.signal))


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit([day(number) for number in range(6)])


@pytest.fixture(scope="module")
def two_sensors():
    return Monitor().fit([channels(n, ("normal", 0), ("normal", 0)) for n in range(6)])


@pytest.mark.parametrize("gain", [1, 30])
def test_a_clipped_sensor_is_neither_ok_nor_a_bad_bearing(monitor, gain):
    clipped = [changed(day(n), lambda x: gain * x.clip(-4, 4)) for n in range(6, 10)]
    table = monitor.assess(clipped)
    assert set(table["status"]) == {"no data"}
    assert set(table["code"]) == set(diagnose(None, clipped)["code"]) == {"clipped"}


def test_a_fault_on_a_sound_channel_is_named_beside_a_clipped_one(two_sensors):
    both = channels(6, ("normal", 0), ("outer", 2))
    both = changed(both, lambda x: np.array([x[0].clip(-4, 4), x[1]]))
    for table in diagnose(None, both), two_sensors.assess([both]):
        assert table.loc[0, ["fault", "channel"]].tolist() == ["outer", "fan"]
        assert "'drive' was not checked" in table.loc[0, "reason"]


def test_a_fault_that_was_always_there_sets_the_exit_status(tmp_path):
    for month in range(1, 7):
        save_recording(tmp_path / f"fan/2026-0{month}-01.npz", textbook("ball", seed=month))
    options = [str(tmp_path / "fan"), "--rpm=1500", "--bearing=3.585 5.415"]
    assert main(["diagnose", *options]) == main(["monitor", *options]) == 1


def test_a_fault_needs_no_baseline(monitor):
    later = [day(6, rpm=400), day(7, "outer", rpm=400, seconds=4), day(8, "inner", machine="fan")]
    table = monitor.assess(later)
    assert table["status"].tolist() == ["no data", "alert", "alert"]
    assert table["fault"].tolist()[1:] == ["outer", "inner"]


def test_the_monitor_goes_by_the_measured_speed():
    def told(recording):
        return replace(recording, rpm=1750)

    fitted = Monitor().fit([told(day(n)) for n in range(3)])
    row = fitted.assess([day(3)]).iloc[0]
    assert (row["status"], row["rpm"]) == ("ok", pytest.approx(1500, rel=0.005))


def test_a_second_bad_bearing_does_not_hide_the_first(two_sensors):
    history = [channels(n, ("outer", 1), ("normal", 0)) for n in (6, 7, 8)]
    history += [channels(n, ("outer", 1), ("inner", 30)) for n in (9, 10, 11)]
    row = two_sensors.assess(history).iloc[-1]
    assert row[["status", "fault", "channel"]].tolist() == ["danger", "inner", "fan"]
    assert row["findings"] == "inner at channel fan; outer at channel drive"
    assert re.search(r"Stop .*inner race.*fan\. At the next .*outer race.*drive", row["action"])
    assert diagnose(None, history[-1])["findings"].item() == row["findings"]


def test_two_bearings_with_the_same_fault_are_told_apart_by_their_history(two_sensors):
    history = [channels(n, ("outer", 1), ("normal", 0)) for n in (6, 7, 8)]
    history += [channels(n, ("outer", 1), ("outer", 30)) for n in (9, 10, 11)]
    findings = two_sensors.assess(history)["findings"].iloc[-1]
    assert findings == "outer at channel fan; outer at channel drive"


def test_unbalance_is_named_beside_a_bearing_fault(monitor):
    shaking = 60 * np.sin(2 * np.pi * 25 * SECONDS)
    history = [changed(day(n, "outer", level=1), lambda x: x + shaking) for n in (6, 7, 8)]
    row = monitor.assess(history).iloc[-1]
    assert (row["status"], row["findings"]) == ("danger", "unbalance; outer")
    assert re.search(r"Stop .*balance.* At the next .*outer race", row["action"])


@needs_excerpts
def test_a_neighbour_that_hears_a_failure_is_not_blamed():
    life = [replace(r, rpm=None, bearing=None) for r in excerpts.ims_life()[:-2]]
    table = Monitor().fit(life[:65]).assess(life[65:])
    assert set(table.loc[table["status"] == "danger", "channel"]) == {0}


def plant(folder, levels, times="2026-{:02}-01 09:{:02}"):
    """A manifest of six points, at which an outer race is heard so well from the seventh month."""
    rows = []
    for month in range(1, 10):
        for place, (point, level) in enumerate(zip(POINTS, levels, strict=True)):
            recording = day(month, "outer", seed=place, level=level * (month > 6))
            save_recording(path := folder / f"{point} {month}.npz", recording)
            rows.append({"path": path, "point": point, "time": times.format(month, place)})
    return pd.DataFrame(rows).assign(machine="pump", rpm=1500, bearing="3.585 5.415")


@pytest.mark.parametrize("call", [skfd.diagnose_files, skfd.monitor_files])
def test_one_fault_that_six_points_hear_orders_one_replacement(call, tmp_path):
    manifest = plant(tmp_path, [0.9, 1, 1.2, 1.7, 1.2, 0.9])
    table = call(manifest)
    assert table["action"].tail(6).str.contains("replace").tolist() == [0, 0, 0, 1, 0, 0]
    assert set(table["status"].tail(6).drop(51)) == {"watch"}
    assert table["findings"][51] == "outer at pump DE"
    assert table["since"][51] == pd.Timestamp("2026-07-01 09:03")
    shuffled = manifest.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(call(shuffled).set_axis(shuffled.index).sort_index(), table)


@pytest.mark.parametrize("times", ["2026-{:02}-01", ""])
def test_a_machine_is_as_bad_as_its_worst_point(times, tmp_path, capsys):
    plant(tmp_path, [3, 0, 0, 0, 0, 0], times).to_csv(tmp_path / "route.csv", index=False)
    assert main(["monitor", str(tmp_path / "route.csv")]) == 1
    printed = capsys.readouterr().out
    assert printed.count("replace the bearing") == 1 and "Machines: 1 " in printed


def test_a_repair_clears_its_echoes_and_no_other_fault():
    def visit(number, *faults):
        return [
            day(number, label, seed=i, level=level, point=POINTS[i])
            for i, (label, level) in enumerate(faults)
        ]

    sound, other = ("normal", 0), ("inner", 0.35)
    fitted = Monitor().fit([r for n in range(6) for r in visit(n, sound, sound, sound)])
    history = [r for n in range(6, 11) for r in visit(n, ("outer", 5), ("outer", 2), other)]
    history += visit(11, sound, sound, other)
    table = fitted.new_baseline(history[-3]).assess(history)
    assert table["status"].tail(3).tolist() == ["ok", "ok", "alert"]


SPOILED = {
    "as it is": lambda x: x,
    "loud": lambda x: 20 * x,
    "clipped": lambda x: x.clip(-4, 4),
    "dead": lambda x: 0 * x,
    "half dead": lambda x: x * (np.arange(len(x)) < len(x) // 2),
    "coarse": lambda x: np.rint(x / 9),
    "noise": lambda x: np.random.default_rng(0).normal(size=len(x)),
    "drifting": lambda x: x + 60 * np.sin(np.arange(len(x)) / 1e3),
    "knocked": lambda x: x + 60 * (np.random.default_rng(0).random(len(x)) < 0.002),
}


@pytest.mark.parametrize("seed", range(6))
def test_the_monitor_never_knows_less_about_a_file_than_the_verdict(seed):
    rng = np.random.default_rng(seed)

    def drawn(number):
        label = rng.choice(["normal", "inner", "outer", "ball"])
        recording = day(number, label, seed=seed, rpm=rng.choice([1500, 1500, 2100]), level=2)
        bearing = [BEARING, BEARING, None, Bearing(4.44, 6.56)][rng.integers(4)]
        spoil = SPOILED[rng.choice([*SPOILED, *["as it is"] * 5])]
        return replace(changed(recording, spoil), bearing=bearing)

    recordings = [day(0), *map(drawn, range(1, 14))]
    statuses = Monitor().fit(recordings[: rng.integers(1, 5)]).assess(recordings)
    for recording, (_, status) in zip(recordings, statuses.iterrows(), strict=True):
        verdict = diagnose(None, recording).iloc[0]
        if verdict["status"] == "alert":
            assert status["status"] in ("alert", "danger") or "still stands" in status["action"]
            assert verdict["fault"] in ("bearing", *status["findings"].split("; "))
        elif verdict["status"] != "ok":
            assert status["status"] != "ok"
        if verdict["code"] in PROBLEMS and status["status"] == "no data":
            assert status["code"] == verdict["code"]


@pytest.mark.parametrize("hop", [0.2, 0.5])
def test_a_recording_and_its_windows_give_the_same_row(hop):
    recording = textbook("inner", point="DE", load=3, machine="fan", time="2026-01-01")
    X, _ = make_windows(recording, duration=1 - hop * (hop == 0.5), hop=hop)
    whole, joined = (diagnose(None, given).drop(columns="n_windows") for given in (recording, X))
    pd.testing.assert_frame_equal(whole, joined, rtol=1e-3, check_dtype=False)
    assert whole.loc[0, ["point", "load", "fault"]].tolist() == ["DE", 3, "inner"]


@pytest.mark.parametrize(
    "front",
    [skfd.EnvelopeTransformer(flatten=True), skfd.WaveletFeatures()],
    ids=lambda front: type(front).__name__,
)
def test_any_model_takes_recordings_of_any_length_and_rate(front):
    source = [textbook(c, seed=s) for c in ("normal", "outer") for s in range(3)]
    model = skfd.make_pipeline(front, SVC()).fit(*make_windows(source, duration=0.5))
    long = textbook("normal", seconds=3.3, seed=7)
    fast, _ = make_windows(textbook("outer", seed=7), duration=2, fs=20_000)
    recordings = [long, replace(long, signal=fast["signal"][0, 0], fs=20_000)]
    assert diagnose(model, recordings)["fault"].tolist() == ["normal", "outer"]


def test_a_manifests_other_columns_are_facts_that_reach_the_table(tmp_path):
    save_recording(tmp_path / "a.npz", textbook("normal"))
    (tmp_path / "m.csv").write_text("path,rpm,Load (%),Area,status\na.npz,1500,80,north,new")
    (recording,) = skfd.read_recordings(tmp_path / "m.csv")
    assert (recording.load, recording.facts) == (80, {"Area": "north", "status": "new"})
    row = skfd.diagnose_files(tmp_path / "m.csv").iloc[0]
    assert row[["load", "Area", "status"]].tolist() == [80, "north", "ok"]


def test_evidence_is_small_and_holds_a_lines_true_amplitude():
    recording = textbook("outer", seconds=4, level=3)
    (evidence,) = gather_evidence(recording, pretrained_network())
    spectrum = np.fft.rfft(recording.signal) * (np.fft.rfftfreq(48_000, 1 / 12_000) > 1000)
    envelope = np.abs(hilbert(np.fft.irfft(spectrum)))
    expected = np.abs(np.fft.rfft(envelope, 8 * 48_000))[80 * 32 : 100 * 32].max() * 2 / 48_000
    assert evidence.reading.line.amplitude == pytest.approx(expected, rel=0.1)
    assert len(pickle.dumps(evidence)) < recording.signal.nbytes / 10


def test_a_picture_is_of_the_channel_that_is_asked_for():
    (evidence,) = gather_evidence(channels(0, ("outer", 2), ("inner", 2)), pretrained_network())
    for channel, order in ("drive", BEARING.bpfo), ("fan", BEARING.bpfi):
        display = plot.EnvelopeSpectrumDisplay.from_evidence(evidence, channel=channel)
        assert channel in display.title
        assert display.lines[0] == pytest.approx(25 * order, rel=0.005)


@pytest.mark.parametrize("n_recordings", [1, 2])
def test_the_pretrained_model_has_a_trend(n_recordings):
    X, _ = make_windows([day(n, "outer") for n in range(n_recordings)], duration=0.5)
    probabilities = plot.FaultTrendDisplay.from_estimator(None, X).probabilities
    assert probabilities["outer"].tolist() == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("known", "expected"),
    [("normal outer ball", 2), ("inner outer ball", 2), ("normal inner outer", "uncertain")],
)
def test_numbered_classes_are_doubted_only_for_a_fault_that_they_lack(known, expected):
    X, y = make_windows(
        [textbook(c, seed=s) for c in known.split() for s in range(3)], duration=0.5
    )
    model = skfd.make_pipeline(skfd.EnvelopeTransformer(flatten=True), SVC())
    model.fit(X, [known.split().index(label) for label in y])
    assert diagnose(model, textbook("ball", seed=9))["fault"].item() == expected


def test_the_contributors_new_kind_of_fault_works(monitor, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    kind = ModuleType("overheating")
    monkeypatch.setitem(sys.modules, kind.__name__, kind)
    exec(code, vars(kind))
    monkeypatch.setattr(_examining, "KINDS", [*_examining.KINDS, kind])
    recordings = [day(6, facts={"temperature": 60}), day(7, "outer", facts={"temperature": 95})]
    for table in diagnose(None, recordings), monitor.assess(recordings):
        assert table["status"].tolist()[0] == "ok"
        assert set(table["findings"][1].split("; ")) == {"outer", "overheating"}
