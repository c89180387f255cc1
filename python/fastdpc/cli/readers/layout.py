"""Detection of the title, header and data rows among the records of a text file or worksheet."""

import re
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..options import TableOptions
from .numbers import find_numeric_rows, is_missing, is_number
from .table import Table

#: Limits on the leading records from which the layout is detected.
_MAX_HEAD_RECORDS, _MAX_HEAD_CELLS = 300, 100_000
_TOTAL_LABEL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average)\W*", re.I)


def build_table(
    records: pa.Array, line_numbers: NDArray[np.integer], options: TableOptions, line_unit: str
) -> Table:
    """`records` are lists of strings. `line_unit` is "line" or "row", for messages."""
    trimmed_widths = _compute_trimmed_widths(records)
    indices = np.flatnonzero(trimmed_widths)
    indices = indices[: max(len(indices) - options.skip_footer, 0)]
    if not len(indices):
        raise ValueError("The table has no rows of data.")
    sampled = indices[: min(_MAX_HEAD_RECORDS, max(_MAX_HEAD_CELLS // trimmed_widths.max(), 30))]
    head = _Head(records.take(sampled).to_pylist(), line_numbers[sampled], line_unit)
    start, has_header = head.find_table_start(options.header)

    body = indices[start + has_header :]
    cells, line_numbers = records.take(body), line_numbers[body]
    widths = pc.list_value_length(cells).to_numpy()
    is_ragged = (widths < head.min_width) | (trimmed_widths[body] > head.width)
    if is_ragged.any():
        row = int(is_ragged.argmax())
        hint = "if the fields are split incorrectly, pass --sep or --decimal"
        if row >= len(body) - 5:
            hint = f"if it starts a footer, pass --skip-footer {len(body) - row}"
        raise ValueError(
            f"{line_unit.capitalize()} {line_numbers[row]} has {widths[row]} field(s), expected "
            f"{head.width}. Correct it or, {hint}."
        )
    if len(body):
        _check_not_total(cells[-1].as_py(), f"{line_unit} {line_numbers[-1]}", head.rows[start:-1])

    offsets, flat = np.cumsum(widths) - widths, cells.flatten()
    columns = [flat.take(pa.array(offsets + i, mask=widths <= i)) for i in range(head.width)]
    table = Table(None, columns, line_numbers, line_unit)
    if has_header:
        table.header_omits_first = head.is_header_without_index(start)
        names = [""] * table.header_omits_first + head.rows[start]
        table.header = (names + [""] * head.width)[: head.width]
        table.header_line_number = int(head.line_numbers[start])
    if start:
        table.notes.append(f"Skipped the text above {line_unit} {head.line_numbers[start]}.")
    return table


def _compute_trimmed_widths(cells: pa.Array) -> NDArray[np.integer]:
    """Return the field count of each record, without its trailing blank fields."""
    widths = pc.list_value_length(cells).to_numpy()
    flat = cells.flatten()
    is_blank = pc.or_(pc.equal(flat, ""), pc.utf8_is_space(flat)).to_numpy(zero_copy_only=False)
    ends = np.cumsum(widths)
    last_nonblank = np.maximum.accumulate(np.append(0, np.arange(1, len(flat) + 1) * ~is_blank))
    return np.maximum(last_nonblank[ends] - (ends - widths), 0)


def _check_not_total(last_row: list[str], location: str, other_rows: list[list[str]]) -> None:
    label = next((cell for cell in last_row if _TOTAL_LABEL.fullmatch(cell.strip())), None)
    if label and not any(label in row for row in other_rows):
        raise ValueError(
            f"The last row, {location}, contains {label!r} and may be an aggregate. "
            "Pass --skip-footer 1, or rename it."
        )


class _Head:
    """The leading non-blank records."""

    def __init__(self, rows: list[list[str]], line_numbers: NDArray, line_unit: str) -> None:
        self.rows, self.line_numbers = rows, line_numbers
        self._locations = [f"{line_unit.capitalize()} {number}" for number in line_numbers]
        if not (full_rows := find_numeric_rows(rows)):
            raise ValueError(
                f"The first {len(rows)} {line_unit}(s) contain no numbers. Set the separator "
                "with --sep, or the start of the table with --skip-rows."
            )
        self.width = len(full_rows[0])
        self._numeric_columns = [
            column
            for column, cells in enumerate(zip(*full_rows, strict=True))
            if 2 * sum(map(is_number, cells)) > sum(not is_missing(cell) for cell in cells)
        ] or list(range(self.width))
        #: A row may omit trailing text fields, but not numeric ones.
        self.min_width = self._numeric_columns[-1] + 1

    def find_table_start(self, has_header: bool | None) -> tuple[int, bool]:
        """Return the index of the table's first record, and whether that record is a header."""
        if has_header is False:
            return 0, False
        first = next((i for i, row in enumerate(self.rows) if self._is_data_row(row)), 0)
        if candidates := [i for i in range(first) if self._is_header_candidate(self.rows[i])]:
            # The first of adjacent candidates is the header, so that no other is dropped silently.
            start = candidates.pop()
            while candidates and self._are_adjacent(candidates[-1], start):
                start = candidates.pop()
            return start, True
        if first and self.is_header_without_index(first - 1):
            return first - 1, True
        if first and not self.rows[first - 1][0].startswith(("#", "sep=")):
            if self._are_adjacent(first - 1, first):
                self._raise_width_mismatch(first - 1)
            for index, row in enumerate(self.rows[:first]):
                if is_number(row[0]):
                    self._raise_width_mismatch(index)
        if has_header or _is_default_pandas_header(self.rows[first]):
            return first, True
        if self._may_be_numeric_header(first):
            raise ValueError(
                f"{self._locations[first]} may be a header or data. Pass --header or "
                f"--no-header, or --skip-rows {self.line_numbers[first]} if it is a title."
            )
        return first, False

    def is_header_without_index(self, index: int) -> bool:
        """Whether record `index` names all columns except the row labels, as R and pandas do."""
        names, labels = self.rows[index], [row[0].strip() for row in self.rows[index + 1 :]]
        if not 1 < len(names) == self.width - 1 or self._has_valid_width(names) or not labels:
            return False
        is_range = any(labels == [str(start + i) for i in range(len(labels))] for start in (0, 1))
        is_unique_text = 0 not in self._numeric_columns and len({*labels}) == len(labels)
        has_text_names = not any(is_number(name) or is_missing(name) for name in names)
        return (is_range or is_unique_text) and has_text_names and not names[0].startswith("#")

    def _are_adjacent(self, upper: int, lower: int) -> bool:
        return self.line_numbers[upper] + 1 == self.line_numbers[lower]

    def _get_numeric_fields(self, row: list[str]) -> list[str]:
        return [row[column].strip() for column in self._numeric_columns if column < len(row)]

    def _has_valid_width(self, row: list[str]) -> bool:
        return len(row) >= self.min_width and not "".join(row[self.width :]).strip()

    def _is_data_row(self, row: list[str]) -> bool:
        """True for a malformed data row too, but not for a title such as "Year, 2024"."""
        cells = self._get_numeric_fields(row)
        n_numbers = sum(map(is_number, cells))
        n_texts = sum(not is_missing(cell) for cell in cells) - n_numbers
        if not self._has_valid_width(row):
            return n_numbers > 0 and not n_texts and is_number(row[0])
        return n_numbers >= n_texts and (n_numbers > 0 or any(cells))

    def _is_header_candidate(self, row: list[str]) -> bool:
        n_names = sum(map(bool, self._get_numeric_fields(row)))
        # A leading index column is often unnamed.
        min_names = max(len(self._numeric_columns) - (not row[0].strip()), 1)
        return self._has_valid_width(row) and n_names >= min_names

    def _raise_width_mismatch(self, index: int) -> NoReturn:
        n_names = sum(bool(cell.strip()) for cell in self.rows[index])
        raise ValueError(
            f"{self._locations[index]} has {n_names} name(s), but the rows below have "
            f"{self.width} field(s). If it is not a header, pass --skip-rows "
            f"{self.line_numbers[index]}; if the fields are split incorrectly, --sep or --decimal."
        )

    def _may_be_numeric_header(self, index: int) -> bool:
        """Whether record `index` mixes text and numbers, or is the only sequence like 0, 1, 2."""
        first, *others = [self._get_numeric_fields(row) for row in self.rows[index:]]
        if not all(is_number(cell) or is_missing(cell) for cell in first):
            return True
        return len(others) > 3 and _is_sequence(first) and not any(map(_is_sequence, others))


def _is_default_pandas_header(row: list[str]) -> bool:
    return len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]


def _is_sequence(cells: list[str]) -> bool:
    """Whether `cells` are increasing integers or evenly spaced numbers, such as years."""
    try:
        steps = np.diff([float(cell) for cell in cells])
    except ValueError:
        return False
    are_integers = all(cell.isdigit() for cell in cells)
    if len(steps) < 2:
        return are_integers and steps.tolist() == [1]
    return bool((steps > 0).all() and (are_integers or np.allclose(steps, steps[0])))
