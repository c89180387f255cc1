"""Identifiers of points across partitions, and the retrieval of their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._index import PointIndices
from .tasks import (
    Mailbox,
    Parts,
    Reply,
    compute,
    concatenate_fields,
    exchange,
    map_parts,
    persist,
    persist_fields,
)

#: The number of the partition times 2³², plus the index of the point in it.
PointIds = NDArray[np.int64]
#: The parent of the densest point.
INVALID_ID = -1


def to_ids(partition: int, points: NDArray[np.integer]) -> PointIds:
    return points.astype(np.int64) + (partition << 32)


def to_points(ids: PointIds) -> PointIndices:
    return ids.astype(np.uint32)


def group_ids(ids: PointIds, default_partition: int) -> tuple[Mailbox, PointIndices]:
    """Return the distinct points of `ids` in each partition, and each id's index among them all.

    `default_partition` is present even without points, so that a reply always has the value types.
    """
    unique_ids, inverse = np.unique(ids, return_inverse=True)
    requests = {}
    for partition in np.union1d(unique_ids >> 32, [default_partition]).tolist():
        start, stop = np.searchsorted(unique_ids, [partition << 32, (partition + 1) << 32])
        requests[partition] = to_points(unique_ids[start:stop])
    return requests, inverse.astype(np.uint32)


def split_ids(ids: PointIds, partition_count: int) -> list[PointIndices]:
    """Return the distinct points of `ids` in each partition."""
    points = group_ids(ids, 0)[0]
    return [points.get(partition, to_points(ids[:0])) for partition in range(partition_count)]


def _select_values(points: PointIndices, *values: Any) -> tuple[Any, ...]:
    return tuple(array[points] for array in values)


def take_values(ids: PointIds, *values: Parts) -> tuple[Any, ...]:
    """Return to the client the entries of each of `values` at the points `ids`."""
    requests, inverse = group_ids(ids, 0)
    arguments = ([parts[partition] for partition in requests] for parts in values)
    replies = compute(map_parts(_select_values, requests.values(), *arguments))
    return _select_values(inverse, *concatenate_fields(replies))


@dataclass(frozen=True)
class Lookup:
    """Retrieves the values of a fixed list of points for each of several requesters."""

    #: For each partition, an inbox of the requested points.
    requests: Parts
    #: For each requester, the index of each of its points in the concatenated replies.
    positions: Parts
    reply: Reply

    @classmethod
    def from_ids(cls, ids: Parts) -> "Lookup":
        """Create the lookup of one array of ids for each partition."""
        outboxes, positions = persist_fields(map_parts(group_ids, ids, range(len(ids))), 2)
        inboxes, reply = exchange(outboxes)
        return cls(persist(inboxes), positions, reply)

    def fetch(self, *values: Parts) -> Parts:
        """Return for each requester a delayed tuple with its entries of each of `values`."""
        inboxes = self.reply(map_parts(_serve_requests, self.requests, *values))
        return map_parts(_collect_replies, inboxes, self.positions)


def _serve_requests(requests: Mailbox, *values: Any) -> Mailbox:
    return {source: _select_values(points, *values) for source, points in requests.items()}


def _collect_replies(inbox: Mailbox, positions: PointIndices) -> tuple[Any, ...]:
    return _select_values(positions, *concatenate_fields(inbox.values()))
