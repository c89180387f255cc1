"""Lazy arrays with one value for each input row, or for each new row."""

from typing import Any

import dask.array as da
import numpy as np

from .._index.metric import Metric
from .._utils.arrays import Floats, Integers
from .chunks import Chunks, concatenate_chunks, read_chunk
from .lookup import INVALID_ID, Lookup, PointIds
from .nearest import find_nearest
from .parents import PartitionedDecisionGraph
from .points import PartitionedPoints
from .tasks import Parts, map_parts, select_field


def expand_values(points: PartitionedPoints, values: Parts) -> da.Array:
    """Return the integer `values` of each row's point. A row of weight 0 has its nearest point."""
    results = select_field(points.row_lookup.fetch(values), 0)
    return _merge_rows(points, results, np.int64, zero_weight_field=1, nearest_values=values)


def expand_decision_graph(
    points: PartitionedPoints, graph: PartitionedDecisionGraph
) -> tuple[da.Array, da.Array, da.Array]:
    """As `NeighborIndex.expand_decision_graph`."""
    fetch, first_rows, offsets = points.row_lookup.fetch, points.first_rows, points.chunks.offsets
    parent_ids = map_parts(_replace_invalid_id, graph.parent)
    parent_rows = map_parts(
        _get_parent_rows, Lookup.from_ids(parent_ids).fetch(first_rows), graph.parent
    )
    row_numbers = map_parts(_list_rows, offsets, points.chunks.sizes, points.chunks.weights)
    density = select_field(fetch(graph.density), 0)
    delta = map_parts(
        _mask_duplicates, fetch(graph.delta, first_rows), row_numbers, is_parent=False
    )
    parent = map_parts(
        _mask_duplicates, fetch(parent_rows, first_rows), row_numbers, is_parent=True
    )
    return (
        _merge_rows(points, density, np.float64, None, first_rows),
        _merge_rows(points, delta, np.float64, 0, first_rows),
        _merge_rows(points, parent, np.int64, 1, first_rows),
    )


def predict_labels(
    points: PartitionedPoints, labels: Parts, X: Any, max_distance: float | None
) -> da.Array:
    chunks = Chunks.from_collection(X)
    queries = map_parts(_read_queries, chunks.rows, chunks.offsets, metric=points.space.metric)
    results = find_nearest(points, queries, labels)
    results = map_parts(_limit_distance, results, max_distance=max_distance)
    return concatenate_chunks(results, chunks.sizes, np.int64)


def _merge_rows(
    points: PartitionedPoints,
    results: Parts,
    dtype: Any,
    zero_weight_field: int | None,
    nearest_values: Parts,
) -> da.Array:
    """Insert the rows of weight 0 among the `results` of the others.

    They get that field of `find_nearest` for `nearest_values`, or 0 if the field is None.
    """
    chunks = points.chunks
    if points.summary.has_zero_weights:
        nearest = [None] * len(results)
        if zero_weight_field is not None:
            arguments = chunks.rows, chunks.offsets, chunks.weights
            queries = map_parts(_read_queries, *arguments, metric=points.space.metric)
            nearest = find_nearest(points, queries, nearest_values)
        results = map_parts(_insert_rows, results, nearest, chunks.weights, field=zero_weight_field)
    return concatenate_chunks(results, chunks.sizes, dtype)


def _replace_invalid_id(ids: PointIds) -> PointIds:
    return ids.clip(0)


def _get_parent_rows(fields: tuple[Integers], parent_ids: PointIds) -> Integers:
    return np.where(parent_ids == INVALID_ID, -1, fields[0])


def _list_rows(offset: int, size: int, weights: Any) -> Integers:
    """Return the rows of positive weight in a chunk."""
    return offset + np.flatnonzero(np.broadcast_to(1 if weights is None else weights, size))


def _mask_duplicates(fields: tuple[Any, Integers], rows: Integers, is_parent: bool) -> Any:
    """Give each duplicate row a δ of 0, or its point's first row as parent."""
    values, first_rows = fields
    return np.where(first_rows == rows, values, first_rows if is_parent else 0)


def _read_queries(rows: Any, offset: int, weights: Any = 0, *, metric: Metric) -> Floats:
    """Return the kernel coordinates of the rows of weight 0."""
    if len(rows) == 0:
        return np.empty((0, 1))
    coordinates = read_chunk(rows, None, offset, metric)[0]
    return coordinates[np.broadcast_to(weights, len(rows)) == 0]


def _insert_rows(results: Any, nearest: Any, weights: Floats, field: int | None) -> Any:
    merged = np.zeros(len(weights), results.dtype)
    merged[weights > 0] = results
    if nearest:
        merged[weights == 0] = nearest[field]
    return merged


def _limit_distance(nearest: tuple[Any, ...], max_distance: float | None) -> Any:
    if not nearest:
        return []
    distances, labels = nearest
    is_near = distances <= (np.inf if max_distance is None else max_distance)
    return np.where(is_near, labels.astype(np.int64), -1)
