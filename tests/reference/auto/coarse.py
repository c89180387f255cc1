"""The units of large data, and the top of the tree over them, in sparse matrices."""

import numpy as np
from scipy import sparse


def contract(matrix, groups):
    """Sum the rows and the columns of `matrix` by `groups`, and drop the diagonal."""
    membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    contracted = membership @ matrix @ membership.T
    return (sparse.triu(contracted, 1) + sparse.tril(contracted, -1)).tocsr()


def merge_reciprocal_pairs(flows, volumes, members):
    """Return the nodes of average linkage as sets of `members`, children first."""
    nodes = list(members)
    while flows.nnz:
        best, own = (flows * (1 / volumes)).argmax(axis=1).ravel(), np.arange(len(volumes))
        is_second = (best[best] == own) & (best < own) & (np.diff(flows.indptr) > 0)
        members = list(members)
        for second in np.flatnonzero(is_second):
            members[best[second]] |= members[second]
            nodes.append(members[best[second]])
        groups = np.unique(np.where(is_second, best, own), return_inverse=True)[1]
        members = [members[first] for first in np.flatnonzero(~is_second)]
        flows, volumes = contract(flows, groups), np.bincount(groups, volumes)
    return nodes


def build_coarse_tree(lengths, neighbors, basin):
    """Return the linked nodes as sets of basins, and a function for two nodes' coarse valley."""
    (n, k), radius = lengths.shape, lengths.mean(axis=1)
    dimension = 1 / np.clip(1 / (lengths[:, :-1].mean(axis=1) / lengths[:, -1]).mean() - 1, 0.02, 2)
    smoothed = (np.log(radius) + np.log(radius)[neighbors].sum(axis=1)) / (k + 1)
    products = radius[:, None] * radius[neighbors]
    affinity = np.exp(-np.minimum(lengths**2 / products, 30))

    def to_matrix(values):
        return sparse.csr_array(
            (values.ravel(), (np.arange(n).repeat(k), neighbors.ravel())), (n, n)
        )

    volumes = np.bincount(basin, (to_matrix(affinity) + to_matrix(affinity).T).sum(axis=1))
    flows = contract(to_matrix(affinity / products), basin)
    flows, sizes, unit_size = flows + flows.T, np.bincount(basin), n / 512
    nodes = merge_reciprocal_pairs(flows, volumes, [frozenset([b]) for b in range(len(sizes))])
    nodes = [node for node in nodes if len(node) == 1 or sizes[list(node)].sum() <= unit_size]
    last_nodes = np.zeros(len(sizes), int)
    for number, node in enumerate(nodes):
        last_nodes[list(node)] = number
    unit_nodes, units = np.unique(last_nodes, return_inverse=True)

    coarse = np.bincount(units[basin], smoothed) / np.bincount(units, sizes)
    factors = np.exp(-min(np.sqrt(unit_size) / 3 - 1, 4) * min(dimension, 2) * coarse)
    unit_flows = contract(flows, units).tocoo()
    unit_flows.data *= factors[unit_flows.row] * factors[unit_flows.col]
    members = [nodes[number] for number in unit_nodes]
    unit_volumes = np.bincount(units, volumes) * factors
    nodes += merge_reciprocal_pairs(unit_flows.tocsr(), unit_volumes, members)
    links = contract(to_matrix(np.minimum(affinity / 1e-4, 1)), basin) > 0.5
    links = links + links.T

    def compute_valley(first, second, node_dimension):
        first_radii, second_radii = coarse[units[first]], coarse[units[second]]
        rows, columns = links[first][:, second].nonzero()
        saddle = ((first_radii[rows] + second_radii[columns]) / 2).min(initial=np.inf)
        depth = node_dimension * (saddle - max(first_radii.min(), second_radii.min()))
        return np.arcsinh(min(depth, 2) * np.sqrt(min(unit_size, 500)) / 2)

    return set(nodes), compute_valley
