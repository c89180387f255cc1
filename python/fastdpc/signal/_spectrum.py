"""The spectrum representation: Wiener-filtered log amplitudes of TQWT bands."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.signal.windows import tukey

from .. import _core
from .._utils.arrays import Mask
from ._batches import BatchRunner
from ._clusterer import Projection
from ._collection import SignalCollection
from ._input import Array, as_rows, compute_scales
from ._wavelet import Wavelet, check_wavelet, max_levels
from ._wiener import fit_wiener_filter

#: The shortest window that allows one level of the transform.
MIN_LENGTH = 12
#: Wide bands cover low frequencies with a low variance; narrow bands resolve close resonances.
_Q_FACTORS = (1.0, 6.0)
_REDUNDANCY = 3.0
#: The noise covariance is estimated from the band powers in this many frames of each signal.
_N_FRAMES = 4
#: The overall amplitude shifts all bands, and at full weight would dominate the spectral shape.
#: It gets less weight if the neighbour filter, which tends to amplify it, follows.
_AMPLITUDE_WEIGHT, _FILTERED_AMPLITUDE_WEIGHT = 0.5, 0.4
#: No direction is removed entirely, because transients also inflate the noise estimate.
_MIN_FILTER_GAIN = 0.2
#: The tapered fraction of a signal, which removes the discontinuity between its ends. With less, a
#: clean tone's spectral leakage depends on its phase; with more, transients near the ends are lost.
_TAPER_FRACTION = 0.2
#: Band powers below this fraction of the signal's power are mostly rounding error.
_MIN_RELATIVE_POWER = 1e-12
#: Signals of unequal lengths are analysed in windows of this quantile of the lengths.
_WINDOW_QUANTILE = 0.1


class Spectrum(NamedTuple):
    """Maps signals to their filtered log band amplitudes."""

    analyzer: "BandAnalyzer"
    channel_maps: "list[ChannelMap]"

    def __call__(self, runner: BatchRunner, signals: SignalCollection) -> Array:
        measure = partial(self.analyzer.measure_channel, runner, signals)
        return np.hstack([embed(measure(i)[0]) for i, embed in enumerate(self.channel_maps)])


class SpectrumFit(NamedTuple):
    spectrum: Spectrum
    points: Array
    #: The variance between signals divided by the sampling variance, with and without the gain.
    total_snr: float
    shape_snr: float


def fit_spectrum(runner: BatchRunner, signals: SignalCollection, is_filtered: bool) -> SpectrumFit:
    amplitude_weight = _FILTERED_AMPLITUDE_WEIGHT if is_filtered else _AMPLITUDE_WEIGHT
    length = max(signals.get_length_quantile(_WINDOW_QUANTILE), MIN_LENGTH)
    q_factors = [q for q in _Q_FACTORS if max_levels(length, q, _REDUNDANCY)]
    wavelets = [check_wavelet(length, q, _REDUNDANCY, None) for q in q_factors]
    analyzer = BandAnalyzer(length, wavelets)
    # Both transforms have the same total weight, regardless of their band counts.
    band_counts = np.array([levels + 1 for _, _, levels in wavelets])
    weights = np.repeat(band_counts**-0.5, band_counts)
    channel_maps, channel_amplitudes, variances = [], [], np.zeros(3)
    for channel in range(signals.n_channels):
        amplitudes, deviations = analyzer.measure_channel(runner, signals, channel)
        channel_map, channel_variances = _fit_channel(
            amplitudes, deviations, weights, amplitude_weight
        )
        channel_maps.append(channel_map)
        channel_amplitudes.append(amplitudes)
        variances += channel_variances
    pairs = zip(channel_maps, channel_amplitudes, strict=True)
    points = [runner.map_rows(embed.__call__, amplitudes) for embed, amplitudes in pairs]
    for channel in np.flatnonzero(_find_isolated_channels(points)).tolist():
        channel_maps[channel] = channel_maps[channel].remove_gain()
        points[channel] = channel_maps[channel](channel_amplitudes[channel])
    total_snr, shape_snr = variances[:2] / (variances[2] + 1e-12)
    return SpectrumFit(Spectrum(analyzer, channel_maps), np.hstack(points), total_snr, shape_snr)


class BandAnalyzer(NamedTuple):
    """Measures the bands of `wavelets` in windows of `length` samples."""

    length: int
    wavelets: list[Wavelet]

    def measure_channel(
        self, runner: BatchRunner, signals: SignalCollection, channel: int
    ) -> tuple[Array, Array]:
        """Return the log amplitudes (n_signals, n_bands), which are NaN for flat signals, and the
        deviations of the frames from them (n_signals, _N_FRAMES, n_bands)."""
        results = runner.map_batches(self._measure_batch, signals.select_channel(channel), "bands")
        return results[:, 0].copy(), results[:, 1:]

    def _measure_batch(self, runtime: _core.Runtime, batch: Array) -> Array:
        scales = compute_scales(batch)
        windows = self._split_windows(batch[:, 0] / scales)
        is_flat = windows.min(axis=(1, 2)) == windows.max(axis=(1, 2))
        windows -= windows.mean(axis=2, keepdims=True)
        windows *= _get_taper(self.length)
        min_powers = _MIN_RELATIVE_POWER * np.einsum("ijk,ijk->i", windows, windows)
        min_powers = np.where(is_flat, 1, min_powers / windows[0].size)
        rows = as_rows(windows)
        powers = [_core.compute_frame_powers(runtime, rows, w, _N_FRAMES) for w in self.wavelets]
        frame_powers = (
            np.concatenate(powers).reshape(-1, *windows.shape[:2], _N_FRAMES).mean(axis=2)
        )
        frame_powers = frame_powers.transpose(1, 2, 0).copy() + min_powers[:, None, None]
        band_powers = frame_powers.mean(axis=1, keepdims=True)
        amplitudes = np.log(band_powers) / 2 + np.log(scales)[:, None]
        amplitudes[is_flat] = np.nan
        # The first-order change of the log amplitude stays bounded where a frame's power is 0.
        return np.hstack([amplitudes, (frame_powers / band_powers - 1) / 2])

    def _split_windows(self, rows: Array) -> Array:
        """Return evenly spaced windows that cover each row. A short row is mirror-padded."""
        if (excess := rows.shape[1] - self.length) == 0:
            return rows[:, None]
        if excess < 0:
            return np.pad(rows, [(0, 0), (-excess // 2, -(excess // 2))], "reflect")[:, None]
        starts = np.linspace(0, excess, -(-rows.shape[1] // self.length)).astype(int)
        return rows.take(starts[:, None] + np.arange(self.length), axis=1)


@lru_cache(maxsize=1)
def _get_taper(length: int) -> Array:
    """Cached, because the threads of all batches would compute it under the GIL."""
    return tukey(length + 2, _TAPER_FRACTION)[1:-1]


class ChannelMap(NamedTuple):
    """Maps the log amplitudes of one channel to embedding coordinates."""

    flat_log_amplitude: float
    projection: Projection

    def __call__(self, amplitudes: Array) -> Array:
        return self.projection(np.nan_to_num(amplitudes, nan=self.flat_log_amplitude))

    def remove_gain(self) -> "ChannelMap":
        """Return a map that is invariant to a shift of all log amplitudes."""
        origin, matrix = self.projection
        return self._replace(projection=Projection(origin, matrix - matrix.mean(axis=0)))


def _fit_channel(
    amplitudes: Array, deviations: Array, weights: Array, amplitude_weight: float
) -> tuple[ChannelMap, Array]:
    """Return the channel's map, and the variances of the spectrum, its shape and its noise."""
    nonflat_rows = np.flatnonzero(~np.isnan(amplitudes[:, 0]))
    if not len(nonflat_rows):
        return ChannelMap(0.0, Projection(0 * weights, np.zeros((len(weights), 1)))), np.zeros(3)
    # Sorted rows make the rounding of sums independent of the input order.
    order = nonflat_rows[np.argsort(np.einsum("ij,j->i", amplitudes, weights)[nonflat_rows])]
    amplitudes, deviations = amplitudes[order], deviations[order]
    origin = amplitudes.mean(axis=0)
    features = (amplitudes - origin) * weights
    deviations *= weights
    deviations = deviations.reshape(-1, len(weights))
    noise_scatter = deviations.T @ deviations / (_N_FRAMES * (_N_FRAMES - 1))
    gains = fit_wiener_filter(features, noise_scatter / len(features), _MIN_FILTER_GAIN)
    gain_direction = weights / np.linalg.norm(weights)
    gains -= (1 - amplitude_weight) * np.outer(gains @ gain_direction, gain_direction)
    total, gain = np.vdot(features, features), np.sum((features @ gain_direction) ** 2)
    channel_map = ChannelMap(amplitudes.min() - 1, Projection(origin, weights[:, None] * gains))
    return channel_map, np.array([total, max(total - gain, 0), np.trace(noise_scatter)])


def _find_isolated_channels(channel_points: list[Array]) -> Mask:
    """Mark each channel whose first principal component is uncorrelated with those of the others,
    if most channels are strongly correlated. Its gain then reflects the sensor, not the source."""
    if len(channel_points) < 3:
        return np.zeros(len(channel_points), dtype=bool)
    components = []
    for points in channel_points:
        centered = points - points.mean(axis=0)
        component = centered @ np.linalg.eigh(centered.T @ centered)[1][:, -1]
        components.append(component / (np.linalg.norm(component) or 1))
    correlations = np.inner(components, components)
    np.fill_diagonal(correlations, 0)
    shared_variances = (correlations**2).max(axis=1)
    return (shared_variances < 0.1) & (np.median(shared_variances) > 0.5)
