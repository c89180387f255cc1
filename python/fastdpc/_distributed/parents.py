"""The decision graph of partitioned points, by the search that `search` describes."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers
from .lookup import INVALID_ID, PointIds, to_ids, to_points
from .partitioners import BoxPartitioner, Partitioner
from .points import PartitionedPoints, Space
from .search import create_outbox, list_routed_rows
from .tasks import (
    Mailbox,
    Parts,
    compute,
    concatenate_fields,
    exchange,
    map_parts,
    persist,
    persist_fields,
)


class PartitionedDecisionGraph(NamedTuple):
    density: Parts
    delta: Parts
    #: The id of each point's parent, or `INVALID_ID`.
    parent: Parts


def find_parents(
    points: PartitionedPoints, density: Parts, known: Parts | None
) -> PartitionedDecisionGraph:
    """Find δ and the parents. `known` has any results of `find_parents_in_graph`."""
    arguments, space = (points.numbers, points.indexes, density), points.space
    results = map_parts(
        _search_own_parents,
        *arguments,
        known or [None] * len(density),
        space=space,
        partitioner=points.partitioner,
    )
    outboxes, states = persist_fields(results, 2)
    inboxes, reply = exchange(outboxes)
    candidates = points.numbers, points.coordinates, density, inboxes
    constants = {"space": space, "partitioner": points.partitioner}
    inboxes = reply(map_parts(_find_parent_candidates, *candidates, **constants))
    results = map_parts(_merge_parents, *arguments, states, inboxes, space=space)
    delta, parents = persist_fields(results, 2)
    max_delta = max(compute(map_parts(_find_max_delta, delta, parents)))
    delta = persist(map_parts(_set_root_delta, delta, parents, max_delta=max_delta))
    return PartitionedDecisionGraph(density, delta, parents)


def _find_max_delta(delta: Floats, parents: PointIds) -> float:
    return float(delta.max(initial=0, where=parents != INVALID_ID))


def _set_root_delta(delta: Floats, parents: PointIds, max_delta: float) -> Floats:
    return np.where(parents == INVALID_ID, max_delta, delta)


def find_parents_in_graph(
    number: int,
    distances: Floats,
    neighbors: PointIndices,
    ghosts: PointIds,
    density: Floats,
    space: Space,
) -> tuple[Floats, PointIds]:
    """Return δ and the parents, or `INVALID_ID` where no neighbour is denser or a tie intervenes.

    `density` includes the ghosts.
    """
    ids = np.append(to_ids(number, np.arange(len(neighbors))), ghosts)
    return _core.find_denser_neighbors(space.create_runtime(), distances, neighbors, density, ids)


def _find_denser(
    index: NeighborIndex, density: Floats, points: PointIndices, space: Space
) -> tuple[Floats, PointIndices]:
    unique_points, inverse = np.unique(points, return_inverse=True)
    runtime = space.create_runtime()
    delta, parents = _core.find_nearest_denser(runtime, index.core, density, unique_points)
    return delta[inverse], parents[inverse]


def _find_denser_rows(
    coordinates: Floats, density: Floats, rows: Integers, space: Space
) -> tuple[Floats, Integers]:
    """Return δ and the parent row, or −1, of each of `rows` among distinct `coordinates`."""
    index = space.build_index(coordinates)
    point_to_row = index.get_representative_rows()
    delta, parents = _find_denser(
        index, density[point_to_row], index.get_row_to_point()[rows], space
    )
    return delta, np.where(parents == INVALID_INDEX, -1, point_to_row.take(parents, mode="clip"))


def _search_own_parents(
    number: int,
    index: NeighborIndex,
    density: Floats,
    known: tuple[Floats, PointIds] | None,
    space: Space,
    partitioner: Partitioner,
) -> tuple[Mailbox, tuple[Floats, PointIds, Integers]]:
    known = known or (np.empty(len(density)), np.full(len(density), INVALID_ID))
    delta, parent_ids = known[0].copy(), known[1].copy()
    points = np.flatnonzero(parent_ids == INVALID_ID).astype(np.uint32)
    delta[points], parents = _find_denser(index, density, points, space)
    parent_ids[points] = np.where(parents == INVALID_INDEX, INVALID_ID, to_ids(number, parents))
    coordinates = space.get_coordinates(index, points)
    routes = partitioner.route_queries(coordinates, delta[points], number)
    outbox = create_outbox(
        routes, coordinates, density[points], to_ids(number, points), delta[points]
    )
    return outbox, (delta, parent_ids, points[list_routed_rows(routes)])


def _find_parent_candidates(
    number: int,
    coordinates: Floats,
    density: Floats,
    inbox: Mailbox,
    space: Space,
    partitioner: Partitioner,
) -> Mailbox:
    """Answer queries with the coordinates, densities and ids of their parents here."""
    if not inbox:
        return {}
    *fields, radii = concatenate_fields(inbox.values())
    points = np.arange(len(density))
    if isinstance(partitioner, BoxPartitioner):
        # A point can be a parent only if some query reaches its depth and is not denser.
        order = np.argsort(radii)
        min_densities = np.minimum.accumulate(np.append(fields[1][order], np.inf)[::-1])[::-1]
        depths = partitioner.compute_depths(coordinates, number)
        points = np.flatnonzero(
            density >= min_densities[partitioner.to_euclidean(radii[order]).searchsorted(depths)]
        )
    own = coordinates[points], density[points], to_ids(number, points)
    fields = list(concatenate_fields([own, fields]))
    queries = np.arange(len(points), len(fields[1]))
    parents = _find_denser_rows(fields[0], fields[1], queries, space)[1]
    ends = np.cumsum([len(message[1]) for message in inbox.values()])
    parents_by_source = zip(inbox, np.split(parents, ends[:-1]), strict=True)
    routes = {source: np.unique(rows[rows >= 0]) for source, rows in parents_by_source}
    return create_outbox(routes, *fields)


def _merge_parents(
    number: int,
    index: NeighborIndex,
    density: Floats,
    state: tuple[Floats, PointIds, Integers],
    inbox: Mailbox,
    space: Space,
) -> tuple[Floats, PointIds]:
    delta, parent_ids, queries = state[0].copy(), state[1].copy(), state[2]
    if len(queries) == 0:
        return delta, parent_ids
    parents = parent_ids[queries]
    points = np.append(queries, to_points(parents[parents != INVALID_ID]))
    own = space.get_coordinates(index, points), density[points], to_ids(number, points)
    coordinates, density, ids = concatenate_fields([own, *inbox.values()])
    ids, rows = np.unique(ids, return_index=True)
    query_rows = np.searchsorted(ids, to_ids(number, queries))
    delta[queries], nearest = _find_denser_rows(coordinates[rows], density[rows], query_rows, space)
    parent_ids[queries] = np.where(nearest < 0, INVALID_ID, ids[nearest])
    return delta, parent_ids
