"""The simulated part of the diagnoser's training data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from skfd.features import EnvelopeTransformer
from skfd.recordings import ORDER_FIELDS, blank_windows
from skfd.signal import MIN_RATE, MIN_TURNS
from skfd.simulation import draw_machine, log_uniform, simulate_like

_OTHER_MACHINES = 0.25  # share with a bearing and a speed drawn at random
_LONGEST = 12_288  # samples over all channels. More would add time, and teach nothing new.
_ENOUGH_TURNS = 10  # longer windows only sharpen lines that the features widen again
_ENOUGH_RATE = 12_000  # Hz: room for several resonances
_RATE_PER_IMPACT = 6.5  # the envelope needs six samples per inner-race impact, plus slip
_MOST_CHANNELS = 3  # the features take the best channel, which more channels hardly change
_MARGIN = 1.1  # keeps a drawn speed clear of the slowest that the envelope accepts
_SPEED_RANGE = 10  # of the other machines: fastest over slowest


def simulated_features(
    rng: Generator, like: NDArray[np.void], conditions: Sequence[str], count: int
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Return the envelope features and class numbers of ``count`` windows like ``like``."""
    rows = np.sort(rng.integers(len(like), size=count))
    facts = {name: like[name][rows] for name in ("fs", "sensor_fs", "rpm", *ORDER_FIELDS)}
    n_channels, n_samples = like["signal"].shape[1:]
    n_channels = min(n_channels, _MOST_CHANNELS)
    duration = n_samples / facts["fs"]

    # A long or fast window is imitated by a shorter, slower one.
    longest = _LONGEST / n_channels
    duration = np.minimum(
        duration, np.maximum(longest / _ENOUGH_RATE, _ENOUGH_TURNS * 60 / facts["rpm"])
    ).max()
    needed = np.maximum(_RATE_PER_IMPACT * facts["bpfi"] * facts["rpm"] / 60, 1.5 * MIN_RATE).max()
    fs = min(facts["fs"].max(), max(longest / duration, needed))
    facts["fs"][:] = fs
    facts["sensor_fs"] = np.minimum(facts["sensor_fs"], fs)

    for row in np.flatnonzero(rng.random(count) < _OTHER_MACHINES):
        orders = draw_machine(rng, fs / 2).bearing.orders
        slowest = 60 * _MARGIN * MIN_TURNS / duration
        fastest = min(
            _SPEED_RANGE * slowest, 60 * facts["sensor_fs"][row] / (_RATE_PER_IMPACT * orders[1])
        )
        if slowest < fastest:
            facts["rpm"][row] = log_uniform(rng, slowest, fastest)
            for name, order in zip(ORDER_FIELDS, orders, strict=True):
                facts[name][row] = order

    classes = np.arange(count) % len(conditions)
    labels = np.array(conditions)[classes]
    features = []
    for part in gen_batches(count, 256):
        X = blank_windows(part.stop - part.start, n_channels, round(duration * fs))
        for name, values in facts.items():
            X[name] = values[part]
        features.append(EnvelopeTransformer().fit_transform(simulate_like(rng, X, labels[part])))
    return np.concatenate(features), classes
