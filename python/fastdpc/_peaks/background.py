"""The background: a sparse region of even density that surrounds the clusters.

Each antimode of the log radii proposes a threshold. The neighbour graph then tells a background
from a sparse cluster, from the tails of clusters and from rows around near-duplicates.
"""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Floats, Integers, Mask, as_aligned_array
from .antimode import RadiusHistogram
from .neighborhoods import Neighborhoods, compute_group_quantiles

#: A point counts at most this many times in the histogram, which assumes independent counts.
_MAX_HISTOGRAM_WEIGHT = 4
#: A cluster is in the background if this fraction of its points, or 2k, have an edge to it.
_MIN_CONTACT_FRACTION = 0.05
#: The minimum log ratio of the median densities of the cores and of the background.
_MIN_LOG_CONTRAST = 1.5
#: The minimum weight of the cores, as fractions of the region and of its points below the
#: threshold. Groups of near-duplicates stay below them.
_MIN_CORE_FRACTION, _MIN_CONNECTED_FRACTION = 0.04, 0.7
#: Cores of a lower dimension are near-duplicates or clipped values.
_MIN_CORE_DIMENSION = 0.8
#: The minimum ratio of the background's dimension to that of the cores. It excludes curves.
_MIN_DIMENSION_RATIO = 0.75
#: The maximum extent of a background below its 98th percentile: the greater of a log density
#: ratio and a multiple of the resolution.
_MAX_LOG_DENSITY_RANGE, _MAX_BACKGROUND_WIDTH = 6, 4.5
#: The extent of a cluster above its 5th percentile, in units of the resolution.
_CLUSTER_WIDTH = 5


class _Criteria(NamedTuple):
    """A test of the histogram, and the limits that a background which it proposes must meet."""

    #: Whether all clusters share one histogram.
    is_pooled: bool
    tilt: float
    min_cluster_count: int
    #: In units of the resolution: the background's median log radius less that of the cores, and
    #: its interquartile range, which is about 2 for a uniform density.
    min_contrast: float = 4
    max_spread: float = np.inf
    min_dimension: float = 1.8
    #: The minimum fraction of the other points whose cluster has background points.
    min_surrounded_fraction: float = 0.85


#: The weaker the evidence of a test, the more clusters or contrast it requires.
_CRITERIA = (
    # A second mode within the clusters.
    _Criteria(False, 0, 2, min_dimension=1.5, min_surrounded_fraction=0.6),
    _Criteria(False, 0, 2, max_spread=2.4, min_dimension=0, min_surrounded_fraction=0.6),
    _Criteria(False, 0, 1, 7, max_spread=2.4, min_dimension=0, min_surrounded_fraction=0.6),
    # A second mode that the cut has put into clusters of its own.
    _Criteria(True, 0, 1, 18, max_spread=4),
    # The clusters as a shoulder of a large background, and a small background as their shoulder.
    _Criteria(True, -0.25, 3, max_spread=2.2),
    _Criteria(False, 0.2, 3, max_spread=3.5),
)


class Background(NamedTuple):
    #: The log radius above which a point is background.
    threshold: float
    #: The points whose cluster the background touches.
    is_in_region: Mask
    #: Those of them in a component of over k points below the threshold. A smaller component is a
    #: fluctuation of the background.
    is_core: Mask
    #: A number for each such component of over 2k points, and else −1.
    islands: Integers
    island_count: int


def find_background(
    neighborhoods: Neighborhoods, labels: Integers, resolution: float, is_counted: Mask
) -> Background | None:
    """Return the background around the clusters of `labels`, or None if there is none.

    Only the points of `is_counted` have a known radius, and enter the histogram.
    A higher threshold replaces a lower one unless it joins islands, so that a sparse cluster
    between the densities of the others and of the background is kept.
    """
    log_radii, best = neighborhoods.log_radii, None
    # The cut may give the background clusters of its own, which have no core to compare it with.
    groups = _group_flat_clusters(neighborhoods, labels)
    weights = neighborhoods.compute_relative_weights().clip(1, _MAX_HISTOGRAM_WEIGHT) * is_counted
    grouped = RadiusHistogram.build(log_radii, weights, groups[labels], resolution)
    for criteria in _CRITERIA:
        if best and criteria.tilt > 0:
            continue  # it would find the background's own tail
        histogram = grouped.merge_groups() if criteria.is_pooled else grouped
        threshold = best.threshold if best else -np.inf
        while (found := histogram.find_antimode(criteria.tilt, threshold)) and found[0] > threshold:
            threshold = found.log_radius
            if criteria.is_pooled:
                sparse_fractions = np.bincount(labels, log_radii > threshold) / np.bincount(labels)
                is_touched = sparse_fractions > _MIN_CONTACT_FRACTION
            else:
                is_touched = found.has_core[groups]
            is_in_region = _extend_region(neighborhoods, labels, threshold, is_touched)
            candidate = _check_region(
                neighborhoods, labels, threshold, is_in_region, resolution, criteria
            )
            if candidate and (not best or candidate.island_count >= best.island_count):
                best = candidate
    return best


