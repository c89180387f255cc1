"""Random sizes, centres and unimodal components, from which the families are built."""

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

#: Bounds rows × features, and so the time of one problem.
MAX_ELEMENTS = 1_000_000


def draw_log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_count(rng, low, high):
    """Return a log-uniform integer in [low, high]."""
    return int(draw_log_uniform(rng, low, max(high, low) + 1))


def draw_sizes(rng, cluster_count, row_count, min_size):
    """Return cluster sizes that sum to about `row_count`, from equal to very unbalanced."""
    fractions = np.exp(rng.choice([0, 0.3, 0.6, 1.2]) * rng.normal(size=cluster_count))
    return np.maximum(row_count * fractions / fractions.sum(), min_size).astype(int)


def draw_spectrum(rng, dimension, max_decay=0.8):
    """Return standard deviations that decay as a power of the axis number, from 1."""
    return np.arange(1, dimension + 1) ** -rng.choice([0, rng.uniform(0, max_decay)], p=[0.3, 0.7])


def compute_median_spacing(centers):
    return np.median(np.sort(squareform(pdist(centers)), axis=1)[:, 1])


def draw_rotation(rng, input_dimension, output_dimension=None):
    """Return a matrix with orthonormal rows."""
    shape = (output_dimension or input_dimension, input_dimension)
    return np.linalg.qr(rng.normal(size=shape))[0].T


def draw_component(rng, kind, size, dimension):
    """Return a unimodal or uniform sample whose bulk has about unit variance along each axis."""
    normal = rng.normal(size=(size, dimension))
    if kind == "student":
        freedom = draw_log_uniform(rng, 2, 10)
        return 0.85 * normal / np.sqrt(rng.chisquare(freedom, (size, 1)) / freedom)
    if kind == "skewed":
        shape = draw_log_uniform(rng, 1, 8)
        return (rng.gamma(shape, size=normal.shape) - shape) / np.sqrt(shape)
    if kind == "lognormal":
        sigma = rng.uniform(0.3, 1)
        return np.expm1(sigma * normal) / sigma / (1 + sigma / 2)
    if kind == "box":
        return rng.uniform(-1.73, 1.73, normal.shape)
    if kind == "ball":
        radii = np.sqrt(dimension + 2) * rng.random((size, 1)) ** (1 / dimension)
        return radii * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    return normal


def draw_component_kind(rng):
    kinds = ["gaussian", "student", "skewed", "lognormal", "box", "ball"]
    return rng.choice(kinds, p=[0.54, 0.14, 0.09, 0.05, 0.09, 0.09])


def draw_centers(rng, radii, dimension, slack):
    """Return centres of disjoint balls, each at most `slack` times too far to touch another."""
    centers = np.zeros((len(radii), dimension))
    for index in range(1, len(radii)):
        min_distances = radii[:index] + radii[index]
        while True:
            anchors = rng.integers(index, size=32)
            steps = rng.normal(size=(32, dimension))
            lengths = min_distances[anchors] * draw_log_uniform(rng, 1.001, slack + 0.002, 32)
            steps *= (lengths / np.linalg.norm(steps, axis=1))[:, None]
            candidates = centers[anchors] + steps
            is_free = (cdist(candidates, centers[:index]) >= min_distances).all(axis=1)
            if is_free.any():
                centers[index] = candidates[is_free.argmax()]
                break
    return centers


def draw_related_centers(rng, count, dimension):
    """Return centres that drift along a random tree. Most are about 1 from their nearest."""
    centers = np.zeros((1, dimension))
    shrinkage = rng.uniform(0, 0.7)
    while len(centers) < count:
        step = rng.lognormal(0, 0.4) * (count / len(centers)) ** shrinkage
        center = rng.choice(centers) + step * draw_rotation(rng, 1, dimension)
        if cdist(center, centers).min() > 0.6:
            centers = np.concatenate([centers, center])
    return centers


def make_lattice(rng, count, dimension):
    """Return `count` nodes of a square or hexagonal lattice with unit spacing."""
    side = int(np.ceil(count ** (1 / dimension)))
    nodes = np.indices((side,) * dimension).reshape(dimension, -1).T[:count].astype(float)
    if dimension == 2 and rng.random() < 0.5:
        nodes[:, 1] += nodes[:, 0] % 2 / 2
        nodes[:, 0] *= np.sqrt(0.75)
    return nodes


def stack_clusters(clusters):
    labels = np.repeat(np.arange(len(clusters)), [len(cluster) for cluster in clusters])
    return np.concatenate(clusters), labels
