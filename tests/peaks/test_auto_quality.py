"""AutoDPC finds the true clusters with default settings."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons, make_swiss_roll
from sklearn.metrics import adjusted_rand_score
from support.datasets import get_data_path, load
from support.strategies import THREE_CENTERS, assert_same_partition, generate_blobs

from fastdpc import AutoDPC


def generate_nested_clusters(n_rows, seed):
    """Return four clusters with nested subclusters, as in text embeddings, and their labels."""
    rng, rows = np.random.default_rng(seed), np.arange(n_rows)
    levels = (n_rows // 4, 0.5), (60, 0.4), (12, 0.5), (3, 0.8), (1, 0.6)
    X = sum(
        scale * rng.normal(size=(n_rows // size + 1, 60))[rows // size] for size, scale in levels
    )
    return X, rows // (n_rows // 4)


@pytest.mark.parametrize("seed", range(5))
def test_nested_high_dimensional_clusters_are_separated(seed):
    X, y = generate_nested_clusters(1200, seed)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tailed_cluster_is_not_split(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_000, 5)) / np.sqrt(rng.chisquare(3, (20_000, 1)))
    assert AutoDPC().fit(X).n_clusters_ == 1


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("n_features", [2, 10, 50])
@pytest.mark.parametrize(("n_rows", "seed_count"), [(200, 60), (2000, 20)])
def test_unimodal_data_gives_one_cluster_in_95_percent_of_samples(
    distribution, n_features, n_rows, seed_count
):
    datasets = (
        getattr(np.random.default_rng(seed), distribution)(size=(n_rows, n_features))
        for seed in range(seed_count)
    )
    assert np.mean([AutoDPC().fit(X).n_clusters_ == 1 for X in datasets]) >= 0.95


@pytest.mark.parametrize(
    "generate_rows",
    [
        lambda rng: rng.normal(size=(200_000, 2)),
        lambda rng: rng.uniform(size=(200_000, 2)),
        lambda rng: rng.standard_t(2, size=(200_000, 2)),
        lambda rng: rng.normal(size=(5000, 1)),
        lambda rng: rng.normal(size=(3000, 2)) * [6, 1],
        lambda rng: (3 * rng.normal(size=(20_000, 2))).round(),
    ],
    ids=["normal", "uniform", "heavy tails", "one feature", "stretched", "rounded"],
)
def test_large_unimodal_data_gives_one_cluster(generate_rows):
    assert AutoDPC().fit(generate_rows(np.random.default_rng(0))).n_clusters_ == 1


def test_heavy_tail_gaps_split_off_few_rows():
    X = np.random.default_rng(1).standard_t(2, size=(200_000, 2))
    assert np.bincount(AutoDPC().fit_predict(X)).max() > 0.95 * len(X)


def test_uniform_strip_is_usually_one_cluster():
    strips = (np.random.default_rng(seed).uniform(size=(1000, 2)) * [10, 1] for seed in range(40))
    assert np.mean([AutoDPC().fit(X).n_clusters_ == 1 for X in strips]) >= 0.8


def test_adjacent_blobs_are_separated():
    X, y = generate_blobs(15_000, 5 * np.indices((10, 10)).reshape(2, -1).T)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.9


@pytest.mark.parametrize("n_rows", [60, 600, 20_000, 250_000])
@pytest.mark.parametrize(("spread", "is_rounded"), [(1, False), (1, True), (0.5, True)])
def test_three_blobs_give_three_clusters(n_rows, spread, is_rounded):
    X, y = generate_blobs(n_rows, THREE_CENTERS, spread)
    assert_same_partition(AutoDPC().fit_predict(X.round() if is_rounded else X), y)


@pytest.mark.parametrize("blob_size", [20, 100])
def test_200_blobs_give_200_clusters(blob_size):
    X, y = generate_blobs(200 * blob_size, 14 * np.indices((20, 10)).reshape(2, -1).T)
    assert_same_partition(AutoDPC().fit_predict(X), y)


@pytest.mark.parametrize("large_size", [1500, 15_000])
def test_small_sparse_clusters_beside_large_clusters_stay_apart(large_size):
    small = generate_blobs(480, 24 * np.indices((2, 2)).reshape(2, -1).T, spread=3)[0]
    large = generate_blobs(2 * large_size, [[-120, 0], [-120, 10]])[0]
    assert AutoDPC().fit(np.vstack([small, large])).n_clusters_ == 6


def test_small_cluster_beside_large_cluster_is_found():
    X = np.vstack([generate_blobs(50_000, [[0, 0]])[0], generate_blobs(40, [[12, 0]], 0.3)[0]])
    assert_same_partition(AutoDPC().fit_predict(X), X[:, 0] > 8)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        make_moons(1500, noise=0.07, random_state=1),
        make_moons(1000, noise=0.06, random_state=0),
        make_circles(1500, noise=0.04, factor=0.5, random_state=1),
    ],
    ids=["moons", "moons with sampling gaps", "circles"],
)
def test_curved_clusters_are_found(X, y):
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.99


@pytest.mark.parametrize("name", ["rl_fig2b", "rl_fig2c"])
def test_rodriguez_laio_data_gives_five_clusters(name):
    assert AutoDPC().fit(load(f"papers/{name}")[0]).n_clusters_ == 5


@pytest.mark.parametrize(("collection", "min_score"), [("shapes", 0.86), ("real", 0.62)])
def test_public_collections_keep_mean_score(collection, min_score):
    scores = []
    for path in get_data_path(collection).glob("*.npz"):
        X, references = load(f"{collection}/{path.stem}")
        labels = AutoDPC().fit_predict(X)
        scores.append(max(adjusted_rand_score(y[y >= 0], labels[y >= 0]) for y in references))
    assert np.mean(scores) >= min_score


@pytest.mark.parametrize("n_clusters", [None, 3])
def test_outlier_groups_get_no_center(n_clusters):
    X, y = generate_blobs(450, THREE_CENTERS)
    outliers = [
        [1e6, 0],
        [-1e5, 1e5],
        [-1e5, 1e5 + 0.01],
        [-1e5 + 0.01, 1e5],
        *[[-9999, -9999]] * 3,
    ]
    model = AutoDPC(n_clusters).fit(np.vstack([X, outliers]))
    assert_same_partition(model.labels_[: len(X)], y)


def test_scattered_outliers_split_no_cluster():
    X, y = generate_blobs(900, THREE_CENTERS)
    for seed in range(40):
        outliers = np.random.default_rng(seed).uniform(-1e4, 1e4, (12, 2))
        assert_same_partition(AutoDPC().fit_predict(np.vstack([X, outliers]))[: len(X)], y)


def test_overlapping_blobs_are_separated_in_large_data():
    X, _ = generate_blobs(300_000, [[0, 0], [4.5, 0], [100, 0]])
    assert AutoDPC().fit(X).n_clusters_ == 3


def generate_lattice(shape, step):
    return step * np.indices(shape).reshape(len(shape), -1).T


def compute_oracle_loss(model, n_rows, centers, seed=0):
    """Return the ARI of assignment to the nearest true centre, less the ARI of `model`."""
    X, y = generate_blobs(n_rows, centers, seed=seed)
    oracle_ari = adjusted_rand_score(y, cdist(X, centers).argmin(axis=1))
    return oracle_ari - adjusted_rand_score(y, model.fit_predict(X))


@pytest.mark.parametrize("blob_size", [7, 10])
def test_many_small_blobs_are_separated(blob_size):
    X, y = generate_blobs(125 * blob_size, generate_lattice((5, 5, 5), 16), seed=1)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95


@pytest.mark.parametrize(("blob_count", "extent"), [(4000, 20_000), (100, 100_000)])
def test_distant_blobs_are_separated(blob_count, extent):
    centers = np.random.default_rng(3).uniform(0, extent, (blob_count, 2))
    X, y = generate_blobs(20 * blob_count, centers)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95


def test_many_small_embedding_clusters_are_separated():
    X, y = generate_blobs(150 * 7, np.random.default_rng(2).normal(size=(150, 96)), spread=0.45)
    assert adjusted_rand_score(y, AutoDPC(metric="cosine").fit_predict(X)) > 0.95


@pytest.mark.parametrize("n_rows", [20_000, 120_000])
def test_many_overlapping_blobs_score_near_oracle(n_rows):
    assert compute_oracle_loss(AutoDPC(), n_rows, generate_lattice((7, 6), 4.6)) < 0.03


def test_borders_of_overlapping_blobs_score_near_oracle():
    assert compute_oracle_loss(AutoDPC(18), 9000, generate_lattice((6, 3), 4.1)) < 0.03


@pytest.mark.parametrize("shape", [(4,), (3, 2), (2, 2, 1)])
def test_large_mixture_with_shallow_valleys_scores_near_oracle(shape):
    assert compute_oracle_loss(AutoDPC(), 100_000, generate_lattice(shape, 3.0)) < 0.03


def test_interleaved_spirals_keep_their_borders():
    """Together they are densest in the centre, as a Gaussian is."""
    angles, y = np.tile(np.linspace(0.5, 10, 110), 3), np.arange(330) // 110
    phases = angles + 2 * np.pi * y / 3
    X = (1 + angles[:, None]) * np.column_stack([np.cos(phases), np.sin(phases)])
    assert adjusted_rand_score(y, AutoDPC(3).fit_predict(X)) > 0.9


def test_shallow_valleys_are_found_in_few_rows():
    centers = generate_lattice((2, 2), 3.6)
    assert np.mean([compute_oracle_loss(AutoDPC(), 480, centers, s) for s in range(10)]) < 0.15


def test_weak_high_dimensional_clusters_are_found():
    assert compute_oracle_loss(AutoDPC(), 3000, 3.6 * np.eye(3, 80)) < 0.03


def test_count_splits_close_pair_in_many_dimensions():
    centers = np.zeros((3, 80))
    centers[:, 0] = 0, 3.4, 20
    X, y = generate_blobs(1800, centers)
    assert adjusted_rand_score(y, AutoDPC(3).fit_predict(X)) > 0.8


def test_correlated_high_dimensional_clusters_keep_graph_borders():
    rng = np.random.default_rng(0)
    clusters = [
        rng.normal(size=(600, 40)) @ rng.normal(size=(40, 40)) + 2.5 * rng.normal(size=40)
        for _ in range(3)
    ]
    labels = AutoDPC(3).fit_predict(np.vstack(clusters))
    assert adjusted_rand_score(np.arange(1800) // 600, labels) > 0.9


def generate_ring(rng):
    angles, radii = rng.uniform(0, 2 * np.pi, 1200), rng.normal(5, 0.2, (1200, 1))
    return radii * np.column_stack([np.cos(angles), np.sin(angles)])


def generate_strip(rng):
    return rng.uniform(0, [1, 30], (800, 2))


@pytest.mark.parametrize("generate_rows", [generate_ring, generate_strip])
def test_elongated_cluster_is_not_split_in_95_percent_of_samples(generate_rows):
    datasets = (generate_rows(np.random.default_rng(seed)) for seed in range(60))
    assert np.mean([AutoDPC().fit(X).n_clusters_ == 1 for X in datasets]) >= 0.95


def test_swiss_roll_is_usually_one_cluster():
    samples = (make_swiss_roll(2000, random_state=seed)[0] for seed in range(20))
    assert sum(AutoDPC().fit(X).n_clusters_ == 1 for X in samples) >= 18


def test_small_moons_are_usually_separated():
    samples = (make_moons(100, noise=0.05, random_state=seed) for seed in range(20))
    assert sum(adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95 for X, y in samples) >= 18


def test_vote_does_not_shrink_small_cluster_in_many_dimensions():
    """The periodic metric omits the Gaussian borders, so that the vote alone sets the labels."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [1500, 150])
    X = 500 + rng.normal(size=(len(y), 30)) + 4.5 * np.eye(1, 30) * y[:, None]
    labels = AutoDPC(2, period=1e3).fit_predict(X)
    assert np.bincount(labels).min() >= 120
    assert adjusted_rand_score(y, labels) > 0.85


@pytest.mark.parametrize(("blob_count", "blob_size"), [(2, 5), (2, 10), (3, 7)])
def test_few_rows_in_distant_blobs_are_separated(blob_count, blob_size):
    for seed in range(5):
        X, y = generate_blobs(blob_count * blob_size, THREE_CENTERS[:blob_count], 0.3, seed=seed)
        assert_same_partition(AutoDPC().fit_predict(X), y)


@pytest.mark.parametrize("seed", range(4))
def test_group_below_min_cluster_size_splits_no_cluster(seed):
    X = np.random.default_rng(seed).normal(size=(1100, 2))
    X[:100] += 50
    assert AutoDPC(min_cluster_size=150).fit(X).n_clusters_ == 1


def test_repeated_vote_reduces_no_cluster_to_its_center():
    X = generate_blobs(1500, 5 * np.eye(5, 20))[0]
    assert np.bincount(AutoDPC(60).fit_predict(X)).min() > 1
