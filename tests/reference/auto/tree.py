"""Average linkage over the basins, by merging the strongest link first."""

from dataclasses import dataclass

import numpy as np

from .graph import sum_by_basin_pair


@dataclass(eq=False)
class Node:
    #: Those of the smaller child, then those of the larger.
    basins: list
    rows: np.ndarray
    size: int
    weight: float
    #: The position of the densest row in descending order of density.
    peak_rank: int
    #: The smaller and the larger child. A basin has none.
    children: tuple = ()
    #: The basins at the ends of the shortest edge between the children, and its log length.
    closest_basins: tuple = ()
    gap: float = np.nan


def list_nodes(node):
    """Return the nodes of the subtree `node`, children first."""
    return [other for child in node.children for other in list_nodes(child)] + [node]


def list_merges(node):
    return [other for other in list_nodes(node) if other.children]


def select_edges(graph, first_rows, second_rows):
    """Return the sources and the targets of the edges between two sets, in both directions."""
    edges = []
    for sources, targets in (first_rows, second_rows), (second_rows, first_rows):
        i, j = np.nonzero(graph.is_edge[np.ix_(sources, targets)])
        edges.append([sources[i], targets[j]])
    return tuple(np.unique(np.hstack(edges), axis=1))


def merge_nodes(nodes, closest_basins, gap):
    a, b = sorted(nodes, key=lambda node: (node.size, -node.peak_rank))
    totals = a.basins + b.basins, np.append(a.rows, b.rows), a.size + b.size, a.weight + b.weight
    return Node(*totals, min(a.peak_rank, b.peak_rank), (a, b), tuple(closest_basins), gap)


def build_tree(graph):
    """Return the root."""
    groups, density_ranks = {}, np.argsort(graph.order)
    for basin in range(len(graph.peaks)):
        rows = graph.order[graph.basin[graph.order] == basin]
        size, weight = graph.multiplicity[rows].sum(), graph.weights[rows].sum()
        groups[basin] = Node([basin], rows, size, weight, density_ranks[rows[0]])

    flows, volumes = sum_by_basin_pair(graph, graph.flow), np.bincount(graph.basin, graph.volume)
    while flows.any():
        a, b = np.unravel_index((flows / np.outer(volumes, volumes)).argmax(), flows.shape)
        edges = select_edges(graph, groups[a].rows, groups[b].rows)
        ends = tuple(np.transpose(edges)[graph.log_length[edges].argmin()])
        nodes = groups[a], groups.pop(b)
        groups[a] = merge_nodes(nodes, graph.basin[list(ends)], graph.log_length[ends])
        volumes[a] += volumes[b]
        flows[a] = flows[:, a] = flows[a] + flows[b]
        flows[a, a] = flows[b] = flows[:, b] = 0

    # Each remaining component is linked from its densest row to that row's parent, shortest first.
    peaks = {graph.order[np.isin(graph.order, group.rows)][0] for group in groups.values()}
    for peak in sorted(peaks - {graph.order[0]}, key=lambda row: graph.delta[row]):
        ends = [peak, graph.parent[peak]]
        a, b = (next(key for key in groups if row in groups[key].rows) for row in ends)
        nodes = groups[a], groups.pop(b)
        groups[a] = merge_nodes(nodes, graph.basin[ends], np.log(graph.delta[peak]))
    (root,) = groups.values()
    return root
