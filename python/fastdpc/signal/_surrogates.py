"""A test of whether one random process, such as a random walk, explains a partition of signals."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from .._utils.arrays import Integers, Mask
from ._collection import Group, SignalCollection
from ._input import Array, compute_scales

#: Random trends have an alignment of up to about 0.25. Above this one, trends are not random.
MAX_PROCESS_ALIGNMENT = 0.35
#: The surrogate count is within these bounds, and between them is set by the total sample count.
_MIN_SURROGATES, _MAX_SURROGATES = 32, 128
_SAMPLE_BUDGET = 2**22
_MAX_ORDER = 16
#: The autoregression is fitted to about this many windows at most.
_MAX_WINDOWS = 2**16
#: Compact clusters within the range of the surrogates have a higher ratio of distances.
_MAX_DISTANCE_RATIO = 1.7
#: A cluster may be this many times as far from the surrogates' median as their own tail is. The
#: ratio is about 1 for a part of one process, and 2.5 for two Gaussians that are 4σ apart.
_MAX_TAIL_RATIO = 2.2
#: A cluster with a larger fraction of the signals is not a tail, and is not tested.
_MAX_TAIL_FRACTION = 0.7


def matches_single_process(
    signals: SignalCollection,
    points: Array,
    labels: Integers,
    is_disjoint: Mask,
    embed: Callable[[SignalCollection], Array],
) -> bool:
    """Return whether surrogates of `signals` are as close to them as they are to each other, and
    extend as far as the clusters.

    `points` is the result of `embed` for `signals`, and `labels` is their partition. The surrogates
    are modelled on a sample of the signals that `is_disjoint` marks.
    """
    signal_size = signals.n_channels * signals.lengths.mean()
    max_count = int(np.clip(_SAMPLE_BUDGET / signal_size, _MIN_SURROGATES, _MAX_SURROGATES))
    sample = np.flatnonzero(is_disjoint)[select_points(points[is_disjoint], max_count)]
    surrogates = generate_surrogates(signals.select_signals(sample))
    if not all(np.isfinite(group.signals).all() for group in surrogates.groups):
        return False
    surrogate_points = embed(surrogates)
    return _compute_distance_ratio(
        points[sample], surrogate_points
    ) < _MAX_DISTANCE_RATIO and _are_clusters_tails(points, labels, surrogate_points)


def _compute_distance_ratio(points: Array, surrogate_points: Array) -> float:
    """Return the median distance to the nearest surrogate over that to the nearest other point."""
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    nearest_surrogate, nearest_point = cdist(points, surrogate_points).min(1), distances.min(1)
    return float(np.median(nearest_surrogate) / max(np.median(nearest_point), 1e-12))


def _are_clusters_tails(points: Array, labels: Integers, surrogate_points: Array) -> bool:
    """Compare each cluster's mean with the farthest surrogates in its direction, of which it takes
    the cluster's fraction."""
    origin = np.median(surrogate_points, axis=0)
    for label, fraction in enumerate(np.bincount(labels) / len(labels)):
        direction = points[labels == label].mean(axis=0) - origin
        offsets = np.sort((surrogate_points - origin) @ direction)
        tail_mean = offsets[-math.ceil(fraction * len(offsets)) :].mean()
        if fraction < _MAX_TAIL_FRACTION and direction @ direction > _MAX_TAIL_RATIO * tail_mean:
            return False
    return True


def select_points(points: Array, max_count: int) -> Integers:
    """Return the indices of a sample of `points` that does not depend on their order."""
    ranks = np.linspace(0, len(points) - 1, min(len(points), max_count)).astype(int)
    return np.argsort(points[:, 0])[ranks]


def generate_surrogates(signals: SignalCollection) -> SignalCollection:
    """Fit one autoregression per channel to all `signals`, and drive it with random draws from
    their residuals. The result has the lengths of `signals`, and can overflow."""
    scales = np.max([compute_scales(x).max(axis=0) for _, x in signals.groups], axis=0)[:, None]
    offsets = (signals.groups[-1].signals / scales).mean(axis=(0, 2))[:, None]
    arrays = [x / scales - offsets for _, x in signals.groups]
    order = min(_MAX_ORDER, arrays[-1].shape[2] // 4)
    polynomials = [
        _fit_autoregression([x[:, channel] for x in arrays if x.shape[2] > order], order)
        for channel in range(signals.n_channels)
    ]
    residuals = [
        np.stack([lfilter(a, 1, x[:, i]) for i, a in enumerate(polynomials)]) for x in arrays
    ]
    pool = np.hstack([x[:, :, order:].reshape(len(x), -1) for x in residuals])
    rng, groups = np.random.default_rng(0), []
    for indices, x in signals.groups:
        inputs = pool[:, rng.integers(pool.shape[1], size=(len(x), x.shape[2]))]
        # One initial state for all, because each signal's own state could reproduce its cluster.
        inputs[:, :, :order] = residuals[-1][:, :1, : min(order, x.shape[2])]
        outputs = [lfilter([1], a, rows) for a, rows in zip(polynomials, inputs, strict=True)]
        with np.errstate(over="ignore", invalid="ignore"):
            groups.append(Group(indices, (np.stack(outputs, axis=1) + offsets) * scales))
    return SignalCollection(groups)


def _fit_autoregression(arrays: list[Array], order: int) -> Array:
    """Return the least-squares prediction error filter of lowest BIC, of at most `order` lags."""
    step = 1 + sum(x.size for x in arrays) // _MAX_WINDOWS
    views = [sliding_window_view(x, order + 1, axis=1)[:, ::step, ::-1] for x in arrays]
    windows = np.vstack([view.reshape(-1, order + 1) for view in views])
    products = windows.T @ windows
    candidates = [
        np.r_[1, -np.linalg.lstsq(products[1:end, 1:end], products[1:end, 0], rcond=None)[0]]
        for end in range(1, order + 2)
    ]

    def compute_bic(taps: Array) -> float:
        error = max(float(taps @ products[: len(taps), : len(taps)] @ taps), 1e-300)
        return len(windows) * np.log(error) + len(taps) * np.log(len(windows))

    return min(candidates, key=compute_bic)
