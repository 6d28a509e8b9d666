"""Suite F: our time against a peer's, for the same result in the same run."""

from __future__ import annotations

import itertools
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import librosa
import numpy as np
import pandas as pd
import pywt
import torch
from scipy import fft
from scipy.signal import hilbert
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import peers
from benchmarks.report import show
from skfd import EnvelopeTransformer, InstanceWeighter, STFTTransformer, WPDTransformer, presets
from skfd.nn import has_native_bfloat16
from skfd.recordings import Bearing

Work = Callable[[], Any]
Times = dict[tuple[str, str], Sequence[float]]  # the peer's seconds and ours, by work and peer
RNG = np.random.default_rng(0)


def best_times(*works: Work, repeats: int = 3) -> list[float]:
    """Return each job's shortest time. The jobs take turns, so that they meet the same load."""
    times = np.empty((repeats, len(works)))
    for repeat, (i, work) in itertools.product(range(repeats), enumerate(works)):
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times[repeat, i] = time.perf_counter() - started
    return times.min(axis=0).tolist()


def _noise(*shape: int) -> Any:
    return RNG.standard_normal(shape, dtype=np.float32)


def _standardised_log(images: Any) -> Any:
    images = np.log(images + 1e-5 * images.max(axis=(1, 2), keepdims=True))
    return (images - images.mean(axis=(1, 2), keepdims=True)) / images.std(
        axis=(1, 2), keepdims=True
    )


def stft() -> tuple[Work, Work]:
    """Return the peer's job and ours."""
    X = _noise(5000, 438)
    X -= X.mean(axis=1, keepdims=True)

    def peer() -> Any:
        return _standardised_log(
            np.abs(librosa.stft(X, n_fft=128, hop_length=5, center=False)[:, 1:-1])
        )

    return peer, lambda: STFTTransformer(128, 5).fit_transform(X)[:, 0]


def wpd() -> tuple[Work, Work]:
    """Return the peer's job and ours."""
    X = _noise(2000, 4096)
    X -= X.mean(axis=1, keepdims=True)

    def peer() -> Any:
        packet = pywt.WaveletPacket(X, "db8", mode="periodization", maxlevel=6, axis=1)
        return _standardised_log(np.abs(np.stack([n.data for n in packet.get_level(6, "freq")], 1)))

    return peer, lambda: WPDTransformer("db8", 6, overlap=0).fit_transform(X)[:, 0]


def envelope() -> tuple[Work, Work]:
    """Return the peer's job and ours. The peer gets its nine bands ready-filtered, for free."""
    X = _noise(3000, 6000)

    def peer() -> None:
        for _, part in itertools.product(range(9), np.split(X, 30)):
            np.abs(fft.rfft(np.abs(hilbert(part))))

    ours = EnvelopeTransformer(fs=12_000, rpm=1200, bearing=Bearing(3.58, 5.42))
    return peer, lambda: ours.fit(X).transform(X).shape and None


def mmd() -> tuple[Work, Work]:
    """Return the peer's job and ours."""
    X, target, gamma = _noise(100_000, 256), _noise(2000, 256), 1 / 512
    y = np.arange(len(X)) % 2

    def peer() -> Any:
        similarity = rbf_kernel(X, target, gamma=gamma).mean(axis=1)
        return 1 - 2 * similarity + rbf_kernel(target, gamma=gamma).mean()

    return peer, lambda: InstanceWeighter(gamma=gamma).fit(X, y, X_target=target).mmd_


def _training(device: str, precision: str) -> Times:
    """Time the papers' networks, on the same number of steps for us and for the peers."""
    settings = {"device": device, "precision": precision, "verbose": 0}
    scale = 10 if device == "cuda" else 1
    X, X_target = _noise(1280 * scale, 1, 63, 63), _noise(1280 * scale, 1, 63, 63)
    y = np.arange(len(X)) % 3
    ours, plain, skada = best_times(
        lambda: presets.wda_paper(max_epochs=2, **settings)[-1].fit(X, y, X_target=X_target),
        lambda: peers.plain_wda(X, y, X_target, epochs=2, device=device),
        lambda: peers.fit_skada(
            "DeepJDOT",
            peers.paper_network(),
            X,
            y,
            X_target,
            epochs=2,
            batch_size=128,
            device=device,
        ),
        repeats=2,
    )
    images, few = _noise(32 * scale, 3, 224, 224), _noise(8, 3, 224, 224)
    y, y_few = np.arange(len(images)) % 2, np.arange(8) % 2
    motl = best_times(
        lambda: peers.plain_motl(images, y, few, y_few, device=device),
        lambda: presets.motl_paper(max_epochs=1, **settings)[-1].fit(images, y, few, y_few),
        repeats=2,
    )
    where = f"{device}, {precision}"
    return {
        (f"WDA paper's network ({where})", "plain PyTorch"): [plain, ours],
        (f"WDA paper's network ({where})", "skada DeepJDOT"): [skada, ours],
        (f"motl_paper() ({where})", "plain PyTorch"): motl,
    }


def _both_ways(layer: torch.nn.Module, x: torch.Tensor, gradient: torch.Tensor) -> None:
    layer(x).backward(gradient)


def _arithmetic() -> pd.DataFrame:
    """Compare the WDA paper's convolutions with a large one, which runs near the cores' peak."""
    layers = {
        "A large convolution, 256 channels": (256, 256, 34, 3),
        "The paper's first": (1, 16, 63, 4),
        "The paper's second": (16, 64, 30, 3),
    }
    rates = {}
    for name, (n_in, n_out, side, kernel) in layers.items():
        layer = torch.nn.Conv2d(n_in, n_out, kernel, bias=False)
        x = torch.from_numpy(_noise(16, side, side, n_in)).permute(0, 3, 1, 2)
        ones = torch.ones_like(layer(x.requires_grad_(n_in > 1)))
        seconds = best_times(partial(_both_ways, layer, x, ones), repeats=30)[0]
        rates[name] = 2 * ones.numel() * n_in * kernel**2 * (2 + x.requires_grad) / seconds
    gigaflops = pd.Series(rates).rename_axis("work") / 1e9
    return pd.DataFrame({"GFLOP/s": gigaflops, "share (%)": 100 * gigaflops / gigaflops.iloc[0]})


def suite_f() -> None:
    """Print suite F."""
    times: Times = {}
    for name, make in {
        ("STFT images", "librosa"): stft,
        ("WPD images", "PyWavelets"): wpd,
        ("Envelope spectra", "SciPy"): envelope,
        ("Per-instance MMD", "scikit-learn"): mmd,
    }.items():
        peer, ours = make()
        expected = peer()
        tracemalloc.start()
        result = ours()
        print(f"{name[0]}: our peak memory is {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()
        if expected is not None:
            np.testing.assert_allclose(result, expected, atol=0.05 if result.ndim > 1 else 1e-4)
        times[name] = best_times(peer, ours)
    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        for precision in ["float32", "bfloat16"][: 1 + has_native_bfloat16(torch.device(device))]:
            times |= _training(device, precision)
    show_ratios("Suite F", times)
    show("Float32 arithmetic", _arithmetic())


def show_ratios(title: str, times: Times) -> None:
    """Print how many times as long each peer takes."""
    rows = [[*names, f"{a:.3f}", f"{b:.3f}", f"{a / b:.1f}×"] for names, (a, b) in times.items()]
    columns = ["work", "peer", "peer (s)", "skfd (s)", "ratio"]
    show(title, pd.DataFrame(rows, columns=columns).set_index("work"))
