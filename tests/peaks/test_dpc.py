"""Behaviour specific to DPC. The shared contract is in tests/contract."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import dpc as reference
from reference.neighbors import compute_distances, compute_tie_ranks, find_first_duplicates, knn
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from support.datasets import load, load_scaled
from support.strategies import THREE_CENTERS, assert_same_partition, generate_blobs, point_sets

from fastdpc import DPC, WOADPC


def compute_knn_adjacency(D, k, ranks):
    """Return whether each row's point is among the k nearest points of each other row."""
    distinct_rows, row_to_point = np.unique(find_first_duplicates(D), return_inverse=True)
    rows = knn(
        D[np.ix_(distinct_rows, distinct_rows)],
        min(k, len(distinct_rows) - 1),
        ranks[distinct_rows],
    )[1]
    is_adjacent = np.zeros((len(distinct_rows),) * 2, dtype=bool)
    np.put_along_axis(is_adjacent, rows, True, axis=1)
    return is_adjacent[np.ix_(row_to_point, row_to_point)]


@settings(max_examples=200)
@given(
    point_sets(),
    st.sampled_from(["gaussian", "cutoff", "knn"]),
    st.integers(0, 6),
    st.integers(1, 30),
)
def test_stages_match_reference(X, density, n_clusters, k):
    D, ranks = compute_distances(X), compute_tie_ranks(X)
    n_clusters = min(n_clusters, len(np.unique(X, axis=0))) or "slope"
    cutoff = reference.cutoff_quantile(D, k) * 1.0001
    if density == "knn":
        model = DPC(n_clusters, density="knn", n_neighbors=k).fit(X)
        expected, is_adjacent = (
            reference.knn_density(D, k, ranks),
            compute_knn_adjacency(D, k, ranks),
        )
    else:
        model = DPC(n_clusters, density=density, cutoff=cutoff).fit(X)
        expected, is_adjacent = getattr(reference, f"{density}_density")(D, cutoff), cutoff > D
    assert_allclose(model.density_, expected, rtol=1e-9, atol=1e-14)

    # Later stages start from the model's values, in which rounding may have broken a tie.
    rho = model.density_
    delta, parent = reference.nearest_denser(D, rho, ranks)
    assert_array_equal(model.parent_, parent)
    assert_allclose(model.delta_, delta, rtol=1e-13)
    ranked_rows = reference.select_top_gamma(D, rho, model.delta_, ranks)
    if n_clusters == "slope":
        centers = ranked_rows[
            np.isin(ranked_rows, reference.select_slope_centers(D, rho, model.delta_, ranks))
        ]
    else:
        centers = ranked_rows[:n_clusters]
    assert_array_equal(model.center_indices_, centers)
    assert_array_equal(model.labels_, reference.assign_labels(D, rho, parent, centers, ranks))
    assert_array_equal(model.halo_, reference.halo(is_adjacent, model.labels_, rho))


@pytest.mark.parametrize(
    ("name", "percent", "ami", "ari"),
    [
        ("pathbased", 2, 0.4997, 0.4530),
        ("spiral", 2, 1, 1),
        ("aggregation", 3.9, 0.9922, 0.9956),
        ("r15", 0.6, 0.9938, 0.9928),
        ("flame", 2.8, 1, 1),
        ("jain", 0.9, 0.6183, 0.7146),
    ],
)
def test_scores_match_published_values(name, percent, ami, ari):
    X, y = load_scaled(f"papers/{name}")
    labels = DPC(len(set(y)), density="gaussian", cutoff_percent=percent).fit_predict(X)
    assert adjusted_mutual_info_score(y, labels, average_method="max") == pytest.approx(
        ami, abs=1e-4
    )
    assert adjusted_rand_score(y, labels) == pytest.approx(ari, abs=1e-4)


@pytest.mark.parametrize(("name", "n_clusters"), [("spiral", 3), ("d31", 31)])
def test_slope_rule_gives_published_counts(name, n_clusters):
    X, _ = load_scaled(f"papers/{name}")
    assert DPC("slope", cutoff_percent=2).fit(X).n_clusters_ == n_clusters


def test_rodriguez_laio_data_gives_five_clusters():
    assert DPC().fit(load("papers/rl_fig2b")[0]).n_clusters_ == 5


@pytest.mark.parametrize("n_rows", [2000, 100_000])
def test_fifty_blobs_give_fifty_clusters(n_rows):
    X, y = generate_blobs(n_rows, 15 * np.indices((10, 5)).reshape(2, -1).T)
    assert_same_partition(DPC().fit_predict(X), y)


def test_city_coordinates_cluster_by_region():
    X, _ = load("field/geonames_cities500")
    model = DPC(30).fit(X)
    paris, lyon, tokyo, lima = model.predict([[48.9, 2.4], [45.8, 4.8], [35.7, 139.7], [-12, -77]])
    assert len(np.unique(model.labels_)) == 30
    assert len({paris, tokyo, lima}) == len({lyon, tokyo, lima}) == 3


