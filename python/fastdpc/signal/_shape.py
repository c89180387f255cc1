"""The representations of z-normalised signals: waveform, convolutions and channel correlations.

Their features are integers. Products of them are exact in float64, so BLAS gives a row the same
result in any batch and for any thread count.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from .. import _core
from .._utils.arrays import Integers
from ._batches import BatchRunner
from ._collection import SignalCollection
from ._input import Array, as_rows

Int16s = NDArray[np.int16]

#: `_core.quantize_signals` represents one standard deviation by this integer.
STEPS_PER_SIGMA = 256
_N_COMPONENTS = 32
#: The principal axes and the thresholds are estimated from at most this many signals.
_SAMPLE_SIZE = 2048
_MAX_WAVEFORM_LENGTH = 256
#: Of more channels, an evenly spaced subset is correlated.
_MAX_CORRELATED_CHANNELS = 64

_N_TAPS = 9
#: Each filter has weight 2 at three taps, and weight −1 at the other six.
_TAP_TRIPLES = np.array(list(itertools.combinations(range(_N_TAPS), 3)))
_N_DILATIONS = 12
#: The filters per dilation and channel: the maximum for up to 4 channels, and fewer for more.
_MIN_FILTERS, _MAX_FILTERS = 6, 42
_N_THRESHOLD_WINDOWS = 512
#: arcsin √p gives all proportions p, here in units of 2⁻¹⁴, the same sampling variance.
_ARCSINES = np.rint(np.arcsin(np.sqrt(np.linspace(0, 1, 2**14 + 1))) * 2**14).astype(np.int16)


def quantize_signals(runner: BatchRunner, signals: SignalCollection) -> SignalCollection:
    """Return the z-scores of each channel of each signal, as 16-bit integers."""
    runtime = _core.Runtime(runner.n_threads)
    return signals.transform_groups(
        lambda x: _core.quantize_signals(runtime, as_rows(x)).reshape(x.shape)
    )


def select_sample(
    runner: BatchRunner, signals: SignalCollection, z_scores: SignalCollection
) -> Integers:
    """Return the indices of a sample whose contents and order do not depend on the input order."""

    def compute_keys(runtime: _core.Runtime, batch: Int16s) -> Integers:
        direction = np.random.default_rng(0).integers(-(2**20), 2**20, batch.shape[1:])
        return np.einsum("ijk,jk->i", batch, direction)

    # The first samples order the signals that differ only in gain or offset.
    first_samples = BatchRunner().map_batches(lambda _, batch: batch[:, :, 0], signals)
    order = np.lexsort(
        [*first_samples.T, z_scores.lengths, runner.map_batches(compute_keys, z_scores)]
    )
    return order[np.linspace(0, len(order) - 1, min(len(order), _SAMPLE_SIZE)).astype(int)]


class PrincipalAxes(NamedTuple):
    """A projection of integer features, whose `matrix` holds integers."""

    matrix: NDArray[np.int32]
    offsets: Array
    scales: Array

    @classmethod
    def fit(cls, sample: Int16s, whitening: float) -> "PrincipalAxes":
        """Divide each axis by its standard deviation to the power `whitening`, and scale the total
        variance to 1."""
        mean = sample.mean(axis=0)
        n_components = min(_N_COMPONENTS, *sample.shape)
        centered = (sample - mean).astype(np.float32)
        _, singular_values, axes = randomized_svd(
            centered, n_components, n_iter=2, power_iteration_normalizer="LU", random_state=0
        )
        # A deviation below 1 is quantisation error, which must not be amplified.
        sigmas = np.maximum(singular_values.astype(np.float64) / np.sqrt(len(sample)), 1)
        gains = sigmas**-whitening
        matrix = np.rint(axes.T * 2**20).astype(np.int32, order="C")
        gains /= np.linalg.norm(gains * sigmas)
        return cls(matrix, mean @ matrix, gains / 2**20)

    def __call__(self, runner: BatchRunner, features: Int16s) -> Array:
        matrix = self.matrix.astype(np.float64)
        return runner.map_rows(lambda rows: (rows @ matrix - self.offsets) * self.scales, features)


class Waveform(NamedTuple):
    """Resamples each channel to `length` values, which are means of consecutive samples."""

    length: int

    @classmethod
    def fit(cls, z_scores: SignalCollection, sample: Integers) -> "Waveform":
        return cls(min(z_scores.get_length_quantile(0.5), _MAX_WAVEFORM_LENGTH))

    def extract(self, runtime: _core.Runtime, batch: Int16s) -> Int16s:
        n_samples = batch.shape[2]
        if n_samples != self.length:
            starts = np.arange(self.length) * n_samples // self.length
            sums = np.add.reduceat(batch, starts, axis=2, dtype=np.int64)
            counts = np.maximum(np.diff(starts, append=n_samples), 1)
            batch = np.rint(sums / counts).astype(np.int16)
        return batch.reshape(len(batch), -1)


class Convolutions(NamedTuple):
    """Computes the proportion of time for which each filter's output exceeds its threshold."""

    #: One row per channel and filter: the dilation, the three taps of weight 2, and the threshold.
    filters: Integers
    #: Whether the proportions pass through `_ARCSINES`. Stored models can lack this field.
    uses_arcsine: bool = False
    #: Whether the filters apply to the first differences, which are free of drift.
    uses_differences: bool = False

    @classmethod
    def fit(
        cls, z_scores: SignalCollection, sample: Integers, uses_differences: bool = False
    ) -> "Convolutions":
        """Draw filters, and set each threshold to a random quantile of the filter's output."""
        rng = np.random.default_rng(0)
        max_dilation = max((z_scores.get_length_quantile(0.5) - 1) / (_N_TAPS - 1), 1)
        dilations = np.geomspace(1, max_dilation, _N_DILATIONS).astype(np.int64)
        n_filters = np.clip(4 * _MAX_FILTERS // z_scores.n_channels, _MIN_FILTERS, _MAX_FILTERS)
        rows = sample[np.linspace(0, len(sample) - 1, _N_THRESHOLD_WINDOWS).astype(int)]
        centers = rng.integers(z_scores.lengths[rows])
        offsets = dilations[:, None] * (np.arange(_N_TAPS) - _N_TAPS // 2)
        positions = centers[:, None, None] + offsets
        is_inside = (positions >= 0) & (positions < z_scores.lengths[rows, None, None])
        signals = z_scores.get_signals(rows)
        if uses_differences:
            signals = [_quantize_differences(_core.Runtime(1), x) for x in signals]
        pairs = zip(signals, positions, strict=True)
        windows = np.stack([x.take(indices, axis=1, mode="clip") for x, indices in pairs])
        windows = (windows * is_inside[:, None]).transpose(1, 2, 3, 0)
        filters = np.empty((z_scores.n_channels, _N_DILATIONS, n_filters, 5), dtype=np.int64)
        for channel, level in np.ndindex(filters.shape[:2]):
            taps, values = rng.permutation(_TAP_TRIPLES)[:n_filters], windows[channel, level]
            outputs = np.sort(3 * values[taps].sum(axis=1) - values.sum(axis=0))
            quantiles = (rng.permutation(n_filters) + rng.random(n_filters)) / n_filters
            thresholds = outputs[np.arange(n_filters), (quantiles * len(rows)).astype(int)]
            filters[channel, level] = np.c_[np.full(n_filters, dilations[level]), taps, thresholds]
        return cls(filters.reshape(z_scores.n_channels, -1, 5), True, uses_differences)

    def extract(self, runtime: _core.Runtime, batch: Int16s) -> Int16s:
        if self.uses_differences:
            batch = _quantize_differences(runtime, batch)
        pairs = zip(batch.swapaxes(0, 1), self.filters, strict=True)
        compute = partial(_core.compute_exceedances, runtime)
        blocks = [compute(np.ascontiguousarray(rows), filters) for rows, filters in pairs]
        return _ARCSINES.take(np.hstack(blocks)) if self.uses_arcsine else np.hstack(blocks)


def _quantize_differences(runtime: _core.Runtime, z_scores: Int16s) -> Int16s:
    differences = np.diff(z_scores, prepend=z_scores[..., :1]).astype(np.float64)
    return _core.quantize_signals(runtime, as_rows(differences)).reshape(z_scores.shape)


class Correlations(NamedTuple):
    """Computes the correlation of each pair of channels, in units of 2⁻¹⁴."""

    @classmethod
    def fit(cls, z_scores: SignalCollection, sample: Integers) -> "Correlations":
        return cls()

    def extract(self, runtime: _core.Runtime, batch: Int16s) -> Int16s:
        values = batch[:, :: -(-batch.shape[1] // _MAX_CORRELATED_CHANNELS)].astype(np.float64)
        products = values @ values.swapaxes(1, 2)
        norms = np.sqrt(np.maximum(products.diagonal(axis1=1, axis2=2), 1))
        first, second = np.triu_indices(values.shape[1], 1)
        correlations = products[:, first, second] / (norms[:, first] * norms[:, second])
        return np.rint(correlations * 2**14).astype(np.int16)