def compute_cluster_thresholds(
    neighborhoods: Neighborhoods, labels: Integers, resolution: float, background: Background
) -> Floats:
    """Return each cluster's threshold: that of `background`, or a higher one for a wide cluster.

    The antimode can lie between narrow and wide clusters, if the wide ones overlap the background.
    """
    log_radii = neighborhoods.log_radii
    width = max(
        _MAX_LOG_DENSITY_RANGE / neighborhoods.dimension, _MAX_BACKGROUND_WIDTH * resolution
    )
    limit = np.quantile(log_radii[background.is_in_region & ~background.is_core], 0.98) - width
    lowers = compute_group_quantiles(log_radii, labels, 0.05)[0]
    thresholds = np.minimum(lowers + _CLUSTER_WIDTH * resolution, limit)
    return np.where(lowers < limit - resolution, thresholds, -np.inf).clip(min=background.threshold)


def _extend_region(
    neighborhoods: Neighborhoods, labels: Integers, threshold: float, is_touched: Mask
) -> Mask:
    """Return the points of the clusters of `is_touched`, and of those that adjoin their tails."""
    neighbors, is_sparse = neighborhoods.neighbors, neighborhoods.log_radii > threshold
    min_counts = (_MIN_CONTACT_FRACTION * np.bincount(labels)).clip(max=2 * neighbors.shape[1])
    # The second round reaches the clusters that touch only clusters without a core.
    for _ in range(2):
        is_background, others = is_sparse & is_touched[labels], np.flatnonzero(~is_touched[labels])
        has_contact = np.zeros(len(labels), bool)
        has_contact[others] = is_background[neighbors[others]].any(axis=1)
        has_contact[neighbors[is_background]] = True
        is_touched = is_touched | (np.bincount(labels, has_contact) >= min_counts)
    return is_touched[labels]


def _check_region(
    neighborhoods: Neighborhoods,
    labels: Integers,
    threshold: float,
    is_in_region: Mask,
    resolution: float,
    criteria: _Criteria,
) -> Background | None:
    """Return the background above `threshold` in the region, or None if it fails `criteria`."""
    log_radii, k = neighborhoods.log_radii, neighborhoods.neighbors.shape[1]
    is_background = is_in_region & (log_radii > threshold)
    is_dense = is_in_region & ~is_background
    if not (is_background.any() and is_dense.any()):
        return None
    lower, median, upper = np.quantile(log_radii[is_background], [0.25, 0.5, 0.75])
    contrast = median - np.median(log_radii[is_dense])
    has_background = np.bincount(labels, is_background) > 0
    dimension = neighborhoods.estimate_dimension(is_background)
    if (
        has_background[labels[~is_background]].mean() < criteria.min_surrounded_fraction
        or contrast < _MIN_LOG_CONTRAST / neighborhoods.dimension
        or contrast < criteria.min_contrast * resolution
        or upper - lower > criteria.max_spread * resolution
        or dimension < criteria.min_dimension
    ):
        return None
    weights = neighborhoods.compute_relative_weights()
    components = _label_components(neighborhoods.neighbors, is_dense)
    sizes = np.bincount(components, weights)[components] * is_dense
    is_core, islands = sizes > k, np.where(sizes > 2 * k, components, -1)
    core_weight, island_count = weights[is_core].sum(), len(np.unique(islands)) - 1
    # In many dimensions, edges join the cores of small clusters into one island.
    cluster_count = max(island_count, int((np.bincount(labels, is_core) > k).sum()))
    if (
        island_count == 0
        or cluster_count < criteria.min_cluster_count
        or core_weight < _MIN_CORE_FRACTION * weights[is_in_region].sum()
        or core_weight < _MIN_CONNECTED_FRACTION * weights[is_dense].sum()
    ):
        return None
    core_dimension = neighborhoods.estimate_dimension(is_core)
    if not _MIN_CORE_DIMENSION <= core_dimension <= dimension / _MIN_DIMENSION_RATIO:
        return None
    return Background(threshold, is_in_region, is_core, islands, island_count)


def _group_flat_clusters(neighborhoods: Neighborhoods, labels: Integers) -> Integers:
    """Return each cluster's group. One no denser than its border joins the adjacent clusters."""
    log_radii, neighbors, count = neighborhoods.log_radii, neighborhoods.neighbors, labels.max() + 1
    sources, columns = np.nonzero(labels[neighbors] != labels[:, None])
    border = np.unique(sources)
    medians = compute_group_quantiles(log_radii, labels, 0.5)[0]
    border_sizes = np.bincount(labels[border], minlength=count)
    sparser_counts = np.bincount(labels[border], (log_radii > medians[labels])[border], count)
    is_flat = (2 * border_sizes >= neighbors.shape[1]) & (2 * sparser_counts <= border_sizes)
    edges = labels[np.column_stack([sources, neighbors[sources, columns]])]
    return _label_graph(edges[is_flat[labels[sources]]], count)


def _label_components(neighbors: PointIndices, is_included: Mask) -> Integers:
    """Return the connected components of the edges between included points."""
    is_edge = is_included[:, None] & is_included[neighbors]
    sources = np.arange(len(neighbors), dtype=np.uint32).repeat(is_edge.sum(axis=1))
    return _label_graph(np.column_stack([sources, neighbors[is_edge]]), len(neighbors))


def _label_graph(edges: Integers, node_count: int) -> Integers:
    pairs = as_aligned_array(edges, np.uint32)
    return _core.label_components(_core.Runtime(1), pairs, node_count).astype(np.int64)
