"""SignalDPC's embedding: the weighted concatenation of representations."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .. import _core
from .._utils.arrays import Integers
from ._batches import BatchRunner
from ._collection import SignalCollection
from ._input import Array
from ._means import Means
from ._shape import (
    Convolutions,
    Correlations,
    Int16s,
    PrincipalAxes,
    Waveform,
    quantize_signals,
    select_sample,
)
from ._spectrum import Spectrum, fit_spectrum
from ._weights import (
    add_means_share,
    choose_shares,
    compute_alignment,
    compute_reliability,
    compute_trend_fraction,
)
from ._wiener import NeighborFilter, apply_neighbor_filter, clip_outliers, fit_neighbor_filter

Extractor = Convolutions | Waveform | Correlations
Representation = Spectrum | Means | tuple[Extractor, PrincipalAxes]

_FIT_FUNCTIONS: dict[str, Callable[[SignalCollection, Integers], Extractor]] = {
    "convolutions": Convolutions.fit,
    "differences": partial(Convolutions.fit, uses_differences=True),
    "waveform": Waveform.fit,
    "correlations": Correlations.fit,
}
#: The filters are redundant, so without partial whitening a few axes would dominate the distances.
_WHITENING = {"convolutions": 0.2, "differences": 0.2}
#: The statistics that set the weights are computed from at most this many signals.
_STATISTICS_SAMPLE_SIZE = 256
#: The neighbour filter is fitted to at most this many signals.
_FILTER_SAMPLE_SIZE = 1024
#: The alignments at which the whitening of the neighbour filter is 0 and 1.
_WHITENING_ALIGNMENTS = (0.25, 0.5)


class Embedding(NamedTuple):
    """Concatenates the coordinates of `representations`, times their `scales`, and filters them."""

    representations: list[Representation]
    scales: list[float]
    neighbor_filter: NeighborFilter | None = None

    def __call__(self, runner: BatchRunner, signals: SignalCollection) -> Array:
        get_z_scores = cache(partial(quantize_signals, runner, signals))
        blocks = []
        for representation in self.representations:
            if isinstance(representation, Spectrum | Means):
                blocks.append(representation(runner, signals))
            else:
                extractor, axes = representation
                blocks.append(axes(runner, _extract_features(runner, extractor, get_z_scores())))
        return self.filter_points(runner, _concatenate_blocks(blocks, self.scales))

    def filter_points(self, runner: BatchRunner, points: Array) -> Array:
        if self.neighbor_filter is None:
            return points
        return runner.map_rows(partial(apply_neighbor_filter, self.neighbor_filter), points)


class EmbeddingFit(NamedTuple):
    embedding: Embedding
    points: Array
    shares: dict[str, float]
    alignment: float
    trend_fraction: float


def fit_embedding(
    runner: BatchRunner, signals: SignalCollection, shares: dict[str, float] | None
) -> EmbeddingFit:
    """Fit the representations in `shares`. If it is None, the shares are chosen from the data."""
    z_scores = quantize_signals(runner, signals)
    sample = select_sample(runner, signals, z_scores)
    subsample = sample[:: -(-len(sample) // _STATISTICS_SAMPLE_SIZE)]
    subset = signals.select_signals(subsample)
    is_filtered = shares is None or "convolutions" in shares or "differences" in shares
    get_spectrum_fit = cache(partial(fit_spectrum, runner, signals, is_filtered))
    get_means = cache(partial(Means.fit, runner, subset))

    @cache
    def fit_representation(name: str) -> tuple[Representation, Array, float]:
        """Return the representation, the coordinates of `signals`, and their total variance."""
        if name == "spectrum":
            spectrum, points = get_spectrum_fit()[:2]
            return spectrum, points, _compute_robust_variance(points)
        if name == "means":
            points = get_means()(runner, signals)
            return get_means(), points, _compute_robust_variance(points)
        extractor = _FIT_FUNCTIONS[name](z_scores, sample)
        features = _extract_features(runner, extractor, z_scores)
        axes = PrincipalAxes.fit(features[sample], _WHITENING.get(name, 0))
        return (extractor, axes), axes(runner, features), 1.0

    def combine_representations(shares: dict[str, float]) -> tuple[Embedding, list[Array]]:
        representations, blocks, variances = zip(*map(fit_representation, shares), strict=True)
        scales = np.sqrt(np.divide(list(shares.values()), variances)) if len(shares) > 1 else [1.0]
        return Embedding(list(representations), list(scales)), list(blocks)

    subset_z_scores = z_scores.select_signals(subsample)
    waveforms = runner.map_batches(Waveform.fit(z_scores, sample).extract, subset_z_scores)
    alignment = compute_alignment(waveforms.reshape(len(subsample), signals.n_channels, -1))
    if shares is None:
        reliability = 0.0
        if signals.n_channels > 1:
            reliability = compute_reliability(_core.Runtime(1), z_scores.get_signals(subsample))
        fit = get_spectrum_fit()
        shares = choose_shares(fit.total_snr, fit.shape_snr, alignment, reliability)
        embedding, blocks = combine_representations(shares)
        points = _concatenate_blocks([block[subsample] for block in blocks], embedding.scales)
        shares = add_means_share(shares, points, get_means()(runner, subset))
    embedding, blocks = combine_representations(shares)
    points = _concatenate_blocks(blocks, embedding.scales)
    if is_filtered:
        rows = points[sample[:: -(-len(sample) // _FILTER_SAMPLE_SIZE)]]
        whitening = float(np.interp(alignment, _WHITENING_ALIGNMENTS, (0, 1)))
        neighbor_filter = fit_neighbor_filter(rows, whitening, runner.n_threads)
        embedding = embedding._replace(neighbor_filter=neighbor_filter)
    points = embedding.filter_points(runner, points)
    trend_fraction = compute_trend_fraction(runner, subset_z_scores)
    return EmbeddingFit(embedding, points, shares, alignment, trend_fraction)


def _concatenate_blocks(blocks: list[Array], scales: list[float]) -> Array:
    return np.hstack([block * scale for block, scale in zip(blocks, scales, strict=True)])


def _extract_features(
    runner: BatchRunner, extractor: Extractor, z_scores: SignalCollection
) -> Int16s:
    return runner.map_batches(extractor.extract, z_scores, type(extractor).__name__.lower())


def _compute_robust_variance(points: Array) -> float:
    """Return the total variance, with the contribution of far outliers capped."""
    squares = np.square(clip_outliers(points - np.median(points, axis=0))).sum(axis=1)
    # The lower bound keeps rounding errors from being scaled up to the size of real differences.
    return max(np.sort(squares).mean(), 1e-4)
