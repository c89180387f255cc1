"""The neighbour graph of partitioned points, with the ghosts that each partition needs."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Floats
from .lookup import Lookup
from .points import PartitionedPoints, Space
from .search import find_neighbors
from .tasks import Parts, compute, compute_median, map_parts, persist, persist_fields


class Scale(NamedTuple):
    """The statistics of all points that `_core.LocalGraph` takes."""

    k: int
    is_squared: bool
    median_radius: float
    mean_distance_ratio: float
    mean_weight: float


@dataclass(frozen=True)
class PartitionedGraph:
    points: PartitionedPoints
    #: Its radii, and the `k` of `scale`, refer to the first columns of `distances` and `neighbors`.
    scale: Scale
    distances: Parts
    neighbors: Parts
    #: The ids of the ghosts.
    ghosts: Parts
    ghost_lookup: Lookup
    #: For the own points and the ghosts: their radii, and their weights or None.
    point_values: Parts

    @classmethod
    def build(cls, points: PartitionedPoints, k: int, search_count: int) -> "PartitionedGraph":
        """Find `search_count` neighbours, of which the hierarchy uses the first `k`."""
        distances, neighbors, ghosts = find_neighbors(points, search_count)
        results = map_parts(_measure_radii, distances, space=points.space, k=k)
        radii, ratio_sums = persist_fields(results, 2)
        is_squared, mean_weight = points.space.metric.is_squared, points.mean_weight or 1.0
        mean_ratio = sum(compute(ratio_sums)) / points.n_points
        scale = Scale(k, is_squared, compute_median(radii), mean_ratio, mean_weight)

        lookup = Lookup.from_ids(ghosts)
        fields = [radii] if points.mean_weight is None else [radii, points.weights]
        values = persist(map_parts(_append_ghosts, lookup.fetch(*fields), *fields))
        return cls(points, scale, distances, neighbors, ghosts, lookup, values)

    def map_graphs(self, function: Any, *arguments: Any, k: int = 0, **constants: Any) -> Parts:
        """As `map_parts`, with a runtime and each partition's `_core.LocalGraph` as the first two
        arguments. `k` replaces that of `scale`."""

        @functools.wraps(function)
        def call_with_graph(
            distances: Floats,
            neighbors: PointIndices,
            values: Any,
            *args: Any,
            **kwargs: Any,
        ) -> Any:
            weights = values[1] if values[1:] else None
            graph = _core.LocalGraph(distances, neighbors, values[0], weights, scale)
            return function(space.create_runtime(), graph, *args, **kwargs)

        space, scale = self.points.space, self.scale._replace(k=k or self.scale.k)
        parts = self.distances, self.neighbors, self.point_values
        return map_parts(call_with_graph, *parts, *arguments, **constants)

    def append_ghosts(self, *values: Parts) -> Parts:
        """Return for each partition a delayed tuple of `values`, with those of its ghosts."""
        return map_parts(_append_ghosts, self.ghost_lookup.fetch(*values), *values)


def _measure_radii(distances: Floats, space: Space, k: int) -> tuple[Floats, float]:
    first_columns = np.ascontiguousarray(distances[:, :k])
    return _core.measure_radii(space.create_runtime(), first_columns, space.metric.is_squared)


def _append_ghosts(ghost_values: tuple[Any, ...], *values: Any) -> tuple[Any, ...]:
    return tuple(map(np.concatenate, zip(values, ghost_values, strict=True)))
