"""Small clusters beside large ones, and the tails that must not be mistaken for them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from fastdpc import PeakWaveCluster, WaveCluster


def make_flank(n_rows, n_features, offset, scale):
    """Return a unit Gaussian, with the last 1% of the rows in a cluster at `offset`."""
    rows = np.random.default_rng(0).normal(size=(n_rows, n_features))
    rows[-n_rows // 100 :] = scale * rows[-n_rows // 100 :] + offset * np.eye(n_features)[0]
    return rows


@pytest.mark.parametrize(
    "problem", [(100_000, 2, 3, 0.3), (100_000, 3, 4, 0.5), (100_000, 1, 4, 0.5), (10_000, 2, 6, 1)]
)
def test_small_cluster_on_flank_is_found(problem):
    rows = make_flank(*problem)
    model = PeakWaveCluster().fit(rows)
    large, small = np.split(model.labels_, [-len(rows) // 100])
    assert model.n_clusters_ == 2
    assert np.mean(small == 1) > 0.8
    assert np.mean(large == 0) > 0.98


def test_small_cluster_is_found_among_several_large_ones():
    rows = make_flank(100_000, 2, 3.5, 0.3)
    rows = np.vstack([rows, rows[:90_000] - [9, 0], rows[:90_000] + np.array([0, 9])])
    assert PeakWaveCluster().fit(rows).n_clusters_ == 4


@pytest.mark.parametrize("estimator_class", [WaveCluster, PeakWaveCluster])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_add_no_clusters(estimator_class, seed):
    centers = np.array([[0, 0], [12, 0], [24, 12]])[np.arange(20_000) % 3]
    rows = centers + np.random.default_rng(seed).standard_t(2, centers.shape)
    assert estimator_class().fit(rows).n_clusters_ == 3


def test_rows_in_negative_cells_are_not_noise():
    rows = np.random.default_rng(0).exponential(size=(20_000, 2)) * -1
    model = PeakWaveCluster().fit(rows)
    published = PeakWaveCluster(theta=model.theta_).fit(rows)
    assert_array_equal(model.cell_values_, published.cell_values_)
    assert np.count_nonzero(published.labels_ < 0) > 0
    assert not model.labels_.any()


def test_overlapping_clusters_of_few_rows_are_mostly_separated():
    y = np.arange(200) % 2
    samples = np.random.default_rng(0).normal(size=(12, 200, 2)) + np.outer(y, [3.7, 0])
    scores = [adjusted_rand_score(y, PeakWaveCluster().fit_predict(rows)) for rows in samples]
    assert np.median(scores) > 0.7
