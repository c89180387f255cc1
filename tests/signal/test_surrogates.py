"""Signals from one random process form one cluster, and signals from several do not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from support.signal_data import make_noise

from fastdpc import SignalDPC
from fastdpc.signal import compute_timeline
from fastdpc.signal._batches import BatchRunner
from fastdpc.signal._collection import SignalCollection
from fastdpc.signal._surrogates import generate_surrogates, matches_single_process

LABELS = np.arange(120) % 2
NOISE = make_noise(120, 300)
WALKS = NOISE.cumsum(axis=1)


def check_single_process(X, labels):
    model, signals = SignalDPC(1).fit(X), SignalCollection.from_sequence(X)
    is_disjoint = np.ones(len(X), dtype=bool)
    return matches_single_process(
        signals, model.embedding_, labels, is_disjoint, lambda x: model._embedding(BatchRunner(), x)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(20_000,), (3, 30_000)])
def test_random_walk_has_one_state(shape, seed):
    assert compute_timeline(make_noise(*shape, seed=seed).cumsum(axis=-1)).cluster.tolist() == [0]


def test_spike_train_has_one_state():
    assert compute_timeline(np.random.default_rng(0).poisson(0.05, 20_000)).cluster.tolist() == [0]


@pytest.mark.parametrize(
    "X",
    [WALKS, 1e300 * WALKS, 1e9 + WALKS, [x[: 180 + index] for index, x in enumerate(WALKS)]],
    ids=["plain", "large scale", "large offset", "unequal lengths"],
)
def test_rising_and_falling_walks_match_single_process(X):
    assert check_single_process(X, np.array([x[-1] > x[0] for x in X], dtype=int))


@pytest.mark.parametrize(
    "X",
    [
        WALKS * (1 + 2 * LABELS[:, None]),
        np.array([lfilter([1], [1, -0.3 - 0.3 * LABELS[i]], x) for i, x in enumerate(NOISE)]),
        np.array([np.roll(WALKS[label], 5 * i) for i, label in enumerate(LABELS)]) + 0.3 * NOISE,
        np.sin((0.2 + 0.3 * LABELS[:, None]) * np.arange(300) + NOISE[:, :1]),
    ],
    ids=["step size", "autocorrelation", "shifted templates", "noiseless tones"],
)
def test_two_classes_do_not_match_single_process(X):
    assert not check_single_process(X, LABELS)


def test_surrogates_keep_autocorrelation_and_channel_correlation():
    X = lfilter([1], [1, -0.8], make_noise(100, 2, 400))
    X[:, 1] += X[:, 0]
    surrogates = generate_surrogates(SignalCollection.from_array(X)).groups[0].signals
    correlations = np.corrcoef(
        np.hstack([surrogates[..., 1:], surrogates[..., :-1]]).swapaxes(0, 1).reshape(4, -1)
    )
    assert_allclose(correlations[0, 1:3], [0.5**0.5, 0.8], atol=0.02)
    assert abs(np.corrcoef(X.ravel(), surrogates.ravel())[0, 1]) < 0.05


def test_surrogates_keep_lengths_below_model_order():
    signals = SignalCollection.from_sequence([WALKS[0], WALKS[1, :3], WALKS[2, :100], WALKS[3]])
    assert_array_equal(generate_surrogates(signals).lengths, [300, 3, 100, 300])
