"""What the pretrained reader finds in a whole recording: its speed, its fault line, and where.

Verdicts and plots both read these findings, so they cannot disagree.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skfd.diagnosis._network import Judgement
from skfd.diagnosis._reader import FaultLineReader
from skfd.diagnosis._votes import Speeds
from skfd.features import Facts
from skfd.recordings import CONDITIONS, Stretch, stated_pace, stretches
from skfd.signal import AXES, ORDER_TOLERANCE, Analysis, Carrier, Floats, best_carrier, stray_line
from skfd.utils import Indices

# A recording is read in stretches no longer than the longest signals of the pretraining. Two
# million samples keep a slow shaft's stretch within some hundred megabytes.
_MOST_TURNS, _MOST_SAMPLES = 330, 2**21
CERTAIN = 0.9  # probability at which the reader's speed or fault overrules anyone else's
_ODD_SHARE = 0.1  # of a long recording's stretches, among which one will look faulty by chance
_FEWEST_TRACKED_TURNS = 12  # shorter signals hold too few spectra to follow
_AS_STATED = 0.001  # a smaller difference is the measurement's own error
_VISIBLE = 2.5  # times the floor: a lower line is not reported


@dataclass(frozen=True)
class Finding:
    """What one continuous stretch of a recording shows."""

    rows: Indices  # its windows
    features: Floats  # for the diagnoser's classifier
    proba: dict[str, float]  # the reader's own, for each condition
    rpm: float  # the mean speed: measured if confirmed, and otherwise as stated
    confirmed: bool
    cage: float  # Hz
    line: float  # Hz of the impacts behind the likeliest fault, or NaN if they leave no line
    stray: float  # Hz of a clear line that the shaft and the stated bearing leave unexplained
    carrier: Carrier  # the band and channel that show that line best, or else the fault's
    knocks: Carrier  # and those that show the shaft's own harmonics best
    hz: float  # between the bins of their spectra

    @property
    def condition(self) -> str:
        """The likeliest condition."""
        return max(self.proba, key=self.proba.__getitem__)

    @property
    def certain_fault(self) -> str | None:
        """The fault that the stretch leaves no doubt about, if there is one."""
        is_certain = self.condition != "normal" and self.proba[self.condition] > CERTAIN
        return self.condition if is_certain else None

    @property
    def shown_line(self) -> float:
        """The line to report, in Hz: the fault's, or else a stray one, or else NaN."""
        return self.stray if self.condition == "normal" else self.line

    def fits(self, orders: NDArray[np.float64]) -> bool:
        """Tell whether a race's line lies where the stated orders put it, if both are known."""
        if self.condition not in AXES[:2]:
            return True
        error = self.order(self.line) / orders[AXES.index(self.condition)] - 1
        return not abs(error) > ORDER_TOLERANCE

    def order(self, hz: float) -> float:
        """Return a frequency as a multiple of the speed."""
        return 60 * hz / self.rpm


def find_in_recording(
    reader: FaultLineReader,
    X: NDArray[np.void],
    rows: Indices,
    facts: Facts,
    speeds: Speeds | None = None,
) -> list[Finding]:
    """Read these running windows of one recording, and note each one's speed in ``speeds``.

    A stretch is left out if its speed is not stated, or if it could not show a fault.
    """
    if not rows.size or not (shaft := facts.shaft[rows].mean()) > 0:
        return []
    longest = min(_MOST_TURNS * facts.fs[rows[0]] / shaft, _MOST_SAMPLES)
    findings = (_find(reader, X, part, facts, speeds) for part in stretches(X, rows, longest))
    return [finding for finding in findings if finding is not None]


def most_faulty(findings: list[Finding]) -> Finding | None:
    """Return the finding that stands for a recording: one of its least healthy."""
    ranked = sorted(findings, key=lambda finding: finding.proba["normal"])
    return ranked[int(_ODD_SHARE * len(ranked))] if ranked else None


