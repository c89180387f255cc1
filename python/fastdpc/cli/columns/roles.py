"""Heuristics that distinguish identifiers and class labels from measurements."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._table.model import encode_categories, list_categories
from ..readers.numbers import has_matching_cell, is_text
from ..readers.table import Table

_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|identifier|zip|zipcode|postcode|phone)|id .*|unnamed \d+|index level \d+"
    r"|(row|record|sample|case|serial|line) ?(no|nr|num|number|index|id|names?)"
    r"|(sample|zip|postal) code( number)?|index|idx|nr|obs"
)
#: Names that are common for identifiers, but also occur for measurements.
_CODE_NAME = re.compile(r".*(id|number|code|key)|(.* )?(no|nr|num|row)")
#: Numbered entities, each of which may have many rows.
_ENTITY_NAME = re.compile(
    r"(subject|subj|participant|patient|respondent|person|user|customer|client|student|employee"
    r"|account|order|invoice|product|item|store|device|sensor|station|session|trial)"
    r"( ?(id|no|nr|num|number|code|key))?|.* (code|key)"
)
_COORDINATE_NAME = re.compile(r"[xyz]|year|(east|north)ing")
#: Quantities whose values are often large integers, like those of identifiers.
_AMOUNT_NAME = re.compile(
    r"(.* )?(amount|income|salary|wage|price|cost|spend|spent|spending|revenue|sales|balance"
    r"|profit|value|total|population|mileage)s?( (?!id$|no$|number$|code$|key$)\w+)?"
)
_LABEL_NAME = re.compile(
    r"((true|class|cluster) )?(labels?|class|cluster|target|species|category|group)( \d+)?"
    r"|ground truth|y true"
)
#: Common names for the result of a clustering, such as "customer segment" and "cluster2".
_RESULT_NAME = re.compile(r"(.* )?(cluster|segment|label|dpc|leiden) ?\d*")
_AMBIGUOUS_LABEL_NAMES = ("y", "type", "kind", "outcome", "")
#: The value-based rules require this many rows.
_MIN_ROWS = 5
_MAX_CLASSES = 100
_MAX_CATEGORIES = 12
_MIN_EXPECTED_COLLISIONS = 8
_SAMPLE_ROWS = 50_000


class Role(NamedTuple):
    name: str
    #: A certain role excludes the column. An uncertain one requires --exclude or --columns.
    is_certain: bool


def detect_roles(table: Table, values: dict[int, NDArray[np.floating]]) -> dict[int, Role]:
    """Return the role of each column in `values` that may not be a measurement."""
    profiles = {column: _Profile(values[column]) for column in values}
    result_columns = _find_result_columns(table, profiles)
    roles = dict.fromkeys(result_columns, Role("earlier result", is_certain=True))
    for column, profile in profiles.items():
        if column not in roles and (role := _detect_declared_role(table, column, profile)):
            roles[column] = role
    remaining = {column: profile for column, profile in profiles.items() if column not in roles}
    for detect_role in _detect_identifier, _detect_class_label:
        for column in list(remaining):
            if len(remaining) > 1 and (role := detect_role(table, column, remaining)):
                roles[column] = role
                del remaining[column]
    return roles


def is_categorical_type(cells: pa.Array) -> bool:
    return is_text(cells) or pa.types.is_boolean(cells.type) or pa.types.is_dictionary(cells.type)


def detect_categories(table: Table, column: int) -> list[str] | Role | None:
    """Return the categories of a non-numeric column that is a feature, or its role if any."""
    cells = table.columns[column]
    # Without a name, a category cannot be distinguished from a class label.
    if not table.header or column in table.index_columns or not is_categorical_type(cells):
        return None
    if len(cells.unique()) > _MAX_CLASSES:
        return None
    categories = list_categories(cells)
    if not 1 < len(categories) <= min(_MAX_CATEGORIES, len(cells) / 4):
        return None
    is_date = any(re.match(r"\d+[-./]\d+[-./]\d+", category) for category in categories)
    if is_date or np.isnan(encode_categories(cells, categories)).mean() > 0.5:
        return None
    name = _normalize_name(table.header[column])
    is_label = _LABEL_NAME.fullmatch(name) or _RESULT_NAME.fullmatch(name)
    if is_label and name not in ("category", "group"):
        return Role("class label", is_certain=True)
    return categories


class _Profile:
    def __init__(self, values: NDArray[np.floating]) -> None:
        self.values = values[np.isfinite(values)]
        self._n_rows = len(values)
        self._sample = self.values[:: len(values) // _SAMPLE_ROWS + 1]
        self.is_integer = len(self.values) >= _MIN_ROWS and not (self._sample % 1).any()
        self.n_distinct = len(np.unique(self._sample))
        self.is_mostly_unique = self.is_integer and self.n_distinct >= 0.8 * len(self._sample)
        max_classes = min(_MAX_CLASSES, len(self._sample) / 4)
        self.is_categorical = self.is_integer and 1 < self.n_distinct <= max_classes

    def is_permuted_range(self) -> bool:
        """Whether the values are consecutive integers without duplicates, in any order."""
        values = self.values
        return self.is_integer and np.ptp(values) + 1 == len(values) == len(np.unique(values))

    def is_increasing(self) -> bool:
        return len(self.values) >= 2 * _MIN_ROWS and bool((np.diff(self.values) > 0).all())

    def is_improbably_unique(self) -> bool:
        """Whether all values differ, although uniform sampling would give several collisions."""
        size, span = len(self._sample), np.ptp(self._sample)
        return self.n_distinct == size and size**2 > 2 * _MIN_EXPECTED_COLLISIONS * span

    def resembles_amounts(self) -> bool:
        """Whether the values are far from uniform, and some are duplicates or missing."""
        if self.n_distinct == len(self._sample) and len(self.values) == self._n_rows:
            return False
        quantiles = np.sort(self._sample - self._sample.min()) / np.ptp(self._sample)
        deviation = abs(quantiles - np.linspace(0, 1, len(quantiles))).max()
        return bool(deviation > 2 / len(quantiles) ** 0.5)  # Kolmogorov-Smirnov, p < 0.001

    def is_group_counter(self) -> bool:
        """Whether the values start at 0 or 1 and increase in steps of 0 or 1."""
        is_candidate = self.n_distinct >= 2 * _MIN_ROWS and self.values[0] in (0, 1)
        return is_candidate and bool(np.isin(np.diff(self.values), (0, 1)).all())

    def has_contiguous_groups(self) -> bool:
        return np.count_nonzero(np.diff(self.values)) == self.n_distinct - 1


def _normalize_name(name: str) -> str:
    """Convert both customerID and Customer_Id to "customer id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _find_result_columns(table: Table, profiles: dict[int, _Profile]) -> list[int]:
    """Return the columns that `--add-columns` wrote, and the label column that precedes them."""
    columns, label_column = [], None
    for column, name in enumerate(table.header or ()):
        if column not in profiles:
            continue
        values = profiles[column].values
        if label_column is not None and name.startswith(
            prefix := f"{table.get_name(label_column)}_"
        ):
            suffix = name.removeprefix(prefix)
            is_noise_mask = suffix == "noise" and np.isin(values, (0, 1)).all()
            if is_noise_mask or re.fullmatch(r"outlier_score|layer_\d+", suffix):
                columns += [label_column, column]
                continue
        is_label = profiles[column].is_integer and values.min() in (-1, 0)
        label_column = column if is_label else None
    return columns


