"""Naming the target's modes, by carrying the source's modes onto them.

A plan says which source mode each target mode comes from, or that none explains it. All modes share
one offset, and one gain in each view. A plan is likely if that leaves small residuals and needs a
small offset. Many plans are weighed, so two namings that fit equally well share the probability.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import comb, log
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp, softmax

from skfd.modes._views import squared_distances
from skfd.utils import Indices, Points

UNEXPLAINED = -1

# These six were fitted on suites B, D, H and K. docs/benchmarks.md shows how they carried over.
FREEDOM = 18.0  # A residual counts as this many independent numbers, if a row has as many.
_GAINS = 0.4, 1.5  # A smaller gain would let any wobble of a healthy machine pass for the faults.
_FRESH = 6.0  # Between like campaigns, a mode's first use is this many nats likelier than a second.
_NEW_CONDITION = 1.0  # Otherwise each mode beyond those that the source shows costs this many nats.
_STRANGE = 0.75  # A residual whose log is this far above the usual one may be a new kind of fault.
_FLOOR = 0.2  # Of the target's usual spread, a residual this small is as good as none.

_BARRED = 1e3  # This cost rules a choice out.
_ROUNDS = 4  # A plan and its offset are fitted in turn this often. Few change after that.
_MOST_STARTS = 30  # The search starts from at most this many source modes.


class Transport(NamedTuple):
    """What the plans say together."""

    odds: Points  # Each target mode's probability of each class, and last of being unexplained.
    plan: Indices  # Each target mode's source mode in the likeliest plan.
    moved: Points  # The modes of that plan's source machine, as they would be on the target.
    classes: Indices  # Their classes.


def transport_modes(
    source: Points,
    classes: Indices,
    families: Sequence[Indices],
    target: Points,
    noise: Points,
    log_prior: Points,
) -> Transport:
    """Weigh the plans that draw on any one family of source modes, such as one machine's.

    ``noise`` is a target mode's sampling variance in each view. ``log_prior`` holds what labels
    say of each target mode, in the columns of :attr:`Transport.odds`.
    """
    # Only distances matter, so the modes are turned into as few dimensions as there are modes.
    both = np.concatenate([source, target]).transpose(1, 2, 0)
    both = np.linalg.qr(both - both.mean(axis=2, keepdims=True)).R.transpose(2, 0, 1)
    found, freedom = [], min(FREEDOM, source[0].size)
    for family in families:
        ends = both[family], both[len(source) :]
        search = _Search(*ends, classes[family], noise, log_prior, freedom)
        found += [(tried.score, family, tried.plan) for tried in search.run()]
    weights = softmax([score for score, _, _ in found])
    odds = np.zeros(log_prior.shape)
    for weight, (_, family, plan) in zip(weights, found, strict=True):
        odds[np.arange(len(target)), np.r_[classes[family], UNEXPLAINED][plan]] += weight
    _, family, plan = found[weights.argmax()]
    # The modes of a single class say nothing of how far apart the classes now are.
    one_class = len(set(classes[family][plan[plan != UNEXPLAINED]])) == 1
    moved = _move(source[family], target, plan, (1, 1) if one_class else _GAINS)
    return Transport(odds, np.r_[family, UNEXPLAINED][plan], moved, classes[family])


def _move(source: Points, target: Points, plan: Indices, gains: Any = _GAINS) -> Points:
    """Return the source's modes after the gains and the offset that best carry out a plan."""
    explained = plan != UNEXPLAINED
    start, end = source[plan[explained]], target[explained]
    centre = start.mean(axis=0)
    spread, along = (
        np.einsum("nvd,nvd->v", start - centre, rows) for rows in (start - centre, end)
    )
    gain = np.divide(along, spread, out=np.ones_like(spread), where=spread > 1e-9)
    return np.clip(gain, *gains)[:, None] * (source - centre) + end.mean(axis=0)


class _Tried(NamedTuple):
    score: float  # the plan's log-probability, up to a constant
    plan: Indices
    costs: Points  # of every choice, once the source is moved as this plan says


