from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt
from sklearn.svm import SVC

from skfd import (
    Bearing,
    BearingDiagnoser,
    EnvelopeTransformer,
    WaveletFeatures,
    diagnose,
    load,
    make_pipeline,
    make_windows,
    save,
)
from skfd.datasets import fetch_hit_sm, fetch_uestc
from skfd.evidence import PROBLEMS
from skfd.findings import DOUBTS
from tests.helpers import BEARING, ROOT, needs_data, textbook

THREE = ["normal", "inner", "outer"]
RNG = np.random.default_rng(0)
HEALTHY = textbook("normal", machine="pump")
OUTER = textbook("outer", machine="pump")
OTHER = Bearing(4.44, 6.56)
LOW_PASS = butter(4, 250, fs=12_000, output="sos")
NOISE = RNG.normal(size=24_000)


def windows(recordings, duration=0.5):
    return make_windows(recordings, duration=duration)


def verdict(model, recording):
    return diagnose(model, windows(recording)[0]).iloc[0]


@pytest.fixture(scope="module")
def envelope_svm():
    X, y = windows([textbook(c, rpm=rpm, seed=rpm) for c in THREE for rpm in (900, 1500, 2400)])
    return make_pipeline(EnvelopeTransformer(flatten=True), SVC()).fit(X, y)


def test_the_table_of_verdicts(diagnoser):
    recordings = [textbook(c, machine="fan", time=f"2024-03-0{i + 1}") for i, c in enumerate(THREE)]
    X, _ = windows(recordings)
    table = diagnose(diagnoser, X[np.argsort(X["start"], kind="stable")])
    assert table["fault"].tolist() == THREE
    assert table.loc[1, ["name", "machine", "time", "n_windows"]].tolist() == [
        "inner0",
        "fan",
        pd.Timestamp("2024-03-02"),
        4,
    ]
    signal = recordings[2].signal
    assert table.loc[2, "rms"] == pytest.approx(signal.std(), rel=1e-3)
    assert table.loc[2, "kurtosis"] == pytest.approx(
        np.mean(signal**4) / signal.var() ** 2, rel=0.01
    )
    assert table["rpm"].tolist() == pytest.approx([1500] * 3, rel=0.002)
    assert table["order"].tolist() == pytest.approx([np.nan, 5.415, 3.585], rel=0.005, nan_ok=True)
    assert table[["code", "channel"]].to_numpy().tolist() == [["", 0]] * 3


@pytest.mark.parametrize(
    ("changes", "code", "reason"),
    [
        ({"signal": textbook("ball").signal}, "unlearned_fault", "ball"),
        ({"signal": NOISE}, "only_noise", "stopped"),
        ({"signal": NOISE + 9 * np.sin(np.pi * np.arange(24_000) / 120)}, "only_noise", "stopped"),
        ({"signal": textbook("normal", seed=1).signal / 100}, "too_quiet", "quieter"),
        ({"signal": OUTER.signal / 100}, "too_quiet", "stopped"),
        ({"signal": np.rint(OUTER.signal / 9)}, "no_signal", "stopped"),
        ({"rpm": 0}, "stopped", "stopped"),
        ({"signal": np.r_[HEALTHY.signal[:18_000], np.zeros(6000)]}, "dropout", "drops out"),
        ({"signal": sosfilt(LOW_PASS, HEALTHY.signal)}, "loose_sensor", "loose"),
        (
            {"signal": HEALTHY.signal + 40 * np.sin(np.arange(24_000) / 1e3)},
            "loose_sensor",
            "loose",
        ),
        (
            {"signal": HEALTHY.signal + 60 * NOISE * (RNG.random(24_000) < 0.002)},
            "impacts",
            "impacts",
        ),
        ({"signal": HEALTHY.signal.clip(-4, 4)}, "clipped", "clipped"),
        ({"signal": OUTER.signal.clip(-4, 4)}, "clipped", "clipped"),
        ({"signal": np.r_[HEALTHY.signal, OUTER.signal]}, "windows_disagree", "disagree"),
    ],
)
def test_what_is_not_a_verdict(diagnoser, changes, code, reason):
    table = diagnose(diagnoser, windows([HEALTHY, replace(HEALTHY, name="odd", **changes)])[0])
    assert table["fault"].tolist() == ["normal", "uncertain"]
    assert table.loc[1, "code"] == code
    assert reason in table.loc[1, "reason"]


def test_a_fault_that_does_not_fit_the_stated_bearing_is_an_alert_without_a_part(diagnoser):
    row = verdict(diagnoser, replace(OUTER, bearing=OTHER))
    assert row[["status", "fault", "code"]].tolist() == ["alert", "bearing", "unexplained_lines"]
    assert "order 3.5" in row["reason"]


def test_the_manual_lists_every_code():
    manual = (ROOT / "docs" / "verdicts.md").read_text()
    assert [code for code in PROBLEMS | DOUBTS if f"`{code}`" not in manual] == []


def test_resampling_hides_no_clipping(diagnoser):
    fast = textbook("normal", fs=48_000)
    X, _ = make_windows(replace(fast, signal=fast.signal.clip(-6, 6)), duration=0.5, fs=12_000)
    assert diagnose(diagnoser, X)["code"].tolist() == ["clipped"]


