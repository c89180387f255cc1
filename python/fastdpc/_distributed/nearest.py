"""The nearest point of new rows, which `predict` and rows of weight 0 require."""

from typing import Any

import numpy as np

from .._utils.arrays import Floats
from .partitioners import Partitioner, Routes
from .points import PartitionedPoints, Space
from .search import create_outbox, find_candidates
from .tasks import Mailbox, Parts, concatenate_fields, map_parts, shuffle


def find_nearest(points: PartitionedPoints, queries: Parts, *values: Parts) -> Parts:
    """Return, lazily for each array of `queries`, the distances to the nearest points, and each of
    `values` at those."""
    constants = {"space": points.space, "partitioner": points.partitioner}

    def collect_candidates(outboxes: Parts) -> Parts:
        inboxes, reply = shuffle(outboxes, len(points.indexes))
        arguments = points.numbers, points.indexes, inboxes, *values
        return reply(map_parts(find_candidates, *arguments, space=points.space, k=1, is_new=True))

    homes = map_parts(_assign_queries, queries, partitioner=points.partitioner)
    first = collect_candidates(map_parts(_send_to_homes, queries, homes))
    second = collect_candidates(map_parts(_send_to_others, queries, homes, first, **constants))
    return map_parts(_select_nearest, queries, first, second, space=points.space)


def _assign_queries(queries: Floats, partitioner: Partitioner) -> Routes:
    return partitioner.assign_rows(queries)


def _send_to_homes(queries: Floats, homes: Routes) -> Mailbox:
    return create_outbox(homes, queries, np.full(len(queries), np.inf))


def _send_to_others(
    queries: Floats, homes: Routes, inbox: Mailbox, space: Space, partitioner: Partitioner
) -> Mailbox:
    if len(queries) == 0:
        return {}
    radii = _select_nearest(queries, inbox, space=space)[0]
    parts: dict[int, list[Any]] = {}
    for home, rows in homes.items():
        for target, selected in partitioner.route_queries(queries[rows], radii[rows], home).items():
            parts.setdefault(target, []).append(rows[selected])
    routes = {target: np.concatenate(rows) for target, rows in parts.items()}
    return create_outbox(routes, queries, radii)


def _select_nearest(queries: Floats, *inboxes: Mailbox, space: Space) -> tuple[Any, ...]:
    """Return an empty tuple if there are no queries."""
    if len(queries) == 0:
        return ()
    coordinates, _, *values = concatenate_fields(m for inbox in inboxes for m in inbox.values())
    candidates = space.build_index(coordinates)
    distances, nearest = candidates.find_nearest(space.create_runtime(), queries)
    rows = candidates.get_representative_rows(nearest)
    return distances, *(array[rows] for array in values)
