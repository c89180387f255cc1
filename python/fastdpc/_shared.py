"""The shared-neighbour methods: SNN-DPC, SKM-DPC and IDPC."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._index import INVALID_INDEX, PointIndices
from ._peaks.centers import CenterRule
from ._peaks.decision_graph import DecisionGraph
from ._peaks.published import PublishedClusterer
from ._utils.arrays import Floats
from ._utils.memory import check_memory
from ._utils.pickle_migration import State
from ._utils.validation import check_integer, check_number

Model = TypeVar("Model", bound="_SharedNeighborClusterer")

#: The total over the graph, the neighbour lists, the reverse lists and the shared counts.
_BYTES_PER_NEIGHBOR = 32
_DEFAULT_AMPLIFICATION = 3


class _SharedNeighborClusterer(PublishedClusterer):
    n_neighbors: int | None
    _method: ClassVar[str]
    _default_n_neighbors: ClassVar[int]
    #: Whether K counts the row itself.
    _includes_self: ClassVar[bool] = True

    def fit(
        self: Model, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Model:
        """Cluster the rows of X. A row of weight w counts as w duplicates; y is ignored."""
        list_size = self._default_n_neighbors if self.n_neighbors is None else self.n_neighbors
        list_size = check_integer("n_neighbors", list_size, minimum=1 + self._includes_self)
        options = self._check_method_options()
        rule = self._create_center_rule(n_clusters=self.n_clusters)
        runtime = self._create_runtime()
        index = self._start_fit(runtime, X, sample_weight)
        # The papers count duplicate rows. The default K does not, or a heavy row would fill a list.
        count_duplicates = self._has_paper_parameters() or rule.ranks_by_gamma
        weights = index.get_weights() if count_duplicates else None
        max_size = index.n_points if weights is None else int(np.ceil(weights).sum())
        list_size = min(list_size, max_size)
        check_memory(f"n_neighbors={list_size}", _BYTES_PER_NEIGHBOR * list_size * index.n_points)
        # The keyword arguments of `_core.SharedNeighbors`, which are also the stored form.
        self._settings = {
            "size": list_size,
            "unit": self._compute_distance_unit(runtime),
            "method": self._method,
            "count_duplicates": count_duplicates,
            **options,
        }
        self._set_search_count(max(list_size - self._includes_self, 1), rule)
        if rule.uses_hierarchy:
            self._cache_hierarchy_graph(runtime)
        arrays = self._get_shared_neighbors(runtime).compute_decision_graph(runtime)
        self._apply_center_rule(runtime, DecisionGraph(index, *arrays), rule)
        return self

    def _has_paper_parameters(self) -> bool:
        return self.n_neighbors is not None

    def _score_points(self, density: Floats, hierarchy_density: Floats) -> Floats:
        """The method's density alone can peak at a cluster's edge, as SKM's and IDPC's are flat."""
        return density if self._ranks_by_gamma() else density * hierarchy_density

    def _check_method_options(self) -> dict[str, Any]:
        return {}

    def _compute_distance_unit(self, runtime: _core.Runtime) -> float:
        """Return the unit that makes the distances in an exponent independent of the scale of X."""
        return self._index.compute_max_range(runtime)

    def _get_shared_neighbors(self, runtime: _core.Runtime) -> _core.SharedNeighbors:
        def build_lists() -> _core.SharedNeighbors:
            graph = self._get_graph(runtime, self._search_count)
            # The lists replace the graph, unless the hierarchy reads it too.
            if self._search_count != self._choose_hierarchy_neighbor_count():
                self._index.evict_graph(self._search_count)
            return _core.SharedNeighbors(runtime, self._index.core, graph.core, **self._settings)

        return self._index.get_or_compute("shared_neighbors", build_lists)

    def _compute_partition(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, rule: CenterRule
    ) -> tuple[PointIndices, PointIndices]:
        if rule.ranks_by_gamma or not rule.uses_hierarchy:
            return super()._compute_partition(runtime, decision_graph, rule)
        centers = rule.select_centers(runtime, decision_graph)
        cut_labels = self._cut_hierarchy(runtime, rule.n_clusters)[1]
        # The lists of a cluster of fewer than K points, or of scattered outliers, reach into
        # another cluster and would spread its label there. It keeps the hierarchy's labels.
        size, own_labels = self._settings["size"], cut_labels[centers]
        neighbors = self._index.find_knn_of_points(runtime, centers, size)[1]
        own_counts = (cut_labels[neighbors] == own_labels[:, None]).sum(axis=1)
        is_large = (np.bincount(cut_labels)[own_labels] >= size) & (2 * own_counts >= size - 1)
        if is_large.all():
            labels = self._assign_labels(runtime, decision_graph, centers)
        else:
            labels = np.argsort(cut_labels[centers]).astype(np.uint32)[cut_labels]
            if is_large.any():
                assigned = self._assign_labels(runtime, decision_graph, centers[is_large])
                is_assigned = is_large[labels] & (assigned != INVALID_INDEX)
                labels[is_assigned] = np.flatnonzero(is_large)[assigned[is_assigned]]
        return centers, labels

    def _assign_labels(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, centers: PointIndices
    ) -> PointIndices:
        shared_neighbors = self._get_shared_neighbors(runtime)
        return shared_neighbors.assign_labels(runtime, decision_graph.parent, centers)

    def _migrate_state(self, state: State, version: int) -> State:
        """Version 0 always counted duplicates, and searched only the neighbours of the lists."""
        if "_settings" in state:
            state["_settings"] = {**state["_settings"], "count_duplicates": True}
            state["_search_count"] = max(state["_settings"]["size"] - self._includes_self, 1)
        return super()._migrate_state(state, version)


class SNNDPC(_SharedNeighborClusterer):
    """Density peaks by shared nearest neighbours, in near-linear time.

    Parameters
    ----------
    n_clusters : int, "slope" or None, default=None
        As in :class:`DPC`.
    center_rule : {"auto", "hierarchy", "gamma"}, default="auto"
        As in :class:`DPC`. "auto" is "gamma" if `n_neighbors` is set.
    n_neighbors : int, optional
        The paper's K, which counts the row itself. The default is 12 distinct rows.
    metric, period, approximate, n_jobs, verbose
        As in :class:`DPC`.

    Attributes
    ----------
    labels_, n_clusters_, center_indices_, density_, delta_, parent_
        As in :class:`DPC`, but δ is a distance times the two rows' sums of neighbour distances.

    References
    ----------
    Liu, Wang and Yu (2018), shared-nearest-neighbour-based density peaks.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import SNNDPC
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0]], random_state=0)
    >>> SNNDPC(n_clusters=2).fit(X).labels_.sum().item()
    150
    """

    _method = "snn"
    _default_n_neighbors = 12

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        center_rule: str = "auto",
        n_neighbors: int | None = None,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        approximate: bool | str = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.center_rule = center_rule
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.period = period
        self.approximate = approximate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _compute_distance_unit(self, runtime: _core.Runtime) -> float:
        """Return 1, unless δ, a product of two distances, could overflow or underflow."""
        max_range = super()._compute_distance_unit(runtime)
        return 1.0 if 1e-100 < max_range < 1e100 else max_range


class SKMDPC(_SharedNeighborClusterer):
    """Density peaks by shared K-nearest neighbours and multiple assignment, in near-linear time.

    Distances are measured in units of the maximum feature range.

    Parameters
    ----------
    n_clusters : int, "slope" or None, default=None
        As in :class:`DPC`.
    center_rule : {"auto", "hierarchy", "gamma"}, default="auto"
        As in :class:`DPC`. "auto" is "gamma" if `n_neighbors` is set or `amplification` is not 3.
    n_neighbors : int, optional
        The paper's K, which counts the row itself. The default is 25 distinct rows.
    amplification : float, default=3
        The exponent of the summed similarity. The paper advises 2 to 5.
    metric, period, approximate, n_jobs, verbose
        As in :class:`DPC`.

    Attributes
    ----------
    labels_, n_clusters_, center_indices_, density_, delta_, parent_
        As in :class:`SNNDPC`.

    References
    ----------
    Zhang Xinyuan and Yun Weiguo, density peaks with shared K-nearest neighbours and multiple
    assignment.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import SKMDPC
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0]], random_state=0)
    >>> SKMDPC(n_clusters=2).fit(X).labels_.sum().item()
    150
    """

    _method = "skm"
    _default_n_neighbors = 25

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        center_rule: str = "auto",
        n_neighbors: int | None = None,
        amplification: float = _DEFAULT_AMPLIFICATION,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        approximate: bool | str = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.center_rule = center_rule
        self.n_neighbors = n_neighbors
        self.amplification = amplification
        self.metric = metric
        self.period = period
        self.approximate = approximate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_method_options(self) -> dict[str, Any]:
        exponent = check_number("amplification", self.amplification, high=20, closed="right")
        return {"amplification": exponent}

    def _has_paper_parameters(self) -> bool:
        return super()._has_paper_parameters() or self.amplification != _DEFAULT_AMPLIFICATION


class IDPC(_SharedNeighborClusterer):
    """Density peaks with a weighted neighbour density and growth by similarity.

    Parameters
    ----------
    n_clusters : int, "slope" or None, default=None
        As in :class:`DPC`.
    center_rule : {"auto", "hierarchy", "gamma"}, default="auto"
        As in :class:`DPC`. "auto" is "gamma" if `n_neighbors` is set.
    n_neighbors : int, optional
        The paper's K, which does not count the row itself. The default is 20 distinct rows.
    metric, period, approximate, n_jobs, verbose
        As in :class:`DPC`.

    Attributes
    ----------
    labels_, n_clusters_, center_indices_, density_, delta_, parent_
        As in :class:`DPC`.

    References
    ----------
    Shi, Song and Zhang (2024), doi 10.19734/j.issn.1001-3695.2023.06.0241.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import IDPC
    >>> X, _ = make_blobs(300, centers=[[0, 0], [12, 0]], random_state=0)
    >>> IDPC(n_clusters=2).fit(X).labels_.sum().item()
    150
    """

    _method = "idpc"
    _default_n_neighbors = 20
    _includes_self = False

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        center_rule: str = "auto",
        n_neighbors: int | None = None,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        approximate: bool | str = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.center_rule = center_rule
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.period = period
        self.approximate = approximate
        self.n_jobs = n_jobs
        self.verbose = verbose
