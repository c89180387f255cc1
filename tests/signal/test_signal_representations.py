"""SignalDPC's choice of representations, and its invariance to how recordings are segmented."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter, sawtooth
from sklearn.metrics import adjusted_rand_score, silhouette_score
from support.signal_data import make_noise, make_resonances
from support.strategies import assert_same_partition

from fastdpc import SignalDPC
from fastdpc.signal import segment
from fastdpc.signal._weights import REPRESENTATIONS

LABELS = np.arange(120) % 2
SIGNS = 2 * LABELS[:, None] - 1
TIME = np.arange(512)
PHASES = np.random.default_rng(1).uniform(0, 2 * np.pi, (120, 1))
NOISE = make_noise(120, 512)


def make_coupled_channels():
    X = lfilter([1], [1, -0.8], make_noise(120, 4, 512))
    X[:, 1] = (X[:, 1] + SIGNS * X[:, 0]) / np.sqrt(2)
    return X


@pytest.mark.parametrize(
    ("X", "name"),
    [
        (SIGNS * sawtooth(0.1 * TIME + PHASES) + 0.2 * NOISE, "convolutions"),
        (SIGNS * np.sin(0.3 * TIME) + NOISE, "waveform"),
        (np.exp(-(((TIME - 250 - 25 * SIGNS) / 15) ** 2)) + 0.2 * NOISE, "waveform"),
        ((2 + SIGNS) * NOISE, "spectrum"),
        (make_coupled_channels(), "correlations"),
    ],
    ids=["sawtooth direction", "polarity", "latency", "gain", "coupling"],
)
def test_default_includes_informative_representation(X, name):
    model = SignalDPC().fit(X)
    assert_same_partition(model.labels_, LABELS)
    assert name in model.representation_
    assert sum(model.representation_.values()) == pytest.approx(1)
    assert_same_partition(SignalDPC(2, representation=name).fit_predict(X), LABELS)


def test_means_are_used_only_if_they_agree_with_other_representations():
    X, y = make_resonances((0.05, 0.05, 0.3, 0.3))
    model = SignalDPC().fit(X + 3 * y[:, None])
    assert_same_partition(model.labels_, y)
    model.fit(X + 3 * (y[:, None] % 2))
    assert "means" not in model.representation_
    assert_same_partition(model.labels_, y // 2)


@pytest.mark.parametrize(
    "drift",
    [0.3 * make_noise(120, 512, seed=2).cumsum(axis=1), 5 * np.sin(0.01 * TIME + PHASES[::-1])],
    ids=["random walk", "slow oscillation"],
)
@pytest.mark.parametrize(
    "X",
    [np.sin((0.7 + 0.3 * SIGNS) * TIME + PHASES) + NOISE, SIGNS * sawtooth(0.2 * TIME + PHASES)],
    ids=["frequency", "sawtooth direction"],
)
def test_drift_does_not_hide_clusters(X, drift):
    assert_same_partition(SignalDPC().fit_predict(X + drift), LABELS)


def test_trend_that_defines_classes_is_used():
    model = SignalDPC().fit((NOISE + 0.3 * SIGNS).cumsum(axis=1))
    assert_same_partition(model.labels_, LABELS)
    assert "differences" not in model.representation_


def test_neighbor_filter_separates_weakly_different_processes():
    X = np.array(
        [lfilter([1], [1, -0.3 - 0.25 * label], x) for label, x in zip(LABELS, NOISE, strict=True)]
    )
    model = SignalDPC().fit(X)
    filtered_score = silhouette_score(model.embedding_, LABELS)
    model._embedding = model._embedding._replace(neighbor_filter=None)
    assert filtered_score > 1.5 * silhouette_score(model.embed(X), LABELS) > 0


def test_unaligned_signals_omit_waveform():
    assert "waveform" not in SignalDPC().fit(make_resonances()[0]).representation_


def test_fitted_representation_reproduces_embedding():
    X = make_coupled_channels()
    model = SignalDPC().fit(X)
    refitted = SignalDPC(representation=model.representation_).fit(X)
    assert_allclose(refitted.embedding_, model.embedding_)


def test_weights_are_shares_of_unfiltered_variance():
    model = SignalDPC(representation={"waveform": 3, "convolutions": 1, "spectrum": 0}).fit(NOISE)
    assert model.representation_ == {"convolutions": 0.25, "waveform": 0.75}
    model._embedding = model._embedding._replace(neighbor_filter=None)
    variances = model.embed(NOISE).var(axis=0)
    assert_allclose(variances.reshape(2, 32).sum(axis=1), [0.25, 0.75], rtol=0.03)


def test_all_representations_are_independent_of_row_order_and_batch():
    X = make_coupled_channels()
    weights = dict.fromkeys(REPRESENTATIONS, 1)
    model = SignalDPC(representation=weights).fit(X)
    assert_array_equal(model.embed(X[7:8]), model.embedding_[7:8])
    reversed_model = SignalDPC(representation=weights, n_jobs=1).fit(X[::-1])
    assert_array_equal(reversed_model.embedding_[::-1], model.embedding_)


@pytest.mark.parametrize(
    ("representation", "message"),
    [
        ("shape", "representation must be one of 'auto', 'spectrum'"),
        ({"auto": 1}, "Each key of representation"),
        ({"spectrum": -1}, r"representation\['spectrum'\] must be a number"),
        ({}, "needs a positive weight"),
        ("correlations", "needs 2 or more channels"),
    ],
)
def test_invalid_representation_raises(representation, message):
    with pytest.raises(ValueError, match=message):
        SignalDPC(representation=representation).fit(NOISE)


def test_unversioned_pickle_reports_spectrum():
    path = Path(__file__).parents[1] / "pickles" / "unversioned" / "signaldpc.pickle"
    model = pickle.loads(path.read_bytes())
    assert model.representation_ == {"spectrum": 1}
    assert model.get_params()["representation"] == "spectrum"


@pytest.mark.parametrize("gains", [(300, 0.01), (1, 1e-6)])
def test_gain_of_isolated_channel_is_ignored(gains):
    rng = np.random.default_rng(0)
    angles = np.take([0.25, 0.4], LABELS)[:, None, None] * TIME + rng.uniform(0, 7, (120, 5, 1))
    X = rng.normal(np.sin(angles))
    X[:, 2] *= rng.choice(gains, (120, 1))
    assert_same_partition(SignalDPC().fit_predict(X), LABELS)


def test_gain_of_only_informative_channel_is_used():
    X = make_noise(120, 5, 512)
    X[:, 2] *= 11 + 10 * SIGNS
    assert_same_partition(SignalDPC().fit_predict(X), LABELS)


def test_channels_last_raises_but_many_channels_do_not():
    X = lfilter([1], [1, -0.8], make_noise(10, 64, 32))
    assert len(SignalDPC().fit_predict(X)) == 10
    X = lfilter([1], [1, -0.8], make_noise(10, 14, 256)).swapaxes(1, 2)
    with pytest.raises(ValueError, match=r"X.swapaxes\(1, 2\)"):
        SignalDPC().fit(X)


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize("frequencies", [(0.05,), (0.2,), (1.0,), (0.05, 0.2, 0.5)])
def test_pure_tones_are_not_split_by_phase(frequencies, noise):
    y = np.arange(120) % len(frequencies)
    X = np.sin(np.take(frequencies, y)[:, None] * TIME + PHASES) + noise * NOISE
    assert_same_partition(SignalDPC().fit_predict(X), y)


@pytest.mark.parametrize("overlap", [192, 240])
@pytest.mark.parametrize("frequencies", [(0.1,), (0.05, 0.15, 0.3)])
def test_overlapping_segments_do_not_split_recordings(frequencies, overlap):
    recordings, y = make_resonances(frequencies, n_per_class=1, n_samples=30 * 256)
    X = segment(recordings, 256, overlap)
    labels = SignalDPC().fit_predict(X.reshape(-1, 256))
    assert adjusted_rand_score(np.repeat(y, X.shape[1]), labels) == 1
