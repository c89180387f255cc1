import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from support.datasets import load
from support.signal_data import make_resonances
from support.strategies import assert_same_partition

from fastdpc import SignalDPC
from fastdpc.metrics import clustering_accuracy
from fastdpc.signal._spectrum import _MIN_FILTER_GAIN
from fastdpc.signal._wiener import fit_wiener_filter


@pytest.mark.parametrize(
    ("name", "accuracy", "ari"),
    [
        ("bonn_zs", 0.97, 0.88),
        ("cwru_inner", 0.99, 0.98),
        ("cwru_ball", 0.99, 0.98),
        ("cwru_all", 0.98, 0.94),
    ],
)
def test_public_recordings_reach_scores_with_and_without_n_clusters(name, accuracy, ari):
    X, (y,) = load(f"signals/{name}")
    assert clustering_accuracy(y, SignalDPC(len(set(y))).fit_predict(X)) >= accuracy
    assert adjusted_rand_score(y, SignalDPC().fit_predict(X)) >= ari


def test_bonn_states_are_separated():
    X, (_, states) = load("signals/bonn_all")
    assert adjusted_rand_score(states, SignalDPC(3).fit_predict(X)) >= 0.70
    assert adjusted_rand_score(states, SignalDPC().fit_predict(X)) >= 0.86


def test_bonn_states_are_separated_in_short_segments():
    X, (_, states) = load("signals/bonn_all")
    segments = [X[:, start : start + 1000] for start in range(0, 3001, 200)]
    assert (
        np.mean([adjusted_rand_score(states, SignalDPC().fit_predict(x)) for x in segments]) > 0.6
    )


def test_heartbeats_are_separated_by_shape():
    X, (y,) = load("series/MITBIH100")
    assert adjusted_rand_score(y, SignalDPC(2).fit_predict(X)) >= 0.9


def test_noisy_bearing_records_are_separated():
    X, (y,) = load("signals/cwru_all")
    X = np.random.default_rng(0).normal(X, 0.2)
    assert adjusted_rand_score(y, SignalDPC().fit_predict(X)) >= 0.65


@pytest.mark.parametrize("frequencies", [(0.2,), (0.05, 0.08), (0.03, 0.1, 0.2, 0.3, 0.45)])
def test_resonances_are_clustered_and_predicted(frequencies):
    X, y = make_resonances(frequencies, n_samples=1001)
    model = SignalDPC().fit(X)
    assert_same_partition(model.labels_, y)
    assert (
        model.predict(make_resonances(frequencies, n_samples=1001, seed=1)[0]) == model.labels_
    ).all()


def test_embedding_of_many_batches_is_independent_of_thread_count():
    X = make_resonances(n_per_class=150, n_samples=2048)[0]
    embeddings = [SignalDPC(n_jobs=n_jobs).fit(X).embedding_ for n_jobs in (1, 3)]
    np.testing.assert_array_equal(*embeddings)


def test_clustering_uses_all_channels():
    first, second = make_resonances((0.1, 0.1, 0.3))[0], make_resonances((0.2, 0.4, 0.4), seed=1)[0]
    labels = SignalDPC().fit_predict(np.stack([first, 1e6 * second], axis=1))
    assert_same_partition(labels, np.repeat([0, 1, 2], 30))


def test_clustering_tolerates_random_gain_and_drift():
    X, y = make_resonances(n_samples=1000)
    gains, offsets, slopes = np.random.default_rng(1).normal(size=(3, len(X), 1))
    X = X * np.exp(gains / 2) + 100 * offsets + slopes * np.linspace(0, 2, 1000)
    assert_same_partition(SignalDPC().fit_predict(X), y)


@pytest.mark.parametrize("frequencies", [(0.05,), (0.2,), (0.2, 0.5)])
def test_clean_tones_are_not_split_by_phase(frequencies):
    rng, y = np.random.default_rng(0), np.repeat(range(len(frequencies)), 60)
    phases = np.take(frequencies, y)[:, None] * np.arange(1000) + rng.uniform(0, 6.3, (len(y), 1))
    assert_same_partition(SignalDPC().fit_predict(rng.normal(np.sin(phases), 0.02)), y)


def test_taper_preserves_transient_at_first_sample():
    y, time = np.repeat([0, 1, 2], 30), np.arange(1000)
    X = np.exp(-time / 30) * np.sin(np.take([0.3, 0.5, 1.2], y)[:, None] * time)
    assert_same_partition(SignalDPC().fit_predict(np.random.default_rng(0).normal(X, 0.05)), y)


def test_noiseless_bursts_cluster_by_frequency():
    y = np.repeat([0, 1, 2], 30)
    times, gains = np.random.default_rng(0).uniform([100, 2], [900, 3], (90, 2)).T[:, :, None]
    lag = np.arange(1000) - times
    X = gains * np.exp(-((lag / 25) ** 2)) * np.cos(np.take([0.3, 0.5, 1.2], y)[:, None] * lag)
    assert_same_partition(SignalDPC(3).fit_predict(X), y)


@pytest.mark.parametrize("n_clusters", [None, 3])
def test_flat_segments_do_not_displace_centers(n_clusters):
    X, y = make_resonances()
    model = SignalDPC(n_clusters).fit(np.vstack([X, np.ones((3, 512)) * [[0], [0], [0.3]]]))
    assert_same_partition(model.labels_[:-3], y)
    assert len(set(model.labels_[-3:])) == 1


def test_wiener_filter_keeps_signal_and_attenuates_noise():
    rng = np.random.default_rng(0)
    frames = rng.normal(0, 2, (20_000, 4, 3)) + rng.normal(0, [10, 1, 0], (20_000, 1, 3))
    means = frames.mean(axis=1)
    gains = fit_wiener_filter(means, np.eye(3), _MIN_FILTER_GAIN)
    assert_allclose(gains, np.diag([1 - 1.1 / 101, 1 - 1.1 / 2, _MIN_FILTER_GAIN]), atol=0.02)
