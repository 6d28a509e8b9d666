"""How much a machine shakes as a whole, and which tones do it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skfd.signal._levels import Power
from skfd.signal._recipe import Floats
from skfd.utils import Values

N_HARMONICS = 10  # of the shaft. A loose part's row seldom reaches further.
# ISO 20816's band begins at 10 Hz, and at 2 Hz for a shaft of 600 rpm or less. Just above that
# speed it must still take in the shaft's own tone, with room for slip and for the tone's width.
_FROM_HZ, _SLOW_FROM_HZ, _TO_HZ, _SLOW_SHAFT, _UNDER_SHAFT = 10, 2, 1000, 10, 0.7
_LOBE = 2  # bins on each side of a tone that Hann's window fills
_SLIP, _MOST_ORDERS = 0.06, 0.3  # how far a harmonic may be off if the speed is only stated
_WANDER = 0.004  # and if it was measured
_TONE = 20  # times the floor's power, or 13 dB. Noise does not reach it in a million bins.
_SIDEBAND_ORDERS = (0.2, 3)  # where the other shaft of a gear pair turns


@dataclass(frozen=True)
class Shaking:
    """One signal's velocity and tones, with a value for each channel.

    They are in the signal's own unit of length. An unknown quantity is taken for an acceleration.
    """

    velocity: Values  # RMS in as much of ISO 20816's band as the signal shows, or NaN
    harmonics: Values  # (channels, 10): the squared velocity of each of the shaft's tones, or 0
    tone_hz: Values  # of the strongest tone above those, or NaN
    has_sidebands: Values  # 1 if that tone has a sideband on each side, as a gear mesh does


def velocity_gap(whole: Power, sensor_fs: float, shaft: float) -> str:
    """Say why a signal does not show all of ISO 20816's band, or return an empty text."""
    if sensor_fs < 2 * _TO_HZ:
        return f"a rate of {sensor_fs:g} Hz does not reach the velocity band's {_TO_HZ} Hz"
    if whole.hz > 1.01 * (low := _lowest_hz(shaft)):
        return f"{1 / whole.hz:.2g} s are too short for the velocity band's {low:.2g} Hz"
    return ""


def measure_shaking(
    whole: Power, sensor_fs: float, shaft: float, is_measured: bool, derivative: int | None
) -> Shaking:
    """Measure a spectrum. ``shaft`` is in Hz or NaN, and was measured or is only stated."""
    power = whole.bins[:, 0, : int(sensor_fs / 2 / whole.hz)]
    hz = np.arange(power.shape[1]) * whole.hz
    to_velocity = (2 * np.pi * np.maximum(hz, whole.hz)) ** (
        2 - 2 * (2 if derivative is None else derivative)
    )
    # The lowest two bins hold what is left of the offset, which is no vibration.
    inside = (hz >= max(_lowest_hz(shaft), _LOBE * whole.hz)) & (hz <= _TO_HZ)
    velocity = np.sqrt(power[:, inside] @ to_velocity[inside])
    # A shaft's tone in those bins would leak upwards, and be read at a wrong frequency.
    if derivative is None or whole.hz > np.fmax(shaft / _LOBE, 1.01 * _FROM_HZ):
        velocity[:] = np.nan

    harmonics, tone = np.zeros((len(power), N_HARMONICS)), np.full((2, len(power)), np.nan)
    if (turns := shaft / whole.hz) >= 2 * _LOBE:
        harmonics = _harmonics(power, to_velocity, turns, is_measured)
        tone = np.array([_strongest_tone(channel, turns) for channel in power]).T
    return Shaking(velocity, harmonics, tone[0] * whole.hz, tone[1])


def _lowest_hz(shaft: float) -> float:
    if shaft <= _SLOW_SHAFT:
        return _SLOW_FROM_HZ
    return float(np.fmin(_FROM_HZ, _UNDER_SHAFT * shaft))


def _harmonics(power: Floats, to_velocity: Values, turns: float, is_measured: bool) -> Values:
    """Return each harmonic's squared velocity. A signal of ``turns`` has so many bins an order."""
    found = np.zeros((len(power), N_HARMONICS))
    for k in range(1, min(N_HARMONICS, int(power.shape[1] / turns - 1)) + 1):
        half = _LOBE + turns * min(k * (_WANDER if is_measured else _SLIP), _MOST_ORDERS)
        own = slice(max(_LOBE, round(k * turns - half)), round(k * turns + half) + 1)
        around = power[:, int((k - 0.5) * turns) : int((k + 0.5) * turns) + 1]
        # The lowest third lies between the tones even in a short signal. In noise, it ends at
        # four tenths of the mean.
        rank = around.shape[1] // 3
        floor = np.partition(around, rank, axis=1)[:, rank] / 0.4
        is_tone = power[:, own].max(axis=1) > _TONE * floor
        found[:, k - 1] = is_tone * (power[:, own] @ to_velocity[own])
    return found


def _strongest_tone(power: Floats, turns: float) -> tuple[float, float]:
    """Return the bin of the strongest tone above the shaft's harmonics, and if it has sidebands."""
    reach = int(_SIDEBAND_ORDERS[1] * turns)
    first = int((N_HARMONICS + 0.5) * turns)
    if not (above := power[first : len(power) - reach]).size:
        return np.nan, np.nan
    top = first + int(above.argmax())
    around = power[top - reach : top + reach + 1]
    if power[top] < _TONE * (floor := np.median(around) / np.log(2)):
        return np.nan, np.nan
    pairs = np.minimum(around[reach::-1], around[reach:])
    return top, float(
        pairs[2 * _LOBE + int(_SIDEBAND_ORDERS[0] * turns) :].max() > _TONE / 2 * floor
    )
