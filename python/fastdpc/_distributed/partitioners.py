"""The assignment of rows to partitions, and the choice of the partitions that a query visits."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._index.metric import Metric
from .._utils.arrays import Floats, Integers, Mask

#: Search radii are enlarged by this factor, which exceeds the rounding error of any distance.
RADIUS_MARGIN = 1.001

#: For each partition, the indices of some rows.
Routes = dict[int, Integers]


class Partitioner(Protocol):
    @property
    def count(self) -> int: ...

    def assign_rows(self, coordinates: Floats) -> Routes:
        """Return the rows of each partition that has any, in ascending order of partitions."""

    def route_queries(self, queries: Floats, radii: Floats, home: int) -> Routes:
        """Return the queries, which belong to `home`, that visit each other partition."""


class _Split(NamedTuple):
    """A node of a kd-tree. A child is another split, or the number of a partition."""

    axis: int
    threshold: float
    lower: Any
    upper: Any


@dataclass
class BoxPartitioner:
    """Partitions that are the cells of a kd-tree, among which a search is exact."""

    metric: Metric
    root: _Split | int = 0
    count: int = 0
    #: Shape (count, 2, n_features): the bounding box of each partition's points, once known.
    boxes: Floats = field(init=False)

    @classmethod
    def from_sample(cls, metric: Metric, sample: Floats, count: int) -> "BoxPartitioner":
        """Split distinct rows into about `count` cells of equal size, none of them empty."""
        partitioner = cls(metric)
        partitioner.root = partitioner._split_sample(sample, -(-len(sample) // count))
        return partitioner

    def _split_sample(self, sample: Floats, max_size: int) -> _Split | int:
        cell_count = -(-len(sample) // max_size)
        if cell_count == 1:
            self.count += 1
            return self.count - 1
        low, *inner, high = np.quantile(sample, [0, 0.1, 0.9, 1], axis=0, method="lower") / 2
        axis = int(np.lexsort((high > low, high - low, inner[1] - inner[0]))[-1])
        values = np.sort(sample[:, axis])
        threshold = values[len(values) * (cell_count // 2) // cell_count]
        threshold = max(threshold, values[np.searchsorted(values, values[0], side="right")])
        is_lower = sample[:, axis] < threshold
        children = [self._split_sample(sample[mask], max_size) for mask in (is_lower, ~is_lower)]
        return _Split(axis, threshold, *children)

    def assign_rows(self, coordinates: Floats) -> Routes:
        routes: Routes = {}
        pending = [(self.root, np.arange(len(coordinates)))]
        while pending:
            node, rows = pending.pop()
            if isinstance(node, _Split) and len(rows):
                is_lower = coordinates[:, node.axis][rows] < node.threshold
                pending += [
                    (node.upper, rows.compress(~is_lower)),
                    (node.lower, rows.compress(is_lower)),
                ]
            elif isinstance(node, int) and len(rows):
                routes[node] = rows
        return routes

    def to_euclidean(self, radii: Floats) -> Floats:
        """Return the radii of Euclidean balls that contain those of the metric."""
        return RADIUS_MARGIN * (np.sqrt(2 * radii) if self.metric.is_squared else radii)

    def compute_depths(self, coordinates: Floats, home: int) -> Floats:
        """Return lower bounds on the Euclidean distances from rows of `home` to other points."""
        depths = np.full(len(coordinates), np.inf)
        with np.errstate(over="ignore"):
            for column, low, high in zip(coordinates.T, *self.boxes[home], strict=True):
                np.minimum(depths, column - low, out=depths)
                np.minimum(depths, high - column, out=depths)
        return depths

    def route_queries(self, queries: Floats, radii: Floats, home: int) -> Routes:
        """Return the queries, which belong to `home`, that reach each other partition's box."""
        radii = self.to_euclidean(radii)
        rows = np.flatnonzero(self.compute_depths(queries, home) <= radii)
        queries, radii = queries[rows], radii[rows]
        with np.errstate(over="ignore"):
            routes = {
                partition: rows[self._is_within_radius(queries, radii, box)]
                for partition, box in enumerate(self.boxes)
                if partition != home
            }
        return {partition: rows for partition, rows in routes.items() if len(rows)}

    def _is_within_radius(self, queries: Floats, radii: Floats, box: Floats) -> Mask:
        below, above = box[0] - queries, queries - box[1]
        gaps = np.maximum(below, above).clip(0)
        if self.metric.periods:
            # The margin covers the rounding of a difference with the period.
            periods = np.array(self.metric.periods) * (1 - 1e-15)
            gaps = np.minimum(gaps, (periods + np.minimum(below, above)).clip(0))
        ratios = gaps / np.maximum(radii, np.finfo(float).tiny)[:, None]
        return ~(np.einsum("ij,ij->i", ratios, ratios) > 1)
