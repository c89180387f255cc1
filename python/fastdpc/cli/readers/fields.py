"""Splitting of text lines into records and fields."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..options import SPACE
from .numbers import is_number

HEAD_LINES = 300
_MAX_FIELD_LENGTH = 2**31 - 1


def split_records(
    lines: pa.Array, sep: str, n_skipped: int, n_quoted: int
) -> tuple[pa.Array, NDArray[np.integer]]:
    """Return each record's fields and first line index. Only `lines[:n_quoted]` have quotes."""
    quoted_cells, starts = _split_quoted(lines[:n_quoted].to_pylist(), sep, n_skipped)
    if sep == SPACE:
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines[n_quoted:]))
    else:
        cells = pc.split_pattern(lines[n_quoted:], sep)
    return (
        pa.concat_arrays([quoted_cells, cells]) if n_quoted else cells,
        n_skipped + np.append(np.array(starts, int), np.arange(n_quoted, len(lines))),
    )


def create_csv_reader(lines: list[str], sep: str, **dialect: Any) -> Any:
    csv.field_size_limit(_MAX_FIELD_LENGTH)
    if sep == SPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    terminated = (line + "\n" for line in lines)
    # If most separators are followed by a space, a quote after that space opens a field.
    head = "\n".join(lines[:HEAD_LINES])
    is_padded = sep == SPACE or (sep + ' "' in head and 2 * head.count(sep + " ") > head.count(sep))
    return csv.reader(terminated, delimiter=sep, skipinitialspace=is_padded, **dialect)


def _split_quoted(lines: list[str], sep: str, n_skipped: int) -> tuple[pa.Array, list[int]]:
    records, starts = [], [0]
    reader = create_csv_reader(lines, sep, strict=True)
    try:
        for row in reader:
            start, end = starts[-1], reader.line_num
            if end > start + 1 and _are_separate_rows(lines[start : start + 2], sep, len(row)):
                raise csv.Error(f"closing in line {n_skipped + end} would merge separate rows")
            records.append("\0".join(row))  # far less memory than a string for each field
            starts.append(end)
    except csv.Error as error:
        raise ValueError(
            f"The quotes in the row at line {n_skipped + starts[-1] + 1} are unbalanced ({error}). "
            "If quotes are ordinary characters in this file, pass --no-quotes."
        ) from None
    return pc.split_pattern(pa.array(records, pa.large_string()), "\0"), starts[:-1]


def _are_separate_rows(lines: list[str], sep: str, width: int) -> bool:
    """Whether two lines, ignoring quotes, have `width` fields and the same numeric columns."""
    rows = create_csv_reader(lines, sep, quoting=csv.QUOTE_NONE)
    first, second = ([*map(is_number, row)] for row in rows)
    return first == second and len(first) == width and any(first)
