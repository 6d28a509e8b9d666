"""What has been found on one channel, kept from flickering."""

from __future__ import annotations

from dataclasses import replace

from skfd.evidence import CERTAIN
from skfd.findings import Detail, Finding, Level, Sensor, find_faults, with_change
from skfd.monitoring._watch import CALM, Watch

_SAME_DUTY = 3  # dB by which a baseline may be widened, and still vouch that nothing has risen
_MOST_MISSED = 2  # recordings in a row that may fail to show a repeated verdict before it lapses


class Memory:
    """One channel's levels and findings, as its recordings come in."""

    def __init__(self, sensitivity: float) -> None:
        self.watch = Watch(sensitivity)
        self.named: list[Finding] = []  # as their kinds found them
        self.repeated: set[object] = set()  # those of their names that were found more than once
        self.reported: list[Finding] = []  # with the channel's change, and merged with others'

    def update(self, sensor: Sensor, visit: int) -> list[Finding]:
        """Return the findings that stand after this recording."""
        found = find_faults(sensor)
        old = [self._aged(finding, sensor) for finding in self.named]
        self.repeated &= {finding.fault for finding in old}
        self.repeated |= {finding.fault for finding in old} & {finding.fault for finding in found}
        found = [self._tempered(finding, sensor) for finding in found]
        old = [finding for finding in old if self._stands(finding, found, sensor)]
        self.named = [new for new in found if not any(_outranks(kept, new) for kept in old)] + old

        before = {finding.fault: finding for finding in self.reported}
        findings = [
            replace(finding, first_visit=earlier.first_visit, heard_from=earlier.heard_from)
            if (earlier := before.get(finding.fault))
            else replace(finding, first_visit=visit)
            for finding in with_change(self.named, sensor)
        ]
        if sensor.change is None and self.watch.level:
            # Without a baseline, nothing says whether an earlier rise has gone.
            now = {finding.fault: finding.level for finding in findings}
            findings += [f for f in self.stale() if f.level > now.get(f.fault, Level.OK)]
        return findings

    def stale(self) -> list[Finding]:
        """Return the findings that stand while the channel cannot be checked."""
        return [replace(finding, is_stale=True) for finding in self.reported]

    def _tempered(self, finding: Finding, sensor: Sensor) -> Finding:
        """A verdict that is not certain waits for a second one, if no level has risen either.

        Of hundreds of recordings of a sound bearing, the odd one gets such a verdict by chance.
        """
        verdict, baseline = finding.verdict, sensor.baseline
        is_doubtful = verdict and not verdict.code and verdict.probability < CERTAIN
        is_new = baseline and not baseline["fault"] and finding.fault not in self.repeated
        is_calm = (
            sensor.change
            and not sensor.change.level
            and baseline
            and baseline["widening"] < _SAME_DUTY
        )
        if is_doubtful and is_new and is_calm and finding.level == Level.ALERT:
            return replace(finding, level=Level.WATCH)
        return finding

    @staticmethod
    def _aged(finding: Finding, sensor: Sensor) -> Finding:
        """Count a miss, unless the recording could not have shown the finding."""
        could_show = sensor.evidence.reading is not None or finding.verdict is None
        return replace(finding, n_missed=finding.n_missed + could_show)

    def _stands(self, old: Finding, found: list[Finding], sensor: Sensor) -> bool:
        """Tell whether an earlier finding is kept beside this recording's."""
        rivals = [new for new in found if new.kind == old.kind and not _outranks(old, new)]
        if old.level < Level.ALERT or any(new.fault == old.fault for new in rivals):
            return False
        # While the levels stay up, a name outlasts the recordings that show none.
        is_up = sensor.change is None or sensor.change.scores[old.shown_by].max() >= CALM
        if self.watch.level >= Level.ALERT and is_up and not rivals and old.detail > Detail.NOISE:
            return True
        allowed = _MOST_MISSED if old.fault in self.repeated else 0
        return old.verdict is not None and old.n_missed <= allowed


def _outranks(finding: Finding, other: Finding) -> bool:
    return finding.kind == other.kind and finding.is_certain and not other.is_certain
