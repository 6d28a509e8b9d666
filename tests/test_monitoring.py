from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import skfd
from benchmarks import monitoring as suite
from skfd import Monitor, Recording, make_windows, plot
from skfd.recordings import parse_unit
from tests.helpers import needs_excerpts, textbook

SECONDS = np.arange(12_000) / 12_000


def route(*gains, label="normal", first=0, **facts):
    """One recording a day, each of these times as loud as usual."""
    facts = {"machine": "pump", "seconds": 1} | facts
    recordings = [
        textbook(label, seed=first + i, time=first + i, **facts) for i in range(len(gains))
    ]
    return [replace(r, signal=gain * r.signal) for r, gain in zip(recordings, gains, strict=True)]


def windows(recordings):
    return make_windows(recordings, duration=recordings[0].duration, keep_dead=True)[0]


def statuses(monitor, recordings):
    """The statuses' first letters."""
    return "".join(status[0] for status in monitor.assess(windows(recordings))["status"])


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit(windows(route(*[1] * 12)))


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([1, 1.5, 0.6, 1.5, 1.5, 1.5], "oooooo"),
        ([1, 3, 1, 1, 1, 1], "owoooo"),  # one odd recording only asks for another,
        ([3, 3, 3, 3, 1, 3], "wwaaaa"),  # and clears nothing
        ([3, 3, 3, 1, 1, 1], "wwaaao"),
        ([3, 3, 3, 1.8, 1.8, 1.8, 1.8], "wwaaaaa"),
        ([1, 7], "oa"),
        ([1, 20], "od"),
        ([3, 3, 3, 6, 6, 6, 3], "wwaaadd"),
        ([3, 3, 3, 0, 0.01, 1, 3], "wwannaa"),  # a dead sensor, and a stopped machine
    ],
)
def test_the_status_persists(monitor, gains, expected):
    assert statuses(monitor, route(*gains, first=20)) == expected


def test_the_rise_is_in_decibels_and_a_louder_machine_gets_no_faults_name(monitor):
    row = monitor.assess(windows(route(20, first=20))).iloc[0]
    assert row["rise_db"] == pytest.approx(26, abs=1.5)
    assert (row["fault"], row["channel"], row["machine"]) == ("unnamed change", 0, "pump")


def test_band_levels_add_up_to_the_signals_power():
    noise = np.random.default_rng(0).normal(0, 2, 120_000)
    X = windows([Recording(noise, 12_000)])
    levels = Monitor().fit(X).indicators(X).set_index("indicator")["level"]
    width = 1000 * (2 ** (1 / 6) - 2 ** (-1 / 6))
    assert levels["890–1100 Hz"] == pytest.approx(10 * np.log10(4 * width / 6000), abs=0.3)
    assert levels["kurtosis"] == pytest.approx(10 * np.log10(3), abs=0.1)


@pytest.mark.parametrize("fault", ["outer", "inner", "ball"])
@pytest.mark.parametrize("facts", [{}, {"rpm": 1560}])
def test_a_bearing_fault_is_named(fault, facts):
    def told(recordings):
        return windows([replace(r, **facts) for r in recordings])

    fitted = Monitor().fit(told(route(1, 1, 1)))
    table = fitted.assess(told(route(1, 1, 1, label=fault, first=9, level=0.6)))
    assert table["fault"].iloc[-1] == fault
    assert "replace the bearing" in table["action"].iloc[-1]


def test_it_needs_neither_speed_nor_bearing_nor_time():
    def bare(recordings):
        return windows([Recording(r.signal, r.fs) for r in recordings])

    table = Monitor().fit(bare(route(1))).assess(bare(route(1, first=1) + route(1, label="outer")))
    assert table["status"].tolist() == ["ok", "alert"]
    assert table.loc[1, "indicator"] == "envelope peak"


def test_unbalance_is_named(monitor):
    shaking = 10 * np.sin(2 * np.pi * 25 * SECONDS)
    recordings = [replace(r, signal=r.signal + shaking) for r in route(1, 1, 1, first=20)]
    assert monitor.assess(windows(recordings))["fault"].iloc[-1] == "unbalance"


def test_the_sensor_that_hears_a_fault_best_is_named_and_a_dead_one_is_never_ok():
    def pair(day, near, far):
        signal = [
            textbook("outer", seconds=1, level=x, seed=day + 50 * i).signal
            for i, x in enumerate([far, near])
        ]
        return replace(route(1, first=day)[0], signal=signal, channels=["fan", "drive"])

    fitted = Monitor().fit(windows([pair(day, 0, 0) for day in range(6)]))
    dead = replace(pair(6, 0, 0), signal=pair(6, 0, 0).signal * [[0], [1]])
    table = fitted.assess(windows([dead, *(pair(day, 2, 0.8) for day in range(7, 11))]))
    assert table.loc[0, ["status", "channel"]].tolist() == ["no data", "fan"]
    assert table.loc[4, ["fault", "channel"]].tolist() == ["outer", "drive"]


