"""The classic assignment over partitioned points: each point takes its parent's label."""

import numpy as np

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._peaks.classic import find_long_edges, redirect_long_edges
from .._utils.arrays import Floats
from .lookup import INVALID_ID, PointIds, split_ids, take_values, to_ids, to_points
from .parents import PartitionedDecisionGraph
from .points import PartitionedPoints, Space
from .tasks import (
    Parts,
    compute,
    concatenate_fields,
    map_parts,
    persist,
    persist_fields,
)


def assign_labels(
    runtime: _core.Runtime,
    points: PartitionedPoints,
    graph: PartitionedDecisionGraph,
    center_ids: PointIds,
) -> Parts:
    """As `DecisionGraph.assign_labels`. The client follows the paths between partitions."""
    centers = split_ids(center_ids, len(graph.parent))
    arguments = points.numbers, points.indexes, graph.parent, centers
    point_to_root, roots = persist_fields(map_parts(_find_roots, *arguments, space=points.space), 2)
    roots = compute(roots)
    root_ids, parent_ids = concatenate_fields(roots)
    offsets = np.cumsum([0, *(len(ids) for ids, _ in roots)])
    ancestors = np.arange(len(root_ids))
    has_parent = (parent_ids != INVALID_ID) & ~np.isin(root_ids, center_ids)
    parent_ids = parent_ids[has_parent]
    ancestors[has_parent] = offsets[parent_ids >> 32] + take_values(parent_ids, point_to_root)[0]
    while (ancestors[ancestors] != ancestors).any():
        ancestors = ancestors[ancestors]
    labels = np.full(len(root_ids), INVALID_INDEX)
    labels[np.searchsorted(root_ids, center_ids)] = np.arange(len(center_ids))
    for root in np.flatnonzero(~has_parent & (labels == INVALID_INDEX)):
        labels[root] = _find_nearest_center(runtime, points, root_ids[root], center_ids)
    return persist(map_parts(np.take, np.split(labels[ancestors], offsets[1:-1]), point_to_root))


def replace_parents_across_gaps(
    graph: PartitionedDecisionGraph,
    distances: Parts,
    k: int,
    cut_labels: Parts,
    center_ids: PointIds,
) -> PartitionedDecisionGraph:
    """Apply `redirect_long_edges`, given at least `k` neighbour `distances`."""
    numbers = range(len(graph.parent))
    edges = map_parts(_find_long_edges, numbers, graph.delta, graph.parent, distances, k=k)
    ids, parent_ids = concatenate_fields(compute(edges))
    ids, new_ids = redirect_long_edges(
        ids, parent_ids, center_ids, lambda ids: take_values(ids, cut_labels)[0]
    )
    replacements = [(ids[mask], new_ids[mask]) for mask in (ids >> 32 == n for n in numbers)]
    return graph._replace(parent=persist(map_parts(_set_parents, graph.parent, replacements)))


def _find_long_edges(
    number: int, delta: Floats, parent_ids: PointIds, distances: Floats, k: int
) -> tuple[PointIds, PointIds]:
    points = find_long_edges(delta, distances[:, :k])
    return to_ids(number, points), parent_ids[points]


def _set_parents(parent_ids: PointIds, replacement: tuple[PointIds, PointIds]) -> PointIds:
    parent_ids = parent_ids.copy()
    parent_ids[to_points(replacement[0])] = replacement[1]
    return parent_ids


def _find_roots(
    number: int, index: NeighborIndex, parent_ids: PointIds, centers: PointIndices, space: Space
) -> tuple[PointIndices, tuple[PointIds, PointIds]]:
    """Return each point's root, where its path ends or leaves the partition, and the ids of the
    roots and of their parents."""
    is_inside = parent_ids >> 32 == number
    roots = np.union1d(np.flatnonzero(~is_inside), centers).astype(np.uint32)
    parents = np.where(is_inside, to_points(parent_ids), INVALID_INDEX)
    labels = _core.label_by_parents(space.create_runtime(), index.core, parents, roots)
    return labels, (to_ids(number, roots), parent_ids[roots])


def _find_nearest_center(
    runtime: _core.Runtime, points: PartitionedPoints, point_id: int, center_ids: PointIds
) -> int:
    """Return the label of the densest point where that is no centre."""
    selections = split_ids(np.append(center_ids, point_id), len(points.indexes))
    index, ids = points.gather(selections)
    query = np.flatnonzero(ids == point_id).astype(np.uint32)
    nearest = index.find_knn_of_points(runtime, query, 1)[1][0, 0]
    return int(np.flatnonzero(center_ids == ids[nearest])[0])
