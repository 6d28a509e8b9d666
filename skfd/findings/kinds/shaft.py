"""Vibration at multiples of the shaft's speed. Each pattern is named after its likeliest cause."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skfd.findings._finding import Detail, Finding, Level
from skfd.findings._sensor import Change, Sensor
from skfd.findings._zones import IN_OTHER_CLASSES
from skfd.signal import INDICATORS, N_HARMONICS, of_kind
from skfd.utils import Values

# Each name, what is seen, and the likely causes in order.
_PATTERNS = {
    "unbalance": (
        "at the shaft's speed",
        "clean and balance the rotor, or else check the alignment, the shaft and the fixings",
    ),
    "misalignment": (
        "at twice the shaft's speed",
        "align the shafts, or else check the coupling, the feet and the motor's air gap",
    ),
    "looseness": (
        "at many multiples of the shaft's speed",
        "tighten the fixings, or else check the bearings' fits, the coupling and for rubbing",
    ),
    "tone": (
        "at {order} times the shaft's speed",
        "check the blades or vanes and the flow, or else the coupling and for a resonance",
    ),
}
_DOMINANT = 2  # times the power of all other harmonics, at which the first stands alone
_IN_ROW, _FEWEST_IN_ROW = 0.03, 3  # a row is so many harmonics with this share of the power each
_MOSTLY = 0.5  # of the velocity's power, which the harmonics must hold to explain it
# dB at the shaft's speed. On the one public rig that has both, heavy unbalance adds 14 or more,
# and remounting, misalignment and a bent shaft 9 at most.
_UNBALANCE_RISE = 12
_BEYOND_THE_REST = 6  # dB. A machine that has grown louder at every frequency has no pattern.
_ORDERS = np.arange(1, N_HARMONICS + 1)
_OWN_INDICATORS = np.flatnonzero(of_kind("harmonic"))


def find(sensor: Sensor) -> Iterator[Finding]:
    """Yield the pattern of the harmonics that make the velocity too high, or that have risen."""
    powers, velocity = sensor.evidence.shaking.harmonics[sensor.number], sensor.velocity
    level, reason = sensor.by_velocity()
    if not (level or sensor.zones.is_stated) and velocity >= IN_OTHER_CLASSES:
        level = Level.WATCH
        reason = (
            f"{velocity:.1f} mm/s, which is too much for all but large, flexibly mounted machines"
        )
    if not (level and powers.sum() >= _MOSTLY * velocity**2):
        if not sensor.change or not (powers := _gained(sensor, sensor.change, powers)).any():
            return
        level, reason = min(sensor.change.level, Level.ALERT), "risen over the baseline"
    if level:
        seen, work = _PATTERNS[name := _pattern(powers)]
        order = int(powers.argmax()) + 1
        top = {"unbalance": 1, "misalignment": 2, "tone": order}.get(name, N_HARMONICS)
        yield Finding(
            fault=name,
            level=level,
            reason=f"{reason}, mostly {seen.format(order=order)}",
            work=work,
            shown_by=of_kind("harmonic", "velocity") | sensor.bands_up_to(top),
            amplitude=float(np.sqrt(powers.sum())),
            # One high harmonic may be a bearing's own tone.
            detail=Detail.RHYTHM if name == "tone" else Detail.CAUSE,
        )


def _gained(sensor: Sensor, change: Change, powers: Values) -> Values:
    """Return the power that each harmonic has gained, if any has risen beyond its limit."""
    # The first harmonics have indicators of their own. The others go by their bands, unless it is
    # noise that has lifted those.
    bands = [sensor.band_at(order * sensor.shaft) for order in _ORDERS]
    numbers = np.array([INDICATORS.index(band) for band in bands])
    is_known = (len(_OWN_INDICATORS) >= _ORDERS) | list(map(sensor.is_tonal, bands))
    numbers[: len(_OWN_INDICATORS)] = _OWN_INDICATORS
    rises = np.nan_to_num(change.rises[numbers])
    stands_out = (rises - change.typical_rise >= _BEYOND_THE_REST) & (powers > 0)
    stands_out &= is_known
    is_over = stands_out & (change.scores[numbers] >= 1)
    is_over[0] &= rises[0] >= _UNBALANCE_RISE
    return is_over.any() * stands_out * powers * (1 - 10 ** (-rises / 10))


def _pattern(powers: Values) -> str:
    if powers[0] >= _DOMINANT * powers[1:].sum():
        return "unbalance"
    if powers[1] >= _DOMINANT * powers[2:].sum():
        return "misalignment"
    is_row = np.sum(powers >= _IN_ROW * powers.sum()) >= _FEWEST_IN_ROW
    return "looseness" if is_row else "tone" if powers.argmax() > 1 else "misalignment"
