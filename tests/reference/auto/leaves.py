"""The leaves of large data: average linkage in which a small, untested merge is the only kind."""

import numpy as np

from .features import compute_conductance
from .graph import estimate_dimension, sum_by_basin_pair


def needs_test(graph, is_inside):
    size, n = is_inside.sum(), len(is_inside)
    outer_flow = graph.flow[is_inside[:, None] != is_inside].sum()
    conductance = compute_conductance(outer_flow, graph.flow[np.ix_(is_inside, is_inside)].sum())
    dimension = estimate_dimension(graph.distance_ratio[is_inside].mean())
    exponent = np.clip(0.3 * np.log10(n) - 0.75, 0.3, 0.6)
    return size >= 3 and conductance < (size / n) ** (exponent / dimension)


def find_leaves(graph, max_size):
    """Return the sets of rows that remain when no pair of mutually strongest groups may merge."""
    groups, density_ranks = graph.basin.copy(), np.argsort(graph.order)
    flows, volumes = sum_by_basin_pair(graph, graph.flow), np.bincount(graph.basin, graph.volume)

    def may_merge(pair):
        masks = [groups == group for group in pair]
        smaller = min(masks, key=lambda mask: (mask.sum(), -density_ranks[mask].min()))
        return np.sum(masks) <= max_size and not needs_test(graph, smaller)

    while True:
        best = (flows / volumes).argmax(axis=1)
        pairs = [(a, b) for a, b in enumerate(best) if a < b and best[b] == a and flows[a, b] > 0]
        if not (pair := next(filter(may_merge, pairs), None)):
            return {frozenset(np.flatnonzero(groups == group)) for group in set(groups)}
        a, b = pair
        groups[groups == b] = a
        volumes[a] += volumes[b]
        flows[a] = flows[:, a] = flows[a] + flows[b]
        flows[a, a] = flows[b] = flows[:, b] = 0
