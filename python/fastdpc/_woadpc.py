"""Density peaks with the cutoff chosen by whale optimisation."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from . import _core
from ._index import NeighborIndex, PointIndices
from ._peaks.centers import CenterRule
from ._peaks.classic import ClassicClusterer
from ._peaks.cutoff import CUTOFF_KERNELS, compute_density, compute_point_quantile
from ._peaks.decision_graph import DecisionGraph
from ._peaks.relief import ReliefScorer, get_relief_graph
from ._utils.arrays import Floats, Integers
from ._utils.runtime import create_runtime
from ._utils.validation import check_choice, check_integer
from .metrics import clustering_accuracy
from .optimize import woa

#: Cutoffs are taken from a geometric grid, so that nearby search agents share a cached score.
_GRID_SIZE = 256
#: The grid spans these quantiles of the distances, lowered so that `_MAX_PAIRS` is not exceeded.
_MIN_FRACTION, _MAX_FRACTION = 0.002, 0.2
_MAX_PAIRS = 2e7


class WOADPC(ClassicClusterer):
    """Classic density peaks, with the cutoff chosen by whale optimisation.

    Parameters
    ----------
    objective : "relief", "accuracy" or callable, default="relief"
        What the search maximises. "relief" is :func:`fastdpc.metrics.relief_score`, and ignores
        ``y``. "accuracy" is the paper's, and needs the true labels as ``y``. A callable is called
        as ``objective(X, labels)``.
    n_clusters : int, "slope" or None, default=None
        As in :class:`DPC`. None finds the count, which may be 1.
    center_rule : {"auto", "hierarchy", "gamma"}, default="auto"
        As in :class:`DPC`, but with "gamma", ``n_clusters=None`` is the paper's slope rule. "auto"
        is "gamma" if `objective` or `density` is not the default.
    density : {"both", "gaussian", "cutoff"}, default="both"
        The densities to search.
    n_whales : int, default=10
    max_iter : int, default=20
        The population size and the iteration count, for each density.
    random_state : int, Generator or None, default=0
    metric, period, n_jobs, verbose
        As in :class:`DPC`.

    Attributes
    ----------
    labels_, n_clusters_, center_indices_, density_, delta_, parent_, halo_, cutoff_, density_kind_
        As in :class:`DPC`, for the best candidate.
    best_score_ : float
    history_ : ndarray
        The best score at the start and after each iteration.
    candidates_ : dict of ndarray
        The "density", "cutoff" and "score" of every evaluated candidate.
    n_iter_ : int

    References
    ----------
    Wang Fuyin, Zhang Desheng and Zhang Xiao, adaptive density peaks with whale optimisation.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import WOADPC
    >>> X, _ = make_blobs(600, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    >>> WOADPC().fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        objective: str | Callable[[Any, Integers], float] = "relief",
        n_clusters: int | str | None = None,
        *,
        center_rule: str = "auto",
        density: str = "both",
        n_whales: int = 10,
        max_iter: int = 20,
        random_state: int | np.random.Generator | None = 0,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.objective = objective
        self.n_clusters = n_clusters
        self.center_rule = center_rule
        self.density = density
        self.n_whales = n_whales
        self.max_iter = max_iter
        self.random_state = random_state
        self.metric = metric
        self.period = period
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> "WOADPC":
        """Search for the cutoff, and cluster the rows of X. Only "accuracy" reads y."""
        if not callable(self.objective):
            check_choice("objective", self.objective, ("relief", "accuracy"))
        if self.objective == "accuracy" and y is None:
            raise ValueError(
                "objective='accuracy' requires y to be passed, but the target y is None."
            )
        check_choice("density", self.density, ("both", *CUTOFF_KERNELS))
        check_integer("n_whales", self.n_whales, minimum=2)
        self.n_iter_ = check_integer("max_iter", self.max_iter)
        rule = self._create_center_rule(n_clusters=self.n_clusters)
        runtime = create_runtime(self.n_jobs)
        index = self._start_fit(runtime, X, sample_weight)
        self._set_search_count(get_relief_graph(runtime, index).k, rule)
        scorer = self._create_scorer(runtime, X, y, sample_weight)
        evaluator = _CandidateEvaluator(
            runtime, index, lambda graph: self._compute_partition(runtime, graph, rule)[1], scorer
        )
        self.history_ = self._search_cutoffs(evaluator, _generate_cutoffs(runtime, index))

        kinds, cutoffs = zip(*evaluator.scores, strict=True)
        scores = np.array(list(evaluator.scores.values()))
        self.candidates_ = {
            "density": np.array(kinds),
            "cutoff": np.array(cutoffs),
            "score": scores,
        }
        best_index = scores.argmax()
        self.density_kind_, self.cutoff_ = kinds[best_index], cutoffs[best_index]
        self.best_score_ = float(scores[best_index])
        decision_graph = evaluator.build_decision_graph(kinds[best_index], cutoffs[best_index])
        self._apply_center_rule(runtime, decision_graph, rule)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.objective == "accuracy"
        return tags

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **fit_params: Any) -> Integers:
        """Fit and return the labels. Unlike `ClusterMixin.fit_predict`, this passes y to `fit`."""
        return self.fit(X, y, **fit_params).labels_

    def _has_paper_parameters(self) -> bool:
        return self.objective != "relief" or self.density != "both"

    def _create_center_rule(self, **options: Any) -> CenterRule:
        if self._ranks_by_gamma() and all(value is None for value in options.values()):
            options = {"n_clusters": "slope"}
        return super()._create_center_rule(**options)

    def _create_scorer(
        self, runtime: _core.Runtime, X: ArrayLike, y: ArrayLike | None, weights: ArrayLike | None
    ) -> Callable[[PointIndices], float]:
        """Return the objective as a function of the points' labels."""
        index, objective = self._index, self.objective
        if callable(objective):
            return lambda labels: objective(X, index.expand_labels(runtime, labels))
        if objective == "relief":
            return ReliefScorer(runtime, index).score_labels
        classes = np.unique(column_or_1d(y), return_inverse=True)[1]
        return lambda labels: clustering_accuracy(
            classes, index.expand_labels(runtime, labels), weights
        )

    def _search_cutoffs(self, evaluator: "_CandidateEvaluator", cutoffs: Floats) -> Floats:
        """Search `cutoffs` for each density, and return the best score after each iteration."""
        rng = np.random.default_rng(self.random_state)
        # The initial positions are evenly spaced, as good cutoffs can lie in narrow intervals.
        initial_positions = (np.arange(self.n_whales)[:, None] + 0.5) * _GRID_SIZE // self.n_whales

        def compute_loss(kind: str, position: Floats) -> float:
            return -evaluator.score_candidate(kind, float(cutoffs[int(position[0])]))

        histories = [
            woa(
                functools.partial(compute_loss, kind),
                [(0, _GRID_SIZE - 1)],
                population=self.n_whales,
                max_iter=self.max_iter,
                x0=initial_positions,
                integrality=[True],
                random_state=rng,
                verbose=self.verbose,
            ).history
            for kind in (CUTOFF_KERNELS if self.density == "both" else [self.density])
        ]
        return -np.min(histories, axis=0)


