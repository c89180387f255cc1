"""Overlapping partitions for many features, among which a search is approximate."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from .._index import NeighborIndex
from .._index.metric import Metric
from .._utils.arrays import Floats, Integers
from .._utils.runtime import create_runtime
from .partitioners import Routes

#: A point is searched in the partitions of its nearest pivots, whose count is in this range.
_MIN_OVERLAP, _MAX_OVERLAP = 3, 6
#: The count is the least at which at most this fraction of neighbour pairs share no partition.
_MAX_MISSED_FRACTION = 0.001
#: That fraction is estimated from this many sampled points, at this neighbour count.
_PROBE_COUNT, _PROBE_NEIGHBOR_COUNT = 2048, 16
#: Limits as multiples of the requested cell size: on a cell, and on the points that visit it.
_MAX_CELL_RATIO, _MAX_VISITOR_RATIO = 2, 8
_MAX_SPLIT_ROUNDS = 8
#: A pivot with fewer points, or with fewer sampled points, is dropped.
_MIN_CELL_SIZE, _MIN_CELL_SAMPLE_SIZE = 64, 8


@dataclass
class PivotPartitioner:
    """Partitions that are the Voronoi cells of pivots. A search visits only the nearest cells."""

    pivots: NeighborIndex
    overlap: int
    #: A query visits a cell only if its pivot is at most this much farther than the nearest pivot.
    max_gaps: Floats

    @classmethod
    def from_sample(
        cls, metric: Metric, sample: Floats, count: int, point_count: int
    ) -> "PivotPartitioner":
        """Choose about `count` pivots from a random `sample` of `point_count` points."""
        min_size = max(_MIN_CELL_SIZE * len(sample) // point_count, _MIN_CELL_SAMPLE_SIZE)
        cell_size = max(len(sample) // count, 2 * min_size)
        pivots = _choose_pivots(metric, sample, cell_size, min_size)
        distances, cells = pivots.find_knn(create_runtime(), sample, _MAX_OVERLAP)
        overlap = _choose_overlap(metric, sample, cells, point_count)
        # A central pivot can be among the nearest of almost all points.
        gaps, cells = (distances - distances[:, :1])[:, :overlap], cells[:, :overlap]
        max_gaps, max_size = np.full(pivots.n_points, np.inf), _MAX_VISITOR_RATIO * cell_size
        for cell in np.flatnonzero(np.bincount(cells.ravel()) > max_size):
            max_gaps[cell] = np.sort(gaps[cells == cell])[max_size - 1]
        return cls(pivots, overlap, max_gaps)

    @property
    def count(self) -> int:
        return self.pivots.n_points

    def assign_rows(self, coordinates: Floats) -> Routes:
        return _assign_rows(self.pivots, coordinates)

    def route_queries(self, queries: Floats, radii: Floats, home: int) -> Routes:
        """A query with an infinite radius, which has found nothing in `home`, visits every cell."""
        if len(queries) == 0:
            return {}
        distances, cells = self.pivots.find_knn(create_runtime(1), queries, self.overlap)
        is_near = distances <= distances[:, :1] + self.max_gaps[cells]
        routes = {
            cell: np.flatnonzero(((cells == cell) & is_near).any(axis=1) | np.isinf(radii))
            for cell in range(self.count)
        }
        return {cell: rows for cell, rows in routes.items() if len(rows) and cell != home}


def _assign_rows(pivots: NeighborIndex, coordinates: Floats) -> Routes:
    if len(coordinates) == 0:
        return {}
    cells = pivots.find_knn(create_runtime(1), coordinates, 1)[1][:, 0]
    return {cell: np.flatnonzero(cells == cell) for cell in np.unique(cells).tolist()}


def _choose_pivots(metric: Metric, sample: Floats, cell_size: int, min_size: int) -> NeighborIndex:
    """Return centres of k-means. Unlike k-means++, random seeds are as dense as the points."""

    def find_centers(rows: Floats) -> Floats:
        scale, count = abs(rows).max(), max(round(len(rows) / cell_size), 1)
        kmeans = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0)
        return metric.embed(kmeans.fit(rows / scale).cluster_centers_ * scale)

    def build_index(centers: list[Floats]) -> NeighborIndex:
        return NeighborIndex(create_runtime(), np.vstack(centers).astype(sample.dtype), metric)

    pivots = build_index([find_centers(sample)])
    for _ in range(_MAX_SPLIT_ROUNDS):
        cells = _assign_rows(pivots, sample)
        if max(map(len, cells.values())) <= _MAX_CELL_RATIO * cell_size:
            break
        pivots = build_index(
            [
                find_centers(sample[rows])
                if len(rows) > _MAX_CELL_RATIO * cell_size
                else pivots.get_coordinates(np.array([cell], np.uint32))
                for cell, rows in cells.items()
            ]
        )
    sizes = {cell: len(rows) for cell, rows in _assign_rows(pivots, sample).items()}
    kept_cells = [
        cell for cell, size in sizes.items() if size >= min(min_size, max(sizes.values()))
    ]
    return build_index([pivots.get_coordinates(np.array(kept_cells, np.uint32))])


def _choose_overlap(metric: Metric, sample: Floats, cells: Integers, point_count: int) -> int:
    """Given each sampled point's nearest `cells`, return how many of them a search requires."""
    # The sample has proportionally fewer of each point's neighbours, and includes the point.
    k = 1 + -(-_PROBE_NEIGHBOR_COUNT * len(sample) // point_count)
    runtime = create_runtime()
    index = NeighborIndex(runtime, sample, metric)
    neighbors = index.find_knn(runtime, sample[:_PROBE_COUNT], k)[1]
    cells = cells[index.get_representative_rows()][neighbors]
    is_shared = cells[:, :1, :, None] == cells[:, 1:, None, :]
    for overlap in range(_MIN_OVERLAP, _MAX_OVERLAP):
        is_found = is_shared[..., :overlap, :overlap].any(axis=(2, 3))
        if is_found.mean() >= 1 - _MAX_MISSED_FRACTION:
            return overlap
    return _MAX_OVERLAP
