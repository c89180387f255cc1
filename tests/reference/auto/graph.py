"""The neighbour graph, the density and the basins."""

from types import SimpleNamespace

import numpy as np

from ..neighbors import argsort_descending, knn


def choose_neighbor_count(n, is_one_dimensional=False):
    max_k = np.clip(n // 12_500, 16, 24) if is_one_dimensional else np.clip(2_000_000 // n, 10, 16)
    return max(min(int(1.5 * np.log2(n) + 0.5), max_k, n // 4), 3)


def estimate_dimension(mean_distance_ratio):
    """Invert ratio = d / (d + 1), the expected ratio in d dimensions."""
    return 1 / np.clip(1 / mean_distance_ratio - 1, 0.02, 2)


def round_sum(value):
    """Round to 32 significant bits."""
    mantissa, exponent = np.frexp(value)
    return np.ldexp(np.round(np.ldexp(mantissa, 32)), exponent - 32)


def build_graph(D, weights, ranks):
    """Return the statistics of each row, and those of each edge as row-to-neighbour matrices."""
    n = len(D)
    k = min(choose_neighbor_count(n), n - 1)
    distances, neighbors = knn(D, k, ranks)
    is_edge = np.zeros((n, n), dtype=bool)
    np.put_along_axis(is_edge, neighbors, True, axis=1)
    unit = np.sort(distances.mean(axis=1))[n // 2]
    lengths, radius = D / unit, distances.mean(axis=1) / unit
    distance_ratio = distances[:, :-1].mean(axis=1) / distances[:, -1]
    dimension = 1 / round_sum(1 / estimate_dimension(distance_ratio.mean()))

    relative_weights = weights / round_sum(weights.mean())
    weight_term = np.log(relative_weights) / dimension
    density = np.exp(weight_term) / radius
    neighborhoods = np.column_stack([np.arange(n), neighbors])
    smoothed = np.log(radius).clip(max=12)[neighborhoods].mean(axis=1)
    smoothed -= np.log(relative_weights[neighborhoods].mean(axis=1)) / dimension
    affinity = is_edge * np.exp(-np.minimum(lengths**2 / np.outer(radius, radius), 30))
    log_length = np.log(lengths + np.eye(n)) - np.add.outer(weight_term, weight_term) / 2

    # An isolated heavy point stands for k rows, with edges of affinity 1 between all pairs.
    is_light_and_distant = is_edge & (weights * k <= weights[:, None]) & (lengths > 3 * radius)
    multiplicity = np.where(2 * is_light_and_distant.sum(axis=1) > k, k, 1)
    looped_affinity = affinity + np.diag(multiplicity * (multiplicity - 1))

    order = argsort_descending(density, ranks)
    parent, delta = np.full(n, -1), np.zeros(n)
    for position, row in enumerate(order[1:], 1):
        parent[row] = order[np.lexsort((ranks[order[:position]], D[row, order[:position]]))[0]]
        delta[row] = lengths[row, parent[row]]
    delta[order[0]] = delta.max()

    peak = np.arange(n)
    for row in order:
        if parent[row] in neighbors[row, :2] and multiplicity[row] == 1:
            peak[row] = peak[parent[row]]
    peaks, basin = np.unique(peak, return_inverse=True)
    return SimpleNamespace(
        k=k,
        dimension=dimension,
        weights=weights,
        ranks=ranks,
        multiplicity=multiplicity,
        distance_ratio=distance_ratio,
        weight_term=weight_term,
        radius=radius,
        log_radius=np.log(np.minimum(radius, np.exp(12)) / (radius * density)),
        smoothed=smoothed,
        density=density,
        order=order,
        parent=parent,
        delta=delta,
        peaks=peaks,
        basin=basin,
        neighbors=neighbors,
        is_edge=is_edge,
        log_length=log_length,
        affinity=affinity,
        edge_count=np.minimum(affinity / 1e-4, 1),
        volume=looped_affinity.sum(axis=0) + looped_affinity.sum(axis=1),
        flow=looped_affinity * np.outer(density, density),
    )


def sum_by_basin_pair(graph, edge_values):
    """Return the sums of `edge_values` between each two distinct basins, in both directions."""
    membership = np.eye(len(graph.peaks))[graph.basin]
    sums = membership.T @ (edge_values + edge_values.T) @ membership
    np.fill_diagonal(sums, 0)
    return sums
