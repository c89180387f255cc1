"""Neighbour searches across partitions.

A query is searched in its own partition first, and then in those that its radius reaches. These
return their candidates, among which one more search resolves ties as a single index would.
"""

from typing import Any

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers
from .lookup import INVALID_ID, PointIds, to_ids, to_points
from .partitioners import RADIUS_MARGIN, Partitioner, Routes
from .points import PartitionedPoints, Space
from .tasks import Mailbox, Parts, concatenate_fields, exchange, map_parts, persist_fields


def create_outbox(routes: Routes, *fields: Any) -> Mailbox:
    return {target: tuple(field[rows] for field in fields) for target, rows in routes.items()}


def list_routed_rows(routes: Routes) -> Integers:
    return np.unique(np.concatenate([np.empty(0, int), *routes.values()]))


def find_neighbors(points: PartitionedPoints, k: int) -> list[Parts]:
    """Return the distances to each point's `k` nearest points, those points, and the ghosts' ids.

    A partition with m points refers to its ghost i as point m + i.
    """
    search, answer, merge = (
        (_search_own_points, find_candidates, _merge_candidates)
        if points.is_exact
        else (_copy_to_overlaps, _search_with_copies, _merge_lists)
    )
    arguments, constants = (points.numbers, points.indexes), {"space": points.space, "k": k}
    results = map_parts(
        search, *arguments, points.coordinates, partitioner=points.partitioner, **constants
    )
    outboxes, states = persist_fields(results, 2)
    inboxes, reply = exchange(outboxes)
    inboxes = reply(map_parts(answer, *arguments, inboxes, **constants))
    return persist_fields(map_parts(merge, *arguments, states, inboxes, **constants), 3)


def _search_own_points(
    number: int,
    index: NeighborIndex,
    coordinates: Floats,
    partitioner: Partitioner,
    space: Space,
    k: int,
) -> tuple[Mailbox, tuple[Floats, PointIndices, Integers]]:
    graph = _core.Graph(space.create_runtime(), index.core, min(k, index.n_points - 1))
    distances, neighbors = graph.to_arrays()
    del graph
    radii = distances[:, -1].copy() if index.n_points > k else np.full(index.n_points, np.inf)
    routes = partitioner.route_queries(coordinates, radii, number)
    queries = list_routed_rows(routes)
    return create_outbox(routes, coordinates, radii), (distances, neighbors, queries)


def find_candidates(
    number: int,
    index: NeighborIndex,
    inbox: Mailbox,
    *values: Any,
    space: Space,
    k: int,
    is_new: bool = False,
) -> Mailbox:
    """Answer queries and their radii with the coordinates, ids and `values` of the candidates.

    `is_new` is for queries that are not points, which `NeighborIndex.find_knn` moves if far away.
    """
    outbox = {}
    for source, (queries, radii) in inbox.items():
        runtime = space.create_runtime()
        if is_new:
            distances, neighbors = index.find_knn(runtime, queries, k)
        else:
            distances, neighbors = _core.find_knn_of_queries(runtime, index.core, queries, k)
        points = np.unique(neighbors[distances <= RADIUS_MARGIN * radii[:, None]])
        fields = (array[points] for array in values)
        outbox[source] = space.get_coordinates(index, points), to_ids(number, points), *fields
    return outbox


def _merge_candidates(
    number: int,
    index: NeighborIndex,
    state: tuple[Floats, PointIndices, Integers],
    inbox: Mailbox,
    space: Space,
    k: int,
) -> tuple[Floats, PointIndices, PointIds]:
    distances, neighbors, queries = state
    if len(queries) == 0:
        return distances, neighbors, np.empty(0, np.int64)
    points = np.union1d(queries, neighbors[queries])
    own_candidates = space.get_coordinates(index, points), to_ids(number, points)
    coordinates, ids = concatenate_fields([own_candidates, *inbox.values()])
    candidates = space.build_index(coordinates)
    query_points = candidates.get_row_to_point()[np.searchsorted(points, queries)]
    new_distances, nearest = candidates.find_knn_of_points(space.create_runtime(), query_points, k)
    nearest_ids = ids[candidates.get_representative_rows()][nearest]
    if index.n_points > k:
        distances, neighbors = distances.copy(), neighbors.copy()
    else:  # The lists are too short, and every one is replaced.
        distances, neighbors = np.empty((len(queries), k)), np.empty((len(queries), k), np.uint32)
    distances[queries] = new_distances
    neighbors[queries], ghosts = localize_ids(nearest_ids, number, index.n_points)
    return distances, neighbors, ghosts


def localize_ids(
    ids: PointIds, number: int, own_count: int, ghosts: PointIds | None = None
) -> tuple[PointIndices, PointIds]:
    """Return `ids` as points of partition `number`, and its `ghosts` with any new ones appended."""
    ghosts = np.empty(0, np.int64) if ghosts is None else ghosts
    points, is_ghost = to_points(ids), ids >> 32 != number
    ghosts = np.append(ghosts, np.setdiff1d(ids[is_ghost], ghosts))
    order = np.argsort(ghosts)
    points[is_ghost] = own_count + order[np.searchsorted(ghosts, ids[is_ghost], sorter=order)]
    return points, ghosts


def _copy_to_overlaps(
    number: int,
    index: NeighborIndex,
    coordinates: Floats,
    partitioner: Partitioner,
    space: Space,
    k: int,
) -> tuple[Mailbox, None]:
    points = np.arange(index.n_points)
    routes = partitioner.route_queries(coordinates, np.zeros(len(points)), number)
    return create_outbox({number: points[:0], **routes}, coordinates, to_ids(number, points)), None


def _search_with_copies(
    number: int, index: NeighborIndex, inbox: Mailbox, space: Space, k: int
) -> Mailbox:
    """Return to each source its points, with their neighbours among the own and copied points."""
    inbox = inbox | {
        number: (space.get_coordinates(index), to_ids(number, np.arange(index.n_points)))
    }
    coordinates, ids = concatenate_fields(inbox.values())
    union = space.build_index(coordinates)
    del coordinates
    distances, neighbors = union.get_graph(space.create_runtime(), k).to_arrays()
    neighbor_ids = ids[union.get_representative_rows()][neighbors]
    ends = np.cumsum([len(message[1]) for message in inbox.values()])
    return {
        source: (to_points(message[1]), distances[points], neighbor_ids[points])
        for (source, message), points in zip(
            inbox.items(), np.split(union.get_row_to_point(), ends[:-1]), strict=True
        )
    }


def _merge_lists(
    number: int, index: NeighborIndex, _: None, inbox: Mailbox, space: Space, k: int
) -> tuple[Floats, PointIndices, PointIds]:
    overlap = np.bincount(np.concatenate([message[0] for message in inbox.values()])).max()
    shape: tuple[int, ...] = index.n_points, overlap, k
    distances, ids = np.full(shape, np.inf), np.full(shape, INVALID_ID)
    list_counts = np.zeros(index.n_points, int)
    for points, new_distances, new_ids in inbox.values():
        slots = points, list_counts[points], slice(new_ids.shape[1])
        distances[slots], ids[slots] = new_distances, new_ids
        list_counts[points] += 1
    distances, ids = distances.reshape(len(ids), -1), ids.reshape(len(ids), -1)
    order = np.argsort(ids, axis=1)
    distances, ids = np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)
    distances[:, 1:][ids[:, 1:] == ids[:, :-1]] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    distances, ids = np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)
    if np.isinf(distances).any():
        raise ValueError(f"{k} neighbours exceed the size of a partition. Lower n_neighbors.")
    return distances, *localize_ids(ids, number, index.n_points)
