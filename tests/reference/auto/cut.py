"""The selection of merges to cut, and the labels that follow from them."""

import numpy as np

from ..neighbors import argsort_descending
from .graph import sum_by_basin_pair
from .mixture import assign_by_mixture
from .scoring import compute_purity
from .tree import list_merges


def meets_min_weight(merge, min_weight):
    return min(child.weight for child in merge.children) >= min_weight


def compute_values(root, dimension, scores, model):
    """Return what each node adds to the objective of a partition."""
    values = {node: score * node.size for node, score in scores.items()}
    values[root] += min(model.root_margin / np.sqrt(root.size * dimension), 0.7) * root.size
    return values


def find_best_partition(node, log_odds, values, min_weight, required_merge=None):
    """Return the maximum total value, and the tested merges above that partition of `node`.

    `required_merge` must be among them.
    """

    def find_best_split(node):
        if not node.children:
            return -np.inf, []
        if node not in log_odds:
            return find_best_split(node.children[1])  # The smaller child is a fragment of no value.
        (value_a, merges_a), (value_b, merges_b) = (
            find_best_partition(child, log_odds, values, min_weight, required_merge)
            for child in node.children
        )
        return value_a + value_b, [*merges_a, *merges_b, node]

    if node.weight < min_weight:
        return 0, []
    if required_merge and set(required_merge.basins) <= set(node.basins):
        return find_best_split(node)
    return max((values.get(node, 0), []), find_best_split(node), key=lambda pair: pair[0])


def select_best_merges(root, log_odds, scores, values, model, min_weight):
    """Return the likely borders above the partition of maximum total value."""
    splits = find_best_partition(root, log_odds, values, min_weight)[1]

    def sum_scores(node):
        if any(merge in splits for merge in list_merges(node)):
            return sum(map(sum_scores, node.children))
        return scores.get(node, 0) * node.size

    def has_cluster(node):
        if any(merge in splits for merge in list_merges(node)):
            return any(map(has_cluster, node.children))
        return (
            node in scores
            and scores[node] >= 0.35 * sum_scores(root) / root.size
            and node.size >= 4
        )

    return [
        merge
        for merge, value in log_odds.items()
        if meets_min_weight(merge, min_weight)
        and (
            value == np.inf
            or (
                merge in splits
                and value > model.min_log_odds
                and all(map(has_cluster, merge.children))
            )
        )
    ]


def mark_isolated_groups(X, graph, statistics, log_odds, scores):
    """Raise the log odds and the scores of heavy basins and of small remote groups."""
    clipped_log_odds = {merge: np.clip(value, -10, 10) for merge, value in log_odds.items()}
    for merge, value in clipped_log_odds.items():
        smaller, larger = merge.children
        is_heavy = graph.weights[graph.peaks[smaller.basins[0]]] >= graph.k * np.median(
            graph.weights
        )
        is_heavy &= not smaller.children and statistics[smaller].conductance < 0.01
        radius = np.exp(max(statistics[child].log_radius for child in merge.children))
        is_remote = (
            graph.k <= smaller.size <= larger.size / 20
            and value > 0
            and np.exp(merge.gap) > 7.5 * radius
        )
        centroid_distance = np.linalg.norm(
            X[smaller.rows].mean(axis=0) - X[larger.rows].mean(axis=0)
        )
        is_outside = all(
            centroid_distance**2 > 9 * X[child.rows].var(axis=0).sum() for child in merge.children
        )
        if is_heavy or is_remote:
            scores[smaller] = max(scores[smaller], 0.5)
        if is_heavy or (
            is_remote and is_outside and compute_purity(larger, clipped_log_odds) > 0.3
        ):
            log_odds[merge] = np.inf


def compute_priorities(root, log_odds, scores, values, bottlenecks, model):
    best, gains = select_best_merges(root, log_odds, scores, values, model, 0), {}
    count, max_value = 1 + len(best), find_best_partition(root, log_odds, values, 0)[0]
    for merge in log_odds:
        loss = max_value - find_best_partition(root, log_odds, values, 0, merge)[0]
        gains[merge] = (
            min(count / 20, 1) * model.loss_weight * max(1.5 - loss * count / root.size, 0)
        )
    return {
        merge: np.clip(log_odds.get(merge, -20), -20, 6)
        + 20
        + (model.best_size_weight if merge in best else model.size_weight)
        * np.log1p(merge.children[0].size)
        + model.gap_weight * np.logaddexp(0, min(merge.gap, 6)) * (merge in log_odds)
        + model.bottleneck_weight * np.clip(bottlenecks.get(merge, 0), 0, 5)
        + gains.get(merge, 0)
        for merge in list_merges(root)
    }


