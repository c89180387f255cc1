"""The contract of the density-peaks estimators of points, including degenerate inputs."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags, estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.estimators import AUTO_CENTER_ESTIMATORS, POINT_ESTIMATORS
from support.strategies import assert_same_partition, generate_blobs, generate_three_blobs

from fastdpc import DPC, IDPC, SKMDPC, SNNDPC, AutoDPC


@pytest.fixture(params=POINT_ESTIMATORS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture(params=AUTO_CENTER_ESTIMATORS, ids=repr)
def auto_center_model(request):
    return clone(request.param)


def get_expected_failures(estimator):
    """The next test runs these checks on an estimator that meets their assumptions."""
    reason = "The check requires the predict_proba of a classifier, with one column per class of y."
    names = "check_estimator_sparse_array", "check_estimator_sparse_matrix"
    return dict.fromkeys(names, reason) if hasattr(estimator, "predict_proba") else {}


@parametrize_with_checks(POINT_ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", get_expected_failures(AutoDPC()))
def test_sparse_checks_pass_with_four_clusters_and_classifier_tags(name):
    class TaggedAutoDPC(AutoDPC):
        def __sklearn_tags__(self):
            return replace(super().__sklearn_tags__(), classifier_tags=ClassifierTags())

    getattr(estimator_checks, name)("AutoDPC", TaggedAutoDPC(4))


def test_estimator_works_in_pipeline(model):
    X, y = generate_three_blobs()
    assert_same_partition(
        make_pipeline(StandardScaler(), model.set_params(n_clusters=3)).fit_predict(X), y
    )


@pytest.mark.parametrize("n_features", [2, 20])
def test_fit_is_invariant_to_container_and_dtype(model, n_features):
    X = np.round(generate_three_blobs(n_features=n_features)[0] * 50)
    original = X.copy()
    expected = model.fit_predict(X)
    assert_array_equal(X, original)
    read_only = X.view()
    read_only.flags.writeable = False
    inputs = [
        X.astype(np.float32),
        X.astype(np.int16),
        X.astype(">f8"),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        read_only,
        X.tolist(),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ]
    for converted_X in inputs:
        assert_array_equal(model.fit_predict(converted_X), expected)


@pytest.mark.parametrize(
    "X",
    [
        np.vstack([generate_three_blobs()[0], generate_three_blobs()[0][:1]]),
        np.random.default_rng(0).normal(size=(10, 2)).repeat(20, axis=0),
        np.round(generate_three_blobs()[0]),
    ],
    ids=["one_duplicate", "ten_rows_twenty_times", "rounded"],
)
def test_duplicate_rows_share_label(model, X):
    labels = model.set_params(n_clusters=7).fit_predict(X)
    assert len(np.unique(np.column_stack([X, labels]), axis=0)) == len(np.unique(X, axis=0))
    assert set(labels) == set(range(7))
    assert np.isfinite([model.density_, model.delta_]).all()
    assert_array_equal(model.predict(X), labels)


@pytest.mark.parametrize(
    "X", [[[1, 2]], [[0], [1]], [[0], [1], [5]], np.ones((30, 2)), np.zeros((30, 20))]
)
def test_fit_accepts_tiny_and_constant_data(model, X):
    labels = model.fit_predict(X)
    assert set(labels) == set(range(model.n_clusters_))
    assert np.isfinite([model.density_, model.delta_]).all()


def test_million_duplicates_form_one_cluster(model):
    X = np.vstack([np.zeros((10**6, 2)), generate_blobs(200, [[30, 30]])[0]])
    assert_same_partition(model.set_params(n_clusters=2).fit_predict(X), X[:, 0] > 0)


def test_n_clusters_above_point_count_raises(model):
    with pytest.raises(ValueError, match="more than the 2 distinct rows"):
        model.set_params(n_clusters=3).fit([[0], [0], [1], [1]])
    with pytest.raises(NotFittedError):
        model.predict([[0]])


@pytest.mark.parametrize(
    ("value", "value_name"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "inf")]
)
def test_non_finite_error_reports_row_and_column(model, value, value_name):
    X = generate_three_blobs()[0]
    X[17, 1] = value
    with pytest.raises(ValueError, match=f"{value_name} at row 17, column 1"):
        model.fit(X)


def test_sparse_features_raise_type_error_with_manhattan(model):
    with pytest.raises(TypeError, match="Sparse data"):
        model.set_params(metric="manhattan").fit(sparse.csr_array(generate_three_blobs()[0]))


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("shape", [(300, 2), (5000, 2), (2000, 10)])
def test_unimodal_data_gives_one_cluster(auto_center_model, distribution, shape):
    assert (
        auto_center_model.fit(
            getattr(np.random.default_rng(0), distribution)(size=shape)
        ).n_clusters_
        == 1
    )


@pytest.mark.parametrize("is_rounded", [False, True])
def test_three_blobs_give_three_clusters(auto_center_model, is_rounded):
    X, _ = generate_three_blobs(900)
    assert auto_center_model.fit(X.round() if is_rounded else X).n_clusters_ == 3


@pytest.mark.parametrize(("n_rows", "n_features"), [(1000, 8), (15_000, 3)])
def test_sparse_cluster_beside_dense_cluster_gets_center(auto_center_model, n_rows, n_features):
    X, y = generate_blobs(2 * n_rows, np.zeros((2, n_features)))
    assert_same_partition(auto_center_model.fit_predict(X + y[:, None] * (2 * X + 40)), y)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_outliers_split_no_cluster(auto_center_model, seed):
    X, y = generate_three_blobs(900)
    outliers = np.random.default_rng(seed).uniform(-1e4, 1e4, (12, 2))
    assert_same_partition(auto_center_model.fit_predict(np.vstack([X, outliers]))[: len(X)], y)


@pytest.mark.parametrize("estimator", [DPC, SNNDPC, SKMDPC, IDPC])
@pytest.mark.parametrize("n_clusters", [None, 3])
def test_outlier_groups_get_no_center(estimator, n_clusters):
    X, y = generate_three_blobs()
    outliers = [
        [1e6, 0],
        [-1e5, 1e5],
        [-1e5, 1e5 + 0.01],
        [-1e5 + 0.01, 1e5],
        *[[-9999, -9999]] * 3,
    ]
    assert_same_partition(estimator(n_clusters).fit_predict(np.vstack([X, outliers]))[: len(X)], y)


@pytest.mark.parametrize("n_features", [2, 20])
def test_predict_uses_nearest_training_row(model, n_features):
    X = generate_three_blobs(n_features=n_features)[0]
    queries = X[::-1] + np.random.default_rng(1).normal(size=X.shape)
    distances = np.linalg.norm(queries[:, None] - X, axis=2)
    expected = model.set_params(n_clusters=6).fit_predict(X)[distances.argmin(axis=1)]
    assert_array_equal(model.predict(queries), expected)
    max_distance = np.median(distances.min(axis=1))
    is_in_range = distances.min(axis=1) <= max_distance
    assert_array_equal(
        model.predict(queries, max_distance=max_distance), np.where(is_in_range, expected, -1)
    )
    assert model.predict(np.full((1, n_features), 1e308))[0] >= 0


def test_recut_equals_new_fit_and_keeps_model(auto_center_model):
    X = generate_three_blobs()[0].round(1)
    labels = auto_center_model.fit_predict(X).copy()
    assert_array_equal(
        auto_center_model.recut(n_clusters=6).labels_,
        clone(auto_center_model).set_params(n_clusters=6).fit_predict(X),
    )
    assert_array_equal(auto_center_model.labels_, labels)
    assert auto_center_model.recut(centers=[0, 1]).labels_[:2].sum() == 1


def test_pickle_has_linear_size_and_same_results(model):
    X = generate_three_blobs(2000)[0].round(2)
    pickled = pickle.dumps(model.fit(X))
    assert len(pickled) < 80 * len(X)
    loaded = pickle.loads(pickled)
    assert_array_equal(loaded.predict(X + 0.1), model.predict(X + 0.1))
    assert_array_equal(loaded.recut(n_clusters=5).labels_, model.recut(n_clusters=5).labels_)


def test_input_edit_does_not_change_model(model):
    X = generate_three_blobs()[0]
    original = X.copy()
    model.fit(X)
    X[:] = 0
    assert_array_equal(model.predict(original), model.labels_)


def test_verbose_shows_progress(model, capsys):
    model.fit(generate_three_blobs()[0])
    assert not capsys.readouterr().err
    model.set_params(verbose=True).fit(generate_three_blobs()[0])
    assert "100%" in capsys.readouterr().err
