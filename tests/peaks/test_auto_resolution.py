"""AutoDPC on duplicated, rounded, clipped and extreme values."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from support.strategies import THREE_CENTERS, assert_same_partition, generate_blobs

from fastdpc import AutoDPC


@pytest.mark.parametrize("n_rows", [2, 3, 7])
def test_duplicate_groups_form_one_cluster_each(n_rows):
    y = np.arange(n_rows).repeat(20)
    X = np.random.default_rng(0).normal(size=(n_rows, 2))[y]
    assert_same_partition(AutoDPC().fit_predict(X), y)
    assert AutoDPC(min_cluster_size=21).fit(X).n_clusters_ <= n_rows // 2


def test_coarsely_rounded_blob_is_one_cluster():
    X = np.random.default_rng(0).normal(scale=0.3, size=(50_000, 2)).round()
    assert AutoDPC().fit(X).n_clusters_ == 1


@pytest.mark.parametrize("duplicate_count", [30, 10**5])
def test_distant_duplicate_group_is_cluster(duplicate_count):
    X, y = generate_blobs(450, THREE_CENTERS)
    X = np.vstack([X, np.repeat([[40, 40], [-30, 0]], duplicate_count, axis=0)])
    assert_same_partition(
        AutoDPC().fit_predict(X), np.append(y, np.repeat([3, 4], duplicate_count))
    )


@pytest.mark.parametrize(("repeat_count", "jitter"), [(15, 1e-7), (40, 1e-4)])
def test_near_duplicates_form_no_clusters(repeat_count, jitter):
    X, y = generate_blobs(2400, THREE_CENTERS, seed=1)
    copies = generate_blobs(25 * repeat_count, X[:25], jitter, seed=2)[0]
    assert adjusted_rand_score(y, AutoDPC().fit_predict(np.vstack([X, copies]))[: len(y)]) > 0.95


@pytest.mark.parametrize("step", [0.4, 1])
def test_jittered_lattice_values_form_no_clusters(step):
    X, y = generate_blobs(4500, THREE_CENTERS, seed=3)
    X = (X / step).round() + np.random.default_rng(4).uniform(-0.002, 0.002, X.shape)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95


@pytest.mark.parametrize(("n_rows", "step"), [(6000, 0.6), (15_000, 0.3)])
def test_rounded_column_splits_no_cluster(n_rows, step):
    X, y = generate_blobs(n_rows, THREE_CENTERS, seed=5)
    X[:, 1] = step * (X[:, 1] / step).round()
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95


def test_equally_spaced_scan_lines_form_one_cluster_per_object():
    rng = np.random.default_rng(6)
    y, line = rng.integers(2, size=8000), rng.integers(16, size=8000)
    X = np.column_stack([rng.uniform(0, 2, 8000), 0.12 * line, 3 * y])
    assert adjusted_rand_score(y, AutoDPC().fit_predict(rng.normal(X, 0.004))) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_clipped_values_form_no_clusters(seed):
    X, y = generate_blobs(30_000, THREE_CENTERS, seed=seed)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X.clip(-0.8, 12.6))) > 0.95


@pytest.mark.parametrize("value", [-1e30, 1e200, np.finfo(float).max])
def test_extreme_value_changes_no_other_label(value):
    X, y = generate_blobs(1500, THREE_CENTERS, seed=7)
    assert_same_partition(AutoDPC().fit_predict(np.vstack([X, [1, value]]))[:-1], y)


@pytest.mark.parametrize("repeat_count", [2, 3, 5])
def test_near_duplicates_of_every_row_form_no_clusters(repeat_count):
    X, y = (np.repeat(array, repeat_count, axis=0) for array in generate_blobs(900, THREE_CENTERS))
    X = np.random.default_rng(0).normal(X, 1e-4)
    assert adjusted_rand_score(y, AutoDPC().fit_predict(X)) > 0.95
