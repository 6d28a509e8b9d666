"""The rate, speed and bearing of each row, and whether a fault could show in it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.recordings import ORDER_FIELDS, Bearing
from skfd.signal import flat_rows
from skfd.utils import Values, check_number, describe_row, is_windows, n_rows

_MIN_TURNS = 4  # below this, sidebands one shaft order apart run together
_MIN_RATE = 3000  # Hz. Slower sensors miss the resonances that impacts ring.
_MIN_SAMPLES = 256  # fewer leave too few blocks of the spectrum to whiten
_MIN_BAND_BINS = 64  # likewise, within the band
_USUAL_INNER_ORDER = 5.5  # of nine balls, for a bearing that is not known


@dataclass(frozen=True)
class Facts:
    """One value per row, or NaN where it is not known."""

    fs: Values
    sensor_fs: Values
    shaft: Values  # Hz
    orders: Values  # (n, 4) impacts per turn of the outer race, the inner and a ball; the cage

    def __getitem__(self, rows: Any) -> Facts:
        return Facts(self.fs[rows], self.sensor_fs[rows], self.shaft[rows], self.orders[rows])

    def require(self, X: Any, needed: tuple[str, ...], whom: str) -> None:
        """Raise if a row lacks one of the ``needed`` facts, which can be passed to ``whom``."""
        values = {"fs": self.fs, "rpm": self.shaft, "bearing": self.orders.sum(axis=1)}
        for name in needed:
            if (unknown := np.isnan(values[name])).any():
                raise ValueError(
                    f"{describe_row(X, unknown.argmax())} has no {name}. Pass {name}= to {whom}."
                )

    def is_long_enough(self, n_samples: int) -> NDArray[np.bool_]:
        """Mark the rows that hold enough turns and samples to tell faults apart."""
        with np.errstate(divide="ignore"):
            return n_samples / self.fs >= self._shortest()

    def is_visible(self, n_samples: int, band: tuple[float, float] | None = None) -> NDArray[Any]:
        """Mark the rows that are long enough, and sampled fast enough, to show a fault."""
        visible = self.is_long_enough(n_samples)
        if band is not None:
            visible &= band[1] - band[0] >= self._narrowest(n_samples)
        return visible & (self.sensor_fs >= self._slowest_rate(n_samples, band))

    def why_unreadable(self, n_samples: int) -> tuple[str, str] | None:
        """Return a code and a reason if the only row's envelope could show no bearing fault."""
        if np.isnan(self.shaft[0]):
            return "no_speed", (
                "no speed is stated. Pass rpm= (the nameplate's will do), or pulses_per_rev= if "
                "there is a tachometer's column"
            )
        if not self.is_long_enough(n_samples)[0]:
            needed = math.ceil(self._shortest()[0] * 100) / 100
            return "too_short", (
                f"{n_samples / self.fs[0] * self.shaft[0]:.1f} revolutions at "
                f"{60 * self.shaft[0]:g} rpm are too few to show a bearing fault. Check that the "
                f"speed is in rpm, not Hz, and record for {needed:g} s or more"
            )
        if self.sensor_fs[0] < (needed := 3 * self._narrowest(n_samples)[0]):
            return "slow_sensor", (
                f"a rate of {self.sensor_fs[0]:g} Hz is too slow to show a bearing fault. Record "
                f"at {max(math.ceil(needed), _MIN_RATE)} Hz or more"
            )
        return None

    def check_visible(
        self, X: Any, signals: NDArray[Any], band: Any = None, *, advise_band: bool = False
    ) -> None:
        """Raise where a fault could not be seen, since it would be called healthy."""
        n_samples = signals.shape[2]
        if (bad := self.shaft == 0).any():
            raise ValueError(
                f"{describe_row(X, bad.argmax())} was taken at 0 rpm. A stopped machine shows "
                "no faults: leave it out."
            )
        duration, needed = n_samples / self.fs, self._shortest()
        if (duration < needed).any():
            row = (needed / duration).argmax()
            raise ValueError(
                f"{describe_row(X, row)} holds {duration[row] * self.shaft[row]:.1f} revolutions "
                f"at {60 * self.shaft[row]:g} rpm in {n_samples} samples: too few to tell faults "
                "apart. Check that the speed is in rpm, not Hz. Then record for longer, or use "
                f"make_windows(..., duration={math.ceil(needed.max() * 100) / 100:g}) or more."
            )
        lowest = self._slowest_rate(n_samples, band)
        if (bad := self.sensor_fs < lowest).any():
            other = ", or set band= to a lower band that you know the impacts to ring"
            raise ValueError(
                f"{describe_row(X, bad.argmax())} was sampled at {self.sensor_fs[bad.argmax()]:g} "
                "Hz: too slow to see a bearing fault, and upsampling adds nothing. Record and "
                f"window at fs={math.ceil(np.max(lowest))} or more{other * advise_band}."
            )
        if band is not None and (bad := band[1] - band[0] < self._narrowest(n_samples)).any():
            raise ValueError(
                f"band={band} is too narrow for {describe_row(X, bad.argmax())}. Make it at "
                f"least {math.ceil(self._narrowest(n_samples).max())} Hz wide."
            )
        if (bad := flat_rows(signals)).any():
            raise ValueError(
                f"{describe_row(X, bad.argmax())} has a dead (constant) channel. Check the "
                "sensor, and leave those rows out."
            )

    def _shortest(self) -> Values:
        """Return the seconds that each row needs, less a rounding error."""
        return 0.999 * np.maximum(_MIN_TURNS / self.shaft, _MIN_SAMPLES / self.sensor_fs)

    def _narrowest(self, n_samples: int) -> Values:
        """A band shows a modulation only if it is wide enough to hold both sidebands."""
        inner = np.nan_to_num(self.orders[:, 1], nan=_USUAL_INNER_ORDER) * self.shaft
        return np.maximum(2 * inner, _MIN_BAND_BINS * self.fs / n_samples)

    def _slowest_rate(self, n_samples: int, band: tuple[float, float] | None) -> Any:
        return (
            np.maximum(_MIN_RATE, 3 * self._narrowest(n_samples)) if band is None else 2 * band[1]
        )


def stated_facts(
    X: Any, fs: float | None = None, rpm: float | None = None, bearing: Bearing | None = None
) -> Facts:
    """Return what the rows say of themselves, and the arguments where they say nothing."""

    def fact(field: str, given: float | None) -> Values:
        values = X[field] if is_windows(X) else np.full(n_rows(X), np.nan)
        if given is None:
            return values
        return np.where(np.isnan(values), check_number(given, field, above=0), values)

    given = bearing.orders if bearing else (None,) * len(ORDER_FIELDS)
    orders = np.column_stack([fact(*pair) for pair in zip(ORDER_FIELDS, given, strict=True)])
    rates = fact("fs", fs)
    sensor_fs = np.fmin(rates, fact("sensor_fs", None))
    return Facts(rates, sensor_fs, fact("rpm", rpm) / 60, impact_orders(orders))


def impact_orders(orders: Values) -> Values:
    """Turn a bearing's orders into impacts per turn. A ball strikes both races in one spin."""
    return orders * [1, 1, 2, 1]
