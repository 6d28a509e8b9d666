from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skfd import Bearing, Recording, make_windows, split_recordings
from skfd.recordings import recording_times

RNG = np.random.default_rng(0)


def noise(seconds=1, fs=1000, **facts):
    return Recording(RNG.normal(size=int(seconds * fs)), fs, **facts)


def test_geometry_gives_the_published_orders_of_a_6205():
    bearing = Bearing.from_geometry(9, 0.3126, 1.537)
    assert_allclose(bearing.orders, [3.5848, 5.4152, 2.3568, 0.3983], atol=3e-4)
    assert_allclose(Bearing(3.5848, 5.4152).orders, bearing.orders, atol=1e-3)
    assert_allclose(
        Bearing.from_frequencies(107.544, 162.456, rpm=1800).orders[:2], [3.5848, 5.4152]
    )


@pytest.mark.parametrize("seed", range(20))
def test_every_real_geometry_is_accepted(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 60))
    bearing = Bearing.from_geometry(
        n, rng.uniform(0.3, 0.95) * np.sin(np.pi / n), 1, rng.uniform(0, 45)
    )
    assert bearing.bpfo + bearing.bpfi == pytest.approx(n)


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ((5.4, 3.6), "swapped"),
        ((107.4, 162.2), "from_frequencies"),
        ((35.8, 54.2), "from_frequencies"),
        ((3.58, 5.42, 70.6), "from_frequencies"),
        ((3.58, 5.42, 4.71), "Halve"),
        ((3.58, 5.42, 2.36, 11.9), "cage"),
        ((np.nan, 5.4), "finite"),
        ((-1, 5.4), "above 0"),
    ],
)
def test_bearing_rejects_what_cannot_be_orders(orders, message):
    with pytest.raises(ValueError, match=message):
        Bearing(*orders)


@pytest.mark.parametrize(("hop", "starts"), [(None, [0, 300, 600]), (0.35, [0, 350, 700])])
def test_windows_are_slices_of_every_channel(hop, starts):
    signal = RNG.normal(size=(3, 1000))
    X, y = make_windows(Recording(signal, 1000, label="ok"), duration=0.3, hop=hop)
    assert_allclose(X["signal"], [signal[:, s : s + 300] for s in starts], rtol=1e-6)
    assert_allclose(X["start"], np.array(starts) / 1000)
    assert y.tolist() == ["ok"] * 3
    assert X.dtype.isalignedstruct and not X.dtype.hasobject


def test_resampling_removes_what_would_alias_and_remembers_the_sensor():
    t = np.arange(48_000) / 48_000
    signal = 100 + np.sin(2 * np.pi * 1000 * t) + np.sin(2 * np.pi * 9000 * t)
    X, _ = make_windows(Recording(signal, 48_000), duration=1, fs=12_000)
    expected = 100 + np.sin(2 * np.pi * 1000 * t[::4])
    assert_allclose(X["signal"][0, 0, 100:-100], expected[100:-100], atol=2e-3)
    assert np.abs(X["signal"] - 100).max() < 2  # the offset does not ring at the ends
    assert (X["fs"][0], X["sensor_fs"][0]) == (12_000, 48_000)


def test_split_keeps_the_identity_and_shares_no_sample():
    recordings = [noise(), noise()]
    first, rest = (
        make_windows(part, duration=0.2)[0] for part in split_recordings(recordings, 0.6)
    )
    assert set(first["recording"]) == set(rest["recording"]) == {r.id for r in recordings}
    assert first["start"].max() + 0.2 == pytest.approx(rest["start"].min())
    assert replace(recordings[0], signal=-recordings[0].signal).id != recordings[0].id


def test_labels_keep_their_kind():
    assert make_windows([noise(label=1), noise(label=2)], duration=1)[1].dtype.kind == "i"
    assert make_windows([noise(label="a"), noise()], duration=1)[1].tolist() == ["a", None]


@pytest.mark.parametrize(
    "time", ["2024-02-01 14:30:00.25", pd.Timestamp("2024-02-01 14:30+02:00"), 12.5]
)
def test_times_come_back_as_given(time):
    recording = noise(time=time)
    assert recording_times(make_windows(recording, duration=1)[0], [0])[0] == recording.time


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Recording([0, np.nan, 1], 1, name="pump"), "'pump'.*NaN.*1 s"),
        (lambda: Recording(np.ones((1000, 3)), 1, name="pump"), r"'pump'.*signal\.T"),
        (lambda: noise(time="01/02/2024"), "ISO"),
        (
            lambda: make_windows(Recording([[0, 1], [2, 2]], 2, name="pump"), duration=1),
            "'pump'.*channel 1 is dead",
        ),
        (lambda: make_windows([noise(2), noise()], duration=2), "#1.*shorter.*Lower duration"),
        (
            lambda: make_windows([noise(), noise(fs=500, name="slow")], duration=1),
            "'slow'.*Pass fs=",
        ),
        (lambda: make_windows([], duration=1), "No recordings"),
        (lambda: make_windows(noise(name="n" * 300), duration=1), "shorten its name"),
    ],
)
def test_bad_recordings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_request_beyond_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"GB.*Raise hop"):
        make_windows(noise(3000), duration=1000, hop=0.001)


def test_an_odd_hop_does_not_drift():
    X, _ = make_windows(Recording(np.arange(10_000), 1000), duration=0.01, hop=0.0015)
    assert_array_equal(X["signal"][::1000, 0, 0], np.arange(0, 10_000, 1500))


def test_a_speed_trace_follows_the_parts_and_the_windows():
    recording = Recording(np.sin(np.arange(40_001)), 10_000, rpm=[600, 1000, 1400])
    first, rest = recording.split(0.25)
    assert (first.rpm[-1], rest.rpm[0], rest.rpm[-1]) == pytest.approx((800, 800, 1400), abs=0.1)
    X, _ = make_windows(rest, duration=1, fs=5000)
    assert X["rpm"] == pytest.approx([900, 1100, 1300], abs=0.5)
    assert X["rpm"][1] * X["pace"][1, [0, -1]] == pytest.approx([1000, 1200], abs=1)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"rpm": [900, np.nan]}, "position 1"),
        ({"rpm": [[900, 950]]}, "one row"),
        ({"channels": ["x", "y"]}, "1 different name"),
        ({"unit": ["g"]}, "one text"),
    ],
)
def test_bad_traces_names_and_units(facts, message):
    with pytest.raises(ValueError, match=message):
        Recording(np.arange(100), 100, **facts)
