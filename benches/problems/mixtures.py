"""Families of convex clusters. Each returns rows and labels."""

import numpy as np
from sklearn.preprocessing import normalize

from .sampling import (
    MAX_ELEMENTS,
    compute_median_spacing,
    draw_centers,
    draw_component,
    draw_component_kind,
    draw_count,
    draw_log_uniform,
    draw_rotation,
    draw_sizes,
    draw_spectrum,
    make_lattice,
    stack_clusters,
)


def make_blobs(rng, row_count, separation=None, max_clusters=2000):
    """Convex clusters in 1 to 5 dimensions, from shallow valleys to wide gaps."""
    dimension = rng.choice([1, 2, 3, 4, 5], p=[0.07, 0.6, 0.2, 0.07, 0.06])
    limit = min(row_count // 25, max_clusters if rng.random() < 0.5 else 10)
    count = draw_count(rng, 2, min(limit, 12) if dimension == 1 else limit)
    kind = draw_component_kind(rng)
    if separation is None:
        min_separation = 3.7 if kind in ("box", "ball", "lognormal") else 3.0
        separation = min_separation + draw_log_uniform(rng, 0.2, 4 if rng.random() < 0.8 else 100)
    if rng.random() < 0.3:
        sizes, scales = np.full(count, row_count // count), np.ones(count)
        centers, anisotropy = separation * make_lattice(rng, count, dimension), 0
    else:
        sizes = draw_sizes(rng, count, row_count, 12)
        scales = np.exp(rng.choice([0, 0.2, 0.5]) * rng.normal(size=count))
        scales *= (sizes / sizes.mean()) ** rng.uniform(0, 0.7 / dimension)
        centers = draw_centers(rng, scales * separation / 2, dimension, rng.choice([1.2, 1.7, 3]))
        anisotropy = rng.choice([0, 0.4, 1.2])
    clusters = []
    for size, scale, center in zip(sizes, scales, centers, strict=True):
        axes = np.exp(anisotropy * rng.uniform(-1, 0.2, dimension))
        sample = scale * axes * draw_component(rng, kind, size, dimension)
        clusters.append(center + sample @ draw_rotation(rng, dimension))
    return stack_clusters(clusters)


def make_shallow_valleys(rng, row_count):
    """Gaussians of about equal size, with valleys that the rows barely resolve."""
    dimension, count = rng.choice([1, 2, 3, 5], p=[0.15, 0.6, 0.17, 0.08]), draw_count(rng, 2, 25)
    size = int(np.clip(row_count / count if row_count > 5000 else row_count**0.8 / 2, 50, None))
    separation = rng.uniform(2.3, 3.5) + 7 / size**0.45
    centers = draw_centers(rng, np.full(count, separation / 2), dimension, 1.15)
    if rng.random() < 0.5:
        centers = separation * make_lattice(rng, count, dimension)
    labels = np.repeat(np.arange(count), (size * rng.lognormal(0, 0.15, count)).astype(int))
    return centers[labels] + rng.normal(size=(len(labels), dimension)), labels


def make_large_mixture(rng, row_count):
    """Gaussians of 20,000 to 150,000 rows, of any size and width, with barely a mode each."""
    dimension, count = rng.choice([1, 2, 3, 5], p=[0.2, 0.5, 0.2, 0.1]), draw_count(rng, 2, 40)
    row_count = draw_count(rng, 20_000, 150_000 if dimension < 5 else 60_000)
    spread = rng.choice([0, 0.1, 0.25])
    scales = rng.lognormal(0, spread, count)
    fractions = scales**dimension * rng.lognormal(0, spread, count)
    separation = rng.uniform(2.2, 3.1) + 2 * spread + 7 / (row_count / count) ** 0.45
    centers = draw_centers(rng, scales * separation / 2, dimension, 1.15)
    labels = rng.choice(count, row_count, p=fractions / fractions.sum())
    return centers[labels] + scales[labels, None] * rng.normal(size=(row_count, dimension)), labels


def make_separated_blobs(rng, row_count):
    return make_blobs(
        rng, min(3 * row_count, 100_000), draw_log_uniform(rng, 6, 20), max_clusters=8
    )


def make_high_dimensional_blobs(rng, row_count):
    """Convex clusters in 6 to 768 dimensions, from weak to clear, with any spectrum."""
    dimension = draw_count(rng, 6, 768 if rng.random() < 0.3 else 128)
    row_count = min(row_count, MAX_ELEMENTS // dimension, 30_000)
    count = draw_count(rng, 2, min(row_count // 25, rng.choice([8, 200])))
    spectrum, kind = draw_spectrum(rng, dimension), draw_component_kind(rng)
    centers = rng.normal(size=(count, dimension)) * spectrum ** rng.uniform(0, 1)
    centers[:, draw_count(rng, 3, 4 * dimension) :] = 0
    # Neighbours carry less information about a direction as the noise has more dimensions.
    unit = max(np.sum(spectrum**4) ** 0.25 / 2.6, np.sqrt(np.mean(spectrum[:count] ** 2)))
    centers *= unit * (3.3 + draw_log_uniform(rng, 0.3, 12)) / compute_median_spacing(centers)
    scale_spread, is_shared = rng.choice([0, 0.1, 0.3]), rng.random() < 0.6
    clusters = []
    for size, center in zip(draw_sizes(rng, count, row_count, 12), centers, strict=True):
        axes = spectrum if is_shared else rng.permutation(spectrum)
        scale = np.exp(scale_spread * rng.normal())
        clusters.append(center + scale * axes * draw_component(rng, kind, size, dimension))
    return stack_clusters(clusters)


def make_distant_blobs(rng, row_count):
    """Tight clusters at random or lattice positions, up to a million widths apart."""
    dimension, count = draw_count(rng, 1, 12), draw_count(rng, 2, min(row_count // 8, 300))
    centers = rng.uniform(0, 5 * count ** (1 / dimension), (count, dimension))
    sizes = draw_sizes(rng, count, row_count, 8)
    if rng.random() < 0.2 and dimension < 4:
        centers, sizes = make_lattice(rng, count, dimension), row_count // count
    labels = np.repeat(np.arange(count), sizes)
    return draw_log_uniform(rng, 30, 1e6) * centers[labels] + rng.normal(
        size=(len(labels), dimension)
    ), labels


def make_small_groups(rng, row_count):
    """Separated clusters of 5 to 20 rows, in any dimension."""
    dimension, size = draw_count(rng, 2, rng.choice([3, 256])), draw_count(rng, 5, 20)
    count = int(np.clip(row_count // size, 3, 300))
    sizes = np.maximum(rng.poisson(size, count), 4) if rng.random() < 0.5 else np.full(count, size)
    separation = draw_log_uniform(rng, 8, 30)
    if dimension > 3:
        centers = rng.normal(size=(count, dimension)) * draw_spectrum(rng, dimension, 0.5)
        centers *= separation * max(1, np.sqrt(dimension) / 6) / compute_median_spacing(centers)
    elif rng.random() < 0.4:
        centers = separation * make_lattice(rng, count, dimension)
    else:
        centers = draw_centers(rng, np.full(count, separation / 2), dimension, 2)
    labels = np.repeat(np.arange(count), sizes)
    return centers[labels] + rng.normal(size=(len(labels), dimension)), labels


def make_nested_blobs(rng, row_count):
    """Groups of clusters. The labels are the clusters, unless those are much less distinct."""
    dimension = draw_count(rng, 2, rng.choice([3, 30]))
    group_count, separation = draw_count(rng, 2, 8), draw_log_uniform(rng, 2.5, 10)
    groups = [
        draw_centers(rng, np.full(draw_count(rng, 1, 6), separation / 2), dimension, 1.4)
        for _ in range(group_count)
    ]
    gap = separation * draw_log_uniform(rng, 1.3, 4)
    radii = np.array([np.linalg.norm(group, axis=1).max() + gap / 2 for group in groups])
    offsets, group_labels = stack_clusters(groups)
    centers = offsets + draw_centers(rng, radii, dimension, 1.5)[group_labels]
    labels = np.repeat(np.arange(len(centers)), draw_sizes(rng, len(centers), row_count, 12))
    X = centers[labels] + rng.normal(size=(len(labels), dimension))
    return X, labels if separation > rng.uniform(3, 4.5) else group_labels[labels]


def make_mixed_scales(rng, row_count):
    """A few large clusters beside a group of small ones, which are mostly sparser."""
    dimension, size = draw_count(rng, 2, rng.choice([2, 12])), draw_count(rng, 25, 200)
    counts = draw_count(rng, 1, 4), draw_count(rng, 2, 8)
    large_size = int(min(draw_log_uniform(rng, 3, 60) * size * counts[1], 40_000) / counts[0])
    scales, clusters, offset = (1, draw_log_uniform(rng, 0.5, 10)), [], 0
    for count, scale, mean_size in zip(counts, scales, (large_size, size), strict=True):
        radii = np.full(count, draw_log_uniform(rng, 2.3, 6))
        centers, kind = scale * draw_centers(rng, radii, dimension, 1.4), draw_component_kind(rng)
        margin = scale * draw_log_uniform(rng, 3, 20)
        centers[:, 0] += offset + margin - centers[:, 0].min()
        offset = centers[:, 0].max() + margin
        for center, fraction in zip(centers, rng.lognormal(0, 0.2, count), strict=True):
            sample = draw_component(rng, kind, int(fraction * mean_size), dimension)
            clusters.append(center + scale * sample)
    return stack_clusters(clusters)


def make_populations(rng, row_count):
    """Large classes like cell types: clearly apart, each with shallow modes of its own."""
    dimension, count = draw_count(rng, 4, 12), draw_count(rng, 3, 10)
    scales = rng.lognormal(0, 0.3, count)
    centers = draw_centers(rng, scales * rng.uniform(3.2, 5), dimension, 1.4)
    sizes, clusters = draw_sizes(rng, count, min(8 * row_count, 25_000), 40), []
    for size, scale, center in zip(sizes, scales, centers, strict=True):
        modes = draw_centers(rng, np.full(rng.integers(1, 4), rng.uniform(1, 2)), dimension, 1.1)
        sample = draw_component(rng, rng.choice(["gaussian", "student", "skewed"]), size, dimension)
        sample += (modes - modes.mean(axis=0))[rng.integers(len(modes), size=size)]
        clusters.append(center + scale * sample * np.exp(rng.uniform(-0.5, 0.2, dimension)))
    return stack_clusters(clusters)


def make_single_blob(rng, row_count):
    """One unimodal or uniform cluster in 1 to 768 dimensions."""
    dimension = draw_count(rng, 1, rng.choice([3, 20, 768], p=[0.45, 0.3, 0.25]))
    row_count = min(
        rng.choice([row_count, draw_count(rng, 5, 100)], p=[0.85, 0.15]),
        MAX_ELEMENTS // dimension,
        100_000 if dimension < 6 else 20_000,
    )
    kind = rng.choice(["gaussian", "gaussian", "student", "skewed", "lognormal", "box", "ball"])
    axes = draw_spectrum(rng, dimension, 1.2)
    axes[: rng.integers(4)] *= draw_log_uniform(rng, 1, 5)
    X = axes * draw_component(rng, kind, row_count, dimension)
    if dimension > 8 and rng.random() < 0.25:
        X = normalize(X + rng.choice([0, 1]))
    return X, np.zeros(row_count, int)
