"""Uncomputed formulas are rejected, and Excel tables and filters include the label column."""

import re
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter
from support.tables import POINTS

from fastdpc import AutoDPC

LABELS = AutoDPC().fit_predict(POINTS).tolist()


@contextmanager
def create_workbook():
    """Save in.xlsx with a title in row 1, the header in row 2 and `POINTS` in A3:B122."""
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row, values in enumerate([["Title"], ["x", "y"], *POINTS.tolist()]):
            sheet.write_row(row, 0, values)
        yield workbook, sheet


@pytest.mark.parametrize("calculation_mode", ["auto", "manual"])
@pytest.mark.parametrize("number_format", ["General", "yyyy-mm-dd", "[h]:mm"])
@pytest.mark.parametrize("placeholder", [0, ""])
def test_uncomputed_formula_raises(run_cli, calculation_mode, number_format, placeholder):
    with create_workbook() as (workbook, sheet):
        workbook.set_calc_mode(calculation_mode)
        cell_format = workbook.add_format({"num_format": number_format})
        sheet.write_formula("B122", "=A122*2", cell_format, placeholder)
    assert run_cli("cluster in.xlsx --missing skip").has_error("B122", "no saved value")


def test_uncomputed_array_formula_range_raises(run_cli):
    with create_workbook() as (_, sheet):
        sheet.write_array_formula("B3:B122", "{=A3:A122*2}", None, 1.5)
    assert run_cli("cluster in.xlsx").has_error("B4", "no saved value")


def test_uncomputed_formula_outside_table_is_ignored(run_cli):
    with create_workbook() as (_, sheet):
        sheet.write_formula("A1", "=TODAY()")
        sheet.write_formula("B123", "=SUM(B3:B122)")
        sheet.write_formula("B3", "=1*A3", None, POINTS[0, 1])
    result = run_cli("cluster in.xlsx --skip-rows 1 --skip-footer 1 -o -")
    assert [int(line.split(",")[2]) for line in result.stdout.splitlines()[1:]] == LABELS


def test_computed_zero_is_read(run_cli):
    with create_workbook() as (_, sheet):
        sheet.write_formula("B3", "=A3-A3")
    # A spreadsheet application removes this flag when it saves the computed values.
    with ZipFile("in.xlsx") as source, ZipFile("computed.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert run_cli("cluster computed.xlsx -o -").stdout.splitlines()[1].split(",")[1] == "0"


def test_filter_includes_label_column(run_cli):
    with create_workbook() as (_, sheet):
        sheet.autofilter("A2:B122")
    run_cli("cluster in.xlsx -o out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active.auto_filter.ref == "A2:C122"


def test_excel_table_includes_label_column(run_cli):
    with create_workbook() as (_, sheet):
        sheet.add_table("A2:B122", {"columns": [{"header": "x"}, {"header": "y"}]})
    assert run_cli("cluster in.xlsx -o out.xlsx --label-column X").has_error("--label-column")
    assert not Path("out.xlsx").exists()
    run_cli("cluster in.xlsx -o out.xlsx --label-column", '<"é&')
    (table,) = openpyxl.load_workbook("out.xlsx").active.tables.values()
    assert table.ref == table.autoFilter.ref == "A2:C122"
    assert [(c.id, c.name) for c in table.tableColumns] == [(1, "x"), (2, "y"), (3, '<"é&')]


def test_formatted_empty_cells_are_not_part_of_table(run_cli):
    with create_workbook() as (workbook, sheet):
        for reference in "A200000", "XFD1", "C3", "C4", "E4", "D5":
            sheet.write_blank(reference, None, workbook.add_format({"bold": True}))
    assert run_cli("cluster in.xlsx -o out.xlsx").exit_code == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [sheet.cell(row, 3).value for row in range(2, 123)] == ["cluster", *LABELS]
    assert sheet["E4"].font.bold
    with ZipFile("out.xlsx") as archive:
        xml = archive.read("xl/worksheets/sheet1.xml").decode()
    references = re.findall(r'<c r="([A-Z][345])"', xml)
    assert " ".join(references) == "A3 B3 C3 A4 B4 C4 E4 A5 B5 C5 D5"


@pytest.mark.parametrize(
    "replacements",
    [
        [],
        [(rb' r="\w+"', b"")],
        [(rb"<(/?)(?=\w)", rb"<\1x:"), (rb"xmlns=", b"xmlns:x=")],
        [(rb"><(?=row|c |/row)", b">\n<"), (rb'"', b"'")],
    ],
    ids=["default", "no references", "namespace prefix", "indented with single quotes"],
)
def test_several_columns_are_added_to_any_serialization(run_cli, replacements):
    with create_workbook() as (_, sheet):
        sheet.add_table("A2:B122", {"columns": [{"header": "x"}, {"header": "y"}]})
    with ZipFile("in.xlsx") as source, ZipFile("rewritten.xlsx", "w") as target:
        for name in source.namelist():
            xml = source.read(name)
            for pattern, replacement in replacements * name.endswith("/sheet1.xml"):
                xml = re.sub(pattern, replacement, xml)
            target.writestr(name, xml)
    result = run_cli("cluster rewritten.xlsx -o out.xlsx --add-columns noise,outlier-score")
    assert result.exit_code == 0, result.stderr
    sheet, model = openpyxl.load_workbook("out.xlsx").active, AutoDPC().fit(POINTS)
    _, header, *rows = sheet.values
    assert header == ("x", "y", "cluster", "cluster_noise", "cluster_outlier_score")
    assert rows == [
        *zip(*POINTS.T, LABELS, model.halo_, model.outlier_scores_.round(4), strict=True)
    ]
    (table,) = sheet.tables.values()
    assert (table.ref, table.column_names) == ("A2:E122", [*header])
