"""A fitted clusterer with the columns and preprocessing of the table that it was fitted on."""

import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._utils.arrays import Floats, Integers
from .._utils.pickle_migration import VersionedState
from .encoder import TableEncoder

#: The Earth's mean radius.
KILOMETRES_PER_RADIAN = 6371.0088
_MISSING_MARKERS = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


@dataclass(eq=False)
class TableModel(VersionedState):
    """The model that ``fastdpc cluster --save-model`` stores.

    Attributes
    ----------
    estimator : fitted clusterer
    columns : list of str
        The names of the feature columns, or their 1-based numbers if the table had no header.
    categories : list of list of str
        Each column's categories. The list of a numeric column is empty.
    """

    estimator: Any
    columns: list[str]
    categories: list[list[str]]
    encoder: TableEncoder
    #: Whether the columns are latitude and longitude in degrees.
    is_degrees: bool = False

    def predict(self, table: Any, max_distance: float | None = None) -> Integers:
        """Return the label of each row, or −1 for a row that is omitted for its missing values.

        Parameters
        ----------
        table : pandas or Polars frame, Arrow table or dict of columns
            Columns are matched by name, and other columns are ignored. A column that the
            command read as "9.4%" or "$5" must hold the numbers 9.4 or 5.
        max_distance : float, optional
            Rows farther than this from every training row get −1. It is in kilometres for the
            haversine metric, and otherwise in the units of the scaled columns.
        """
        if not isinstance(table, Mapping) and not hasattr(table, "columns"):
            raise TypeError(
                f"table must be a data frame or a dict with the columns {self.columns}, not "
                f"{type(table).__name__}."
            )
        names = getattr(table, "column_names", None) or list(getattr(table, "columns", table))
        indices = self.find_columns([str(name).strip() for name in names])
        columns = [pa.table({"column": table[names[index]]})[0] for index in indices]
        X = np.column_stack([self.convert_column(*item) for item in enumerate(columns)])
        if self.encoder.missing == "stop" and np.isnan(X).any():
            row, column = np.argwhere(np.isnan(X))[0]
            raise ValueError(f"Column {self.columns[column]} has no value in row {row}.")
        if max_distance is not None and self.is_geographic:
            max_distance /= KILOMETRES_PER_RADIAN
        return self.predict_matrix(X, max_distance).filled(-1)

    @property
    def is_geographic(self) -> bool:
        return getattr(self.estimator, "metric", None) == "haversine"

    def find_columns(self, names: Sequence[str]) -> list[int]:
        """Return the index in `names` of each feature column. Case matters only among several."""
        keys = list(map(_normalize_text, names))
        matches = {
            column: [i for i, name in enumerate(names) if name == column]
            or [
                i
                for i, key in enumerate(keys)
                if key == _normalize_text(column) and names[i] not in self.columns
            ]
            for column in self.columns
        }
        if absent := [column for column, indices in matches.items() if not indices]:
            matched = {index for indices in matches.values() for index in indices}
            others = [name for index, name in enumerate(names) if index not in matched]
            raise ValueError(
                f"The model requires the missing column(s) {absent}."
                + (f" If they were renamed, the other columns are {others[:20]}." if others else "")
            )
        if repeated := [column for column, indices in matches.items() if len(indices) > 1]:
            raise ValueError(f"Several columns have the name(s) {repeated}.")
        return [matches[column][0] for column in self.columns]

    def convert_column(self, feature: int, cells: pa.Array) -> Floats:
        """Return the numbers or category codes of a feature, with NaN for missing values."""
        name, categories = self.columns[feature], self.categories[feature]
        if not categories:
            try:
                values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise ValueError(f"Column {name} is not numeric: {error}.") from None
            return np.where(np.isfinite(values), values, np.nan)
        codes = encode_categories(cells, categories)
        if unknown := list_categories(cells.filter(pa.array(np.isnan(codes)))):
            warnings.warn(
                f"Column {name} has categories that the model was not fitted on, which are "
                f"treated as missing: {unknown[:10]}.",
                stacklevel=2,
            )
        return codes

    def predict_matrix(self, X: Floats, max_distance: float | None) -> np.ma.MaskedArray:
        """Label the converted columns, masking omitted rows. `max_distance` is in metric units."""
        labels, is_usable = np.ma.masked_all(len(X), np.int64), self.encoder.find_usable_rows(X)
        if max_distance is not None and not hasattr(self.estimator, "metric"):
            raise ValueError(f"{type(self.estimator).__name__} has no max_distance parameter.")
        if is_usable.any():
            points = self.encoder.transform(X[is_usable])
            points = convert_to_radians(points) if self.is_degrees else points
            options = {} if max_distance is None else {"max_distance": max_distance}
            labels[is_usable] = self.estimator.predict(points, **options)
        return labels


def list_categories(cells: pa.Array) -> list[str]:
    """Return one of the input's spellings of each category, independently of the row order."""
    texts = sorted(cells.unique().cast(pa.string()).drop_null().to_pylist())
    spellings = {_normalize_text(text): text.strip() for text in texts}
    return [spellings[key] for key in sorted(spellings.keys() - _MISSING_MARKERS)]


def encode_categories(cells: pa.Array, categories: list[str]) -> Floats:
    texts = cells.cast(pa.string()).fill_null("")
    code_by_category = {_normalize_text(text): code for code, text in enumerate(categories)}
    spellings = texts.unique()
    codes = [code_by_category.get(_normalize_text(text), np.nan) for text in spellings.to_pylist()]
    return np.array(codes, float)[np.asarray(pc.index_in(texts, spellings))]


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def convert_to_radians(degrees: Floats) -> Floats:
    max_latitude, max_longitude = abs(degrees).max(axis=0)
    if max_latitude > 90 or max_longitude > 360:
        raise ValueError(
            "haversine requires latitude, then longitude, in degrees, but the largest absolute "
            f"values are {max_latitude:g} and {max_longitude:g}. Check the order of the columns."
        )
    return np.radians(degrees, dtype=np.float64)
