"""What every signal transformer shares: input checks and chunked, parallel work."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from skfd.recordings import require_windows
from skfd.signal import Floats
from skfd.utils import Versioned, check_memory, describe_row, is_windows, map_in_threads

_CHUNK_SAMPLES = 2**18  # a chunk and its temporaries stay in the processor's cache
_SAME_BANDWIDTH = 0.1  # sensors this close differ only where their own filters roll off


def as_signals(X: Any) -> NDArray[Any]:
    """Return windows, an array or a DataFrame as (n, channels, samples), without copying."""
    if is_windows(X):
        signals = require_windows(X, "X")["signal"]
    elif isinstance(X, list | tuple) and X and hasattr(X[0], "signal"):
        raise TypeError("Got recordings. Cut them first: X, y = make_windows(recordings, ...).")
    else:
        signals = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
    if signals.ndim > 3:
        raise ValueError(f"Expected (n, samples) or (n, channels, samples); got {signals.shape}.")
    return signals[:, None] if signals.ndim == 2 else signals


class SignalTransformer(Versioned, TransformerMixin, BaseEstimator):
    """Base of the transformers. Each row's output depends on that row alone."""

    n_jobs: int | None
    recipe_: dict[str, Any]  # the constants that shape the output, as they were at fit

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check the settings against ``X``. Nothing is learned from the signals.

        Parameters
        ----------
        X : windows, or array-like of shape (n, samples) or (n, channels, samples)
            The signals.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        signals = as_signals(X)
        validate_data(self, X if hasattr(X, "columns") else signals[:, 0], skip_check_array=True)
        self.n_channels_in_ = signals.shape[1]
        self._prepare(X, signals)
        facts = self._row_facts(X, signals)
        self.output_shape_ = self._transform_chunk(*_chunk(X, signals, facts, slice(0, 1))).shape[
            1:
        ]
        if not is_windows(X):  # windows were checked when they were made
            for rows in gen_batches(len(signals), 256):
                _check_finite(X, signals[rows], rows.start)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Compute the features of each row.

        Parameters
        ----------
        X : windows, or array-like of shape (n, samples) or (n, channels, samples)
            The signals.

        Returns
        -------
        ndarray of float32, of shape ``(n, *output_shape_)``
            The features.
        """
        check_is_fitted(self, "output_shape_")
        signals = as_signals(X)
        facts = self._row_facts(X, signals)
        shape = (len(signals), *self.output_shape_)
        check_memory(
            4 * math.prod(shape),
            f"Features of shape {shape}",
            "Use fewer windows at a time, or settings that give a smaller output.",
        )
        out = np.empty(shape, np.float32)
        size = max(1, _CHUNK_SAMPLES // max(signals[0].size, out[0].size // 2))
        chunks = list(gen_batches(len(signals), size))

        def fill(rows: slice) -> None:
            out[rows] = self._transform_chunk(*_chunk(X, signals, facts, rows))

        map_in_threads(fill, chunks, self.n_jobs)
        return out

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each value of a flattened row by its position.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str
            One name for each value.
        """
        check_is_fitted(self, "output_shape_")
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(math.prod(self.output_shape_))], object)

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        """Check the settings, and remember what later input must match."""
        raise NotImplementedError

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> NDArray[Any] | None:
        """Check an input, and return what the chunks need to know about each row."""
        raise NotImplementedError

    def _transform_chunk(self, signals: Floats, facts: Any) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _chunk(X: Any, signals: NDArray[Any], facts: Any, rows: slice) -> tuple[Floats, Any]:
    chunk = signals[rows].astype(np.float32, copy=False)
    _check_finite(X, chunk, rows.start)
    return chunk, None if facts is None else facts[rows]


def _check_finite(X: Any, chunk: NDArray[Any], first_row: int) -> None:
    finite = np.isfinite(chunk)
    if not finite.all():
        row = first_row + finite.all(axis=(1, 2)).argmin()
        raise ValueError(f"{describe_row(X, row)} holds NaN or infinity. Leave that row out.")


class FixedRateTransformer(SignalTransformer):
    """Base of the transformers whose axes are tied to the rate and length of the signal."""

    fs: float | None

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        self.recipe_ = {}
        self.fs_ = self.fs
        self.sensor_fs_ = None
        if is_windows(X):
            self.fs_ = self.fs or float(X["fs"][0])
            self.sensor_fs_ = float(np.fmin(X["sensor_fs"], X["fs"]).max())

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> None:
        name = type(self).__name__
        if not is_windows(X):
            validate_data(
                self, X if hasattr(X, "columns") else signals[:, 0], reset=False,
                skip_check_array=True,
            )  # fmt: skip
        elif self.fs_ is not None:
            self._check_rates(X, self.fs_)
        if signals.shape[1:] != (self.n_channels_in_, self.n_features_in_):
            raise ValueError(
                f"{describe_row(X, 0)} has {signals.shape[1]} channel(s) of {signals.shape[2]} "
                f"samples, but {name} was fitted on {self.n_channels_in_} of "
                f"{self.n_features_in_}. Give make_windows the same channels, duration and fs "
                "for source and target."
            )

    def _check_rates(self, X: NDArray[np.void], fs: float) -> None:
        other = ~np.isclose(X["fs"], fs, rtol=1e-4)
        if other.any():
            row = other.argmax()
            raise ValueError(
                f"{describe_row(X, row)} is sampled at {X['fs'][row]:g} Hz, but "
                f"{type(self).__name__} expects {fs:g} Hz. Use make_windows(..., fs={fs:g})."
            )
        # Upsampling leaves the top of the spectrum blank, and a model would learn the blank.
        rates = np.fmin(X["sensor_fs"], fs)
        expected = self.sensor_fs_ or fs
        other = np.abs(rates - expected) > _SAME_BANDWIDTH * expected
        if other.any():
            row = other.argmax()
            raise ValueError(
                f"{describe_row(X, row)} came from a {X['sensor_fs'][row]:g} Hz sensor, so it "
                f"covers another band than the {expected:g} Hz of the other windows. Upsampling "
                f"adds nothing: use make_windows(..., fs={min(rates.min(), expected):g}) for all."
            )
