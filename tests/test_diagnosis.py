from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt
from sklearn.svm import SVC

from skfd import (
    Bearing,
    BearingDiagnoser,
    EnvelopeTransformer,
    diagnose,
    make_pipeline,
    make_windows,
)
from skfd.datasets import fetch_hit_sm, fetch_uestc
from skfd.recordings import condition_of
from tests.helpers import BEARING, needs_data, simulated, textbook

THREE = ["normal", "inner", "outer"]
SMALL = {"n_simulated": 450, "random_state": 0}
RNG = np.random.default_rng(0)
HEALTHY = textbook("normal", machine="pump")
NOISE = RNG.normal(size=24_000)


def windows(recordings, duration=0.5):
    return make_windows(recordings, duration=duration)


@pytest.mark.parametrize(
    ("n_balls", "rpm", "fs", "level"),
    [(7, 300, 6400, 0.7), (12, 1000, 5000, 1), (16, 1800, 12_000, 0.7), (20, 3600, 25_600, 1.5)],
)
def test_unseen_machines_from_one_second_recordings_and_no_source(n_balls, rpm, fs, level):
    facts = {"bearing": Bearing.from_geometry(n_balls, 1.8 / n_balls, 1), "rpm": rpm, "fs": fs}
    X, y = windows(
        [textbook(c, seconds=1, level=level, seed=s, **facts) for c in THREE for s in range(8)], 1
    )
    model = BearingDiagnoser(n_simulated=1200, random_state=0).fit(None, None, X_target=X)
    assert model.classes_.tolist() == ["ball", "inner", "normal", "outer"]
    assert (model.predict(X[:8]) == "normal").all()
    assert model.score(X, y) > 0.9


def test_a_three_channel_fleet_with_one_faulty_machine():
    fleet = []
    for i in range(8):
        facts = {"bearing": Bearing.from_geometry(8 + i, 0.16, 1), "rpm": 900 + 250 * i, "fs": 8000}
        channels = [
            textbook("inner" if (i, c) == (5, 2) else "normal", seed=3 * i + c, **facts)
            for c in range(3)
        ]
        fleet.append(replace(channels[0], signal=[c.signal for c in channels], machine=f"m{i}"))
    X, _ = windows(fleet)
    model = BearingDiagnoser(n_simulated=1200, random_state=0).fit(*simulated(0), X_target=X)
    assert diagnose(model, X)["fault"].tolist() == ["normal"] * 5 + ["inner"] + ["normal"] * 2
    assert model.target_proportions_ == pytest.approx([1 / 8, 7 / 8, 0])


@pytest.mark.parametrize(
    ("names", "label_map"),
    [
        (["Healthy", "IR", "Outer race fault"], None),
        ([7, 3, 5], {7: "normal", 3: "inner", 5: "OR"}),
    ],
)
def test_predictions_come_in_the_users_labels(names, label_map):
    X, y = simulated(0)
    labels = np.array([names[THREE.index(label)] for label in y])
    model = BearingDiagnoser(label_map=label_map, **SMALL).fit(X, labels)
    assert model.score(X, labels) == 1
    assert diagnose(model, X)["fault"].tolist() == np.repeat(names, 2).tolist()


def test_spellings():
    labels = [
        "OK",
        "no fault",
        "BPFI",
        "inner_ring",
        "outer-race defect",
        "Rolling element",
        "B",
        "cage",
        1,
    ]
    assert list(map(condition_of, labels)) == [
        *["normal"] * 2,
        *["inner"] * 2,
        "outer",
        "ball",
        "ball",
        None,
        None,
    ]


def test_a_healthy_source_is_enough_and_labels_add_classes():
    X, y = simulated(0, labels=[*THREE, "ball"])
    model = BearingDiagnoser(**SMALL).fit(X[:12], ["ok"] * 12)
    assert model.predict(X[:36:12]).tolist() == ["ok", "inner", "outer"]
    partial = np.where(np.arange(len(y)) % 6 == 0, y, None)
    assert model.fit(X[:36], y[:36], X_target=X, y_target=partial).score(X, y) == 1


def test_faults_that_do_not_show_teach_no_false_alarms():
    hidden = [replace(textbook("normal", seed=s), label="outer") for s in range(10)]
    X, _ = windows([textbook("normal", seed=s) for s in range(10, 20)])
    model = BearingDiagnoser(**SMALL).fit(*windows(hidden), X_target=X)
    assert (model.predict(X) == "normal").all()


def test_correct_target_labels_do_not_hurt():
    X, y = simulated(3, severity=0.7, n_recordings=4)
    scores = [
        BearingDiagnoser(**SMALL).fit(*simulated(0), X, labels).score(X, y)
        for labels in (
            None,
            np.where(y == "normal", y, None),
            np.where(np.arange(72) % 12, None, y),
        )
    ]
    assert min(scores[1:]) >= scores[0]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((None, None), ValueError, "X_target="),
        ((np.ones((4, 6000)), THREE + THREE[:1]), TypeError, "make_windows"),
        ((simulated(0)[0][:2], ["normal", "cage"]), ValueError, "label_map={'cage'"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        BearingDiagnoser().fit(*arguments)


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
    assert table.loc[2, "probability"] == pytest.approx(diagnoser.predict_proba(X[8:])[:, 2].mean())


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"signal": textbook("ball").signal}, "ball"),
        ({"signal": NOISE}, "stopped"),
        ({"signal": NOISE + 9 * np.sin(2 * np.pi * 50 * np.arange(24_000) / 12_000)}, "stopped"),
        ({"signal": textbook("normal", seed=1).signal / 100}, "quieter"),
        ({"rpm": 0}, "stopped"),
        ({"signal": np.r_[HEALTHY.signal[:18_000], np.zeros(6000)]}, "drops out"),
        ({"signal": sosfilt(butter(4, 250, fs=12_000, output="sos"), HEALTHY.signal)}, "loose"),
        ({"signal": HEALTHY.signal + 40 * np.sin(np.arange(24_000) / 1000)}, "loose"),
        ({"signal": HEALTHY.signal + 60 * NOISE * (RNG.random(24_000) < 0.002)}, "impacts"),
        ({"signal": HEALTHY.signal.clip(-4, 4)}, "clipped"),
        ({"signal": np.r_[HEALTHY.signal, textbook("outer").signal]}, "disagree"),
    ],
)
def test_what_is_not_a_verdict(diagnoser, changes, reason):
    table = diagnose(diagnoser, windows([HEALTHY, replace(HEALTHY, name="odd", **changes)])[0])
    assert table["fault"].tolist() == ["normal", "uncertain"]
    assert reason in table.loc[1, "reason"]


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
