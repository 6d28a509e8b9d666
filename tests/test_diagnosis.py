from dataclasses import replace

import numpy as np
import pytest

from skfd import (
    Bearing,
    BearingDiagnoser,
    diagnose,
    make_windows,
)
from skfd.evidence._network import WEIGHTS_FILE, pretrained_network, score
from skfd.recordings import condition_of
from tests.helpers import BEARING, simulated, textbook
from tools import pretrain

THREE = ["normal", "inner", "outer"]
SMALL = {"n_simulated": 450, "random_state": 0}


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
    model = BearingDiagnoser().fit(None, None, X_target=X)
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
    model = BearingDiagnoser().fit(*simulated(0), X_target=X)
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
        "Ref",
    ]
    assert list(map(condition_of, labels)) == [
        *["normal"] * 2,
        *["inner"] * 2,
        "outer",
        "ball",
        "ball",
        None,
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


def test_the_same_recordings_get_the_same_answers_by_default():
    X, _ = simulated(1, severity=0.5)
    first, second = (BearingDiagnoser().fit(None, None, X_target=X) for _ in range(2))
    assert (first.predict_proba(X) == second.predict_proba(X)).all()


def test_a_window_is_judged_alone_whatever_its_neighbours_speeds_and_bearings(diagnoser):
    recordings = [
        replace(textbook(c, rpm=rpm, seconds=1, level=0.5), bearing=bearing)
        for c in THREE
        for rpm, bearing in [(900, BEARING), ([1400, 1600], BEARING), (1500, None)]
    ]
    X, _ = windows(recordings)
    alone = np.vstack([diagnoser.predict_proba(X[i : i + 1]) for i in range(len(X))])
    assert diagnoser.predict_proba(X) == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"), [({"fs": 2000}, "fs=3000 or more\\.$"), ({"rpm": None}, "nameplate")]
)
def test_errors_advise_only_what_the_diagnoser_can_take(changes, message):
    X, _ = windows(replace(textbook("normal"), **changes))
    with pytest.raises(ValueError, match=message):
        BearingDiagnoser().fit(None, None, X_target=X)


def test_the_pretraining_is_seeded_and_learns():
    data = pretrain.join([pretrain.simulate_sensor((1, i)) for i in range(12)])
    assert (pretrain.simulate_sensor((1, 0))["clues"] == data["clues"][:8]).all()
    weights = {name: w[None] for name, w in pretrain.train(data, 40, 0).items()}
    assert weights.keys() == pretrained_network().weights.keys()
    for judged, least in (weights, 0.95), (pretrained_network().weights, 0.8):
        joint = score(data["clues"].astype(np.float32), judged).joint
        assert np.mean(joint.sum(axis=1).argmax(axis=1) == data["classes"]) > least
    assert len(WEIGHTS_FILE.read_bytes()) < 2e6


@pytest.mark.parametrize(
    ("settings", "size"), [({"n_simulated": 10**8}, "27.2 GB"), ({"width": 100_000}, "5,120 GB")]
)
def test_an_absurd_size_is_refused_before_the_windows_are_looked_at(settings, size):
    with pytest.raises(ValueError, match=size):
        BearingDiagnoser(**settings).fit(None, None, X_target="no windows")


def test_a_large_target_is_thinned_but_keeps_its_mix_and_every_recording():
    recordings = [textbook("normal", seconds=45, seed=seed) for seed in range(8)]
    recordings += [textbook("outer", seconds=90), textbook("normal", seconds=1, seed=9)]
    X, _ = make_windows(recordings, duration=0.5)
    model = BearingDiagnoser(max_epochs=2).fit(None, None, X_target=X)
    assert model.target_proportions_[model.classes_ == "outer"] == pytest.approx(0.2, abs=0.01)
    assert [b["n_recordings"] for own in model.baselines_.values() for b in own] == [9]
