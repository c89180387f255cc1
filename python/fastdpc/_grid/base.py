"""The base class of the grid estimators. Subclasses define how cells are labelled."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pywt
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._utils.arrays import as_aligned_array
from .._utils.dask import map_dask_chunks
from .._utils.pickle_migration import State, VersionedState
from .._utils.runtime import create_runtime
from .._utils.validation import check_integer, check_number
from .auto_bounds import compute_auto_bins, compute_finest_bins
from .band import MAX_CELLS, Band, GridTooLargeError, Wavelet, check_key_range
from .bins import Bins, Counts, Keys, build_sketch, merge_sketches, unravel_keys
from .grid_search import choose_grid
from .rows import Block, Doubles, RowSource
from .satellites import merge_spurious_satellites
from .transformed_grid import CellLabels, TransformedGrid
from .trials import GridSettings

Self = TypeVar("Self", bound="GridClusterer")

_MAX_BINS = 1 << 24
_MAX_LEVELS = 10
_MAX_LISTED_DENSE_CELLS = 1 << 20


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


class MissingBoundsError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "partial_fit")`` is False."""


class DenseGridError(GridTooLargeError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "transformed_grid_")`` is False."""


class _require_bounds:
    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, model: Any, owner: type | None = None) -> Callable[..., Any]:
        if model is not None and model.bounds is None:
            raise MissingBoundsError("partial_fit needs bounds to define the bins in advance.")
        return self._method.__get__(model, owner)


class GridClusterer(VersionedState, ClusterMixin, BaseEstimator):
    n_bins: int | ArrayLike | str
    wavelet: str | pywt.Wavelet
    levels: int
    significance: float | str
    bounds: ArrayLike | None
    n_jobs: int | None
    verbose: bool
    _initial_bins: Bins
    _counts: Counts

    def _check_cutoff(self) -> float | None:
        """Return the validated ``threshold`` or ``theta``, or None for "auto"."""
        raise NotImplementedError

    def _label_cells(
        self, grid: TransformedGrid, settings: GridSettings, cutoff: float | None
    ) -> CellLabels:
        raise NotImplementedError

    def _label_sample(self, points: Doubles, weights: Doubles) -> CellLabels:
        """Cluster a small sample without a grid, as the reference for an unstable grid search."""
        raise NotImplementedError

    def fit(
        self: Self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            May be memory-mapped, or a Dask array or frame; ``labels_`` is then a lazy Dask array.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight w is equivalent to w duplicate rows.

        Returns
        -------
        self
        """
        return self._fit_atomically(X, sample_weight, is_partial=False)

    @_require_bounds
    def partial_fit(
        self: Self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows to the counts and cluster again. Requires ``bounds``.

        The result equals that of ``fit`` on all batches. ``labels_`` contains the labels of this
        batch; the labels of earlier batches may have changed, and ``predict`` returns them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        return self._fit_atomically(X, sample_weight, is_partial=True)

    @map_dask_chunks
    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return the label of each row's cell.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 in a noise cell and outside ``bounds_``. A lazy Dask array for Dask input.
        """
        check_is_fitted(self, "_cell_labels")
        rows = RowSource(self, X, reset=False)
        rows.compute_bounds()  # raises on NaN and infinity
        return self._label_rows(rows)

    @property
    def cells_(self) -> Keys:
        return unravel_keys(self._band.keys, self._band.shape)

    @property
    def bin_edges_(self) -> list[Doubles]:
        bins = self._band.bins
        return [bins.compute_edges(i, np.arange(size + 1)) for i, size in enumerate(bins.shape)]

    @property
    def transformed_grid_(self) -> Doubles:
        return self._to_dense(self._band.values, 0)

    @property
    def grid_labels_(self) -> CellLabels:
        return self._to_dense(self._cell_labels, -1)

    def __dir__(self) -> list[str]:
        """Omit large dense grids, because notebooks and debuggers evaluate every listed name."""
        names = set(object.__dir__(self))
        if hasattr(self, "_band") and math.prod(self._band.shape) > _MAX_LISTED_DENSE_CELLS:
            names -= {"transformed_grid_", "grid_labels_"}
        return [name for name in names if hasattr(self, name)]

    def _to_dense(self, values: NDArray[Any], fill_value: int) -> NDArray[Any]:
        if math.prod(self._band.shape) > MAX_CELLS:
            raise DenseGridError(
                f"A dense grid of shape {tuple(self._band.shape)} exceeds {MAX_CELLS:.0e} cells; "
                "use cells_, cell_values_ and cell_labels_."
            )
        grid = np.full(self._band.shape, fill_value, dtype=values.dtype)
        grid.flat[self._band.keys] = values
        return grid

    def _migrate_state(self, state: State, version: int) -> State:
        if version == 0 and "_band" in state:  # the public arrays were also the internal state
            state["_cell_labels"] = state["cell_labels_"].copy()
            state["cell_values_"] = state["cell_values_"].copy()
        return state

    def _fit_atomically(self: Self, X: Any, sample_weight: Any, is_partial: bool) -> Self:
        previous_state = vars(self).copy()
        try:
            self._fit_rows(X, sample_weight, is_partial)
        except BaseException:
            self.__dict__ = previous_state  # invalid input or Ctrl-C must not lose earlier counts
            raise
        return self

    def _fit_rows(self, X: Any, sample_weight: Any, is_partial: bool) -> None:
        levels = check_integer("levels", self.levels)
        check_number("levels", levels, 1, _MAX_LEVELS, closed="both")
        wavelet, cutoff = Wavelet.from_parameters(self.wavelet, levels), self._check_cutoff()
        significance = None
        if not is_auto(self.significance):
            significance = check_number("significance", self.significance, closed="left")
        elif not is_auto(self.n_bins) and cutoff is not None:
            significance = 0.0

        is_resumed = is_partial and hasattr(self, "_counts")
        rows = RowSource(self, X, sample_weight, reset=not is_resumed)
        counts = self._update_counts(rows, is_resumed)
        if len(counts.keys) == 0 and not is_partial:
            raise ValueError(f"No row of positive weight lies within bounds={self.bounds!r}.")

        is_automatic = is_auto(self.n_bins) and cutoff is None and significance is None
        if is_auto(self.n_bins):
            runtime = create_runtime(self.n_jobs)
            label_sample = self._label_sample if is_automatic else None
            settings = choose_grid(counts, wavelet, runtime, label_sample)
        else:
            settings = GridSettings(counts, counts.estimate_row_weight())
        self.occupancy_ = len(settings.counts.keys) / max(counts.n_rows, 1)
        self.significance_ = settings.significance if significance is None else significance
        counts = settings.counts
        if not settings.is_resolved:
            cause = (
                f"A grid cannot resolve n_samples={counts.n_rows} in {counts.bins.n_axes} "
                "dimensions: coarse grids show no separate clusters, and finer ones have about "
                "one row per bin or too many cells."
            )
            advice = "Use AutoDPC, or reduce X to 2 or 3 features (by PCA, for example)."
            if not is_partial:
                raise ValueError(f"{cause} {advice}")
            # An exception would discard the counts, which later batches may make sufficient.
            message = f"{cause} Every row is labelled -1 until further batches suffice. {advice}"
            warnings.warn(message, stacklevel=4)
            counts = replace(counts, keys=counts.keys[:0], sums=counts.sums[:0])
        grid = TransformedGrid(counts, wavelet, settings.row_weight, rows.runtime)
        labels = self._label_cells(grid, settings, cutoff)
        if is_automatic:
            labels = grid.label_negative_cells(merge_spurious_satellites(grid, labels))
        self._set_grid_attributes(grid.band, labels)
        if self.n_clusters_ == 0 and len(counts.keys) and not is_partial:
            warnings.warn(
                "No cluster was found, so every row is labelled -1. Use fewer bins, or a lower "
                "threshold or significance.",
                stacklevel=4,
            )
        self.labels_ = self.predict(X) if rows.is_dask else self._label_rows(rows)

    def _update_counts(self, rows: RowSource, is_resumed: bool) -> Counts:
        bins = self._create_bins(rows)
        if is_resumed and bins != self._initial_bins:
            raise ValueError("bounds or n_bins changed since the last batch; call fit to restart.")
        count_block = partial(build_sketch if is_auto(self.n_bins) else Counts.from_block, bins)
        merge = merge_sketches if is_auto(self.n_bins) else Counts.merge
        if self.bounds is not None:  # no earlier pass has checked the values
            count_block = partial(_check_and_count, count_block)
        counts = rows.map_reduce(count_block, merge)
        self._initial_bins = bins
        self._counts = merge(self._counts, counts) if is_resumed else counts
        return self._counts

    def _create_bins(self, rows: RowSource) -> Bins:
        lengths = None if is_auto(self.n_bins) else _check_n_bins(self.n_bins, rows.n_features)
        if self.bounds is not None:
            bounds = _check_bounds(self.bounds, rows.n_features)
        elif np.isinf(bounds := rows.compute_bounds()).any():
            raise ValueError("X has no rows, or every sample_weight is zero.")
        elif lengths is None:
            return compute_auto_bins(rows, bounds)
        bins = compute_finest_bins(bounds) if lengths is None else Bins.from_bounds(bounds, lengths)
        check_key_range(bins.shape)
        return bins

    def _set_grid_attributes(self, band: Band, labels: CellLabels) -> None:
        self._band, self._cell_labels = band, labels
        # Public arrays are copies, so that editing them cannot change later results.
        self.cell_values_, self.cell_labels_ = band.values.copy(), labels.copy()
        self.n_bins_ = np.array(band.bins.shape)
        self.bounds_ = np.column_stack([band.bins.lower, band.bins.upper])
        self.n_clusters_ = int(labels.max(initial=-1)) + 1
        self.peaks_ = unravel_keys(band.keys[band.find_peaks(labels)], band.shape)
        self.cluster_centers_ = band.compute_centers(self.peaks_)

    def _label_rows(self, rows: RowSource) -> NDArray[np.int64]:
        labels = np.empty(len(rows.values), dtype=np.int64)
        cell_labels = as_aligned_array(self._cell_labels)
        for block in rows.iter_blocks():
            output = labels[block.first_row : block.first_row + len(block.values)]
            _core.label_rows_by_cell(rows.runtime, self._band, cell_labels, block.values, output)
        return labels


def _check_and_count(count_block: Callable[[Block], Counts], block: Block) -> Counts:
    block.compute_bounds()  # raises on NaN and infinity
    return count_block(block)


def _check_n_bins(n_bins: Any, n_features: int) -> Doubles:
    if isinstance(n_bins, str) or np.shape(n_bins) not in ((), (n_features,)):
        raise ValueError(
            f"n_bins must be 'auto', an integer, or one integer for each of the {n_features} "
            f"features, not {n_bins!r}."
        )
    sizes = [check_integer("n_bins", size) for size in np.broadcast_to(n_bins, n_features).tolist()]
    if max(sizes) > _MAX_BINS:
        raise ValueError(f"n_bins must be at most 2^24, not {max(sizes)}. Use fewer bins.")
    return np.array(sizes, dtype=np.float64)


def _check_bounds(bounds: ArrayLike, n_features: int) -> Doubles:
    """Return a copy of `bounds` with shape (2, n_features)."""
    pairs = np.asarray(bounds, dtype=np.float64)
    if pairs.shape not in ((2,), (n_features, 2)):
        raise ValueError(
            f"bounds must be one (low, high) pair, or one for each of the {n_features} features, "
            f"but has shape {pairs.shape}."
        )
    if not (np.isfinite(pairs).all() and (pairs[..., 0] <= pairs[..., 1]).all()):
        raise ValueError(f"bounds must be finite pairs with low <= high, not {bounds!r}.")
    return np.broadcast_to(pairs, (n_features, 2)).T.copy()