def _find(
    reader: FaultLineReader,
    X: NDArray[np.void],
    stretch: Stretch,
    facts: Facts,
    speeds: Speeds | None,
) -> Finding | None:
    signal = stretch.signal(X)
    n_samples = signal.shape[1]
    trace = _stated_trace(X, stretch, facts)
    stated = replace(facts[stretch.rows[:1]], shaft=trace.mean(keepdims=True))
    if not stated.is_visible(n_samples)[0]:
        return None
    # An awkward length would make the FFTs several times slower.
    kept = fft.prev_fast_len(n_samples, real=True)
    if kept < n_samples:
        trace = np.interp(
            np.linspace(0, kept / n_samples, len(trace)), np.linspace(0, 1, len(trace)), trace
        )
        stated = replace(stated, shaft=trace.mean(keepdims=True))
    described = reader.describe(stated, kept, (trace / trace.mean()).astype(np.float32)[None])
    track = stated.shaft[0] * kept / stated.fs[0] >= _FEWEST_TRACKED_TURNS
    analysis, judgement = reader.read(signal[None, :, :kept], described, track=track)
    features = reader.arrange(judgement.features)[0]
    finding = _interpret(stretch.rows, features, stated, analysis, judgement)
    if speeds is not None:
        length, pace = X["signal"].shape[2], analysis.pace[0]
        samples = stretch.offsets[:, None] + np.linspace(0, length, speeds.pace.shape[1])
        course = np.interp(samples, np.linspace(0, kept, len(pace)), pace / pace.mean())
        speeds.rpm[stretch.rows] = finding.rpm * course.mean(axis=1)
        speeds.pace[stretch.rows] = course / np.maximum(course.mean(axis=1, keepdims=True), 1e-9)
    return finding


def _stated_trace(X: NDArray[np.void], stretch: Stretch, facts: Facts) -> NDArray[np.float64]:
    """Return the stated speed in Hz, at even steps over the stretch."""
    rows, length = stretch.rows, X["signal"].shape[2]
    pace = stated_pace(X[rows[0] : rows[0] + 1])
    if pace is None:
        return facts.shaft[rows].mean(keepdims=True)
    samples = (stretch.offsets[:, None] + np.linspace(0, length, pace.shape[1])).ravel()
    hz = (facts.shaft[rows, None] * np.nan_to_num(X["pace"][rows], nan=1)).ravel()
    order, total = np.argsort(samples), stretch.offsets[-1] + length
    return np.interp(
        np.linspace(0, total, pace.shape[1] * total // length), samples[order], hz[order]
    )


def _interpret(
    rows: Indices, features: Floats, stated: Facts, analysis: Analysis, judgement: Judgement
) -> Finding:
    """Pick the reading that best supports the likeliest condition, and say what it rests on."""
    spectra, readings = analysis.spectra, analysis.readings
    joint, lines = judgement.joint[0], readings.lines[0]
    proba = joint.sum(axis=0)
    speed, _ = np.unravel_index(joint[:, proba.argmax()].argmax(), lines.shape)
    confirmed = judgement.true_speed[0].reshape(lines.shape)[speed].max() >= CERTAIN
    shaft = readings.speeds[0, speed]
    if not confirmed or abs(shaft / stated.shaft[0] - 1) < _AS_STATED:
        shaft = stated.shaft[0]

    fault = 1 + proba[1:].argmax()
    line = lines[speed, joint[:, fault].reshape(lines.shape)[speed].argmax()]
    stray = stray_line(spectra, lines[speed], [shaft, stated.shaft[0]], stated.orders[0])
    shown = stray if proba.argmax() == 0 and not np.isnan(stray) else line
    carrier = best_carrier(spectra, shown)
    return Finding(
        rows=rows,
        features=features,
        proba=dict(zip(CONDITIONS, proba.tolist(), strict=True)),
        rpm=60 * float(shaft),
        confirmed=bool(confirmed),
        cage=float(readings.cages[0, speed]),
        line=float(line) if carrier.height > _VISIBLE else np.nan,
        stray=stray,
        carrier=carrier,
        knocks=best_carrier(spectra, shaft),
        hz=spectra.hz,
    )
