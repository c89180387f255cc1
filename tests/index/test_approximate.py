"""Approximate neighbour search."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.neighbors import compute_distances
from scipy.spatial.distance import cdist
from support.strategies import assert_same_partition, generate_blobs, point_sets

from fastdpc import DPC, IDPC, SKMDPC, SNNDPC, AutoDPC, neighbors


def generate_embeddings(n_rows, n_features=48):
    rng = np.random.default_rng(0)
    return np.tanh(rng.normal(size=(n_rows, 10)) @ rng.normal(size=(10, n_features)) / 3)


def compute_recall(X, k):
    actual_rows, exact_rows = neighbors.knn(X, k, approximate=True)[1], neighbors.knn(X, k)[1]
    return (actual_rows[:, :, None] == exact_rows[:, None]).any(axis=2).mean()


def test_approximate_knn_has_high_recall_and_exact_distances():
    X = np.random.default_rng(0).normal(size=(6000, 40))
    actual_distances, actual_rows = neighbors.knn(X, 15, approximate=True)
    assert 0.97 < compute_recall(X, 15) < 1
    assert_allclose(actual_distances, np.linalg.norm(X[actual_rows] - X[:, None], axis=2))
    assert (np.diff(actual_distances) > 0).all()


def test_approximate_knn_depends_only_on_seed():
    X = np.random.default_rng(0).normal(size=(6000, 40))
    expected = neighbors.knn(X, 10, approximate=True, n_jobs=1)[0]
    assert_array_equal(neighbors.knn(X[::-1], 10, approximate=True, n_jobs=3)[0][::-1], expected)
    assert (neighbors.knn(X, 10, approximate=True, random_state=1)[0] != expected).any()


def add_distant_offsets(X):
    return X + 1e7 * (np.arange(len(X)) % 3)[:, None]


def add_outlier(X):
    return np.vstack([X, np.full(X.shape[1], 1e30)])


def scale_first_feature(X):
    return X * np.r_[1e4, np.ones(X.shape[1] - 1)]


def shrink_minority(X):
    return X * np.where(np.arange(len(X)) % 3, 1, 1e-12)[:, None]


def shrink_majority(X):
    return X * np.where(np.arange(len(X)) % 3, 1e-40, 1)[:, None]


def mix_scales(X):
    return X * 1e20 ** (np.arange(len(X)) % 5 - 2)[:, None]


#: Transforms whose results do not fit 16-bit quantisation around one centre.
WIDE_RANGE_TRANSFORMS = [
    add_distant_offsets,
    add_outlier,
    scale_first_feature,
    shrink_minority,
    shrink_majority,
    mix_scales,
]


@settings(max_examples=settings.default.max_examples // 3)
@given(
    st.integers(0, 2**32),
    st.sampled_from([13, 32, 33]),
    st.integers(1, 4),
    st.sampled_from([np.asarray, np.float32, np.round, *WIDE_RANGE_TRANSFORMS]),
    st.sampled_from([1, 2.0**-60, 2.0**60]),
)
def test_approximate_knn_is_close_to_reference(seed, n_features, k, transform, unit):
    X = transform(np.random.default_rng(seed).normal(size=(1200, n_features))) * unit
    actual_distances, actual_rows = neighbors.knn(X, k, approximate=True, random_state=seed)
    D = compute_distances(X.astype(float))
    assert_allclose(actual_distances, np.take_along_axis(D, actual_rows, axis=1), rtol=1e-12)
    np.fill_diagonal(D, np.inf)
    assert np.isclose(actual_distances, np.sort(D)[:, :k], rtol=1e-12, atol=0).mean() > 0.98
    assert (np.diff(np.sort(np.c_[np.arange(len(X)), actual_rows])) > 0).all()


@pytest.mark.parametrize("transform", WIDE_RANGE_TRANSFORMS)
def test_approximate_knn_keeps_recall_at_mixed_scales(transform):
    X = transform(generate_embeddings(6000))
    assert compute_recall(X, 10) > 0.99


def test_approximate_knn_finds_hub():
    X = np.vstack([np.eye(1500), np.zeros(1500)])
    actual_distances, actual_rows = neighbors.knn(X, 3, approximate=True)
    assert (actual_rows[:-1, 0] == 1500).all()
    assert_allclose(actual_distances[:-1, 1:], np.sqrt(2))


@given(point_sets(min_rows=2, max_rows=80, feature_counts=(13, 37)), st.integers(1, 79))
def test_approximate_knn_is_exact_on_small_data(X, k):
    k = min(k, len(X) - 1)
    assert_array_equal(neighbors.knn(X, k, approximate=True), neighbors.knn(X, k))


@pytest.mark.parametrize("estimator", [SNNDPC, SKMDPC, IDPC])
def test_approximate_fit_finds_separated_clusters(estimator):
    X, y = generate_blobs(9000, 9 * np.eye(3, 20))
    assert_same_partition(estimator(3, approximate=True).fit_predict(X), y)


def test_approximate_fit_finds_exact_parents_of_local_peaks():
    X = np.random.default_rng(0).normal(size=(2500, 16))
    model = DPC(1, density="knn", n_neighbors=3, approximate=True).fit(X)
    assert model.approximate_
    rows = neighbors.knn(X, 3, approximate=True)[1]
    peaks = np.flatnonzero((model.density_[rows] < model.density_[:, None]).all(axis=1))
    assert len(peaks) > 64  # more than one group of queries
    D = np.where(model.density_ > model.density_[peaks, None], cdist(X[peaks], X), np.inf)
    expected = np.where(np.isfinite(D).any(axis=1), D.argmin(axis=1), -1)
    assert_array_equal(model.parent_[peaks], expected)


def test_shared_neighbor_methods_are_exact_by_default():
    X = generate_embeddings(9000)
    assert not SNNDPC(2).fit(X).approximate_
    assert not SNNDPC(2, approximate="auto").fit(X).approximate_
    assert SNNDPC(2, approximate=True).fit(X).approximate_
    assert not SNNDPC(2, approximate=True).fit(X[:500]).approximate_


def test_approximate_attribute_records_center_search():
    model = DPC(2, density="cutoff", approximate=True).fit(generate_embeddings(6000))
    assert not model.approximate_
    recut_model = model.recut()
    assert recut_model.approximate_
    assert pickle.loads(pickle.dumps(recut_model)).recut(3).approximate_


def test_auto_approximates_large_data_without_gaps():
    X = generate_embeddings(21_000, n_features=16)
    assert AutoDPC().fit(X).approximate_
    assert not AutoDPC().fit(X + 100 * (np.arange(len(X)) % 2)[:, None]).approximate_
