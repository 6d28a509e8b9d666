"""Everything that is measured in one recording."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skfd.evidence._readings import Reading
from skfd.recordings import Channel, Identity, Unit
from skfd.signal import Floats, Indicators
from skfd.utils import Values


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

    envelope: NDArray[np.float16]  # (channels, bins): half the depth of modulation
    envelope_hz: float  # between those bins, and those of the readings
    reading: Reading | None  # of all sound channels, in one of the least healthy stretches
    by_channel: list[Reading]  # of each channel of that stretch, if it may have a fault
    features: Floats  # (stretches, features) of every stretch that was read
    seconds: Values  # (stretches,): their lengths
    unread: str  # why there is no reading although the sensors work, or an empty text

    def __repr__(self) -> str:
        return f"Evidence({self.identity})"

    def reading_of(self, number: int) -> Reading | None:
        """Return the surest reading whose line lies on this channel, if there is one."""
        own = [r for r in [self.reading, *self.by_channel] if r and r.line.channel == number]
        return next((reading for reading in own if reading.certain_fault), own[0] if own else None)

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
