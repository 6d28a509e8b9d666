"""A bearing's fault orders."""

from __future__ import annotations

import math
from dataclasses import dataclass

from skfd.utils import check_count, check_number

# The two race orders add up to the number of rolling elements.
_MAX_ELEMENTS = 100
_IN_HZ = "If these are frequencies in Hz, use Bearing.from_frequencies(..., rpm=...)."


@dataclass(frozen=True)
class Bearing:
    """Fault orders of a rolling bearing, as multiples of shaft speed.

    Parameters
    ----------
    bpfo, bpfi : float
        Ball pass order of the outer and of the inner race.
    bsf : float, optional
        Ball spin order. A damaged ball strikes at twice this order. If it is not
        given, it is derived from the races for a contact angle of zero.
    ftf : float, optional
        Cage order. If it is not given, it is derived from the races.

    Examples
    --------
    >>> bearing = Bearing.from_geometry(9, ball_diameter=7.94, pitch_diameter=39.04)
    >>> round(bearing.bpfo, 3), round(bearing.bpfi, 3)
    (3.585, 5.415)
    """

    bpfo: float
    bpfi: float
    bsf: float | None = None
    ftf: float | None = None

    def __post_init__(self) -> None:
        for name in ("bpfo", "bpfi", "bsf", "ftf"):
            value = getattr(self, name)
            if value is not None or name in ("bpfo", "bpfi"):
                object.__setattr__(self, name, check_number(value, name, above=0))
        races = f"bpfo={self.bpfo:g} and bpfi={self.bpfi:g}"
        if self.bpfi <= self.bpfo:
            raise ValueError(f"{races} look swapped: the inner race's order is always the larger.")
        elements = self.bpfo + self.bpfi
        # Rolling elements must fit around the pitch circle: n * d / D <= pi.
        crowded = self.bpfi - self.bpfo > 2 * math.pi
        if crowded or not 2.5 <= elements <= _MAX_ELEMENTS:
            raise ValueError(
                f"{races} cannot be orders: they must add up to the number of rolling "
                f"elements (3 to {_MAX_ELEMENTS}) and differ by a few at most. {_IN_HZ}"
            )
        if self.ftf is not None and self.ftf >= 0.65:
            raise ValueError(f"ftf={self.ftf:g} cannot be a cage order (about 0.4). {_IN_HZ}")
        self._check_ball_spin()

    def _check_ball_spin(self) -> None:
        # A contact angle only lowers the spin order below its zero-angle value.
        if self.bsf is None or self.bsf <= 1.5 * self._spin_from_races:
            return
        raise ValueError(
            f"bsf={self.bsf:g} does not fit these races, which put the ball spin order near "
            f"{self._spin_from_races:.3g}. Halve it if the data sheet gives the rolling "
            f"element's defect frequency (twice the spin). {_IN_HZ}"
        )

    @property
    def _spin_from_races(self) -> float:
        ratio = (self.bpfi - self.bpfo) / (self.bpfi + self.bpfo)
        return (1 - ratio**2) / (2 * ratio)

    @property
    def orders(self) -> tuple[float, float, float, float]:
        """``(bpfo, bpfi, bsf, ftf)``, with unknown values derived from the races."""
        return (
            self.bpfo,
            self.bpfi,
            self.bsf or self._spin_from_races,
            self.ftf or self.bpfo / (self.bpfo + self.bpfi),
        )

    @classmethod
    def from_geometry(
        cls,
        n_balls: int,
        ball_diameter: float,
        pitch_diameter: float,
        contact_angle: float = 0,
    ) -> Bearing:
        """Compute the orders for a fixed outer race.

        Parameters
        ----------
        n_balls : int
            Rolling elements in one row.
        ball_diameter, pitch_diameter : float
            In any one unit.
        contact_angle : float, default=0
            In degrees.

        Returns
        -------
        Bearing
            With all four orders.
        """
        check_count(n_balls, "n_balls", at_least=3)
        check_number(ball_diameter, "ball_diameter", above=0)
        check_number(pitch_diameter, "pitch_diameter", above=ball_diameter)
        check_number(contact_angle, "contact_angle (degrees)", at_least=0, below=90)
        ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
        return cls(
            bpfo=n_balls / 2 * (1 - ratio),
            bpfi=n_balls / 2 * (1 + ratio),
            bsf=pitch_diameter / (2 * ball_diameter) * (1 - ratio**2),
            ftf=(1 - ratio) / 2,
        )

    @classmethod
    def from_frequencies(
        cls,
        bpfo: float,
        bpfi: float,
        bsf: float | None = None,
        ftf: float | None = None,
        *,
        rpm: float,
    ) -> Bearing:
        """Convert a data sheet's frequencies to orders.

        Parameters
        ----------
        bpfo, bpfi : float
            Ball pass frequency of the outer and of the inner race, in Hz.
        bsf, ftf : float, optional
            Ball spin and cage frequency, in Hz.
        rpm : float
            The speed at which the sheet states them.

        Returns
        -------
        Bearing
            With the orders that were given.
        """
        shaft = check_number(rpm, "rpm", above=0) / 60
        return cls(
            bpfo / shaft,
            bpfi / shaft,
            None if bsf is None else bsf / shaft,
            None if ftf is None else ftf / shaft,
        )
