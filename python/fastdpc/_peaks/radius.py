"""The cut for `max_radius`, which splits clusters until each point is near its centre."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._index.precomputed import GraphIndex
from .._utils.arrays import Floats, Integers, Mask
from .hierarchy import PeakHierarchy

#: The number of points whose distances to their centres are computed in one call.
_BLOCK_SIZE = 128


def limit_radius(
    runtime: _core.Runtime,
    hierarchy: PeakHierarchy,
    cut: tuple[PointIndices, PointIndices],
    min_cluster_size: float | None,
    max_radius: float,
    is_exempt: Mask,
) -> tuple[PointIndices, PointIndices]:
    """Return centres and labels in which all but `is_exempt` are within `max_radius` of a centre.

    `cut` is the result of `hierarchy.cut` for `min_cluster_size` and an automatic count.
    """
    graph = hierarchy.decision_graph
    graph.index.metric.check_distance_unit("max_radius", max_radius)
    find_distant = partial(_find_distant_points, runtime, graph.index, max_radius, is_exempt)
    points, peaks = np.arange(graph.index.n_points), hierarchy.peaks.astype(np.intp)
    initial_centers = cut[0][cut[1]]
    distant = find_distant(points, initial_centers)
    if len(distant) == 0:
        return cut

    # First split each basin at the edges of highest γ, then the tree of basins.
    parents = hierarchy.get_basin_parents(runtime).astype(np.intp)
    roots = _cut_forest(parents, graph.density * graph.delta, points, find_distant)
    merges = hierarchy.rank_merges(min_cluster_size)[0]
    kept_merges = merges[hierarchy.select_best_merges(min_cluster_size).sum() :]
    edges = peaks[hierarchy.closest_basins[kept_merges[::-1]]]
    roots = _cut_tree(edges, graph.density, roots, find_distant)

    # A cluster that fits keeps the borders that `hierarchy.cut` has refined.
    is_kept = ~np.isin(cut[1], cut[1][distant]) & (roots[initial_centers] == initial_centers)
    roots = np.where(is_kept & (roots != points), initial_centers, roots)
    centers = graph.rank_by_gamma(runtime, np.flatnonzero(roots == points).astype(np.uint32))
    labels = np.zeros(len(points), np.uint32)
    labels[centers] = np.arange(len(centers))
    return centers, labels[roots]


FindDistant = Callable[[Integers, Integers], Integers]


def _cut_forest(
    parents: Integers, priorities: Floats, points: Integers, find_distant: FindDistant
) -> Integers:
    """Cut the edge of highest priority above each distant point, and return each point's root."""
    while True:
        roots, top_edges = _follow_paths(parents, priorities)
        if len(distant := find_distant(points, roots[points])) == 0:
            return roots
        parents[top_edges[distant]] = top_edges[distant]
        points = np.flatnonzero(np.isin(roots, roots[distant]))


def _cut_tree(
    edges: Integers, density: Floats, owners: Integers, find_distant: FindDistant
) -> Integers:
    """As `_cut_forest` for undirected `edges` in ascending priority, rooted at the densest node.

    The nodes are the points in `owners`, which has the node of each point.
    """
    nodes, point_nodes = np.unique(owners, return_inverse=True)
    edges, count = point_nodes[edges], len(nodes)
    by_density, points = np.argsort(-density[nodes], kind="stable"), np.arange(len(owners))
    while True:
        graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
        components = connected_components(graph, directed=False)[1]
        tops = by_density[np.unique(components[by_density], return_index=True)[1]]
        # An extra node above all components lets one search orient every edge.
        links = np.concatenate([edges, np.column_stack([tops, np.full(len(tops), count)])])
        graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (count + 1, count + 1))
        parents = breadth_first_order(graph, count, directed=False)[1][:count].astype(np.intp)
        parents[tops] = tops
        edge_numbers = np.zeros(count, np.intp)
        lower_nodes = np.where(parents[edges[:, 0]] == edges[:, 1], *edges.T)
        edge_numbers[lower_nodes] = np.arange(len(edges))
        roots, top_edges = _follow_paths(parents, edge_numbers)
        centers = nodes[roots[point_nodes]]
        if len(distant := find_distant(points, centers[points])) == 0:
            return centers
        edges = np.delete(edges, edge_numbers[top_edges[point_nodes[distant]]], axis=0)
        points = np.flatnonzero(np.isin(centers, centers[distant]))


def _follow_paths(parents: Integers, priorities: Floats | Integers) -> tuple[Integers, Integers]:
    """Return each node's root, and the node of highest priority on its path below that root."""
    roots, top_nodes = parents, np.arange(len(parents))
    priorities = np.where(parents == top_nodes, -np.inf, priorities)
    while True:
        candidates = top_nodes[roots]
        top_nodes = np.where(priorities[candidates] > priorities[top_nodes], candidates, top_nodes)
        if np.array_equal(ancestors := roots[roots], roots):
            return roots, top_nodes
        roots = ancestors


def _find_distant_points(
    runtime: _core.Runtime,
    index: NeighborIndex,
    max_radius: float,
    is_exempt: Mask,
    points: Integers,
    centers: Integers | PointIndices,
) -> Integers:
    """Return those of `points` that are farther than `max_radius` from their `centers`."""
    order = np.argsort(centers, kind="stable")
    order = order[(~is_exempt[points] & (points != centers))[order]]
    points, centers = points[order].astype(np.uint32), centers[order].astype(np.uint32)
    distances = np.empty(len(points))
    for start in range(0, len(points), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        sources, rows = np.unique(centers[block], return_inverse=True)
        matrix = _compute_distances(runtime, index, sources, points[block], max_radius)
        distances[block] = matrix[rows, np.arange(len(rows))]
    return points[distances > max_radius].astype(np.intp)


def _compute_distances(
    runtime: _core.Runtime,
    index: NeighborIndex,
    sources: PointIndices,
    targets: PointIndices,
    limit: float,
) -> Floats:
    """Return the distance matrix, in which values above `limit` may be infinite."""
    if isinstance(index, GraphIndex):
        source_rows, target_rows = map(index.core.get_representative_rows, (sources, targets))
        return dijkstra(index._graph, False, source_rows, limit=limit)[:, target_rows]
    coordinates, metric = index.get_coordinates(sources), index.metric
    if metric.name == "precomputed":
        return coordinates[:, targets]
    pair = coordinates, index.get_coordinates(targets)
    if sparse.issparse(coordinates):
        rows = sparse.vstack(pair, format="csr")
        # Columns that are 0 in all these rows do not affect their distances.
        dense_rows = rows[:, np.union1d(rows.indices, [0])].toarray()
        pair = dense_rows[: len(sources)], dense_rows[len(sources) :]
    return _core.compute_pairwise_distances(runtime, *pair, metric.name, metric.periods)
