"""SNN-DPC and SKM-DPC."""

import numpy as np


def compute_similarity(lists, method):
    is_mutual = lists.membership * lists.membership.T > 0
    np.fill_diagonal(is_mutual, False)
    S, T = lists.shared_counts, lists.distance_sums
    if method == "snn":
        return is_mutual * S**2 / np.maximum(T, lists.resolution)
    return is_mutual * np.exp(-T / np.maximum(S, 1))


def compute_density(lists, method, amplification=3):
    sums = compute_similarity(lists, method).sum(axis=1)[lists.first_duplicates]
    return sums if method == "snn" else sums**amplification


def compute_costs(D, lists):
    return D * (lists.sums[:, None] + lists.sums[None])


def assign_labels(D, lists, centers, ranks, method):
    labels = np.full(len(D), -1)

    def set_label(row, label):
        labels[lists.first_duplicates == lists.first_duplicates[row]] = label

    for label, center in enumerate(centers):
        set_label(center, label)
    queue = list(centers)
    min_shared_count = lists.size * (0.5 if method == "snn" else 0.75)
    for a in queue:
        for b in lists.rows[a]:
            if labels[b] < 0 and lists.shared_counts[a, b] >= min_shared_count:
                set_label(b, labels[a])
                queue.append(b)

    while (labels < 0).any():
        votes = (labels[lists.rows, None] == np.arange(len(centers))).sum(axis=1)
        max_votes = np.where(labels < 0, votes.max(axis=1), 0)
        if max_votes.any():
            rows = np.flatnonzero(max_votes == max_votes.max())
            labels[rows] = votes[rows].argmax(axis=1)
        else:
            gaps = np.where((labels[:, None] < 0) & (labels[None] >= 0), D, np.inf)
            a, b = np.nonzero(gaps == gaps.min())
            endpoint_ranks = np.sort([ranks[a], ranks[b]], axis=0)
            nearest = np.lexsort((endpoint_ranks[1], endpoint_ranks[0]))[0]
            set_label(a[nearest], labels[b[nearest]])
    return labels
