"""Watching each machine against its own past."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skfd.evidence import Evidence, gather_evidence, pretrained_network
from skfd.findings import Zones, by_machine
from skfd.monitoring._history import ASSESSMENT_COLUMNS, Period, add_period, follow, learn_periods
from skfd.monitoring._levels import level_table
from skfd.monitoring._watch import check_sensitivity
from skfd.recordings import result_table
from skfd.utils import Versioned, guarded_fit


class Monitor(Versioned, BaseEstimator):
    """Tell whether each machine has changed against its own past, how badly, and what to do.

    It needs no labels. A speed adds the shaft's harmonics, a bearing its fault lines, and a unit
    the velocity. What is usual follows the speed and the load. Every recording with a speed also
    gets the findings of :func:`diagnose`, with or without a baseline.

    Parameters
    ----------
    iso_group : {1, 2} or mapping, optional
        The machine's group in ISO 20816-3: 1 is above 300 kW, and 2 is 15 to 300 kW. A mapping
        gives it by machine name. Zone C is an alert, and zone D a danger. By default the most
        lenient class applies: group 1 on a flexible support.
    mounting : {"rigid", "flexible"} or mapping, optional
        Its support in that standard. Give both or neither.
    velocity_limit : float or mapping, optional
        The mm/s at which zone C begins, for a machine that shakes by design. It replaces the group.
    sensitivity : float, default=1
        Divides the rise in dB that each limit allows. 1.5 warns earlier and more often, and 0.7
        later and less often. From 0.25 to 4.
    n_jobs : int, optional
        Threads. By default every core.

    Attributes
    ----------
    baselines_ : dict
        By machine name, a list with an entry for each point from :meth:`fit`, and from each
        :meth:`new_baseline`. Each holds its ``point``, the time ``since`` which it applies, and
        its ``baselines``: one for each channel, and each range of speed and load.

    See Also
    --------
    monitor_files : The same, from files.

    Examples
    --------
    >>> from skfd.datasets import simulate_recordings
    >>> pump = simulate_recordings(labels=["normal", "outer"], n_recordings=6, random_state=0)
    >>> monitor = Monitor().fit(pump[:5])
    >>> table = monitor.assess(pump[5:])
    >>> table["status"].iloc[0], table["fault"].iloc[-1]
    ('ok', 'outer')
    """

    def __init__(
        self,
        *,
        iso_group: int | Mapping[str, int] | None = None,
        mounting: str | Mapping[str, str] | None = None,
        velocity_limit: float | Mapping[str, float] | None = None,
        sensitivity: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.iso_group = iso_group
        self.mounting = mounting
        self.velocity_limit = velocity_limit
        self.sensitivity = sensitivity
        self.n_jobs = n_jobs

    @guarded_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is usual for each machine, point and channel.

        Parameters
        ----------
        X : list of Recording, or windows
            One recording or thousands, of one machine or a fleet. They may hold run-in, knocks,
            stops and the start of damage.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted monitor.
        """
        self.baselines_: dict[str, list[Period]] = {}
        return self._add_periods(X)

    def new_baseline(self, X: Any) -> Self:
        """Start afresh for the points in ``X``, after a repair or on a new machine.

        From the first of these recordings on, no earlier alert stands. Earlier recordings keep
        their old baseline, and so do the other points and machines.

        Parameters
        ----------
        X : list of Recording, or windows
            Recordings from after the repair.

        Returns
        -------
        self
            The monitor, with the new baselines.
        """
        check_is_fitted(self)
        return self._add_periods(X)

    def _add_periods(self, X: Any) -> Self:
        recordings, learned = self._evidence(X), {}
        for machine, positions in by_machine([e.identity for e in recordings]).items():
            self._settings(machine)  # so that a bad setting fails now
            learned[machine] = learn_periods([recordings[i] for i in positions])
        if not any(period["baselines"] for periods in learned.values() for period in periods):
            raise ValueError(
                "No recording holds a signal from a working sensor on a running machine, so there "
                "is no baseline to learn. Check the sensors and the stated speeds."
            )
        for machine, periods in learned.items():
            self.baselines_[machine] = reduce(add_period, periods, self.baselines_.get(machine, []))
        return self

    def assess(self, X: Any) -> pd.DataFrame:
        """Return each recording's status. Nothing is remembered from one call to the next.

        A row depends only on its machine's recordings in ``X`` up to its own visit. So pass a
        machine's history along with its latest recording.

        Parameters
        ----------
        X : list of Recording, or windows
            Of any lengths and rates.

        Returns
        -------
        DataFrame
            One row per recording, in order of appearance, with these columns:

            ``name``, ``machine``, ``point``, ``time``
                As given to the recording. Its other facts come last.
            ``status``, ``since``
                ``"ok"``, ``"watch"``, ``"alert"``, ``"danger"`` or ``"no data"``, and the time at
                which that status began.
            ``rise_db``, ``indicator``, ``channel``
                The indicator that shows the most urgent finding best, or else the one that is
                nearest its limit; where it was measured; and how far it is over the baseline.
            ``fault``, ``findings``
                The name of the most urgent finding, and a text that names all of them.
            ``action``, ``reason``, ``code``
                What to do, why the status is not ``"ok"``, and a stable name for whatever could
                not be checked or named.
            ``rpm``
                The speed: as measured if the signal confirms it, and otherwise as stated.
            ``velocity``, ``zone``
                The highest channel's RMS in mm/s up to 1000 Hz, if the unit is known, and
                its ISO 20816-3 zone.
        """
        check_is_fitted(self)
        recordings = self._evidence(X)
        rows: dict[int, dict[str, Any]] = {}
        identities = [evidence.identity for evidence in recordings]
        for machine, positions in by_machine(identities).items():
            own, periods = [recordings[i] for i in positions], self.baselines_.get(machine, [])
            rows.update(zip(positions, follow(own, periods, *self._settings(machine)), strict=True))
        return result_table(identities, [rows[i] for i in range(len(rows))], ASSESSMENT_COLUMNS)

    def indicators(self, X: Any) -> pd.DataFrame:
        """Return every indicator of every channel, with its baseline and its limits.

        Parameters
        ----------
        X : list of Recording, or windows
            Of any lengths and rates.

        Returns
        -------
        DataFrame
            The columns ``name``, ``machine``, ``point``, ``time``, ``channel`` and ``indicator``,
            and in dB the ``level``, the ``baseline``, and the limits for ``alert`` and ``danger``.
            The index is the recording's row in :meth:`assess`.
        """
        check_is_fitted(self)
        return level_table(self._evidence(X), self.baselines_, check_sensitivity(self.sensitivity))

    def _evidence(self, X: Any) -> list[Evidence]:
        return gather_evidence(X, pretrained_network(), self.n_jobs)

    def _settings(self, machine: str) -> tuple[Zones, float]:
        zones = Zones.of(machine or None, self.iso_group, self.mounting, self.velocity_limit)
        return zones, check_sensitivity(self.sensitivity)
