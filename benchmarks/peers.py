"""What skfd is compared with: a classical rule, plain PyTorch loops, and skada."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import rbf_kernel
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from skfd import Recording
from skfd.nn import AsImage, resnet50


def comb_scores(X: NDArray[np.void]) -> NDArray[np.float64]:
    """Return the classical rule's evidence for an inner and an outer fault in each window.

    Squared envelope spectra in 1 and 2 kHz bands are divided by their running median, and scored
    by three harmonics with 5% slip. The best band counts.
    """
    spacing = X["fs"][0] / X["signal"].shape[2]
    spectrum = fft.rfft(X["signal"][:, 0])
    shaft = X["rpm"] / 60 / spacing
    teeth = np.multiply.outer(np.linspace(0.95, 1.05, 21), [1, 2, 3])
    bins = np.rint(
        np.multiply.outer(np.column_stack([X["bpfi"], X["bpfo"]]) * shaft[:, None], teeth)
    )
    best = np.zeros((len(X), 2))
    for width in round(1000 / spacing), round(2000 / spacing):
        for low in range(round(500 / spacing), spectrum.shape[1] - width, width // 2):
            envelope = np.abs(fft.ifft(spectrum[:, low : low + width], 2 * width)) ** 2
            lines = np.abs(fft.rfft(envelope))[:, : int(bins.max()) + 30]
            lines /= np.array([median_filter(row, 51) for row in lines])
            combs = lines[np.arange(len(X))[:, None, None, None], bins.astype(int)].mean(axis=3)
            best = np.maximum(best, combs.max(axis=2))
    return best


def comb_rule(scores: NDArray[np.float64], threshold: float) -> NDArray[Any]:
    """Name the fault with the higher score, if that is above the threshold."""
    faults = np.array(["inner", "outer"])[scores.argmax(axis=1)]
    return np.where(scores.max(axis=1) > threshold, faults, "normal")


class Classifier(nn.Module):
    """Features and a head, in the form that skada expects."""

    def __init__(self, features: nn.Module, n_features: int, n_classes: int = 3) -> None:
        super().__init__()
        self.features = features
        self.head = nn.Linear(n_features, n_classes)

    def forward(self, x: Tensor, sample_weight: Any = None) -> Tensor:
        return self.head(self.features(x))


def paper_network() -> Classifier:
    """Return the WDA paper's network as one would write it."""
    layers = nn.Sequential(
        nn.Conv2d(1, 16, 4), nn.BatchNorm2d(16), nn.MaxPool2d(4, 2, 1), nn.ReLU(),
        nn.Conv2d(16, 64, 3), nn.BatchNorm2d(64), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(64 * 14 * 14, 96), nn.BatchNorm1d(96), nn.ReLU(),
    )  # fmt: skip
    return Classifier(layers, 96)


def plain_wda(
    X: NDArray[Any], y: NDArray[Any], X_target: NDArray[Any], *, epochs: int, device: str
) -> None:
    """Run the paper's Algorithm 2."""
    net = paper_network().to(device)
    source, labels, target = (torch.as_tensor(a, device=device) for a in (X, y, X_target))
    optimizer = torch.optim.Adam(net.parameters(), 0.003)
    for _ in range(epochs):
        orders = (torch.randperm(len(X)).split(128) for _ in range(2))
        for rows, target_rows in zip(*orders, strict=True):
            a, b = net.features(source[rows]), net.features(target[target_rows])
            cost = (normalize(a) @ normalize(b).T).clamp(-0.9999, 0.9999).arccos() / torch.pi
            matched = linear_sum_assignment(cost.detach().cpu().numpy())
            _step(optimizer, cross_entropy(net.head(a), labels[rows]) + cost[matched].sum())


def _step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def plain_motl(
    X: NDArray[Any], y: NDArray[Any], X_target: NDArray[Any], y_target: NDArray[Any], *, device: str
) -> None:
    """Run the paper's steps 3 to 7 for one epoch each, in PyTorch's default layout."""
    source, labels, target, known = (
        torch.as_tensor(a, device=device) for a in (X, y, X_target, y_target)
    )

    def transfer(weights: Tensor) -> Classifier:
        features = resnet50((3, 224, 224), 0, 0)
        features[0] = nn.Sequential(
            *(m for m in features[0].children() if not isinstance(m, AsImage))
        )
        net = Classifier(features, 2048, 2).to(device)
        for rows, classes, weight in (
            (source, labels, weights),
            (target, known, torch.ones_like(known)),
        ):
            optimizer = torch.optim.Adam(net.parameters(), 0.001)
            for batch in torch.randperm(len(rows)).split(32):
                losses = cross_entropy(net(rows[batch]), classes[batch], reduction="none")
                _step(optimizer, (losses * weight[batch]).mean())
            features[0].requires_grad_(False)
        return net.eval()

    net = transfer(torch.ones_like(labels))
    with torch.no_grad():
        a, b = (torch.cat([net.features(x) for x in rows.split(32)]) for rows in (source, target))
        kld = cross_entropy(net.head(a), labels, reduction="none")
    mmd = torch.as_tensor(-rbf_kernel(a.cpu(), b.cpu()).mean(axis=1), device=device)
    transfer(((-kld).sigmoid() + (-mmd).sigmoid()) / 2)


def peak_rule(recording: Recording) -> str:
    """Return the verdict of predictive-maintenance-mcp on the first channel."""
    from predictive_maintenance_mcp.diagnostics import bearing_analyzer  # an extra

    assert recording.bearing is not None
    hz = np.multiply(recording.bearing.orders[:3], recording.rpm / 60)
    found = bearing_analyzer.check_frequency_set(
        np.atleast_2d(recording.signal)[0],
        recording.fs,
        dict(zip(("BPFO", "BPFI", "BSF"), hz.tolist(), strict=True)),
        recording.rpm,
    )
    return {"BPFO": "outer", "BPFI": "inner", "BSF": "ball", None: "normal"}[
        found["most_likely_fault"]
    ]


def fit_skada(
    method: str, net: nn.Module, X: NDArray[Any], y: NDArray[Any], X_target: NDArray[Any], *,
    epochs: int, batch_size: int, device: str = "cpu",
) -> None:  # fmt: skip
    """Fit skada's DeepJDOT or DeepCoral with its default weights."""
    import skada.deep  # an extra, which only some benchmarks need

    model = getattr(skada.deep, method)(
        net, layer_name="features", batch_size=batch_size, max_epochs=epochs, lr=0.003,
        optimizer=torch.optim.Adam, train_split=None, verbose=0, device=device,
    )  # fmt: skip
    domains = np.r_[np.ones(len(X), int), -2 * np.ones(len(X_target), int)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(
            np.concatenate([X, X_target]),
            np.r_[y, -np.ones(len(X_target), int)],
            sample_domain=domains,
        )
    net.eval()
