"""The choice of an embedding for signals whose shape may be hidden by baseline drift."""

import numpy as np

from .._auto import AutoDPC
from ._batches import BatchRunner
from ._collection import SignalCollection
from ._embedding import EmbeddingFit, fit_embedding
from ._input import Array
from ._surrogates import MAX_PROCESS_ALIGNMENT, select_points

_MIN_TREND_FRACTION = 0.25
_DRIFT_FREE_SHARES = {"spectrum": 0.5, "differences": 0.5}
#: A trend can also define a class. So the drift-free clusters need this score, and this margin
#: times the fraction of the variance that is not trend.
_MIN_SCORE = 0.8
_MIN_SCORE_MARGIN = 0.25
_SAMPLE_SIZE = 1024


def fit_automatic_embedding(runner: BatchRunner, signals: SignalCollection) -> EmbeddingFit:
    """Fit the default embedding, or one that ignores drift if its clusters are clearer."""
    fit = fit_embedding(runner, signals, None)
    if fit.trend_fraction < _MIN_TREND_FRACTION or fit.alignment > MAX_PROCESS_ALIGNMENT:
        return fit
    margin = _MIN_SCORE_MARGIN * (1 - fit.trend_fraction)
    min_score = max(_score_clusters(runner, fit.points) + margin, _MIN_SCORE)
    if min_score > 1:
        return fit
    drift_free_fit = fit_embedding(runner, signals, dict(_DRIFT_FREE_SHARES))
    return drift_free_fit if _score_clusters(runner, drift_free_fit.points) >= min_score else fit


def _score_clusters(runner: BatchRunner, points: Array) -> float:
    """Return the mean cluster score of a sample of `points`, or 0 if it is one cluster."""
    model = AutoDPC(n_jobs=runner.n_threads).fit(points[select_points(points, _SAMPLE_SIZE)])
    return float(np.mean(model.cluster_scores_[model.labels_])) if model.n_clusters_ > 1 else 0.0
