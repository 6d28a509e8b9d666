import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import librosa
import numpy as np
import pandas as pd
import pytest
import pywt
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import chirp
from threadpoolctl import threadpool_info, threadpool_limits

from skfd import (
    Bearing,
    EnvelopeTransformer,
    Recording,
    STFTTransformer,
    WaveletFeatures,
    WPDTransformer,
    make_windows,
)
from tests.helpers import BEARING, simulated, textbook

RAW = {"scale": "linear", "standardize": False}
SIGNALS = np.random.default_rng(0).normal(size=(3, 2, 1024))
ALL = [EnvelopeTransformer(), STFTTransformer(), WPDTransformer(), WaveletFeatures()]
POSITION = np.linspace(0.2, 3.4, 64)


def packets(signals, wavelet, level):
    tree = pywt.WaveletPacket(signals, wavelet, "periodization", maxlevel=level, axis=-1)
    return np.stack([node.data for node in tree.get_level(level, "freq")], axis=-2)


def envelope(recording, duration=1, **settings):
    return EnvelopeTransformer(**settings).fit_transform(
        make_windows(recording, duration=duration)[0]
    )


@pytest.mark.parametrize(("n_fft", "hop"), [(128, 5), (256, None), (101, 33)])
def test_stft_equals_librosa(n_fft, hop):
    expected = np.abs(
        librosa.stft(SIGNALS, n_fft=n_fft, hop_length=hop or n_fft // 2, center=False)
    )
    found = STFTTransformer(n_fft, hop, **RAW).fit_transform(SIGNALS)
    assert_allclose(found, expected[:, :, 1 : n_fft // 2], atol=2e-5)


def test_images_are_log_standardised_and_resized_like_torch():
    signals = SIGNALS - SIGNALS.mean(axis=2, keepdims=True)
    logs = torch.tensor(np.log(STFTTransformer(128, **RAW).fit_transform(signals)))
    resized = torch.nn.functional.interpolate(logs, (20, 40), mode="bilinear", antialias=True)
    found = STFTTransformer(128, image_size=(20, 40), flatten=True).fit_transform(signals)
    assert_allclose(found, stats.zscore(resized.numpy(), axis=(2, 3)).reshape(3, -1), atol=0.01)


@pytest.mark.parametrize("wavelet", ["haar", "db4", "sym8", "bior3.5", "dmey"])
@pytest.mark.parametrize("level", [1, 3, 5, 7])
def test_wpd_equals_pywavelets(wavelet, level):
    found = WPDTransformer(wavelet, level, overlap=0, **RAW).fit_transform(SIGNALS)
    assert_allclose(found, np.abs(packets(SIGNALS, wavelet, level)), atol=2e-4)


def test_wpd_overlap_adds_the_half_step_and_odd_lengths_are_cut():
    found = WPDTransformer("db4", 4, **RAW).fit_transform(SIGNALS[..., :1000])
    for half in 0, 1:
        shifted = np.roll(SIGNALS[..., :992], -8 * half, axis=-1)
        assert_allclose(found[..., half::2], np.abs(packets(shifted, "db4", 4)), atol=1e-5)


def test_a_rising_tone_climbs_the_bands_in_order():
    tone = chirp(np.arange(16_384), 0, 16_384, 0.5)
    image = WPDTransformer(level=4, **RAW).fit_transform(tone[None])[0, 0]
    assert_array_equal((image**2).reshape(16, 16, -1).sum(axis=2).argmax(axis=0), np.arange(16))


def test_subtraction_uses_each_windows_own_noise_unless_given():
    settings = {"level": 3, "spectral_subtraction": True, **RAW}
    quiet = WPDTransformer(**settings).fit(1000 * SIGNALS).transform(SIGNALS)
    assert_allclose(quiet, WPDTransformer(**settings).fit_transform(SIGNALS))
    plain = WPDTransformer(level=3, **RAW).fit_transform(SIGNALS)
    assert np.median(quiet) < 0.2 * np.median(plain)
    given = WPDTransformer(noise_spectrum=np.ones(8), **settings).fit_transform(SIGNALS)
    assert_allclose(given[plain > 1.1], np.sqrt(plain[plain > 1.1] ** 2 - 1), rtol=1e-4)


def test_wavelet_statistics_equal_scipy():
    table = WaveletFeatures(level=2).set_output(transform="pandas").fit_transform(SIGNALS + 1)
    band = packets(SIGNALS + 1, "db4", 2)[2, 1, 0]
    time, rms = np.arange(len(band)), np.sqrt(np.mean(band**2))
    expected = [
        band.min(), band.max(), band.mean(), np.abs(band).mean(), rms, np.ptp(band),
        np.abs(band).max() / rms, band.var(), stats.kurtosis(band, fisher=False), stats.skew(band),
        stats.entropy(band**2), np.std(band - np.polyval(np.polyfit(time, band, 1), time)),
    ]  # fmt: skip
    assert_allclose(table.filter(like="ch1_band0_").iloc[2], expected, rtol=1e-3)


@pytest.mark.parametrize("hz", [90.0, 90.5])  # on a bin, and between two
def test_the_envelope_reads_a_known_modulation_depth(hz):
    t = np.arange(48_000) / 12_000
    signal = np.random.default_rng(0).normal(size=len(t)) * (1 + 0.4 * np.cos(2 * np.pi * hz * t))
    spectrum = envelope(Recording(signal, 12_000, 60 * hz / BEARING.bpfo, BEARING), focus=False)[
        :, 0
    ]
    assert POSITION[spectrum.mean(axis=0).argmax()] == pytest.approx(1, abs=0.03)
    assert (spectrum.max(axis=1) ** 2).mean() == pytest.approx(0.4 / 2, rel=0.2)


@pytest.mark.parametrize(
    ("n_balls", "rpm", "fs"), [(7, 300, 8000), (9, 1500, 12_000), (20, 3600, 51_200)]
)
@pytest.mark.parametrize(("axis", "label"), list(enumerate(["outer", "inner", "ball"])))
def test_a_fault_lands_in_the_same_bins_on_every_machine(n_balls, rpm, fs, axis, label):
    bearing = Bearing.from_geometry(n_balls, 1.4 / n_balls, 1)
    views = envelope(textbook(label, rpm=rpm, bearing=bearing, fs=fs), duration=2)[0].reshape(
        3, 3, 64
    )
    lines = views[1, :, 8:]
    assert lines.sum(axis=1).argmax() == axis
    assert POSITION[8 + lines[axis].argmax()] == pytest.approx(1, abs=0.09)


def test_the_envelope_finds_the_one_channel_that_hears_the_fault():
    faulty = textbook("outer")
    three = replace(
        faulty, signal=[textbook("normal").signal, faulty.signal, textbook("normal", seed=1).signal]
    )
    assert_allclose(
        envelope(three, focus=False)[:, [0, 3]], envelope(faulty, focus=False)[:, [0, 3]], atol=1e-3
    )


@pytest.mark.parametrize("transformer", ALL)
def test_a_row_depends_on_nothing_else(transformer):
    X = np.concatenate([simulated(seed, duration=10)[0] for seed in range(3)])
    out = transformer.set_params(n_jobs=2).fit_transform(X)
    assert out.dtype == np.float32
    for row in 0, 150, 359:
        assert_allclose(transformer.transform(X[row : row + 1])[0], out[row], atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("transformer", ALL[:3])
@pytest.mark.parametrize("gain", [1e-9, 1e6])
def test_gain_and_offset_change_nothing(transformer, gain):
    X, _ = simulated(0)
    scaled = X.copy()
    scaled["signal"] = gain * (X["signal"] + 5)
    assert np.abs(transformer.fit_transform(scaled) - transformer.transform(X)).mean() < 1e-3


def test_arrays_and_dataframes_equal_windows():
    X, _ = make_windows(textbook("inner"), duration=0.5)
    transformer = EnvelopeTransformer(fs=12_000, rpm=1500, bearing=BEARING)
    for plain in X["signal"], X["signal"][:, 0].astype(float), pd.DataFrame(X["signal"][:, 0]):
        assert_array_equal(transformer.fit_transform(plain), EnvelopeTransformer().fit_transform(X))


@pytest.mark.parametrize(
    ("recording", "windows", "message"),
    [
        (textbook("outer", rpm=300), {}, r"2\.5 revolutions.*duration=0\.8"),
        (textbook("outer", fs=2000), {"fs": 12_000}, "2000 Hz.*upsampling.*fs=3000"),
        (replace(textbook("outer"), rpm=None), {}, "no rpm"),
        (replace(textbook("outer"), bearing=None), {}, "no bearing"),
        (replace(textbook("outer"), rpm=0), {}, "stopped"),
    ],
)
def test_the_envelope_says_when_it_could_not_see_a_fault(recording, windows, message):
    with pytest.raises(ValueError, match=f"'outer0'.*{message}"):
        EnvelopeTransformer().fit(make_windows(recording, duration=0.5, **windows)[0])


@pytest.mark.parametrize("transformer", ALL[1:])
@pytest.mark.parametrize(
    ("sensor_fs", "windows", "message"),
    [
        (24_000, {"duration": 0.25}, "24000 Hz.*fs=12000"),
        (12_000, {"duration": 1}, "12000 samples.*duration"),
        (4000, {"duration": 0.5, "fs": 12_000}, "4000 Hz sensor.*fs=4000"),
    ],
)
def test_a_target_on_other_axes_is_refused(transformer, sensor_fs, windows, message):
    transformer.fit(simulated(0)[0])
    with pytest.raises(ValueError, match=f"'normal0'.*{message}"):
        transformer.transform(make_windows(textbook("normal", fs=sensor_fs), **windows)[0])


def test_memory_is_the_output_and_a_bounded_buffer():
    signals = np.random.default_rng(0).standard_normal((4000, 6000), dtype=np.float32)
    tracemalloc.start()
    out = STFTTransformer(n_jobs=1).fit_transform(signals)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes + 20e6


def test_the_import_is_lazy_and_transformers_need_no_torch():
    code = (
        "import sys, skfd; assert 'numpy' not in sys.modules;"
        "from skfd import EnvelopeTransformer, WPDTransformer, Pipeline, GridSearchCV, diagnose;"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_gears_sidebands_do_not_read_as_a_fault():
    t = np.arange(24_000) / 12_000
    gear = 5 * np.sin(2 * np.pi * 2000 * t) * (1 + np.cos(2 * np.pi * 25 * BEARING.bpfo * t))
    healthy = textbook("normal")
    found = envelope(replace(healthy, signal=healthy.signal + gear), focus=False)
    assert found.max() < 1.5 * envelope(healthy, focus=False).max()


def test_a_speed_trace_gives_the_envelope_of_a_steady_speed():
    def spectrum(recording):
        X, _ = make_windows(recording, duration=2)
        return EnvelopeTransformer(focus=False).fit_transform(X)[0, 3, :25]  # the first harmonic

    steady, run_up = textbook("outer", rpm=1500), textbook("outer", rpm=[1000, 2000])
    assert spectrum(run_up).argmax() == spectrum(steady).argmax()
    assert spectrum(run_up).max() == pytest.approx(spectrum(steady).max(), rel=0.15)
    assert spectrum(replace(run_up, rpm=1500)).max() < 0.6 * spectrum(steady).max()


def test_overlapping_transforms_leave_the_blas_threads_as_they_were():
    X, _ = simulated(0, n_recordings=6, duration=10)
    transformer = EnvelopeTransformer(n_jobs=2).fit(X)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(transformer.transform, [X] * 3))
        assert threadpool_info() == before
