import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from scipy.signal import hilbert

from skfd.datasets import (
    _download,
    _public,
    fetch_cwru,
    fetch_hit_sm,
    fetch_uestc,
    simulate_recordings,
)
from tests.helpers import BEARING, needs_data


@pytest.fixture
def server(monkeypatch):
    """Serve one HIT-SM file from this computer, in whatever state the test sets."""
    buffer = io.BytesIO()
    savemat(buffer, {"x": np.arange(100.0)[:, None]})
    state = {"body": buffer.getvalue(), "paths": [], "failures": 0}
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state["paths"].append(self.path)
            self.send_response(503 if len(state["paths"]) <= state["failures"] else 200)
            self.send_header("Content-Length", str(len(buffer.getvalue())))
            self.end_headers()
            self.wfile.write(state["body"])

        def log_message(self, *args):
            pass

    registry = {
        "path": ["Self-built dataset/IR2_600.mat"],
        "sha256": hashlib.sha256(state["body"]).hexdigest(),
    }
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(_download.URLS, "hit_sm", f"http://127.0.0.1:{http.server_port}/")
        monkeypatch.setattr(_public, "read_registry", lambda name: pd.DataFrame(registry))
        yield state
        http.shutdown()


def test_a_file_is_downloaded_once(server, tmp_path):
    for _ in range(2):
        (recording,) = fetch_hit_sm(data_home=tmp_path)
    assert_array_equal(recording.signal, np.arange(100))
    assert (recording.label, recording.rpm, recording.machine) == ("inner", 600, "self_built")
    assert server["paths"] == ["/Self-built%20dataset/IR2_600.mat"]


def test_a_download_is_retried_and_can_be_read_by_others(server, tmp_path):
    server["failures"] = 2
    (tmp_path / "hit_sm/Self-built dataset").mkdir(parents=True)
    (tmp_path / "hit_sm/Self-built dataset").chmod(0o755)
    fetch_hit_sm(data_home=tmp_path)
    assert len(server["paths"]) == 3
    assert next(tmp_path.rglob("*.mat")).stat().st_mode & 0o444 == 0o444


@pytest.mark.parametrize("damage", [lambda body: body[:50], lambda body: body[::-1]])
def test_a_bad_download_leaves_nothing(server, tmp_path, damage):
    server["body"] = damage(server["body"])
    with pytest.raises(OSError, match="nothing was saved(.|\n)*Try again"):
        fetch_hit_sm(data_home=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_missing_and_corrupt_files(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="download_if_missing"):
        fetch_hit_sm(data_home=tmp_path, download_if_missing=False)
    fetch_hit_sm(data_home=tmp_path)
    next(tmp_path.rglob("*.mat")).write_bytes(b"changed")
    with pytest.raises(OSError, match="corrupt.*Delete"):
        fetch_hit_sm(data_home=tmp_path)


def test_a_wrong_filter_lists_the_choices():
    with pytest.raises(ValueError, match=r"\[800, 1000, 1200, 1400\]"):
        fetch_uestc(rpm=900, download_if_missing=False)


def test_cwru_takes_its_own_variable_among_strays(tmp_path):
    savemat(tmp_path / "99.mat", {"X098_DE_time": [[1.0]], "X099_DE_time": [[2.0]]})
    assert _public._read_cwru(tmp_path / "99.mat", 99, "drive") == [2]


@needs_data
def test_the_public_sets():
    local = {"download_if_missing": False}
    assert [r.fs for r in fetch_cwru(files=[97, 105, 174, 3005], **local)] == [
        48e3,
        12e3,
        48e3,
        12e3,
    ]
    chosen = fetch_cwru(load=0, size=7, position="6:00", **local)
    assert [r.name for r in chosen] == ["97.mat", "105.mat", "118.mat", "130.mat"]
    assert len(fetch_hit_sm(**local)) == 42
    assert [r.label for r in fetch_hit_sm(rig="mfs", rpm=600, size=5, **local)] == [
        "inner",
        "normal",
        "outer",
    ]
    assert {(r.fs, r.rpm) for r in fetch_uestc(rpm=800, **local)} == {(20_000, 800)}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("label", "order"), [("outer", 3.585), ("inner", 5.415), ("ball", 4.713)])
def test_simulated_impacts_come_at_the_fault_frequency(label, order, seed):
    (recording,) = simulate_recordings(
        labels=label, n_recordings=1, rpm=1800, bearing=BEARING, resonances=[4000], severity=5,
        harmonics=0, random_state=seed,
    )  # fmt: skip
    lines = np.abs(np.fft.rfft(np.abs(hilbert(recording.signal))))
    orders = np.arange(len(lines)) / recording.duration / 30
    near = np.abs(orders - order) < 0.25
    assert orders[near][lines[near].argmax()] == pytest.approx(order, rel=0.02)
    spectrum = np.abs(np.fft.rfft(recording.signal))
    assert spectrum.argmax() / recording.duration == pytest.approx(4000, rel=0.1)


def test_a_seed_is_a_machine():
    a, b, c = (
        simulate_recordings(duration=0.1, n_channels=3, random_state=s)[0] for s in (1, 1, 2)
    )
    assert a.id == b.id and a.signal.shape == (3, 1200)
    assert (a.rpm, a.bearing) != (c.rpm, c.bearing)


@pytest.mark.parametrize("speed", [{"rpm": (900, 1500)}, {"rpm": 1200, "wander": 0.1}])
def test_simulated_impacts_keep_pace_with_the_trace(speed):
    (recording,) = simulate_recordings(
        labels="outer", n_recordings=1, severity=30, resonances=[4000], random_state=3, **speed
    )
    envelope = np.abs(hilbert(recording.signal))
    turns = np.cumsum(recording.speeds_at(np.arange(len(envelope)) / recording.fs)) / 60 / 12_000
    even = np.interp(np.linspace(0, turns[-1], len(turns)), turns, envelope - envelope.mean())
    lines = np.abs(np.fft.rfft(even))
    assert np.ptp(recording.rpm) > 200
    assert lines.argmax() / turns[-1] == pytest.approx(recording.bearing.bpfo, rel=0.02)
    assert lines.max() > 2 * np.abs(np.fft.rfft(envelope - envelope.mean())).max()
