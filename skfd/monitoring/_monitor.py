"""Watching each machine against its own past."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skfd.monitoring._assessment import Assessment
from skfd.monitoring._baselines import Baseline, comparable, learn_baselines, nearest_baseline
from skfd.monitoring._iso import zone_boundaries
from skfd.monitoring._measurements import (
    Measurement,
    identities_of,
    in_order_of_time,
    measure_recordings,
)
from skfd.monitoring._naming import standing_fault
from skfd.monitoring._watch import limits
from skfd.signal import INDICATORS
from skfd.utils import Versioned, guarded_fit

Windows = ArrayLike | list[Measurement]  # a route keeps only what was measured in them
ASSESSMENT_COLUMNS = [
    "status", "rise_db", "indicator", "channel", "fault", "action", "reason", "velocity", "zone",
]  # fmt: skip


class Period(TypedDict):
    """One machine's baselines, and the time from which they hold."""

    since: float
    baselines: list[Baseline]


class Monitor(Versioned, BaseEstimator):
    """Tell whether each machine has changed against its own past, how badly, and what to do.

    It needs no labels. A speed adds the shaft's harmonics and a baseline for each speed, a
    bearing adds its fault lines, and a unit adds the velocity.

    Parameters
    ----------
    iso_group : {1, 2} or mapping, optional
        The machine's group in ISO 20816-3: 1 is above 300 kW, and 2 is 15 to 300 kW. A mapping
        gives it by machine name. Zone C is then an alert, and zone D a danger.
    mounting : {"rigid", "flexible"} or mapping, optional
        Its support in that standard. Give both or neither.
    n_jobs : int, optional
        Threads. By default every core.

    Attributes
    ----------
    baselines_ : dict
        By machine name, a list with one entry for :meth:`fit` and one for each
        :meth:`new_baseline`. Each holds the time ``since`` which it applies, and its
        ``baselines``: one for each channel and speed range.

    Examples
    --------
    >>> from skfd import make_windows
    >>> from skfd.datasets import simulate_recordings
    >>> pump = simulate_recordings(labels=["normal", "outer"], n_recordings=6, random_state=0)
    >>> monitor = Monitor().fit(make_windows(pump[:5], duration=1)[0])
    >>> table = monitor.assess(make_windows(pump[5:], duration=1)[0])
    >>> table["status"].iloc[0], table["fault"].iloc[-1]
    ('ok', 'outer')
    """

    def __init__(
        self,
        *,
        iso_group: int | Mapping[str, int] | None = None,
        mounting: str | Mapping[str, str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.iso_group = iso_group
        self.mounting = mounting
        self.n_jobs = n_jobs

    @guarded_fit
    def fit(self, X: Windows, y: Any = None) -> Self:
        """Learn what is usual for each machine, channel and speed.

        Parameters
        ----------
        X : windows
            One recording or thousands, of one machine or a fleet. They may hold run-in, knocks,
            stops and the start of damage.
        y : None
            Ignored.
        """
        self.baselines_: dict[str, list[Period]] = {}
        return self._add_periods(X)

    def new_baseline(self, X: Windows) -> Self:
        """Start afresh for the machines in ``X``, after a repair or on a new machine.

        From the first of these recordings on, no earlier alert stands. Earlier recordings keep
        their old baseline, and so do the other machines.

        Parameters
        ----------
        X : windows
            Recordings from after the repair.
        """
        check_is_fitted(self)
        return self._add_periods(X)

    def _add_periods(self, X: Windows) -> Self:
        for machine, period in self._learn(X).items():
            earlier = [p for p in self.baselines_.get(machine, []) if p["since"] < period["since"]]
            if not earlier:
                period["since"] = -np.inf
            self.baselines_[machine] = [*earlier, period]
        return self

    def assess(self, X: Windows) -> pd.DataFrame:
        """Return each recording's status. Nothing is remembered from one call to the next.

        A row depends only on its machine's recordings in ``X`` up to its own time. So pass a
        machine's history along with its latest recording.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`.

        Returns
        -------
        DataFrame
            One row per recording, in order of appearance, with these columns:

            ``name``, ``machine``, ``time``
                As given to the recording.
            ``status``
                ``"ok"``, ``"alert"``, ``"danger"`` or ``"no data"``.
            ``rise_db``, ``indicator``, ``channel``
                The indicator that is nearest its limit or furthest past it, where it was
                measured, and how far this recording is over the baseline.
            ``fault``
                During an alert: ``"outer"``, ``"inner"``, ``"ball"``, ``"bearing"`` (one that
                does not fit the stated speed and orders), ``"unbalance"`` or ``"unnamed change"``.
            ``action``, ``reason``
                What to do, and why the status is not ``"ok"``.
            ``velocity``, ``zone``
                The highest channel's RMS in mm/s from 10 to 1000 Hz, if the unit is known, and
                its ISO 20816-3 zone.
        """
        check_is_fitted(self)
        measurements = measure_recordings(X, self.n_jobs)
        rows = {}
        for machine, positions in in_order_of_time(measurements).items():
            boundaries, assessment = self._boundaries(machine), None
            for i in positions:
                baselines = self._baselines_of(measurements[i])
                if assessment is None or assessment.baselines is not baselines:
                    assessment = Assessment(baselines, boundaries)
                rows[i] = assessment.next_row(measurements[i])
        table = pd.DataFrame([rows[i] for i in range(len(rows))], columns=ASSESSMENT_COLUMNS)
        table["channel"] = np.array([rows[i]["channel"] for i in table.index], object)
        return pd.concat([identities_of(measurements), table], axis=1)

    def indicators(self, X: Windows) -> pd.DataFrame:
        """Return every indicator of every channel, with its baseline and its limits.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`.

        Returns
        -------
        DataFrame
            The columns ``name``, ``machine``, ``time``, ``channel`` and ``indicator``, and in dB
            the ``level``, the ``baseline``, and the limits for ``alert`` and ``danger``. The index
            is the recording's row in :meth:`assess`.
        """
        check_is_fitted(self)
        measurements = measure_recordings(X, self.n_jobs)
        keys, levels = zip(*self._levels(measurements), strict=True)
        table = pd.DataFrame(
            np.concatenate(levels), columns=["level", "baseline", "alert", "danger"]
        )
        positions, channels = (
            np.repeat(np.array(c, object), len(INDICATORS)) for c in zip(*keys, strict=True)
        )
        table.insert(0, "indicator", INDICATORS * len(keys))
        table.insert(0, "channel", channels)
        table = table.set_index(positions.astype(int)).dropna(subset="level")
        return identities_of(measurements).join(table, how="inner")

    def _levels(self, measurements: list[Measurement]) -> Iterator[tuple[Any, NDArray[np.float64]]]:
        """Yield each recording's position and channel, with an (indicators, 4) table in dB."""
        for i, measurement in enumerate(measurements):
            for channel, values in zip(
                measurement.channels, measurement.indicators.values, strict=True
            ):
                baseline = nearest_baseline(self._baselines_of(measurement), measurement, channel)
                references = np.full((3, len(values)), np.nan)
                if not isinstance(baseline, str):
                    references = comparable(baseline, measurement, limits(baseline))
                yield (i, channel), np.column_stack([values, *references])

    def _learn(self, X: Windows) -> dict[str, Period]:
        measurements, periods = measure_recordings(X, self.n_jobs), {}
        for machine, positions in in_order_of_time(measurements).items():
            self._boundaries(machine)  # so that a bad setting fails now
            history, baselines = [measurements[i] for i in positions], []
            for baseline, members in learn_baselines(history):
                baseline["fault"] = standing_fault(members, baseline["channel"])
                baselines.append(baseline)
            periods[machine] = Period(since=history[0].time, baselines=baselines)
        if not any(period["baselines"] for period in periods.values()):
            raise ValueError(
                "No recording holds a signal from a running machine, so there is no baseline to "
                "learn. Check the sensors and the stated speeds."
            )
        return periods

    def _baselines_of(self, measurement: Measurement) -> list[Baseline]:
        periods = self.baselines_.get(measurement.machine, [])
        current = [period for period in periods if not measurement.time < period["since"]]
        return current[-1]["baselines"] if current else []

    def _boundaries(self, machine: str) -> tuple[float, ...] | None:
        return zone_boundaries(self.iso_group, self.mounting, machine or None)
