"""Changes that real data undergoes, and that must not change its clusters.

Each takes rows and labels, and returns new ones.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin

from .sampling import draw_centers, draw_count, draw_log_uniform, draw_rotation


def _compute_cluster_deviation(X, labels):
    """Return the lower quartile over clusters of the median deviation of a feature."""
    deviations = [np.median(X[labels == value].std(axis=0)) for value in np.unique(labels)]
    return np.quantile(deviations, 0.25)


def _append_noise(X, labels, noise):
    return np.concatenate([X, noise]), np.pad(labels, (0, len(noise)), constant_values=-1)


def add_background(rng, X, labels):
    """Add 2% to 50% of rows: uniform in few dimensions, and with shuffled columns in many."""
    count = int(len(X) * draw_log_uniform(rng, 0.02, 0.15 if rng.random() < 0.6 else 1)) + 1
    if X.shape[1] > 5:
        return _append_noise(
            X, labels, np.take_along_axis(X, rng.integers(len(X), size=(count, X.shape[1])), 0)
        )
    low, high = np.quantile(X, [0.002, 0.998], axis=0)
    margin = rng.uniform(0, 0.3) * (high - low)
    return _append_noise(X, labels, rng.uniform(low - margin, high + margin, (count, X.shape[1])))


def add_outliers(rng, X, labels):
    noise = rng.normal(size=(draw_count(rng, 1, 3 + len(X) // 100), X.shape[1]))
    return _append_noise(
        X, labels, X.mean(axis=0) + noise * X.std() * draw_log_uniform(rng, 2, 100)
    )


def add_bridges(rng, X, labels):
    """Add thin lines of noise between random rows."""
    ends = X[rng.integers(len(X), size=(2, draw_count(rng, 1, 4)))]
    count = int(len(X) * rng.uniform(0.005, 0.04)) + 1
    start, stop = ends[:, rng.integers(ends.shape[1], size=count)]
    jitter = 0.03 * _compute_cluster_deviation(X, labels) * rng.normal(size=start.shape)
    return _append_noise(X, labels, start + rng.random((count, 1)) * (stop - start) + jitter)


def thin_evenly(rng, X, labels):
    """Drop one row of each closest pair, which spaces rows more evenly than random sampling."""
    for _ in range(rng.integers(1, 4)):
        if len(X) > 200:
            nearest = KDTree(X).query(X, 2)[1][:, 1]
            is_kept = (nearest[nearest] != np.arange(len(X))) | (nearest > np.arange(len(X)))
            X, labels = X[is_kept], labels[is_kept]
    return X, labels


def round_columns(rng, X, labels):
    """Round one column or all, then perhaps add jitter far below the step."""
    step = _compute_cluster_deviation(X, labels) * rng.uniform(0.12, 1.1)
    is_rounded = (np.arange(X.shape[1]) == rng.integers(X.shape[1])) | (rng.random() < 0.55)
    jitter = rng.choice([0, draw_log_uniform(rng, 1e-5, 0.02)]) * rng.normal(size=X.shape)
    return np.where(is_rounded, step * (np.round(X / step) + jitter), X), labels


def round_with_jitter(rng, X, labels):
    """Round every column coarsely, and add jitter far below the step."""
    step = _compute_cluster_deviation(X, labels) * rng.uniform(0.4, 1.3)
    return np.round(X / step) + draw_log_uniform(rng, 1e-5, 0.02) * rng.normal(size=X.shape), labels


def clip_columns(rng, X, labels):
    return np.maximum(
        X, np.quantile(X, rng.uniform(0.03, 0.3) / (labels.max() + 1) ** 0.5, axis=0)
    ), labels


def add_near_duplicates(rng, X, labels):
    """Record some rows several more times, with tiny jitter."""
    repeat_count = draw_count(rng, 2, min(len(X) // 30, 60))
    source_count = int(len(X) * draw_log_uniform(rng, 0.03, 0.7) / repeat_count) + 1
    sources = np.repeat(rng.integers(len(X), size=source_count), repeat_count)
    jitter = _compute_cluster_deviation(X, labels) * draw_log_uniform(rng, 1e-7, 3e-3)
    duplicates = X[sources] + jitter * rng.normal(size=X[sources].shape)
    return np.concatenate([X, duplicates]), np.concatenate([labels, labels[sources]])


def repeat_every_row(rng, X, labels):
    """Record every row a few times, with tiny jitter."""
    is_kept = rng.random(len(X)) < max(0.5, 100 / len(X))
    rows = np.repeat(np.arange(len(X)), is_kept * rng.integers(2, rng.integers(3, 8), len(X)))
    jitter = _compute_cluster_deviation(X, labels) * draw_log_uniform(rng, 1e-7, 3e-3)
    return X[rows] + jitter * rng.normal(size=X[rows].shape), labels[rows]


def separate_groups(rng, X, labels):
    """Move groups of adjacent clusters apart, which makes no cluster less distinct."""
    means = np.array([X[labels == value].mean(axis=0) for value in np.unique(labels)])
    seeds = rng.permutation(means)[: draw_count(rng, 2, min(len(means) - 1, 6))]
    groups = cdist(means, seeds).argmin(axis=1)[np.unique(labels, return_inverse=True)[1]]
    members = [X[groups == group] for group in range(len(seeds))]
    radii = np.sqrt([rows.var(axis=0).sum() for rows in members]) + 1e-3 * X.std()
    radii *= (0.4 + 1.7 / np.sqrt(X.shape[1])) * draw_log_uniform(rng, 1, 3)
    offsets = draw_centers(rng, radii, X.shape[1], 1.5) - [rows.mean(axis=0) for rows in members]
    return X + offsets[groups], labels


def add_ambiguous_rows(rng, X, labels):
    """Move some rows part of the way to a near row of another cluster."""
    rows = np.flatnonzero(rng.random(len(X)) < rng.uniform(0, 0.3))
    candidates = rng.integers(len(X), size=200)
    distances = cdist(X[rows], X[candidates]) + 1e9 * (labels[rows, None] == labels[candidates])
    steps = np.zeros_like(X)
    steps[rows] = X[candidates[distances.argmin(axis=1)]] - X[rows]
    return X + rng.uniform(0, 0.5, (len(X), 1)) * steps, labels


def add_clumps(rng, X, labels):
    """Contract small groups of near rows of one cluster, like the records of one subject."""
    is_seed = rng.random(len(X)) < 1 / draw_log_uniform(rng, 4, 40)
    factors = 1 - rng.uniform(0.3, 0.9) * rng.random((len(X), 1)) ** draw_log_uniform(rng, 0.3, 3)
    X = X.copy()
    for value in np.unique(labels[is_seed]):
        rows = np.flatnonzero(labels == value)
        seeds = rows[is_seed[rows]]
        nearest = seeds[pairwise_distances_argmin(X[rows], X[seeds])]
        X[rows] = X[nearest] + factors[nearest] * (X[rows] - X[nearest])
    return X, labels


def vary_density(rng, X, labels):
    """Stretch each cluster at one end, and contract it at the other."""
    X, strength = X.copy(), rng.uniform(0.2, 0.7)
    for value in np.unique(labels):
        rows = X[labels == value]
        offsets = rows - rows.mean(axis=0)
        positions = offsets @ rng.choice(offsets)
        factors = np.exp(strength * np.tanh(positions / (positions.std() + 1e-300)) - strength / 2)
        X[labels == value] += (factors[:, None] - 1) * offsets
    return X, labels


def make_clusters_rare(rng, X, labels):
    """Drop most rows of some clusters."""
    fractions = draw_log_uniform(rng, 0.02, 1, labels.max() + 1) ** rng.uniform(0.5, 1.2)
    is_kept = rng.random(len(X)) < np.minimum(2 * fractions / fractions.max(), 1)[labels]
    return X[is_kept], labels[is_kept]


def add_irregularities(rng, X, labels):
    """Apply a random selection of the changes that set real classes apart from simulated ones."""
    for distort, probability in [
        (make_clusters_rare, 0.12),
        (vary_density, 0.4),
        (add_ambiguous_rows, 0.4),
        (add_clumps, 0.35),
        (separate_groups, 0.2),
    ]:
        if rng.random() < probability:
            X, labels = distort(rng, X, labels)
    return X, labels


def embed_in_more_dimensions(rng, X, labels):
    dimension = X.shape[1] + draw_count(rng, 1, min(600_000 // len(X), 60))
    noise = (
        _compute_cluster_deviation(X, labels) * draw_log_uniform(rng, 0.003, 0.1) / dimension**0.5
    )
    X = X @ draw_rotation(rng, X.shape[1], dimension)
    return X + noise * rng.normal(size=X.shape), labels
