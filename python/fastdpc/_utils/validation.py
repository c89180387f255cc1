"""Validation of input arrays and parameters."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from .arrays import Floats, Integers, as_aligned_array

_KERNEL_DTYPES = [np.float64, np.float32]


def check_matrix(X: ArrayLike, estimator: BaseEstimator | None = None, reset: bool = True) -> Any:
    """Return X as a float64 or float32 matrix, in C order or CSR format, copied only if necessary.

    `estimator` records the feature count and names, or with ``reset=False`` compares them.
    """
    if reset and type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _KERNEL_DTYPES:
        # scikit-learn's tests for data frames would take a tenth of a small fit.
        if estimator is not None:
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
        return as_aligned_array(X)
    options: dict[str, Any] = {
        "dtype": _KERNEL_DTYPES,
        "order": "C",
        "ensure_all_finite": False,
        "accept_sparse": "csr",
    }
    if estimator is None:
        matrix = check_array(X, input_name="X", **options)
    else:
        matrix = validate_data(estimator, X, reset=reset, **options)
    return matrix if sparse.issparse(matrix) else as_aligned_array(matrix)


def check_points(
    X: ArrayLike,
    estimator: BaseEstimator | None = None,
    reset: bool = True,
    accept_sparse: bool = False,
) -> Floats:
    """As `check_matrix`, for finite values."""
    if sparse.issparse(X) and not accept_sparse:
        raise TypeError(
            "Sparse data is not supported here. Convert it with X.toarray(), or reduce it to "
            "dense features, for example with TruncatedSVD."
        )
    matrix = check_matrix(X, estimator, reset)
    if not sparse.issparse(matrix):
        check_finite(matrix)
    elif not (is_finite := np.isfinite(matrix.data)).all():
        entry = int(is_finite.argmin())
        _raise_not_finite("X", matrix.data[entry], ("row", "column"), find_entry(matrix, entry))
    return matrix


def find_entry(matrix: Any, entry: int) -> tuple[int, int]:
    """Return the row and column of a flat index into a dense matrix, or into CSR data."""
    if not sparse.issparse(matrix):
        return divmod(entry, matrix.shape[1])
    return int(np.searchsorted(matrix.indptr, entry, side="right")) - 1, int(matrix.indices[entry])


def check_finite(
    values: Floats, axes: tuple[str, ...] = ("row", "column"), name: str = "X"
) -> None:
    """Raise ValueError with the index of the first NaN or infinity. `axes` names the axes."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return
    is_finite = np.isfinite(values)
    if not is_finite.all():
        position = np.unravel_index(is_finite.argmin(), values.shape)
        _raise_not_finite(name, values[position], axes, position)


def _raise_not_finite(
    name: str, value: float, axes: tuple[str, ...], position: tuple[Any, ...]
) -> None:
    kind = "NaN" if np.isnan(value) else "inf"
    location = ", ".join(f"{axis} {index}" for axis, index in zip(axes, position, strict=True))
    raise ValueError(f"{name} contains {kind} at {location} (counting from 0).")


def check_per_row(name: str, value: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    """Return `value` as a finite float64 array of shape (n_rows,)."""
    values = np.asarray(value, dtype=np.float64)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} has shape {values.shape}, but X has {n_rows} rows.")
    check_finite(values, ("row",), name)
    return as_aligned_array(values)


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = check_weight_values(sample_weight, n_rows)
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return weights


def check_weight_values(sample_weight: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    """As `check_weights` for a part of the rows, whose weights may all be zero."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_per_row("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}.")
    if weights.max() > 1e100:
        raise ValueError(f"sample_weight exceeds 1e100 at row {weights.argmax()}.")
    return weights


def check_integer(name: str, value: object, minimum: int | None = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}.")
    if minimum is not None and int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}.")
    return int(value)


def check_number(
    name: str, value: object, low: float = 0, high: float = math.inf, closed: str = "neither"
) -> float:
    """Validate a number in an interval; `closed` is "left", "right", "both" or "neither"."""
    includes_low, includes_high = closed in ("left", "both"), closed in ("right", "both")
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if (
            low < number < high
            or (includes_low and number == low)
            or (includes_high and number == high)
        ):
            return number
    interval = f"{'[' if includes_low else '('}{low:g}, {high:g}{']' if includes_high else ')'}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_row_indices(name: str, value: ArrayLike, n_rows: int, min_index: int = 0) -> Integers:
    """Return `value` as a non-empty array of integers in [min_index, n_rows)."""
    rows = np.asarray(value)
    if rows.ndim != 1 or len(rows) == 0 or rows.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be a non-empty 1-D array of row indices, but has shape {rows.shape} and "
            f"dtype {rows.dtype}."
        )
    is_invalid = (rows < min_index) | (rows >= n_rows)
    if is_invalid.any():
        raise ValueError(f"{name} contains {rows[is_invalid][0]}, but there are {n_rows} rows.")
    return rows
