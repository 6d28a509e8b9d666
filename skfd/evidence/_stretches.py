"""Cutting a recording into stretches that can each be measured in one piece."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft

from skfd.recordings import Run, Samples
from skfd.signal import Floats
from skfd.utils import Values

FEWEST_SAMPLES = 256  # fewer leave hardly a band of the spectrum
# A stretch is no longer than the longest signals of the pretraining. Two million samples keep a
# slow shaft's within some hundred megabytes. With no speed, ten seconds at 25.6 kHz are plenty.
_MOST_TURNS, _MOST_SAMPLES, _SAMPLES_WITHOUT_SPEED = 330, 2**21, 2**18
_RUNNING = 0.3  # of a run's highest speed. Below that, the shaft is only starting or stopping.


@dataclass(frozen=True)
class Stretch:
    """A continuous piece of a recording."""

    signal: Floats  # (channels, samples), about its mean
    start: float  # seconds into the recording
    shaft: Values  # the stated speed in Hz, spread evenly over the stretch, or NaN


def stretches(samples: Samples) -> Iterator[Stretch]:
    """Yield the recording piece by piece, without the parts in which a running machine rests."""
    for run in samples.runs:
        for begin, end in _running(run):
            shaft = _shaft(run, begin, end).mean()
            turns = _MOST_TURNS * samples.fs / shaft if shaft > 0 else _SAMPLES_WITHOUT_SPEED
            count = np.ceil((end - begin) / np.clip(turns, 2 * FEWEST_SAMPLES, _MOST_SAMPLES))
            for first, stop in pairwise(np.linspace(begin, end, int(count) + 1).astype(int)):
                # An awkward length would make the FFTs several times slower.
                stop = first + fft.prev_fast_len(stop - first, real=True)
                signal = run.read(first, stop)
                # The offset goes first, since single precision could lose a small signal on it.
                signal = (signal - signal[:, :1]).astype(np.float32, copy=False)
                signal -= signal.mean(axis=1, keepdims=True)
                yield Stretch(signal, run.start + first / samples.fs, _shaft(run, first, stop))


def _running(run: Run) -> list[tuple[int, int]]:
    """Return the spans of samples in which the shaft turns, or the whole run if it never does."""
    turning = np.pad(run.rpm > _RUNNING * run.rpm.max(), 1)
    edges = np.flatnonzero(np.diff(turning)).reshape(-1, 2) * run.n_samples // len(run.rpm)
    spans = [(first, stop) for first, stop in edges.tolist() if stop - first >= FEWEST_SAMPLES]
    return spans or [(0, run.n_samples)]


def _shaft(run: Run, first: int, stop: int) -> Values:
    count = 1 + len(run.rpm) * (stop - first - 1) // run.n_samples
    places = np.linspace(first, stop, count) * (len(run.rpm) - 1) / run.n_samples
    return np.interp(places, np.arange(len(run.rpm)), run.rpm) / 60
