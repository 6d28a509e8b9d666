"""The built-in feature extractors.

Each is a sequence of a stem, blocks and a neck, which is the order in which MOTL freezes them.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from skfd.nn._fused import ConvNormPool

Shape = tuple[int, ...]

_LONGEST_SPECTRUM = 2048  # a longer row is taken for a raw signal
_NECK_POSITIONS = 16  # blocks pool an axis down to about this many


class Residual(nn.Module):
    """``relu(body(x) + shortcut(x))``."""

    def __init__(self, body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = body
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


class AsImage(nn.Module):
    """View rows as images in the channels-last layout, which has the fastest kernels.

    A sequence becomes an image one pixel high.
    """

    def forward(self, x: Tensor) -> Tensor:
        while x.dim() < 4:
            x = x.unsqueeze(-2)
        return x.contiguous(memory_format=torch.channels_last)


class FlattenPixels(nn.Module):
    """Flatten in the order in which channels-last images lie in memory, which needs no copy."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class SpectrogramSummary(nn.Module):
    """Reduce (frequency, time) images to four spectra per channel.

    A fault may strike at any time, so each frequency keeps its mean and its peak. Its slope and
    curvature over time keep the course of an event.
    """

    def forward(self, x: Tensor) -> Tensor:
        time = torch.linspace(-1, 1, x.shape[3], dtype=x.dtype, device=x.device)
        basis = torch.stack([torch.ones_like(time), time, time**2 - (time**2).mean()], dim=1)
        moments = (x @ (basis / len(time))).transpose(2, 3).flatten(1, 2)
        return torch.cat([moments, x.amax(3)], dim=1)


def _stack(stem: nn.Module, blocks: list[nn.Module], neck: nn.Module) -> nn.Sequential:
    named = [(f"block{i}", block) for i, block in enumerate(blocks, 1)]
    return nn.Sequential(OrderedDict([("stem", stem), *named, ("neck", neck)]))


def _dense(n_in: int, n_out: int) -> list[nn.Module]:
    return [nn.Linear(n_in, n_out, bias=False), nn.BatchNorm1d(n_out)]


