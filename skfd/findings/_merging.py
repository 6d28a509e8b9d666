"""One fault that several sensors hear is one finding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skfd.findings._finding import Finding, Level

_SAME_LINE = 0.02  # as far as slip moves a line from one recording of a visit to the next
# dB. Sound loses strength on its way through a machine, so a sensor that hears a fault twice as
# well as the one that heard it first has a fault of its own.
_OUTGROWN = 6


def merge(findings: Sequence[Finding]) -> list[Finding]:
    """Return one visit's findings in the same order, each echo marked with its source.

    The source is the sensor that heard the fault first, or of those the one that hears it best.
    It takes the most urgent level among its echoes.
    """
    merged = [replace(finding, heard_from=None, also_at=()) for finding in findings]
    sources: list[int] = []
    for i in sorted(range(len(findings)), key=lambda i: _precedence(findings[i])):
        echo = merged[i]
        first = next((j for j in sources if _is_echo(echo, merged[j])), None)
        if first is None:
            sources.append(i)
            continue
        source = merged[first]
        merged[i] = replace(echo, heard_from=source.location)
        if not echo.is_stale:
            others = dict.fromkeys([*source.also_at, echo.location]).keys() - {source.location}
            merged[first] = replace(
                source, level=max(source.level, echo.level), is_stale=False,
                also_at=tuple(sorted(others, key=str)),
            )  # fmt: skip
    return merged


def _precedence(finding: Finding) -> tuple[object, ...]:
    """Rank the findings by how likely each is to be at the source."""
    amplitude, rise = np.nan_to_num([finding.amplitude, finding.rise])
    return (
        finding.level < Level.ALERT,
        -finding.detail,
        not finding.is_certain,
        bool(finding.code),  # a named part goes before an unknown one
        finding.first_visit,
        finding.heard_from is not None,  # so that the blame does not flicker between two sensors
        -amplitude,
        -rise,
        str(finding.location),
    )


def _is_echo(finding: Finding, source: Finding) -> bool:
    if finding.detail < source.detail:
        # An early sign is too weak to account for a change that needs work.
        is_same = bool((finding.shown_by & source.shown_by).any())
        is_same &= source.level >= min(finding.level, Level.ALERT)
    else:
        ratio = finding.hz / source.hz
        misses = np.abs(np.array([ratio, ratio * source.rpm / finding.rpm]) - 1)
        # A ball's line drifts and has sidebands as tall as itself, so its name must do.
        by_name = finding.fault == source.fault and (finding.fault == "ball" or np.isnan(ratio))
        # Without a line to go by, one kind of fault is taken to have one cause.
        by_kind = np.isnan(ratio) and finding.verdict is None
        is_same = finding.kind == source.kind and (by_name or by_kind or misses.min() < _SAME_LINE)
    if finding.location == source.location:
        return bool(is_same)
    lead = (
        20 * np.log10(finding.amplitude / source.amplitude)
        if finding.kind == source.kind
        else np.nan
    )
    return (
        bool(is_same) and not (finding.rise - source.rise if np.isnan(lead) else lead) > _OUTGROWN
    )
