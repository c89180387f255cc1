"""The densities of `DPC` over partitioned points, and their decision graphs."""

import math
from typing import Any

import numpy as np

from .. import _core
from .._index import NeighborIndex
from .._peaks.cutoff import compute_density
from .._utils.arrays import Floats
from .graph import PartitionedGraph
from .parents import PartitionedDecisionGraph, find_parents, find_parents_in_graph
from .partitioners import Partitioner
from .points import PartitionedPoints, Space
from .search import create_outbox
from .tasks import (
    Mailbox,
    Parts,
    compute_median,
    concatenate_fields,
    exchange,
    map_parts,
    persist,
    select_field,
)

#: A cutoff may give a partition about this many ghosts at most.
_MAX_GHOST_COUNT = 4_000_000


def build_cutoff_graph(
    points: PartitionedPoints, graph: PartitionedGraph | None, kind: str, cutoff: float
) -> PartitionedDecisionGraph:
    """Return the decision graph of a density of `CUTOFF_KERNELS`. `graph` speeds up δ."""
    radius = cutoff * (_core.GAUSSIAN_RADIUS_FACTOR if kind == "gaussian" else 1)
    _check_ghost_count(points, radius, cutoff)
    arguments, space = (points.indexes, points.weights), points.space
    constants: dict[str, Any] = {
        "space": space,
        "partitioner": points.partitioner,
        "radius": radius,
    }
    inboxes = exchange(persist(map_parts(_send_ghosts, points.numbers, *arguments, **constants)))[0]
    constants = {"space": space, "kind": kind, "cutoff": cutoff}
    density = persist(map_parts(_compute_cutoff_density, *arguments, inboxes, **constants))
    return _find_parents(points, graph, density)


def _check_ghost_count(points: PartitionedPoints, radius: float, cutoff: float) -> None:
    sample, partitioner = points.summary.sample.coordinates, points.partitioner
    counts = np.zeros(partitioner.count)
    for home, rows in partitioner.assign_rows(sample).items():
        routes = partitioner.route_queries(sample[rows], np.full(len(rows), radius), home)
        counts[list(routes)] += [len(rows) for rows in routes.values()]
    if (max_count := counts.max() * points.n_points / len(sample)) > _MAX_GHOST_COUNT:
        raise ValueError(
            f"A cutoff of {cutoff:g} would send about {max_count:,.0f} rows to one worker, and the "
            f"limit is {_MAX_GHOST_COUNT:,}. Lower the cutoff, or set density='knn'."
        )


def _send_ghosts(
    number: int,
    index: NeighborIndex,
    weights: Floats,
    space: Space,
    partitioner: Partitioner,
    radius: float,
) -> Mailbox:
    coordinates = space.get_coordinates(index)
    routes = partitioner.route_queries(coordinates, np.full(len(weights), radius), number)
    return create_outbox(routes, coordinates, weights)


def _compute_cutoff_density(
    index: NeighborIndex, weights: Floats, inbox: Mailbox, space: Space, kind: str, cutoff: float
) -> Floats:
    own = space.get_coordinates(index), weights.astype(np.float64)
    coordinates, all_weights = concatenate_fields([own, *inbox.values()])
    union = space.build_index(coordinates, None if (all_weights == 1).all() else all_weights)
    density = compute_density(space.create_runtime(), union, kind, cutoff)
    return density[union.get_row_to_point()[: len(weights)]]


def build_knn_graph(
    graph: PartitionedGraph, k: int, counts_duplicates: bool
) -> PartitionedDecisionGraph:
    """Return the decision graph of the density over `k` neighbours."""
    exponent = math.frexp(graph.scale.median_radius)[1] * (2 if graph.scale.is_squared else 1)
    # A power of two does not change the result, and keeps the squares within range.
    constants: dict[str, Any] = {
        "factor": math.ldexp(1, -exponent),
        "counts_duplicates": counts_duplicates,
    }
    means = persist(graph.map_graphs(_compute_mean_squares, graph.points.weights, k=k, **constants))
    constants = {"space": graph.points.space, "median": compute_median(means)}
    return _find_parents(
        graph.points, graph, persist(map_parts(_convert_means, means, **constants))
    )


def _compute_mean_squares(
    runtime: _core.Runtime,
    graph: _core.LocalGraph,
    weights: Floats,
    factor: float,
    counts_duplicates: bool,
) -> Floats:
    return graph.compute_mean_squares(runtime, factor, counts_duplicates)[: len(weights)]


def _convert_means(means: Floats, space: Space, median: float) -> Floats:
    return _core.convert_mean_squares(space.create_runtime(), means, median)


def _find_parents(
    points: PartitionedPoints, graph: PartitionedGraph | None, density: Parts
) -> PartitionedDecisionGraph:
    if graph is None:
        return find_parents(points, density, None)
    extended = select_field(graph.append_ghosts(density), 0)
    arguments = points.numbers, graph.distances, graph.neighbors, graph.ghosts, extended
    return find_parents(
        points, density, map_parts(find_parents_in_graph, *arguments, space=points.space)
    )
