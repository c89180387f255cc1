"""Quality of AutoDPC's noise mask and of `predict_proba`.

`python -m benches.noise_quality [FIRST_SEED]` prints the figures of docs/noise.md.
"""

import sys
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from fastdpc import AutoDPC

from .data import DATA_DIRECTORY
from .measure import print_table
from .problems import CALIBRATION_FAMILIES, HELD_OUT_FAMILIES, make_problem
from .problems.sampling import (
    draw_centers,
    draw_component,
    draw_count,
    draw_log_uniform,
    draw_sizes,
    stack_clusters,
)
from .problems.shapes import make_shapes

DIMENSIONS = (2, 3, 8, 32, 384)
BACKGROUND_FRACTIONS = (0.05, 0.2, 0.5, 0.8)
CLEAN_FAMILIES = {
    name: (generate, 1, {})
    for name, (generate, *_) in (CALIBRATION_FAMILIES | HELD_OUT_FAMILIES).items()
}


def make_noisy_problem(seed, dimension, background_fraction):
    """Return 1 to 12 clusters of unequal size and width in background, which has label −1.

    The background is uniform in a box, or in 384 dimensions on the unit sphere.
    """
    rng = np.random.default_rng([seed, dimension, int(100 * background_fraction)])
    row_count, count = draw_count(rng, 1500, 3000 if dimension > 8 else 12_000), rng.integers(1, 13)
    sizes = draw_sizes(rng, count, row_count * (1 - background_fraction), 40)
    shape = int(sizes.sum() * background_fraction / (1 - background_fraction)), dimension
    widths = draw_log_uniform(rng, 1, rng.choice([1.01, 3 if dimension < 32 else 1.5]), count)
    kinds = rng.choice(["gaussian", "skewed", "box", "ball"], count, p=[0.55, 0.15, 0.15, 0.15])
    X, labels = stack_clusters(
        [
            w * draw_component(rng, kind, n, dimension)
            for w, kind, n in zip(widths, kinds, sizes, strict=True)
        ]
    )
    if dimension == 384:
        X = normalize(rng.uniform(0.5, 1) * X + rng.normal(size=(count, dimension))[labels])
        background = normalize(rng.normal(size=shape))
    else:
        centers = draw_centers(rng, (3 + dimension**0.5) * widths, dimension, 3)
        X += centers[labels]
        margin = widths.max() * rng.uniform(*((6, 20) if dimension <= 3 else (3, 6)))
        background = rng.uniform(centers.min(axis=0) - margin, centers.max(axis=0) + margin, shape)
    return np.r_[X, background], np.r_[labels, np.full(shape[0], -1)]


def make_rounded_problem(seed, background_fraction):
    """Return a planar problem that is rounded to 0.3 to 1.5 deviations of the narrowest cluster."""
    X, y = make_noisy_problem(seed, 2, background_fraction)
    return np.round(X / np.random.default_rng(seed).uniform(0.3, 1.5)), y


def make_shape_problem(seed, background_fraction):
    """Return curves, rings and blobs of unequal density in a uniform background."""
    rng = np.random.default_rng([seed, int(100 * background_fraction)])
    X, y = make_shapes(rng, max(int(4000 * (1 - background_fraction)), 1000))
    low, high = X.min(axis=0), X.max(axis=0)
    shape = int(len(X) * background_fraction / (1 - background_fraction)), X.shape[1]
    background = low + (high - low) * rng.uniform(-0.2, 1.2, shape)
    return np.r_[X, background], np.r_[y, np.full(shape[0], -1)]


def make_uneven_problem(seed, background_fraction):
    """Return a planar problem whose background is one wide Gaussian."""
    X, y = make_noisy_problem(seed, 2, background_fraction)
    background = X[y < 0]
    normal = np.random.default_rng(seed).normal(size=background.shape)
    X[y < 0] = background.mean(axis=0) + background.std(axis=0) * normal
    return X, y


