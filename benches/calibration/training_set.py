"""The problems to which the regressions are fitted, and their weights."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from ..problems import CALIBRATION_FAMILIES, make_problem
from .examples import compute_best_score, make_example, measure_problem

#: The families that imitate real classes, and those whose clusters have gaps or modes inside.
CLASS_FAMILIES = (
    *("manifolds", "trajectories", "embeddings", "sentences", "identities", "handwriting"),
    *("tables", "multiscale_tables", "nonlinear_tables", "cell_counts"),
)
GAPPED_FAMILIES = "scans", "taxonomy", "populations", "small_arcs"
#: The problems of these seeds are given as sparse distance graphs, of at most this many rows.
GRAPH_SEEDS, MAX_GRAPH_SIZE = range(23_000, 24_500), 3000
#: Each range of seeds, and the families from which it draws.
SEED_RANGES = {
    range(16_000): tuple(CALIBRATION_FAMILIES),
    range(16_000, 21_000): CLASS_FAMILIES,
    range(21_000, 23_000): GAPPED_FAMILIES,
    GRAPH_SEEDS: ("blobs", "distant_blobs", "shapes", "single_shape"),
}
#: The weight of a family's problems, where it is not 1.
FAMILY_WEIGHTS = {
    "small_groups": 6,
    "parallel_curves": 6,
    "identities": 3,
    "scans": 3,
    "trajectories": 3,
    "embeddings": 2.5,
    "high_dimensions": 2,
    "large_mixtures": 2,
    "manifolds": 2,
    "mixed_scales": 2,
    "shallow_valleys": 2,
    "shapes": 2,
    "single_shape": 2,
    "touching": 2,
    "weak_directions": 2,
    "small_arcs": 1.5,
    "taxonomy": 1.5,
    "multiscale_tables": 0.6,
    "single_blob": 0.6,
}


def compute_weight(family, example):
    weight = FAMILY_WEIGHTS.get(family, 1)
    if family not in CLASS_FAMILIES:
        return weight
    # Real classes overlap more than most generated ones do, and have more rows.
    score, size = compute_best_score(example), example.tests.sizes[-1]
    return weight * 6 * score * (1.06 - score) * (size / 700) ** 0.3


def create_graph(rng, X, labels):
    """Return a radius graph in which most clustered rows have 16 neighbours, or a kNN graph."""
    if rng.random() < 0.3:
        return kneighbors_graph(X, min(rng.integers(8, 30), len(X) - 1), mode="distance")
    distances = KDTree(X).query(X[labels >= 0], min(17, len(X)))[0][:, -1]
    radius = np.quantile(distances, rng.uniform(0.7, 1)) * rng.uniform(1, 2)
    return radius_neighbors_graph(X, radius, mode="distance")


def create_example(seed, family_names):
    """Return a problem's example, whether the problem has artifacts, and its weight."""
    problem = make_problem(seed, {name: CALIBRATION_FAMILIES[name] for name in family_names})
    X, labels, weights = problem.X, problem.labels, problem.sample_weight
    if seed in GRAPH_SEEDS:
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(X))[:MAX_GRAPH_SIZE]
        labels = labels[rows]
        measurement = measure_problem(create_graph(rng, X[rows], labels), metric="precomputed")
    elif seed % 25 == 0 and len(X) < 1000 and X.shape[1] > 1:
        # Cosine distances are proportional to squared lengths.
        measurement = measure_problem(cdist(X, X, "sqeuclidean"), weights, "precomputed")
    else:
        measurement = measure_problem(X, weights)
    example = make_example(*measurement, labels)
    return example, problem.has_artifacts, compute_weight(problem.family, example)
