"""AutoDPC with weights, metrics and threads. The shared contract is in tests/contract."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from support.strategies import THREE_CENTERS, assert_same_partition, generate_blobs

from fastdpc import AutoDPC


def test_sample_weight_equals_duplication():
    X = generate_blobs(300, THREE_CENTERS, spread=3)[0]
    weights = np.random.default_rng(0).integers(4, size=len(X))
    weighted, duplicated = (
        AutoDPC().fit(X, sample_weight=weights),
        AutoDPC().fit(X.repeat(weights, 0)),
    )
    assert_array_equal(weighted.labels_, duplicated.predict(X))
    assert_allclose(weighted.outlier_scores_.repeat(weights), duplicated.outlier_scores_)


def test_sample_weight_alone_forms_clusters():
    X = np.indices((40, 20)).reshape(2, -1).T
    weights = np.exp(-cdist(X, [[9.5, 9.5], [29.5, 9.5]], "sqeuclidean") / 18).sum(axis=1)
    assert AutoDPC().fit(X).n_clusters_ == 1
    model = AutoDPC().fit(X, sample_weight=weights)
    assert adjusted_rand_score(X[:, 0] < 20, model.labels_) > 0.85


@pytest.mark.parametrize("weight", [1e3, 1e6])
def test_heavy_cluster_merges_no_light_clusters(weight):
    X, y = generate_blobs(600, THREE_CENTERS)
    assert_same_partition(AutoDPC().fit(X, sample_weight=np.where(y == 0, weight, 1)).labels_, y)


def test_cosine_equals_euclidean_on_unit_sphere():
    X = generate_blobs(600, 4 * np.eye(5) + 1)[0]
    on_sphere = AutoDPC().fit(X / np.linalg.norm(X, axis=1, keepdims=True))
    model = AutoDPC(metric="cosine").fit(X)
    assert_allclose(model.density_, on_sphere.density_, rtol=1e-6)
    assert_same_partition(model.labels_, on_sphere.labels_)


def test_precomputed_distances_match_coordinates():
    X = generate_blobs(500, THREE_CENTERS, spread=2.5)[0]
    queries, expected = X[:100] + 0.3, AutoDPC().fit(X)
    search = NearestNeighbors(n_neighbors=20).fit(X)
    for training_distances, query_distances in [
        (cdist(X, X), cdist(queries, X)),
        (
            search.kneighbors_graph(mode="distance"),
            search.kneighbors_graph(queries, mode="distance"),
        ),
    ]:
        model = AutoDPC(metric="precomputed").fit(training_distances)
        assert_same_partition(model.labels_, expected.labels_)
        assert_same_partition(model.predict(query_distances), expected.predict(queries))


def test_precomputed_graph_may_be_disconnected_and_sparse():
    X, y = generate_blobs(600, 5 * np.array(THREE_CENTERS))
    graph = kneighbors_graph(X, 10, mode="distance")
    model = AutoDPC(metric="precomputed").fit(graph)
    assert model.n_neighbors_ == 10
    assert_same_partition(model.labels_, y)
    assert model.recut(2).n_clusters_ == 2
    assert is_valid_linkage(model.to_linkage())


def test_approximate_fit_finds_blobs():
    X, y = generate_blobs(6000, 12 * np.eye(30)[:6])
    model = AutoDPC(approximate=True).fit(X)
    assert model.approximate_
    assert_same_partition(model.labels_, y)


@pytest.mark.parametrize("is_lattice", [False, True])
def test_block_parallel_linkage_is_independent_of_n_jobs(is_lattice):
    X = generate_blobs(60_000, THREE_CENTERS, spread=3)[0]
    X = (25 * X).round() if is_lattice else X  # A lattice has links of equal strength.
    expected, model = (AutoDPC(n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    # The blocks of the first two rounds have 2,048 and 8,192 basins.
    assert len(model.peak_indices_) > 8192
    for name in "peak_linkage_", "labels_", "cluster_scores_":
        assert_array_equal(getattr(model, name), getattr(expected, name))


def test_fit_is_invariant_to_rotation():
    """A rotation changes the index's point order. 12,000 rows include the coarse units."""
    X = generate_blobs(12_000, [[0, 0], [3, 0], [0, 3.5]])[0]
    models = [AutoDPC().fit(rows) for rows in (X, X @ [[0.6, 0.8], [-0.8, 0.6]])]
    assert_allclose(models[0].density_, models[1].density_, rtol=1e-9)
    assert_allclose(*(np.sort(model._hierarchy.evidence) for model in models), atol=1e-4)
    assert_array_equal(models[0].labels_, models[1].labels_)
