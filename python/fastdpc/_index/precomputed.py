"""Indexes of precomputed distances: a dense matrix or a sparse neighbour graph."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .. import _core
from .._utils.arrays import Floats, Integers
from .csr import get_entry_rows, to_csr_arrays
from .graph import INVALID_INDEX, PointIndices
from .index import NeighborIndex, compute_max_magnitude

#: A k-neighbour graph is rejected if duplicates fill the lists of a larger fraction of points.
_MAX_SATURATED_FRACTION = 0.05


class _PrecomputedIndex(NeighborIndex):
    """Queries are dense or sparse matrices of distances to the training rows."""

    def _select_indexed_rows(self, data: Any) -> Any:
        return data[self._indexed_rows][:, self._indexed_rows]

    def _select_indexed_columns(self, queries: Any) -> tuple[Any, PointIndices]:
        """Return `queries` without the columns of weight 0, and the point of each column."""
        column_to_point = self.core.get_row_to_point()
        if queries.shape[1] > len(column_to_point):
            queries = queries[:, self._indexed_rows]
        return queries, column_to_point

    def find_nearest(self, runtime: _core.Runtime, queries: Any) -> tuple[Floats, PointIndices]:
        queries, column_to_point = self._select_indexed_columns(queries)
        distances, columns = _find_row_minima(queries)
        return distances, np.where(columns < 0, INVALID_INDEX, column_to_point[columns])

    def find_knn(self, runtime: _core.Runtime, queries: Any, k: int) -> tuple[Floats, PointIndices]:
        if not sparse.issparse(queries):
            columns = np.sort(self.get_representative_rows())
            columns = columns[np.argsort(queries[:, columns], axis=1, kind="stable")[:, :k]]
            distances = np.take_along_axis(queries, columns, axis=1).astype(float)
            return distances, self.get_row_to_point()[columns]
        queries, column_to_point = self._select_indexed_columns(queries)
        entries, shape = queries.tocoo(), (queries.shape[0], k)
        order = np.lexsort((entries.col, entries.data, entries.row))
        rows = entries.row[order]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        order, rows, ranks = order[ranks < k], rows[ranks < k], ranks[ranks < k]
        distances, points = np.full(shape, np.nan), np.zeros(shape, np.uint32)
        distances[rows, ranks] = entries.data[order]
        points[rows, ranks] = column_to_point[entries.col[order]]
        return distances, points


class MatrixIndex(_PrecomputedIndex):
    def _create_core(self, runtime: _core.Runtime, data: Any) -> _core.Index:
        return _core.Index.from_matrix(runtime, np.ascontiguousarray(data), self._row_weights)

    def _export_data(self) -> Any:
        return super()._export_data()[:, self.core.get_row_to_point()]


class GraphIndex(_PrecomputedIndex):
    """A distance that the graph does not store is the length of the shortest path."""

    def _create_core(self, runtime: _core.Runtime, data: Any) -> _core.Index:
        self._graph = graph = sparse.csr_array(data, dtype=np.float64, copy=True)
        core = _core.Index.from_graph(runtime, to_csr_arrays(graph), self._row_weights)
        rows = get_entry_rows(graph)
        is_other = rows != graph.indices
        counts = np.bincount(rows[is_other], minlength=graph.shape[0])
        duplicate_counts = np.bincount(rows[is_other & (graph.data == 0)], minlength=len(counts))
        _check_duplicate_neighbors(core, counts, duplicate_counts)
        self._max_stored_count = int(counts.max())
        return core

    def _export_data(self) -> Any:
        graph = self._graph
        return graph.data, graph.indices, graph.indptr

    def _import_data(self, stored_data: Any) -> Any:
        return sparse.csr_array(stored_data, shape=(len(stored_data[2]) - 1,) * 2)

    def _compute_coordinate_range(self, runtime: _core.Runtime) -> float:
        distances = self._graph.data
        return float(distances.max(initial=0, where=distances <= compute_max_magnitude(distances)))

    def get_max_neighbor_count(self) -> int:
        if self._zero_weight_rows is not None:
            return super().get_max_neighbor_count()  # shortest paths replace the removed neighbours
        return self._max_stored_count

    def clear_unconnected_labels(self, labels: PointIndices, centers: PointIndices) -> PointIndices:
        components = self.get_components()
        return np.where(np.isin(components, components[centers]), labels, INVALID_INDEX)

    def count_connected_points(self) -> Integers:
        components = self.get_components()
        return np.bincount(components)[components]

    def get_components(self) -> Integers:
        def compute_components() -> Integers:
            rows = self.core.get_representative_rows(np.arange(self.n_points, dtype=np.uint32))
            components: Integers = connected_components(self._graph, directed=False)[1]
            return components[rows]

        return self.get_or_compute("components", compute_components)


def _check_duplicate_neighbors(
    core: _core.Index, counts: Integers, duplicate_counts: Integers
) -> None:
    """Reject a k-neighbour graph that is fragmented because duplicates fill many of its lists."""
    k = counts.max()
    # In a radius graph the counts differ, and duplicates displace no neighbour.
    if np.median(counts) < k or k >= len(counts) - 2:
        return
    is_saturated = 3 * (duplicate_counts - 1) > k
    saturated_count = len(np.unique(core.get_row_to_point()[is_saturated]))
    if saturated_count > _MAX_SATURATED_FRACTION * core.n_points:
        row = is_saturated.argmax()
        raise ValueError(
            f"Duplicates of row {row} are {duplicate_counts[row]} of its {counts[row]} stored "
            f"neighbours, and {saturated_count - 1} other distinct rows are similar. Build the "
            "graph on the unique rows, with their counts as sample_weight, or store more "
            "neighbours."
        )


def _find_row_minima(D: Any) -> tuple[Floats, Integers]:
    """Return each row's minimum stored distance and its first column, or infinity and −1."""
    if not sparse.issparse(D):
        columns = D.argmin(axis=1)
        return D[np.arange(len(D)), columns], columns
    counts = np.diff(D.indptr)
    has_entries, starts = counts > 0, D.indptr[:-1][counts > 0]
    distances, columns = np.full(len(counts), np.inf), np.full(len(counts), -1)
    distances[has_entries] = np.minimum.reduceat(D.data, starts)
    tied_columns = np.where(D.data == distances.repeat(counts), D.indices, D.shape[1])
    columns[has_entries] = np.minimum.reduceat(tied_columns, starts)
    return distances, columns
