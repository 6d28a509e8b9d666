"""What the envelope's lines say against a guess about a bearing."""

from __future__ import annotations

from collections.abc import Iterator

from skfd.evidence import Evidence, Reading
from skfd.signal import AXES

RACES = AXES[:2]
SURE = 0.7  # a lower probability, support or agreement is no verdict
SLOWEST = (
    3000  # Hz. The network has seen no slower sensor, and a fault's first impacts ring higher.
)
_PLAIN = 5  # times the floor, in the first two harmonics of a line that nobody would overlook
# Orders within which a line is locked to the shaft. A bearing slips, but the stated one's line may
# lie close to a whole number, so there it must be nearer still.
_LOCKED, _LOCKED_THOUGH_STATED = 0.012, 0.0025
# Beside knocks that are about as deep, a line may be further off and still be their harmonic: by
# the speed's own error, or for deeper knocks as far as a part that creeps by 2.5% moves its fourth.
_AS_DEEP, _BESIDE_KNOCKS, _CREEPING = 0.9, 0.025, 0.1


def line_doubts(guess: str, reading: Reading, evidence: Evidence) -> Iterator[str]:
    """Yield the code of everything in a reading that speaks against a guess."""
    if evidence.sensor_fs < SLOWEST and not _is_plain(guess, reading, evidence):
        yield "slow_sensor"
    if reading.certain_fault not in (None, guess):
        yield "lines_disagree"
    if _is_the_shaft(guess, reading, evidence):
        yield "shaft_knocks"
    if (fault := reading.condition) == "normal":
        if reading.is_stray and guess == "normal":
            yield "unexplained_lines"
        return
    # A fault's name needs enough of its probability on readings that fit the speed and the bearing.
    lost = {
        "speed_unconfirmed": reading.unconfirmed[fault],
        "unexplained_lines": reading.misfit[fault],
    }
    if 1 - sum(lost.values()) < SURE:
        yield max(lost, key=lost.__getitem__)


def explains_impacts(guess: str | None, reading: Reading | None, evidence: Evidence) -> bool:
    """Tell whether a guess accounts for an impulsive signal.

    A race's defect strikes regularly, and so does a loose shaft. A ball's may leave only a hump,
    which cannot be told from cavitation unless the bearing says where it must lie.
    """
    if reading is None:
        return guess != "normal"
    if guess == "normal":
        return reading.knocks.explains_impacts
    return reading.line.explains_impacts or (guess == "ball" and evidence.has_bearing)


def _is_the_shaft(guess: str, reading: Reading, evidence: Evidence) -> bool:
    """Tell whether the line behind a fault belongs to something in step with the shaft."""
    line, knocks = reading.line, reading.knocks
    if reading.condition == "normal":
        return guess != "normal" and knocks.explains_impacts
    locked = _LOCKED if evidence.part_at(line.hz) is None else _LOCKED_THOUGH_STATED
    if (
        reading.confirmed
        and line.is_visible
        and reading.off_whole < max(locked, reading.order_error)
    ):
        return True
    if guess not in RACES or not knocks.explains_impacts:
        return False
    # An outer race's line is the deepest of its family, and a knock's harmonics only fall off.
    if guess == "outer" and knocks.depth > line.depth:
        return reading.off_whole < _CREEPING
    return knocks.depth > _AS_DEEP * line.depth and reading.off_whole < _BESIDE_KNOCKS


def _is_plain(guess: str, reading: Reading, evidence: Evidence) -> bool:
    is_placed = not evidence.has_bearing or evidence.part_at(reading.line.hz) == guess
    is_clear = reading.line.explains_impacts and reading.line.certainty > _PLAIN
    return reading.certain_fault == guess and is_placed and is_clear