def _conv(
    n_in: int, n_out: int, kernel: tuple[int, int], stride: int | tuple[int, int] = 1
) -> list[nn.Module]:
    padding = (kernel[0] // 2, kernel[1] // 2)
    return [nn.Conv2d(n_in, n_out, kernel, stride, padding, bias=False), nn.BatchNorm2d(n_out)]


def _pool(factor: int) -> nn.Module:
    return nn.MaxPool2d((1, factor), ceil_mode=True)


def _n_values(shape: Shape) -> int:
    return int(torch.Size(shape).numel())


def table(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """A residual perceptron."""
    size = 4 * width
    stem = nn.Sequential(nn.Flatten(), *_dense(_n_values(shape), size), nn.ReLU())
    blocks: list[nn.Module] = [Residual(nn.Sequential(*_dense(size, size))) for _ in range(depth)]
    return _stack(stem, blocks, nn.Sequential(*_dense(size, size), nn.ReLU()))


class Corrected(nn.Module):
    """``x + body(x)``, where the body's last layer starts at zero."""

    def __init__(self, n_values: int, size: int, depth: int) -> None:
        super().__init__()
        inner = [part for _ in range(depth - 1) for part in (nn.Linear(size, size), nn.ReLU())]
        last = nn.Linear(size, n_values, bias=False)
        nn.init.zeros_(last.weight)
        self.body = nn.Sequential(nn.Linear(n_values, size), nn.ReLU(), *inner, last)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def correction(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """A perceptron that starts as the identity, for features that are already good."""
    return _stack(nn.Flatten(), [Corrected(_n_values(shape), 4 * width, depth)], nn.Identity())


def spectrum(shape: Shape, width: int, depth: int, *front: nn.Module) -> nn.Sequential:
    """A residual network along one axis. It keeps position, which is frequency."""
    n_channels, length = (1, *shape)[-2:]
    first = 4 if length >= 4 * _NECK_POSITIONS else 1
    stem = nn.Sequential(
        *front, AsImage(), *_conv(n_channels, width, (1, 5)), _pool(first), nn.ReLU()
    )
    length = -(-length // first)
    blocks: list[nn.Module] = []
    for _ in range(depth):
        factor = 2 if length > _NECK_POSITIONS else 1
        length = -(-length // factor)
        body = nn.Sequential(*_conv(width, width, (1, 3)))
        blocks.append(nn.Sequential(Residual(body), _pool(factor)))
    neck = nn.Sequential(FlattenPixels(), *_dense(width * length, 4 * width), nn.ReLU())
    return _stack(stem, blocks, neck)


def image(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """The spectrum network, on a summary over time."""
    n_channels, n_rows, _ = shape
    return spectrum((4 * n_channels, n_rows), width, depth, SpectrogramSummary())


def waveform(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """A network for raw signals: wide first filters, and no memory of position."""
    n_channels = (1, *shape)[-2]
    stem = nn.Sequential(
        AsImage(), *_conv(n_channels, width, (1, 64), (1, 16)), _pool(4), nn.ReLU()
    )
    blocks: list[nn.Module] = [
        nn.Sequential(Residual(nn.Sequential(*_conv(width, width, (1, 5)))), _pool(2))
        for _ in range(depth)
    ]
    neck = nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), *_dense(width, 4 * width), nn.ReLU()
    )
    return _stack(stem, blocks, neck)


def wda_paper(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """Table 1 of Zhu et al.: 63 → 60 → 30 → 28 → 14 pixels, then 96 features."""
    n_channels, *sides = shape
    if min(sides) < 11:
        raise ValueError(f"module='wda_paper' needs images of at least 11×11; got {shape}.")
    rows, columns = (((side - 3) // 2 - 2) // 2 for side in sides)
    stem = nn.Sequential(AsImage(), ConvNormPool(n_channels, 16, 4, nn.MaxPool2d(4, 2, 1)))
    block = ConvNormPool(16, 64, 3, nn.MaxPool2d(2))
    neck = nn.Sequential(
        FlattenPixels(), nn.Linear(64 * rows * columns, 96), nn.BatchNorm1d(96), nn.ReLU()
    )
    return _stack(stem, [block], neck)


def motl_mlp(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """The 100-50-25 perceptron that Lee et al. compare with."""
    stem = nn.Sequential(nn.Flatten(), nn.Linear(_n_values(shape), 100), nn.ReLU())
    block = nn.Sequential(nn.Linear(100, 50), nn.ReLU())
    return _stack(stem, [block], nn.Sequential(nn.Linear(50, 25), nn.ReLU()))


def resnet50(shape: Shape, width: int, depth: int) -> nn.Sequential:
    """ResNet-50, as in Table 1 of Lee et al."""
    stem = nn.Sequential(
        AsImage(), *_conv(shape[0], 64, (7, 7), 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    )
    stages: list[nn.Module] = []
    n_in = 64
    for inner, count, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        units = []
        for unit in range(count):
            step = 1 if unit else stride
            body = nn.Sequential(
                *_conv(n_in, inner, (1, 1), step), nn.ReLU(inplace=True),
                *_conv(inner, inner, (3, 3)), nn.ReLU(inplace=True),
                *_conv(inner, 4 * inner, (1, 1)),
            )  # fmt: skip
            shortcut = None if unit else nn.Sequential(*_conv(n_in, 4 * inner, (1, 1), step))
            units.append(Residual(body, shortcut))
            n_in = 4 * inner
        stages.append(nn.Sequential(*units))
    return _stack(stem, stages, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))


# Each builder, and how many axes a row may have for it.
BACKBONES: dict[str, tuple[Callable[[Shape, int, int], nn.Sequential], tuple[int, ...]]] = {
    "table": (table, (1, 2, 3)),
    "correction": (correction, (1,)),
    "spectrum": (spectrum, (1, 2)),
    "image": (image, (3,)),
    "waveform": (waveform, (1, 2)),
    "wda_paper": (wda_paper, (3,)),
    "motl_mlp": (motl_mlp, (1, 2, 3)),
    "resnet50": (resnet50, (3,)),
}


def default_backbone(shape: Shape) -> str:
    """Choose a backbone from the shape of one row."""
    if len(shape) == 2:
        return "spectrum" if shape[1] <= _LONGEST_SPECTRUM else "waveform"
    return "table" if len(shape) == 1 else "image"
