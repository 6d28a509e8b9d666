"""What is wrong with a recording itself, whatever the state of its machine."""

from __future__ import annotations

import numpy as np

from skfd.recordings import FEWEST_VALUES, Samples, clipped_share, count_values
from skfd.signal import Floats, PowerSpectrum

# Each problem's code, which never changes, and its reason. The first that applies is reported.
PROBLEMS = {
    "stopped": "the machine is stopped",
    "dropout": "the signal drops out: the sensor is dead or its cable is broken",
    "no_signal": "the signal is lost in the digitiser's last bits: is the machine stopped?",
    "clipped": "the signal is clipped: check the sensor's range",
    "loose_sensor": "drift or no high frequencies: is the sensor loose, or no accelerometer?",
    "only_noise": "only sensor noise: is the machine stopped?",
    "too_quiet": "far quieter than usual: the machine is stopped or the sensor is off",
}
_CLIPPED_SHARE = 0.02  # of a channel's samples. A rare peak at the limit distorts nothing.
# A channel that is constant for this long has dropped out. Even between the impacts of a slow
# shaft, a working sensor's noise moves the last bit sooner.
_DROPOUT_SECONDS, _DROPOUT_SAMPLES = 0.25, 256


def channel_problems(signal: Floats, samples: Samples, shaft: float) -> list[str]:
    """Return each channel's code in one stretch, or an empty text if it is sound."""
    size = min(max(round(_DROPOUT_SECONDS * samples.fs), _DROPOUT_SAMPLES), signal.shape[1])
    # The blocks are counted from the end, where a logger pads a file that it could not fill.
    blocks = signal[:, signal.shape[1] % size :].reshape(len(signal), -1, size)
    # Resampling blurs the digitiser's traces, so those of the raw samples count where known.
    n_values, clipped = samples.n_values, samples.clipped
    if np.isnan(n_values).any():
        n_values, clipped = np.array(count_values(signal)), clipped_share(signal)
    tests = {
        "stopped": np.full(len(signal), shaft == 0),
        "dropout": (np.ptp(blocks, axis=2) == 0).any(axis=1),
        "no_signal": n_values < FEWEST_VALUES,
        "clipped": clipped > _CLIPPED_SHARE,
    }
    return [next((code for code in tests if tests[code][i]), "") for i in range(len(signal))]


def suspicion(spectra: list[PowerSpectrum], shaft: float, *, is_turning: bool) -> str:
    """Return the code of a problem that all channels suggest, and that a fault would disprove."""
    if all(spectrum.is_muffled(shaft) for spectrum in spectra):
        return "loose_sensor"
    if is_turning or any(spectrum.shows_a_machine(shaft) for spectrum in spectra):
        return ""
    return "only_noise"
