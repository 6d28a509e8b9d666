"""What the network makes of a stretch's envelope: its speed, its fault line, and how sure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skfd.evidence._network import Network, score
from skfd.recordings import CONDITIONS
from skfd.signal import (
    AXES,
    ORDER_TOLERANCE,
    Floats,
    Line,
    LineMeter,
    propose_readings,
    stray_line,
)
from skfd.utils import Indices, Values

CERTAIN = 0.9  # the probability at which the network's speed or fault overrules anyone else's
_PLACED_TO = 0.25  # of a bin, as a clear line and the speed are
_AS_STATED = 0.001  # a smaller difference from the stated speed is the measurement's own error


@dataclass(frozen=True)
class Reading:
    """The likeliest reading of some channels of one stretch."""

    features: Floats  # for a diagnoser's own classifier
    proba: dict[str, float]  # the network's, for each condition
    # For each fault, the shares of its probability that rest on a speed that nothing confirms,
    # and on a line that does not fit the stated bearing.
    unconfirmed: dict[str, float]
    misfit: dict[str, float]
    rpm: float  # the mean speed: as measured if that is confirmed, and otherwise as stated
    confirmed: bool
    cage: float  # Hz
    line: Line  # that of the likeliest fault, or a stray one if the bearing looks healthy
    is_stray: bool  # neither the shaft nor the stated bearing explains that line
    share_heard: float  # of the stretch, in which that line is present
    off_whole: float  # orders between that line and the nearest multiple of the measured speed
    order_error: float  # how far that could be off in a stretch of this length
    knocks: Line  # at the shaft's own speed
    depths: NDArray[np.float16]  # the envelope spectrum that shows the line best

    @property
    def condition(self) -> str:
        """The likeliest condition."""
        return max(self.proba, key=self.proba.__getitem__)

    @property
    def certain_fault(self) -> str | None:
        """The fault that the network has no doubt about, if there is one."""
        is_certain = self.condition != "normal" and self.proba[self.condition] > CERTAIN
        return self.condition if is_certain else None

    @property
    def order(self) -> float:
        """The impacts per turn, or NaN if there is no line to report."""
        is_reported = self.is_stray or (self.condition != "normal" and self.line.is_visible)
        return 60 * self.line.hz / self.rpm if is_reported else np.nan


def read_envelope(
    network: Network, meter: LineMeter, shaft: float, orders: Values, numbers: Indices
) -> Iterator[Reading]:
    """Yield the reading of all channels together, and then that of each one alone.

    Those follow only if there may be a fault, and tell two bad bearings from one. ``shaft`` is the
    stated speed in Hz, and ``numbers`` are the channels' places in their recording.
    """
    (together,) = _read(network, meter, shaft, orders, numbers, alone=False)
    yield together
    if len(numbers) > 1 and together.proba["normal"] < CERTAIN:
        yield from _read(network, meter, shaft, orders, numbers, alone=True)


def _read(
    network: Network,
    meter: LineMeter,
    stated: float,
    orders: Values,
    numbers: Indices,
    *,
    alone: bool,
) -> Iterator[Reading]:
    spectra = meter.channels if alone else meter.spectra
    n_rows = len(spectra.lines)
    proposed = propose_readings(spectra, np.full(n_rows, stated), np.tile(orders, (n_rows, 1)))
    scores = score(proposed.clues, network.weights)
    for row, lines in enumerate(proposed.lines):
        joint = scores.joint[row].reshape(*lines.shape, -1)  # (speeds, lines, conditions)
        proba = joint.sum(axis=(0, 1))
        confirmed = scores.true_speed[row].reshape(lines.shape).max(axis=1) >= CERTAIN
        differs = np.abs(proposed.speeds[row] / stated - 1) >= _AS_STATED
        shafts = np.where(confirmed & differs, proposed.speeds[row], stated)
        speed = joint[..., proba.argmax()].max(axis=1).argmax()

        hz = lines[speed, joint[speed, :, 1 + proba[1:].argmax()].argmax()]
        stray = np.nan
        if is_healthy := proba.argmax() == 0:
            stray = stray_line(spectra, row, lines[speed], [shafts[speed], stated], orders)
        channel = row if alone else None
        line, depths = meter.measure(hz if np.isnan(stray) else stray, channel)
        knocks = meter.measure(shafts[speed], channel)[0]
        unconfirmed, misfit = _unsupported(joint, lines / shafts[:, None], confirmed, orders)
        yield Reading(
            features=scores.features[row],
            proba=dict(zip(CONDITIONS, proba.tolist(), strict=True)),
            unconfirmed=unconfirmed,
            misfit=misfit,
            rpm=60 * float(shafts[speed]),
            confirmed=bool(confirmed[speed]),
            cage=float(proposed.cages[row, speed]),
            line=replace(line, channel=int(numbers[line.channel])),
            is_stray=not np.isnan(stray),
            share_heard=1.0 if is_healthy else meter.share_heard(line),
            off_whole=float(abs((line.hz / proposed.speeds[row, speed] + 0.5) % 1 - 0.5)),
            order_error=_PLACED_TO * spectra.hz / stated,
            knocks=replace(knocks, channel=int(numbers[knocks.channel])),
            depths=depths.astype(np.float16),
        )


def _unsupported(
    joint: Floats, found: Values, confirmed: NDArray[np.bool_], stated: Values
) -> tuple[dict[str, float], dict[str, float]]:
    """Share out each fault's probability by what speaks against the readings that carry it.

    A race's line must lie at its stated order. Where the signal does not confirm the speed, only
    such a fit can vouch for it. A ball's line drifts, so it need not fit.
    """
    unconfirmed, misfit = {}, {}
    for fault, order in zip(AXES, stated, strict=False):
        weights = joint[..., CONDITIONS.index(fault)].astype(float) + 1e-30
        weights /= weights.sum()
        is_off = (np.abs(found / order - 1) > ORDER_TOLERANCE) & (fault != "ball")
        unconfirmed[fault] = float(weights[~confirmed[:, None] & (is_off | np.isnan(order))].sum())
        misfit[fault] = float(weights[confirmed[:, None] & is_off].sum())
    return unconfirmed, misfit
