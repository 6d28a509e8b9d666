"""The constants that define the envelope features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class EnvelopeRecipe:
    """Every number that shapes the envelope features.

    A fitted transformer keeps its own copy, so a change here alters only models fitted later.
    """

    # The default band: from above the shaft's tones to below the sensor's anti-aliasing filter.
    low_hz: float = 500
    low_share: float = 1 / 6  # of the Nyquist frequency, if that is lower
    high_share: float = 0.95

    # Whitening
    edge_seconds: float = 0.004  # faded at each end, so that the cut is no impact
    block_hz: float = 25  # the power spectrum is smoothed in blocks of this width
    level_blocks: int = 5  # wider than a tone's skirt, and narrower than a resonance
    tone_limit: float = 4  # times the local power. Noise exceeds it in 2% of the bins.
    dynamic_range: float = 1e-5  # nothing is lifted by more than 50 dB

    # The resonant view's Wiener filter
    floor_blocks: int = 13  # the noise floor is smoothed over about 300 Hz
    floor_quantile: float = 0.1  # and taken from the quietest tenth of the band
    gain_blocks: int = 7
    least_gain: float = 0.01  # of power, so that a flat spectrum still has an envelope

    narrow_hz: float = 1300  # about the width of a housing's resonance
    envelope_taper: float = 0.1  # share of the envelope that is faded before its FFT
    dead_band: float = 0.01  # a band below this share of whitened noise counts as empty

    # The fault axes, in multiples of each fault's frequency
    span: tuple[float, float] = (0.2, 3.4)  # three harmonics, with room for slip
    slip: float = 0.07  # how far a line may lie from where the stated speed puts it
    focus_width: float = 1.2  # times the slip, at which a line has faded to 1/e
    floor_below: float = 0.55  # no harmonic lies here, so these bins carry the floor

    def default_band(self, sensor_fs: Any) -> NDArray[np.float64]:
        """Return the low and the high edge in Hz, along the last axis."""
        low = np.minimum(self.low_hz, self.low_share * sensor_fs / 2)
        return np.stack([low, self.high_share * sensor_fs / 2], axis=-1)
