"""Base classes of the density-peaks estimators: fitted state, pickling, `predict` and `recut`."""

import copy
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._index.build import build_index, check_input
from .._index.metric import accepts_sparse
from .._utils.arrays import Floats, Integers
from .._utils.dask import map_dask_chunks
from .._utils.pickle_migration import State, VersionedState
from .._utils.runtime import create_runtime
from .._utils.validation import check_number
from .centers import CenterRule
from .decision_graph import DecisionGraph

Indexed = TypeVar("Indexed", bound="IndexedClusterer")
Model = TypeVar("Model", bound="DecisionGraphClusterer")


class InMemoryAttribute:
    """Declares private state that a fit of a Dask collection lacks, and explains its absence."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        model._check_in_memory()
        raise AttributeError(f"{type(model).__name__} has no attribute {self._name!r}.")


class IndexedClusterer(VersionedState, ClusterMixin, BaseEstimator):
    """A clusterer that stores its rows in a neighbour index, and predicts by the nearest row.

    Public arrays are outputs only: every result is computed from the private state. Those that
    are cached properties are computed on first access, and are not pickled or passed to a recut.
    """

    metric: str
    period: ArrayLike | None
    approximate: bool | str = False
    n_jobs: int | None
    verbose: bool
    #: The attributes that exist only after a successful fit or cut.
    _result_names: ClassVar[tuple[str, ...]] = (
        "labels_",
        "_point_labels",
        "_decision_graph",
        "_distributed_fit",
    )
    #: The `DistributedFit` of a Dask collection, which replaces the three attributes below.
    _distributed_fit: Any = None
    _index: NeighborIndex = cast(Any, InMemoryAttribute())
    _decision_graph: DecisionGraph = cast(Any, InMemoryAttribute())
    _point_labels: PointIndices = cast(Any, InMemoryAttribute())

    def predict(self, X: ArrayLike, max_distance: float | None = None) -> Integers:
        """Return the label of each row's nearest training row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        max_distance : float, optional
            Rows farther than this from every training row get −1.
        """
        if self._distributed_fit:
            return self._distributed_fit.predict(self, X, max_distance)
        return self._predict_rows(X, max_distance)

    @map_dask_chunks
    def _predict_rows(self, X: ArrayLike, max_distance: float | None) -> Integers:
        queries = self._check_queries(X)
        if max_distance is not None:
            check_number("max_distance", max_distance, closed="both")
        distances, points = self._index.find_nearest(self._create_runtime(), queries)
        is_valid = points != INVALID_INDEX
        if max_distance is not None:
            is_valid &= distances <= max_distance
        return np.where(is_valid, self._label_queries(distances, points * is_valid), -1)

    def _label_queries(self, distances: Floats, nearest_points: PointIndices) -> Integers:
        return self._point_labels.view(np.int32)[nearest_points].astype(np.int64)

    @cached_property
    def density_(self) -> Floats:
        return self._row_decision_graph[0]

    @cached_property
    def delta_(self) -> Floats:
        return self._row_decision_graph[1]

    @cached_property
    def parent_(self) -> Integers:
        return self._row_decision_graph[2]

    @cached_property
    def _row_decision_graph(self) -> tuple[Floats, Floats, Integers]:
        check_is_fitted(self)
        if self._distributed_fit:
            return self._distributed_fit.expand_decision_graph()
        return self._decision_graph.to_rows(create_runtime(self.n_jobs))

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.pairwise = inputs.positive_only = self.metric == "precomputed"
        inputs.sparse = accepts_sparse(self.metric, self.period)
        return tags

    def _create_runtime(self) -> _core.Runtime:
        return create_runtime(self.n_jobs, self.verbose)

    def _check_in_memory(self) -> None:
        check_is_fitted(self)
        if self._distributed_fit:
            raise AttributeError(
                f"This result requires all rows in one process, but the {type(self).__name__} was "
                "fitted to a Dask collection. Fit X.compute() if the rows fit in memory."
            )

    def _check_queries(self, X: ArrayLike) -> Any:
        """Validate X against the fit, and return it in the coordinates of the index."""
        check_is_fitted(self)
        metric = self._index.metric
        return metric.embed(check_input(X, metric.name, self, reset=False))

    def _start_fit(
        self, runtime: _core.Runtime, X: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> NeighborIndex:
        """Validate and index X. The model is unfitted until `_set_label_attributes` is called."""
        self._clear_results()
        self._index = build_index(
            runtime, X, self.metric, self.period, sample_weight, self.approximate, estimator=self
        )
        self.approximate_ = False
        return self._index

    def _set_label_attributes(
        self,
        runtime: _core.Runtime,
        decision_graph: DecisionGraph,
        centers: PointIndices,
        labels: PointIndices,
    ) -> None:
        self.center_indices_ = self._index.get_representative_rows(centers)
        self.n_clusters_ = len(centers)
        # Not an assignment: an unpickled index does not record the searches of the fit.
        self.approximate_ |= self._index.has_approximated
        self.labels_ = self._index.expand_labels(runtime, labels)
        self._decision_graph, self._point_labels = decision_graph, labels

    def _set_distributed_fit(self, fit: Any) -> None:
        self.center_indices_, self.approximate_ = fit.get_center_rows(), fit.stages.is_approximate
        self.n_clusters_ = len(self.center_indices_)
        self._distributed_fit, self.labels_ = fit, fit.expand_labels()

    def _is_cached(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)

    def _clear_results(self) -> None:
        for name in list(vars(self)):
            if name in self._result_names or self._is_cached(name):
                delattr(self, name)

    def _copy_for_recut(self: Indexed) -> Indexed:
        """Return a copy without results that shares the index, but no public fitted array."""
        check_is_fitted(self)
        model = copy.copy(self)
        model._clear_results()
        public_state = {name: value for name, value in vars(model).items() if name.endswith("_")}
        model.__dict__.update(copy.deepcopy(public_state))
        return model

    def _export_state(self) -> State:
        """Convert arrays from points to rows, so that the index's point order is not stored."""
        if self._distributed_fit:
            raise TypeError(
                f"This {type(self).__name__} was fitted to a Dask collection, and its rows are on "
                "the workers, so it cannot be pickled. Store labels_ with Dask instead."
            )
        state = {name: value for name, value in vars(self).items() if not self._is_cached(name)}
        if "_decision_graph" in state:
            state["_decision_graph"] = self._decision_graph.to_rows(create_runtime())
            state["_row_labels"] = state.pop("_point_labels")[self._index.get_row_to_point()]
        return state

    def _import_state(self, state: State) -> None:
        if "_decision_graph" in state:
            index = state["_index"]
            state["_decision_graph"] = DecisionGraph.from_rows(index, *state["_decision_graph"])
            state["_point_labels"] = state.pop("_row_labels")[index.get_representative_rows()]
        super()._import_state(state)

    def _migrate_state(self, state: State, version: int) -> State:
        """Version 0 stored only the public arrays, and two caches."""
        names = "density_", "delta_", "parent_", "_halo", "_outlier_scores"
        density, delta, parent, *_ = (state.pop(name, None) for name in names)
        if "labels_" in state:
            state["_decision_graph"] = density, delta, parent
            state["_row_labels"] = state["labels_"].astype(np.uint32)
        return state


