"""Validation of the input, and selection of its index class."""

from typing import Any

from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from .. import _core
from .._utils.dask import check_not_dask
from .._utils.validation import check_points, check_weights
from .distance_matrix import check_distances
from .index import NeighborIndex
from .metric import Metric
from .precomputed import GraphIndex, MatrixIndex
from .sparse_rows import SparseIndex

#: A sparse matrix with at most this many features is converted for the kd-tree.
_MAX_DENSIFIED_FEATURES = 8


def check_input(
    X: ArrayLike, metric: str, estimator: BaseEstimator | None, reset: bool = True
) -> Any:
    if metric == "precomputed":
        return check_distances(X, estimator, reset)
    return check_points(X, estimator, reset, accept_sparse=True)


def parse_approximate(approximate: bool | str) -> bool | None:
    """Return the argument that `NeighborIndex` takes."""
    if approximate not in (True, False, "auto"):
        raise ValueError(f"approximate must be True, False or 'auto', not {approximate!r}.")
    return None if approximate == "auto" else bool(approximate)


def build_index(
    runtime: _core.Runtime,
    X: ArrayLike,
    metric: str,
    period: ArrayLike | None,
    sample_weight: ArrayLike | None = None,
    approximate: bool | str = False,
    seed: int = 0,
    estimator: BaseEstimator | None = None,
) -> NeighborIndex:
    """Validate X and index it. `estimator` records the feature count and names."""
    is_approximate = parse_approximate(approximate)
    check_not_dask(X, "This search" if estimator is None else type(estimator).__name__)
    data = check_input(X, metric, estimator)
    weights = check_weights(sample_weight, data.shape[0])
    parsed_metric = Metric.parse(metric, period, data.shape[1])
    if metric == "precomputed":
        return (GraphIndex if sparse.issparse(data) else MatrixIndex)(
            runtime, data, parsed_metric, weights
        )
    coordinates = parsed_metric.embed(data)
    parsed_metric.check_period_unit(data)
    if sparse.issparse(coordinates):
        if data.shape[1] > _MAX_DENSIFIED_FEATURES:
            return SparseIndex(runtime, coordinates, parsed_metric, weights)
        coordinates = coordinates.toarray()
    return NeighborIndex(runtime, coordinates, parsed_metric, weights, is_approximate, seed)
