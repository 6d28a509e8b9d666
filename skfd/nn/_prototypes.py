"""A vote by the nearest class centre, which a network can add to its logits."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn


def row_summary(x: Tensor) -> Tensor:
    """Flatten rows. A log image becomes each frequency's level and impulsiveness."""
    if x.dim() < 4:
        return x.flatten(1)
    level = (torch.logsumexp(2 * x, dim=3) - math.log(x.shape[3])) / 2  # the log of the RMS
    return torch.cat([level, level - x.mean(dim=3)], dim=1).flatten(1)


class Prototypes(nn.Module):
    """Logits that fall with a row's distance from each class's centre. Nothing in it is trained.

    Distances are taken after multiplying by ``1 / scale`` and then shrinking along a few
    ``directions``, in which rows of one class are known to vary.
    """

    scale: Tensor
    directions: Tensor
    shrinkage: Tensor
    centres: Tensor
    sharpness: Tensor

    def __init__(self, n_values: int, n_directions: int, n_classes: int) -> None:
        super().__init__()
        with torch.device("cpu"):  # The buffers are filled from NumPy, so they start on the CPU.
            self.register_buffer("scale", torch.ones(n_values))
            self.register_buffer("directions", torch.zeros(n_directions, n_values))
            self.register_buffer("shrinkage", torch.zeros(n_directions))
            self.register_buffer("centres", torch.zeros(n_classes, n_values))
            self.register_buffer("sharpness", torch.ones(()))

    def squared_distances(self, summaries: Tensor) -> Tensor:
        """Return the squared distance from each summarised row to each centre."""
        return torch.cdist(self.whiten(summaries), self.whiten(self.centres)).square()

    def whiten(self, summaries: Tensor) -> Tensor:
        """Return summarised rows in the space in which distances are taken."""
        scaled = (summaries - self.centres.mean(dim=0)) / self.scale
        return scaled - (scaled @ self.directions.T * self.shrinkage) @ self.directions

    def forward(self, x: Tensor) -> Tensor:
        # Only ratios of distances count, so a row that is far from every centre gets no vote.
        return -self.sharpness * (1 + self.squared_distances(row_summary(x))).log()
