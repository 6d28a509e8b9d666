"""From signals and their stated facts to their envelope spectra, in step with the shaft."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.signal._angles import compose
from skfd.signal._demodulation import Envelopes, demodulate
from skfd.signal._recipe import EnvelopeRecipe, Floats
from skfd.signal._spectra import Spectra, averaging, order_spectra
from skfd.signal._steadying import as_if_steady
from skfd.signal._tracking import follow_speed

# The spectra reach three harmonics of the inner race at the highest speed that is tried. With no
# geometry they reach two harmonics of a bearing with thirty rolling elements.
_REACH_PER_INNER_ORDER, _LEAST_REACH, _BLIND_REACH = 4.2, 20, 36
_SHARE_OF_BAND = 0.8  # a band holds no faster modulation than its own width
_STEPS_PER_OCTAVE = 4  # settings are rounded, so that rows at similar speeds share their FFTs


@dataclass(frozen=True)
class Analysis:
    """What ``n`` signals show."""

    envelopes: Envelopes
    spectra: Spectra
    pace: Floats  # (n, points): the relative speed that was followed, or NaN


def analysis_settings(
    n_samples: int,
    fs: NDArray[Any],
    sensor_fs: NDArray[Any],
    shaft: NDArray[Any],
    orders: NDArray[Any],
    recipe: EnvelopeRecipe,
) -> NDArray[np.float64]:
    """Return a row of settings for each signal. Signals with equal rows are analysed together."""
    band = recipe.default_band(np.fmin(fs, sensor_fs))
    reach = np.maximum(_REACH_PER_INNER_ORDER * orders[:, 1], _LEAST_REACH)
    reach = _round_up(np.nan_to_num(reach, nan=_BLIND_REACH) * shaft)
    reach = np.minimum(reach, _SHARE_OF_BAND * (band[:, 1] - band[:, 0]))
    return np.column_stack([fs, band, reach, _round_up(shaft), averaging(shaft * n_samples / fs)])


def analyse(
    signals: Floats,
    settings: NDArray[np.float64],
    shaft: NDArray[Any],
    recipe: EnvelopeRecipe,
    pace: Floats,
    *,
    track: bool = False,
) -> Analysis:
    """Analyse (n, channels, samples) signals that share one row of :func:`analysis_settings`.

    ``pace`` is each stated course of the speed, or NaN. With ``track``, a single signal's own
    lines are followed too.
    """
    fs, low, high, reach, typical_shaft, n_averaged = settings.tolist()
    duration = signals.shape[2] / fs
    steady = as_if_steady(signals, fs, pace, recipe)
    envelopes = demodulate(steady, fs, (low, high), reach, recipe)
    if track and (change := follow_speed(envelopes, float(shaft[0]) * duration)) is not None:
        pace = change if np.isnan(pace).any() else compose(pace, change)
        envelopes = demodulate(
            as_if_steady(signals, fs, pace, recipe), fs, (low, high), reach, recipe
        )
    spectra = order_spectra(envelopes, duration, typical_shaft, int(n_averaged))
    return Analysis(envelopes, spectra, pace)


def _round_up(values: NDArray[Any]) -> NDArray[np.float64]:
    return 2 ** (np.ceil(_STEPS_PER_OCTAVE * np.log2(values)) / _STEPS_PER_OCTAVE)
