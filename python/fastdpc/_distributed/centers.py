"""The selection of centres from a partitioned decision graph."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._peaks.centers import (
    EXTRA_CANDIDATE_COUNT,
    MAX_OUTLIER_GROUP_SIZE,
    CenterRule,
    check_center_rows,
)
from .._peaks.decision_graph import DecisionGraph
from .._utils.arrays import Floats, Integers
from .._utils.validation import check_row_indices
from .chunks import concatenate_chunks
from .lookup import PointIds, split_ids, to_ids
from .parents import PartitionedDecisionGraph
from .points import PartitionedPoints, Space
from .rows import expand_values
from .tasks import (
    Parts,
    compute,
    map_parts,
    persist,
)


def _gather_graph(
    points: PartitionedPoints, graph: PartitionedDecisionGraph, selections: Parts, *values: Parts
) -> tuple[Any, ...]:
    """As `PartitionedPoints.gather`, with a decision graph without parents for the index."""
    index, ids, density, delta, *fields = points.gather(selections, *graph[:2], *values)
    return DecisionGraph(index, density, delta, np.full(len(ids), INVALID_INDEX)), ids, *fields


def select_cluster_maxima(
    runtime: _core.Runtime,
    points: PartitionedPoints,
    graph: PartitionedDecisionGraph,
    labels: Parts,
    count: int,
) -> PointIds:
    """Return the densest point of each of `count` clusters, in descending γ."""
    arguments = points.indexes, graph.density, labels
    selections = map_parts(_find_cluster_maxima, *arguments, space=points.space, count=count)
    gathered, ids, labels = _gather_graph(points, graph, selections, labels)
    maxima = _find_cluster_maxima(gathered.index, gathered.density, labels, points.space, count)
    return ids[gathered.rank_by_gamma(runtime, maxima)]


def _find_cluster_maxima(
    index: NeighborIndex, density: Floats, labels: Any, space: Space, count: int
) -> PointIndices:
    maxima = _core.find_cluster_maxima(space.create_runtime(), index.core, density, labels, count)
    return maxima[maxima != INVALID_INDEX]


def select_centers(
    runtime: _core.Runtime,
    points: PartitionedPoints,
    graph: PartitionedDecisionGraph,
    rule: CenterRule,
) -> PointIds:
    """Apply a `rule` of thresholds, the slope or a count to the only points that it depends on."""
    extremes = np.array(compute(map_parts(_find_extremes, *graph[:2])))
    bounds = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)
    arguments, space = (points.indexes, *graph[:2]), points.space
    selections = persist(
        map_parts(_select_candidates, *arguments, space=space, rule=rule, bounds=bounds)
    )
    gathered, ids = _gather_graph(points, graph, selections)
    if rule.skip_outlier_groups and rule.n_clusters not in (None, "slope"):
        queries = gathered.select_top_gamma(runtime, int(rule.n_clusters) + EXTRA_CANDIDATE_COUNT)
        # The test for outlier groups reads the candidates' neighbours, and those of the neighbours.
        for _ in range(2):
            query_ids, coordinates = ids[queries], space.get_coordinates(gathered.index, queries)
            constants = {"space": space, "queries": coordinates}
            selections = persist(map_parts(_add_neighbors, points.indexes, selections, **constants))
            gathered, ids = _gather_graph(points, graph, selections)
            queries = np.flatnonzero(np.isin(ids, query_ids)).astype(np.uint32)
            nearest = gathered.index.find_knn_of_points(runtime, queries, MAX_OUTLIER_GROUP_SIZE)
            queries = np.unique(nearest[1])
    return ids[rule.select_centers(runtime, gathered)]


def _find_extremes(density: Floats, delta: Floats) -> list[list[float]]:
    return [[density.min(), delta.min()], [density.max(), delta.max()]]


def _select_candidates(
    index: NeighborIndex,
    density: Floats,
    delta: Floats,
    space: Space,
    rule: CenterRule,
    bounds: tuple[Floats, Floats],
) -> Integers:
    """The points with extreme values are included, because the slope rule scales by them."""
    extremes = [density.argmin(), density.argmax(), delta.argmin(), delta.argmax()]
    if rule.n_clusters is None:
        return np.union1d(extremes, np.flatnonzero(rule.exceeds_thresholds(density, delta)))
    if rule.n_clusters == "slope":
        count = rule.slope_window
        density, delta = (
            (values - low) / (high - low) if high > low else np.ones_like(values)
            for values, low, high in zip((density, delta), *bounds, strict=True)
        )
    else:
        # With fewer points, the rule would test smaller outlier groups.
        count = 4 * MAX_OUTLIER_GROUP_SIZE * int(rule.n_clusters) + EXTRA_CANDIDATE_COUNT
    runtime = space.create_runtime()
    return np.union1d(extremes, _core.select_top_gamma(runtime, index.core, density, delta, count))


def _add_neighbors(index: NeighborIndex, points: Integers, space: Space, queries: Floats) -> Any:
    runtime, k = space.create_runtime(), MAX_OUTLIER_GROUP_SIZE + 1
    return np.union1d(points, _core.find_knn_of_queries(runtime, index.core, queries, k)[1])


def select_rows(
    runtime: _core.Runtime,
    points: PartitionedPoints,
    graph: PartitionedDecisionGraph,
    centers: ArrayLike,
) -> PointIds:
    """Validate the row indices `centers`, and return their points in descending γ."""
    rows, chunks = check_row_indices("centers", centers, points.n_rows), points.chunks
    zero_weight_rows = rows[:0]
    if points.summary.has_zero_weights:
        weights = concatenate_chunks(chunks.weights, chunks.sizes, np.float64)
        zero_weight_rows = rows[weights[rows].compute() == 0]
    ids = expand_values(points, map_parts(_list_ids, points.numbers, points.first_rows))
    ids = ids[rows].compute()
    check_center_rows(rows, ids, zero_weight_rows)
    gathered, ids = _gather_graph(points, graph, split_ids(ids, len(points.indexes)))
    return ids[gathered.select_top_gamma(runtime, len(ids))]


def _list_ids(number: int, first_rows: Integers) -> PointIds:
    return to_ids(number, np.arange(len(first_rows)))
