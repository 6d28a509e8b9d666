"""The checks that can withhold a verdict, in the order in which they are tried.

Each returns its reason, or None. Its name is the verdict's ``code``, so a name never changes.
Most look at one recording. Three compare it with what is usual for its machine.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from skfd.diagnosis._cases import Case
from skfd.diagnosis._findings import CERTAIN
from skfd.diagnosis._usual import Standing, Usual
from skfd.recordings import FEWEST_VALUES, clipped_share
from skfd.signal import AXES

_SURE = 0.7  # a lower probability or agreement is no verdict
_CLIPPED_SHARE = 0.02  # of a channel's samples. A rare peak at the limit distorts nothing.
_QUIET, _LOUD = 8, 5  # times a machine's healthy RMS, either way, is more than load explains
_SILENT = 50  # likewise under a fault's lines, which suggest that something does turn
# A sensor with half the rate misses the resonances that a model has relied on, unless it still
# hears those of a usual housing, up to 4 kHz.
_SLOWER, _FAST_ENOUGH = 0.5, 8000
_IMPULSIVE = 5.0  # kurtosis. Noise has 3, and healthy machines seldom more than 4.
# A machine that has always had mild impacts is allowed somewhat more, but never hard ones.
_FEWEST_PAST, _ABOVE_USUAL, _HARD = 5, 1.6, 10
_NEAR_WHOLE = 0.1  # orders: as far as a loose part, creeping by 2.5%, moves its fourth harmonic


def dropout(case: Case) -> str | None:
    return "the signal drops out" if case.dropped_out else None


def no_signal(case: Case) -> str | None:
    if case.n_values.max() < FEWEST_VALUES:
        return "the signal is lost in the digitiser's last bits: is the machine stopped?"
    return None


def clipped(case: Case) -> str | None:
    shares = np.fmax(case.windows["clipped"][0], clipped_share(case.samples))
    live = case.n_values >= FEWEST_VALUES
    if shares[live].max() > _CLIPPED_SHARE:
        return "the signal is clipped: check the sensor's range"
    return None


def loose_sensor(case: Case) -> str | None:
    if case.may_be_healthy and all(spectrum.is_muffled() for spectrum in case.spectra):
        return "drift or no high frequencies: is the sensor loose?"
    return None


def only_noise(case: Case) -> str | None:
    shaft = (case.windows["rpm"][0] if case.finding is None else case.finding.rpm) / 60
    if case.may_be_healthy and not any(s.shows_a_machine(shaft) for s in case.spectra):
        return "only sensor noise: is the machine stopped?"
    return None


def too_quiet(own: Standing, usual: Usual) -> str | None:
    if own.rms * (_QUIET if own.may_be_healthy else _SILENT) < usual.typical_rms:
        return "far quieter than this machine's other recordings: is it stopped?"
    return None


def unlearned_fault(case: Case) -> str | None:
    if case.finding is None or (fault := case.finding.certain_fault) is None:
        return None
    known = case.conditions
    # A label that is not understood could stand for any fault. But a model with three such
    # classes at most is taken to know the healthy bearing and the two races, and no ball fault.
    if fault not in known and (None not in known or (len(known) <= 3 and fault == "ball")):
        return f"the envelope shows {fault} fault lines, which the model has not learned"
    return None


def speed_unconfirmed(case: Case) -> str | None:
    found = case.lines_that_matter
    if found is None or found.confirmed or found.condition == "normal":
        return None
    if np.isnan(case.orders[0]) or not found.fits(case.orders) or case.probability < _SURE:
        return (
            f"periodic impacts, but the signal does not confirm {found.rpm:.0f} rpm, on which "
            "their name depends: measure the speed"
        )
    return None


def unexplained_lines(case: Case) -> str | None:
    if (found := case.lines_that_matter) is None:
        return None
    if not found.fits(case.orders):
        return (
            f"impacts at order {found.order(found.line):.2f}, like an {found.condition} race's, "
            "do not fit the stated bearing: check it and its neighbours"
        )
    if case.guess == "normal" and not np.isnan(found.stray):
        return (
            f"lines at order {found.order(found.stray):.2f} do not fit the stated bearing: check "
            "it, its neighbours and any belt"
        )
    return None


def lines_disagree(case: Case) -> str | None:
    found = case.lines_that_matter
    if found is not None and found.certain_fault not in (None, case.guess):
        return f"the whole recording's envelope shows {found.condition} fault lines instead"
    return None


def shaft_knocks(case: Case) -> str | None:
    if (found := case.lines_that_matter) is None or case.guess not in AXES:
        return None
    # An outer race's line is the deepest of its family, and a knock's harmonics only fall off.
    order = found.order(found.line)
    is_harmonic = (
        abs(order - np.rint(order)) < _NEAR_WHOLE and found.knocks.excess > found.carrier.excess
    )
    if found.knocks.explains_impacts and (
        found.condition == "normal" or (case.guess == "outer" and is_harmonic)
    ):
        return "the lines are whole multiples of the speed: look for unbalance or looseness"
    return None


def too_loud(own: Standing, usual: Usual) -> str | None:
    if own.is_healthy and own.rms > _LOUD * usual.typical_rms:
        return "far louder than this machine's other recordings"
    return None


def impacts(own: Standing, usual: Usual) -> str | None:
    limit = _IMPULSIVE
    if len(usual.kurtosis) >= _FEWEST_PAST:
        limit = np.clip(_ABOVE_USUAL * np.quantile(usual.kurtosis, 0.25), _IMPULSIVE, _HARD)
    if own.kurtosis > limit and not own.impacts_explained:
        return "impacts that no known fault explains: check the mounting, speed and bearing"
    return None


def slow_sensor(case: Case) -> str | None:
    slowest = min(_SLOWER * (case.fitted_fs or 0), _FAST_ENOUGH)
    if case.guess == "normal" and case.sensor_fs < slowest:
        return (
            f"sampled at {case.sensor_fs:g} Hz, where the model was fitted at {case.fitted_fs:g}: "
            "a fault may ring above this band"
        )
    return None


def windows_disagree(case: Case) -> str | None:
    if case.by_windows:
        disagree = case.agreement < _SURE
    else:
        # A whole recording shows faults that single windows cannot, and a ball's comes and goes.
        # So windows count only if many are certain of one class, and many of another.
        camps = np.mean(case.votes > CERTAIN, axis=0) > 1 - _SURE
        disagree = case.guess != "ball" and camps.sum() > 1
    return "the windows disagree" if disagree else None


def unsure(case: Case) -> str | None:
    if case.probability >= _SURE:
        return None
    if case.finding is not None and case.finding.proba["normal"] < 1 - CERTAIN:
        return "a bearing fault, but the model is unsure which"
    return "the model is unsure"


_SIGNAL_CHECKS = (dropout, no_signal, clipped, loose_sensor, only_noise, too_quiet)
CHECKS: tuple[Callable[..., str | None], ...] = (
    *_SIGNAL_CHECKS, unlearned_fault, speed_unconfirmed, unexplained_lines, lines_disagree,
    shaft_knocks, too_loud, impacts, slow_sensor, windows_disagree, unsure,
)  # fmt: skip
_COMPARISONS = (too_quiet, too_loud, impacts)
UNSOUND_SIGNAL = [check.__name__ for check in _SIGNAL_CHECKS]

Doubt = tuple[str, str]  # the code and the reason, or two empty texts


def own_doubt(case: Case) -> Doubt:
    """Return the first check that the recording fails by itself."""
    alone = (check for check in CHECKS if check not in _COMPARISONS)
    return next(((c.__name__, reason) for c in alone if (reason := c(case))), ("", ""))


def first_doubt(own: Doubt, standing: Standing, usual: Usual) -> Doubt:
    """Return the first of all checks that fails, given the result of :func:`own_doubt`."""
    for check in CHECKS:
        if check.__name__ == own[0]:
            break
        if check in _COMPARISONS and (reason := check(standing, usual)):
            return check.__name__, reason
    return own
