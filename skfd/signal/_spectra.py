"""The spectra from which the speed and the fault lines are read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skfd.signal._demodulation import Envelopes, line_depths
from skfd.signal._recipe import Floats

# A longer signal is smoothed to the resolution of this many turns, which steadies the floor. It
# still parts a fault's line from a shaft harmonic 0.03 orders away, and slip blurs finer detail.
_RESOLVED_TURNS = 64
_FLOOR_ORDERS = 16  # a carrier's floor is its median up to here. Beyond, a narrow band's falls.
_LOCAL_ORDERS, _LOCAL_BINS = 1.0, 16  # a local floor spans both of these at least
TINY = np.float32(1e-9)


@dataclass(frozen=True)
class Spectra:
    """Envelope and signal spectra of ``n`` rows, on one axis of evenly spaced bins."""

    depths: list[Floats]  # (n, carriers, bins) for each view: half the depth of modulation
    floors: list[Floats]  # (n, carriers): their medians
    contrasts: list[Floats]  # (n, carriers): log of each carrier's power over the noise floor
    lines: Floats  # (n, bins): the best carrier's log height over the local floor
    tones: Floats  # (n, bins): likewise for the signal itself
    hz: float  # between two bins
    n_averaged: int
    width: int  # bins over which a local floor is taken

    def by_channel(self) -> Spectra:
        """Return the spectra of one signal with a row for each channel. All keep the tones."""
        if (n_channels := self.depths[0].shape[1]) == 1:
            return self
        depths = [view.reshape(n_channels, -1, view.shape[-1]) for view in self.depths]
        floors, contrasts = (
            [view.reshape(n_channels, -1) for view in views]
            for views in (self.floors, self.contrasts)
        )
        return replace(
            self, depths=depths, floors=floors, contrasts=contrasts,
            lines=_best_lines(depths, floors, self.width), tones=self.tones.repeat(n_channels, 0),
        )  # fmt: skip


def averaging(turns: Any) -> Any:
    """Return over how many bins the spectrum of this many turns is smoothed."""
    return np.maximum(1, np.floor(np.divide(turns, _RESOLVED_TURNS)))


def order_spectra(envelopes: Envelopes, duration: float, shaft: float, n_averaged: int) -> Spectra:
    """Return the spectra of signals of ``duration`` seconds, at about ``shaft`` Hz."""
    hz = n_averaged / duration / 2
    depths = [coarsen(line_depths(view), n_averaged) for view in envelopes.views]
    stop = round(_FLOOR_ORDERS * shaft / hz)
    floors = [_median(view[..., 2:stop]) + TINY for view in depths]
    width = max(_LOCAL_BINS, round(_LOCAL_ORDERS * shaft / hz))

    # Shaft tones are strong enough to leak into their neighbours, so these get a Hann window.
    series = fft.irfft(envelopes.tones)
    series *= np.hanning(series.shape[-1]).astype(np.float32)
    tones = coarsen(np.abs(fft.rfft(series, 2 * series.shape[-1]))[..., :-1], n_averaged)

    contrast: NDArray[Any] = np.log(envelopes.contrast)
    n_bands = depths[-1].shape[1] // contrast.shape[1]
    edges = np.linspace(0, contrast.shape[2] - 1, n_bands + 2).astype(np.intp)
    totals = np.cumsum(contrast, axis=2)
    by_band = (totals[..., edges[2:]] - totals[..., edges[:-2]]) / np.maximum(
        edges[2:] - edges[:-2], 1
    ).astype(np.float32)
    return Spectra(
        depths,
        floors,
        [contrast.mean(axis=2), contrast.max(axis=2), by_band.reshape(len(tones), -1)],
        _best_lines(depths, floors, width),
        over_local_floor(tones, width).max(axis=1),
        hz,
        n_averaged,
        width,
    )


def _best_lines(depths: list[Floats], floors: list[Floats], width: int) -> Floats:
    best = np.max([(d / f[..., None]).max(axis=1) for d, f in zip(depths, floors, strict=True)], 0)
    return over_local_floor(best, 3 * width)


def over_local_floor(spectra: Floats, width: int) -> Floats:
    """Return each bin's log height over the median of about ``width`` bins around it."""
    logs = np.log(spectra + TINY)
    n_bins = logs.shape[-1]
    n_blocks = max(1, n_bins // width)
    width = n_bins // n_blocks
    blocks = _median(logs[..., : n_blocks * width].reshape(*logs.shape[:-1], n_blocks, width))
    position = np.clip((np.arange(n_bins, dtype=np.float32) + 0.5) / width - 0.5, 0, n_blocks - 1)
    left = position.astype(np.intp)
    slopes = np.diff(blocks, append=blocks[..., -1:])
    return logs - blocks[..., left] - slopes[..., left] * (position % 1)


def _median(values: NDArray[Any]) -> NDArray[Any]:
    middle = values.shape[-1] // 2
    return np.partition(values, middle, axis=-1)[..., middle]


def coarsen(depths: Floats, factor: int) -> Floats:
    """Pool the power of ``factor`` half bins at a time. A line keeps its height."""
    if factor == 1:
        return depths
    power = depths[..., : depths.shape[-1] // factor * factor] ** 2
    ramp = np.arange(factor, dtype=np.float32) / factor
    halves = power.reshape(-1, factor) @ np.column_stack([1 - ramp, ramp])
    halves = halves.reshape(*depths.shape[:-1], -1, 2)
    pooled = halves[..., 0].copy()
    pooled[..., 1:] += halves[..., :-1, 1]
    smooth = pooled / 2
    smooth[..., 1:] += pooled[..., :-1] / 4
    smooth[..., :-1] += pooled[..., 1:] / 4
    return np.sqrt(smooth)
