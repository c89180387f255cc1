"""The chunks of the input: their validation, their distinct rows, and a sample of those."""

import re
import uuid
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import DTypeLike, NDArray

from .._index.metric import Metric
from .._utils.arrays import Floats, Integers
from .._utils.dask import is_dask, split_rows, split_weights
from .._utils.validation import check_points, check_weight_values
from .tasks import Parts, compute, concatenate_fields, map_parts

_MERGE_FAN_IN = 8
_HASH_FACTOR = np.uint64(0xD6E8FEB86659FD93)


@dataclass(frozen=True)
class Chunks:
    """The delayed rows and weights of each chunk, with its row count."""

    rows: Parts
    weights: Parts
    sizes: tuple[int, ...]

    @classmethod
    def from_collection(cls, X: Any, sample_weight: Any = None) -> "Chunks":
        """Chunks of unknown length are computed once, to count their rows."""
        rows, sizes = _split_and_count(X)
        if is_dask(sample_weight) and sample_weight.ndim == 1:
            sample_weight = concatenate_chunks(*_split_and_count(sample_weight), np.float64)
        return cls(rows, split_weights(sample_weight, sizes), sizes)

    @property
    def offsets(self) -> list[int]:
        """The index of each chunk's first row."""
        return np.cumsum((0, *self.sizes[:-1])).tolist()


def _split_and_count(X: Any) -> tuple[Parts, tuple[int, ...]]:
    chunks, sizes = zip(*split_rows(X), strict=True)
    return list(chunks), tuple(compute(map_parts(len, chunks)) if np.isnan(sizes).any() else sizes)


def concatenate_chunks(chunks: Parts, sizes: tuple[int, ...], dtype: DTypeLike) -> da.Array:
    """Return the Dask array of delayed vectors. Unlike `da.concatenate`, it keeps empty chunks."""
    arrays = map_parts(np.asarray, chunks, dtype=dtype)
    name = f"rows-{uuid.uuid4().hex}"
    layer: dict[Any, Any] = {(name, number): array.key for number, array in enumerate(arrays)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=arrays)
    return da.Array(graph, name, (sizes,), meta=np.empty(0, dtype))


def read_chunk(rows: Any, weights: Any, offset: int, metric: Metric) -> tuple[Floats, Any]:
    """Validate a chunk that has rows, and return their kernel coordinates and their weights."""
    try:
        coordinates = metric.embed(check_points(rows))
        return coordinates, None if weights is None else check_weight_values(weights, len(rows))
    except ValueError as error:
        message = re.sub(r"(?<=\b[Rr]ow )\d+", lambda row: str(int(row[0]) + offset), str(error))
        raise ValueError(message) from None


def _hash_rows(coordinates: Floats) -> NDArray[np.uint64]:
    hashes, buffer = np.zeros((2, len(coordinates)), np.uint64)
    # Adding zero converts −0 to +0.
    for column in coordinates.T:
        hashes ^= np.add(column, 0, out=buffer.view(np.float64)).view(np.uint64)
        for _ in range(2):
            hashes ^= np.right_shift(hashes, np.uint64(32), out=buffer)
            hashes *= _HASH_FACTOR
    return hashes


def find_distinct_rows(coordinates: Floats) -> tuple[Integers, Integers]:
    """Return the first row of each group of equal rows, and the group of each row.

    After a hash collision, equal rows may be in several groups.
    """
    rows = np.arange(len(coordinates))
    hashes = _hash_rows(coordinates)
    if np.diff(np.sort(hashes)).all():
        return rows, rows
    groups = pd.factorize(hashes)[0]
    # Groups are numbered in the order of their first rows.
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
    collisions = np.flatnonzero((coordinates != coordinates[first_rows[groups]]).any(axis=1))
    groups[collisions] = len(first_rows) + np.arange(len(collisions))
    return np.append(first_rows, collisions), groups


class Sample(NamedTuple):
    """The distinct rows of positive weight with the least hashes, which no chunking affects."""

    hashes: NDArray[np.uint64]
    coordinates: Floats
    weights: Floats


class Summary(NamedTuple):
    sample: Sample
    #: Rows with each feature's minimum and maximum, before `Metric.embed`.
    extremes: Floats
    has_zero_weights: bool

    def estimate_point_count(self, sample_size: int) -> int:
        hashes = self.sample.hashes
        return (
            int(sample_size * 2.0**64 / hashes[-1]) if len(hashes) == sample_size else len(hashes)
        )


def summarize_chunks(chunks: Chunks, metric: Metric, sample_size: int) -> Summary:
    """Validate all rows. The error names the first invalid row of the first chunk with one."""
    arguments = chunks.rows, chunks.weights, chunks.offsets
    summaries = map_parts(_summarize_chunk, *arguments, metric=metric, size=sample_size)
    summaries = [summary for summary, size in zip(summaries, chunks.sizes, strict=True) if size]
    if not summaries:
        raise ValueError("X has 0 rows, but at least 1 is required.")
    while len(summaries) > 1:
        groups = [summaries[i : i + _MERGE_FAN_IN] for i in range(0, len(summaries), _MERGE_FAN_IN)]
        summaries = map_parts(_merge_summaries, groups, size=sample_size)
    [summary] = compute(summaries)
    if isinstance(summary, ValueError):
        raise summary
    if len(summary.sample.hashes) == 0:
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return summary


def _summarize_chunk(
    rows: Any, weights: Any, offset: int, metric: Metric, size: int
) -> Summary | ValueError:
    try:
        coordinates, weights = read_chunk(rows, weights, offset, metric)
    except ValueError as error:
        return error
    columns = np.asarray(rows, np.float64).T
    extremes = np.array([[column.min(), column.max()] for column in columns]).T
    weights = np.ones(len(coordinates)) if weights is None else weights
    if has_zero_weights := not weights.all():
        coordinates, weights = coordinates[weights > 0], weights[weights > 0]
    sample = _reduce_sample(Sample(_hash_rows(coordinates), coordinates, weights), size)
    return Summary(sample, extremes, has_zero_weights)


def _reduce_sample(sample: Sample, size: int) -> Sample:
    """Keep the `size` least distinct hashes, and sum the weights of equal ones."""
    hashes = np.sort(sample.hashes)
    hashes = hashes[np.append(True, hashes[1:] > hashes[:-1])[: len(hashes)]][:size]
    rows = np.flatnonzero(sample.hashes <= hashes.max(initial=0))
    rows = rows[np.argsort(sample.hashes[rows])]
    starts = np.searchsorted(sample.hashes[rows], hashes)
    weights = np.add.reduceat(sample.weights[rows], starts)
    return Sample(hashes, sample.coordinates[rows[starts]], weights)


def _merge_summaries(summaries: list[Any], size: int) -> Summary | ValueError:
    if errors := [summary for summary in summaries if isinstance(summary, ValueError)]:
        return errors[0]
    samples, extremes, has_zero_weights = zip(*summaries, strict=True)
    rows = np.concatenate(extremes)
    return Summary(
        _reduce_sample(Sample(*concatenate_fields(samples)), size),
        np.array([rows.min(axis=0), rows.max(axis=0)]),
        any(has_zero_weights),
    )