def split_subtrees(node, max_size):
    if not node.children or node.size <= max_size:
        return [node]
    return [subtree for child in node.children for subtree in split_subtrees(child, max_size)]


def move_subtrees(graph, root, clusters, min_weight):
    """Return each basin's cluster, after moving subtrees to their most strongly linked cluster."""
    initial, clusters = clusters, clusters.copy()
    exponent = max(1 - 5 / graph.dimension, 0.3)
    sizes, weights = (np.bincount(graph.basin, w) for w in (graph.multiplicity, graph.weights))
    density = np.exp(-np.bincount(graph.basin, graph.multiplicity * graph.smoothed) / sizes)
    links = sum_by_basin_pair(graph, graph.flow) * np.outer(density, density)
    max_size = np.bincount(clusters, sizes).max() / 8
    for level in [4**power for power in range(15, 0, -1) if 4**power <= max_size]:
        # A subtree is examined again only after a neighbour has moved, in at most 4 sweeps.
        is_pending = np.ones(len(clusters), dtype=bool)
        for subtree in 4 * split_subtrees(root, level):
            members, own = subtree.basins, clusters[subtree.basins[0]]
            if not is_pending[members].any():
                continue
            is_pending[members] = False
            cluster_sizes = np.bincount(clusters, sizes)
            if (
                8 * subtree.size > cluster_sizes[own]
                or np.delete(weights * (clusters == own), members).sum() < min_weight
                or (clusters[members] != own).any()
            ):
                continue
            outer_links = links[members].sum(axis=0)
            outer_links[members] = 0
            strengths = (
                np.bincount(clusters, outer_links) / np.maximum(cluster_sizes, 1) ** exponent
            )
            if strengths.max() > strengths[own]:
                clusters[members] = strengths.argmax()
                is_pending |= outer_links > 0
    is_absorbed = 2 * np.bincount(clusters, sizes, len(sizes)) < np.bincount(
        initial, sizes, len(sizes)
    )
    return np.where(is_absorbed[initial], initial, clusters)


def vote_on_borders(graph, labels, factors):
    votes = (graph.affinity * graph.weights) @ np.eye(labels.max() + 1)[labels] * factors
    # A tie goes to the row's own label, and then to that of the nearest voter.
    candidates = np.column_stack([labels, labels[graph.neighbors]])
    winners = np.take_along_axis(votes, candidates, axis=1).argmax(axis=1)
    voted_labels = candidates[np.arange(len(labels)), winners]
    is_interior = (labels[graph.neighbors] == labels[:, None]).all(axis=1)
    return np.where(is_interior, labels, voted_labels)


def constrain_labels(graph, labels, proposed, centers, min_weight, min_fraction=0):
    proposed[centers] = labels[centers]
    retained_weights = np.bincount(labels, graph.weights * (proposed == labels))
    limits = np.maximum(min_weight, min_fraction * np.bincount(labels, graph.weights))
    return np.where((retained_weights < limits)[labels], labels, proposed)


def label_rows(X, graph, root, cut_merges, min_weight):
    """Return the centres in descending γ, and the labels."""
    clusters = np.arange(len(graph.peaks))
    for merge in list_merges(root):
        if merge not in cut_merges:
            a, b = clusters[list(merge.closest_basins)]
            clusters[clusters == a] = b
    clusters = move_subtrees(graph, root, clusters, min_weight)[graph.basin]
    peaks = graph.order[np.unique(clusters[graph.order], return_index=True)[1]]
    gamma_order = argsort_descending(graph.density * graph.delta, graph.ranks)
    centers = gamma_order[np.isin(gamma_order, peaks)]
    labels = (clusters[:, None] == clusters[centers]).argmax(axis=1)
    round_count, exponent, fraction = (3, 0.4, 0.5) if graph.dimension > 3 else (1, 0, 0)
    initial, factors = labels, np.bincount(labels, graph.multiplicity) ** -exponent
    for _ in range(round_count):
        voted = vote_on_borders(graph, labels, factors)
        labels = constrain_labels(graph, initial, voted, centers, min_weight, fraction)
    assigned = assign_by_mixture(X, graph, root.basins, labels)
    return centers, constrain_labels(graph, labels, assigned, centers, min_weight)
