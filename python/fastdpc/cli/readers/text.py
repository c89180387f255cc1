"""Reader for delimited and space-aligned text."""

import codecs
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..options import TableOptions
from .fields import split_records
from .layout import build_table
from .separator import check_comma_is_separator, detect_separator
from .table import Table

_BOM = "\ufeff"
_ENCODING_BY_BOM = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class TextSource(NamedTuple):
    """The file's text is `bom`, followed by `lines` joined with `newline`."""

    bom: str
    lines: pa.Array
    newline: str
    encoding: str
    sep: str
    #: For each record: the 0-based indices of its first and last lines, and its field count.
    starts: NDArray[np.integer]
    ends: NDArray[np.integer]
    widths: NDArray[np.integer]


def read_text(data: bytes, options: TableOptions) -> Table:
    encoding = options.encoding or _ENCODING_BY_BOM.get(data[:2], "utf-8")
    text = _decode_text(data, encoding)
    bom = _BOM if text.startswith(_BOM) else ""
    # CRLF lines keep their CR, so that mixed line endings are written back unchanged.
    newline = "\r" if re.match(r"[^\r\n]*\r+[^\r\n]", text) else "\n"
    lines = pc.split_pattern(pa.array([text[len(bom) :]], pa.large_string()), newline).flatten()
    n_skipped = min(options.skip_rows, len(lines))
    last_quote = text.rfind('"') if options.quotes else -1
    n_quoted = max(text.count(newline, 0, last_quote) + 1 - n_skipped, 0) if last_quote >= 0 else 0
    del data, text

    body = pc.utf8_rtrim(lines[n_skipped:], "\r")
    sep = options.sep or detect_separator(body, options)
    cells, starts = split_records(body, sep, n_skipped, n_quoted)
    table = build_table(cells, starts + 1, options, "line")
    if sep == ";":  # the separator of locales with a decimal comma
        table.decimal = options.decimal
    has_quoted_data = n_skipped + n_quoted >= table.line_numbers[0]
    if sep == "," and not (options.sep or options.decimal or has_quoted_data):
        check_comma_is_separator(table)
    ends, widths = np.append(starts[1:], len(lines)) - 1, pc.list_value_length(cells).to_numpy()
    table.source = TextSource(bom, lines, newline, encoding, sep, starts, ends, widths)
    return table


def _decode_text(data: bytes, encoding: str) -> str:
    hint = "Pass the encoding, such as --encoding cp1252 or --encoding utf-16."
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line_number} is not valid {encoding}. {hint}") from None
    if "\0" in text:
        raise ValueError(f"The file contains NUL bytes, so it is not {encoding} text. {hint}")
    return text
