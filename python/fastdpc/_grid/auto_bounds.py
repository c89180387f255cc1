"""Chooses the bounds and the aspect ratio of the finest bins for ``n_bins="auto"``."""

import numpy as np

from .band import SIZE_ADVICE, GridTooLargeError
from .bins import MIN_BINS, Bins, Counts
from .rows import Doubles, RowSource

_KEY_BITS = 62
_MAX_BASE_BITS = 20
_MARGINAL_BITS = 16
_MAX_NEAR_OUTLIER_ROWS = 3
_MAX_FAR_OUTLIER_FRACTION = 0.05
#: With more features the fences are narrower, because keys have few bits left for empty space.
_WIDE_FENCE_MAX_FEATURES = 3
_MAX_TRIM_ROUNDS = 8


def compute_finest_bins(bounds: Doubles, extra_bits: Doubles | float = 0.0) -> Bins:
    """Return the finest bins whose keys fit in 62 bits, each feature refined by 2**extra_bits."""
    is_varying = bounds[1] > bounds[0]
    n_varying = max(int(is_varying.sum()), 1)
    free_bits = _KEY_BITS - n_varying * np.log2(MIN_BINS)
    if free_bits < 0:
        raise GridTooLargeError(
            f"A grid over {n_varying} features reaches the limit of 2^63 cells. {SIZE_ADVICE}"
        )
    extra = np.where(is_varying, extra_bits, 0.0)
    extra = np.floor(extra * min(1.0, 0.75 * free_bits / max(extra.sum(), 1.0)))
    base_bits = min(_MAX_BASE_BITS, (_KEY_BITS - extra.sum()) // n_varying, 30 - extra.max())
    return Bins.from_bounds(bounds, 2.0 ** (base_bits + extra))


def compute_auto_bins(rows: RowSource, bounds: Doubles) -> Bins:
    """Trim placeholders and far outliers from `bounds`, and refine mostly empty features."""
    compute_finest_bins(bounds)  # raises on too many features before any further pass
    marginals = _count_marginals(rows, bounds)
    for _ in range(_MAX_TRIM_ROUNDS):
        fences = _find_placeholder_fences(rows, bounds, marginals)
        if np.array_equal(fences, bounds):
            fences = np.column_stack([_find_outlier_fences(counts) for counts in marginals])
        if np.all(fences[0] <= bounds[0]) and np.all(fences[1] >= bounds[1]):
            break
        trimmed = rows.compute_bounds(fences)
        # If trimming leaves a feature constant, the excluded values are not outliers.
        trimmed = np.where(trimmed[1] > trimmed[0], trimmed, bounds)
        if np.array_equal(trimmed, bounds):
            break
        bounds, marginals = trimmed, _count_marginals(rows, trimmed)
    bits = np.array([_count_resolving_bits(marginal) for marginal in marginals])
    extra_bits = np.nan_to_num(bits - np.fmin.reduce(bits))
    return compute_finest_bins(bounds, np.where(extra_bits >= 2, extra_bits, 0.0))


def _count_marginals(rows: RowSource, bounds: Doubles) -> list[Counts]:
    """Return a histogram of 2**_MARGINAL_BITS bins for each feature."""
    lengths = np.where(np.eye(rows.n_features), 2.0**_MARGINAL_BITS, 1.0)
    grids = [Bins.from_bounds(bounds, grid_lengths) for grid_lengths in lengths]
    return rows.map_reduce(
        lambda block: [Counts.from_block(bins, block) for bins in grids],
        lambda first, second: list(map(Counts.merge, first, second)),
    )


def _find_placeholder_fences(rows: RowSource, bounds: Doubles, marginals: list[Counts]) -> Doubles:
    """Return `bounds` without any extreme value, such as -9999, that is far from all others."""
    fences, min_ratio = bounds.copy(), 50 if rows.n_features <= _WIDE_FENCE_MAX_FEATURES else 4
    for feature, marginal in enumerate(marginals):
        gaps = np.diff(marginal.keys)
        if gaps.max(initial=0) < 2**_MARGINAL_BITS / 3:
            continue
        is_isolated = gaps[[0, -1]] > 2**_MARGINAL_BITS / 100
        if not is_isolated.any():
            continue
        # An isolated bin may contain one value or many; only a pass over the rows determines which.
        ends, open_bounds = bounds[:, feature], bounds.copy()
        open_bounds[:, feature] = np.where(is_isolated, np.nextafter(ends, ends[::-1]), ends)
        inner = rows.compute_bounds(open_bounds)[:, feature]
        if inner[1] > inner[0]:
            is_placeholder = abs(ends - inner) / min_ratio > np.ptp(inner)
            fences[:, feature] = np.where(is_placeholder, inner, ends)
    return fences


def _find_outlier_fences(marginal: Counts) -> tuple[float, float]:
    """Return limits that exclude up to 3 distant rows, or up to 5% of very distant rows."""
    bins, keys, cumulative = marginal.bins, marginal.keys, np.cumsum(marginal.weights)
    low, high = -np.inf, np.inf
    if bins.lengths.max() == 1 or len(keys) == 0:
        return low, high
    total, min_weight = cumulative[-1], marginal.weights.min()
    far_tail = max(_MAX_FAR_OUTLIER_FRACTION * total, min(min_weight, total / 10))
    near_tail = min(_MAX_NEAR_OUTLIER_ROWS * min_weight, far_tail)
    far_ratio = 500 if len(bins.lengths) <= _WIDE_FENCE_MAX_FEATURES else 4
    for tail, margin_ratio in (near_tail, 1), (far_tail, far_ratio):
        start = keys[np.searchsorted(cumulative, tail * (1 + 1e-9), side="right")]
        stop = keys[np.searchsorted(cumulative, total - tail * (1 + 1e-9), side="left")] + 1
        margin = margin_ratio * (stop - start)
        low, high = max(low, start - margin), min(high, stop + margin)
    length, feature = bins.lengths.max(), int(bins.lengths.argmax())
    edges = bins.compute_edges(feature, np.clip([low, high], 0, length))
    return edges[0] if low > 0 else -np.inf, edges[1] if high < length else np.inf


def _count_resolving_bits(marginal: Counts) -> float:
    """Return the minimum log2 bin count at which no 7 bins have 75% of the weight, or NaN."""
    if len(marginal.keys) >= 8:
        finest_weights = np.bincount(marginal.keys, marginal.weights, 2**_MARGINAL_BITS)
        for bits in range(3, _MARGINAL_BITS + 1):
            weights = np.sort(finest_weights.reshape(2**bits, -1).sum(axis=1))
            if weights[-7:].sum() < 0.75 * weights.sum():
                return bits
    return np.nan
