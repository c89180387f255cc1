"""Density-peaks clustering without tuning parameters."""

from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._index import INVALID_INDEX, PointIndices
from ._peaks import legacy_membership
from ._peaks.base import IndexedClusterer, InMemoryAttribute
from ._peaks.build import build_hierarchy
from ._peaks.centers import check_cluster_count
from ._peaks.denoised_hierarchy import DenoisedHierarchy, has_background_cluster
from ._peaks.hierarchy import PeakHierarchy
from ._peaks.hierarchy_cut import HierarchyCut, InMemoryCut
from ._peaks.layers import Layer, compute_cluster_scores, select_layers
from ._peaks.legacy_hierarchy import LegacyHierarchy, migrate_hierarchy
from ._peaks.membership import Membership, compute_membership
from ._peaks.noise import Noise, compute_outlier_scores, get_noise
from ._peaks.radius import limit_radius
from ._utils.arrays import Floats, Integers, Mask
from ._utils.dask import is_dask
from ._utils.pickle_migration import State
from ._utils.runtime import create_runtime
from ._utils.validation import check_integer, check_number


class AutoDPC(IndexedClusterer):
    """Density-peaks clustering that finds the scale, the shapes and the number of clusters.

    Each row ascends to a nearby density peak, the peaks are merged into a hierarchy, and the
    hierarchy is cut where valleys and bottlenecks are deeper than sampling noise explains.

    Parameters
    ----------
    n_clusters : int, optional
        The exact number of clusters. By default it is chosen automatically, and may be 1.
    min_cluster_size : float, optional
        The minimum row count, or weight, of a cluster. By default an automatically chosen cluster
        has at least 4 distinct rows, unless they are heavy.
    max_radius : float, optional
        Split clusters until each row of positive weight is within this distance of its centre, in
        the unit of `metric`. It overrides `min_cluster_size`, and excludes `n_clusters`.
    label_noise : bool, default=False
        Give the rows of `halo_` the label −1, and likewise new rows in `predict`.
    metric : str, default="euclidean"
        Or "manhattan", "cosine", "haversine" (latitude and longitude in radians) or "precomputed".
    period : float or sequence, optional
        The period of each periodic feature, such as an angle, and None for the other features.
    approximate : bool or "auto", default="auto"
        Whether nearest neighbours among more than 12 features may be approximate. "auto" allows it
        where exact search would be slow.
    n_jobs : int, optional
        The number of threads; by default all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Clusters are numbered from 0 in descending γ of their centres. Without `label_noise`, every
        row has a cluster.
    n_clusters_ : int
    center_indices_ : ndarray of shape (n_clusters_,)
        The row at each cluster's highest peak.
    cluster_scores_ : ndarray of shape (n_clusters_,)
        Each cluster's expected squared correlation with a true cluster, in [0, 1].
    layers_ : list of Layer
        At most 5 of the best partitions, from coarse to fine, with `labels_` among them. Each has
        ``labels``, ``n_clusters`` and ``score``.
    outlier_scores_ : ndarray of shape (n_rows,)
        Each row's mean neighbour distance, over the geometric mean in its cluster without noise.
    probabilities_ : ndarray of shape (n_rows,)
        The strength of each row's membership: the inverse of its outlier score, and at most 1.
        It is 0 where the label is −1.
    halo_ : ndarray of bool
        The noise: the background, if the data has one, and the outliers of each cluster.
    density_, delta_, parent_ : ndarray of shape (n_rows,)
        Each row's density, the distance to its nearest denser row, and that row or −1. The density
        is the inverse of the mean distance to the neighbours, scaled so that the median is about 1.
    peak_indices_ : ndarray of shape (n_peaks,)
        The rows at the density peaks, which are the leaves of the hierarchy.
    peak_linkage_ : ndarray of shape (n_peaks - 1, 4)
        The hierarchy of peaks as a SciPy linkage matrix. Its last ``n_clusters_ - 1`` merges are
        those between clusters.
    n_neighbors_ : int
        The number of distinct neighbours of each row.
    approximate_ : bool
        Whether those neighbours were approximate.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastdpc import AutoDPC
    >>> X, _ = make_moons(2000, noise=0.06, random_state=0)
    >>> model = AutoDPC().fit(X)
    >>> model.n_clusters_, model.recut(n_clusters=5).n_clusters_
    (2, 5)
    """

    _result_names = (
        *IndexedClusterer._result_names,
        "_hierarchy",
        "_labeled_noise",
        "_predict_cache",
    )
    _hierarchy: PeakHierarchy = cast(Any, InMemoryAttribute())
    #: The noise that has label −1, or None without `label_noise`.
    _labeled_noise: Noise | None
    #: Whether the noise changes the cut, also without `label_noise`.
    _has_background_cluster = False
    #: Not a cached property: scikit-learn forbids `predict_proba` to add an attribute.
    _predict_cache: dict[str, Membership]

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        min_cluster_size: float | None = None,
        max_radius: float | None = None,
        label_noise: bool = False,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        approximate: bool | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_cluster_size = min_cluster_size
        self.max_radius = max_radius
        self.label_noise = label_noise
        self.metric = metric
        self.period = period
        self.approximate = approximate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "AutoDPC":
        """Cluster the rows of X. A row of weight w counts as w duplicates; y is ignored.

        X may be a Dask collection. The attributes with one value per row are then lazy.
        """
        self._check_parameters()
        if is_dask(X):
            from ._distributed.fit import start_stages

            self._check_distributed_parameters()
            with start_stages(self, X, sample_weight) as stages:
                self._cut_distributed_hierarchy(stages)
            return self
        runtime = self._create_runtime()
        index = self._start_fit(runtime, X, sample_weight)
        check_cluster_count(self.n_clusters or 1, index)
        hierarchy = build_hierarchy(runtime, index, is_one_dimensional=self.n_features_in_ == 1)
        self._has_background_cluster = has_background_cluster(runtime, hierarchy)
        self._cut_hierarchy(runtime, hierarchy)
        return self

    def recut(
        self,
        n_clusters: int | None = None,
        *,
        layer: int | None = None,
        min_cluster_size: float | None = None,
        max_radius: float | None = None,
    ) -> "AutoDPC":
        """Return a new fitted model with another cut of the same hierarchy.

        Parameters
        ----------
        n_clusters : int, optional
            By default the number is chosen automatically.
        layer : int, optional
            Instead of a count, an index into `layers_`.
        min_cluster_size : float, optional
            By default that of this model.
        max_radius : float, optional
            By default that of this model, unless `n_clusters` or `layer` sets the count.
        """
        if layer is not None:
            if (n_clusters, min_cluster_size, max_radius) != (None, None, None):
                raise ValueError(
                    "layer cannot be combined with n_clusters or min_cluster_size or max_radius."
                )
            counts = list(self._layer_scores)
            if not -len(counts) <= check_integer("layer", layer, minimum=None) < len(counts):
                raise ValueError(f"layer={layer} is out of range for {len(counts)} layer(s).")
            is_radius_layer = self._max_radius and counts[layer] == self._cluster_count
            n_clusters = None if is_radius_layer else counts[layer]
        model = self._copy_for_recut().set_params(n_clusters=n_clusters)
        if max_radius is not None or n_clusters is not None:
            model.max_radius = max_radius
        if min_cluster_size is not None:
            model.min_cluster_size = min_cluster_size
        model._check_parameters()
        if self._distributed_fit:
            model._check_distributed_parameters()
            model._cut_distributed_hierarchy(self._distributed_fit.stages)
            return model
        check_cluster_count(n_clusters or 1, self._index)
        model._cut_hierarchy(self._create_runtime(), self._hierarchy)
        return model

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each cluster for each row, given that the row is not noise.

        Each row sums to 1, and is highest for the cluster of the nearest training row. The first
        call computes the probabilities of the training rows, and later calls look them up.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_clusters_)
        """
        queries, runtime = self._check_queries(X), self._create_runtime()
        if self._is_legacy:
            knn = self._index.find_knn(runtime, queries, self._hierarchy.neighbor_count + 1)
            return legacy_membership.compute_membership(*knn, self._point_labels)
        points = self._index.find_nearest(runtime, queries)[1]
        is_valid = points != INVALID_INDEX
        probabilities = self._get_membership(runtime).get_rows(points * is_valid)
        probabilities[~is_valid] = 1 / probabilities.shape[1]
        return probabilities

    def to_linkage(self) -> Floats:
        """Return the hierarchy over all rows as a SciPy linkage matrix.

        The rows of one basin merge at height 0. Cutting the matrix into c clusters gives those of
        ``recut(c)``, except for border rows, which `recut` refines.

        Returns
        -------
        ndarray of shape (n_rows - 1, 4)
        """
        self._check_in_memory()
        return self._build_linkage(over_rows=True)

    @property
    def peak_linkage_(self) -> Floats:
        return self._build_linkage(over_rows=False)

    @cached_property
    def layers_(self) -> list[Layer]:
        runtime = create_runtime(self.n_jobs)
        return [
            Layer(self._cut.label_layer(runtime, count, self._min_cluster_weight), count, score)
            for count, score in self._layer_scores.items()
        ]

    @cached_property
    def cluster_scores_(self) -> Floats:
        cut = self._cut
        return compute_cluster_scores(cut.tree, cut.tree_labels, self._min_cluster_weight)

    @cached_property
    def _layer_scores(self) -> dict[int, float]:
        return select_layers(self._cut.tree, self._cluster_count, self._min_cluster_weight)

    @cached_property
    def peak_indices_(self) -> Integers:
        return self._cut.get_peak_rows()

    @cached_property
    def outlier_scores_(self) -> Floats:
        return self._outlier_scores.copy()

    @property
    def probabilities_(self) -> Floats:
        probabilities = 1 / np.maximum(self._outlier_scores, 1)
        return probabilities * ~self._halo if self._labeled_noise else probabilities

    @property
    def halo_(self) -> Mask:
        return self._halo.copy()

    @cached_property
    def _halo(self) -> Mask:
        if self._is_legacy:
            return self._outlier_scores > legacy_membership.HALO_THRESHOLD
        return self._noise.classify_rows(create_runtime(self.n_jobs), self._hierarchy)

    @cached_property
    def _outlier_scores(self) -> Floats:
        if self._is_legacy:
            return legacy_membership.compute_outlier_scores(
                self._decision_graph, self._point_labels
            )
        runtime, is_noise = create_runtime(self.n_jobs), self._noise.is_noise
        scores = compute_outlier_scores(runtime, self._hierarchy, self._point_labels, is_noise)
        return scores[self._index.get_row_to_point()]

    def _get_membership(self, runtime: _core.Runtime) -> Membership:
        if "membership" not in self._predict_cache:
            k = self._hierarchy.neighbor_count
            membership = compute_membership(runtime, self._index, k, self._point_labels)
            self._predict_cache["membership"] = membership
        return self._predict_cache["membership"]

    @cached_property
    def _cut(self) -> HierarchyCut:
        if self._distributed_fit:
            return self._distributed_fit
        hierarchy, noise = self._hierarchy, self._labeled_noise
        tree = self._denoise_hierarchy(create_runtime(self.n_jobs), hierarchy, noise)
        return InMemoryCut(tree, self._center_points, self._point_labels, noise)

    def _denoise_hierarchy(
        self, runtime: _core.Runtime, hierarchy: PeakHierarchy, noise: Noise | None
    ) -> PeakHierarchy:
        if not noise and self._has_background_cluster:
            noise = get_noise(runtime, hierarchy)
        return DenoisedHierarchy.from_noise(runtime, hierarchy, noise) if noise else hierarchy

    @property
    def _cluster_count(self) -> int:
        return len(self._center_rows)

    @property
    def _center_points(self) -> PointIndices:
        return self._index.get_row_to_point()[self._center_rows]

    @property
    def _is_legacy(self) -> bool:
        """Whether the halo and the probabilities are those of format version 0."""
        check_is_fitted(self)
        return isinstance(self._hierarchy, LegacyHierarchy) and self._labeled_noise is None

    @cached_property
    def _noise(self) -> Noise:
        """The noise of `halo_`. With `label_noise` it excludes the centres."""
        if self._labeled_noise is None:
            return get_noise(create_runtime(self.n_jobs), self._hierarchy)
        return self._labeled_noise.exclude_points(self._center_points)

    def _label_queries(self, distances: Floats, nearest_points: PointIndices) -> Integers:
        labels = super()._label_queries(distances, nearest_points)
        if self._labeled_noise:
            labels[self._noise.classify_queries(distances, nearest_points)] = -1
        return labels

    def _check_parameters(self) -> None:
        if self.n_clusters is not None:
            check_integer("n_clusters", self.n_clusters)
        if self.min_cluster_size is not None:
            check_number("min_cluster_size", self.min_cluster_size)
        if self.max_radius is not None:
            check_number("max_radius", self.max_radius)
            if self.n_clusters is not None:
                raise ValueError(
                    f"max_radius={self.max_radius} cannot be combined with "
                    f"n_clusters={self.n_clusters}."
                )
        if not isinstance(self.label_noise, bool | np.bool_):
            raise ValueError(f"label_noise must be True or False, not {self.label_noise!r}.")

    def _check_distributed_parameters(self) -> None:
        if self.label_noise or self.max_radius is not None:
            raise ValueError(
                "label_noise and max_radius do not support a Dask collection. Got "
                f"label_noise={self.label_noise} and max_radius={self.max_radius}."
            )

    def _cut_distributed_hierarchy(self, stages: Any) -> None:
        self._set_distributed_fit(stages.cut_hierarchy(self.n_clusters, self.min_cluster_size))
        self.n_neighbors_ = stages.hierarchy.tree.neighbor_count
        self._min_cluster_weight, self._max_radius = self.min_cluster_size, self.max_radius
        self._labeled_noise, self._center_rows = None, self.center_indices_.copy()

    def _cut_hierarchy(self, runtime: _core.Runtime, hierarchy: PeakHierarchy) -> None:
        noise = get_noise(runtime, hierarchy) if self.label_noise else None
        active = self._denoise_hierarchy(runtime, hierarchy, noise)
        centers, labels = active.cut(runtime, self.n_clusters, self.min_cluster_size)
        if self.max_radius is not None:
            is_exempt = noise.is_noise if noise else np.zeros(len(labels), bool)
            centers, labels = limit_radius(
                runtime,
                active,
                (centers, labels),
                self.min_cluster_size,
                self.max_radius,
                is_exempt,
            )
        self._set_label_attributes(runtime, hierarchy.decision_graph, centers, labels)
        self._hierarchy, self.n_neighbors_ = hierarchy, hierarchy.neighbor_count
        # Recorded so that a later `set_params` does not change the linkage.
        self._min_cluster_weight, self._max_radius = self.min_cluster_size, self.max_radius
        self._labeled_noise, self._center_rows = noise, self.center_indices_.copy()
        self._predict_cache = {}
        if noise:
            self.labels_[self._halo] = -1

    def _build_linkage(self, over_rows: bool) -> Floats:
        tree, runtime = self._cut.tree, self._create_runtime()
        return tree.to_linkage(runtime, self._min_cluster_weight, over_rows=over_rows)

    def _export_state(self) -> State:
        state = super()._export_state()
        if "_hierarchy" in state:
            state["_hierarchy"] = self._hierarchy.to_state()
            del state["_predict_cache"]
            if self._labeled_noise:
                points = self._index.get_row_to_point()
                state["_labeled_noise"] = tuple(values[points] for values in self._labeled_noise)
        return state

    def _import_state(self, state: State) -> None:
        super()._import_state(state)
        if "_hierarchy" in state:
            hierarchy_type = (
                LegacyHierarchy if "is_legacy" in state["_hierarchy"] else PeakHierarchy
            )
            self._hierarchy = hierarchy_type.from_state(self._decision_graph, state["_hierarchy"])
            self._predict_cache = {}
            if state["_labeled_noise"]:
                rows = self._index.get_representative_rows()
                self._labeled_noise = Noise(*(values[rows] for values in state["_labeled_noise"]))

    def _migrate_state(self, state: State, version: int) -> State:
        """Version 0 stored the peaks as point indices, so they are taken from `peak_indices_`."""
        merges, peak_rows = state.pop("_joins", None), state.pop("peak_indices_", None)
        state |= {"max_radius": None, "label_noise": False}
        if "labels_" in state:
            state |= {"_max_radius": None, "_labeled_noise": None}
            state["_center_rows"] = state["center_indices_"].copy()
            state["_hierarchy"] = migrate_hierarchy(merges, state["n_neighbors_"], peak_rows)
        return super()._migrate_state(state, version)