@pytest.mark.parametrize(
    "gains",
    [
        [8, 6, 4, 3, 2, 1.5, *[1] * 10],  # run-in
        [*[1] * 7, 30, *[1] * 8],  # a knock
        [1, 1, 30, 1, 1],
        [*[0.003] * 11, *[1] * 5],  # a machine that mostly stood
        [*[1] * 7, *np.geomspace(1.3, 12, 9)],  # damage that starts inside it
    ],
)
def test_a_baseline_holds_up(gains):
    fitted = Monitor().fit(windows(route(*gains)))
    assert statuses(fitted, route(1, 1, 1, 3.3, 3.3, 3.3, first=20)) == "ooowwa"


def test_an_unruly_baseline_does_not_blind_it():
    fitted = Monitor().fit(windows(route(*[1, 1, 6] * 4)))
    assert statuses(fitted, route(8, 8, 8, first=20))[-1] != "o"


def test_a_fault_that_the_baseline_already_had_is_not_ok():
    fitted = Monitor().fit(windows(route(1, 1, 1, label="inner")))
    row = fitted.assess(windows(route(1, label="inner", first=5))).iloc[0]
    assert (row["status"], row["fault"]) == ("alert", "inner")


def test_what_is_usual_follows_the_speed():
    fitted = Monitor().fit(route(1, 1, rpm=900) + route(10, 10, rpm=1800, first=2))
    for gain, rpm, expected in (10, 1750, "o"), (1, 930, "o"), (3, 1300, "o"), (10, 900, "a"):
        assert statuses(fitted, route(gain, rpm=rpm, first=9)) == expected
    assert statuses(fitted, route(14, rpm=1300, first=9)) != "o"
    # Halfway in octaves, the usual level is halfway in dB.
    usual = fitted.indicators(route(1, rpm=900) + route(1, rpm=1273) + route(1, rpm=1800))
    slow, middle, fast = usual.loc[usual["indicator"] == "4500–5700 Hz", "baseline"]
    assert middle == pytest.approx((slow + fast) / 2, abs=0.1)
    assert fast - slow == pytest.approx(20, abs=2)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"machine": "fan"}, "machine has no baseline"),
        ({"rpm": 300}, "no baseline near 300 rpm"),
        ({"rpm": 0}, "stopped"),
        ({"unit": "V"}, "another unit"),
        ({"channels": ["axial"]}, "'axial' has no baseline"),
    ],
)
def test_no_data_says_why(monitor, changes, reason):
    row = monitor.assess(windows([replace(route(1)[0], **changes)])).iloc[0]
    assert row["status"] == "no data"
    assert reason in row["reason"]


