"""Chooses the grid and the threshold from counts only, so the result is independent of batching."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from .. import _core
from .band import GridTooLargeError, Wavelet
from .bins import MIN_BINS, Counts
from .rows import Doubles
from .satellite_search import find_refinements, select_refinement
from .transformed_grid import CellLabels, TransformedGrid
from .trials import (
    CONSERVATIVE,
    GridSettings,
    PeakCriteria,
    Trial,
    compute_entropy,
    compute_label_distance,
    run_trials,
    sample_bins,
)

_MAX_OCCUPANCY = 0.9
_MAX_OCCUPANCY_1D = 0.05  # in one dimension, a single empty bin splits a cluster
_MAX_CURVE_OCCUPANCY = 0.55
_MAX_CURVE_RESOLUTION = 4096
_GRIDS_PER_OCTAVE = 3
# A score is about 1 if no other grid agrees, and about 7 if all grids within an octave do.
_MIN_ACCEPTED_SCORE, _MIN_STABLE_SCORE = 1.4, 3.0
# With more than 2 axes, grids run one at a time, because the cost of one can end the search.
_PLANAR_BATCH_SIZE = 8 * _GRIDS_PER_OCTAVE
# The graph cost that ends the search, and the same once the number of clusters has converged.
_MAX_COST, _MAX_CONVERGED_COST = 1e8, 1e7
_HIGH_DIMENSIONAL_MIN_AXES = 4
_MIN_RESOLUTION = 16
#: The normalised mutual information with the reference labels above which a trial is accepted.
_MIN_REFERENCE_AGREEMENT = 0.3
_NOISE_FRACTIONS = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

# The first suits elongated clusters of uneven density, the second small overlapping clusters.
_CANDIDATE_CRITERIA = PeakCriteria(0.5, 0.8), PeakCriteria(0.8, 0.65)
# Cell values along a curve thinner than a cell vary with the curve's offset in the cell.
_CURVE_CRITERIA = PeakCriteria(0.25, 2.2)
# With a lower theta, a low peak grows around its host.
_SATELLITE_CRITERIA = (_CANDIDATE_CRITERIA[1], CONSERVATIVE)


def choose_grid(
    sketch: Counts,
    wavelet: Wavelet,
    runtime: _core.Runtime,
    label_sample: Callable[[Doubles, Doubles], CellLabels] | None,
) -> GridSettings:
    """Cluster coarsenings of `sketch`, and return the one that agrees most with similar sizes.

    `label_sample` clusters weighted points without a grid. If it is given, the search also looks
    for satellites, and for clusters that show on too few grids to be stable.
    """
    # Duplicate rows and lattices are not evidence of a peak. An uncoarsened sketch detects them.
    is_exact = len(sketch.keys) > 0 and not sketch.is_coarsened
    row_weight = float(np.median(sketch.weights)) if is_exact else sketch.estimate_row_weight()
    sample, weights = sample_bins(sketch)
    trials = _try_grids(sketch, row_weight, wavelet, sample, runtime)
    if not trials[CONSERVATIVE]:
        coarsest = sketch.coarsen(math.ceil(sketch.bins.resolution / MIN_BINS), runtime)
        return GridSettings(coarsest, row_weight, is_resolved=False)

    best, is_resolved = _select_trial(trials, weights)
    if label_sample and is_resolved and best.settings.criteria != _CURVE_CRITERIA:
        baseline = trials[CONSERVATIVE]
        finer = (baseline + [baseline[-1]] * _GRIDS_PER_OCTAVE)[_GRIDS_PER_OCTAVE:]
        refinements = [
            t
            for c in _SATELLITE_CRITERIA
            for t in find_refinements(best, trials[c], finer, weights)
        ]
        best = select_refinement(best, refinements, sketch, wavelet, runtime)
    if label_sample and is_resolved and best.n_clusters == 1:
        best = _match_reference(trials, label_sample(sample, weights), weights) or best
    return replace(best.settings, is_resolved=is_resolved)


def _select_trial(trials: dict[PeakCriteria, list[Trial]], weights: Doubles) -> tuple[Trial, bool]:
    """Return the most stable trial, and whether the grids were fine enough to show clusters."""
    baseline, curves = trials[CONSERVATIVE], trials[_CURVE_CRITERIA]
    if _has_multiple_clusters(baseline, weights):
        scored = [pair for c in _CANDIDATE_CRITERIA for pair in _score_trials(trials[c], weights)]
        score, best = max(scored or _score_trials(baseline, weights), key=itemgetter(0))
        # Fragments of a curve differ between grids, whereas true clusters along a curve do not.
        if score < _MIN_STABLE_SCORE:
            score, best = max([(score, best), *_score_trials(curves, weights)], key=itemgetter(0))
        if score >= _MIN_ACCEPTED_SCORE or not curves:
            return best, True
    best = min(curves or baseline, key=lambda t: (t.n_clusters != 1, round(t.noise_fraction, 3)))
    finest = baseline[-1].settings.counts.bins
    return best, finest.n_axes < _HIGH_DIMENSIONAL_MIN_AXES or finest.resolution >= _MIN_RESOLUTION


def _match_reference(
    trials: dict[PeakCriteria, list[Trial]], reference: CellLabels, weights: Doubles
) -> Trial | None:
    """Return the trial that agrees most with the labels `reference`, or None if none agrees."""
    if reference.max() == 0:
        return None

    def compute_agreement(trial: Trial) -> float:
        labels = trial.labels + np.int32(1)  # noise counts as one more cluster
        entropy = compute_entropy(labels, weights) + compute_entropy(reference, weights)
        return round(1 - compute_label_distance(labels, reference, weights) / entropy, 9)

    best = max(itertools.chain(*trials.values()), key=compute_agreement)
    return best if compute_agreement(best) > _MIN_REFERENCE_AGREEMENT else None


def choose_threshold(grid: TransformedGrid, settings: GridSettings, significance: float) -> float:
    """Return the threshold whose connected components best separate the significant peaks."""
    cells = np.flatnonzero((grid.cell_weights > 0) & (grid.band.values > 0))
    if len(cells) == 0:
        return 0.0
    cells = cells[np.argsort(grid.band.values[cells], kind="stable")]
    weights = grid.cell_weights[cells] / grid.cell_weights[cells].sum()
    peak_labels = grid.label_peaks(settings.criteria.theta, settings.significance)[cells]
    max_agreement = compute_entropy(peak_labels, weights) + 0.1

    def score_threshold(threshold: float) -> float:
        labels = grid.label_components(threshold, significance)[cells]
        agreement = max_agreement - compute_label_distance(peak_labels, labels, weights)
        return round(weights[labels >= 0].sum() * agreement, 9)

    quantiles = grid.band.values[cells[np.searchsorted(np.cumsum(weights), _NOISE_FRACTIONS)]]
    return max([0.0, *map(float, np.unique(quantiles))], key=score_threshold)


def _try_grids(
    sketch: Counts, row_weight: float, wavelet: Wavelet, sample: Doubles, runtime: _core.Runtime
) -> dict[PeakCriteria, list[Trial]]:
    """Return the trials of each criterion by ascending resolution, up to the size limits."""
    trials: dict[PeakCriteria, list[Trial]] = defaultdict(list)
    baseline, has_curves = trials[CONSERVATIVE], _detect_curves(sketch, row_weight, runtime)

    def list_settings(counts: Counts) -> list[GridSettings]:
        criteria = [CONSERVATIVE, *_CANDIDATE_CRITERIA]
        if has_curves and not _is_too_fine(counts, sketch, _MAX_CURVE_OCCUPANCY):
            criteria.append(_CURVE_CRITERIA)
        return [GridSettings(counts, row_weight, criterion) for criterion in criteria]

    for batch in _generate_grid_batches(sketch, wavelet, runtime):
        try:
            results, cost = run_trials(list(map(list_settings, batch)), wavelet, sample, runtime)
        except GridTooLargeError:
            if baseline or len(batch[0].keys) >= _MAX_OCCUPANCY * len(sketch.keys) > 0:
                break
            raise
        for trial in results:
            trials[trial.settings.criteria].append(trial)
        has_converged = len(baseline) > 1 and baseline[-1].n_clusters == baseline[-2].n_clusters > 1
        if cost > (_MAX_CONVERGED_COST if has_converged else _MAX_COST):
            break
    return trials


def _generate_grid_batches(
    sketch: Counts, wavelet: Wavelet, runtime: _core.Runtime
) -> Iterator[list[Counts]]:
    """Yield coarsenings of `sketch` by ascending resolution, until one is too fine."""
    n_bins, factors = float(max(len(wavelet.taps), MIN_BINS) << (wavelet.levels - 1)), []
    resolution, n_axes = sketch.bins.resolution, sketch.bins.n_axes
    while 1 not in factors:
        if (factor := math.ceil(resolution / round(n_bins))) not in factors:
            factors.append(factor)
        n_bins *= 2 ** (1 / _GRIDS_PER_OCTAVE)
    batch_size = _PLANAR_BATCH_SIZE if n_axes <= 2 else 1
    for start in range(0, len(factors), batch_size):
        grids = sketch.coarsen_by_each(factors[start : start + batch_size], runtime)
        n_required = int(start == 0 and n_axes < _HIGH_DIMENSIONAL_MIN_AXES)
        batch = grids[:n_required]
        batch += itertools.takewhile(
            lambda counts: not _is_too_fine(counts, sketch, _MAX_OCCUPANCY), grids[n_required:]
        )
        if batch:
            yield batch
        if len(batch) < len(grids):
            return


def _is_too_fine(counts: Counts, sketch: Counts, max_occupancy: float) -> bool:
    """Apply the paper's limit on occupied bins per row. On fine grids duplicate rows count once."""
    weights = counts.weights
    n_rows = weights.sum() if np.array_equal(weights, np.floor(weights)) else counts.n_rows
    if not sketch.is_coarsened and counts.bins.resolution > 2 * _MIN_RESOLUTION:
        n_rows = len(sketch.keys)
    if counts.bins.n_axes == 1 and counts.bins.resolution > _MIN_RESOLUTION:
        max_occupancy = _MAX_OCCUPANCY_1D
    return bool(len(counts.keys) >= max_occupancy * n_rows)


