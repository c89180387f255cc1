"""Conversion of recordings to a common sampling rate."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.signal import resample, welch
from scipy.spatial import KDTree

from ..messages import format_list
from .base import Recordings

#: Rates within this relative difference are equal: clocks differ by less.
_RATE_TOLERANCE = 1e-3
#: A larger ratio between two rates suggests time columns in different units.
_MAX_RATIO_WITHOUT_UNIT = 50
#: A recorder's anti-aliasing filter attenuates the frequencies above this fraction of the Nyquist
#: frequency. They are intact in a downsampled recording, so they would identify the original rate.
PASSBAND_FRACTION = 0.8
_SPECTRUM_WINDOW = 32
#: Aliasing is reproduced only if it reduces the distance between spectra below this fraction.
_MAX_ALIASED_DISTANCE = 0.5


def resample_signals(samples: NDArray, n_samples: int) -> NDArray:
    """Resample the last axis to `n_samples` over the same duration, with a flat passband."""
    n_input = samples.shape[-1]
    if n_samples == n_input:
        return samples
    # The FFT treats a signal as periodic. Subtracting a line removes the step between its ends.
    first = samples[..., :1].astype(float)
    slope = (samples[..., -1:] - first) / max(n_input - 1, 1)
    resampled = resample(samples - first - slope * np.arange(n_input), n_samples, axis=-1)
    return resampled + first + slope * (np.arange(n_samples) * n_input / n_samples)


def find_common_rate(sources: list[Recordings]) -> float | None:
    """Return the lowest rate of `sources`, or None if none of them has a rate."""
    rated = [(source.rate, source) for source in sources if source.rate]
    if not rated:
        return None
    (low_rate, low), (high_rate, high) = (f(rated, key=lambda pair: pair[0]) for f in (min, max))
    if unrated := next((source for source in sources if source.rate is None), None):
        raise ValueError(
            f"{low.path} is sampled at {low_rate:g} Hz, but {unrated.path} has no sampling rate. "
            "Pass --rate HZ for the files without one."
        )
    is_unit_assumed = low.is_time_unit_assumed or high.is_time_unit_assumed
    if is_unit_assumed and high_rate > _MAX_RATIO_WITHOUT_UNIT * low_rate:
        raise ValueError(
            f"With times in seconds, {low.path} is sampled at {low_rate:g} Hz and {high.path} at "
            f"{high_rate:g} Hz. Pass --time-unit, or add the unit to the time column's name, as "
            "in time_ms."
        )
    return low_rate


def requires_resampling(source: Recordings, rate: float | None) -> bool:
    return bool(rate and source.rate and abs(source.rate / rate - 1) > _RATE_TOLERANCE)


def resample_recordings(sources: list[Recordings], rate: float) -> tuple[list[Recordings], bool]:
    """Return `sources` at `rate`, and whether they were downsampled without a low-pass filter.

    A recording at `rate` may itself be unfiltered. Then it contains aliases, such as twice the
    white noise density of a recording at twice the rate, and filtering the others would make them
    differ from it. The variant whose spectra are nearer to those of such recordings is used.
    """
    filtered = [downsample_recordings(source, rate, use_filter=True) for source in sources]
    aliased = [downsample_recordings(source, rate, use_filter=False) for source in sources]
    is_resampled = np.array([requires_resampling(source, rate) for source in sources])
    window = min(_SPECTRUM_WINDOW, *(source.samples.shape[2] for source in filtered))
    distances = []
    for variant in filtered, aliased:
        spectra = np.array([_compute_log_spectrum(source.samples, window) for source in variant])
        distances.append(KDTree(spectra[~is_resampled]).query(spectra[is_resampled], p=1)[0].min())
    is_aliased = bool(distances[1] < _MAX_ALIASED_DISTANCE * distances[0])
    return aliased if is_aliased else filtered, is_aliased


def downsample_recordings(source: Recordings, rate: float, use_filter: bool) -> Recordings:
    if not (source.rate and requires_resampling(source, rate)):
        return source
    n_input = source.samples.shape[2]
    n_samples = max(round(n_input * rate / source.rate), 1)
    samples = resample_signals(source.samples, n_samples)
    if not use_filter:
        # The nearest samples of the stopband spread its power evenly, as a recorder's aliasing of
        # wideband noise does. Interpolating them would fold it into only a part of the passband.
        stopband = source.samples - resample_signals(samples, n_input)
        nearest = np.rint(np.arange(n_samples) * n_input / n_samples).astype(int)
        samples = samples + stopband[..., nearest]
    return replace(source, samples=samples, rate=rate)


def _compute_log_spectrum(samples: NDArray, window: int) -> NDArray:
    """Return the log of the mean power in each passband bin, with the channels concatenated."""
    scale = abs(samples.astype(float)).max() or 1
    powers = welch(samples / scale, nperseg=window)[1].mean(axis=0)
    passband = powers[:, : math.ceil(PASSBAND_FRACTION * window / 2)]
    return np.log(passband + np.finfo(float).tiny).ravel() + 2 * np.log(scale)


def describe_rates(sources: list[Recordings]) -> list[str]:
    rates = dict.fromkeys(f"{rate:g}" for rate in sorted(s.rate for s in sources if s.rate))
    line = f"Sampling rate: {format_list(rates)} Hz"
    if any(source.is_time_unit_assumed for source in sources):
        line += ", if times are in seconds (--time-unit)"
    return [line] if rates else []
