"""Extreme values beside ordinary rows, and queries far from the data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from support.estimators import POINT_ESTIMATORS
from support.strategies import assert_same_partition, generate_three_blobs

from fastdpc import DPC, neighbors

EXTREME_VALUES = [np.float64(1e300), np.finfo(np.float64).max, np.finfo(np.float32).max]


def append_extreme_rows(X, value):
    rows = X[:2].copy()
    rows[0, 0], rows[1] = -value, value
    return np.vstack([X, rows]).astype(value.dtype)


@pytest.mark.parametrize("value", EXTREME_VALUES)
@pytest.mark.parametrize(
    ("n_rows", "n_features", "container", "options"),
    [
        (200, 2, np.asarray, {}),
        (200, 2, np.asarray, {"metric": "manhattan"}),
        (200, 2, np.asarray, {"period": [None, 1e3]}),
        (600, 20, np.asarray, {}),
        (600, 20, np.asarray, {"metric": "manhattan"}),
        (200, 20, sparse.csr_array, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Feature 1 ranges")
def test_ordinary_distances_are_unchanged(value, n_rows, n_features, container, options):
    X = append_extreme_rows(generate_three_blobs(n_rows, n_features)[0], value)
    X[-1, 1] = 100 if "period" in options else value
    expected = neighbors.knn(container(X[:-2]), 5, **options)
    distances, rows = neighbors.knn(container(X), 5, **options)
    assert_array_equal(distances[:-2], expected[0])
    assert_array_equal(rows[:-2], expected[1])
    assert_allclose(distances[-2], min(float(value), 1e303))


@pytest.mark.parametrize("value", EXTREME_VALUES)
def test_approximate_search_keeps_recall(value):
    X = append_extreme_rows(generate_three_blobs(3000, 14)[0], value)
    rows = neighbors.knn(X, 5, approximate=True)[1]
    assert (rows[:-2, 0] == neighbors.knn(X[:-2], 1)[1][:, 0]).mean() > 0.95


@pytest.mark.parametrize("unit", [1, 1e-160])
def test_pairwise_distances_are_exact_at_both_magnitudes(unit):
    X = np.array([[0, 0], [3 * unit, 4 * unit], [unit, 0], [3e300, 4e300]])
    assert_allclose(neighbors.pairwise_distances(X)[0], [0, 5 * unit, unit, 5e300], rtol=1e-15)


def test_tiny_values_do_not_make_ordinary_rows_extreme():
    X = np.array([[1, 1e-300, 1e-300], [1, 1e-30, 1e-300], [1, 3e-30, 1e-300]])
    assert_allclose(neighbors.knn(X, 1)[0].ravel(), [1e-30, 1e-30, 2e-30])


@pytest.mark.parametrize("value", EXTREME_VALUES)
@pytest.mark.parametrize("kind", ["dense", "sparse", "precomputed"])
@pytest.mark.parametrize("estimator", POINT_ESTIMATORS, ids=repr)
def test_ordinary_rows_keep_their_clusters(estimator, kind, value):
    X, y = generate_three_blobs(240, 10 if kind == "sparse" else 2)
    model = clone(estimator).set_params(n_clusters=3)
    if kind == "precomputed":
        X = np.pad(cdist(X, X), (0, 2), constant_values=value).astype(value.dtype)
        np.fill_diagonal(X, 0)
        model.set_params(metric=kind)
    else:
        X = (sparse.csr_array if kind == "sparse" else np.asarray)(append_extreme_rows(X, value))
    assert_same_partition(model.fit_predict(X)[:-2], y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("n_features", [2, 20])
@pytest.mark.parametrize("value", [1e20, 1e300])
def test_far_query_gets_label_of_nearest_row(metric, n_features, value):
    X, _ = generate_three_blobs(n_features=n_features)
    model = DPC(3, metric=metric).fit(X)
    queries = X[[0, 1, 2, 0]]
    queries[1, 0], queries[2, 1] = value, value
    rows = [0, X[:, 0].argmax(), X[:, 1].argmax(), 0]
    if metric == "manhattan":  # the other features count at any distance
        rows = cdist(queries.clip(max=1e3), X, "cityblock").argmin(axis=1)
    expected = model.labels_[rows]
    assert_array_equal(model.predict(queries, max_distance=value * (1 + 1e-12)), expected)
    expected[1:3] = -1
    assert_array_equal(model.predict(queries, max_distance=value * (1 - 1e-12)), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_far_manhattan_query_keeps_its_other_coordinates(dtype):
    X = np.array([[0, 0], [1, 10], [0, 20], [-1, 30]], dtype)
    model = DPC(4, metric="manhattan").fit(X)
    queries = np.array([[1e20, 0], [1e20, 20], [-1e30, 10], [0, 1e20]], dtype)
    assert_array_equal(model.predict(queries), model.labels_[[0, 2, 1, 3]])
