"""Exact density-peaks clustering."""

from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._index import NeighborIndex
from ._peaks.centers import CenterRule
from ._peaks.classic import ClassicClusterer
from ._peaks.cutoff import CUTOFF_KERNELS, compute_density, find_cutoff, is_gaussian_subquadratic
from ._peaks.decision_graph import DecisionGraph
from ._utils.dask import is_dask
from ._utils.validation import check_choice, check_integer, check_number

_DEFAULT_NEIGHBORS = 20


class DPC(ClassicClusterer):
    """Density-peaks clustering, exact and in linear memory.

    A centre is a row that is dense and far from any denser row. Every other row takes the label of
    its nearest denser row.

    Parameters
    ----------
    n_clusters : int, "slope" or None, default=None
        The number of centres. None selects one in each cluster of :class:`AutoDPC`, which may find
        only one. "slope" selects them by the published slope rule.
    center_rule : {"auto", "hierarchy", "gamma"}, default="auto"
        How an integer `n_clusters` selects the centres. "hierarchy" selects one in each cluster of
        ``AutoDPC(n_clusters)``. "gamma" selects the rows of highest γ = density × δ, as published.
        "auto" is "gamma" if `density`, `cutoff`, `cutoff_percent` or `n_neighbors` is set.
    density : {"auto", "gaussian", "cutoff", "knn"}, default="auto"
        "auto" is "gaussian", or "knn" where no cutoff is set and the Gaussian sum would take
        quadratic time.
    cutoff : float, optional
        The distance that sets the scale of the "gaussian" and "cutoff" densities.
    cutoff_percent : float, optional
        Sets the cutoff to this percentile of the distances between rows. The default is 2, lowered
        on large data so that a row has about 50 distinct neighbours.
    n_neighbors : int, optional
        The neighbour count of the "knn" density. The default is 20 distinct rows.
    min_density, min_delta : float, optional
        Instead of `n_clusters`, select every row above these thresholds as a centre.
    centers : array-like of int, optional
        Instead of `n_clusters`, select these rows.
    slope_window : int, default=40
        The slope rule looks at this many rows of highest γ.
    metric : str, default="euclidean"
        Or "manhattan", "cosine", "haversine" (latitude and longitude in radians) or "precomputed".
    period : float or sequence, optional
        The period of each periodic feature, such as an angle, and None for the other features.
    approximate : bool or "auto", default=False
        Whether nearest neighbours among many features may be approximate. "auto" allows it
        where exact search would be slow.
    n_jobs : int, optional
        The number of threads; by default all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Clusters are numbered from 0 in descending γ of their centres.
    n_clusters_ : int
    center_indices_ : ndarray of shape (n_clusters_,)
    density_, delta_, parent_ : ndarray of shape (n_rows,)
        Each row's density, the distance to its nearest denser row, and that row or −1.
    halo_ : ndarray of bool
        The rows that are less dense than their cluster's border.
    approximate_ : bool
        Whether nearest neighbours, where the method uses them, were approximate.
    density_kind_ : str
        The density that was used.
    cutoff_ : float or None
    n_neighbors_ : int or None
        The cutoff or the neighbour count, whichever that density has.

    References
    ----------
    Rodriguez and Laio (2014), Clustering by fast search and find of density peaks, Science 344.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import DPC
    >>> X, _ = make_blobs(3000, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> model = DPC().fit(X)
    >>> model.n_clusters_, model.recut(n_clusters=2).n_clusters_
    (3, 2)
    """

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        center_rule: str = "auto",
        density: str = "auto",
        cutoff: float | None = None,
        cutoff_percent: float | None = None,
        n_neighbors: int | None = None,
        min_density: float | None = None,
        min_delta: float | None = None,
        centers: ArrayLike | None = None,
        slope_window: int = 40,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        approximate: bool | str = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.center_rule = center_rule
        self.density = density
        self.cutoff = cutoff
        self.cutoff_percent = cutoff_percent
        self.n_neighbors = n_neighbors
        self.min_density = min_density
        self.min_delta = min_delta
        self.centers = centers
        self.slope_window = slope_window
        self.metric = metric
        self.period = period
        self.approximate = approximate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> "DPC":
        """Cluster the rows of X. A row of weight w counts as w duplicates; y is ignored.

        X may be a Dask collection. The attributes with one value per row are then lazy.
        """
        self._check_density_parameters()
        rule = self._create_center_rule(
            n_clusters=self.n_clusters,
            min_density=self.min_density,
            min_delta=self.min_delta,
            centers=self.centers,
        )
        if is_dask(X):
            from ._distributed.fit import start_stages

            with start_stages(self, X, sample_weight) as stages:
                graph = stages.build_classic_graph(self, rule)
                self._set_distributed_fit(stages.apply_center_rule(graph, rule))
            return self
        runtime = self._create_runtime()
        index = self._start_fit(runtime, X, sample_weight)
        self._apply_center_rule(runtime, self._build_decision_graph(runtime, index, rule), rule)
        return self

    def _check_density_parameters(self) -> None:
        check_choice("density", self.density, ("auto", *CUTOFF_KERNELS, "knn"))
        if self.cutoff is not None:
            check_number("cutoff", self.cutoff)
        if self.cutoff_percent is not None:
            check_number("cutoff_percent", self.cutoff_percent, high=100, closed="right")
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors)
        if self.cutoff is not None and self.cutoff_percent is not None:
            raise ValueError(
                f"Set cutoff={self.cutoff} or cutoff_percent={self.cutoff_percent}, not both."
            )

    def _has_default_density(self) -> bool:
        return self.density == "auto" and self.cutoff is None and self.cutoff_percent is None

    def _has_paper_parameters(self) -> bool:
        return not self._has_default_density() or self.n_neighbors is not None

    def _build_decision_graph(
        self, runtime: _core.Runtime, index: NeighborIndex, rule: CenterRule
    ) -> DecisionGraph:
        self.density_kind_, self.cutoff_ = self._choose_density(runtime, index, index.n_points)
        if self.cutoff_ is not None:
            self.n_neighbors_ = graph = None
            self._set_search_count(0, rule)
            if rule.uses_hierarchy and not self.approximate:
                graph = self._get_graph(runtime, self._search_count)
            density = compute_density(runtime, index, self.density_kind_, self.cutoff_)
        else:
            self.n_neighbors_ = self._choose_neighbor_count(index.get_max_neighbor_count())
            self._set_search_count(self.n_neighbors_, rule)
            graph = self._get_graph(runtime, self.n_neighbors_)
            density = graph.compute_knn_density(runtime, self.n_neighbors)
        return DecisionGraph.from_density(runtime, index, density, graph)

    def _choose_neighbor_count(self, max_count: int) -> int:
        return int(self.n_neighbors or min(_DEFAULT_NEIGHBORS, max(max_count, 1)))

    def _choose_density(
        self, runtime: _core.Runtime, index: NeighborIndex, point_count: int
    ) -> tuple[str, float | None]:
        """Return the kind of density and its cutoff, which is None for "knn".

        `index` holds `point_count` points, or a sample of them.
        """
        is_sparse_graph = max(index.get_max_neighbor_count(), 1) < index.n_rows - 1
        if self.density == "knn" or (self._has_default_density() and is_sparse_graph):
            return "knn", None
        index.metric.check_distance_unit("cutoff", self.cutoff or 0)
        cutoff = float(self.cutoff or find_cutoff(runtime, index, self.cutoff_percent, point_count))
        if self._has_default_density() and not is_gaussian_subquadratic(
            runtime, index, cutoff, point_count
        ):
            return "knn", None
        return "gaussian" if self.density == "auto" else self.density, cutoff

    def _create_center_rule(self, **options: Any) -> CenterRule:
        # An explicit density or cutoff selects the published method, without the outlier test.
        is_default = self._has_default_density()
        return super()._create_center_rule(
            **options, slope_window=self.slope_window, skip_outlier_groups=is_default
        )
