"""Families like the features of images and texts. Each returns rows and labels."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import coo_array
from sklearn.preprocessing import normalize

from .distortions import add_ambiguous_rows
from .sampling import (
    MAX_ELEMENTS,
    compute_median_spacing,
    draw_component,
    draw_component_kind,
    draw_count,
    draw_log_uniform,
    draw_sizes,
    draw_spectrum,
    stack_clusters,
)


def _draw_grouped_centers(rng, count, spectrum):
    """Return centres that resemble each other within groups, as those of real classes do."""
    groups = rng.normal(size=(draw_count(rng, 1, count), len(spectrum)))
    offsets = rng.normal(size=(count, len(spectrum))) * rng.lognormal(0, 0.3, (count, 1))
    return spectrum * (rng.uniform(0, 2) * groups[rng.integers(len(groups), size=count)] + offsets)


def make_taxonomy(rng, row_count):
    """Clusters in many dimensions whose rows come in groups of groups."""
    dimension, count = draw_count(rng, 30, 128), draw_count(rng, 2, 12)
    row_count = int(np.clip(row_count, 100 * count, 5000))
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 60))
    X, groups = rng.uniform(0.35, 0.8) * rng.normal(size=(count, dimension))[labels], labels
    for max_scale in 0.45, 0.6, 0.9:
        groups = np.unique(
            8 * groups + rng.integers(rng.integers(3, 8), size=len(X)), return_inverse=True
        )[1]
        X += rng.uniform(0.2, max_scale) * rng.normal(size=(groups.max() + 1, dimension))[groups]
    return X + rng.uniform(0.5, 1) * rng.normal(size=X.shape), labels


def make_manifold_classes(rng, row_count):
    """Classes like those of images: curved, multimodal manifolds in many dimensions."""
    dimension = draw_count(rng, 10, 100)
    row_count = min(row_count, MAX_ELEMENTS // dimension, 20_000)
    count = draw_count(rng, 2, min(row_count // 10, 50))
    spectrum = np.arange(1, dimension + 1) ** -rng.uniform(0.2, 0.7)
    centers = rng.normal(size=(count, dimension)) * spectrum
    centers *= draw_log_uniform(rng, 0.6, 2) / compute_median_spacing(centers)
    typical_dimension, noise = rng.uniform(1, 4) ** 2, draw_log_uniform(rng, 0.05, 0.5)
    mode_spread = rng.uniform(0, 1.1)
    clusters = []
    for size, center in zip(draw_sizes(rng, count, row_count, 10), centers, strict=True):
        latent_dimension = max(1, round(typical_dimension * rng.uniform(0.6, 1.4)))
        modes = mode_spread * rng.normal(size=(draw_count(rng, 1, 8), latent_dimension))
        latent = draw_component(rng, draw_component_kind(rng), size, latent_dimension)
        latent += modes[rng.choice(len(modes), size, p=rng.dirichlet(np.full(len(modes), 1.5)))]
        latent *= draw_spectrum(rng, latent_dimension)
        frequencies = rng.normal(size=(latent_dimension, 24)) * rng.uniform(0.4, 1.3)
        phases = latent @ frequencies / np.sqrt(latent.var(axis=0).sum()) + rng.uniform(0, 7, 24)
        sample = np.sin(phases) @ rng.normal(size=(24, dimension)) * spectrum
        sample = (sample - sample.mean(axis=0)) / np.sqrt(sample.var(axis=0).sum())
        residuals = rng.normal(size=sample.shape) * rng.lognormal(0, 0.35, (size, 1))
        sample += noise * residuals / np.sqrt(dimension)
        clusters.append(center + sample * rng.lognormal(0, 0.2))
    return add_ambiguous_rows(rng, *stack_clusters(clusters))


def make_trajectories(rng, row_count):
    """Curves in many dimensions, such as the views of rotating objects."""
    dimension, count = draw_count(rng, 6, 100), draw_count(rng, 2, min(row_count // 30, 30))
    spectrum = draw_spectrum(rng, dimension)
    centers = _draw_grouped_centers(rng, count, spectrum)
    centers *= draw_log_uniform(rng, 0.7, 3) / compute_median_spacing(centers)
    scale_spread = rng.uniform(0.3, 1.1)
    harmonics, clusters = np.arange(1, 9), []
    is_even, arc = rng.random() < 0.6, rng.choice([1, 1, 0.5]) * 2 * np.pi
    for size, center in zip(
        draw_sizes(rng, count, min(row_count, 200 * count), 25), centers, strict=True
    ):
        angles = arc * (np.arange(size) / size if is_even else rng.random(size))
        waves = np.exp(1j * np.outer(angles, harmonics)) * harmonics ** -rng.uniform(0.7, 2)
        sample = np.hstack([waves.real, waves.imag]) @ rng.normal(size=(16, dimension)) * spectrum
        sample *= min(rng.lognormal(-0.3, scale_spread), 2) / np.sqrt(sample.var(axis=0).sum())
        noise = draw_log_uniform(rng, 0.02, 0.2) / np.sqrt(dimension)
        clusters.append(center + sample + noise * rng.normal(size=sample.shape))
    return stack_clusters(clusters)


def make_embeddings(rng, row_count):
    """Unit vectors like those of sentences: domains, topics, subtopics and off-topic rows."""
    dimension = draw_count(rng, 48, 256)
    row_count = int(np.clip(2 * row_count, 300, MAX_ELEMENTS // dimension))
    count = draw_count(rng, rng.choice([3, 20]), min(row_count // 12, 250))
    spectrum = np.arange(1, dimension + 1) ** -rng.uniform(0.2, 0.55)

    def draw_directions(size):
        return normalize(rng.normal(size=(size, dimension)) * spectrum)

    domains = draw_directions(draw_count(rng, 1, count))
    topics = rng.uniform(0, 1.6) * domains[rng.integers(len(domains), size=count)]
    topics += draw_directions(count) * rng.lognormal(-0.1, 0.3, (count, 1))
    # Few topics are broad ones.
    spread = draw_log_uniform(rng, 1.1, 2.6) * (count / 20) ** -0.17
    subtopic_fraction = rng.uniform(0.1, 0.6)
    mixing_fraction, clusters = rng.uniform(0, 0.5), []
    for size, topic in zip(draw_sizes(rng, count, row_count, 5), topics, strict=True):
        factor_count = int(np.clip(size ** rng.uniform(0.4, 0.8), 3, 150))
        concentration = draw_log_uniform(rng, 0.3, 5) / factor_count
        popularity = np.arange(1, factor_count + 1) ** -0.5
        loadings = rng.dirichlet(concentration * popularity / popularity.mean(), size)
        structure = normalize(loadings) @ draw_directions(factor_count)
        residuals = draw_directions(size) * rng.lognormal(0, 0.3, (size, 1))
        offsets = subtopic_fraction**0.5 * structure + (1 - subtopic_fraction) ** 0.5 * residuals
        mixing = (rng.random((size, 1)) < mixing_fraction) * rng.uniform(0, 0.6, (size, 1))
        bases = (1 - mixing) * topic + mixing * topics[rng.integers(count, size=size)]
        clusters.append(bases + spread * rng.lognormal(0, 0.15) * offsets)
    X, labels = stack_clusters(clusters)
    return normalize(X), labels


def make_sentences(rng, row_count):
    """Means of word vectors. A topic has keywords, and shares others with its domain and all."""
    dimension, length = draw_count(rng, 64, 192), draw_log_uniform(rng, 4, 20)
    row_count = int(np.clip(2 * row_count, 400, 5000))
    count = draw_count(rng, rng.choice([4, 20]), min(row_count // 15, 150))
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 2))
    domains = rng.integers(draw_count(rng, 1, count), size=count)
    # Few topics are broad ones, with many keywords.
    word_count = int(draw_log_uniform(rng, 3, 15) * (row_count / count / 15) ** 0.7)
    spectrum = np.arange(1, dimension + 1) ** -rng.uniform(0.1, 0.5)
    vectors = rng.normal(size=(2 * count + 1, word_count, dimension))
    vectors += rng.uniform(0.3, 1) * rng.normal(size=(2 * count + 1, 1, dimension))
    popularity = np.arange(1, word_count + 1) ** -rng.uniform(0.5, 1.1)
    rows = np.repeat(np.arange(len(labels)), 2 + rng.poisson(length, len(labels)))
    topics, others = labels[rows], rng.integers(count, size=len(rows))
    sources = rng.choice(4, len(rows), p=rng.dirichlet([8, 5, 3, 2]))
    vocabularies = np.choose(sources, [topics, count + domains[topics], 2 * count, others])
    words = rng.choice(word_count, len(rows), p=popularity / popularity.sum())
    counts = coo_array((np.ones(len(rows)), (rows, vocabularies * word_count + words))).tocsr()
    X = normalize(counts.sqrt() @ vectors.reshape(-1, dimension)[: counts.shape[1]])
    X += rng.uniform(0.1, 0.6) * normalize(rng.normal(size=X.shape))
    return normalize(X * spectrum), labels


def make_identities(rng, row_count):
    """Many small classes like the photographs of persons: in sessions, with shared variation."""
    dimension, size = draw_count(rng, 20, 128), draw_count(rng, 6, 30)
    count = int(np.clip(row_count // size, 10, 150))
    spectrum = np.arange(1, dimension + 1) ** -rng.uniform(0.3, 0.7)
    centers = _draw_grouped_centers(rng, count, spectrum)
    centers *= draw_log_uniform(rng, 1, 2.2) / compute_median_spacing(centers)
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, size * count, 5))
    sessions = 4 * labels + rng.integers(rng.integers(1, 5, count)[labels])
    factors = rng.normal(size=(rng.integers(1, 5), dimension)) * spectrum
    parts = [
        rng.normal(size=(4 * count, dimension))[sessions] * spectrum,
        rng.normal(size=(len(labels), len(factors))) @ factors,
        rng.normal(size=(len(labels), dimension)) * spectrum,
    ]
    offsets = sum(
        part * np.sqrt(fraction / part.var(axis=0).sum())
        for part, fraction in zip(parts, rng.dirichlet([2, 2, 3]), strict=True)
    )
    return centers[labels] + offsets * rng.lognormal(-0.2, 0.3, (count, 1))[labels], labels


def make_handwriting(rng, row_count):
    """Random symbols, each with a few styles and deformed by every writer, as images or paths."""
    count = draw_count(rng, 3, min(row_count // 40, 26))
    row_count = int(np.clip(3 * row_count, 300, 10_000))
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 30))
    jitter = draw_log_uniform(rng, 0.06, 0.16)
    symbols = 0.25 * _draw_grouped_centers(rng, count, np.ones(12)).reshape(count, 1, 6, 2)
    styles = symbols * 0.45 / symbols.std() + rng.normal(0, 1.3 * jitter, (count, 4, 6, 2))
    blends = rng.dirichlet(np.full(4, draw_log_uniform(rng, 0.01, 0.5)), len(labels))
    style_indices = np.arange(4) % rng.integers(1, 5, (count, 1))
    knots = np.einsum("ij,ijkl->ikl", blends, styles[labels[:, None], style_indices[labels]])
    care = rng.lognormal(0, 0.3, (len(labels), 1, 1))
    knots = knots + 0.7 * jitter * care * rng.normal(size=knots.shape)
    knots = knots @ (np.eye(2) + 1.3 * jitter * rng.normal(size=(len(labels), 2, 2)))
    paths = CubicSpline(np.linspace(0, 1, 6), np.eye(6))(np.linspace(0, 1, 32)) @ knots
    paths -= paths.mean(axis=1, keepdims=True)
    if rng.random() < 0.35:
        return (paths[:, ::4] / np.ptp(paths, axis=1)[:, None]).reshape(len(paths), -1), labels
    widths = rng.uniform(0.1, 0.2) * rng.lognormal(0, 0.2, (len(labels), 1, 1, 1))
    ink = np.exp(-0.5 * ((paths[..., None] - np.linspace(-1, 1, 12)) / widths) ** 2)
    images = ink[:, :, 0].transpose(0, 2, 1) @ ink[:, :, 1]
    return np.tanh(images).reshape(len(paths), -1), labels


def make_weak_directions(rng, row_count):
    """Unit vectors like those of short documents, whose distances are all nearly equal."""
    dimension, count = draw_count(rng, 100, 500), draw_count(rng, 1, 30)
    row_count = int(np.clip(2 * row_count, 60 * count, 1.5 * MAX_ELEMENTS // dimension))
    labels = np.repeat(np.arange(count), draw_sizes(rng, count, row_count, 40))
    # The cosine within a topic, in standard deviations of the cosine between topics.
    contrast = draw_log_uniform(rng, 1, 2) * (0.55 + 0.3 * np.log(count))
    topics = normalize(rng.normal(size=(count, dimension))) * (contrast * dimension**0.5) ** 0.5
    return normalize(topics[labels] + rng.normal(size=(len(labels), dimension))), labels
