"""Dask arrays and frames as input. Dask is imported only after one has been passed."""

import copy
import functools
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .pickle_migration import VersionedState

Method = TypeVar("Method", bound=Callable[..., Any])
Summary = TypeVar("Summary")
Merger = Callable[[Summary, Summary], Summary]

_MERGE_FAN_IN = 8


def is_dask(X: object) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "to_delayed")


def check_not_dask(X: object, name: str) -> None:
    """Raise TypeError if X is a Dask collection, which the caller `name` would load into memory."""
    if is_dask(X):
        raise TypeError(
            f"{name} needs all rows in one process and does not gather a Dask collection. If they "
            "fit in memory, pass X.compute(). If not, fit a sample such as X[::100].compute() and "
            "call predict(X), which runs chunk by chunk, or use AutoDPC, DPC or PeakWaveCluster, "
            "which fit Dask collections."
        )


def map_dask_chunks(method: Method) -> Method:
    """Decorate a row-wise ``predict`` or ``transform`` to return a Dask array for Dask input.

    `method` is first called on one synthetic row. This gives the dtype and shape of the result,
    and raises immediately if the model is not fitted or X has the wrong number of features.
    """

    @functools.wraps(method)
    def wrapper(self: object, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *args, **kwargs)
        import dask.array as da
        from dask import delayed

        meta = np.asarray(method(self, make_example_row(X), *args, **kwargs))[:0]
        function = delayed(_FrozenMethod(self, method.__name__, args, kwargs, meta), pure=False)
        results = []
        for index, (chunk, n_rows) in enumerate(split_rows(X)):
            task = delayed(_apply_to_chunk)(function, index, chunk)
            results.append(da.from_delayed(task, (n_rows, *meta.shape[1:]), meta=meta))
        return da.concatenate(results)

    return cast(Method, wrapper)


def make_example_row(X: Any) -> Any:
    """Return one row of values in [0, 1) with the trailing shape and column names of X."""
    if X.ndim < 2:
        raise ValueError(f"X must have 2 dimensions, with one sample per row, not {X.ndim}.")
    row = np.random.default_rng(0).uniform(size=(1, *X.shape[1:]))
    if hasattr(X, "columns"):
        return type(X._meta)(row, columns=X.columns)
    return row.astype(X.dtype) if X.dtype == np.float32 else row


def reduce_chunks(
    X: Any, weights: Any, summarize: Callable[[Any, Any], Summary], merge: Merger[Summary]
) -> Summary:
    """Compute the tree reduction by `merge` of ``summarize(rows, weights)`` over all chunks."""
    from dask import delayed

    chunks, sizes = zip(*split_rows(X), strict=True)
    function = delayed(summarize, pure=False, traverse=False)
    tasks = [
        delayed(_apply_to_chunk)(function, index, *arrays)
        for index, arrays in enumerate(zip(chunks, split_weights(weights, sizes), strict=True))
    ]
    while len(tasks) > 1:
        groups = (tasks[i : i + _MERGE_FAN_IN] for i in range(0, len(tasks), _MERGE_FAN_IN))
        tasks = [delayed(functools.reduce)(merge, group) for group in groups]
    return tasks[0].compute()


def split_rows(X: Any) -> list[tuple[Any, float]]:
    """Return each delayed chunk of complete rows with its row count, which is NaN if unknown."""
    if hasattr(X, "columns"):
        return [(chunk, np.nan) for chunk in X.to_delayed()]
    X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return list(zip(X.to_delayed().ravel(), X.chunks[0], strict=True))


def split_weights(weights: Any, sizes: tuple[float, ...]) -> list[Any]:
    import dask.array as da

    if weights is None or np.isscalar(weights):
        return [weights] * len(sizes)
    weights = da.asarray(weights)
    if np.isnan([*sizes, *weights.shape]).any():
        raise ValueError(
            "sample_weight cannot be aligned with X while chunk lengths are unknown; call "
            "compute_chunk_sizes() on an array or to_dask_array(lengths=True) on a frame."
        )
    if weights.shape != (sum(sizes),):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {sum(sizes)} rows.")
    return list(weights.rechunk((sizes,)).to_delayed())


def _apply_to_chunk(function: Callable[..., Summary], chunk_index: int, *arrays: Any) -> Summary:
    try:
        return function(*arrays)
    except ValueError as error:
        raise ValueError(f"In chunk {chunk_index}: {error}") from error


class _FrozenMethod(VersionedState):
    """A method bound to a snapshot of its model, so that a later fit does not affect it.

    The snapshot is one in-band pickle, because Dask's out-of-band buffers can be misaligned.
    """

    def __init__(self, model: object, name: str, args: Any, kwargs: Any, empty_result: Any) -> None:
        import cloudpickle

        model = copy.copy(model)
        model.__dict__ = {key: value for key, value in vars(model).items() if not is_dask(value)}
        self._snapshot = cloudpickle.dumps((model, name, args, kwargs), protocol=4)
        self._empty_result = empty_result

    def __call__(self, rows: Any) -> Any:
        if len(rows) == 0:
            return self._empty_result
        model, name, args, kwargs = pickle.loads(self._snapshot)
        return np.asarray(getattr(model, name)(rows, *args, **kwargs))
