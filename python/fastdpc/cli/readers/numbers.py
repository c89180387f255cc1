"""Number parsing: decimal marks, thousands separators, missing values and units."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_SAMPLE_CELLS = 1000
_MAX_VOTES = 10_000
#: An empty cell, only punctuation, a missing-value marker or a spreadsheet error code.
_MISSING = re.compile(r"\W*|n/?a|n\.[ad]\.|nan|null|none|missing|\\n|<na>|#[a-z/0]+[!?]?", re.I)
_NUMBER = re.compile(
    r"[-+−]?[$€£¥]?[-+−]?(\d+|\d{1,3}([.,'’\s]\d{3})+|(?=[.,]\d))([.,]\d+|\.)?([ed][-+]?\d+)?"
    r"\s?[%$€£¥]?|[-+]?inf(inity)?",
    re.I,
)
#: A number with an unsupported unit or qualifier: "5 cm", "<0.1", "(12)", "USD 3".
_QUANTITY = re.compile(
    r"([<>≤≥~'(]|[A-Z]{3}\s|[A-Z]{0,2}[$€£¥₹])?\s?[-+−]?[.,]?\d[\d.,'’\s]*"
    r"([)*-]|°\s?\w?|[^\W\d]{1,4}[²³]?(/[^\W\d]+[23]?)?)?"
)
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2}(\d{2})?|\d{4}\.\d{1,2}\.\d{1,2}")
_SYMBOLS = "%$€£¥"
#: A number whose mark may be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Notation(NamedTuple):
    decimal: str = "."
    #: Whether the other mark is a thousands separator.
    has_grouping: bool = False
    #: Whether the mark is only a default, because no number determines it.
    is_default: bool = False


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any notation."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def find_numeric_rows(rows: Iterable[list[str]]) -> list[list[str]]:
    """Return the rows that contain a number, and have the most common length among such rows."""
    rows = [row for row in rows if any(map(is_number, row))]
    length_counts = Counter(map(len, reversed(rows))).most_common(1)
    return [row for row in rows if len(row) == length_counts[0][0]]


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def sample_cells(column: pa.Array) -> list[str]:
    """Return an evenly spaced sample of the non-missing cells of a text column."""

    def sample_non_missing(cells: pa.Array) -> list[str]:
        texts = _subsample_evenly(cells).to_pylist()
        return [text.strip() for text in texts if text and not is_missing(text)]

    return sample_non_missing(column) or sample_non_missing(column.unique())


def _subsample_evenly(cells: pa.Array) -> pa.Array:
    return cells.take(np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE_CELLS), dtype=int))


def has_matching_cell(column: pa.Array, pattern: str) -> bool:
    """Whether `pattern` matches a cell in a sample of a text column."""
    return bool(pc.any(pc.match_substring_regex(_subsample_evenly(column), pattern)).as_py())


def get_symbol(column: pa.Array) -> str | None:
    """Return the percent or currency sign of the first number in `column`."""
    first = next(filter(is_number, sample_cells(column)), "") if is_text(column) else ""
    return next((symbol for symbol in _SYMBOLS if symbol in first), None)


def get_non_numeric_reason(column: pa.Array) -> str | None:
    """Return why `column` is not numeric, or None if it is, even with some malformed cells."""
    if is_text(column):
        with suppress(pa.ArrowInvalid):
            if pc.any(pc.is_finite(_subsample_evenly(column).cast(pa.float64()))).as_py():
                return None
        cells = sample_cells(column)
        texts = [cell for cell in cells if not _is_number_or_quantity(cell)]
        # One or two placeholders, such as "not measured", may replace most of the numbers.
        has_placeholders = len({*texts}) <= 2 < len({*cells} - {*texts})
        is_numeric = has_placeholders or 3 * len(texts) <= 2 * len(cells)
        return "empty" if not cells else None if is_numeric else "text"
    if column.null_count == len(column):
        return "empty"
    type_checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return None if any(is_type(column.type) for is_type in type_checks) else "not numbers"


def _is_number_or_quantity(cell: str) -> bool:
    return is_number(cell) or bool(_QUANTITY.fullmatch(cell) and not _DATE.fullmatch(cell))


def detect_notation(columns: Iterable[pa.Array], decimal: str | None, has_floats: bool) -> Notation:
    """Return `decimal` if it is set, or else the majority mark of the unambiguous numbers."""
    if decimal:
        return Notation(decimal, has_grouping=True)
    votes, ambiguous_cell, has_grouping = {".": int(has_floats), ",": 0}, None, False
    for column in filter(is_text, columns):
        if max(votes.values()) > _MAX_VOTES:
            break
        if not has_matching_cell(column, "[.,]"):
            continue
        cells = [cell.strip(_SYMBOLS).strip() for cell in sample_cells(column) if is_number(cell)]
        has_integers = any(cell.isdigit() for cell in cells)
        for mark, other_mark in ".,", ",.":
            marked = [c for c in cells if c.count(mark) == 1 and c.find(mark) > c.rfind(other_mark)]
            certain = [cell for cell in marked if not _AMBIGUOUS_NUMBER.fullmatch(cell)]
            votes[mark] += len(certain)
            has_grouping |= any(other_mark in cell for cell in certain)
            if marked and not certain and (mark == "," or has_integers):
                ambiguous_cell = marked[-1]
                # 987 beside 1,234 is a column of integers, if other columns have a decimal point.
                has_grouping |= has_integers and not any(other_mark in cell for cell in cells)
    if ambiguous_cell and not any(votes.values()):
        raise ValueError(
            f"The mark in {ambiguous_cell!r} may be a decimal mark or a thousands separator. "
            "Pass --decimal . or --decimal ,"
        )
    return Notation(max(votes, key=votes.__getitem__), has_grouping, not any(votes.values()))


def to_floats(column: pa.Array, notation: Notation) -> NDArray[np.floating]:
    """Return the values of `column`, with NaN for each non-numeric cell."""
    if is_text(column):
        column = _parse_numbers(column, notation)
    elif column.type != pa.float32():
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)


def _parse_numbers(cells: pa.Array, notation: Notation) -> pa.Array:
    if notation.decimal == ".":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    # Cells without the first cell's symbol are invalid: 5% differs from 5, and $5 from €5.
    if symbol := get_symbol(cells):
        stripped = pc.replace_substring(cells, symbol, "", max_replacements=1)
        cells = pc.if_else(pc.match_substring(cells, symbol), stripped, None)
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    mark = notation.decimal
    grouping = "['’ \u00a0\u202f" + (".,".replace(mark, "") if notation.has_grouping else "") + "]"
    integer_part = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    pattern = rf"{integer_part}([{mark}]\d*)?|[{mark}]\d+|\d+[{mark}]?\d*[eEdD][-+]?\d+"
    is_valid = pc.match_substring_regex(cells, f"^[-+]?({pattern})$")
    cells = pc.replace_substring_regex(pc.if_else(is_valid, cells, None), grouping, "")
    cells = pc.replace_substring(pc.ascii_lower(cells), "d", "e")  # Fortran exponent
    return pc.replace_substring(cells, mark, ".").cast(pa.float64())
