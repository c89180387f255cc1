"""Precomputed distances with short rows, small components, zeros, inf and rounding errors."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph
from sklearn.preprocessing import normalize
from support.estimators import POINT_ESTIMATORS
from support.strategies import (
    assert_same_partition,
    generate_blobs,
    generate_three_blobs,
    point_sets,
)

from fastdpc import DPC, AutoDPC, neighbors
from fastdpc._index.build import build_index
from fastdpc._utils.runtime import create_runtime


@pytest.fixture(params=POINT_ESTIMATORS, ids=repr)
def model(request):
    return clone(request.param).set_params(metric="precomputed")


@given(point_sets(min_rows=2, allow_ties=False), st.floats(0, 0.3), st.integers(1, 20))
def test_neighbor_lists_are_complete_in_any_radius_graph(X, fraction, k):
    D = cdist(X, X)
    D[np.quantile(D, fraction) < D] = np.inf
    runtime = create_runtime()
    # Weight 0 on an extra duplicate row disables the check of the neighbour count.
    rows = np.r_[: len(X), 0]
    index = build_index(runtime, D[rows][:, rows], "precomputed", None, np.r_[np.ones(len(X)), 0])
    distances, points = index.get_graph(runtime, k).to_arrays()
    assert np.isfinite(distances).all()
    assert (np.diff(distances, prepend=0) >= 0).all()
    assert (np.diff(np.sort(np.c_[np.arange(len(X)), points].astype(int))) > 0).all()
    stored = np.sort(D)[:, 1 : k + 1]
    assert_array_equal(distances[np.isfinite(stored)], stored[np.isfinite(stored)])


def test_star_graph_has_the_shortest_spokes_as_neighbors():
    spokes = np.random.default_rng(0).uniform(1, 2, 3000)
    hubs, leaves = np.zeros(len(spokes), int), np.arange(1, len(spokes) + 1)
    graph = sparse.csr_array((spokes, (hubs, leaves)), (len(spokes) + 1,) * 2)
    distances, rows = neighbors.knn(graph + graph.T, 5, metric="precomputed")
    shortest, others = np.split(np.argsort(spokes), [4])
    assert_array_equal(rows[others + 1], np.tile(np.r_[0, shortest + 1], (len(others), 1)))
    assert_array_equal(distances[others + 1], spokes[others, None] + np.r_[0, spokes[shortest]])


def test_radius_graph_labels_connected_rows_correctly(model):
    X, y = generate_three_blobs(900)
    graph = radius_neighbors_graph(X, 0.5, mode="distance")
    components = connected_components(graph)[1]
    is_connected = np.bincount(components)[components] > 100
    assert 10 < (~is_connected).sum() < 100
    labels = model.fit_predict(graph)
    assert_same_partition(labels[is_connected], y[is_connected])
    assert model.n_clusters_ == 3
    assert_array_equal(labels < 0, ~is_connected & (not isinstance(model, AutoDPC)))


def test_empty_and_short_rows_do_not_change_labels(model):
    X, y = generate_three_blobs()
    graph = kneighbors_graph(X, 30, mode="distance")
    graph.data[:88] = 0
    graph.eliminate_zeros()
    assert_same_partition(model.fit_predict(graph), y)


@pytest.mark.parametrize(
    ("build_graph", "size"), [(kneighbors_graph, 30), (radius_neighbors_graph, 2.5)]
)
def test_explicit_zeros_are_duplicates(model, build_graph, size):
    X, y = generate_three_blobs()
    rows = np.r_[: len(X), [0] * 60, 1, 1, 2]
    assert_same_partition(model.fit_predict(build_graph(X[rows], size, mode="distance")), y[rows])
    assert model._index.n_points == len(X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_infinite_distance_means_not_connected(model, container):
    X, y = generate_three_blobs(300)
    D = cdist(X, X)
    D[D > 4] = np.inf
    assert_same_partition(model.fit_predict(container(D)), y)
    queries = np.vstack([D, np.full(len(D), np.inf)])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(queries), [*model.labels_, -1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_errors_on_diagonal_are_ignored(model, dtype):
    X, y = generate_blobs(300, 30 * np.eye(3))
    X = normalize(X).astype(dtype)
    D = 1 - X @ X.T
    original = D.copy()
    assert D.diagonal().min() < 0 < D.diagonal().max()
    assert_same_partition(model.set_params(n_clusters=3).fit_predict(D), y)
    assert_array_equal(model.predict(D), model.labels_)
    assert_array_equal(D, original)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("error", [1e-16, -1e-16])
def test_duplicates_with_rounding_error_are_one_point(container, error):
    D = container([[error, error, 2], [error, error, 2], [2, 2, 0]])
    assert_array_equal(neighbors.knn(D, 1, metric="precomputed")[0], [[0], [0], [2]])


def test_knn_marks_unconnected_rows():
    D = np.full((5, 5), np.inf)
    D[:3, :3], D[3:, 3:] = [[0, 1, 2], [1, 0, 3], [2, 3, 0]], [[0, 4], [4, 0]]
    distances, rows = neighbors.knn(D, 2, metric="precomputed")
    assert_allclose(distances, [[1, 2], [1, 3], [2, 3], [4, np.inf], [4, np.inf]])
    assert_array_equal(rows, [[1, 2], [0, 2], [0, 1], [4, -1], [3, -1]])
    with pytest.raises(ValueError, match="connects row 3 to fewer than 2"):
        neighbors.shared_neighbor_counts(D, 2, metric="precomputed")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN at"), (-np.inf, "Negative.*")])
def test_invalid_distance_error_names_entry(container, value, message):
    with pytest.raises(ValueError, match=f"{message} row 1, column 0"):
        DPC(metric="precomputed").fit(container([[0, 1], [value, 0]]))


@pytest.mark.parametrize("seed", range(4, 9))
def test_small_components_of_background_are_not_clusters(seed):
    rng, centers = np.random.default_rng(seed), [[20, 20], [80, 30], [50, 80]]
    hotspots = rng.normal(size=(900, 2)) + np.repeat(centers, 300, axis=0)
    X = np.vstack([hotspots, rng.uniform(0, 100, (900, 2))])
    graph = radius_neighbors_graph(X, 2, mode="distance")
    assert AutoDPC(metric="precomputed", label_noise=True).fit(graph).n_clusters_ == 3
