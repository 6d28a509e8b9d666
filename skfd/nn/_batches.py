"""Drawing whole batches from arrays, which may be memory maps."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.utils import gen_batches
from torch import Tensor

from skfd.nn._devices import free_memory
from skfd.utils import Indices, sample_size

_CHUNK_VALUES = 2**20  # 4 MB of float32
_CHUNK_ROWS = 1024  # This bounds the network's activations when the rows are small.
# A machine's rows are kept on a GPU if they take less than this share of its free memory.
_RESIDENT_SHARE = 0.25


class Batch(tuple[Tensor, Tensor]):
    """The rows of one step. To skorch and its callbacks it is the usual ``(X, y)``."""

    rows: Indices | None = None  # their numbers
    weights: Tensor | None = None
    X_target: Tensor | None = None
    y_target: Tensor | None = None  # negative where a target row has no label
    same_class: NDArray[np.bool_] | None = None  # of each source and target row, if estimated


def row_chunks(X: NDArray[Any]) -> Iterator[slice]:
    """Cut the rows into slices of bounded size."""
    return gen_batches(len(X), sample_size(X, 1, _CHUNK_ROWS, _CHUNK_VALUES))


class RowSampler:
    """An array from which batches are taken onto a device."""

    def __init__(self, X: Any, device: torch.device) -> None:
        self.X = X
        self.device = device
        self._resident = None
        if 4 * X.size < _RESIDENT_SHARE * free_memory(device):
            self._resident = torch.empty(X.shape, device=device)
            for rows in row_chunks(X):
                self._resident[rows] = self._copy(rows)

        # Rows are sorted by a key that depends on their content alone. A fit then ignores the order
        # in which they were given, and a weight of 2 is the same as a repeated row.
        direction = np.random.default_rng(0).standard_normal(X[0].size).astype(np.float32)
        keys = [
            np.einsum("ij,j->i", X[rows].reshape(-1, len(direction)), direction)
            for rows in row_chunks(X)
        ]
        self._keys = np.concatenate(keys)
        self.fingerprint = zlib.crc32(self._keys.tobytes())

    def __len__(self) -> int:
        return len(self.X)

    def take(self, drawn: Indices) -> Iterator[Tensor]:
        """Yield the float32 batches of (steps, batch size) row numbers, on the device."""
        if self._resident is None:
            return (self._copy(rows).to(self.device) for rows in drawn)
        return (self._resident[rows] for rows in torch.as_tensor(drawn, device=self.device))

    def _copy(self, rows: Indices | slice) -> Tensor:
        # torch takes no reversed, big-endian or read-only array.
        return torch.from_numpy(np.require(self.X[rows], np.float32, ["C", "W"]))

    def order(self, labels: Indices | None = None) -> Indices:
        """Return an order that depends only on the rows' labels and content."""
        return np.lexsort((self._keys,) if labels is None else (self._keys, labels))

    def distinct(self, rows: Indices, labels: Indices) -> Indices:
        """Return the first of these rows that has each content and label."""
        pairs = np.c_[self._keys[rows], labels[rows]]
        return rows[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]

    def draw(
        self,
        rng: Generator,
        shape: tuple[int, int],
        labels: Indices | None = None,
        weights: NDArray[Any] | None = None,
    ) -> Indices:
        """Return (steps, batch size) row numbers, drawn in proportion to the weights.

        The draw is systematic: every row appears as often as its weight says, give or take
        one, and every batch holds each label in its share.
        """
        order = self.order(labels)
        cumulative = np.cumsum(np.ones(len(self)) if weights is None else weights[order])
        count = shape[0] * shape[1]
        points = (np.arange(count) + rng.random()) * (cumulative[-1] / max(count, 1))
        drawn = order[np.searchsorted(cumulative[:-1], points, side="right")]
        return np.ascontiguousarray(rng.permuted(drawn.reshape(shape[::-1]), axis=1).T)


class SourceBatches:
    """One epoch of labelled batches each time that it is iterated.

    ``weights`` say how often a row is drawn, and ``loss_weights`` scale its loss. The rows
    ``held_out`` are those on which callbacks validate.
    """

    def __init__(
        self,
        rows: RowSampler,
        y: Indices,
        weights: NDArray[np.float64],
        batch_size: int,
        min_steps: int,
        rng: Generator,
    ) -> None:
        self.rows = rows
        self.y = y
        self.weights = weights
        self.loss_weights: NDArray[np.float64] | None = None
        self.held_out: Indices | None = None
        self.rng = rng
        n_drawn = max(int(np.count_nonzero(weights)), min_steps * batch_size, 2)
        self.shape = (-(-n_drawn // batch_size), min(batch_size, n_drawn))

    @property
    def trust(self) -> NDArray[np.float64]:
        """Each row's whole influence: how often it is drawn, times the weight of its loss."""
        return self.weights if self.loss_weights is None else self.weights * self.loss_weights

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Batch]:
        return self.load(self.draw())

    def draw(self) -> Indices:
        """Return one epoch's row numbers."""
        return self.rows.draw(self.rng, self.shape, self.y, self.weights)

    def load(self, drawn: Indices) -> Iterator[Batch]:
        """Yield the batches that hold these rows."""
        device = self.rows.device
        labels = torch.as_tensor(self.y[drawn], dtype=torch.long, device=device)
        weights = None
        if self.loss_weights is not None:
            weights = torch.as_tensor(self.loss_weights[drawn], dtype=torch.float32, device=device)
        for step, X in enumerate(self.rows.take(drawn)):
            batch = Batch((X, labels[step]))
            batch.rows = drawn[step]
            batch.weights = None if weights is None else weights[step]
            yield batch

    def sample(self, size: int) -> Indices:
        """Return the same representative row numbers on every call."""
        return self.rows.draw(np.random.default_rng(0), (1, size), self.y, self.weights)[0]


class HeldOutBatches:
    """Each of a source's held-out rows once, each time that it is iterated."""

    def __init__(self, source: SourceBatches, rows: Indices) -> None:
        self.source = source
        self.parts = [rows[part] for part in gen_batches(len(rows), source.shape[1])]

    def __iter__(self) -> Iterator[Batch]:
        for rows in self.parts:
            yield from self.source.load(rows[None])
