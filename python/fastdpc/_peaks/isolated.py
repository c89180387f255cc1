"""Isolated groups that are clusters, or outliers, by definition and not by the regressions."""

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers, Mask
from .scoring import PURITY_COLUMN, MergeFeature, MergeTests

_MAX_CONDUCTANCE = 0.01
#: A gap of 7.5 times the greater mean radius, as a feature.
_MIN_GAP = np.arcsinh(3 * np.log(7.5))
#: Centroids 3 RMS radii apart, as a feature. Near-duplicates in a tail are nearer.
_MIN_CENTROID_DISTANCE = np.arcsinh(np.log(3))
_MIN_SIZE_RATIO = 20
_MIN_PURITY = 0.3
#: A component of a distance graph is large if it has over this many times k points.
_MIN_COMPONENT_RATIO = 4


def find_heavy_basins(tests: MergeTests) -> Mask:
    """Return the tests whose smaller child is an isolated basin with a heavy peak."""
    is_isolated = tests.merge_features[:, MergeFeature.OUTER_CONDUCTANCE] < np.log(_MAX_CONDUCTANCE)
    return tests.is_heavy_basin[:-1:2] & is_isolated


def find_remote_groups(
    runtime: _core.Runtime, tests: MergeTests, log_odds: Floats, k: int
) -> tuple[Mask, Mask]:
    """Return the tests whose smaller child is a group of at least k points far from a much larger
    one, and those of them that lie outside a larger child that is mostly one cluster."""
    smaller, larger = tests.sizes[:-1].reshape(-1, 2).T
    is_remote = (smaller >= k) & (larger >= _MIN_SIZE_RATIO * smaller) & (log_odds > 0)
    is_remote &= tests.merge_features[:, MergeFeature.GAP] > _MIN_GAP
    if not is_remote.any():
        return is_remote, is_remote
    log_purity = tests.compute_node_features(runtime, log_odds)[1::2, PURITY_COLUMN]
    is_outside = tests.merge_features[:, MergeFeature.CENTROID_DISTANCE] > _MIN_CENTROID_DISTANCE
    is_outside |= tests.merge_features[:, MergeFeature.HAS_PROJECTION] == 0
    return is_remote, is_remote & is_outside & (log_purity > np.log(_MIN_PURITY))


def find_unconnected_nodes(
    tests: MergeTests, index: NeighborIndex, peaks: PointIndices, children: PointIndices, k: int
) -> tuple[Mask, Mask]:
    """Return the tests' nodes that hold only components of a distance graph of at most k points,
    and those that hold several large ones."""
    sizes = index.count_connected_points()[peaks]
    if not k < sizes.max() < index.n_points:
        return np.zeros(len(tests.nodes), bool), np.zeros(len(tests.nodes), bool)

    def compute_maxima(basin_values: Integers, is_included: Mask) -> Floats:
        values = np.where(is_included, basin_values, -np.inf)
        values = np.pad(values, (0, len(children)), constant_values=-np.inf)
        return _core.compute_subtree_maxima(children, values)[tests.nodes]

    components, is_large = index.get_components()[peaks], sizes > _MIN_COMPONENT_RATIO * k
    has_several = compute_maxima(components, is_large) > -compute_maxima(-components, is_large)
    return compute_maxima(sizes, sizes > k) < 0, has_several
