"""AutoDPC's `halo_`, `label_noise` and `probabilities_`."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph
from sklearn.preprocessing import normalize
from support.strategies import point_sets

from fastdpc import DPC, IDPC, SKMDPC, SNNDPC, AutoDPC


def generate_hotspots(background_fraction=0.5, dimension=2, seed=0, size=200):
    """Return four unit Gaussians in a uniform background, which has label −1."""
    rng, y = np.random.default_rng(seed), np.arange(4 * size) % 4
    X = rng.normal(size=(len(y), dimension))
    X[:, :2] += 25 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])[y]
    count = round(len(y) * background_fraction / (1 - background_fraction))
    return np.r_[X, rng.uniform(-60, 60, (count, dimension))], np.r_[y, np.full(count, -1)]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("dimension", [2, 3, 20])
@pytest.mark.parametrize("background_fraction", [0.05, 0.5, 0.8])
def test_background_is_labeled_as_noise(background_fraction, dimension, is_weighted):
    X, y = generate_hotspots(background_fraction, dimension)
    weights = np.random.default_rng(1).lognormal(5, 2, len(X)) if is_weighted else None
    model = AutoDPC(label_noise=True).fit(X, sample_weight=weights)
    assert adjusted_rand_score(y, model.labels_) > 0.88
    assert is_weighted or model.n_clusters_ == 4
    assert_array_equal(model.labels_ < 0, model.halo_)
    assert_array_equal(model.probabilities_ == 0, model.halo_)
    assert_array_equal(model.predict(X), model.labels_)


def test_halo_does_not_change_default_labels():
    X, y = generate_hotspots()
    model = AutoDPC().fit(X)
    assert np.mean(model.halo_ == (y < 0)) > 0.97
    assert roc_auc_score(y < 0, model.outlier_scores_) > 0.98
    assert model.labels_.min() == 0
    assert model.predict(X + 1e4).min() >= 0
    assert model.probabilities_.min() > 0


@pytest.mark.parametrize("estimator_class", [AutoDPC, DPC, SNNDPC, SKMDPC, IDPC])
@pytest.mark.parametrize(("background_fraction", "dimension"), [(0.5, 2), (0.8, 3), (0.5, 20)])
def test_background_forms_no_default_cluster(estimator_class, background_fraction, dimension):
    X, y = generate_hotspots(background_fraction, dimension, seed=1)
    for n_clusters in None, 4:
        model = estimator_class(n_clusters).fit(X)
        assert model.labels_.min() == 0
        assert_array_equal(np.sort(y[model.center_indices_]), np.arange(4))


def test_default_cut_without_background_clusters_survives_pickling_and_recut():
    X, y = generate_hotspots(0.8)
    model = pickle.loads(pickle.dumps(AutoDPC().fit(X)))
    assert model.n_clusters_ == 4
    assert adjusted_rand_score(y[y >= 0], model.labels_[y >= 0]) > 0.98
    assert_array_equal(model.recut().labels_, model.labels_)
    for index, layer in enumerate(model.layers_):
        assert_array_equal(model.recut(layer=index).labels_, layer.labels)


@pytest.mark.parametrize("dimension", [2, 8])
def test_cluster_scores_ignore_noise(dimension):
    model = AutoDPC(label_noise=True).fit(generate_hotspots(0.8, dimension)[0])
    assert model.cluster_scores_.min() > 0.85
    assert max(model.layers_, key=lambda layer: layer.score).n_clusters == 4


@pytest.mark.parametrize("step", [0.5, 1, 1.5])
def test_background_is_found_in_rounded_rows(step):
    X, y = generate_hotspots(0.8, size=600)
    assert adjusted_rand_score(y, AutoDPC(label_noise=True).fit_predict(np.round(X / step))) > 0.85


def test_sparse_cluster_in_background_is_not_noise():
    X, y = generate_hotspots(0.05, dimension=3, size=600)
    X[y == 0] = X[y == 0].mean(axis=0) + np.random.default_rng(1).uniform(-16, 16, (600, 3))
    halo = AutoDPC().fit(X).halo_
    assert halo[y == 0].mean() < 0.03
    assert halo[y < 0].mean() > 0.9


@pytest.mark.parametrize("dimension", [3, 10])
def test_noise_of_clean_radius_graph_is_its_unconnected_rows(dimension):
    X = generate_hotspots(0, dimension, seed=1, size=500)[0]
    radius = np.median(kneighbors_graph(X, 11, mode="distance").max(axis=1).data)
    graph = radius_neighbors_graph(X, radius, mode="distance")
    components = connected_components(graph)[1]
    model = AutoDPC(metric="precomputed", label_noise=True).fit(graph)
    is_unconnected = np.bincount(components)[components] <= model.n_neighbors_
    assert model.halo_[is_unconnected].all()
    assert model.halo_[~is_unconnected].mean() <= 0.03
    assert_array_equal(model.predict(graph)[is_unconnected], -1)


@pytest.mark.parametrize("background_count", [30, 60, 2000])
def test_random_embeddings_are_noise(background_count):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(5, 384))
    X = centers[np.arange(1200) % 5] + 1.2 * rng.normal(size=(1200, 384))
    X = normalize(np.r_[X[:800], rng.normal(size=(background_count, 384))])
    model = AutoDPC(metric="cosine", label_noise=True).fit(X)
    assert model.n_clusters_ == 5
    assert model.halo_[800:].mean() > 0.95
    assert model.halo_[:800].mean() < 0.03
    assert np.mean(model.predict(rng.normal(size=(200, 384))) < 0) > 0.95
    assert np.mean(model.predict(centers[0] + 1.2 * rng.normal(size=(200, 384))) < 0) < 0.03


def generate_topics(rng, topic_count, size):
    """Return unit vectors of topics in 8-D subspaces, with a varying distance from the centre."""
    topics = np.arange(topic_count).repeat(size)
    bases = rng.normal(size=(topic_count, 9, 128))[topics]
    offsets = np.einsum("ij,ijk->ik", rng.normal(0, 0.35, (len(topics), 8)), bases[:, 1:])
    offsets += 0.5 * rng.normal(size=offsets.shape)
    return normalize(bases[:, 0] + rng.lognormal(-0.3, 0.4, (len(topics), 1)) * offsets)


@pytest.mark.parametrize("seed", range(3))
def test_off_topic_embeddings_are_noise_where_distances_saturate(seed):
    rng = np.random.default_rng(seed)
    X = generate_topics(rng, 60, 20)
    assert AutoDPC(metric="cosine").fit(X).halo_.mean() <= 0.03
    X = np.r_[generate_topics(rng, 20, 1), X]
    model = AutoDPC(metric="cosine", label_noise=True).fit(X)
    assert model.halo_[:20].mean() >= 0.8
    assert model.halo_[20:].mean() <= 0.03
    assert_array_equal(model.predict(X), model.labels_)


def test_isolated_sparse_cluster_of_higher_dimension_is_not_noise():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(1, 0.09, (200, 128)), generate_topics(rng, 50, 20)]
    assert AutoDPC().fit(X).halo_[:200].mean() <= 0.06


def test_wide_cluster_that_overlaps_background_radii_is_not_noise():
    rng = np.random.default_rng(3)
    y = np.arange(6).repeat(200)
    widths = np.linspace(0.4, 0.8, 6)[y, None]
    X = rng.normal(size=(6, 32))[y] + widths * rng.normal(size=(1200, 32))
    X = normalize(np.r_[X, rng.normal(size=(300, 32))] / np.sqrt(np.arange(1, 33)))
    halo = AutoDPC().fit(X).halo_
    assert halo[:1200].mean() < 0.1
    assert halo[1200:].mean() > 0.85


CLEAN_GENERATORS = {
    "gaussian": lambda rng: rng.normal(size=(2000, 2)),
    "cauchy": lambda rng: rng.standard_cauchy((2000, 2)),
    "lognormal": lambda rng: rng.lognormal(size=(2000, 3)),
    "uniform": lambda rng: rng.random((2000, 2)),
    "high_dimensions": lambda rng: rng.normal(size=(1000, 100)),
    "lattice": lambda rng: np.indices((40, 30)).reshape(2, -1).T,
    "rounded": lambda rng: np.round(3 * rng.normal(size=(5000, 2))),
    "moons": lambda rng: make_moons(2000, noise=0.07, random_state=rng.integers(100))[0],
    "sparse_cluster": lambda rng: np.r_[rng.normal(size=(1500, 2)), rng.normal(40, 12, (500, 2))],
    "small_dense_neighbor": lambda rng: np.r_[
        rng.normal(size=(100, 2)), rng.normal(-2, 0.1, (100, 2))
    ],
    "sparse_box": lambda rng: np.r_[rng.random((1500, 2)), rng.uniform(3, 20, (500, 2))],
}


@pytest.mark.parametrize("name", CLEAN_GENERATORS)
def test_clean_clusters_have_at_most_three_percent_noise(name):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = CLEAN_GENERATORS[name](rng)
        weights = rng.lognormal(5, 2, len(X)) if seed == 3 else None
        assert AutoDPC().fit(X, sample_weight=weights).halo_.mean() <= 0.03


def test_distant_rows_are_noise_without_background():
    X = generate_hotspots(0)[0]
    outliers = np.array([[0, 0], [1e6, 0], [25, 40]])
    assert_array_equal(AutoDPC(label_noise=True).fit(X).predict(outliers), -1)
    for weight in 0, 1:
        rows, weights = np.r_[outliers, X], np.r_[np.full(3, weight), np.ones(len(X))]
        model = AutoDPC(label_noise=True).fit(rows, sample_weight=weights)
        assert_array_equal(model.labels_[:3], -1)
        assert_array_equal(model.predict(rows), model.labels_)


def test_large_duplicate_group_is_not_noise():
    X = np.r_[np.repeat([[200, 0]], 100, axis=0), generate_hotspots()[0]]
    assert not AutoDPC().fit(X).halo_[:100].any()


def test_recut_layers_and_linkage_keep_noise():
    X, y = generate_hotspots(0.7)
    model = AutoDPC(label_noise=True).fit(X)
    assert any(np.array_equal(layer.labels, model.labels_) for layer in model.layers_)
    for index, layer in enumerate(model.layers_):
        assert_array_equal(model.recut(layer=index).labels_, layer.labels)
    for n_clusters in 1, 2, 4, 7:
        recut_model = model.recut(n_clusters)
        assert_array_equal(np.unique(recut_model.labels_), np.arange(-1, n_clusters))
        assert_array_equal(recut_model.halo_, model.halo_)
    flat_labels = fcluster(model.to_linkage(), 4, "maxclust")
    assert adjusted_rand_score(y[y >= 0], flat_labels[y >= 0]) > 0.95


def test_noise_is_independent_of_row_order_unit_threads_and_pickling():
    X = generate_hotspots()[0]
    model, order = AutoDPC(label_noise=True).fit(X), np.random.default_rng(0).permutation(len(X))
    for scale in 1e-160, 1e160:
        scaled = AutoDPC(label_noise=True, n_jobs=1).fit(scale * X[order])
        assert_array_equal(scaled.labels_, model.labels_[order])
        assert_array_equal(scaled.predict(scale * (X + 1)), model.predict(X + 1))
        assert_allclose(scaled.predict_proba(scale * X), model.predict_proba(X), atol=1e-9)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(X + 1), model.predict(X + 1))
    assert_array_equal(loaded.probabilities_, model.probabilities_)
    assert_array_equal(loaded.recut(3).labels_, model.recut(3).labels_)


@pytest.mark.parametrize(
    ("metric", "transform"),
    [
        ("manhattan", lambda X: X),
        ("haversine", lambda X: X / 1000),
        ("precomputed", lambda X: cdist(X, X)),
        ("precomputed", lambda X: kneighbors_graph(X, 20, mode="distance")),
        ("precomputed", lambda X: radius_neighbors_graph(X, 2, mode="distance")),
        ("precomputed", lambda X: radius_neighbors_graph(X, 7, mode="distance")),
    ],
)
def test_background_is_found_with_any_metric(metric, transform):
    X, y = generate_hotspots()
    labels = AutoDPC(metric=metric, label_noise=True).fit_predict(transform(X))
    assert adjusted_rand_score(y, labels) > 0.92


@given(point_sets(), st.integers(1, 4))
def test_every_cluster_keeps_its_center(X, n_clusters):
    n_clusters = min(n_clusters, len(np.unique(X, axis=0)))
    model = AutoDPC(n_clusters, label_noise=True).fit(X)
    assert_array_equal(model.labels_[model.center_indices_], np.arange(n_clusters))
    assert_array_equal(model.predict(X), model.labels_)
    assert np.isfinite(model.outlier_scores_).all()


def test_unversioned_pickle_supports_new_parameters():
    path = Path(__file__).parents[1] / "pickles/unversioned/autodpc_kd_tree.pickle"
    model = pickle.loads(path.read_bytes())
    assert model.recut(max_radius=2).n_clusters_ > model.n_clusters_
    denoised = model.set_params(label_noise=True).recut(3)
    assert_array_equal(denoised.predict([[1e3, 0]]), -1)
    assert_array_equal(denoised.labels_ < 0, denoised.halo_)


def test_invalid_label_noise_raises():
    with pytest.raises(ValueError, match="label_noise must be True or False, not 'no'"):
        AutoDPC(label_noise="no").fit([[0], [1]])
