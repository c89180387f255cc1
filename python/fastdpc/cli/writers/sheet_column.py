"""Insertion of the new columns into a copy of the input workbook.

Saving through openpyxl would drop the charts, and either the formulas or their values. The new
cells are therefore inserted into the worksheet's XML, and the other parts are copied.
"""

import re
from functools import reduce
from io import BytesIO
from typing import BinaryIO
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZipFile

from ..readers.table import Table
from .labeled import NewColumns

_TABLE_RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/table"
#: An element's groups are its namespace prefix, its attributes and its content.
_ROW, _CELL = (
    re.compile(rf"<(\w+:|){tag}(\s[^>]*?|)(?:/>|>(.*?)</\1{tag}\s*>)", re.DOTALL)
    for tag in ("row", "c")
)
_REFERENCE = re.compile(r"""\sr\s*=\s*["']([A-Z]*)(\d+)""")
#: Some readers rely on this column range of a row, which is optional.
_SPANS = re.compile(r' spans="[^"]*"')

#: The values of the new cells, by row number.
_NewRows = dict[int, tuple[float | str | None, ...]]


def append_columns(table: Table, new_columns: NewColumns, file: BinaryIO) -> None:
    """Copy the workbook of `table` to `file`, with `new_columns` after the sheet's last column."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.utils import get_column_letter

    archive, part_name = table.source
    # Such a name would otherwise be read as an escape sequence.
    names = [re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", name) for name in new_columns]
    values = zip(*(column.to_pylist() for column in new_columns.values()), strict=True)
    rows: _NewRows = dict(zip(table.line_numbers.tolist(), values, strict=True))
    if table.header_line_number:
        rows[table.header_line_number] = tuple(names)
    width = len(table.columns)
    letters = {n: get_column_letter(n) for n in range(width + 1, width + len(names) + 1)}
    # Filters and Excel tables must include the labels, or sorting would detach them from the rows.
    data_range = re.compile(
        rf'(<(?:\w+:)?(?:table|autoFilter)\b[^>]*? ref="[A-Z]+{table.header_line_number}:)'
        rf"{get_column_letter(width)}(?=\d)".encode()
    )
    new_range = rb"\1" + letters[max(letters)].encode()
    with ZipFile(BytesIO(archive)) as source, ZipFile(file, "w") as target:
        table_parts = []
        if (links_path := get_rels_path(part_name)) in source.namelist():
            links = get_dependents(source, links_path)
            table_parts = [link.target for link in links.find(_TABLE_RELATIONSHIP)]
        for item in source.infolist():
            xml = source.read(item)
            if item.filename == part_name:
                xml = data_range.sub(new_range, _insert_cells(xml.decode(), letters, rows).encode())
            elif item.filename in table_parts and data_range.search(xml):
                xml = data_range.sub(new_range, reduce(_add_table_column, names, xml))
            target.writestr(item, xml, compresslevel=1)


def _insert_cells(xml: str, letters: dict[int, str], rows: _NewRows) -> str:
    """Set the cells of the columns `letters`, which are empty but may exist to store a format."""
    from openpyxl.utils import column_index_from_string

    row_number = 0

    def extend_row(row: re.Match[str]) -> str:
        nonlocal row_number
        prefix, attributes, content = row.groups("")
        reference = _REFERENCE.search(attributes)
        row_number = int(reference[2]) if reference else row_number + 1
        if row_number not in rows:
            return row[0]
        cells, column, end = {}, 0, 0
        for cell in _CELL.finditer(content):
            reference = _REFERENCE.search(cell[2])
            column = column_index_from_string(reference[1]) if reference else column + 1
            cells[column], end = cell[0], cell.end()
        for (column, letter), value in zip(letters.items(), rows.pop(row_number), strict=True):
            if value is not None:
                cells[column] = _serialize_cell(prefix, f"{letter}{row_number}", value)
        content = "".join(cells[column] for column in sorted(cells)) + content[end:]
        return f"<{prefix}row{_SPANS.sub('', attributes)}>{content}</{prefix}row>"

    def extend_dimension(match: re.Match[str]) -> str:
        return match[1] + max(match[2], *letters.values(), key=column_index_from_string)

    xml = re.sub(r'(<(?:\w+:)?dimension ref="\w+:)([A-Z]+)', extend_dimension, xml, count=1)
    xml = _ROW.sub(extend_row, xml)
    if rows:
        raise ValueError(f"Cannot add cells to row {min(rows)} of the worksheet. Write .csv.")
    return xml


def _serialize_cell(prefix: str, reference: str, value: float | str) -> str:
    cell_type, content = "n", f"<{prefix}v>{value}</{prefix}v>"
    if isinstance(value, str):
        cell_type = "inlineStr"
        content = f"<{prefix}is><{prefix}t>{escape(value)}</{prefix}t></{prefix}is>"
    return f'<{prefix}c r="{reference}" t="{cell_type}">{content}</{prefix}c>'


def _add_table_column(xml: bytes, name: str) -> bytes:
    """Append the column `name` to the definition of an Excel table."""
    columns = ElementTree.fromstring(xml).findall("{*}tableColumns/{*}tableColumn")
    if name.lower() in (column.attrib["name"].lower() for column in columns):
        raise ValueError(f"The Excel table has a column {name!r}. Pass another --label-column.")
    column_id = max(int(column.attrib["id"]) for column in columns) + 1
    element = f'tableColumn id="{column_id}" name={quoteattr(name)}/>'.encode()
    xml = re.sub(rb'(tableColumns count=")\d+', rb"\g<1>%d" % (len(columns) + 1), xml)
    return re.sub(rb"</(\w+:|)tableColumns>", lambda tag: b"<" + tag[1] + element + tag[0], xml)