def _detect_declared_role(table: Table, column: int, profile: _Profile) -> Role | None:
    """Return the role that the file's metadata or the column's name implies."""
    if column in table.index_columns:
        return Role("identifier", is_certain=True)
    # Non-integers are measurements under any name, such as an inner diameter "ID".
    if table.header is None or (profile.values % 1).any():
        return None
    name = _normalize_name(table.header[column])
    if _ID_NAME.fullmatch(name):
        return Role("identifier", is_certain=True)
    if _ENTITY_NAME.fullmatch(name):
        return Role("identifier", is_certain=False)
    if _LABEL_NAME.fullmatch(name):
        return Role("class label", is_certain=not profile.is_mostly_unique)
    if _RESULT_NAME.fullmatch(name) and not profile.is_mostly_unique:
        return Role("class label", is_certain=True)
    return None


def _detect_identifier(table: Table, column: int, profiles: dict[int, _Profile]) -> Role | None:
    profile, cells = profiles[column], table.columns[column]
    if not profile.is_integer:
        return None
    is_first = column == next(iter(profiles))
    name = _normalize_name(table.header[column]) if table.header else ""
    is_coordinate = bool(_COORDINATE_NAME.fullmatch(name))
    if profile.is_permuted_range():
        return Role("row number", (is_first or profile.is_increasing()) and not is_coordinate)
    if is_text(cells) and has_matching_cell(cells, r"^\s*(0\d+|\d{16,})\s*$"):
        return Role("identifier", is_certain=False)
    if is_first and not (is_coordinate or profile.is_categorical) and profile.is_group_counter():
        return Role("identifier", is_certain=False)
    if is_coordinate or _AMOUNT_NAME.fullmatch(name) or not profile.is_mostly_unique:
        return None
    is_only_unique = sum(other.is_mostly_unique for other in profiles.values()) == 1
    # Identifiers come from a narrow range, or are much larger than the other columns' values.
    low, high = profile.values.min(), profile.values.max()
    has_fixed_width = len(f"{low:.0f}") == len(f"{high:.0f}")
    is_large = low >= 1000 and not (name and profile.resembles_amounts())
    indicators = (
        profile.is_increasing(),
        profile.is_improbably_unique(),
        _CODE_NAME.fullmatch(name),
        is_only_unique and is_first and not name,
        is_only_unique and is_large and (high < 2 * low or not name),
        is_first and name and is_large and (is_only_unique or has_fixed_width),
    )
    return Role("identifier", is_certain=False) if any(indicators) else None


def _detect_class_label(table: Table, column: int, profiles: dict[int, _Profile]) -> Role | None:
    profile = profiles[column]
    first, last = next(iter(profiles)), next(reversed(profiles))
    if not profile.is_categorical or column not in (first, last):
        return None
    others = [other for index, other in profiles.items() if index != column]
    if profile.has_contiguous_groups() and not any(other.is_categorical for other in others):
        # A grouped first column may also be the slowest-varying axis of a grid.
        is_label_encoded = column == last and profile.values.min() in (0, 1)
        return Role("class label", table.header is None and len(others) > 1 and is_label_encoded)
    is_candidate = 2 * profile.n_distinct <= np.median([other.n_distinct for other in others])
    if table.header is None:
        is_candidate &= column == last or not any(other.is_integer for other in others)
    else:
        is_candidate &= _normalize_name(table.header[column]) in _AMBIGUOUS_LABEL_NAMES
    return Role("class label", is_certain=False) if is_candidate else None
