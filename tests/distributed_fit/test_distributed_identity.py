"""A fit of a Dask array equals that of the same rows in memory."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles
from support.resolution import force_leaves, force_partitions
from support.strategies import assert_same_partition, generate_blobs, point_sets

from fastdpc import DPC, AutoDPC
from fastdpc._distributed.tasks import compute_median

few_examples = settings(max_examples=settings.default.max_examples // 8)
METRICS = [{}, {"metric": "manhattan"}, {"metric": "cosine"}, {"period": 1000.0}]


@st.composite
def problems(draw):
    """Draw rows, their Dask array with empty chunks allowed, weights, and a partition size."""
    X = draw(point_sets(min_rows=150, max_rows=900, feature_counts=(1, 2, 3, 5)))
    X = (X % 1000 if draw(st.booleans()) else X).astype(draw(st.sampled_from(["f8", "f4"])))
    X = np.where(X.any(axis=1, keepdims=True), X, 1).clip(-1000, 1000)
    ends = sorted(draw(st.lists(st.integers(0, len(X)), max_size=3)))
    chunked = da.from_array(X, (tuple(np.diff([0, *ends, len(X)])), draw(st.sampled_from([1, -1]))))
    rng = np.random.default_rng(0)
    weights = [None, rng.integers(4, size=len(X)), np.ceil(rng.lognormal(0, 3, len(X)))]
    partition_size = len(np.unique(X, axis=0)) // draw(st.integers(2, 5)) + 1
    return X, chunked, draw(st.sampled_from(weights)), partition_size


def assert_same_labels(model, expected):
    assert_array_equal(model.center_indices_, expected.center_indices_)
    assert_array_equal(model.labels_.compute(), expected.labels_)


def assert_same_decision_graph(model, expected, rtol=0):
    density, delta, parent = dask.compute(model.density_, model.delta_, model.parent_)
    assert_allclose(density, expected.density_, rtol=rtol, atol=rtol)
    assert_array_equal(delta, expected.delta_)
    assert_array_equal(parent, expected.parent_)


@few_examples
@given(problems(), st.sampled_from(METRICS), st.sampled_from([60, 10**6]))
def test_autodpc_equals_in_memory_fit(problem, metric, max_full_resolution_points):
    X, chunked, weights, partition_size = problem
    with force_leaves(max_full_resolution_points), force_partitions(max(partition_size, 17)):
        expected = AutoDPC(**metric).fit(X, sample_weight=weights)
        model = AutoDPC(**metric).fit(chunked, sample_weight=weights)
        assert_same_labels(model, expected)
        assert_array_equal(np.sort(model.peak_indices_), np.sort(expected.peak_indices_))
        assert_allclose(model.peak_linkage_[:, 2:], expected.peak_linkage_[:, 2:], atol=1e-3)
        count = min(5, len(expected.peak_indices_))
        assert_same_labels(model.recut(count), expected.recut(count))


@few_examples
@given(
    problems(),
    st.sampled_from(METRICS),
    st.sampled_from(
        [{"density": "knn"}, {"n_neighbors": 7, "density": "knn"}, {"density": "cutoff"}]
    ),
    st.sampled_from(
        [{"n_clusters": "slope"}, {"n_clusters": 1}, {"min_density": 0, "min_delta": 0}]
    ),
)
def test_dpc_equals_in_memory_fit(problem, metric, density, rule):
    X, chunked, weights, partition_size = problem
    expected = DPC(**metric, **density).fit(X, sample_weight=weights)
    with force_partitions(max(partition_size, 17)):
        model = DPC(**metric, **density).fit(chunked, sample_weight=weights)
    assert_same_labels(model, expected)
    assert_array_equal(model.delta_.compute(), expected.delta_)
    if expected.delta_.any() and expected.density_.any():
        assert_same_labels(model.recut(**rule), expected.recut(**rule))


@pytest.mark.parametrize("partition_size", [700, 10**6])
def test_autodpc_results_equal_in_memory_results(partition_size):
    X = generate_blobs(2000, [[0, 0], [4, 0], [0, 5], [30, 30]])[0].round(1)
    weights = np.arange(len(X)) % 7
    queries = np.random.default_rng(0).normal(0, 9, (300, 2))
    with force_leaves(900, 0.01), force_partitions(partition_size):
        expected = AutoDPC().fit(X, sample_weight=weights)
        model = AutoDPC().fit(da.from_array(X, (900, 2)), sample_weight=da.from_array(weights, 77))
        assert_same_labels(
            model.recut(4, min_cluster_size=900), expected.recut(4, min_cluster_size=900)
        )
        assert_array_equal(model.layers_[-1].labels.compute(), expected.layers_[-1].labels)
    assert_same_decision_graph(model, expected)
    assert_allclose(model.cluster_scores_, expected.cluster_scores_, atol=1e-4)
    lazy = model.predict(da.from_array(queries, ((0, 200, 100), 2)), max_distance=5)
    assert_array_equal(lazy.compute(), expected.predict(queries, max_distance=5))
    assert_array_equal(model.predict(X), expected.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_far_queries_get_in_memory_predictions(metric):
    X = generate_blobs(600, [[0, 0], [6, 0], [0, 7]])[0]
    queries = [[1e20, 1e18], [1e18, 1e20], [-1e20, -1e20], [1e200, -1e200], [-1e300, 1e299]]
    with force_partitions(200):
        model = AutoDPC(metric=metric).fit(da.from_array(X))
    assert_array_equal(model.predict(queries), AutoDPC(metric=metric).fit(X).predict(queries))


@pytest.mark.parametrize("estimator_class", [AutoDPC, DPC])
def test_few_embeddings_are_searched_exactly(estimator_class):
    X = np.random.default_rng(0).normal(size=(900, 40)).astype(np.float32)
    with force_partitions(200):
        model = estimator_class(5, metric="cosine").fit(da.from_array(X, (500, 40)))
    expected = estimator_class(5, metric="cosine").fit(X)
    assert not model.approximate_
    assert_same_labels(model, expected)
    assert_same_decision_graph(model, expected)


@pytest.mark.parametrize(("max_full_resolution_points", "min_score"), [(10**6, 1), (1500, 0.95)])
def test_background_forms_no_cluster(max_full_resolution_points, min_score):
    """With leaves, the distributed fit finds the background in a sample."""
    X = generate_blobs(1500, [[0, 0], [12, 0], [0, 12]])[0]
    X = np.vstack([X, np.random.default_rng(0).uniform(-34, 46, (1500, 2))])
    with force_leaves(max_full_resolution_points, 0.004), force_partitions(1500):
        expected, model = AutoDPC().fit(X), AutoDPC().fit(da.from_array(X))
    assert expected._has_background_cluster
    assert model.n_clusters_ == expected.n_clusters_ == 3
    assert np.mean(model.labels_.compute() == expected.labels_) >= min_score


@pytest.mark.parametrize("partition_size", [700, 10**6])
def test_dpc_keeps_rings_whole(partition_size):
    X, y = make_circles(2000, noise=0.04, factor=0.5, random_state=0)
    with force_partitions(partition_size):
        model = DPC().fit(da.from_array(X, (900, 2)))
    assert_same_labels(model, DPC().fit(X))
    assert_same_partition(model.labels_.compute(), y)


@pytest.mark.parametrize("partition_size", [400, 10**6])
def test_default_dpc_and_its_center_rules_equal_in_memory_fit(partition_size):
    """The three distant rows are an outlier group, which the default ranking by γ skips."""
    X = generate_blobs(1200, [[0, 0], [7, 0], [0, 8]])[0]
    X = np.vstack([X, generate_blobs(3, [[5000, 0]], 0.01)[0]])
    expected = DPC(center_rule="gamma").fit(X)
    with force_partitions(partition_size):
        model = DPC(center_rule="gamma").fit(da.from_array(X, (500, 2)))
    assert (model.density_kind_, model.cutoff_) == ("gaussian", expected.cutoff_)
    assert_same_labels(model, expected)
    assert_allclose(model.density_.compute(), expected.density_, atol=1e-12)
    assert expected.recut(3).center_indices_.max() < 1200
    for rule in {"n_clusters": 3}, {"centers": [5, 700]}, {"min_delta": 3}:
        assert_same_labels(model.recut(**rule), expected.recut(**rule))


@given(
    st.lists(
        st.tuples(st.integers(0, 3000), st.sampled_from([2, 9, 10**9])), min_size=1, max_size=4
    )
)
@few_examples
def test_median_of_parts_is_exact(shapes):
    rng = np.random.default_rng(0)
    parts = [rng.integers(high, size=size).astype(float) for size, high in shapes]
    values = np.sort(np.concatenate(parts))
    values = values[values > 0]
    for is_upper, rank in (True, len(values) // 2), (False, (len(values) - 1) // 2):
        assert compute_median(parts, is_upper) == (values[rank] if len(values) else 1)