def _detect_curves(sketch: Counts, row_weight: float, runtime: _core.Runtime) -> bool:
    """Return whether the correlation dimension is about 1 over two consecutive octaves."""
    if sketch.bins.n_axes < 2:
        return False
    counts = sketch.coarsen(math.ceil(sketch.bins.resolution / _MAX_CURVE_RESOLUTION), runtime)
    n_rows, pair_counts = counts.weights.sum() / row_weight, []
    while counts.bins.resolution >= MIN_BINS and len(counts.keys) >= 10:
        rows_per_bin = counts.weights / row_weight
        pair_counts.append((rows_per_bin * (rows_per_bin - 1)).sum())
        counts = counts.coarsen(2, runtime)
    # The estimate is valid if bins contain under 10% of the rows, but enough rows to form pairs.
    is_linear = [
        coarse < 0.1 * n_rows**2 and fine > 1.5 * n_rows and 1.7 < coarse / fine < 2.5
        for fine, coarse in itertools.pairwise(pair_counts)
    ]
    return any(map(all, itertools.pairwise(is_linear)))


def _has_multiple_clusters(trials: list[Trial], weights: Doubles) -> bool:
    """Return whether some grids have large clusters, or 5 consecutive ones equally many."""
    n_high_entropy = sum(
        compute_entropy(trial.labels, weights) > (0.15 if trial.noise_fraction < 0.04 else 0.4)
        for trial in trials
        if trial.noise_fraction <= 0.5
    )
    # Spurious small clusters, in heavy tails and at the boundary of a cluster, vary between grids.
    n_clusters = [trial.n_clusters if trial.noise_fraction < 0.04 else 0 for trial in trials]
    run_lengths = [len(list(run)) for count, run in itertools.groupby(n_clusters) if count > 1]
    return n_high_entropy > len(trials) // 16 or max(run_lengths, default=0) > _GRIDS_PER_OCTAVE + 1


def _score_trials(trials: list[Trial], weights: Doubles) -> list[tuple[float, Trial]]:
    """Score each trial that has multiple clusters by its agreement with those within an octave."""
    confidence = np.array([math.exp(-4 * t.noise_fraction) * (t.n_clusters > 1) for t in trials])
    agreement = np.eye(len(trials))
    for i, j in itertools.combinations(np.flatnonzero(confidence), 2):
        if j - i <= _GRIDS_PER_OCTAVE:
            low, high = sorted([trials[i].n_clusters, trials[j].n_clusters])
            distance = compute_label_distance(trials[i].labels, trials[j].labels, weights)
            agreement[i, j] = agreement[j, i] = math.exp(-distance / 0.15) * math.sqrt(low / high)
    # Of two stable clusterings, such as distant groups and their subclusters, prefer the finer.
    entropy_factor = np.array([compute_entropy(t.labels, weights) + 0.01 for t in trials]) ** 0.1
    scores = np.round(confidence * (agreement @ confidence) * entropy_factor, 9)
    return [(scores[i], trials[i]) for i in np.flatnonzero(confidence)]