def _generate_cutoffs(runtime: _core.Runtime, index: NeighborIndex) -> Floats:
    n_points = index.n_points
    # A cutoff beyond the stored edges of a sparse graph requires slow shortest-path searches.
    max_neighbors = min(max(_MAX_PAIRS / n_points, 50), max(index.get_max_neighbor_count(), 1))
    max_fraction = min(_MAX_FRACTION, max_neighbors / n_points)
    low = compute_point_quantile(runtime, index, min(_MIN_FRACTION, max_fraction / 20))
    high = compute_point_quantile(runtime, index, max_fraction)
    return low * (high / low) ** np.linspace(0, 1, _GRID_SIZE)


class _CandidateEvaluator:
    """Runs DPC for pairs of density and cutoff. Scores are cached by pair and by partition."""

    def __init__(
        self,
        runtime: _core.Runtime,
        index: NeighborIndex,
        label_points: Callable[[DecisionGraph], PointIndices],
        scorer: Callable[[PointIndices], float],
    ) -> None:
        self._runtime, self._index, self._graph = runtime, index, get_relief_graph(runtime, index)
        self._label_points, self._scorer = label_points, scorer
        self.scores: dict[tuple[str, float], float] = {}
        self._partition_scores: dict[bytes, float] = {}

    def build_decision_graph(self, kind: str, cutoff: float) -> DecisionGraph:
        density = compute_density(self._runtime, self._index, kind, cutoff)
        return DecisionGraph.from_density(self._runtime, self._index, density, self._graph)

    def score_candidate(self, kind: str, cutoff: float) -> float:
        if (kind, cutoff) not in self.scores:
            labels = self._label_points(self.build_decision_graph(kind, cutoff))
            self.scores[kind, cutoff] = self._score_partition(labels)
        return self.scores[kind, cutoff]

    def _score_partition(self, labels: PointIndices) -> float:
        key = hashlib.blake2b(labels.data).digest()
        if key not in self._partition_scores:
            score = float(self._scorer(labels))
            self._partition_scores[key] = -np.inf if np.isnan(score) else score
        return self._partition_scores[key]
