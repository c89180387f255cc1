"""Families like tables of measurements. Each returns rows and labels."""

import numpy as np
from scipy.special import expit, softmax
from sklearn.preprocessing import minmax_scale, normalize, scale

from .sampling import (
    draw_centers,
    draw_component,
    draw_count,
    draw_log_uniform,
    draw_related_centers,
    draw_rotation,
    draw_sizes,
    stack_clusters,
)

_RESPONSES = np.positive, np.positive, np.tanh, expit, np.exp, np.abs, lambda x: x.clip(0)


def make_table(rng, row_count):
    """Classes that overlap in correlated, skewed and ordinal columns, scaled to [0, 1]."""
    dimension = draw_count(rng, 4, 40)
    row_count = min(row_count, 5000)
    count, latent_dimension = draw_count(rng, 2, min(row_count // 25, 10)), draw_count(rng, 2, 8)
    widths = rng.lognormal(0, rng.uniform(0.1, 0.5), count)
    separation = draw_log_uniform(rng, 2.6, 5.5)
    centers = draw_centers(rng, widths * separation / 2, latent_dimension, 1.8)
    clusters = []
    sizes = draw_sizes(rng, count, row_count, 12)
    for size, width, center in zip(sizes, widths, centers, strict=True):
        kind = rng.choice(["gaussian", "gaussian", "student", "skewed"])
        axes = width * np.exp(rng.uniform(-0.8, 0.3, latent_dimension))
        sample = axes * draw_component(rng, kind, size, latent_dimension)
        clusters.append(center + sample @ draw_rotation(rng, latent_dimension))
    latent, labels = stack_clusters(clusters)
    X = latent @ normalize(rng.normal(size=(latent_dimension, dimension)), axis=0)
    X += draw_log_uniform(rng, 0.1, 0.9) * widths[labels, None] * rng.normal(size=X.shape)
    X = np.expm1(rng.uniform(0.01, 0.5, dimension) * (X - X.mean(axis=0)).clip(-9, 9) / X.std(0))
    X = minmax_scale(X)
    is_ordinal = rng.random(dimension) < rng.choice([0, 0, 0.2, 1])
    levels = rng.integers(3, 11, dimension)
    return np.where(is_ordinal, np.round(X * levels) / levels, X), labels


def make_multiscale_table(rng, row_count):
    """Classes like those of measurements: touching, curved, with subgroups at several widths."""
    dimension, latent_dimension = draw_count(rng, 5, 40), draw_count(rng, 3, 8)
    row_count = min(row_count, 6000)
    count = draw_count(rng, 2, min(row_count // 25, 16))
    widths = rng.lognormal(0, 0.4, count)
    separation, subgroup_fraction = draw_log_uniform(rng, 2, 5), rng.uniform(0.2, 0.9)
    centers = draw_centers(rng, widths * separation / 2, latent_dimension, 2)
    clusters = []
    for size, width, center in zip(
        draw_sizes(rng, count, row_count, 12), widths, centers, strict=True
    ):
        sample = (1 - subgroup_fraction) ** 0.5 * rng.normal(size=(size, latent_dimension))
        groups = np.zeros(size, int)
        for variance in subgroup_fraction * rng.dirichlet([2, 2, 2]):
            branch_count = rng.integers(2, 7)
            groups = groups * branch_count + rng.integers(branch_count, size=size)
            sample += rng.normal(0, variance**0.5, (groups.max() + 1, latent_dimension))[groups]
        axes = width * np.exp(rng.uniform(-1.5, 0.5, latent_dimension))
        clusters.append(center + axes * sample @ draw_rotation(rng, latent_dimension))
    latent, labels = stack_clusters(clusters)
    X = latent @ rng.normal(size=(latent_dimension, dimension))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    X = np.logaddexp(0, rng.uniform(0.2, 3, dimension) * X + rng.normal(0, 0.7, dimension))
    noise = draw_log_uniform(rng, 0.01, 0.2) * (X + X.mean(axis=0)) * rng.normal(size=X.shape)
    return minmax_scale(X + noise), labels


def make_binary_table(rng, row_count):
    """Prototypes of 0/1 features with independent flips."""
    dimension = draw_count(rng, 16, 200)
    row_count = min(row_count, 5000)
    count = draw_count(rng, 1, min(row_count // 30, dimension // 4, 20))
    prototypes = rng.random((count, dimension)) < rng.uniform(0.2, 0.5)
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 15))
    flip_probability = rng.uniform(0.2, 1) * (0.5 - 1.45 / dimension ** (0.48))
    flips = rng.random((len(labels), dimension)) < flip_probability
    return (prototypes[labels] ^ flips).astype(float), labels


def make_nonlinear_table(rng, row_count):
    """Related classes of any size, measured by noisy, nonlinear and partly discrete columns."""
    dimension, latent_dimension = draw_count(rng, 4, 60), draw_count(rng, 2, 12)
    row_count = min(row_count, 6000)
    count = draw_count(rng, 2, min(row_count // 20, 26))
    centers = draw_related_centers(rng, count, latent_dimension) * draw_log_uniform(rng, 3, 7)
    width_spread, is_curved, clusters = rng.uniform(0.1, 0.5), rng.random() < 0.5, []
    for size, center in zip(draw_sizes(rng, count, row_count, 3), centers, strict=True):
        kind = rng.choice(["gaussian", "student", "skewed", "box"], p=[0.4, 0.25, 0.25, 0.1])
        sample = draw_component(rng, kind, size, latent_dimension)
        if is_curved:
            sample += np.sin(sample[:, :2] @ rng.normal(0, 0.8, (2, latent_dimension)))
        sample *= rng.lognormal(0, width_spread) * np.exp(rng.uniform(-1.3, 0.3, latent_dimension))
        clusters.append(center + sample @ draw_rotation(rng, latent_dimension))
    latent, labels = stack_clusters(clusters)
    X = latent @ normalize(rng.normal(size=(latent_dimension, dimension)), axis=0)
    noise = draw_log_uniform(rng, 0.05, 0.7) * rng.lognormal(0, 0.6, dimension)
    X = scale(X + noise * rng.standard_t(draw_log_uniform(rng, 3, 30), X.shape)).clip(-6, 6)
    discrete_fraction = rng.choice([0, 0.1, 0.3, 1], p=[0.6, 0.2, 0.1, 0.1])
    for column in X.T:
        response = _RESPONSES[rng.integers(len(_RESPONSES))]
        column[:] = response(rng.uniform(0.3, 1) * column + rng.normal(0, 0.5))
        if rng.random() < discrete_fraction:
            column[:] = np.round(minmax_scale(column) * rng.integers(2, 10))
    return (minmax_scale if rng.random() < 0.6 else scale)(X), labels


def make_cell_counts(rng, row_count):
    """Principal components of overdispersed log counts, as those of related cell types."""
    row_count, gene_count = int(np.clip(row_count, 200, 3000)), draw_count(rng, 100, 250)
    count, program_count = draw_count(rng, 2, min(row_count // 40, 20)), draw_count(rng, 8, 25)
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 8))
    states = draw_related_centers(rng, count, program_count)[labels] * draw_log_uniform(rng, 4, 9)
    widths = rng.lognormal(-0.5, 0.6, (count, program_count))
    states += widths[labels] * rng.normal(size=states.shape)
    loadings = rng.laplace(size=(program_count, gene_count)) * draw_log_uniform(rng, 0.5, 1.2)
    rates = softmax(rng.normal(size=gene_count) + states @ loadings / states.std() / 5, axis=1)
    depths = gene_count * draw_log_uniform(rng, 2, 20) * rng.lognormal(0, 0.4, (len(labels), 1))
    counts = rng.poisson(depths * rates * rng.gamma(5, 0.2, rates.shape))
    X = scale(np.log1p(3 * gene_count * normalize(counts, "l1"))).clip(-10, 10)
    return X @ np.linalg.eigh(X.T @ X)[1][:, -draw_count(rng, 10, 50) :], labels
