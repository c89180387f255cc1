"""Unusual Dask input, embeddings, and the errors of a distributed fit."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from support.dask_setup import make_uncomputable_array
from support.resolution import force_partitions
from support.strategies import generate_blobs, generate_three_blobs

from fastdpc import DPC, AutoDPC
from fastdpc._distributed.pivots import PivotPartitioner
from fastdpc._index.metric import Metric
from fastdpc.neighbors import knn

X = generate_three_blobs()[0]


def test_frame_with_unknown_and_empty_partitions():
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "weight": np.arange(len(X)) % 3 + 1})
    lazy = dd.from_pandas(frame.assign(row=frame.index), npartitions=4).query("row >= 200")
    frame = frame[200:]
    with force_partitions(100):
        model = AutoDPC().fit(lazy[["x", "y"]], sample_weight=lazy["weight"])
    expected = AutoDPC().fit(frame[["x", "y"]], sample_weight=frame["weight"])
    assert model.labels_.chunks == ((0, 26, 112, 112),)
    assert list(model.feature_names_in_) == ["x", "y"]
    assert_array_equal(model.labels_.compute(), expected.labels_)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[["y", "x"]])


def test_messages_between_many_partitions_are_shuffled(monkeypatch):
    monkeypatch.setattr("fastdpc._distributed.tasks._MAX_MEAN_MESSAGE_COUNT", 0)
    with force_partitions(150):
        labels = AutoDPC(4).fit_predict(da.from_array(X))
    assert_array_equal(labels.compute(), AutoDPC(4).fit_predict(X))


def test_million_identical_rows_among_skewed_rows():
    rows = np.vstack([np.zeros((10**6, 2)), np.random.default_rng(0).lognormal(0, 4, (900, 2))])
    with force_partitions(300):
        labels = AutoDPC().fit_predict(da.from_array(rows, (400_000, 2)))
    assert_array_equal(labels.compute(), AutoDPC().fit_predict(rows))


@pytest.mark.parametrize("estimator_class", [AutoDPC, DPC])
@pytest.mark.parametrize("rows", [np.ones((1, 2)), np.ones((50, 2)), np.eye(3).repeat(20, axis=0)])
def test_few_distinct_rows(estimator_class, rows):
    labels = estimator_class().fit_predict(da.from_array(rows, (30, -1)))
    assert_array_equal(labels.compute(), estimator_class().fit_predict(rows))


@pytest.mark.parametrize("estimator_class", [AutoDPC, DPC])
def test_pivot_partitions_score_as_in_memory_fit(estimator_class):
    centers = np.random.default_rng(1).normal(size=(6, 40))
    rows, y = generate_blobs(2400, centers)
    estimator = estimator_class(metric="cosine", approximate=True)
    expected = adjusted_rand_score(y, estimator.fit_predict(rows))
    with force_partitions(300):
        labels = estimator.fit_predict(da.from_array(rows, (900, 40))).compute()
    assert estimator.approximate_
    assert adjusted_rand_score(y, labels) > max(expected - 0.02, 0.9)
    assert_array_equal(estimator.predict(rows[:50]), labels[:50])


def test_pivot_overlap_keeps_neighbors_in_a_common_partition():
    """Among 16 pivots, the minimum overlap is too small for these rows."""
    rows = np.random.default_rng(0).normal(size=(2100, 13))
    partitioner = PivotPartitioner.from_sample(Metric(), rows, 16, len(rows))
    is_member = np.zeros((len(rows), partitioner.count), bool)
    for pivot, members in partitioner.route_queries(rows, np.zeros(len(rows)), -1).items():
        is_member[members, pivot] = True
    is_found = (is_member[:, None] & is_member[knn(rows, 16)[1]]).any(axis=2)
    assert is_found.mean() >= 0.999


def test_tight_central_group_gives_no_large_pivot_partition():
    """Half of the rows are near the origin, which is also near all the other rows."""
    rows = np.random.default_rng(0).normal(size=(8000, 60)) * np.tile([[1], [1e-3]], (4000, 1))
    partitioner = PivotPartitioner.from_sample(Metric(), rows, 50, 10**6)
    assert max(map(len, partitioner.assign_rows(rows).values())) <= 2 * 160
    visitors = partitioner.route_queries(rows, np.zeros(len(rows)), -1)
    assert max(map(len, visitors.values())) <= 8 * 160


@pytest.mark.parametrize(
    ("value", "weight", "message"),
    [
        (np.nan, 1, r"X contains NaN at row 321, column 0 \(counting from 0\)"),
        (np.inf, 1, "X contains inf at row 321, column 0"),
        (0, 1, "Row 321 is all zeros"),
        (1, -1, "sample_weight is negative at row 321"),
    ],
)
def test_invalid_value_error_names_first_row(value, weight, message):
    rows, weights = X.copy(), np.ones(len(X))
    rows[[321, 440]], weights[[321, 440]] = value, weight
    with pytest.raises(ValueError, match=message):
        AutoDPC(metric="cosine").fit(da.from_array(rows, (100, 1)), sample_weight=weights)


@pytest.mark.parametrize(
    ("estimator", "rows", "weights", "message"),
    [
        (AutoDPC(), X[:0], None, "X has 0 rows"),
        (AutoDPC(), X, 0, "Every sample_weight is zero"),
        (AutoDPC(), X, np.ones(3), "X has 450 rows"),
        (AutoDPC(451), X, None, "more than the 450 distinct rows"),
        (AutoDPC(400), X, None, "leaves of the hierarchy"),
        (DPC(), np.tile(X, 7), None, "requires approximate=True"),
        (DPC(approximate=True, cutoff=1), np.tile(X, 7), None, "requires density='knn'"),
        (DPC(centers=[0], cutoff=1), X, np.arange(450), "row 0, whose sample_weight is 0"),
    ],
)
def test_unsupported_fit_raises_and_leaves_model_unfitted(
    estimator, rows, weights, message, monkeypatch
):
    monkeypatch.setattr("fastdpc._distributed.points.MAX_ALL_PAIRS_POINTS", 400)
    with force_partitions(230), pytest.raises(ValueError, match=message):
        estimator.fit(da.from_array(rows, (300, -1)), sample_weight=weights)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_cutoff_that_would_gather_rows_raises(monkeypatch):
    monkeypatch.setattr("fastdpc._distributed.density._MAX_GHOST_COUNT", 100)
    with (
        force_partitions(230),
        pytest.raises(ValueError, match="cutoff of 50 would send about 225"),
    ):
        DPC(2, cutoff=50).fit(da.from_array(X))


@pytest.mark.parametrize(
    "parameters", [{"label_noise": True}, {"max_radius": 1}, {"metric": "precomputed"}]
)
def test_unsupported_parameter_raises_before_computing(parameters):
    with pytest.raises(ValueError, match="not support a Dask collection"):
        AutoDPC(**parameters).fit(make_uncomputable_array((95, 2)))


def test_results_that_need_all_rows_raise():
    model = AutoDPC().fit(X).fit(da.from_array(X))
    classic = DPC().fit(da.from_array(X))
    for access in [
        *(lambda name=name: getattr(model, name) for name in ("halo_", "probabilities_")),
        model.to_linkage,
        lambda: model.predict_proba(X),
        lambda: classic.halo_,
    ]:
        with pytest.raises(AttributeError, match="fitted to a Dask collection"):
            access()
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(model)
    assert isinstance(pickle.loads(pickle.dumps(model.fit(X))).halo_, np.ndarray)
