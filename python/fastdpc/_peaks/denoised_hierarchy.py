"""The hierarchy that AutoDPC cuts with `label_noise`, or if background formed a cluster."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Floats, Integers, Mask
from .hierarchy import PeakHierarchy
from .neighborhoods import compute_group_quantiles
from .noise import Noise, get_noise
from .scoring import load_cut_model

#: The factor on the priority of a merge that only attaches noise, so that it is cut last.
_NOISE_PRIORITY_FACTOR = 1e-6
#: Up to this fraction of a group of background points may be the fringe of adjacent islands.
_MAX_FRINGE_FRACTION = 0.05
#: A cluster's density is even if the 95th percentile of its peaks' log radii exceeds the median by
#: less than this. The excess is about 0.25 for uniform data in a plane, and 1 for a Gaussian.
_MAX_EVEN_TAIL = 0.55
#: With fewer peaks, that percentile does not distinguish the two.
_MIN_PEAK_COUNT = 30


@dataclass(frozen=True)
class DenoisedHierarchy(PeakHierarchy):
    """A hierarchy in which noise is no cluster, and islands in the background are clusters."""

    #: The hierarchy with the scores that include the noise.
    source: PeakHierarchy
    #: Shape (n_merges,): whether each child has the densest peak of an island.
    is_between_islands: Mask
    #: Shape (n_merges,): whether a child is mostly noise, with at most k other points.
    attaches_noise: Mask

    @classmethod
    def from_noise(
        cls, runtime: _core.Runtime, hierarchy: PeakHierarchy, noise: Noise
    ) -> "DenoisedHierarchy":
        children, basins = hierarchy.children, hierarchy.get_point_to_basin(runtime)
        # The index of a distributed fit has only a sample of the points in `hierarchy.sizes`.
        sizes = _sum_subtrees(children, np.bincount(basins))
        counts = _sum_subtrees(children, np.bincount(basins, ~noise.is_noise))
        island_counts = _sum_subtrees(children, _find_island_peaks(hierarchy, noise))
        k, has_islands = hierarchy.neighbor_count, island_counts[-1] > 0
        is_noise_node = _is_noise_group(counts, sizes, island_counts, k)
        attaches_noise = ~hierarchy.get_child_minimum(~is_noise_node)
        priorities = hierarchy.priorities * np.where(attaches_noise, _NOISE_PRIORITY_FACTOR, 1)
        state = {field.name: getattr(hierarchy, field.name) for field in fields(hierarchy)}
        state["priorities"] = priorities
        if has_islands:
            state["scores"] = _rescore_nodes(hierarchy, counts * ~is_noise_node, island_counts)
        return (_IslandHierarchy if has_islands else cls)(
            **state,
            source=hierarchy,
            is_between_islands=hierarchy.get_child_minimum(island_counts) > 0,
            attaches_noise=attaches_noise,
        )

    def select_best_merges(self, min_cluster_size: float | None) -> Mask:
        is_allowed = self.find_allowed_merges(min_cluster_size)
        is_cut = self.source.select_best_merges(min_cluster_size) & ~self.attaches_noise
        return is_cut | (self.is_between_islands & is_allowed)

    def find_eligible_merges(self, min_cluster_size: float | None) -> Mask:
        return super().find_eligible_merges(min_cluster_size) & ~self.attaches_noise


class _IslandHierarchy(DenoisedHierarchy):
    """With a background, moving subtrees between clusters could leave one with only noise."""

    _moves_subtrees = False


def remove_background(runtime: _core.Runtime, hierarchy: PeakHierarchy) -> PeakHierarchy:
    """Return the hierarchy of the default cut: `hierarchy` itself, unless it has a background."""
    if not has_background_cluster(runtime, hierarchy):
        return hierarchy
    return DenoisedHierarchy.from_noise(runtime, hierarchy, get_noise(runtime, hierarchy))


def has_background_cluster(runtime: _core.Runtime, hierarchy: PeakHierarchy) -> bool:
    """Return whether the automatic cut has a cluster of even density that is only background.

    The noise takes half as long as the fit, so two faster tests exclude most data first.
    """
    graph, peaks, k = hierarchy.decision_graph, hierarchy.peaks, hierarchy.neighbor_count
    edges = hierarchy.closest_basins.compress(~hierarchy.select_best_merges(None), axis=0)
    clusters = _core.label_components(runtime, edges, len(peaks))
    peak_counts = np.bincount(clusters)
    if len(peak_counts) == 1 or peak_counts.max() < _MIN_PEAK_COUNT:
        return False
    log_radii = -np.log(graph.density[peaks].clip(1e-300, 1e300))
    lowers, medians, uppers = compute_group_quantiles(log_radii, clusters, 0.05, 0.5, 0.95)
    is_sparse = lowers - lowers.min() > medians - lowers
    is_candidate = is_sparse & (uppers - medians < _MAX_EVEN_TAIL)
    is_candidate &= peak_counts >= _MIN_PEAK_COUNT
    if not is_candidate.any():
        return False
    labels = clusters[hierarchy.get_point_to_basin(runtime)]
    sources, neighbors = is_candidate[labels], graph.index.get_graph(runtime, k).to_arrays()[1]
    if np.count_nonzero(labels[neighbors[sources]] != labels[sources, None]) < k:
        return False
    noise = get_noise(runtime, hierarchy)
    island_counts = np.bincount(clusters, _find_island_peaks(hierarchy, noise))
    counts, sizes = np.bincount(labels, ~noise.is_noise), np.bincount(labels)
    return bool(island_counts.any() and _is_noise_group(counts, sizes, island_counts, k).any())


def _find_island_peaks(hierarchy: PeakHierarchy, noise: Noise) -> Floats:
    """Return 1 for the densest basin of each island, and 0 for the other basins."""
    islands = noise.islands[hierarchy.peaks]
    order = np.argsort(-hierarchy.decision_graph.density[hierarchy.peaks], kind="stable")
    order = order[islands[order] >= 0]
    is_island_peak = np.zeros(len(islands))
    is_island_peak[order[np.unique(islands[order], return_index=True)[1]]] = 1
    return is_island_peak


def _rescore_nodes(hierarchy: PeakHierarchy, counts: Floats, island_counts: Floats) -> Floats:
    """Return the score of the `counts` points of each node that are not noise."""
    children, divisors = hierarchy.children, counts.clip(1)
    # Attached noise lowers the regression's score, so a node takes that of its best subtree.
    matched_counts = np.nan_to_num(hierarchy.scores) * counts
    scores = _core.compute_subtree_maxima(children, matched_counts) / divisors
    # A whole island is a whole cluster, less what the likeliest border inside it would remove.
    borders = expit(hierarchy.evidence + load_cut_model().min_log_odds)
    losses = np.pad(borders * hierarchy.get_child_minimum(counts), (len(hierarchy.peaks), 0))
    purities = 1 - _core.compute_subtree_maxima(children, losses) / divisors
    nodes = np.append(children[hierarchy.get_child_minimum(island_counts) > 0], len(counts) - 1)
    is_cut = hierarchy.select_best_merges(None) & (hierarchy.get_child_minimum(counts) > 0)
    has_cut = _core.compute_subtree_maxima(
        children, np.pad(is_cut * 1.0, (len(hierarchy.peaks), 0))
    )
    nodes = nodes[(island_counts[nodes] == 1) & (has_cut[nodes] == 0)]
    scores[nodes] = np.maximum(scores[nodes], purities[nodes])
    return np.where(np.isnan(hierarchy.scores), np.nan, scores.clip(0, 1) * (counts > 0))


def _is_noise_group(
    counts: Floats | Integers, sizes: Floats | Integers, island_counts: Floats | Integers, k: int
) -> Mask:
    """Return the groups of `sizes` points in which the `counts` clustered points are too few."""
    is_fringe = (counts < _MAX_FRINGE_FRACTION * sizes) & (island_counts == 0)
    return is_fringe | ((counts <= k) & (2 * counts < sizes))


def _sum_subtrees(children: PointIndices, leaf_values: Floats | Integers) -> Floats:
    """Return the sum of `leaf_values` below each node, by pointer doubling."""
    sums: Floats = np.pad(leaf_values.astype(float), (0, len(children) + 1))
    # The extra last node is the ancestor of the root.
    ancestors = np.full(len(sums), len(sums) - 1)
    ancestors[children] = len(leaf_values) + np.arange(len(children))[:, None]
    while (ancestors < len(sums) - 1).any():
        sums = sums + np.bincount(ancestors, sums, len(sums))
        ancestors = ancestors[ancestors]
    return sums[:-1]