def test_a_much_slower_sensor_vouches_for_no_bearing(diagnoser, envelope_svm):
    X, _ = make_windows(OUTER, duration=0.5, fs=4000)  # it rings at 3.6 kHz
    assert diagnose(envelope_svm, X)["fault"].item() != "normal"
    assert diagnose(diagnoser, X)[["fault", "code"]].to_numpy().tolist() == [
        ["uncertain", "slow_sensor"]
    ]


def test_a_model_from_a_very_fast_sensor_takes_a_usual_one():
    model = BearingDiagnoser().fit(*windows([textbook(c, fs=51_200) for c in THREE]))
    assert verdict(model, HEALTHY)["fault"] == "normal"


def test_a_model_that_needs_no_bearing_is_not_doubted_for_a_wrong_one():
    X, y = windows([textbook(c, seed=s) for c in ("normal", "outer") for s in range(3)])
    model = make_pipeline(WaveletFeatures(), SVC()).fit(X, y)
    assert verdict(model, replace(OUTER, bearing=OTHER))["fault"] == "outer"


def test_a_machine_is_compared_with_its_own_healthy_recordings(diagnoser):
    def rattling(seed, hard):
        quiet, rng = textbook("normal", seed=seed, machine="pump"), np.random.default_rng(seed)
        return replace(quiet, signal=quiet.signal + hard * (rng.random(24_000) < 0.003))

    assert verdict(diagnoser, rattling(0, 8))["code"] == "impacts"
    route = [rattling(seed, 8) for seed in range(6)]
    route += [rattling(6, 20), replace(route[0], signal=20 * route[0].signal)]
    assert diagnose(diagnoser, windows(route)[0])["code"].tolist() == [
        *[""] * 6, "impacts", "too_loud",
    ]  # fmt: skip


@pytest.mark.parametrize("label", THREE)
@pytest.mark.parametrize("seed", range(3))
def test_a_wrong_speed_is_measured(diagnoser, envelope_svm, label, seed):
    rng = np.random.default_rng(seed)
    rpm, error = rng.uniform(900, 2400), [1.2, 0.83, rng.uniform(0.78, 1.28)][seed]
    recording = replace(textbook(label, rpm=rpm, seed=seed), rpm=error * rpm)
    for model in diagnoser, envelope_svm:
        row = verdict(model, recording)
        assert (row["fault"], row["rpm"]) == (label, pytest.approx(rpm, rel=0.005))


def test_a_speed_that_nothing_confirms_names_no_fault(diagnoser):
    clicks = np.bincount(np.arange(0, 24_000, 12_000 / 66).astype(int), minlength=24_000)
    signal = NOISE + 20 * sosfilt(butter(2, [3000, 4000], "band", fs=12_000, output="sos"), clicks)
    row = verdict(diagnoser, replace(HEALTHY, signal=signal))
    assert (row["fault"], row["code"], row["rpm"]) == ("uncertain", "speed_unconfirmed", 1500)


@pytest.mark.parametrize("label", THREE)
@pytest.mark.parametrize("n_balls", [8, 11])
def test_sidebands_name_the_race_of_an_unknown_bearing(diagnoser, label, n_balls):
    bearing = Bearing.from_geometry(n_balls, 1.6 / n_balls, 1)
    row = verdict(diagnoser, replace(textbook(label, bearing=bearing, seconds=3), bearing=None))
    order = {"normal": np.nan, "inner": bearing.bpfi, "outer": bearing.bpfo}[label]
    assert (row["fault"], row["order"]) == (label, pytest.approx(order, rel=0.005, nan_ok=True))


@pytest.mark.parametrize("label", THREE)
@pytest.mark.parametrize("trace", [[900, 1800], [1500, 1150, 1400, 1250, 1600]])
def test_a_changing_speed_is_followed_with_or_without_its_trace(
    diagnoser, envelope_svm, label, trace
):
    recording = textbook(label, rpm=trace, seconds=4)
    mean = np.trapezoid(trace) / (len(trace) - 1)
    for model, rpm in product([diagnoser, envelope_svm], [trace, 1.1 * mean]):
        row = verdict(model, replace(recording, rpm=rpm))
        assert (row["fault"], row["rpm"]) == (label, pytest.approx(mean, rel=0.01))


def test_a_noisy_trace_is_averaged(diagnoser):
    noisy = np.random.default_rng(0).normal(1500, 50, 24_000)
    X, _ = windows(replace(textbook("inner"), rpm=noisy))
    assert X["pace"].std() < 0.003
    assert diagnose(diagnoser, X)["fault"].tolist() == ["inner"]


def test_a_dead_recording_is_a_row_and_nan_is_an_error(diagnoser):
    X, _ = make_windows([OUTER, replace(HEALTHY, signal=0 * NOISE)], duration=0.5, keep_dead=True)
    table = diagnose(diagnoser, X)
    assert (table["code"].tolist(), repr(table["channel"].tolist())) == (
        ["", "dropout"],
        "[0, None]",
    )
    X["signal"][1, 0, 5] = np.nan
    with pytest.raises(ValueError, match="'outer0'.*row 1.*NaN"):
        diagnose(diagnoser, X)


