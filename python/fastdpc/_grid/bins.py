"""Bins, and sparse histograms whose merge is independent of the order."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._utils.arrays import as_aligned_array
from .._utils.pickle_migration import State, VersionedState
from .rows import Block, Doubles

Keys = NDArray[np.int64]

MIN_BINS = 4
MAX_SKETCH_BINS = 1 << 16
_MAX_SKETCH_BATCH_ROWS = 1 << 21  # bounds the memory that a sketch uses before it is coarsened
_MAX_DENSE_BINS_PER_KEY = 256
_SERIAL_RUNTIME = _core.Runtime(1)


class AlignedState(VersionedState):
    """A mixin that aligns array attributes on unpickling, as the kernels require."""

    def _import_state(self, state: State) -> None:
        for name, value in state.items():
            vars(self)[name] = as_aligned_array(value) if isinstance(value, np.ndarray) else value


@dataclass(frozen=True)
class Bins(AlignedState):
    """Equal-width bins. Each field has shape (n_features,)."""

    lower: Doubles
    upper: Doubles
    lengths: Doubles  # the range in bin widths; if fractional, the last bin exceeds `upper`

    @classmethod
    def from_bounds(cls, bounds: Doubles, lengths: Doubles | float) -> "Bins":
        """Divide `bounds`, of shape (2, n_features). A constant feature gets one bin."""
        lower, upper = as_aligned_array(bounds)
        return cls(lower, upper, np.where(upper > lower, lengths, 1.0))

    @property
    def shape(self) -> list[int]:
        return list(map(math.ceil, self.lengths.tolist()))

    @property
    def n_axes(self) -> int:
        """The number of features that have more than one bin."""
        return sum(length > 1 for length in self.lengths.tolist())

    @property
    def resolution(self) -> float:
        """The minimum of `lengths` over the non-constant features."""
        return float(min(self.lengths[self.upper > self.lower].tolist(), default=1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bins) and np.array_equal(astuple(self), astuple(other))

    def compute_edges(self, feature: int, bin_indices: NDArray[Any]) -> Doubles:
        span = self.upper[feature] - self.lower[feature]
        return self.lower[feature] + span * (bin_indices / self.lengths[feature])


@dataclass(frozen=True)
class Counts(AlignedState):
    """A sparse histogram."""

    bins: Bins
    keys: Keys  # ascending flat indices of the occupied bins
    sums: Doubles  # (n_keys, 2): the total weight and its rounding error
    n_rows: int
    is_coarsened: bool = False

    @classmethod
    def from_block(cls, bins: Bins, block: Block) -> "Counts":
        keys, sums = _core.count_rows(block.runtime, bins, block.values, block.weights)
        n_rows = len(block.values) if block.weights is None else np.count_nonzero(block.weights)
        return cls(bins, keys, sums, int(n_rows))

    @property
    def weights(self) -> Doubles:
        return np.ascontiguousarray(self.sums[:, 0])

    def merge(self, other: "Counts", runtime: _core.Runtime = _SERIAL_RUNTIME) -> "Counts":
        keys, sums = np.concatenate([self.keys, other.keys]), np.vstack([self.sums, other.sums])
        [(keys, sums)] = _core.merge_bins(runtime, self.bins.shape, keys, sums, [1])
        is_coarsened = self.is_coarsened or other.is_coarsened
        return Counts(self.bins, keys, sums, self.n_rows + other.n_rows, is_coarsened)

    def coarsen(self, factor: int, runtime: _core.Runtime) -> "Counts":
        """Merge every `factor` bins along each feature."""
        return self.coarsen_by_each([factor], runtime)[0]

    def coarsen_by_each(self, factors: Sequence[int], runtime: _core.Runtime) -> list["Counts"]:
        """Return the result of `coarsen` for each of the `factors`, computed in parallel."""
        results, coarser = {1: self}, [factor for factor in factors if factor > 1]
        histograms = _core.merge_bins(runtime, self.bins.shape, self.keys, self.sums, coarser)
        for factor, (keys, sums) in zip(coarser, histograms, strict=True):
            bins = Bins(self.bins.lower, self.bins.upper, self.bins.lengths / factor)
            results[factor] = Counts(bins, keys, sums, self.n_rows, is_coarsened=True)
        return [results[factor] for factor in factors]

    def estimate_row_weight(self) -> float:
        """Return the mean row weight; for integer sums their GCD, as duplicate rows would give."""
        weights = self.weights
        if len(weights) == 0:
            return 1.0
        if weights.max() < 2**53 and np.array_equal(weights, np.floor(weights)):
            return float(np.gcd.reduce(weights.astype(np.int64)))
        return float(weights.sum() / self.n_rows)


def unravel_keys(keys: Keys, shape: list[int]) -> Keys:
    """Return the (n_keys, n_axes) indices of `keys`. np.unravel_index is limited to 64 axes."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return keys[:, None] // np.array(strides) % np.array(shape)


def build_sketch(bins: Bins, block: Block) -> Counts:
    """Count `block` in `bins`, halved until at most MAX_SKETCH_BINS are occupied.

    The result depends only on the set of rows, so merged sketches equal the sketch of all rows.
    """
    start, runtime = MAX_SKETCH_BINS + MAX_SKETCH_BINS // 4, block.runtime
    counts = _limit_sketch(Counts.from_block(bins, block[0:start]), runtime)
    while start < len(block.values):
        stop = start + min(8 * start, _MAX_SKETCH_BATCH_ROWS)
        batch_counts = _limit_sketch(Counts.from_block(counts.bins, block[start:stop]), runtime)
        counts, start = merge_sketches(counts, batch_counts, runtime), stop
    return counts


def merge_sketches(
    first: Counts, second: Counts, runtime: _core.Runtime = _SERIAL_RUNTIME
) -> Counts:
    fine, coarse = sorted([first, second], key=lambda counts: -counts.bins.lengths[0])
    factor = round(fine.bins.lengths[0] / coarse.bins.lengths[0])
    return _limit_sketch(coarse.merge(fine.coarsen(factor, runtime), runtime), runtime)


def _limit_sketch(counts: Counts, runtime: _core.Runtime) -> Counts:
    """Search for the minimum number of halvings that leaves at most MAX_SKETCH_BINS keys."""
    if len(counts.keys) <= MAX_SKETCH_BINS:
        return counts
    low, high = 0, max(int(math.log2(counts.bins.resolution / MIN_BINS)), 0)
    result = None
    while high - low > 1:
        # A grid that has few bins per key needs few halvings, so bisection would take longer.
        is_dense = math.prod(counts.bins.shape) < _MAX_DENSE_BINS_PER_KEY * len(counts.keys)
        middle = low + 1 if is_dense else (low + high) // 2
        coarser = counts.coarsen(1 << (middle - low), runtime)
        if len(coarser.keys) <= MAX_SKETCH_BINS:
            high, result = middle, coarser
        else:
            low, counts = middle, coarser
    return result or counts.coarsen(1 << (high - low), runtime)
