"""Detection of the field separator of a text file."""

import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..options import SPACE, TableOptions
from .fields import HEAD_LINES, create_csv_reader
from .numbers import find_numeric_rows, is_number, sample_cells
from .table import Table

_MAX_HEAD_CHARACTERS = 300_000
#: Among this many distinct fractional parts, one almost certainly starts with a zero.
_MIN_DISTINCT_FRACTIONS = 60


def detect_separator(lines: pa.Array, options: TableOptions) -> str:
    head = lines[:HEAD_LINES]
    sizes = np.cumsum(pc.binary_length(head).to_numpy())
    head = head[: max(int(np.searchsorted(sizes, _MAX_HEAD_CHARACTERS)), 20)].to_pylist()
    head = [re.sub("[\r\n]", " ", line) for line in head]
    quoting = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
    rows = {}
    for sep in "\t;|," + SPACE:
        numeric_rows = find_numeric_rows(create_csv_reader(head, sep, quoting=quoting))
        rows[sep] = [row for row in numeric_rows if len(row) > 1]
    space_rows = rows.pop(SPACE)
    best = max(rows, key=lambda sep: _count_digits(rows[sep]))
    # A single column with decimal commas has no separator, and its name may contain spaces.
    fallback = SPACE if space_rows else ";"
    if not rows[best]:
        return fallback if space_rows or options.decimal == "," else ","
    if best == "\t" and len(space_rows) > len(rows[best]):
        return SPACE  # alignment tabs, some of them repeated
    if best == ",":
        cells = [cell for row in space_rows for cell in row if "," in cell]
        if 2 * len(space_rows) > len(rows[best]) and 2 * sum(map(is_number, cells)) >= len(cells):
            return SPACE  # "1,5 2,5"
        if options.decimal == "," and not any(re.search('",|,"', line) for line in head):
            return fallback
    return best


def _count_digits(rows: list[list[str]]) -> int:
    return sum(map(str.isdigit, "".join(cell for row in rows for cell in row if is_number(cell))))


def check_comma_is_separator(table: Table) -> None:
    """Raise if two comma-separated columns may be one column of numbers that contain commas."""
    if len(table.columns) != 2 or (table.header and not table.header[1].startswith(" ")):
        return
    cells = pc.binary_join_element_wise(*table.columns, pa.scalar(",", table.columns[0].type))
    lines = [line for line in sample_cells(cells) if re.search(r"\d", line)]
    if not lines or not all(re.fullmatch(r"[-+]?\d+,(\d+|\d{3}\.\d+)", line) for line in lines):
        return
    integer_parts, fractions = map(set, zip(*(line.split(",") for line in lines), strict=True))
    if not any(re.match(r"0\d", part) for part in fractions):
        # Fractional parts have either a fixed length or no trailing zeros.
        has_final_zeros = any(re.fullmatch(r"\d+0", part) for part in fractions)
        is_variable_length = len({*map(len, fractions)}) > 1
        has_enough_values = len(fractions) >= _MIN_DISTINCT_FRACTIONS and len(integer_parts) > 2
        if (has_final_zeros and is_variable_length) or has_enough_values or "." in lines[0]:
            return
    hint = "--sep ';' --decimal ." if "." in lines[0] else "--decimal ,"
    raise ValueError(
        f"{lines[0]!r} may be one number or two. Pass {hint} for one column, or --sep , for two."
    )
