"""A seeded generator of labelled clustering problems."""

from typing import NamedTuple

import numpy as np

from . import distortions, held_out, media, mixtures, shapes, tables
from .sampling import draw_count

_NOISE = {distortions.add_background: 0.17, distortions.add_outliers: 0.08}
_GENERAL = {
    **_NOISE,
    distortions.round_columns: 0.06,
    distortions.clip_columns: 0.03,
    distortions.add_near_duplicates: 0.04,
}
_RESOLUTION = {
    distortions.round_columns: 0.55,
    distortions.clip_columns: 0.22,
    distortions.add_near_duplicates: 0.23,
}
_PLANAR = {
    **_NOISE,
    distortions.thin_evenly: 0.2,
    distortions.add_bridges: 0.1,
    distortions.embed_in_more_dimensions: 0.08,
}
_GROUPS = {distortions.separate_groups: 0.15}
_CLASSES = {distortions.add_irregularities: 0.9}
_DUPLICATES = {distortions.add_near_duplicates: 0.06}

#: For each family: its generator, its frequency, and the probability of each distortion.
CALIBRATION_FAMILIES = {
    "blobs": (mixtures.make_blobs, 17, _NOISE | _GROUPS),
    "shallow_valleys": (mixtures.make_shallow_valleys, 11, _GROUPS),
    "distorted_blobs": (mixtures.make_separated_blobs, 9, _RESOLUTION),
    "jittered_lattices": (mixtures.make_separated_blobs, 3, {distortions.round_with_jitter: 1}),
    "repeated_rows": (mixtures.make_separated_blobs, 2, {distortions.repeat_every_row: 1}),
    "high_dimensions": (mixtures.make_high_dimensional_blobs, 12, _GENERAL | _GROUPS),
    "distant_blobs": (mixtures.make_distant_blobs, 3, {}),
    "small_groups": (mixtures.make_small_groups, 4, {distortions.add_outliers: 0.1}),
    "nested": (mixtures.make_nested_blobs, 4, _GENERAL),
    "mixed_scales": (mixtures.make_mixed_scales, 6, {}),
    "populations": (mixtures.make_populations, 5, _NOISE),
    "large_mixtures": (mixtures.make_large_mixture, 3, {}),
    "single_blob": (mixtures.make_single_blob, 13, _GENERAL),
    "taxonomy": (media.make_taxonomy, 3, {}),
    "manifolds": (media.make_manifold_classes, 10, _CLASSES | _DUPLICATES),
    "trajectories": (media.make_trajectories, 6, {}),
    "embeddings": (media.make_embeddings, 11, _DUPLICATES),
    "sentences": (media.make_sentences, 8, {}),
    "identities": (media.make_identities, 7, {}),
    "handwriting": (media.make_handwriting, 9, _CLASSES),
    "weak_directions": (media.make_weak_directions, 3, {}),
    "tables": (tables.make_table, 12, _CLASSES | {distortions.add_outliers: 0.08}),
    "multiscale_tables": (tables.make_multiscale_table, 7, _CLASSES),
    "nonlinear_tables": (tables.make_nonlinear_table, 14, _CLASSES | _DUPLICATES),
    "cell_counts": (tables.make_cell_counts, 4, {}),
    "binary": (tables.make_binary_table, 2, {}),
    "shapes": (shapes.make_shapes, 10, _PLANAR | _GROUPS),
    "parallel_curves": (shapes.make_parallel_curves, 7, _PLANAR),
    "sparse_curves": (shapes.make_sparse_curves, 4, {distortions.add_outliers: 0.1}),
    "small_arcs": (shapes.make_small_arcs, 1.5, {}),
    "rolled_sheets": (shapes.make_rolled_sheets, 2, {}),
    "touching": (shapes.make_touching_regions, 6, {distortions.thin_evenly: 0.5} | _GROUPS),
    "regions": (shapes.make_regions, 2, _PLANAR),
    "scans": (shapes.make_scans, 4, {}),
    "single_shape": (
        shapes.make_single_shape,
        10,
        {distortions.embed_in_more_dimensions: 0.1, distortions.thin_evenly: 0.1},
    ),
}
HELD_OUT_FAMILIES = {
    "hypercube": (held_out.make_hypercube_classes, 1, {}),
    "chain_links": (held_out.make_chain_links, 1, _NOISE),
    "word_counts": (held_out.make_word_counts, 1, {}),
    "laplace": (held_out.make_laplace_mixture, 1, _NOISE),
}

_SIZE_RANGES = (100, 1500), (1500, 10_000), (10_000, 100_000)
_MORE_OFTEN_LARGE = "blobs", "shallow_valleys", "single_blob", "single_shape"
_WITH_SUBCLUSTERS = (
    "jittered_lattices",
    "repeated_rows",
    "sentences",
    "scans",
    "nested",
    "manifolds",
    "identities",
    "handwriting",
    "multiscale_tables",
    "taxonomy",
    "populations",
)


class Problem(NamedTuple):
    family: str
    X: np.ndarray
    #: −1 is noise.
    labels: np.ndarray
    sample_weight: np.ndarray | None
    #: Whether a cluster may have real gaps inside it, such as those of rounding.
    has_artifacts: bool


def make_problem(seed, families=CALIBRATION_FAMILIES):
    """Return the problem numbered `seed`, of 5 to 150,000 rows."""
    rng = np.random.default_rng(seed)
    frequencies = np.array([frequency for _, frequency, _ in families.values()])
    family = str(rng.choice(list(families), p=frequencies / frequencies.sum()))
    make_rows, _, probabilities = families[family]
    large_fraction = 0.13 if family in _MORE_OFTEN_LARGE else 0.025
    size_class = rng.choice(3, p=[0.78 - large_fraction, 0.22, large_fraction])
    X, labels = make_rows(rng, draw_count(rng, *_SIZE_RANGES[size_class]))
    choice = np.searchsorted(np.cumsum(list(probabilities.values())), rng.random())
    has_artifacts = family in _WITH_SUBCLUSTERS
    if choice < len(probabilities) and len(X) >= 60:
        distort = list(probabilities)[choice]
        X, labels = distort(rng, X, labels)
        has_artifacts |= distort in _RESOLUTION
    weights = rng.lognormal(0, rng.uniform(0.3, 2), len(X)) if rng.random() < 0.04 else None
    return Problem(family, X, labels, weights, has_artifacts)
