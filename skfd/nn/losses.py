"""Distances between two batches of features, as differentiable functions."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from skfd.utils import check_choice

METRICS = ("angular", "euclidean")


def wasserstein_distance(
    source: Tensor,
    target: Tensor,
    *,
    metric: str = "angular",
    allowed: NDArray[np.bool_] | None = None,
) -> Tensor:
    """Return the mean cost of the optimal one-to-one assignment between two batches.

    Parameters
    ----------
    source, target : Tensor of shape (n, d) and (m, d)
        Features. If the sizes differ, every row of the smaller batch is matched.
    metric : {"angular", "euclidean"}, default="angular"
        The cost of a pair. The angular cost is the angle over π (Zhu et al., Eq. 14).
        A row of zeros is at a right angle to every other.
    allowed : boolean ndarray of shape (n, m), optional
        The pairs that may be matched. Rows that find no partner are left out.

    Returns
    -------
    Tensor
        A scalar that gradients flow through.

    Examples
    --------
    >>> a = torch.tensor([[1.0, 0.0], [0.0, 1.0]])
    >>> b = torch.tensor([[0.0, 3.0], [1.0, 1.0]])
    >>> round(wasserstein_distance(a, b).item(), 3)
    0.125
    """
    check_choice(metric, "metric", METRICS)
    if metric == "angular":
        source, target = _directions(source), _directions(target)
    with torch.no_grad():
        if metric == "angular":
            cost = (source @ target.T).clamp(-1, 1).arccos()
        else:
            cost = torch.cdist(source, target)
        # A diverged network is reported by the training loop, not by the solver.
        pairs = np.array(_assign(cost.nan_to_num(0, 0, 0).cpu().numpy(), allowed))
    # Only the matched pairs carry gradient, so only they are computed with it.
    rows, columns = torch.as_tensor(pairs, device=source.device)
    source, target = source.index_select(0, rows), target.index_select(0, columns)
    apart = (source - target).norm(dim=1)
    if metric == "euclidean":
        return apart.mean()
    # The same angle as arccos gives, but with a finite slope at 0 and π.
    return (torch.atan2(apart + 1e-12, (source + target).norm(dim=1) + 1e-12)).mean() * (
        2 / math.pi
    )


def _assign(
    cost: NDArray[np.floating], allowed: NDArray[np.bool_] | None
) -> tuple[NDArray[np.intp], ...]:
    if allowed is None or not allowed.any():
        return linear_sum_assignment(cost)
    rows, columns = linear_sum_assignment(
        np.where(allowed, cost, cost.max().astype(float) * len(cost) + 1)
    )
    kept = allowed[rows, columns]
    return rows[kept], columns[kept]


def _directions(features: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(features, dim=1, keepdim=True)
    return features * ((lengths > 0) / lengths.clamp(min=1e-6))


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """Return the squared maximum mean discrepancy, with a mixture of three RBF kernels.

    Their widths are a quarter of, equal to and four times the mean squared distance.

    Parameters
    ----------
    source, target : Tensor of shape (n, d) and (m, d)
        The features of the two batches.

    Returns
    -------
    Tensor
        A scalar that gradients flow through.
    """
    both = torch.cat([source, target])
    norms = both.square().sum(dim=1)
    distances = (norms[:, None] + norms - 2 * both @ both.T).clamp(min=0)
    scaled = distances / distances.detach().mean().clamp(min=1e-12)
    kernel = ((-4 * scaled).exp() + (-scaled).exp() + (-scaled / 4).exp()) / 3
    signs = torch.cat([source.new_full((len(source),), 1 / len(source)),
                       target.new_full((len(target),), -1 / len(target))])  # fmt: skip
    return signs @ kernel @ signs


def coral(source: Tensor, target: Tensor) -> Tensor:
    """Return the squared Frobenius distance of the covariances, over ``4 * d ** 2``.

    Parameters
    ----------
    source, target : Tensor of shape (n, d) and (m, d)
        The features of the two batches.

    Returns
    -------
    Tensor
        A scalar that gradients flow through.
    """
    return (_covariance(source) - _covariance(target)).square().mean() / 4


def _covariance(features: Tensor) -> Tensor:
    """torch's own waits for a GPU, to check the number of rows."""
    centred = features - features.mean(dim=0)
    return centred.T @ centred / (len(features) - 1)


def reverse_gradient(features: Tensor, weight: float) -> Tensor:
    """Return ``features`` unchanged, with their gradient multiplied by ``-weight``.

    Parameters
    ----------
    features : Tensor
        The input of a discriminator.
    weight : float
        How strongly the layers before it work against it.

    Returns
    -------
    Tensor
        The same values.
    """
    return features.detach() - weight * (features - features.detach())