def make_embedding_problem(seed, dimension, background_fraction):
    """Return unit vectors with a decaying spectrum: topics of unequal width, and random rows."""
    rng = np.random.default_rng([seed, dimension, int(100 * background_fraction)])
    count, background_count = rng.integers(2, 11), int(2500 * background_fraction)
    y = np.repeat(np.arange(count), draw_sizes(rng, count, 2500 - background_count, 30))
    widths = rng.uniform(0.4, 0.8, count)[y] * rng.lognormal(0, 0.1, len(y))
    X = rng.normal(size=(count, dimension))[y]
    X += widths[:, None] * rng.normal(size=X.shape)
    X = np.r_[X, rng.normal(size=(background_count, dimension))]
    return normalize(X / np.sqrt(np.arange(dimension) + 1)), np.r_[y, np.full(background_count, -1)]


def label_by_density_ratio(model):
    """The baseline in which noise has under half the geometric mean density of its cluster."""
    log_density, labels = np.log(model.density_), model.labels_
    means = np.bincount(labels, log_density) / np.bincount(labels)
    return np.where(log_density < means[labels] - np.log(2), -1, labels)


def label_by_gaussian_mixture(model):
    """The baseline in which noise is the lower of two normal log densities, if BIC prefers two."""
    values = np.log(model.density_)[:, None]
    single, pair = (GaussianMixture(count, random_state=0).fit(values) for count in (1, 2))
    is_noise = (pair.predict(values) == pair.means_.argmin()) & (
        pair.bic(values) < single.bic(values)
    )
    return np.where(is_noise, -1, model.labels_)


def label_by_designs(X, sample_weight=None):
    model = AutoDPC().fit(X, sample_weight=sample_weight)
    baselines = label_by_density_ratio(model), label_by_gaussian_mixture(model)
    return [np.where(model.halo_, -1, model.labels_), *baselines]


def label_by_best_threshold(model, y):
    """The upper bound for one threshold on the density, which is chosen with the true labels."""
    levels = np.clip(np.mean(y < 0) + np.linspace(-0.1, 0.1, 21), 0, 1)
    thresholds = np.quantile(model.density_, levels)
    results = (np.where(model.density_ < value, -1, model.labels_) for value in thresholds)
    return max(results, key=lambda labels: adjusted_rand_score(y, labels))


def score_noisy_problem(X, y):
    weights = np.random.default_rng(0).lognormal(0, 2, len(X))
    algorithm = "brute" if X.shape[1] > 8 else "auto"
    results = [
        AutoDPC(label_noise=True).fit(X, sample_weight=weights).labels_,
        *label_by_designs(X),
        label_by_best_threshold(AutoDPC().fit(X), y),
        *(HDBSCAN(size, algorithm=algorithm, copy=True).fit_predict(X) for size in (5, 15)),
    ]
    return [adjusted_rand_score(y, labels) for labels in results]


def measure_calibration(seed, dimension, cluster_count, separation, cluster_size):
    """Return the calibration error in 10 bins, and the mean total variation from the posterior.

    The clusters are unit Gaussians on a square lattice with spacing `separation`.
    """
    rng, side = np.random.default_rng(seed), int(np.ceil(cluster_count**0.5))
    centers = np.zeros((cluster_count, dimension))
    centers[:, :2] = separation * np.indices((side, side)).reshape(2, -1).T[:cluster_count]
    y, query_labels = (np.arange(n) % cluster_count for n in (cluster_count * cluster_size, 4000))
    X, queries = (centers[c] + rng.normal(size=(len(c), dimension)) for c in (y, query_labels))
    model = AutoDPC(cluster_count).fit(X)
    matches = [np.bincount(y[model.labels_ == c]).argmax() for c in range(cluster_count)]
    expected = softmax(queries @ centers.T - (centers**2).sum(axis=1) / 2, axis=1)
    actual = model.predict_proba(queries) @ np.eye(cluster_count)[matches]
    confidence, errors = (
        actual.max(axis=1),
        (actual - expected)[np.arange(4000), actual.argmax(axis=1)],
    )
    binned_errors = np.bincount(np.minimum(10 * confidence, 9).astype(int), errors)
    return np.abs(binned_errors).sum() / 4000, np.abs(actual - expected).sum(axis=1).mean() / 2


