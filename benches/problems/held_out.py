"""Families that the calibration never sees. Each returns rows and labels."""

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import normalize

from .sampling import draw_count, draw_log_uniform, draw_rotation, draw_sizes, stack_clusters


def make_hypercube_classes(rng, row_count):
    """Gaussians with random covariances at the vertices of a hypercube, plus noise features."""
    informative_count = draw_count(rng, 4, 20)
    return datasets.make_classification(
        min(row_count, 20_000),
        2 * informative_count,
        n_informative=informative_count,
        n_classes=draw_count(rng, 2, min(row_count // 30, 10)),
        n_clusters_per_class=1,
        class_sep=rng.uniform(2, 4),
        flip_y=0,
        random_state=rng.integers(2**31),
    )


def make_chain_links(rng, row_count):
    """Interlocked rings in 3 dimensions."""
    clusters = []
    for index, size in enumerate(draw_sizes(rng, draw_count(rng, 2, 8), row_count, 150)):
        angles = rng.uniform(0, 2 * np.pi, size)
        X = rng.normal(0, 0.06, (size, 3))
        X[:, 0] += np.cos(angles) + 1.35 * index
        X[:, 1 + index % 2] += np.sin(angles)
        clusters.append(X)
    X, labels = stack_clusters(clusters)
    return X @ draw_rotation(rng, 3), labels


def make_word_counts(rng, row_count):
    """Normalised square roots of multinomial counts, with one distribution for each cluster."""
    row_count, word_count = min(row_count, 4000), draw_count(rng, 50, 300)
    sizes = draw_sizes(rng, draw_count(rng, 2, min(row_count // 25, 40)), row_count, 15)
    topics = rng.dirichlet(np.full(word_count, draw_log_uniform(rng, 0.05, 0.5)), len(sizes))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    counts = rng.multinomial(rng.poisson(draw_count(rng, 20, 100), len(labels)) + 5, topics[labels])
    return normalize(np.sqrt(counts)), labels


def make_laplace_mixture(rng, row_count):
    """Laplace clusters at uniform centres, which may overlap."""
    count, dimension = draw_count(rng, 2, min(row_count // 40, 30)), draw_count(rng, 2, 10)
    centers = rng.uniform(0, 18 * count ** (1 / dimension), (count, dimension))
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 20))
    return centers[labels] + rng.laplace(size=(len(labels), dimension)), labels
