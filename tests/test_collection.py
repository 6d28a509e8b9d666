"""The bridge to the bearing-datasets package, on sets that are built without a network."""

import hashlib
import os
from pathlib import Path

import bearing_datasets
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skfd.datasets import fetch_hit_sm, from_bearing_datasets
from tests.helpers import needs_data

BUILDER = """
import numpy as np

def sensor(place, **facts):
    volts = {"unit": "V", "sensitivity": "100 mV/g", "quantity": "acceleration"}
    return {"sensor_location": place, "fs": 1000} | volts | facts

CHANNELS = {
    "de_x": sensor("motor_bearing_de"),
    "de_y": sensor("motor_bearing_de"),
    "nde": sensor("motor_bearing_nde"),
    "n": sensor("motor_shaft", quantity="speed", unit="Hz", sensitivity="none"),
}
FAULTS = [
    ("normal", "none"),
    ("inner", "motor_bearing_de"),
    ("outer+rolling_element", "motor_bearing_de+motor_bearing_nde"),
    ("unbalance", "rig_rotor"),
    ("outer", "unknown"),
    ("unknown", "unknown"),
]

def recordings(raw_dir):
    for i, (kind, place) in enumerate(FAULTS):
        signals = dict.fromkeys(["de_x", "de_y", "nde"], np.sin(np.arange(100.0)))
        yield {
            "recording_id": f"r{i}", "native_label": kind, "fault_type": kind,
            "fault_location": place, "bpfo": 3.5, "bpfi": 5.5,
            "signals": signals | {"n": np.linspace(10, 20, 100)},
        }
"""


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets") / "motor"
    (folder / "raw").mkdir(parents=True)
    (folder / "raw/empty").write_text("nothing")
    (folder / "builder.py").write_text(BUILDER)
    (folder / "dataset.yaml").write_text(
        "name: motor\ntitle: A motor\ndescription: For tests\nlicense: CC0-1.0\ncitation: None\n"
        f"sources:\n  - type: local\n    path: {folder / 'raw'}\n"
    )
    return bearing_datasets.Dataset(bearing_datasets.build(folder, root=folder.parent / "root"))


def test_a_sensor_on_a_good_bearing_is_neither_faulty_nor_normal(motor):
    labels = [r.label for r in from_bearing_datasets(motor)]
    assert list(zip(labels[::2], labels[1::2], strict=True)) == [
        ("normal", "normal"),
        ("inner", "inner elsewhere"),
        ("outer+ball elsewhere", "outer elsewhere+ball"),
        ("unbalance", "unbalance"),
        ("outer somewhere", "outer somewhere"),
        (None, None),
    ]


def test_the_facts_travel(motor):
    (recording,) = from_bearing_datasets(motor, labels="inner")
    assert (recording.channels, recording.unit) == (("de_x", "de_y"), "g")
    assert (recording.fs, recording.bearing.bpfi) == (1000, 5.5)
    assert_allclose(recording.signal[0], 10 * np.sin(np.arange(100)))
    assert_allclose(recording.rpm[[0, -1]], [600, 1200])
    with pytest.raises(ValueError, match="no column 'rpm'.*'channel'"):
        from_bearing_datasets(motor, rpm=900)


@needs_data
def test_hit_sm_is_the_same_both_ways(tmp_path):
    (store := tmp_path / "_raw/sha256").mkdir(parents=True)
    for file in Path(os.environ["SKFD_DATA"], "hit_sm").rglob("*.mat"):
        (store / hashlib.sha256(file.read_bytes()).hexdigest()).write_bytes(file.read_bytes())
    bearing_datasets.build("hit_sm", root=tmp_path)
    theirs = {r.id: r for r in from_bearing_datasets("hit_sm", root=tmp_path, speed_rpm=900)}
    ours = fetch_hit_sm(rpm=900, download_if_missing=False)
    assert len(theirs) == len(ours) == 14
    for own in ours:
        assert_array_equal(theirs[own.id].signal, own.signal)
        assert (theirs[own.id].label, theirs[own.id].rpm) == (own.label, own.rpm)
