"""The base class of the signal clusterers, which embed signals as points and cluster the points."""

import copy
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.arrays import Integers
from .._utils.blas import limit_blas_threads
from .._utils.dask import map_dask_chunks
from .._utils.memory import allocate_blas_buffers
from .._utils.pickle_migration import State
from .._utils.validation import check_integer
from ._input import Array, Shape, SignalEstimator, check_recordings

Model = TypeVar("Model", bound="SignalClusterer")
Signals = TypeVar("Signals")


class Projection(NamedTuple):
    """An affine map from features to points."""

    origin: Array
    matrix: Array

    def __call__(self, features: Array) -> Array:
        # Unlike BLAS, einsum rounds a row identically at every row index.
        return np.einsum("ij,jk->ik", np.subtract(features, self.origin, order="C"), self.matrix)


class SignalClusterer(ClusterMixin, SignalEstimator, Generic[Signals]):
    """A subclass supplies the embedding and the estimator that clusters it."""

    n_clusters: int | str | None

    def fit(self: Model, X: ArrayLike, y: object = None) -> Model:
        """Cluster signals. ``y`` is ignored.

        Parameters
        ----------
        X : array-like of shape (n_signals, n_samples) or (n_signals, n_channels, n_samples)
            Or MNE ``Epochs``, or an aeon collection.
        """
        self.__dict__.pop("labels_", None)
        signals = self._check_input(X, None)
        # The clusterer also checks n_clusters, but only after the embedding has been computed.
        is_count = not isinstance(self.n_clusters, str | None)
        if is_count and check_integer("n_clusters", self.n_clusters) > len(signals):
            raise ValueError(f"n_clusters={self.n_clusters} exceeds the {len(signals)} signal(s).")
        allocate_blas_buffers()
        self._signal_shape = signals.shape[1:]
        clusterer = self._create_clusterer()
        # On a busy machine, threads make the many small factorisations up to 20 times slower.
        with limit_blas_threads():
            self.embedding_ = self._fit_embedding(signals)
            # Public arrays share no memory with the clusterer, so editing them cannot affect it.
            clusterer.fit(self.embedding_.copy())
            self.clusterer_ = clusterer = self._adjust_cut(clusterer, signals)
        self.n_clusters_ = clusterer.n_clusters_
        self.center_indices_ = clusterer.center_indices_.copy()
        self.labels_ = clusterer.labels_.copy()
        return self

    @map_dask_chunks
    def predict(self, X: ArrayLike, max_distance: float | None = None) -> Integers:
        """Return the label of each signal's nearest training signal in the embedding.

        Parameters
        ----------
        X : array-like
            Signals with the channel count seen in ``fit``, and with its length unless the lengths
            differed there. Dask input is mapped lazily.
        max_distance : float, optional
            Signals farther than this from every training signal get the label −1.
        """
        points = self.embed(X)
        return self.clusterer_.predict(points, max_distance)

    @map_dask_chunks
    def embed(self, X: ArrayLike) -> Array:
        """Map signals to points in the space of ``embedding_``."""
        check_is_fitted(self)
        allocate_blas_buffers()
        return self._embed_signals(self._check_input(X, self._signal_shape))

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def _migrate_state(self, state: State, version: int) -> State:
        # In version 0, these arrays shared memory with the nested estimators.
        shared_names = state.keys() & {"labels_", "center_indices_", "embedding_", "band_"}
        return state | {name: copy.copy(state[name]) for name in shared_names}

    def _check_input(self, X: ArrayLike, fitted_shape: Shape | None) -> Any:
        return check_recordings(X, self, fitted_shape)

    def _adjust_cut(self, clusterer: Any, signals: Signals) -> Any:
        return clusterer

    def _create_clusterer(self) -> Any:
        raise NotImplementedError

    def _fit_embedding(self, signals: Signals) -> Array:
        raise NotImplementedError

    def _embed_signals(self, signals: Signals) -> Array:
        raise NotImplementedError