class _Search:
    """The likely plans for one family, found by descent from many offsets."""

    def __init__(
        self,
        source: Points,
        target: Points,
        classes: Indices,
        noise: Points,
        log_prior: Points,
        freedom: float,
    ) -> None:
        self.source, self.target, self.freedom = source, target, freedom
        self.classes = np.r_[classes, UNEXPLAINED]
        self.n_classes = log_prior.shape[1] - 1
        self.known = log_prior[:, self.classes]
        apart = ((target - target.mean(axis=0)) ** 2).sum(axis=2)
        self.floor = _FLOOR * np.median(apart, axis=0) + noise + 1e-9
        self.tried: dict[bytes, _Tried] = {}

    def run(self) -> list[_Tried]:
        """Return every plan that was weighed."""
        source, target = self.source, self.target
        centred = source + target.mean(axis=0)
        for moved in source, centred - source.mean(axis=0):
            self._descend(self._costs(moved))
            self._descend(self._costs(moved), fresh=0)
        for anchor in source[:: -(-len(source) // _MOST_STARTS)]:
            self._descend(self._costs(source + target[self.known.min(axis=1).argmin()] - anchor))
        for label in np.unique(self.classes[:-1]):
            own = source[self.classes[:-1] == label].mean(axis=0)
            self._descend(self._costs(centred - own), _BARRED * (self.classes != label))
        # The best plan's rivals are those that give one of its modes another name.
        for _ in range(2):
            _, plan, costs = max(self.tried.values(), key=lambda tried: tried.score)
            self._descend(costs, fresh=0)
            for mode, label in enumerate(self.classes[plan]):
                barred = np.zeros_like(costs)
                barred[mode, self.classes == label] = _BARRED
                self._descend(costs, barred, rounds=2)
        return list(self.tried.values())

    def _costs(self, moved: Points) -> Points:
        """Return what each target mode would cost from each source mode, and last unexplained."""
        misfit = self._misfit(self.target, moved)
        # A mode is strange if it fits worse than the others do, and lies about as far from its
        # nearest class as the next class does. A known fault that is heavier is not strange.
        others = self.classes[:-1, None] != self.classes[:-1]
        gaps = np.where(others, self._misfit(moved, moved), _BARRED).min(axis=1)
        usual = np.median(misfit.min(axis=1))
        strange = np.maximum(usual + _STRANGE, gaps[misfit.argmin(axis=1)])
        # The offset is fitted to the same modes, and takes up the freedom of one of them.
        weight = max(self.freedom / 2 * (1 - 1 / len(misfit)), 1)
        return weight * np.c_[misfit, strange] - self.known

    def _misfit(self, a: Points, b: Points) -> Points:
        return np.log(squared_distances(a, b) + self.floor[:, None, None]).mean(axis=0)

    def _descend(
        self, costs: Points, barred: Any = 0, *, rounds: int = _ROUNDS, fresh: float = _FRESH
    ) -> None:
        for _ in range(rounds):
            plan = _cheapest_plan(costs + barred, fresh)
            if plan.tobytes() in self.tried or (plan == UNEXPLAINED).all():
                return
            costs = self._costs(_move(self.source, self.target, plan))
            explained = plan != UNEXPLAINED
            offset = (self.target[explained] - self.source[plan[explained]]).mean(axis=0)
            score = self._log_prior(plan) - costs[np.arange(len(plan)), plan].sum()
            score -= self.freedom / 2 * np.log((offset**2).sum(axis=1) + self.floor).mean()
            self.tried[plan.tobytes()] = _Tried(score, plan, costs)

    def _log_prior(self, plan: Indices) -> float:
        """Return how likely a plan is before any distance is known.

        Either the target was measured much as the source was, and uses each mode about once. Or it
        shows any set of classes, such as health alone, at any number of conditions.
        """
        chosen, n_source = plan[plan != UNEXPLAINED], len(self.source)
        held = np.unique(self.classes[chosen])
        alike = _FRESH * len(set(chosen.tolist())) - _log_total(len(chosen), n_source)
        n_known = np.isin(self.classes, held).sum()
        other = -log(self.n_classes * comb(self.n_classes, len(held))) - len(chosen) * log(n_known)
        other -= _NEW_CONDITION * max(len(chosen) - n_known, 0)
        # A new fault forgoes its bonus in the first case, so it pays as much in the second.
        n_new = len(plan) - len(chosen)
        return float(np.logaddexp(alike, other - _FRESH * n_new)) - n_new * log(n_source)


@cache
def _log_total(n_target: int, n_source: int) -> float:
    """Return the log of the summed weights of all plans, where each first use earns its bonus."""
    used = np.arange(n_source + 1)
    ways = np.where(used == 0, 0, -np.inf)
    with np.errstate(divide="ignore"):
        for _ in range(n_target):
            first_use = ways[:-1] + np.log(n_source - used[:-1]) + _FRESH
            ways = np.logaddexp(ways + np.log(used), np.r_[-np.inf, first_use])
    return float(logsumexp(ways))


def _cheapest_plan(costs: Points, fresh: float) -> Indices:
    """Solve the assignment in which a source mode's first use earns a bonus."""
    n_source = costs.shape[1] - 1
    again = np.full((len(costs),) * 2, costs.min(axis=1)[:, None])
    _, chosen = linear_sum_assignment(np.c_[costs[:, :-1] - fresh, again])
    plan = np.where(chosen < n_source, chosen, costs.argmin(axis=1))
    return np.where(plan == n_source, UNEXPLAINED, plan)
