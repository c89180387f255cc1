"""Reader for Excel workbooks. Cells become text, so that they share the parser of text files."""

import datetime
import re
import warnings
from io import BytesIO
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from ..messages import SelectionError, format_list, wrap_parse_errors
from ..options import TableOptions
from .layout import build_table
from .numbers import is_number
from .table import Table

#: The codes of the _xHHHH_ escapes that writers produce. openpyxl does not decode them.
ESCAPED_CODES = "00[01][0-9A-F]|005F|FFF[EF]"
_ESCAPE_SEQUENCE = re.compile(f"_x({ESCAPED_CODES})_")
#: The text of an empty string, or of 0 under a number, date or duration format.
_PLACEHOLDER = re.compile(r"0*|0[.,]0|0?0:00:00")


class SheetSource(NamedTuple):
    archive: bytes
    #: The name of the worksheet's XML file in the archive.
    part_name: str


class _Sheet:
    def __init__(self, sheet: Any, decimal: str | None) -> None:
        from openpyxl.cell.read_only import EMPTY_CELL

        self._decimal, self.has_floats = decimal or ".", False
        sheet.reset_dimensions()  # the declared dimensions may be too small, or mostly empty
        #: The cells that the file stores, by 1-based row and column number. None is no value.
        self.cells = {
            (cell.row, cell.column): self._format_cell(cell)
            for row in sheet.iter_rows()
            for cell in row
            if cell is not EMPTY_CELL
        }

    def _format_cell(self, cell: Any) -> str | None:
        if isinstance(value := cell.value, float):
            self.has_floats = True
            return repr(value).replace(".", self._decimal)
        if value is None:
            return None if cell.data_type == "n" else ""  # a formula's result is an empty string
        if isinstance(value, datetime.datetime):
            return str(value).removesuffix(" 00:00:00")
        if isinstance(value, int) and not cell.number_format.strip("0"):
            return str(value).zfill(len(cell.number_format))  # keep the displayed leading zeros
        return _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), str(value))


def read_workbook(data: bytes, options: TableOptions) -> Table:
    from openpyxl.utils import get_column_letter

    with wrap_parse_errors("an xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # unsupported styles and extensions
        reader = _open_workbook(data, data_only=True)
        title, sheet = _select_sheet(reader.wb, options)
        part_name = next(link.target for s, link in reader.parser.find_sheets() if s.name == title)
        has_formulas = re.search(rb"[<:]f[\s/>]", reader.archive.read(part_name))
        uncomputed = _find_uncomputed_cells(data, title, sheet, reader) if has_formulas else []

    texts = {key: text for key, text in sheet.cells.items() if text is not None}
    texts |= dict.fromkeys(uncomputed, "0")  # so that layout detection does not skip the row
    columns = range(1, max((column for _, column in texts), default=0) + 1)
    row_numbers = sorted({row for row, _ in texts if row > options.skip_rows})
    rows = ([texts.get((row, column), "") for column in columns] for row in row_numbers)
    records = pa.array(rows, pa.list_(pa.string()), size=len(row_numbers))
    table = build_table(records, np.array(row_numbers, int), options, "row")
    for row, column in uncomputed:
        if (table.header_line_number or table.line_numbers[0]) <= row <= table.line_numbers[-1]:
            raise ValueError(
                f"The formula in {get_column_letter(column)}{row} has no saved value, or only a "
                "placeholder. Recalculate the workbook in a spreadsheet application and save it."
            )
    table.source, table.has_floats = SheetSource(data, part_name), sheet.has_floats
    return table


def _open_workbook(data: bytes, data_only: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(BytesIO(data), read_only=True, data_only=data_only, keep_links=False)
    reader.read()
    return reader


def _select_sheet(workbook: Any, options: TableOptions) -> tuple[str, _Sheet]:
    titles, name = [sheet.title for sheet in workbook.worksheets], options.sheet
    sheets = {t: _Sheet(workbook[t], options.decimal) for t in titles if name in (None, t)}
    if not sheets:
        raise SelectionError(f"There is no sheet {name!r}. The sheets are {format_list(titles)}.")
    numeric = [t for t in sheets if any(is_number(c or "") for c in sheets[t].cells.values())]
    if len(numeric) > 1:
        raise SelectionError(
            f"Several sheets contain numbers: {format_list(numeric)}. Select one with --sheet."
        )
    return (title := next(iter(numeric or sheets))), sheets[title]


def _find_uncomputed_cells(
    data: bytes, title: str, sheet: _Sheet, reader: Any
) -> list[tuple[int, int]]:
    """Return the formula cells with no result or, in a flagged workbook, with a placeholder."""
    from openpyxl.worksheet.cell_range import CellRange

    # Parsed directly, because openpyxl reports fullCalcOnLoad even where it is absent.
    root = ElementTree.fromstring(reader.archive.read(reader.parser.workbook_part_name))
    flags = next((element.attrib for element in root.iterfind("{*}calcPr")), {})
    is_flagged = flags.get("fullCalcOnLoad") in ("1", "true") or any(
        flags.get(name) in ("0", "false") for name in ("calcOnSave", "calcCompleted")
    )
    placeholders = {
        key
        for key, text in sheet.cells.items()
        if text is None or (is_flagged and _PLACEHOLDER.fullmatch(text))
    }
    if not placeholders:
        return []
    formula_sheet = _open_workbook(data, data_only=False).wb[title]
    formula_sheet.reset_dimensions()
    formulas = (cell for row in formula_sheet.iter_rows() for cell in row if cell.data_type == "f")
    # Only the first cell in the range of an array formula stores the formula.
    ranges = (CellRange(getattr(cell.value, "ref", cell.coordinate)) for cell in formulas)
    return [key for cell_range in ranges for key in cell_range.cells if key in placeholders]
