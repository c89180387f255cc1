"""The neighbour index, and the mapping between rows and points.

A *row* is a row of the user's input. A *point* is a unique row with its total positive weight.
The kernels work on points, in an order that is internal to the index.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._utils.arrays import Floats, Integers, Mask, as_aligned_array
from .._utils.memory import check_memory
from .._utils.pickle_migration import State, VersionedState
from .._utils.runtime import create_runtime
from .far_queries import may_have_far_queries, move_far_queries
from .graph import INVALID_INDEX, NeighborGraph, PointIndices
from .metric import Metric

T = TypeVar("T")


def compute_max_magnitude(values: Floats) -> float:
    """Return the magnitude above which a stored value of a sparse matrix is an outlier."""
    magnitudes = abs(values[values != 0])
    return 1e9 * float(np.quantile(magnitudes, 0.9, method="lower")) if len(magnitudes) else 0.0


class _ZeroWeightRows(NamedTuple):
    """Rows of weight 0 are not indexed. Each is represented by its nearest indexed row."""

    #: For every input row, the index of its representative among the indexed rows.
    representative_rows: Integers
    #: The rows of weight 0, and the distances to their representatives.
    rows: Integers
    distances: Floats


class NeighborIndex(VersionedState):
    """An index of the rows of `data`. Both `data` and queries are results of `metric.embed`.

    ``approximate=None`` approximates where exact search is slow.
    """

    def __init__(
        self,
        runtime: _core.Runtime,
        data: Any,
        metric: Metric,
        weights: Floats | None = None,
        approximate: bool | None = False,
        seed: int = 0,
    ) -> None:
        self.metric = metric
        self.n_rows = data.shape[0]
        self._accuracy = (approximate, seed)
        self._zero_weight_rows: _ZeroWeightRows | None = None

        if weights is None or weights.all():
            self._build_core(runtime, data, weights)
            return
        self._indexed_rows = np.flatnonzero(weights)
        self._build_core(runtime, self._select_indexed_rows(data), weights[self._indexed_rows])
        rows = np.flatnonzero(weights == 0)
        distances, points = self.find_nearest(runtime, data[rows])
        if (points == INVALID_INDEX).any():
            raise ValueError(
                f"sample_weight is 0 for row {rows[points.argmax()]} and for all its neighbours."
            )
        representative_rows = np.cumsum(weights > 0) - 1
        representative_rows[rows] = self.core.get_representative_rows(points)
        self._zero_weight_rows = _ZeroWeightRows(representative_rows, rows, distances)

    def _build_core(self, runtime: _core.Runtime, data: Any, weights: Floats | None) -> None:
        self._dtype = data.dtype
        self._row_weights = None if weights is None else weights.copy()
        self._cache: dict[Hashable, Any] = {}
        self.core = self._create_core(runtime, data)

    def _create_core(self, runtime: _core.Runtime, data: Any) -> _core.Index:
        name, periods = self.metric.name, self.metric.periods
        return _core.Index(runtime, data, self._row_weights, name, periods, *self._accuracy)

    def _select_indexed_rows(self, data: Any) -> Any:
        return data[self._indexed_rows]

    def _export_data(self) -> Any:
        """Return the indexed data as plain arrays, in row order."""
        return self.get_coordinates(self.core.get_row_to_point()).astype(self._dtype, copy=False)

    def _import_data(self, stored_data: Any) -> Any:
        return as_aligned_array(stored_data)

    def _export_state(self) -> State:
        return {
            "data": self._export_data(),
            "weights": self._row_weights,
            "metric": self.metric.name,
            "periods": self.metric.periods,
            "accuracy": self._accuracy,
            "n_rows": self.n_rows,
            "zero_weight_rows": self._zero_weight_rows and tuple(self._zero_weight_rows),
        }

    def _import_state(self, state: State) -> None:
        self.metric = Metric(state["metric"], state["periods"])
        self.n_rows, self._accuracy = state["n_rows"], state["accuracy"]
        self._zero_weight_rows = None
        if state["zero_weight_rows"]:
            self._zero_weight_rows = _ZeroWeightRows(*state["zero_weight_rows"])
            self._indexed_rows = np.delete(np.arange(self.n_rows), self._zero_weight_rows.rows)
        self._build_core(create_runtime(), self._import_data(state["data"]), state["weights"])

    @property
    def n_points(self) -> int:
        return self.core.n_points

    @property
    def has_approximated(self) -> bool:
        """Whether any search was approximate since the index was built or unpickled."""
        return self.core.has_approximated

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a cached result that depends only on the index. Pickles omit the cache."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def get_cached(self, key: Hashable) -> Any:
        return self._cache.get(key)

    def get_weights(self) -> Floats | None:
        """Return the total weight of each point, or None if all are 1."""
        return self.core.get_weights()

    def get_median_weight(self) -> float:
        def compute_median() -> float:
            weights = self.get_weights()
            return 1.0 if weights is None else float(np.median(weights))

        return self.get_or_compute("median_weight", compute_median)

    def get_coordinates(self, points: PointIndices) -> Floats:
        return self.core.get_coordinates(points)

    def get_row_to_point(self) -> PointIndices:
        """Return the point of each row, which for a row of weight 0 is the nearest point."""
        return self.get_or_compute(
            "row_to_point", lambda: self._expand_to_all_rows(self.core.get_row_to_point())
        )

    def get_representative_rows(self, points: PointIndices | None = None) -> Integers:
        """Return the first row of each of `points`, by default of every point."""
        points = np.arange(self.n_points, dtype=np.uint32) if points is None else points
        rows = self.core.get_representative_rows(points)
        return rows if self._zero_weight_rows is None else self._indexed_rows[rows]

    def get_zero_weight_rows(self) -> Integers:
        return self._zero_weight_rows.rows if self._zero_weight_rows else np.empty(0, np.intp)

    def compute_max_range(self, runtime: _core.Runtime) -> float:
        """Return a positive length scale: the maximum range or period of any feature.

        Values that are 10⁹ times as far out as those of 90% of the rows are ignored.
        """
        if self.metric.name in ("cosine", "haversine"):
            return 2.0 if self.metric.name == "cosine" else np.pi
        periods = [period for period in self.metric.periods or () if period < np.inf]
        return max([self._compute_coordinate_range(runtime), *periods]) or 1.0

    def _compute_coordinate_range(self, runtime: _core.Runtime) -> float:
        return self.core.compute_max_range(runtime, excludes_outliers=True)

    def get_max_neighbor_count(self) -> int:
        """Return the number of neighbours in the longest list. Shorter lists are completed."""
        return self.n_rows - 1

    def check_neighbor_count(self, k: int) -> None:
        if min(k, self.n_rows - 1) > (max_count := self.get_max_neighbor_count()):
            raise ValueError(
                f"Each row requires {k} neighbours besides itself, but the longest row of the "
                f"precomputed graph has only {max_count}. Store more neighbours, or lower "
                "n_neighbors."
            )

    def get_graph(self, runtime: _core.Runtime, k: int, search_count: int = 0) -> NeighborGraph:
        """Return the cached graph with ``min(k, n_points - 1)`` neighbours for each point.

        If `search_count` exceeds `k`, it consists of the first columns of that wider graph.
        """

        def build_graph() -> NeighborGraph:
            if search_count > k:
                truncated = self.get_graph(runtime, search_count).core.truncate(runtime, k)
                return NeighborGraph(self.core, truncated, self.metric.is_squared)
            self.check_neighbor_count(k)
            count = min(k, self.n_points - 1)
            check_memory(f"A graph of {count} neighbours", 12 * count * self.n_points)
            graph = _core.Graph(runtime, self.core, count)
            return NeighborGraph(self.core, graph, self.metric.is_squared)

        return self.get_or_compute(("graph", k), build_graph)

    def evict_graph(self, k: int) -> None:
        del self._cache["graph", k]

    def find_nearest(self, runtime: _core.Runtime, queries: Any) -> tuple[Floats, PointIndices]:
        """Return each query's distance to its nearest point, and that point or `INVALID_INDEX`."""
        queries, shifts = self._prepare_queries(runtime, queries)
        distances, points = _core.find_nearest(runtime, self.core, queries)
        return distances if shifts is None else distances + shifts, points

    def find_knn(self, runtime: _core.Runtime, queries: Any, k: int) -> tuple[Floats, PointIndices]:
        """Return the ascending distances to each query's `k` nearest points, and those points.

        The distance is NaN beyond the stored entries of a sparse query.
        """
        queries, shifts = self._prepare_queries(runtime, queries)
        distances, points = _core.find_knn_of_queries(runtime, self.core, queries, k)
        return distances if shifts is None else distances + shifts[:, None], points

    def _prepare_queries(self, runtime: _core.Runtime, queries: Any) -> tuple[Any, Floats | None]:
        """Return the queries as the kernels take them, and the term to add to their distances."""
        if sparse.issparse(queries):
            check_memory("A dense copy of the sparse X", 8 * queries.shape[0] * queries.shape[1])
            queries = queries.toarray()
        name = self.metric.name
        if name in ("cosine", "haversine") or not may_have_far_queries(self.core, queries):
            return queries, None
        data_range = self.get_or_compute(
            "full_range", lambda: self.core.compute_max_range(runtime, excludes_outliers=False)
        )
        return move_far_queries(self.core, queries, data_range, name == "manhattan")

    def find_knn_of_points(
        self, runtime: _core.Runtime, points: PointIndices, k: int
    ) -> tuple[Floats, PointIndices]:
        """As `find_knn`, for the `k` nearest other points of each of `points`."""
        unique_points, inverse = np.unique(points, return_inverse=True)
        distances, neighbors = _core.find_knn_of_queries(runtime, self.core, unique_points, k)
        return distances[inverse], neighbors[inverse]

    def find_knn_of_rows(self, runtime: _core.Runtime, k: int) -> tuple[Floats, Integers]:
        """As `find_knn`, for the `k` nearest other rows of every row.

        Beyond a row's component of a precomputed graph, the distance is inf and the row −1.
        """
        if k >= self.n_rows:
            raise ValueError(f"{k} neighbours require {k + 1} rows, but X has {self.n_rows}.")
        self.check_neighbor_count(k)
        check_memory(f"k={k}", 16 * k * self.n_rows)
        distances, rows = _core.find_knn_of_rows(runtime, self.core, k)
        if self.metric.name == "precomputed":
            rows[np.isinf(distances)] = -1
        return distances, rows

    def find_halo(
        self, runtime: _core.Runtime, labels: PointIndices, density: Floats, cutoff: float
    ) -> Mask:
        """Return the points' halo mask, with pairs nearer than `cutoff` as cluster borders."""
        return _core.find_halo(runtime, self.core, labels, density, cutoff)

    def get_components(self) -> Integers:
        """Return each point's connected component. Only a distance graph can have several."""
        return np.broadcast_to(0, self.n_points)

    def count_connected_points(self) -> Integers:
        """Return for each point the number of points in its connected component."""
        return np.broadcast_to(self.n_points, self.n_points)

    def clear_unconnected_labels(self, labels: PointIndices, centers: PointIndices) -> PointIndices:
        """Return `labels`, with `INVALID_INDEX` where no known distance leads to a centre."""
        return labels

    def expand_labels(self, runtime: _core.Runtime, labels: PointIndices) -> Integers:
        """Convert the labels of points to those of rows, with −1 for `INVALID_INDEX`."""
        return self._expand_to_all_rows(self.core.expand_labels(runtime, labels))

    def expand_decision_graph(
        self, runtime: _core.Runtime, density: Floats, delta: Floats, parent: PointIndices
    ) -> tuple[Floats, Floats, Integers]:
        """Convert density, δ and parent from points to rows. A row of weight 0 has density 0."""
        arrays = self.core.expand_decision_graph(runtime, density, delta, parent)
        density, delta, parent_rows = map(self._expand_to_all_rows, arrays)
        if self._zero_weight_rows is not None:
            representative_rows, rows, distances = self._zero_weight_rows
            density[rows], delta[rows], parent_rows[rows] = 0, distances, representative_rows[rows]
            parent_rows = np.where(parent_rows < 0, -1, self._indexed_rows[parent_rows])
        return density, delta, parent_rows

    def _expand_to_all_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._zero_weight_rows is None:
            return values
        return values[self._zero_weight_rows.representative_rows]
