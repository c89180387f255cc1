"""The public kernels against the NumPy reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import dpc as reference
from reference.neighbors import compute_distances, compute_tie_ranks, find_first_duplicates, knn
from scipy.spatial.distance import cdist, pdist
from support.strategies import generate_blobs, point_sets

from fastdpc import neighbors
from fastdpc._index.build import build_index
from fastdpc._utils.runtime import create_runtime


@given(point_sets(), st.integers(1, 20))
def test_pairwise_distances_match_reference(X, row_count):
    assert_allclose(neighbors.pairwise_distances(X), compute_distances(X), rtol=1e-13)
    Y = X[:row_count] + 1
    assert_allclose(neighbors.pairwise_distances(X, Y), compute_distances(X, Y), rtol=1e-13)


def assert_knn_matches_reference(X, k, D):
    expected_distances, expected_rows = knn(D, k, compute_tie_ranks(X))
    actual_distances, actual_rows = neighbors.knn(X, k)
    assert_array_equal(actual_rows, expected_rows)
    assert_allclose(actual_distances, expected_distances, rtol=1e-13)


@settings(max_examples=200)
@given(point_sets(min_rows=2, max_rows=200), st.data())
def test_knn_matches_reference_with_ties(X, data):
    assert_knn_matches_reference(X, data.draw(st.integers(1, len(X) - 1)), compute_distances(X))


@settings(max_examples=25)
@given(point_sets(min_rows=600, max_rows=1100), st.sampled_from([1, 15, 140]), st.booleans())
def test_knn_matches_reference_across_blocks(X, k, is_float32):
    X = X.astype(np.float32) if is_float32 else X
    assert_knn_matches_reference(X, k, cdist(X, X))


@given(point_sets(min_rows=2), st.integers(1, 20), st.sampled_from([1, 1e-150, 1e150]))
def test_planar_graph_computes_the_distances_of_the_search(X, k, unit):
    runtime = create_runtime()
    index = build_index(runtime, X[:, [0, -1]] * unit, "euclidean", None)
    points = np.arange(index.n_points, dtype=np.uint32)
    expected_distances, expected_points = index.find_knn_of_points(runtime, points, k)
    for count in k, (k + 1) // 2:
        distances, neighbor_points = index.get_graph(runtime, count, k).to_arrays()
        assert_array_equal(distances, expected_distances[:, :count])
        assert_array_equal(neighbor_points, expected_points[:, :count])


def test_knn_matches_reference_on_binary_data():
    X = np.random.default_rng(0).integers(2, size=(2300, 24)).astype(float)
    assert_knn_matches_reference(X, 15, cdist(X, X))


@pytest.mark.parametrize("n_features", [2, 6, 40])
def test_knn_resolves_last_digit_differences(n_features):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(700, n_features))
    radii = 1 + 1e-14 * rng.permutation(700)
    shell = directions / np.linalg.norm(directions, axis=1)[:, None] * radii[:, None]
    rows = neighbors.knn(np.vstack([np.zeros(n_features), shell]), 10)[1][0]
    assert_array_equal(rows, 1 + np.argsort(radii)[:10])


@pytest.mark.parametrize("n_features", [2, 6, 40])
def test_knn_is_exact_with_extreme_outlier(n_features):
    X = np.random.default_rng(0).normal(size=(600, n_features))
    result = neighbors.knn(np.vstack([X, np.full(n_features, 1e200)]), 5)
    assert_array_equal(result[1][:-1], knn(cdist(X, X), 5, compute_tie_ranks(X))[1])


@given(point_sets(max_rows=400), st.floats(0.01, 100))
def test_cutoff_quantile_is_exact_on_small_data(X, percent):
    expected = reference.cutoff_quantile(cdist(X, X), percent)
    assert neighbors.cutoff_quantile(X, percent) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n_features", [2, 20])
@pytest.mark.parametrize("percent", [4, 30, 99])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_cutoff_quantile_estimate_is_accurate(n_features, percent, is_weighted):
    rng = np.random.default_rng(1)
    X, labels = generate_blobs(6200, rng.normal(scale=5, size=(4, n_features)))
    weights = np.where(labels == 0, 2, 1) if is_weighted else np.ones(len(X), dtype=int)
    cutoff = neighbors.cutoff_quantile(X, percent, sample_weight=weights if is_weighted else None)
    actual_percent = 100 * (pdist(X.repeat(weights, axis=0)) < cutoff).mean()
    assert actual_percent == pytest.approx(percent, rel=0.04)


def test_cutoff_quantile_estimate_handles_heavy_tailed_weights():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(7000, 2)), 1 + rng.pareto(1.2, 7000)
    cutoff = neighbors.cutoff_quantile(X, 10, sample_weight=weights)
    pair_weight = weights @ neighbors.cutoff_density(X, cutoff, sample_weight=weights)
    assert pair_weight / weights.sum() ** 2 == pytest.approx(0.1, rel=0.05)


@given(point_sets(max_rows=700), st.floats(0.1, 60), st.booleans())
def test_densities_match_reference(X, percent, is_integer_cutoff):
    D = cdist(X, X)
    # An integer cutoff equals some distances on a lattice, and those pairs must not count.
    cutoff = reference.cutoff_quantile(D, percent) * 1.0001
    cutoff = np.ceil(cutoff) if is_integer_cutoff else cutoff
    assert_array_equal(neighbors.cutoff_density(X, cutoff), reference.cutoff_density(D, cutoff))
    expected = reference.gaussian_density(D, cutoff)
    assert_allclose(neighbors.gaussian_density(X, cutoff), expected, rtol=1e-11, atol=1e-14)


@given(point_sets(max_rows=600), st.sampled_from([1, 3, 10**6]))
def test_nearest_denser_matches_reference_with_ties(X, level_count):
    D = cdist(X, X)
    density = np.random.default_rng(0).integers(level_count, size=len(X))[find_first_duplicates(D)]
    expected_delta, expected_parent = reference.nearest_denser(D, density, compute_tie_ranks(X))
    delta, parent = neighbors.nearest_denser(X, density)
    assert_array_equal(parent, expected_parent)
    assert_allclose(delta, expected_delta, rtol=1e-13)


def test_nearest_denser_links_duplicates_to_densest():
    delta, parent = neighbors.nearest_denser([[0], [0], [0], [3]], [1, 5, 2, 3])
    assert parent.tolist() == [1, -1, 1, 1]
    assert delta.tolist() == [0, 3, 0, 3]


@given(point_sets(max_rows=600), st.integers(1, 5))
def test_assign_labels_and_halo_match_reference(X, n_clusters):
    D, ranks = cdist(X, X), compute_tie_ranks(X)
    cutoff = reference.cutoff_quantile(D, 10) * 1.0001
    density = reference.cutoff_density(D, cutoff)
    delta, parent = reference.nearest_denser(D, density, ranks)
    centers = reference.select_top_gamma(D, density, delta, ranks)[:n_clusters]
    labels = neighbors.assign_labels(parent, centers)
    assert_array_equal(labels, reference.assign_labels(D, density, parent, centers, ranks))
    expected = reference.halo(cutoff > D, labels, density)
    assert_array_equal(neighbors.halo(X, labels, density, cutoff), expected)


def test_assign_labels_marks_unreached_rows_as_noise():
    assert neighbors.assign_labels([-1, 0, 1, 2], [2]).tolist() == [-1, -1, 0, 0]


def test_assign_labels_handles_long_parent_chain():
    parent = np.append(np.arange(1, 10**6), -1)
    assert not neighbors.assign_labels(parent, [10**6 - 1]).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: neighbors.knn([[0], [1]], 2), "2 neighbours require 3 rows, but X has 2"),
        (lambda: neighbors.knn([[0], [1]], 0), "at least 1"),
        (lambda: neighbors.knn([[0, 1], [1, np.nan]], 1), "NaN at row 1, column 1"),
        (lambda: neighbors.pairwise_distances([[0]], [[0, 1]]), "1 features, but Y has 2"),
        (lambda: neighbors.cutoff_density([[0]], 0), "cutoff must be a number"),
        (lambda: neighbors.nearest_denser([[0], [1]], [1]), "density has shape"),
        (lambda: neighbors.assign_labels([1, 0, -1], [2]), "cycle"),
        (lambda: neighbors.assign_labels([-1, 7], [0]), "parent contains 7"),
        (lambda: neighbors.assign_labels([-1, 0], [0, 0]), "twice"),
    ],
)
def test_invalid_input_error_names_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_oversized_result_raises_memory_error():
    X = np.arange(5e6)[:, None]
    with pytest.raises(MemoryError, match="GB"):
        neighbors.pairwise_distances(X)
    with pytest.raises(MemoryError, match="GB"):
        neighbors.knn(X, len(X) - 1)
