"""The contraction of large data to leaves, at sizes where the full hierarchy is its reference."""

import pickle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.auto.graph import build_graph
from reference.auto.leaves import find_leaves
from reference.neighbors import compute_distances, compute_tie_ranks
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.metrics import adjusted_rand_score
from support.resolution import force_leaves
from support.strategies import generate_blobs, point_sets

from fastdpc import AutoDPC
from fastdpc._peaks.build import measure_hierarchy
from fastdpc._peaks.resolution import MIN_SAMPLE_COUNT
from fastdpc._utils.runtime import create_runtime

CENTERS = [[0, 0], [5, 0], [0, 6]]
#: The merge features before those of the projection, which has fewer points in a leaf.
GRAPH_FEATURE_COUNT = 28


@settings(max_examples=settings.default.max_examples // 2)
@given(point_sets(30, 200, (2, 3, 13), allow_ties=False), st.sampled_from([0.05, 0.3]))
def test_leaves_match_reference(X, max_leaf_fraction):
    with force_leaves(10, max_leaf_fraction):
        model = AutoDPC().fit(X)
    rows = model._index.get_representative_rows()
    graph = build_graph(compute_distances(X[rows]), np.ones(len(X)), compute_tie_ranks(X)[rows])
    expected = find_leaves(graph, int(max_leaf_fraction * len(X)))
    leaves = model._hierarchy.get_point_to_basin(create_runtime())
    assert {frozenset(np.flatnonzero(leaves == leaf)) for leaf in set(leaves)} == expected


def test_leaves_keep_tests_and_graph_features():
    """60,000 rows have two blocks of basins."""
    index = AutoDPC().fit(generate_blobs(60_000, CENTERS)[0])._index
    tree, expected = measure_hierarchy(create_runtime(), index)
    with force_leaves(20_000, 0.001):
        leaf_tree, tests = measure_hierarchy(create_runtime(), index)
    assert len(leaf_tree[2]) < len(tree[2]) / 4
    assert_array_equal(tests.sizes, expected.sizes)
    # The scan's windows end with a leaf, and the coarse valley requires a link of half an edge.
    columns = np.delete(np.arange(GRAPH_FEATURE_COUNT), [6, 16, 23, 27])
    assert_allclose(
        tests.merge_features[:, columns], expected.merge_features[:, columns], atol=1e-3
    )


def test_thinned_leaves_keep_small_clusters():
    """The stride of 120 alone would leave each cluster of 60 rows one sample."""
    X, y = generate_blobs(12_000, np.random.default_rng(0).uniform(0, 60, (200, 3)))
    expected = adjusted_rand_score(y, AutoDPC().fit_predict(X))
    with force_leaves(100, 0.006, MIN_SAMPLE_COUNT):
        assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > expected - 0.05


def test_model_with_leaves_is_accurate_and_survives_pickling():
    X, y = generate_blobs(6000, CENTERS)
    with force_leaves(2000, 0.004):
        model = AutoDPC().fit(X)
        loaded = pickle.loads(pickle.dumps(model))
        assert adjusted_rand_score(y, model.labels_) > 0.96
        for count in 3, 9, len(model.peak_indices_) + 50:
            assert len(np.unique(model.recut(count).labels_)) == count
            assert_array_equal(loaded.recut(count).labels_, model.recut(count).labels_)
        assert is_valid_linkage(loaded.to_linkage())
        limited = loaded.recut(max_radius=0.7)
    assert np.linalg.norm(X - X[limited.center_indices_[limited.labels_]], axis=1).max() <= 0.7
