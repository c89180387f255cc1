"""AutoDPC's hierarchy of density peaks, and the rule that cuts it into clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers, Mask, as_aligned_array
from .._utils.pickle_migration import State
from .._utils.runtime import create_runtime
from .decision_graph import DecisionGraph
from .resolution import choose_resolution

#: Data of at most this many points has no measurable shape.
_SMALL_DATA_MAX_POINTS = 16
#: In such data, a point of this weight can be a cluster.
_MIN_DUPLICATE_COUNT = 10
#: A node of the best partition is a fragment below this fraction of its mean score, or this size.
_MIN_SCORE_FRACTION, _MIN_SIZE = 0.35, 4

_STORED_FIELDS = (
    *("children", "closest_basins", "sizes", "weights"),
    *("evidence", "priorities", "scores", "values"),
)


class CutArrays(NamedTuple):
    """The description of a cut that `_core.label_by_cut` takes."""

    basins: _core.BasinGraph
    #: The pairs of basins that stay merged.
    closest_basins: PointIndices
    #: Points that are not peaks, but each start a cluster.
    extra_centers: PointIndices
    min_weight: float
    #: The tree whose subtrees may move between clusters, if any.
    children: PointIndices | None
    sizes: PointIndices
    weights: Floats


@dataclass(frozen=True)
class PeakHierarchy:
    """A binary tree of basins. Its nodes are the basins, then the merges in bottom-up order."""

    decision_graph: DecisionGraph
    #: The k of the neighbour graph.
    neighbor_count: int
    #: Shape (n_basins,): the densest point of each basin.
    peaks: PointIndices
    #: Shape (n_merges, 2): the smaller and the larger node of each merge, and their nearest basins.
    children: PointIndices
    closest_basins: PointIndices
    #: Shape (n_nodes,): the number of points in each node, and their weight.
    sizes: PointIndices
    weights: Floats
    #: Shape (n_merges,): the log odds of a border less the minimum for a cut, or +∞ if it is
    #: certain, and the positive priority with which each merge is cut for a given count.
    evidence: Floats
    priorities: Floats
    #: Shape (n_nodes,): each node's score as a cluster, or NaN if it is no child of a tested merge.
    scores: Floats
    #: Shape (n_nodes,): what each node adds to the objective of a partition, or −∞.
    values: Floats

    _moves_subtrees: ClassVar[bool] = True

    @classmethod
    def from_state(cls, decision_graph: DecisionGraph, state: State) -> "PeakHierarchy":
        """Invert `to_state`."""
        peaks = decision_graph.index.get_row_to_point()[state["peak_rows"]]
        if "row_to_leaf" in state:
            index = decision_graph.index
            index.get_or_compute(
                "stored_leaves", lambda: state["row_to_leaf"][index.get_representative_rows()]
            )
        arrays = (as_aligned_array(state[name]) for name in _STORED_FIELDS)
        return cls(decision_graph, state["neighbor_count"], peaks, *arrays)

    def to_state(self) -> State:
        """Return the stored form, which refers to rows and not to points."""
        arrays = {name: getattr(self, name) for name in _STORED_FIELDS}
        index = self.decision_graph.index
        if choose_resolution(index.n_points).max_leaf_size:
            point_to_basin = self.get_point_to_basin(create_runtime())
            arrays["row_to_leaf"] = point_to_basin[index.get_row_to_point()]
        return {"neighbor_count": self.neighbor_count, "peak_rows": self.get_peak_rows(), **arrays}

    def get_peak_rows(self) -> Integers:
        return self.decision_graph.index.get_representative_rows(self.peaks)

    def get_point_to_basin(self, runtime: _core.Runtime) -> PointIndices:
        index = self.decision_graph.index
        if basins := index.get_cached(("basins", self.neighbor_count)):
            return basins.get_point_to_basin()
        # Unlike leaves, basins follow from the parents, and so they are not stored.
        return index.get_or_compute(
            "stored_leaves", lambda: self.decision_graph.assign_labels(runtime, self.peaks)
        )

    def get_basin_parents(self, runtime: _core.Runtime) -> PointIndices:
        """Return each point's parent if that is in its basin, and otherwise the basin's peak."""
        basins, parent = self.get_point_to_basin(runtime), self.decision_graph.parent
        is_inside = (basins.take(parent, mode="clip") == basins) & (parent != INVALID_INDEX)
        return np.where(is_inside, parent, self.peaks[basins])

    def cut(
        self,
        runtime: _core.Runtime,
        n_clusters: int | None = None,
        min_cluster_size: float | None = None,
    ) -> tuple[PointIndices, PointIndices]:
        """Return the centres in descending γ, and the label of each point.

        Parameters
        ----------
        n_clusters : int, optional
            By default, the partition of highest score decides.
        min_cluster_size : float, optional
            The minimum weight of a cluster.
        """
        index = self.decision_graph.index
        arrays = self.describe_cut(runtime, n_clusters, min_cluster_size)
        graph = index.get_graph(runtime, self.neighbor_count)
        return _core.label_by_cut(runtime, index.core, graph.core, self.decision_graph, arrays)

    def describe_cut(
        self, runtime: _core.Runtime, n_clusters: int | None, min_cluster_size: float | None
    ) -> CutArrays:
        index, k = self.decision_graph.index, self.neighbor_count
        if n_clusters is not None:
            is_cut = self.select_top_merges(n_clusters, min_cluster_size)
        else:
            is_cut = self.select_best_merges(min_cluster_size)
            if _has_only_duplicate_groups(index, min_cluster_size):
                n_clusters, is_cut = index.n_points, np.ones_like(is_cut)
        return CutArrays(
            index.get_or_compute(("basins", k), lambda: self._rebuild_basins(runtime)),
            self.closest_basins.compress(~is_cut, axis=0),
            self._select_extra_centers(runtime, int(n_clusters or 0)),
            min_cluster_size or 0,
            self.children if self._moves_subtrees else None,
            self.sizes,
            self.weights,
        )

    def _rebuild_basins(self, runtime: _core.Runtime) -> _core.BasinGraph:
        index, density = self.decision_graph.index, self.decision_graph.density
        graph = index.get_graph(runtime, self.neighbor_count)
        basins = self.peaks, self.get_point_to_basin(runtime)
        sampling = choose_resolution(index.n_points).sampling
        return _core.BasinGraph(
            runtime, index.core, graph.core, graph.is_squared, density, *basins, sampling
        )

    def rank_merges(self, min_cluster_size: float | None) -> tuple[Integers, Floats]:
        """Return the merges in the order in which they are cut, and their descending heights.

        The merges of the best partition are first, and those with a child below `min_cluster_size`
        are last.
        """
        is_best = self.select_best_merges(min_cluster_size)
        is_allowed = self.find_allowed_merges(min_cluster_size)
        heights = self.priorities.copy()
        heights[is_allowed] += heights[~is_allowed].max(initial=0)
        heights[is_best] += heights[~is_best].max(initial=0)
        merges = np.lexsort((heights, is_allowed, is_best))[::-1]
        return merges, heights[merges]

    def to_linkage(
        self, runtime: _core.Runtime, min_cluster_size: float | None, *, over_rows: bool
    ) -> Floats:
        """Return a SciPy linkage matrix whose leaves are all rows, or else the peaks."""
        merges, heights = self.rank_merges(min_cluster_size)
        edges, heights = self.closest_basins[merges[::-1]], heights[::-1].copy()
        if over_rows:
            forest = replace(self.decision_graph, parent=self.get_basin_parents(runtime))
            peak_rows, parent = self.get_peak_rows(), forest.to_rows(runtime)[2]
            parent_edges = np.column_stack([np.arange(len(parent)), parent])
            parent_edges = np.delete(parent_edges, peak_rows, axis=0)
            edges = np.concatenate([parent_edges, peak_rows[edges]]).astype(np.uint32)
            heights = np.pad(heights, (len(parent_edges), 0))
        return _core.build_linkage(runtime, edges, heights)

    def select_best_merges(self, min_cluster_size: float | None) -> Mask:
        """Return the mask of the merges that are cut if `n_clusters` is None."""
        if not min_cluster_size:
            return self._default_best_merges
        return self._remove_fragments(self._compute_margins(min_cluster_size) > 0, min_cluster_size)

    @cached_property
    def margins(self) -> Floats:
        """The result of `_compute_margins` without a minimum size."""
        return self._compute_margins(None)

    @cached_property
    def _default_best_merges(self) -> Mask:
        return self._remove_fragments(self.margins > 0, None)

    def _compute_margins(self, min_cluster_size: float | None) -> Floats:
        """Return how much each merge's cut adds to the maximum total value of a partition."""
        values = np.where(self.weights < (min_cluster_size or 0), 0, self.values)
        # The smaller child of a merge that is not tested is no cluster.
        smaller = self.children[:, 0]
        values[smaller[np.isnan(self.scores[smaller])]] = 0
        return _core.compute_split_margins(self.children, values)

    def _remove_fragments(self, is_split: Mask, min_cluster_size: float | None) -> Mask:
        """Return the merges of `is_split` with a cluster on each side, and the certain ones."""
        is_cluster = np.zeros(len(self.sizes), bool)
        is_cluster[self.children[is_split]] = True
        is_cluster[len(self.peaks) :] &= ~is_split
        mean_score = np.nansum(self.scores[is_cluster] * self.sizes[is_cluster]) / self.sizes[-1]
        is_cluster &= (self.scores >= _MIN_SCORE_FRACTION * mean_score) & (self.sizes >= _MIN_SIZE)
        has_cluster = _core.compute_subtree_maxima(self.children, is_cluster.astype(float))
        # A side that has only fragments stays with the basin that it is closest to.
        is_split &= (self.get_child_minimum(has_cluster) > 0) & (self.evidence > 0)
        return self.find_eligible_merges(min_cluster_size) & (is_split | np.isinf(self.evidence))

    def select_top_merges(self, n_clusters: int, min_cluster_size: float | None) -> Mask:
        """Return the mask of the first ``n_clusters - 1`` merges of `rank_merges`."""
        weights = self.decision_graph.index.get_weights()
        # If every point reaches `min_cluster_size` by itself, so does every cluster of any cut.
        if min_cluster_size and min_cluster_size > (1 if weights is None else weights.min()):
            max_clusters = 1 + self.find_allowed_merges(min_cluster_size).sum()
            if n_clusters > max_clusters:
                raise ValueError(
                    f"n_clusters={n_clusters} exceeds the maximum of {max_clusters} clusters for "
                    f"min_cluster_size={min_cluster_size}."
                )
        is_cut = np.zeros(len(self.children), dtype=bool)
        is_cut[self.rank_merges(min_cluster_size)[0][: n_clusters - 1]] = True
        return is_cut

    def _select_extra_centers(self, runtime: _core.Runtime, n_clusters: int) -> PointIndices:
        """Return the non-peak points of highest γ that complete the peaks to `n_clusters`."""
        if n_clusters <= len(self.peaks):
            return np.empty(0, np.uint32)
        candidates = self.decision_graph.select_top_gamma(runtime, n_clusters)
        return candidates[~np.isin(candidates, self.peaks)][: n_clusters - len(self.peaks)]

    def find_allowed_merges(self, min_cluster_size: float | None) -> Mask:
        """Return the mask of the merges whose children both weigh at least `min_cluster_size`."""
        return self.get_child_minimum(self.weights) >= (min_cluster_size or 0)

    def find_eligible_merges(self, min_cluster_size: float | None) -> Mask:
        """Return the mask of the allowed merges that are tested."""
        is_tested = ~np.isnan(self.scores[self.children[:, 0]])
        return is_tested & self.find_allowed_merges(min_cluster_size)

    def get_child_minimum(self, node_values: NDArray[Any]) -> NDArray[Any]:
        """Return, for each merge, the minimum of `node_values` over its two children."""
        return np.minimum(*node_values[self.children.T])


def _has_only_duplicate_groups(index: NeighborIndex, min_cluster_size: float | None) -> bool:
    """Return whether there are few points and all are heavy, unlike in a rounded blob's tail."""
    if index.n_points > _SMALL_DATA_MAX_POINTS or (weights := index.get_weights()) is None:
        return False
    min_weight = max(_MIN_DUPLICATE_COUNT, weights.max() / _MIN_DUPLICATE_COUNT)
    return bool(weights.min() >= max(min_weight, min_cluster_size or 0))
