"""Finding a shift that the whole target shares, such as another sensor's offset and gain.

Three hypotheses are fitted by maximum likelihood, each with a class mix of its own: no shift, an
offset and a gain, and a linear map. The simplest wins unless another repays its parameters. The
winner counts only if it explains the target about as well as a mixture fitted to the target itself.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.utils.extmath import randomized_svd

from skfd.adaptation._mixture import ClassMixture
from skfd.utils import FEWEST_PER_CLASS, Indices, Points, column_scales, serial_blas, spread_sample

NO_SHIFT, OFFSET_AND_GAIN, LINEAR_MAP = "none", "offset and gain", "linear map"

_N_AXES = 10  # main components in which densities are fitted. More need more rows than most have.
_MOST_ROWS = 400  # of the target: enough to place a map, and quick
_ABSENT = 0.005  # a class with a smaller share has under two of those rows
_FLAT = 1e-4  # a spread this far below the largest is rounding error
_FEWEST_ROWS = 50  # with fewer, the target's own mixture is no yardstick
# A fit is contested by one within this many nats per row, if a class's share differs by a fifth.
_CLOSE, _OTHER_MIX = 0.06, 0.2
# The target's added noise, as shares of the source's variance: least, at the start, and most.
# More than the most would blur any shape into a fit.
_NOISE = 1e-4, 0.01, 0.3
_MISFIT = 0.075  # nats per axis that the winner may fall short: a spread that is wrong by a third
# A target lies outside the source if a third of its rows are less likely than 99% of the source's.
_OUTSIDE, _EDGE = 1 / 3, 0.01
_MOVE_COST = 0.07  # nats per source variance moved. Of two like fits, the smaller move wins.
_MAJORITY = 0.6  # a class with this share dominates the target
_ROWS_PER_PARAMETER = 1.5  # each row gives ten numbers where the parameters are many
_FOLDS = 4
_MOST_STEPS = 60  # L-BFGS takes at most this many steps to fit a map.


@dataclass(frozen=True)
class CommonShift:
    """How the source's rows become the target's: ``gain * X + offset + X @ left @ right``."""

    kind: str
    mix: Points  # each class's share of the target under this hypothesis
    contested: bool  # another mix explains the target nearly as well
    gain: float = 1.0
    offset: Any = 0.0
    left: Any = None
    right: Any = None

    @property
    def present(self) -> Indices:
        """The classes that the target holds."""
        return np.flatnonzero(self.mix >= min(_ABSENT, self.mix.max()))

    def __call__(self, X: NDArray[Any]) -> NDArray[Any]:
        moved = self.gain * X + self.offset
        return moved if self.left is None else moved + X @ self.left @ self.right


class MovedRows:
    """A table that is shifted as its rows are read, so that a memory map is never copied."""

    def __init__(self, X: NDArray[Any], shift: CommonShift) -> None:
        self.X, self.shift = X, shift
        self.shape, self.size, self.ndim = X.shape, X.size, X.ndim

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        return self.shift(self.X[rows])


@dataclass(frozen=True)
class _Hypothesis:
    """A fitted map from the target back to the source: ``points @ matrix + offset``."""

    kind: str
    matrix: Points
    offset: Points
    mix: Points
    log_likelihood: float  # per row
    merit: float  # the same, less Schwarz's charge for its parameters
    move: float  # the mean squared distance by which it moves a row
    contested: bool = False


@serial_blas
def find_common_shift(
    X: NDArray[Any], y: Indices, X_target: NDArray[Any], n_classes: int
) -> CommonShift | None:
    """Return the simplest shift that explains a target table, or None if none does."""
    if X.ndim != 2 or len(X_target) < _FEWEST_ROWS:
        return None
    X, X_target = X.astype(float), spread_sample(X_target, _MOST_ROWS).astype(float)
    units, centre = column_scales(X), X.mean(axis=0)
    source, target = ((rows - centre) / units for rows in (X, X_target))
    # Rows look more spread out along the main components that they chose themselves, which would
    # read as a gain. So half of the source chooses them, and the other half is modelled.
    choosing, modelled = (
        (slice(0, None, 2), slice(1, None, 2)) if X.shape[1] > _N_AXES else (slice(None),) * 2
    )
    _, sizes, axes = randomized_svd(
        source[choosing], min(_N_AXES, *source[choosing].shape), random_state=0
    )
    axes = axes[sizes > _FLAT * sizes[0]]
    source, target = source[modelled] @ axes.T, target @ axes.T
    size = np.sqrt(source.var(axis=0).sum())
    if (
        np.bincount(y[modelled], minlength=n_classes).min() < FEWEST_PER_CLASS
        or min(size, target.std(axis=0).sum()) < _FLAT
    ):
        return None
    best = _simplest_hypothesis(source / size, y[modelled], target / size)
    if best is None:
        return None
    if best.kind == NO_SHIFT:
        return CommonShift(NO_SHIFT, best.mix, best.contested)

    # The map was fitted on the main components. Its gain and offset hold for the others too.
    forward = np.linalg.inv(best.matrix)
    gain = float(abs(np.linalg.det(forward)) ** (1 / len(axes)))
    shift = CommonShift(best.kind, best.mix, best.contested, gain)
    if best.kind == LINEAR_MAP:
        rest = (forward - gain * np.eye(len(axes))) @ axes
        varies = np.ptp(X, axis=0) > 0
        shift = replace(shift, left=(axes / units).T, right=rest * units * varies)
    expected_mean = (best.mix / np.bincount(y))[y] @ X
    return replace(shift, offset=X_target.mean(axis=0) - shift(expected_mean))


def _simplest_hypothesis(source: Points, y: Indices, target: Points) -> _Hypothesis | None:
    n_axes, source_mix = target.shape[1], np.bincount(y) / len(y)
    model = ClassMixture(source, y)
    unmoved = np.eye(n_axes), np.zeros(n_axes), source_mix
    # A target that lies within the source may simply be a part of it. Noise and a linear map
    # could mimic any such part, so they are allowed only on a target that lies outside.
    usual, found = (
        model.explain(rows, np.log(source_mix)).log_likelihoods for rows in (source, target)
    )
    outside = bool(np.mean(found < np.quantile(usual, _EDGE)) > _OUTSIDE)
    best = _fit(model, target, NO_SHIFT, *unmoved, noisy=outside)
    commonest = best.mix.argmax()
    starts = [unmoved]
    for share in 0, _MAJORITY, 0.99:
        mix = share * np.eye(len(source_mix))[commonest] + (1 - share) * source_mix
        mean, variance = model.moments(mix)
        scale = np.sqrt(variance / target.var(axis=0).sum())
        starts.append((scale * np.eye(n_axes), mean - scale * target.mean(axis=0), mix))

    # A linear map can also spread one class over several. So it needs rows enough for its many
    # parameters and for each class's shape, and must not break up a class that dominates the
    # unmoved target.
    enough_rows = len(target) >= _ROWS_PER_PARAMETER * n_axes * (n_axes + 1)
    enough_rows &= bool(np.bincount(y).min() > n_axes)
    kinds = [OFFSET_AND_GAIN, LINEAR_MAP] if outside and enough_rows else [OFFSET_AND_GAIN]
    unmoved_share, tried = best.mix.max(), [best]
    for kind in kinds:
        fits = [_fit(model, target, kind, *start, noisy=outside) for start in starts]
        tried += fits
        fit = max(fits, key=lambda fit: fit.log_likelihood - _MOVE_COST * fit.move)
        # One big cluster fits any class once it may move, so it cannot earn another name.
        renames = fit.mix.max() > _MAJORITY and fit.mix.argmax() != commonest
        splits = kind == LINEAR_MAP and unmoved_share > max(_MAJORITY, 2 * fit.mix[commonest])
        if fit.merit > best.merit and not (renames or splits):
            best = fit
    if best.log_likelihood < _own_likelihood(target) - _MISFIT * n_axes:
        return None
    rivals = [fit for fit in tried if np.abs(fit.mix - best.mix).max() > _OTHER_MIX]
    contested = any(fit.merit > best.merit - _CLOSE for fit in rivals)
    # A linear map that fits as well with another mix has found only the outline of the target.
    return None if contested and best.kind == LINEAR_MAP else replace(best, contested=contested)


def _fit(
    model: ClassMixture,
    target: Points,
    kind: str,
    matrix: Points,
    offset: Points,
    mix: Points,
    *,
    noisy: bool,
) -> _Hypothesis:
    """Maximise the target's likelihood over one kind of map and the mix, from a start."""
    n_rows, n_axes = target.shape
    identity = np.eye(n_axes)
    # The map's free parameters, as directions in which the matrix and the offset can change.
    n_free = {NO_SHIFT: 0, OFFSET_AND_GAIN: 1 + n_axes, LINEAR_MAP: n_axes * (n_axes + 1)}[kind]
    basis = np.eye(n_axes * (n_axes + 1))
    if kind != LINEAR_MAP:
        basis = np.vstack([np.r_[identity.ravel(), 0 * offset], basis[-n_axes:]])[:n_free]
    start = np.r_[matrix.ravel(), offset]

    def unpack(parameters: Points) -> tuple[Points, Points, Points, float]:
        flat = start + parameters[:n_free] @ basis
        log_mix, noise = log_softmax(parameters[n_free:-1]), np.exp(parameters[-1]) / n_axes
        return flat[:-n_axes].reshape(n_axes, n_axes), flat[-n_axes:], log_mix, noise

    def cost(parameters: Points) -> tuple[float, Points]:
        matrix, offset, log_mix, noise = unpack(parameters)
        fit = model.explain(target @ matrix + offset, log_mix, noise)
        # The determinant keeps a map from gaining by squeezing the target into a dense spot.
        by_matrix = target.T @ fit.by_point + np.linalg.pinv(matrix).T
        by_map = basis @ np.r_[by_matrix.ravel(), fit.by_point.sum(axis=0)]
        gradient = np.r_[by_map, fit.mix - np.exp(log_mix), fit.by_noise * noise]
        return -fit.log_likelihoods.mean() - np.linalg.slogdet(matrix)[1], -gradient

    least, first, most = np.log(_NOISE if noisy else _NOISE[:1] * 3)
    found = minimize(
        cost,
        np.r_[np.zeros(n_free), np.log(mix), first],
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] * (n_free + len(mix)) + [(least, most)],
        options={"maxfun": _MOST_STEPS, "ftol": 3e-5},
    )
    matrix, offset, log_mix, noise = unpack(found.x)
    moved = target @ matrix + offset
    mix = model.explain(moved, log_mix, noise).mix
    return _Hypothesis(
        kind,
        matrix,
        offset,
        mix,
        -found.fun,
        # A map also gains from the sampling error of the source, so both machines' rows count.
        merit=-found.fun - n_free * np.log(n_rows) / 2 * (1 / n_rows + 1 / model.n_rows),
        move=((moved - target) ** 2).sum(axis=1).mean(),
    )


def _own_likelihood(target: Points) -> float:
    """Return the held-out log-likelihood of the best mixture fitted to the target itself."""
    folds = np.arange(len(target)) % _FOLDS
    totals = dict.fromkeys([1, 3, 8], 0.0)
    for count, fold in product(totals, range(_FOLDS)):
        rest = target[folds != fold]
        model = ClassMixture(rest, np.zeros(len(rest), np.intp), rows_per_axis=3, most=count)
        totals[count] += model.explain(target[folds == fold], np.zeros(1)).log_likelihoods.mean()
    return max(totals.values()) / _FOLDS