class DecisionGraphClusterer(IndexedClusterer):
    """A clusterer that selects centres by density and δ. Subclasses override single stages."""

    n_clusters: int | str | None

    def recut(
        self: Model,
        n_clusters: int | str | None = None,
        *,
        min_density: float | None = None,
        min_delta: float | None = None,
        centers: ArrayLike | None = None,
    ) -> Model:
        """Return a new fitted model with other centres, without recomputing the density or δ.

        Parameters
        ----------
        n_clusters : int or "slope", optional
            Select this many rows of highest γ. "slope" chooses the number by the slope rule.
        min_density, min_delta : float, optional
            Select every row above these thresholds.
        centers : array-like of int, optional
            Select these rows.

        With no argument, the number of clusters is chosen automatically.
        """
        options = {
            "n_clusters": n_clusters,
            "min_density": min_density,
            "min_delta": min_delta,
            "centers": centers,
        }
        model = self._copy_for_recut()
        model.set_params(**{name: options[name] for name in options.keys() & self.get_params()})
        rule = self._create_center_rule(**options)
        if fit := self._distributed_fit:
            model._set_distributed_fit(fit.stages.apply_center_rule(fit.decision_graph, rule))
        else:
            model._apply_center_rule(self._create_runtime(), self._decision_graph, rule)
        return model

    def _create_center_rule(self, **options: Any) -> CenterRule:
        return CenterRule(**options)

    def _apply_center_rule(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, rule: CenterRule
    ) -> None:
        centers, labels = self._compute_partition(runtime, decision_graph, rule)
        labels = self._index.clear_unconnected_labels(labels, centers)
        self._set_label_attributes(runtime, decision_graph, centers, labels)

    def _compute_partition(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, rule: CenterRule
    ) -> tuple[PointIndices, PointIndices]:
        """Return the centres and the label of each point."""
        centers = rule.select_centers(runtime, decision_graph)
        return centers, self._assign_labels(runtime, decision_graph, centers)

    def _assign_labels(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, centers: PointIndices
    ) -> PointIndices:
        return decision_graph.assign_labels(runtime, centers)
