"""The Gaussian mixture that places the borders between Gaussian clusters."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal


class Component(NamedTuple):
    weight: float
    mean: np.ndarray
    covariance: np.ndarray


def estimate_component(X, weights, responsibilities):
    weights, dimension = weights * responsibilities, X.shape[1]
    covariance = np.atleast_2d(np.cov(X.T, aweights=weights, ddof=0))
    shrinkage = dimension**2 / (responsibilities.sum() + dimension**2) + 0.002
    isotropic = np.trace(covariance) / dimension * np.eye(dimension)
    covariance += (shrinkage if dimension <= 12 else 1) * (isotropic - covariance)
    return Component(weights.sum(), np.average(X, axis=0, weights=weights), covariance)


def compute_log_densities(X, components, is_candidate):
    """Return the log of weight × density for each row and cluster, or −∞ if it is no candidate."""
    values = np.full(is_candidate.shape, -np.inf)
    for cluster, (weight, mean, covariance) in components.items():
        values[:, cluster] = np.log(weight) + multivariate_normal(mean, covariance).logpdf(X)
    return np.where(is_candidate, values, -np.inf)


def compute_misfit(log_density, log_inverse_radius, dimension):
    correlation = np.corrcoef(log_density, log_inverse_radius)[0, 1]
    return min(
        (1 - correlation) / max(0.35 / max(dimension, 2), 0.055),
        np.var(log_density - dimension * log_inverse_radius) / 0.15,
    )


def sample_clusters(graph, leaf_order, labels):
    """Return each row's cluster and stride, which is 0 outside the sample, and the candidates."""
    basin_clusters = labels[graph.peaks]
    clusters, strides = basin_clusters[graph.basin], np.zeros(len(labels))
    sizes, is_candidate = np.bincount(clusters), np.eye(labels.max() + 1, dtype=bool)
    for cluster in np.flatnonzero(sizes >= 60):
        stride = -(-sizes[cluster] // 2000)
        basins = [basin for basin in leaf_order if basin_clusters[basin] == cluster][::stride]
        strides[np.isin(graph.basin, basins)], rows = stride, clusters == cluster
        links = graph.affinity[rows].sum(axis=0) + graph.affinity[:, rows].sum(axis=1)
        affinities = np.bincount(clusters, links) * (sizes >= 60)
        affinities[cluster] = 0
        others = np.argsort(-affinities)[:6]
        is_candidate[cluster, others[affinities[others] >= 0.05]] = True
    return clusters, strides, is_candidate


def fit_mixture(X, graph, clusters, strides, is_candidate):
    """Return the accepted components by cluster."""
    weights = graph.weights * strides
    components = {
        cluster: estimate_component(X, weights, (clusters == cluster) * (strides > 0))
        for cluster in np.flatnonzero(is_candidate.sum(axis=1) > 1)
    }
    for iteration in range(16):
        rows = np.flatnonzero(np.isin(clusters, list(components)) & (strides > 0))
        if not components:
            break
        values = compute_log_densities(X[rows], components, is_candidate[clusters[rows]])
        values[values <= values.max(axis=1, keepdims=True) - 10] = -np.inf
        pairs = np.array([logsumexp(values, axis=1), np.log(graph.density[rows])])
        responsibilities = softmax(values, axis=1)
        updated = {
            cluster: estimate_component(X[rows], weights[rows], responsibilities[:, cluster])
            for cluster in components
        }
        shifts = [(updated[c].mean - old.mean, old.covariance) for c, old in components.items()]
        is_last = iteration == 15 or all(v @ np.linalg.solve(C, v) < 0.01**2 for v, C in shifts)
        components = {
            cluster: component
            for cluster, component in updated.items()
            if compute_misfit(*pairs[:, clusters[rows] == cluster], X.shape[1]) < 2 - is_last
            and (1 - responsibilities[clusters[rows] == cluster, cluster]).sum() >= 8
            and np.average(
                responsibilities[:, cluster], weights=weights[rows] * (clusters[rows] == cluster)
            )
            > 2 / 3
        }
        if is_last:
            break
    return components


def has_own_mode(own, other):
    rows = np.array([own.mean, 0.75 * own.mean + 0.25 * other.mean])
    values = compute_log_densities(rows, {0: own, 1: other}, np.ones((2, 2), bool))
    return np.diff(logsumexp(values, axis=1))[0] < 0


def measure_borders(graph, labels, cluster_count):
    """Return each cluster's affinity to others, if a basin has the label of its median row."""
    members = [graph.order[graph.basin[graph.order] == basin] for basin in range(len(graph.peaks))]
    labels = labels[[rows[len(rows) // 2] for rows in members]][graph.basin]
    crossing = graph.affinity * (labels[:, None] != labels)
    return np.bincount(labels, crossing.sum(axis=0) + crossing.sum(axis=1), cluster_count)


def assign_by_mixture(X, graph, leaf_order, labels):
    clusters, strides, is_candidate = sample_clusters(graph, leaf_order, labels)

    def assign_labels(components):
        values = compute_log_densities(X, components, is_candidate[labels])
        return np.where(np.isin(labels, list(components)), values.argmax(axis=1), labels)

    components = fit_mixture(X, graph, clusters, strides, is_candidate)
    components = {
        c: own
        for c, own in components.items()
        if all(
            has_own_mode(own, components[o]) for o in components if o != c and is_candidate[c, o]
        )
    }
    old, new = (
        measure_borders(graph, values, len(is_candidate))
        for values in (labels, assign_labels(components))
    )
    max_ratio = 1.2 + 1.5 / (X.shape[1] - 1) ** 1.5
    return assign_labels(
        {c: value for c, value in components.items() if new[c] <= max_ratio * old[c]}
    )
