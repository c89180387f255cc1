"""Selection of the feature columns, and their conversion to a matrix."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._table.model import list_categories
from ..messages import format_list
from ..options import TableOptions
from ..readers.numbers import (
    detect_notation,
    get_non_numeric_reason,
    has_matching_cell,
    is_missing,
    is_number,
    sample_cells,
    to_floats,
)
from ..readers.table import Table
from .roles import Role, detect_categories, detect_roles, is_categorical_type

_MIN_SUMMED_ROWS = 5
_MAX_REQUESTED_CATEGORIES = 100


@dataclass
class Features:
    table: Table
    #: The values of each selected column, by column index. NaN marks a non-numeric cell.
    values: dict[int, NDArray[np.floating]]
    #: The reason for excluding each other column, by column index.
    excluded: dict[int, str]
    #: The categories of each selected non-numeric column, by column index.
    categories: dict[int, list[str]] = field(default_factory=dict)
    #: The columns that were excluded only for not being numeric.
    non_numeric: list[int] = field(default_factory=list)
    weights: NDArray[np.floating] | None = None

    @property
    def names(self) -> list[str]:
        return [self.table.get_name(column) for column in [*self.values, *self.categories]]

    def to_matrix(self) -> NDArray[np.floating]:
        """Return the numeric columns."""
        if not self.values:
            return np.empty((len(self.table.line_numbers), 0))
        return np.column_stack(list(self.values.values()))

    def add_category_candidates(self) -> None:
        for column in self.non_numeric:
            result = detect_categories(self.table, column)
            if isinstance(result, Role):
                self.excluded[column] = result.name
            elif result:
                self.categories[column] = result
                del self.excluded[column]

    def check_finite(
        self, missing_hint: str, allow_missing: bool = False, max_marker_fraction: float = 0
    ) -> None:
        """Raise for the first non-numeric cell. A cell with digits is malformed, not missing.

        `allow_missing` accepts any cell without digits. `max_marker_fraction` accepts that
        fraction of empty cells and markers such as "NA" in each column.
        """
        for column, values in self.values.items():
            rows = np.flatnonzero(~np.isfinite(values))
            allow_markers = len(rows) <= max_marker_fraction * len(values)
            cells = self.table.columns[column].take(rows).to_pylist()
            for row, cell in zip(rows.tolist(), cells, strict=True):
                text = "" if cell is None else str(cell).strip()
                has_digits = any(map(str.isdigit, text)) and not is_missing(text)
                if (allow_missing and not has_digits) or (allow_markers and is_missing(text)):
                    continue
                hint = missing_hint
                if has_digits:
                    hint = "Replace it with a plain number, or drop the column with --exclude."
                    if is_number(text) and {".", ","} & set(text):
                        hint = f"If it has a thousands separator, pass --decimal. {hint}"
                elif row == 0 and not is_missing(text) and self._is_first_row_non_numeric():
                    n_skipped = self.table.line_numbers[0] - 1
                    hint = f"If that is the header, pass --skip-rows {n_skipped}. If not: {hint}"
                raise ValueError(
                    f"Column {self.table.get_name(column)} has {repr(text) if text else 'no value'}"
                    f" in {self.table.format_location(row)}, expected a number ({len(rows):,} such "
                    f"cell(s)). {hint}"
                )

    def _is_first_row_non_numeric(self) -> bool:
        return not any(np.isfinite(values[0]) for values in self.values.values())

    def describe_columns(self) -> list[str]:
        lines = [f"Columns used: {format_list(self.names)}"]
        for reason in dict.fromkeys(self.excluded.values()):
            columns = [column for column in self.excluded if self.excluded[column] == reason]
            lines.append(f"Left out ({reason}): {format_list(map(self.table.get_name, columns))}")
        return lines


def select_features(
    table: Table,
    options: TableOptions,
    weight_columns: Sequence[int] = (),
    allow_categories: bool = False,
    excluded_by_default: Mapping[int, str] = {},
) -> Features:
    """Select `options.columns` or, by default, the columns that contain measurements."""
    all_columns = range(len(table.columns))
    excluded = dict.fromkeys(table.find_columns(options.exclude), "--exclude")
    excluded |= dict.fromkeys(weight_columns, "weights")
    requested = table.find_columns(options.columns)
    if requested:
        excluded = dict.fromkeys({*all_columns} - {*requested}, "not in --columns") | excluded
    else:
        excluded = {**excluded_by_default, **excluded}
    categories, non_numeric = {}, []
    for column in requested or all_columns:
        cells = table.columns[column]
        if column in excluded or (requested and pa.types.is_boolean(cells.type)):
            continue
        if reason := get_non_numeric_reason(cells):
            if requested:
                categories[column] = _list_requested_categories(table, column, allow_categories)
            else:
                excluded[column] = reason
                non_numeric.append(column)

    selected = [c for c in requested or all_columns if c not in excluded and c not in categories]
    values = parse_columns(table, [*selected, *weight_columns], options)
    weights = Features(table, {column: values.pop(column) for column in weight_columns}, {})
    weights.check_finite("Every row requires a weight.")
    if not requested:
        roles = detect_roles(table, values)
        _check_unambiguous(table, roles)
        for column, role in roles.items():
            excluded[column] = role.name
            del values[column]
    if not values and not categories:
        reasons = format_list(f"{table.get_name(c)} ({excluded[c]})" for c in sorted(excluded))
        raise ValueError(f"No column is left to cluster: {reasons}. Select some with --columns.")
    if values and all(map(_ends_with_sum, values.values())):
        raise ValueError(
            f"The last row, {table.format_location(-1)}, is the sum of the others. "
            "Pass --skip-footer 1."
        )
    excluded = dict(sorted(excluded.items()))
    sample_weight = next(iter(weights.values.values()), None)
    return Features(table, values, excluded, categories, non_numeric, sample_weight)


def _list_requested_categories(table: Table, column: int, is_allowed: bool) -> list[str]:
    cells = table.columns[column]
    categories = list_categories(cells) if is_allowed and is_categorical_type(cells) else []
    if not 1 < len(categories) <= _MAX_REQUESTED_CATEGORIES:
        alternative = f", nor has 2 to {_MAX_REQUESTED_CATEGORIES} categories" * is_allowed
        raise ValueError(
            f"Column {table.get_name(column)} is not numeric ({get_non_numeric_reason(cells)})"
            f"{alternative}."
        )
    return categories


def parse_columns(
    table: Table, columns: Sequence[int], options: TableOptions
) -> dict[int, NDArray[np.floating]]:
    arrays = [table.columns[column] for column in columns]
    notation = detect_notation(arrays, options.decimal, table.has_floats)
    if table.decimal or not notation.is_default:
        table.decimal = notation.decimal
    elif dotted := [cells for cells in arrays if has_matching_cell(cells, r"\.")]:
        # If all columns have the dot, both readings give the same clusters.
        if len(dotted) < len(arrays):
            raise ValueError(
                f"The dot in {sample_cells(dotted[0])[0]!r} may be a decimal mark or a thousands "
                "separator. Pass --decimal . or --decimal ,"
            )
        table.notes.append("The dot was read as a decimal mark. For thousands, pass --decimal ,")
    return {column: to_floats(table.columns[column], notation) for column in columns}


def _ends_with_sum(values: NDArray[np.floating]) -> bool:
    terms, last = values[:-1].astype(float), float(values[-1])
    with np.errstate(all="ignore"):
        is_sum = len(terms) >= _MIN_SUMMED_ROWS and np.isclose(np.nansum(terms), last, 1e-4, 0)
        return bool(is_sum and abs(last) > 2 * np.nanmax(abs(terms), initial=0))


def _check_unambiguous(table: Table, roles: dict[int, Role]) -> None:
    if ambiguous_columns := {c: role.name for c, role in roles.items() if not role.is_certain}:
        message = " and ".join(
            f"column {table.get_name(column)} may be {'an' if role[0] in 'aeiou' else 'a'} {role}"
            for column, role in ambiguous_columns.items()
        )
        names = shlex.quote(",".join(map(table.get_name, ambiguous_columns)))
        raise ValueError(
            f"C{message[1:]}. Pass --exclude {names}, or select the features with --columns."
        )
