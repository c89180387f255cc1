"""The distinct rows of a Dask collection, shuffled into partitions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._index.metric import Metric
from .._utils.arrays import Floats, Integers
from .._utils.runtime import create_runtime
from .chunks import Chunks, Summary, find_distinct_rows, read_chunk, summarize_chunks
from .lookup import Lookup, PointIds, to_ids
from .partitioners import BoxPartitioner, Partitioner
from .pivots import PivotPartitioner
from .tasks import (
    Mailbox,
    Parts,
    compute,
    compute_median,
    concatenate_fields,
    map_parts,
    persist_fields,
    shuffle,
)

#: A partition has about this many points at most, and this many coordinates.
MAX_PARTITION_POINTS, _MAX_PARTITION_VALUES = 600_000, 2**24
#: A pivot partition is smaller, because its search holds several times its points. A point counts
#: as its coordinates and its neighbour list.
_MAX_PIVOT_PARTITION_BYTES, _NEIGHBOR_LIST_BYTES = 24 * 2**20, 256
#: The limits on points and coordinates for the sample from which the partitions are chosen.
_MAX_SAMPLE_POINTS, _MAX_SAMPLE_VALUES = 2**17, 2**23
#: With more features, a box excludes almost no query.
_MAX_BOX_FEATURES = 12
#: Up to this many points, an in-memory search is exact by default, and so is one across partitions.
MAX_ALL_PAIRS_POINTS = 20_000


class Space(NamedTuple):
    """What a task needs to index and search points."""

    metric: Metric
    dtype: np.dtype[Any]
    approximate: bool | None
    n_jobs: int | None

    def create_runtime(self) -> _core.Runtime:
        """Dask runs one task for each core, so a task has one thread by default."""
        return create_runtime(self.n_jobs or 1)

    def build_index(self, coordinates: Floats, weights: Floats | None = None) -> NeighborIndex:
        data = coordinates.astype(self.dtype, copy=False)
        return NeighborIndex(self.create_runtime(), data, self.metric, weights, self.approximate)

    def get_coordinates(self, index: NeighborIndex, points: Integers | None = None) -> Floats:
        points = np.arange(index.n_points) if points is None else points
        return index.get_coordinates(points.astype(np.uint32)).astype(self.dtype, copy=False)


class _Partition(NeighborIndex):
    """An index that tells Dask its size, so that workers can spill it."""

    def __sizeof__(self) -> int:
        coordinates = self.get_coordinates(np.zeros(1, np.uint32)).astype(self._dtype)
        return self.n_rows * (coordinates.nbytes + 24)


@dataclass(frozen=True)
class PartitionedPoints:
    space: Space
    chunks: Chunks
    summary: Summary
    partitioner: Partitioner
    #: The `NeighborIndex` of each partition, which numbers its points.
    indexes: Parts
    #: For each point, its first row and its weight.
    first_rows: Parts
    weights: Parts
    #: For each point, a row whose lexicographic order resolves ties: its coordinates, or with
    #: pivot partitions its id.
    tie_keys: Parts
    #: For each chunk, the points of its rows of positive weight.
    row_lookup: Lookup
    n_points: int
    #: None if every weight is 1.
    mean_weight: float | None

    @classmethod
    def from_chunks(
        cls,
        chunks: Chunks,
        feature_count: int,
        metric: Metric,
        approximate: bool | None,
        n_jobs: int | None,
    ) -> "PartitionedPoints":
        """Read the chunks twice: to validate and sample them, and to shuffle their rows."""
        sample_size = min(_MAX_SAMPLE_POINTS, _MAX_SAMPLE_VALUES // feature_count)
        summary = summarize_chunks(chunks, metric, sample_size)
        metric.check_period_unit(summary.extremes)
        space = Space(metric, summary.sample.coordinates.dtype, approximate, n_jobs)
        partitioner = _choose_partitioner(space, summary, summary.estimate_point_count(sample_size))

        arguments = range(len(chunks.rows)), chunks.rows, chunks.weights, chunks.offsets
        results = map_parts(_split_chunk, *arguments, space=space, partitioner=partitioner)
        outboxes, positions = persist_fields(results, 2)
        inboxes, reply = shuffle(outboxes, partitioner.count)
        is_exact = isinstance(partitioner, BoxPartitioner)
        results = map_parts(
            _index_partition, range(len(inboxes)), inboxes, space=space, is_exact=is_exact
        )
        *fields, requests, statistics = persist_fields(results, 6)
        del outboxes, inboxes, results
        counts, weight_sums, has_weights, boxes = zip(*compute(statistics), strict=True)
        if isinstance(partitioner, BoxPartitioner):
            partitioner.boxes = np.array(boxes, np.float64)
        indexes, first_rows, weights, tie_keys = fields
        return cls(
            *(space, chunks, summary, partitioner, indexes, first_rows, weights, tie_keys),
            row_lookup=Lookup(requests, positions, reply),
            n_points=sum(counts),
            mean_weight=sum(weight_sums) / sum(counts) if any(has_weights) else None,
        )

    @property
    def is_exact(self) -> bool:
        return isinstance(self.partitioner, BoxPartitioner)

    @property
    def n_rows(self) -> int:
        return sum(self.chunks.sizes)

    @property
    def feature_count(self) -> int:
        return self.summary.sample.coordinates.shape[1]

    @property
    def coordinates(self) -> Parts:
        return (
            self.tie_keys if self.is_exact else map_parts(self.space.get_coordinates, self.indexes)
        )

    @property
    def numbers(self) -> range:
        return range(len(self.indexes))

    @cached_property
    def median_weight(self) -> float:
        return (compute_median(self.weights, is_upper=False) + compute_median(self.weights)) / 2

    def gather(self, selections: Parts, *values: Parts) -> tuple[Any, ...]:
        """Return an index of the selected points of all partitions, and for its points their ids
        and their entries of each of `values`."""
        arguments = self.numbers, self.indexes, selections, self.weights, *values
        records = compute(map_parts(_select_points, *arguments, space=self.space))
        coordinates, ids, weights, *fields = concatenate_fields(records)
        del records
        index = self.space.build_index(coordinates, None if self.mean_weight is None else weights)
        if self.mean_weight is not None:
            index.get_or_compute("median_weight", lambda: self.median_weight)
        rows = index.get_representative_rows()
        return index, *(field[rows] for field in (ids, *fields))


def _choose_partitioner(space: Space, summary: Summary, point_count: int) -> Partitioner:
    sample = summary.sample.coordinates
    feature_count = sample.shape[1]
    max_size = min(MAX_PARTITION_POINTS, _MAX_PARTITION_VALUES // feature_count)
    count = -(-point_count // max_size)
    allows_all_pairs = point_count <= MAX_ALL_PAIRS_POINTS and not space.approximate
    if count == 1 or feature_count <= _MAX_BOX_FEATURES or allows_all_pairs:
        return BoxPartitioner.from_sample(space.metric, sample, count)
    if space.approximate is False:
        raise ValueError(
            f"An exact search among {feature_count} features would send every row to every "
            f"worker. With more than {_MAX_BOX_FEATURES} features and "
            f"{max(max_size, MAX_ALL_PAIRS_POINTS):,} distinct rows, a Dask collection requires "
            "approximate=True."
        )
    point_bytes = sample[0].nbytes + _NEIGHBOR_LIST_BYTES
    count = max(count, -(-point_count * point_bytes // _MAX_PIVOT_PARTITION_BYTES))
    return PivotPartitioner.from_sample(space.metric, sample, count, point_count)


def _split_chunk(
    number: int, rows: Any, weights: Any, offset: int, space: Space, partitioner: Partitioner
) -> tuple[Mailbox, PointIndices]:
    """Return each partition's distinct rows, and each row's position among all of those."""
    if len(rows):
        coordinates, weights = read_chunk(rows, weights, offset, space.metric)
    else:
        coordinates, weights = np.empty((0, 1)), None
    row_numbers = np.arange(offset, offset + len(rows))
    if weights is not None:
        coordinates, row_numbers, weights = (
            values[weights > 0] for values in (coordinates, row_numbers, weights)
        )
    first_rows, groups = find_distinct_rows(coordinates)
    if len(first_rows) < len(groups):
        coordinates, row_numbers = coordinates[first_rows], row_numbers[first_rows]
        weights = np.bincount(groups, weights).astype(np.float64)
    # An empty message gives a chunk without rows a reply, and so the types of the values.
    routes = partitioner.assign_rows(coordinates) or {number % partitioner.count: groups}
    outbox = {
        partition: (
            coordinates.take(rows, axis=0),
            row_numbers[rows],
            None if weights is None else weights[rows],
        )
        for partition, rows in routes.items()
    }
    positions = np.empty(len(coordinates), np.uint32)
    positions[np.concatenate(list(routes.values()))] = np.arange(len(positions))
    return outbox, positions[groups]


def _index_partition(number: int, inbox: Mailbox, space: Space, is_exact: bool) -> tuple[Any, ...]:
    messages = [message for message in inbox.values() if len(message[1])]
    data, rows = concatenate_fields(message[:2] for message in messages)
    weights = None
    if any(message[2] is not None for message in messages):
        weights = np.concatenate([np.ones(len(r)) if w is None else w for _, r, w in messages])
    data = data.astype(space.dtype, copy=False)
    index = _Partition(space.create_runtime(), data, space.metric, weights, space.approximate)
    ends = np.cumsum([len(message[1]) for message in inbox.values()])
    requests = dict(zip(inbox, np.split(index.core.get_row_to_point(), ends[:-1]), strict=True))
    # The chunks arrive in order, so the index's first row of a point is also that of the input.
    representatives = index.get_representative_rows()
    coordinates, weights = data.take(representatives, axis=0), index.get_weights()
    box = np.array([[column.min(), column.max()] for column in coordinates.T]).T
    has_weights, count = weights is not None, index.n_points
    weights = np.ones(count, np.uint8) if weights is None else weights
    tie_keys = coordinates if is_exact else to_ids(number, np.arange(count))[:, None].astype(float)
    statistics = count, float(weights.sum()), has_weights, box
    return index, rows[representatives], weights, tie_keys, requests, statistics


def _select_points(
    number: int, index: NeighborIndex, points: Integers, weights: Floats, *values: Any, space: Space
) -> tuple[Floats | PointIds, ...]:
    fields = (array[points] for array in values)
    coordinates = space.get_coordinates(index, points)
    return coordinates, to_ids(number, points), weights[points].astype(np.float64), *fields
