"""AutoDPC's noise: the background, if there is one, and the outliers of each cluster."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers, Mask
from .background import compute_cluster_thresholds, find_background
from .hierarchy import PeakHierarchy
from .neighborhoods import MAX_LOG_LENGTH, Neighborhoods, compute_group_quantiles

#: A point is an outlier this many spreads above its cluster's 80th percentile of the log radius.
#: The spread is that percentile less the median, so a power-law tail has 0.8% beyond the fence.
_OUTLIER_FENCE = 3.5
#: The fence rises until at most this fraction is beyond it, but not above `_MAX_OUTLIER_FENCE`.
_MAX_OUTLIER_FRACTION, _MAX_OUTLIER_FENCE = 0.025, 12.0
#: Distances saturate only if the sparsest 5% of the points have at least this dimension.
_MIN_SATURATED_DIMENSION = 12
#: The range of the saturation fence, as fractions of `Neighborhoods.estimate_saturation`.
_SATURATION_FENCE_RANGE = np.array([0.55, 0.75])
#: A cluster is isolated if less than this fraction of its edges lead to other clusters.
_MAX_ISOLATED_EDGE_FRACTION = 0.05


class Noise(NamedTuple):
    """Arrays with one entry for each point. They do not depend on the requested cut."""

    is_noise: Mask
    #: A query is noise if it is farther than this from its nearest point.
    max_distances: Floats
    #: A number for each large connected region that is denser than the background, and else −1.
    islands: Integers

    def exclude_points(self, points: PointIndices) -> "Noise":
        """Return a copy in which `points` are not noise."""
        is_noise = self.is_noise.copy()
        is_noise[points] = False
        return self._replace(is_noise=is_noise)

    def classify_queries(self, distances: Floats, nearest_points: PointIndices) -> Mask:
        """Return the noise mask of queries at `distances` from their `nearest_points`."""
        return self.is_noise[nearest_points] | (distances > self.max_distances[nearest_points])

    def classify_rows(self, runtime: _core.Runtime, hierarchy: PeakHierarchy) -> Mask:
        """Return the noise mask of the training rows. Those of weight 0 count as queries."""
        index = hierarchy.decision_graph.index
        distances, rows = np.zeros(index.n_rows), index.get_zero_weight_rows()
        if len(rows):
            distances[rows] = hierarchy.decision_graph.to_rows(runtime)[1][rows]
        return self.classify_queries(distances, index.get_row_to_point())


def get_noise(runtime: _core.Runtime, hierarchy: PeakHierarchy) -> Noise:
    """Return the cached noise, which a model shares with its recuts."""
    index = hierarchy.decision_graph.index
    return index.get_or_compute("noise", lambda: find_noise(runtime, hierarchy))


def find_noise(runtime: _core.Runtime, hierarchy: PeakHierarchy) -> Noise:
    """Return the noise around the clusters of the automatic cut."""
    index, k = hierarchy.decision_graph.index, hierarchy.neighbor_count
    islands = np.full(index.n_points, -1)
    if k == 0:
        return Noise(islands >= 0, np.zeros(index.n_points), islands)
    neighborhoods = Neighborhoods.measure(runtime, index, k)
    # A basin takes its peak's label, as the mixture can give all outliers to the widest cluster.
    basins = hierarchy.get_point_to_basin(runtime)
    labels = np.unique(hierarchy.cut(runtime)[1][hierarchy.peaks], return_inverse=True)[1][basins]
    log_radii, resolution = neighborhoods.log_radii, neighborhoods.estimate_resolution()
    # The cluster of a small component of a distance graph is arbitrary.
    is_unconnected = index.count_connected_points() <= k
    is_unconnected &= ~is_unconnected.all()
    thresholds = _compute_outlier_fences(log_radii, labels, resolution, is_unconnected)[labels]
    is_noise = log_radii > thresholds
    if background := find_background(neighborhoods, labels, resolution, ~is_unconnected):
        is_in_region, islands = background.is_in_region, background.islands
        limits = compute_cluster_thresholds(neighborhoods, labels, resolution, background)[labels]
        is_core = background.is_core | ((limits > background.threshold) & (log_radii <= limits))
        thresholds = np.where(is_in_region, limits, thresholds)
        is_noise = np.where(is_in_region, ~is_core, is_noise)
    else:
        fences = _compute_saturation_fences(neighborhoods, labels, resolution, is_noise)
        thresholds = np.minimum(thresholds, fences[labels])
        is_noise = log_radii > thresholds
    is_noise |= is_unconnected
    is_noise &= ~_find_heavy_points(index, k)
    log_distances = (thresholds + neighborhoods.weight_terms) * (1 + index.metric.is_squared)
    return Noise(is_noise, np.exp(log_distances.clip(max=MAX_LOG_LENGTH)), islands)


def compute_outlier_scores(
    runtime: _core.Runtime, hierarchy: PeakHierarchy, labels: PointIndices, is_noise: Mask
) -> Floats:
    """Return each point's radius over the geometric mean of its cluster's points without noise."""
    if hierarchy.neighbor_count == 0:
        return np.ones(len(labels))
    index, k = hierarchy.decision_graph.index, hierarchy.neighbor_count
    log_radii = Neighborhoods.measure(runtime, index, k).log_radii
    counts, sums = np.bincount(labels, ~is_noise), np.bincount(labels, log_radii * ~is_noise)
    # A cluster that is all noise is compared with the other clusters.
    means = np.where(counts > 0, sums / counts.clip(1), sums.sum() / counts.sum())
    return np.exp((log_radii - means[labels]).clip(-MAX_LOG_LENGTH, MAX_LOG_LENGTH))


def _compute_outlier_fences(
    log_radii: Floats, labels: Integers, resolution: float, is_unconnected: Mask
) -> Floats:
    """Return, for each cluster, the log radius above which a point is an outlier."""
    medians, uppers = compute_group_quantiles(log_radii, labels, 0.5, 0.8)
    spreads = np.maximum(uppers - medians, resolution)
    excess = np.where(is_unconnected, np.inf, (log_radii - uppers[labels]) / spreads[labels])
    fence = np.quantile(excess, 1 - _MAX_OUTLIER_FRACTION, method="higher") * (1 + 1e-9)
    return uppers + np.clip(fence, _OUTLIER_FENCE, _MAX_OUTLIER_FENCE) * spreads


def _compute_saturation_fences(
    neighborhoods: Neighborhoods, labels: Integers, resolution: float, is_outlier: Mask
) -> Floats:
    """Return, for each cluster, the log radius near the distance between unrelated points.

    In embeddings that distance bounds the radius, so few points reach the outlier fence.
    """
    log_radii, sizes = neighborhoods.log_radii, np.bincount(labels)
    median, upper = np.quantile(log_radii, [0.5, 0.95], method="lower")
    if neighborhoods.estimate_dimension(log_radii >= upper) < _MIN_SATURATED_DIMENSION:
        return np.full(len(sizes), np.inf)
    ranked_radii = np.where(is_outlier, np.inf, log_radii)
    fence = np.quantile(ranked_radii, 1 - _MAX_OUTLIER_FRACTION, method="higher") + 1e-9
    offsets = _SATURATION_FENCE_RANGE * neighborhoods.estimate_saturation()
    fence = np.clip(fence, *(median + offsets.clip(min=resolution)))
    # An isolated cluster may be sparse as a whole, so it keeps 95% of its points.
    external_fractions = (labels[neighborhoods.neighbors] != labels[:, None]).mean(axis=1)
    is_isolated = np.bincount(labels, external_fractions) < _MAX_ISOLATED_EDGE_FRACTION * sizes
    uppers = compute_group_quantiles(log_radii, labels, 0.95)[0] + 1e-9
    return np.where(is_isolated, uppers.clip(min=fence), fence)


def _find_heavy_points(index: NeighborIndex, k: int) -> Mask:
    """Return the points that alone outweigh a neighbourhood of `k` points of high weight."""
    if (weights := index.get_weights()) is None:
        return np.zeros(index.n_points, bool)
    return weights / k >= np.quantile(weights, 0.9, method="lower")
