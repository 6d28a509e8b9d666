"""Everything that is measured in one recording."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skfd.evidence._readings import Reading
from skfd.recordings import Channel, Identity, Unit
from skfd.signal import AXES, ORDER_TOLERANCE, Floats, Indicators, Line, Shaking
from skfd.utils import Values

# A ball seldom leaves a sharp line, so where its order lies beside a race's, the race is meant.
_BALL_HANDICAP = 0.02


@dataclass(frozen=True)
class Evidence:
    """What one recording shows. It holds no signal, and nothing later measures again.

    An array without a stated shape has one value for each channel.
    """

    identity: Identity
    channels: list[Channel]
    unit: Unit
    sensor_fs: float
    orders: Values  # the stated impacts per turn of the outer race, the inner and a ball; the cage
    n_pieces: int  # the windows that it came in, or else its stretches

    problems: list[str]  # each channel's code in PROBLEMS, or an empty text
    suspicion: str  # the code of a problem of the whole recording that a fault would disprove

    rpm: float  # the mean speed: as measured where that is confirmed, and otherwise as stated
    course: Values  # (2, points): seconds into the recording, and the speed then, if it was read

    rms: Values  # in the signal's own unit
    kurtosis: Values  # of the whole signal
    impacts: Values  # the kurtosis that several of its parts reach
    indicators: Indicators  # in millimetres and seconds, if the unit is understood
    shaking: Shaking  # likewise
    velocity_gap: str  # why the velocity is not known in its whole band, or an empty text

    lines: list[Line | None]  # each channel's clearest line that could be a bearing's
    knocks: list[Line | None]  # and its deepest one in step with the shaft
    envelope: NDArray[np.float16]  # (channels, bins): half the depth of modulation
    envelope_hz: float  # between those bins, and those of the readings
    reading: Reading | None  # of all sound channels, in one of the least healthy stretches
    by_channel: list[Reading]  # of each channel of that stretch, if it may have a fault
    features: Floats  # (stretches, features) of every stretch that was read
    seconds: Values  # (stretches,): their lengths
    unread: tuple[str, str] | None  # a code and a reason, if working sensors gave no reading

    def __repr__(self) -> str:
        return f"Evidence({self.identity})"

    def reading_of(self, number: int) -> Reading | None:
        """Return the surest reading whose line lies on this channel, if there is one."""
        own = [r for r in [self.reading, *self.by_channel] if r and r.line.channel == number]
        return next((reading for reading in own if reading.certain_fault), own[0] if own else None)

    def part_at(self, hz: float) -> str | None:
        """Return the part of the stated bearing that strikes at this frequency, if one does."""
        misses = np.abs(60 * hz / self.rpm / self.orders[: len(AXES)] - 1)
        misses[AXES.index("ball")] += _BALL_HANDICAP
        return AXES[misses.argmin()] if misses.min() < ORDER_TOLERANCE else None

    @property
    def has_bearing(self) -> bool:
        """Whether a bearing was stated."""
        return not np.isnan(self.orders[0])

    @property
    def is_speed_confirmed(self) -> bool:
        """Whether the signal bears the speed out."""
        return self.reading is not None and self.reading.confirmed

    @property
    def load(self) -> float:
        """As stated, or NaN."""
        return float(self.identity.facts.get("load", np.nan))

    @property
    def overall(self) -> float:
        """The loudest channel's RMS in dB, in the indicators' unit."""
        return float(20 * np.log10(max(self.rms.max() * self.unit.scale, 1e-30)))

    @property
    def all_features(self) -> Floats:
        """The features of every stretch, and then those of the single channels."""
        return np.array([*self.features, *(reading.features for reading in self.by_channel)])

    @property
    def sound(self) -> list[int]:
        """The numbers of the channels that have no problem."""
        return [number for number, problem in enumerate(self.problems) if not problem]