def test_default_cutoff_is_two_percent_capped_at_fifty_neighbors():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    small_X = X[:500]
    assert DPC(1).fit(small_X).cutoff_ == pytest.approx(
        reference.cutoff_quantile(compute_distances(small_X), 2)
    )
    assert DPC(1, density="cutoff").fit(X).density_.mean() == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize(("n_features", "expected"), [(3, "gaussian"), (8, "knn")])
def test_cosine_auto_density_equals_that_of_unit_vectors(n_features, expected):
    X = np.random.default_rng(0).normal(size=(8000, n_features))
    unit_vectors = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert DPC(1, metric="cosine").fit(X).density_kind_ == expected
    assert DPC(1).fit(unit_vectors).density_kind_ == expected


def test_auto_density_avoids_quadratic_gaussian():
    rng = np.random.default_rng(0)
    X_2d, X_10d = rng.normal(size=(8000, 2)), rng.normal(size=(8000, 10))
    assert DPC(1).fit(X_2d).density_kind_ == "gaussian"
    assert DPC(1).fit(X_10d).density_kind_ == "knn"
    assert DPC(1, cutoff_percent=0.5).fit(X_10d).density_kind_ == "gaussian"


@given(
    point_sets(),
    st.sampled_from(
        [
            {},
            {"density": "cutoff", "cutoff_percent": 9},
            {"density": "knn"},
            {"density": "knn", "n_neighbors": 4},
        ]
    ),
)
def test_sample_weight_equals_duplication(X, parameters):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    weights[0] += 1
    weighted = DPC(**parameters).fit(X, sample_weight=weights)
    duplicated = DPC(**parameters).fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.density_.repeat(weights), duplicated.density_)
    assert_array_equal(weighted.labels_, duplicated.predict(X))
    assert weights[weighted.center_indices_].all()
    assert weights[weighted.parent_[weighted.parent_ >= 0]].all()


def test_large_weights_keep_default_cutoff():
    X, y = generate_blobs(900, THREE_CENTERS)
    model = DPC(3).fit(X, sample_weight=np.random.default_rng(0).integers(500, 50_000, size=len(X)))
    assert model.cutoff_ == DPC(3).fit(X).cutoff_
    assert_same_partition(model.labels_, y)


def test_thresholds_and_row_indices_select_centers():
    X, _ = generate_blobs(600, THREE_CENTERS)
    by_count = DPC(3).fit(X)
    assert_array_equal(DPC(min_density=3, min_delta=6).fit_predict(X), by_count.labels_)
    assert_array_equal(DPC(centers=by_count.center_indices_[::-1]).fit_predict(X), by_count.labels_)


def test_densest_non_center_row_takes_nearest_center_label():
    X = np.array([[0.0], [0.1], [0.2], [3], [-10]])
    model = DPC(centers=[3, 4], cutoff=1).fit(X)
    assert model.labels_[1] == model.labels_[3] != model.labels_[4]


def test_equal_density_neighbors_give_one_center():
    X = np.array([[0.0], [1], [2], [50], [51], [52]])
    model = DPC(density="cutoff", cutoff=5, min_density=1, min_delta=10).fit(X)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1]


def test_recut_recomputes_halo_and_sets_parameters():
    X, _ = generate_blobs(900, [[0, 0], [4, 0]])
    model = DPC(2).fit(X)
    assert model.halo_.any()
    single_cluster = model.recut(centers=model.center_indices_[:1])
    assert not single_cluster.halo_.any()
    assert single_cluster.n_clusters is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"min_density": 1e9}, "No row is above"),
        ({"n_clusters": 2, "min_delta": 1}, "Set only one of"),
        ({"cutoff": 1, "cutoff_percent": 2}, "not both"),
        ({"cutoff": -1}, "cutoff must be"),
        ({"cutoff_percent": 101}, "cutoff_percent must be"),
        ({"density": "flat"}, "density must be one of"),
        ({"centers": [0, 99]}, "centers contains 99"),
        ({"centers": [1, 1]}, "twice"),
        ({"centers": []}, "non-empty"),
    ],
)
def test_invalid_parameter_error_names_cause(parameters, message):
    with pytest.raises(ValueError, match=message):
        DPC(**parameters).fit(generate_blobs(30, THREE_CENTERS)[0])


@pytest.mark.parametrize("model", [DPC(), DPC(2), WOADPC()], ids=repr)
def test_default_labels_do_not_follow_parents_across_gap(model):
    X, y = make_circles(1000, noise=0.04, factor=0.5, random_state=1)
    assert_same_partition(model.fit_predict(X), y)


def test_refit_to_array_replaces_feature_names_and_count():
    X = np.random.default_rng(0).normal(size=(20, 3))
    model = DPC(2).fit(pd.DataFrame(X, columns=list("abc"))).fit(X[:, :2])
    assert model.n_features_in_ == 2
    assert not hasattr(model, "feature_names_in_")
