"""The weights of the representations, from statistics of the signals that need no clustering."""

from collections.abc import Mapping

import numpy as np

from .. import _core
from .._utils.validation import check_choice, check_number
from ..neighbors import knn
from ._batches import BatchRunner
from ._collection import SignalCollection
from ._input import Array
from ._shape import STEPS_PER_SIGMA, Correlations, Int16s, Waveform

REPRESENTATIONS = ("spectrum", "convolutions", "differences", "waveform", "correlations", "means")

#: At this signal-to-noise ratio the spectrum has the weight of the convolutions. Noise has about 2.
_BALANCED_SNR = 6.0
#: The gain is one coordinate and is often arbitrary, so it cannot raise the ratio above this.
_MAX_GAIN_SNR = 5.0
_MAX_SPECTRUM_WEIGHT = 6.0
#: The weights, relative to the convolutions, at an alignment, reliability and agreement of 1.
_WAVEFORM_WEIGHT = 0.5
_CORRELATIONS_WEIGHT = 0.25
_MEANS_WEIGHT = 1.0
_N_NEIGHBORS = 5
_N_TREND_PARTS = 8
#: A representation with a lower share would add coordinates without changing neighbours.
_MIN_SHARE = 0.05


def check_representation(representation: object, n_channels: int) -> dict[str, float] | None:
    """Return the shares that `representation` specifies, or None for "auto"."""
    if not isinstance(representation, Mapping):
        name = check_choice("representation", representation, ("auto", *REPRESENTATIONS))
        return None if name == "auto" else check_representation({name: 1}, n_channels)
    weights = {}
    for name, weight in representation.items():
        check_choice("Each key of representation", name, REPRESENTATIONS)
        weights[name] = check_number(f"representation[{name!r}]", weight, closed="left")
    if not any(weights.values()):
        raise ValueError(f"representation needs a positive weight, but is {representation}.")
    if weights.get("correlations") and n_channels < 2:
        raise ValueError("The representation 'correlations' needs 2 or more channels, but X has 1.")
    return _normalize_weights(weights, min_share=0)


def choose_shares(
    total_snr: float, shape_snr: float, alignment: float, reliability: float
) -> dict[str, float]:
    """Return each representation's share of the embedding's variance."""
    snr = max(shape_snr, min(total_snr, _MAX_GAIN_SNR)) * (1 - alignment)
    weights = {
        "spectrum": min((snr / _BALANCED_SNR) ** 2, _MAX_SPECTRUM_WEIGHT),
        "convolutions": 1.0,
        "waveform": _WAVEFORM_WEIGHT * alignment,
        "correlations": _CORRELATIONS_WEIGHT * reliability**2,
    }
    return _normalize_weights(weights, _MIN_SHARE)


def add_means_share(shares: dict[str, float], points: Array, means: Array) -> dict[str, float]:
    """Weight the means by their agreement with `points`, the embedding that has `shares`.

    The agreement is the fraction of the means' variance that neighbours in `points` share. It is 0
    for arbitrary offsets. Means that vary less than the samples of one signal get less weight.
    """
    if len(points) <= 2 * _N_NEIGHBORS:
        return shares
    means = np.clip(means, *np.quantile(means, [0.05, 0.95], axis=0))
    variance = means.var(axis=0).mean()
    neighbors = knn(points, _N_NEIGHBORS, n_jobs=1)[1]
    local_variance = np.mean((means[neighbors] - means[:, None]) ** 2) / 2
    agreement = max(1 - local_variance / max(variance, 1e-12), 0)
    weight = _MEANS_WEIGHT * agreement**2 * min(variance, 1) * shares["convolutions"]
    return _normalize_weights(shares | {"means": weight}, 0) if weight > _MIN_SHARE else shares


def _normalize_weights(weights: dict[str, float], min_share: float) -> dict[str, float]:
    threshold = min_share * sum(weights.values())
    names = [name for name in REPRESENTATIONS if weights.get(name, 0) > threshold]
    return {name: float(weights[name] / sum(map(weights.__getitem__, names))) for name in names}


def compute_alignment(waveforms: Int16s) -> float:
    """Return the fraction of power, from 0 to 1, that is locked to the time axis.

    `waveforms` has shape (signals, channels, samples). Under random time shifts, their mean is 0
    and their second moments depend only on the lag. Each departure from that is estimated as a
    product of two disjoint subsets of signals, so that sampling noise does not bias it.
    """
    if len(waveforms) < 2:
        return 0.0
    length = waveforms.shape[2]
    shuffled = np.random.default_rng(0).permutation(waveforms)
    lags = np.abs(np.subtract.outer(np.arange(length), np.arange(length))).ravel()
    means, moments, residuals = [], [], []
    for half in shuffled[::2], shuffled[1::2]:
        values = half / STEPS_PER_SIGMA
        rows = values.reshape(-1, length)
        means.append(values.mean(axis=0))
        moments.append((rows.T @ rows).ravel() / len(rows))
        residuals.append(moments[-1] - (np.bincount(lags, moments[-1]) / np.bincount(lags))[lags])
    power = np.mean([moment[lags == 0] for moment in moments])
    nonstationarity = np.vdot(*residuals) / max(np.vdot(*moments), 1e-12)
    return float(np.clip(max(np.mean(means[0] * means[1]), power * nonstationarity), 0, 1))


def compute_trend_fraction(runner: BatchRunner, z_scores: SignalCollection) -> float:
    """Return the fraction of power that is in the means of a few consecutive parts of a signal."""
    means = runner.map_batches(Waveform(_N_TREND_PARTS).extract, z_scores)
    return float(np.mean((means / STEPS_PER_SIGMA) ** 2))


def compute_reliability(runtime: _core.Runtime, z_scores: list[Int16s]) -> float:
    """Return how well the channel correlations of the signals' first halves predict the second's,
    from 0 to 1. Each item of `z_scores` has shape (channels, samples)."""
    length = max(int(np.median([x.shape[1] for x in z_scores])) // 2, 1)
    z_scores = [x for x in z_scores if x.shape[1] >= 2 * length - 1]
    first = Correlations().extract(runtime, np.array([x[:, :length] for x in z_scores]))
    second = Correlations().extract(runtime, np.array([x[:, -length:] for x in z_scores]))
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    variance = (np.vdot(first, first) + np.vdot(second, second)) / 2
    return max(float(np.vdot(first, second) / max(variance, 1)), 0)
