"""AutoDPC's `predict_proba`."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from support.strategies import point_sets

from fastdpc import AutoDPC


@pytest.mark.parametrize(
    ("dimension", "separation", "size"),
    [(2, 3.5, 500), (2, 3.5, 10_000), (5, 4, 1000), (20, 5, 700), (30, 4.5, 400)],
)
def test_probabilities_are_calibrated(dimension, separation, size):
    rng, y = np.random.default_rng(0), np.arange(4 * size) % 4
    centers = np.pad(separation * np.indices((2, 2)).reshape(2, 4).T, ((0, 0), (0, dimension - 2)))
    X, queries = centers[y] + rng.normal(size=(2, len(y), dimension))
    model = AutoDPC(4).fit(X)
    actual = model.predict_proba(queries)[:, model.predict(centers)]
    expected = softmax(queries @ centers.T - (centers**2).sum(axis=1) / 2, axis=1)
    errors = (actual - expected)[np.arange(len(y)), actual.argmax(axis=1)]
    binned_errors = np.bincount((10 * actual.max(axis=1)).astype(int), errors)
    assert np.abs(binned_errors).sum() / len(y) < 0.035


def test_separated_clusters_are_certain():
    X = np.random.default_rng(0).normal(size=(600, 2)) + 30 * (np.arange(600) % 2)[:, None]
    assert_array_equal(AutoDPC().fit(X).predict_proba(X + 0.1).max(axis=1), 1)


@given(point_sets())
def test_probabilities_sum_to_one_and_agree_with_predict(X):
    model = AutoDPC(min(3, len(np.unique(X, axis=0)))).fit(X)
    queries = np.vstack([X, X + 0.3, X + 1e9])
    probabilities = model.predict_proba(queries)
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(queries))
    assert_allclose(model.predict_proba(np.full_like(X, 1e308)).sum(axis=1), 1)
