"""AutoDPC's hierarchy over partitioned points, and the labels of its cuts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._peaks.build import score_hierarchy, unpack_tree
from .._peaks.decision_graph import DecisionGraph
from .._peaks.denoised_hierarchy import remove_background
from .._peaks.hierarchy import PeakHierarchy
from .._peaks.resolution import Sampling, choose_resolution
from .._peaks.scoring import load_cut_model
from .._utils.arrays import Floats, Mask
from .graph import PartitionedGraph
from .leaves import Leaves, contract_points
from .lookup import INVALID_ID, PointIds, split_ids, take_values
from .parents import PartitionedDecisionGraph, find_parents, find_parents_in_graph
from .points import Space
from .tasks import Parts, compute, map_parts, persist, persist_fields

#: With pivot partitions, the sampling stride leaves about this many coordinates at most.
_MAX_SAMPLE_VALUES = 2**25


class Cut(NamedTuple):
    #: In descending γ.
    center_ids: PointIds
    labels: Parts
    #: The labels of the points of the index of the `PeakHierarchy`.
    gathered_labels: PointIndices


@dataclass(frozen=True)
class PartitionedHierarchy:
    graph: PartitionedGraph
    decision_graph: PartitionedDecisionGraph
    point_to_leaf: Parts
    #: The hierarchy on the client. Its index has only the peaks and the samples, with these ids.
    tree: PeakHierarchy
    ids: PointIds

    @classmethod
    def build(
        cls, runtime: _core.Runtime, graph: PartitionedGraph, report_stage: Callable[[str], None]
    ) -> "PartitionedHierarchy":
        points = graph.points
        max_leaf_size, sampling = choose_resolution(points.n_points)
        if not points.is_exact:
            stride = points.n_points * points.feature_count // _MAX_SAMPLE_VALUES
            sampling = sampling._replace(stride=max(stride, sampling.stride))
        report_stage("Nearest denser rows")
        arguments = points.numbers, graph.distances, graph.neighbors, graph.ghosts
        density, log_radii, keys, known_parents = persist_fields(
            graph.map_graphs(_measure_points, *arguments, space=points.space), 4
        )
        decision_graph = find_parents(points, density, known_parents)
        del known_parents
        report_stage("Leaves")
        leaves = contract_points(runtime, graph, density, log_radii, max_leaf_size)
        del log_radii
        report_stage("Hierarchy")
        tree, ids = _build_tree(runtime, graph, decision_graph, leaves, keys, sampling)
        tree = remove_background(runtime, tree)
        return cls(graph, decision_graph, leaves.point_to_leaf, tree, ids)

    def cut(
        self, runtime: _core.Runtime, n_clusters: int | None, min_cluster_size: float | None
    ) -> Cut:
        """As `PeakHierarchy.cut`."""
        tree, points = self.tree, self.graph.points
        if (n_clusters or 0) > len(tree.peaks):
            raise ValueError(
                f"n_clusters={n_clusters} is more than the {len(tree.peaks)} leaves of the "
                "hierarchy, which is the maximum for a Dask collection of several partitions."
            )
        index, density = tree.decision_graph.index, tree.decision_graph.density
        arrays = tree.describe_cut(runtime, n_clusters, min_cluster_size)
        centers, gathered = _core.label_by_cut(
            runtime, index.core, None, tree.decision_graph, arrays
        )
        labels = persist(map_parts(_label_leaves, self.point_to_leaf, labels=gathered[tree.peaks]))
        if len(centers) == 1:
            return Cut(self.ids[centers], labels, gathered)

        constrain = partial(self._constrain_labels, self.ids[centers], arrays.min_weight)
        round_count, factors, min_fraction = _core.plan_votes(arrays, gathered)
        initial_labels = labels
        for _ in range(round_count):
            voters = self.graph.append_ghosts(labels)
            voted = self.graph.map_graphs(_vote, voters, factors=factors)
            labels = constrain(initial_labels, voted, min_fraction)
        [gathered] = take_values(self.ids, labels)
        if mixture := _core.fit_mixture(runtime, index.core, density, arrays, gathered):
            constants = {"space": points.space, "mixture": mixture}
            assigned = map_parts(_label_by_mixture, points.indexes, labels, **constants)
            labels = constrain(labels, assigned, 0)
            [gathered] = take_values(self.ids, labels)
        return Cut(self.ids[centers], labels, gathered)

    def _constrain_labels(
        self,
        center_ids: PointIds,
        min_weight: float,
        labels: Parts,
        proposed: Parts,
        min_fraction: float,
    ) -> Parts:
        """Keep the `labels` of the centres, and of clusters that would retain too little weight."""
        centers = split_ids(center_ids, len(labels))
        proposed = persist(map_parts(_restore_centers, labels, proposed, centers))
        if not min_weight and not min_fraction:
            return proposed
        arguments = labels, proposed, self.graph.points.weights
        weights = compute(
            map_parts(_sum_lost_and_retained_weights, *arguments, count=len(center_ids))
        )
        lost, retained = np.sum(weights, axis=0)
        is_light = retained < np.maximum(min_weight, min_fraction * (lost + retained))
        return persist(map_parts(_restore_clusters, labels, proposed, is_restored=is_light))


def _measure_points(
    runtime: _core.Runtime,
    graph: _core.LocalGraph,
    number: int,
    distances: Floats,
    neighbors: PointIndices,
    ghosts: PointIds,
    space: Space,
) -> tuple[Any, ...]:
    values = graph.measure_points(runtime)
    parents = find_parents_in_graph(number, distances, neighbors, ghosts, values[0], space)
    return *(array[: len(distances)] for array in values), parents


def _build_tree(
    runtime: _core.Runtime,
    graph: PartitionedGraph,
    decision_graph: PartitionedDecisionGraph,
    leaves: Leaves,
    keys: Parts,
    sampling: Sampling,
) -> tuple[PeakHierarchy, PointIds]:
    points, point_to_leaf = graph.points, leaves.point_to_leaf
    own_peaks = split_ids(leaves.peak_ids, len(keys))
    arguments = decision_graph.density, points.tie_keys, point_to_leaf, keys, own_peaks
    constants = {"space": points.space, "sizes": leaves.sizes, "sampling": sampling}
    selections = map_parts(_select_samples, *arguments, **constants)
    index, ids, *fields = points.gather(selections, *decision_graph, point_to_leaf, keys)
    density, delta, parent_ids, sample_to_leaf, sample_keys = fields

    order = np.argsort(ids)
    peaks = order[np.searchsorted(ids, leaves.peak_ids, sorter=order)].astype(np.uint32)
    # Only the leaf of a peak's parent matters, so that leaf's peak takes its place.
    parents, children = np.full(len(ids), INVALID_INDEX), peaks[parent_ids[peaks] != INVALID_ID]
    parents[children] = peaks[take_values(parent_ids[children], point_to_leaf)[0]]
    gathered = DecisionGraph(index, density, delta, parents)
    samples = peaks, sample_to_leaf, sample_keys, sampling
    arrays = _core.build_tree_of_leaves(
        runtime, index.core, gathered, ([leaves.nodes], [leaves.links]), *samples, graph.scale
    )
    tree, tests = unpack_tree(gathered, graph.scale.k, arrays)
    return score_hierarchy(runtime, tree, tests, load_cut_model()), ids


def _select_samples(
    density: Floats,
    tie_keys: Floats,
    point_to_leaf: PointIndices,
    keys: Floats,
    peaks: PointIndices,
    space: Space,
    sizes: PointIndices,
    sampling: Sampling,
) -> PointIndices:
    runtime, order = space.create_runtime(), (density, tie_keys)
    return np.union1d(
        peaks, _core.select_samples(runtime, order, point_to_leaf, keys, sizes, sampling)
    )


def _label_leaves(point_to_leaf: PointIndices, labels: PointIndices) -> PointIndices:
    return labels[point_to_leaf]


def _vote(
    runtime: _core.Runtime,
    graph: _core.LocalGraph,
    labels: tuple[PointIndices],
    factors: list[float],
) -> PointIndices:
    return graph.vote(runtime, *labels, factors)


def _label_by_mixture(
    index: NeighborIndex, labels: PointIndices, space: Space, mixture: tuple[Any, ...]
) -> PointIndices:
    return _core.label_by_mixture(space.create_runtime(), index.core, mixture, labels)


def _restore_centers(
    labels: PointIndices, proposed: PointIndices, centers: PointIndices
) -> PointIndices:
    """`proposed` may also have labels for the ghosts, which are dropped."""
    proposed = proposed[: len(labels)].copy()
    proposed[centers] = labels[centers]
    return proposed


def _sum_lost_and_retained_weights(
    labels: PointIndices, proposed: PointIndices, weights: Floats, count: int
) -> Any:
    return [
        np.bincount(labels, weights * mask, count)
        for mask in (labels != proposed, labels == proposed)
    ]


def _restore_clusters(
    labels: PointIndices, proposed: PointIndices, is_restored: Mask
) -> PointIndices:
    return np.where(is_restored[labels], labels, proposed)