def test_a_new_baseline_after_a_repair():
    fitted = Monitor().fit(windows(route(1, 1, 1) + route(1, machine="fan")))
    history = route(9, 9, 3, 3, 3, 3, first=10)
    assert statuses(fitted, history)[-1] != "o"
    fitted.new_baseline(windows(history[2:4]))
    found = statuses(fitted, history + route(9, machine="fan"))
    assert [status == "o" for status in found] == [0, 0, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_a_row_depends_only_on_its_machines_past(seed):
    rng = np.random.default_rng(seed)
    fitted = Monitor().fit(windows(route(1, 1, 1) + route(5, 5, machine="fan")))
    pump = route(*rng.choice([0, 1, 3, 8], 8), first=10)
    fleet = pump + route(*rng.choice([5, 50], 4), machine="fan", first=10)
    order = rng.permutation(len(fleet))
    table = fitted.assess(windows([fleet[i] for i in order])).set_index(order).sort_index()
    for stop in 3, 8:
        assert (
            fitted.assess(windows(pump[:stop]))["status"].tolist()
            == table["status"][:stop].tolist()
        )


@pytest.mark.parametrize(("unit", "scale"), [("g", 1 / 9806.65), ("m/s^2", 1e-3), ("mm/s", None)])
def test_the_velocity_and_its_zone(unit, scale):
    omega = 2 * np.pi * 50
    velocity = 5 * np.sqrt(2) * np.sin(omega * SECONDS) + 20 * np.sin(2 * np.pi * 3000 * SECONDS)
    X = windows([Recording(velocity * (omega * scale if scale else 1), 12_000, unit=unit)])
    plain = Monitor().fit(X).assess(X).iloc[0]
    assert (plain["velocity"], plain["status"]) == (pytest.approx(5, rel=0.01), "ok")
    assert plain["zone"] == "B"
    for group, mounting, expected in [
        (1, "flexible", ["B", "ok"]),
        (1, "rigid", ["C", "alert"]),
        (2, "rigid", ["D", "danger"]),
    ]:
        table = Monitor(iso_group=group, mounting=mounting).fit(X).assess(X)
        assert table.loc[0, ["zone", "status"]].tolist() == expected


def test_units_are_converted_but_never_guessed(monitor):
    assert monitor.assess(windows(route(1)))["velocity"].isna().all()
    assert {parse_unit(text) for text in ["m/s²", "M/S^2", "m/sec2", "m s-2", "[m/s/s]"]} == {
        ("acceleration", 2, 1000)
    }
    fitted = Monitor().fit(windows(route(1, 1, 1, unit="mg")))
    assert statuses(fitted, route(*[9.81e-3] * 3, unit="m/s²", first=5)) == "ooo"


def test_another_length_and_rate_are_no_change(monitor):
    (long,) = route(1, first=20, seconds=60)
    for recording, duration, fs in (long, 0.5, 12_000), (long.split(0.005)[0], 0.3, 8000):
        X, _ = make_windows(recording, duration=duration, fs=fs)
        row = monitor.assess(X).iloc[0]
        assert (row["status"], row["action"]) == ("ok", "None.")


def test_it_is_an_estimator_that_saves_and_loads(monitor, tmp_path):
    X = windows(route(1, 9, 9, first=20))
    skfd.save(monitor, tmp_path / "monitor")
    pd.testing.assert_frame_equal(skfd.load(tmp_path / "monitor").assess(X), monitor.assess(X))
    with pytest.raises(NotFittedError):
        clone(monitor).assess(X)


@pytest.mark.parametrize(
    ("settings", "recordings", "message"),
    [
        ({"iso_group": 2}, route(1), "mounting of machine 'pump'"),
        ({"iso_group": {"pump": 3}, "mounting": "rigid"}, route(1), "iso_group"),
        ({}, route(0), "No recording holds a signal"),
        ({}, [*route(1), replace(route(2)[0], time=None)], "time= to all"),
    ],
)
def test_bad_input(settings, recordings, message):
    with pytest.raises(ValueError, match=message):
        Monitor(**settings).fit(windows(recordings))


def test_the_displays(monitor, diagnoser):
    recordings = route(1, 1, first=20) + route(1, 1, 0.001, label="outer", first=22)
    X = windows(recordings[::-1])
    trend = plot.IndicatorTrendDisplay.from_estimator(monitor, X)
    assert trend.status.iloc[[0, -1]].tolist() == ["ok", "no data"]
    assert (trend.rises["outer line"] > trend.alert["outer line"]).tolist()[:4] == [0, 0, 1, 1]
    waterfall = plot.EnvelopeWaterfallDisplay.from_windows(X)
    line = waterfall.depths.T.loc[80:100].T
    assert line.loc[22].idxmax() == pytest.approx(waterfall.fault_frequencies["outer"], abs=1)
    assert line.loc[22].max() > 5 * line.loc[21].max()
    probabilities = plot.FaultTrendDisplay.from_estimator(diagnoser, X).probabilities
    assert probabilities["outer"].tolist() == pytest.approx(
        [0, 0, 1, 1, np.nan], abs=0.1, nan_ok=True
    )


@needs_excerpts
def test_a_real_bearings_life():
    baseline, rest = suite.life("ims")
    table = Monitor().fit(baseline).assess(rest).set_index(rest["name"].astype(int))
    assert set(table.loc[:520, "status"]) <= {"ok", "watch"}
    assert table.loc[:520, "status"].eq("ok").mean() > 0.9
    assert set(table.loc[560:, "fault"]) == {"outer"}
    assert table.loc[975:, "status"].eq("danger").all()


def test_one_harmonic_on_another_faults_comb_names_no_fault():
    def told(recordings):  # the true outer race's third harmonic is this inner race's second
        return windows([replace(r, bearing=skfd.Bearing(4.1, 5.38)) for r in recordings])

    table = (
        Monitor().fit(told(route(1, 1, 1))).assess(told(route(*[1] * 4, label="outer", first=5)))
    )
    assert table["status"].iloc[-1] == "alert"
    assert set(table["fault"].dropna()) <= {"bearing", "unnamed change"}


def test_a_name_gives_way_to_a_fault_that_is_certain(monitor):
    history = route(1, 1, 1, label="inner", first=20) + route(1, label="outer", first=23)
    assert monitor.assess(windows(history))["fault"].tolist()[-2:] == ["inner", "outer"]