def test_a_run_up_from_rest():
    recordings = [textbook(label, rpm=[0, 0, 1200, 1500, 1500], seconds=6) for label in THREE]
    X, _ = windows(recordings)
    model = BearingDiagnoser().fit(None, None, X_target=X)
    assert diagnose(model, X)["fault"].tolist() == THREE


def test_knocks_once_a_turn_are_no_bearing_fault(diagnoser, envelope_svm):
    bearing = Bearing(3.05, 4.95)  # its lines lie beside the shaft's third and fifth harmonics
    times = np.arange(240, 24_000, 480) + np.random.default_rng(0).integers(-3, 4, 50)
    knocks = np.bincount(times, minlength=24_000)
    ringing = sosfilt(butter(2, [3000, 3600], "band", fs=12_000, output="sos"), knocks)
    quiet = textbook("normal", bearing=bearing)
    unbalanced = replace(quiet, signal=quiet.signal + 2 * ringing / ringing.std())
    row = verdict(diagnoser, unbalanced)
    assert row[["best_guess", "status", "findings"]].tolist() == ["normal", "watch", "knocking"]
    assert verdict(envelope_svm, unbalanced)["fault"] in ("normal", "uncertain")


@pytest.mark.parametrize(("names", "expected"), [(None, 1), (["axial", "radial", "fan"], "radial")])
def test_the_verdict_names_the_channel_that_hears_the_fault_best(diagnoser, names, expected):
    signal = [textbook("outer", level=level).signal for level in (0.6, 2, 0)]
    row = verdict(diagnoser, replace(OUTER, signal=signal, channels=names))
    assert (row["fault"], row["channel"]) == ("outer", expected)


def test_windows_that_overlap_or_leave_gaps_give_the_same_verdict(diagnoser):
    recording = replace(textbook("inner", seconds=20), rpm=1700)
    for hop in 0.2, 0.5, 1.3:
        (row,) = diagnose(diagnoser, make_windows(recording, duration=0.5, hop=hop)[0]).itertuples()
        assert (row.fault, row.rpm) == ("inner", pytest.approx(1500, rel=0.005))


def test_any_classifier_with_any_labels():
    X, y = windows([textbook(c, seed=s) for c in THREE for s in range(3)])
    model = make_pipeline(EnvelopeTransformer(flatten=True), SVC()).fit(
        X, [THREE.index(c) for c in y]
    )
    table = diagnose(model, windows([textbook(c, seed=9) for c in [*THREE, "ball"]])[0])
    assert table["fault"].tolist() == [0, 1, 2, "uncertain"]


@needs_data
def test_real_machines_and_real_ball_faults():
    source = make_windows(
        fetch_hit_sm(rig="mfs", download_if_missing=False), duration=0.5, fs=12_000
    )
    recordings = fetch_uestc(download_if_missing=False)
    X, _ = windows(recordings)
    table = diagnose(BearingDiagnoser(random_state=0).fit(*source, X_target=X), X)
    assert table["fault"].tolist() == [r.label.replace("ball", "uncertain") for r in recordings]


def test_the_line_check_uses_the_facts_that_the_models_envelope_was_given():
    def bare(label, seed):
        return replace(textbook(label, seed=seed), rpm=None, bearing=None)

    front = EnvelopeTransformer(flatten=True, rpm=1500, bearing=BEARING)
    model = make_pipeline(front, SVC()).fit(*windows([bare(c, s) for c in THREE for s in range(3)]))
    table = diagnose(model, windows([bare("outer", 9), bare("ball", 9)])[0])
    assert table["fault"].tolist() == ["outer", "uncertain"]
    assert "ball fault lines" in table.loc[1, "reason"]


@pytest.mark.parametrize("level", [1, 3])
def test_impacts_in_perfect_step_are_not_lost_with_the_tones(diagnoser, level):
    times = np.arange(0, 24_000, 12_000 / (25 * BEARING.bpfo))
    band = butter(2, [3000, 4000], "band", fs=12_000, output="sos")
    ringing = sosfilt(band, np.bincount(times.astype(int), minlength=24_000))
    recording = replace(HEALTHY, signal=HEALTHY.signal + level * ringing / ringing.std())
    assert verdict(diagnoser, recording)["fault"] == "outer"


@needs_data
def test_impacts_in_two_of_six_windows_are_not_normal():
    (recording,) = fetch_uestc(labels=["ball"], rpm=800, download_if_missing=False)
    X = windows(recording)[0][:6]
    assert diagnose(BearingDiagnoser().fit(None, None, X_target=X), X)["fault"].item() != "normal"


def test_a_loaded_diagnoser_remembers_the_machines_levels(tmp_path):
    save(BearingDiagnoser().fit(None, None, X_target=windows(HEALTHY)[0]), tmp_path / "model")
    quiet = replace(HEALTHY, signal=HEALTHY.signal / 20)
    assert verdict(load(tmp_path / "model"), quiet)["code"] == "too_quiet"