def print_background_table(title, generators, seeds):
    scores = np.array(
        [
            [
                [score_noisy_problem(*generate(s, background_fraction=f)) for s in seeds]
                for f in BACKGROUND_FRACTIONS
            ]
            for generate in generators.values()
        ]
    )
    names = [*generators, *(f"{f:.0%} background" for f in BACKGROUND_FRACTIONS), "All"]
    means = [*scores.mean(axis=(1, 2)), *scores.mean(axis=(0, 2)), scores.mean(axis=(0, 1, 2))]
    designs = "Weighted", "halo_", "Ratio", "Mixture", "Best threshold", "HDBSCAN(5)", "HDBSCAN(15)"
    print_table([title, *designs], ([name, *row] for name, row in zip(names, means, strict=True)))


def print_clean_table(seeds):
    fractions = defaultdict(list)
    for seed in seeds:
        problem = make_problem(seed, CLEAN_FAMILIES)
        results = label_by_designs(problem.X, problem.sample_weight)
        for name, labels in zip(["AutoDPC", "Ratio", "Mixture"], results, strict=True):
            fractions[name].append(np.mean(labels < 0))
    print_table(
        ["Clean problems", "Mean noise fraction", "Problems above 3%"],
        ([name, np.mean(row), np.mean(np.array(row) > 0.03)] for name, row in fractions.items()),
    )


def print_off_topic_table():
    """Print the noise fractions of sentence embeddings, with rows of another set as off-topic."""
    sources = {
        "banking77": "snippets",
        "clinc150": "snippets",
        "snippets": "clinc150",
        "tweets": "clinc150",
    }
    sets = {n: np.load(DATA_DIRECTORY / f"text/{n}.npz")["X"].astype(np.float32) for n in sources}
    rng, model, rows = np.random.default_rng(7), AutoDPC(metric="cosine", label_noise=True), []
    for name, source in sources.items():
        X, off_topic = sets[name], sets[source]
        row = [name, model.fit(X).halo_.mean(), np.mean(model.predict(off_topic[:500]) < 0)]
        for count in 30, 150:
            model.fit(np.r_[X, rng.choice(off_topic, count, replace=False)])
            row.append(model.halo_[-count:].mean())
        rows.append(row)
    print_table(["Data", "Noise", "Recall of predict", "Recall of 30", "Recall of 150"], rows)


def print_calibration_table(seeds):
    shapes = (2, 3, 1000), (2, 4, 20_000), (9, 3.5, 300), (9, 4, 3000), (4, 5, 1000)
    cases = [(dimension, *shape) for dimension in (2, 5, 30) for shape in shapes]
    print_table(
        ["Features", "Clusters", "Separation", "Cluster size", "ECE", "Total variation"],
        (
            [*case, *np.mean([measure_calibration(s, *case) for s in seeds], axis=0)]
            for case in cases
        ),
    )


def main(first_seed=1000):
    separated = {f"{d} features": partial(make_noisy_problem, dimension=d) for d in DIMENSIONS}
    difficult = {
        "Rounded": make_rounded_problem,
        "Shapes": make_shape_problem,
        "Gaussian background": make_uneven_problem,
        **{f"Embeddings, {d}": partial(make_embedding_problem, dimension=d) for d in (32, 384)},
    }
    for title, generators in ("Separated", separated), ("Difficult", difficult):
        print_background_table(title, generators, range(first_seed, first_seed + 2))
    print_clean_table(range(first_seed, first_seed + 100))
    print_off_topic_table()
    print_calibration_table(range(first_seed, first_seed + 1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
