"""A text table is parsed to the expected values, or raises an error that names the cause."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import CSV_ROWS, CSV_TEXT, POINTS, TRUE_LABELS, add_column

from fastdpc.cli.columns.features import select_features
from fastdpc.cli.options import TableOptions
from fastdpc.cli.readers import read_table

CSV_BODY = CSV_TEXT.removeprefix("x,y\n")
RNG = np.random.default_rng(1)
IDENTIFIERS = RNG.choice(np.arange(100_000, 999_999), 120, replace=False)


@pytest.fixture(scope="module")
def read_features(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read_features(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = TableOptions(**options)
        features = select_features(read_table(str(path), options), options)
        features.check_finite("Use --missing.")
        return features

    return read_features


def use_decimal_commas(text, sep):
    return text.replace(",", sep).replace(".", ",")


EQUIVALENT_VARIANTS = {
    "default": CSV_TEXT,
    "no header": CSV_BODY,
    "no final newline": CSV_TEXT.rstrip(),
    "byte-order mark": "\ufeff" + CSV_TEXT,
    "byte-order mark before a number": "\ufeff" + CSV_BODY,
    "CRLF": CSV_TEXT.replace("\n", "\r\n"),
    "CR": CSV_TEXT.replace("\n", "\r"),
    "blank rows": "\n" + CSV_TEXT.replace("\n", "\n\n , \n"),
    "semicolons": CSV_TEXT.replace(",", ";"),
    "bars": CSV_TEXT.replace(",", "|"),
    "tabs": CSV_TEXT.replace(",", "\t"),
    "doubled tabs": CSV_TEXT.replace(",", "\t\t", 9).replace(",", "\t"),
    "aligned": "".join(f"{x:9} {y:9}\n" for x, y in POINTS),
    "space after comma": CSV_TEXT.replace(",", ", "),
    "trailing commas": "x,y\n" + CSV_BODY.replace("\n", ",\n"),
    "title": "Survey of 2024\n" + CSV_TEXT,
    "padded title": "Survey,\n,\n" + CSV_TEXT,
    "key-value preamble": "Made by,Ann\n\n" + CSV_TEXT,
    "title and no header": "Survey\n\n" + CSV_BODY,
    "comment": "# x y\n" + CSV_BODY.replace(",", " "),
    "sep line": "sep=;\n" + CSV_TEXT.replace(",", ";"),
    "decimal commas": use_decimal_commas(CSV_TEXT, ";"),
    "decimal commas and no header": use_decimal_commas(CSV_BODY, ";"),
    "decimal commas and spaces": use_decimal_commas(CSV_BODY, " "),
    "decimal commas in quotes": "".join(f'"{x}","{y}"\n' for x, y in POINTS).replace(".", ","),
    "minus signs": CSV_TEXT.replace("-", "−"),
    "text with separators": add_column("note", ['"a, ""b""; 12\nc"'] * 120, prepend=True),
    "text with numbers": add_column("place", [f"Plot {i}00 north" for i in range(120)]),
    "dates": add_column("day", ["01.02.2024"] * 120),
    "omitted trailing fields": add_column("note", ["a"] * 120).replace(",a\n", "\n", 5),
    "pandas index": add_column("", range(120), prepend=True),
    "pandas names": add_column("", range(120), prepend=True).replace("x,y", "0,1"),
    "row numbers": add_column(None, range(1, 121), prepend=True),
    "shuffled row numbers": add_column("n", RNG.permutation(120), prepend=True),
    "named identifier": add_column("CustomerID", IDENTIFIERS),
    "utf-16": CSV_TEXT.encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CSV_TEXT).encode("utf-16-be"),
    "Fortran exponents": CSV_BODY.replace(",", "D+00 ").replace("\n", "d0\n"),
    "R's row numbers": '"x" "y"\n' + add_column(None, range(1, 121), True).replace(",", " "),
    "R's row names": "x,y\n" + add_column(None, [f"gene{i}" for i in range(120)], True),
    "named class": add_column("class", TRUE_LABELS),
}


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_format_variant_parses_to_same_values(read_features, variant):
    np.testing.assert_array_equal(read_features(EQUIVALENT_VARIANTS[variant]).to_matrix(), POINTS)


# The file content, the expected error pattern, and the options that resolve the ambiguity.
AMBIGUOUS_VARIANTS = {
    "identifier": (
        add_column(None, IDENTIFIERS, True),
        "1 may be an identifier",
        {"exclude": ("1",)},
    ),
    "account": (add_column("account_no", IDENTIFIERS), "identifier", {"columns": ("x,y",)}),
    "leading zeros": (
        add_column("z", [f"0{t}1" for t in TRUE_LABELS]),
        "ident",
        {"exclude": ("z",)},
    ),
    "class": (add_column(None, TRUE_LABELS), "3 may be a class label", {"columns": ("1-2",)}),
    "units": (add_column("h", ["5 cm"] * 120), "h has '5 cm' in line 2", {"exclude": ("h",)}),
    "mostly missing": (add_column("h", ["?"] * 119 + [1.5]), "'\\?'", {"exclude": ("h",)}),
    "mixed percent": (add_column("h", ["5%", 5] * 60), "'5' in line 3", {"exclude": ("h",)}),
    "numbers as names": ("0,1\n" + CSV_BODY, "--header or --no-header", {"header": True}),
    "a number as a name": ("x,2024\n" + CSV_BODY, "--header or --no-header", {"header": True}),
    "short header": ("x\n" + CSV_BODY, "--skip-rows 1", {"skip_rows": 1}),
    "total": (add_column("n", "a" * 120) + "9,9,Total\n", "--skip-footer 1", {"skip_footer": 1}),
    "footer": (CSV_TEXT + "Source: us\n", "Line 122.*--skip-footer 1", {"skip_footer": 1}),
    "cp1252": (CSV_TEXT.replace("x", "é").encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "unmarked utf-16": (CSV_TEXT.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
    "unlabeled total": (
        CSV_TEXT + "{:.3f},{:.3f}".format(*POINTS.sum(axis=0)),
        "sum",
        {"skip_footer": 1},
    ),
    "title of two fields": ("Birds, in spring\n" + CSV_TEXT, "--skip-rows 1", {"skip_rows": 1}),
    "subjects": (add_column("Subject", np.arange(120) % 40), "ident", {"exclude": ("3",)}),
    "pairs of rows": (add_column("p", np.arange(120) // 2, True), "ident", {"exclude": ("p",)}),
    "small codes": (add_column("p", RNG.permutation(200)[:120]), "ident", {"exclude": ("p",)}),
    "grouped first column": (
        add_column(None, TRUE_LABELS, True),
        "1 may be a class",
        {"exclude": ("1",)},
    ),
    "mostly placeholders": (
        add_column("h", [1.5, 2, 3] + ["low"] * 117),
        "'low'",
        {"exclude": ("h",)},
    ),
    "quoted word": (add_column("n", ['"Big" Joe'] * 120), "--no-quotes", {"quotes": False}),
    "ditto marks": (add_column("n", ["a", '"', '"'] * 40), "--no-quotes", {"quotes": False}),
}


@pytest.mark.parametrize("variant", AMBIGUOUS_VARIANTS)
def test_ambiguous_variant_error_names_option(read_features, variant):
    content, message, options = AMBIGUOUS_VARIANTS[variant]
    with pytest.raises(ValueError, match=message):
        read_features(content)
    np.testing.assert_array_equal(read_features(content, **options).to_matrix(), POINTS)


@pytest.mark.parametrize("row_index", [0, 1, 60, 119])
@pytest.mark.parametrize("header", ["", "x,y\n"])
@pytest.mark.parametrize("row", ["1.5", "1.5,2.5,3.5", "?,2.5", "1.5,", "1.5,2..5", '1.5,"2.5'])
def test_malformed_row_error_reports_line_number(read_features, row, header, row_index):
    rows = [*CSV_ROWS[:row_index], row, *CSV_ROWS[row_index + 1 :]]
    with pytest.raises(ValueError, match=rf"[Ll]ine {row_index + 1 + bool(header)}\b"):
        read_features(header + "\n".join(rows))


def test_stray_carriage_return_raises(read_features):
    with pytest.raises(ValueError, match=r"[Ll]ine"):
        read_features("1.5,\r,2\n" + CSV_BODY)


def test_invalid_cell_in_long_column_raises(read_features):
    with pytest.raises(ValueError, match="y has '\\?' in line 6002"):
        read_features(CSV_TEXT + CSV_BODY * 49 + "1,?\n" + CSV_BODY)


@pytest.mark.parametrize("mark", ".,")
def test_ambiguous_decimal_mark_requires_option(read_features, mark):
    content = f"a;b\n1{mark}234;7\n987;9\n"
    with pytest.raises(ValueError, match="--decimal"):
        read_features(content)
    assert read_features(content, decimal=mark).to_matrix()[:, 0].tolist() == [1.234, 987]
    assert read_features(content, decimal=".,".replace(mark, "")).to_matrix()[:, 0].tolist() == [
        1234,
        987,
    ]


@pytest.mark.parametrize(
    "cell", ["1,234.5", "1.234,5", "1 234,5", "1'234.5", "$1234.5", "1,2345e3"]
)
def test_unambiguous_number_notation_parses(read_features, cell):
    assert read_features(f"a;b\n{cell};7\n").to_matrix().tolist() == [[1234.5, 7]]


@pytest.mark.parametrize(("decimal", "grouping"), [".,", ",."])
def test_thousands_separator_is_inferred_only_in_integer_column(read_features, decimal, grouping):
    content = f"a;b\n1{grouping}234;7{decimal}5\n987;9\n"
    assert read_features(content).to_matrix().tolist() == [[1234, 7.5], [987, 9]]
    with pytest.raises(ValueError, match="--decimal"):
        read_features(f"{content}2{decimal}5;8\n")


@pytest.mark.parametrize("preamble", ["", "x\n", "Length, cm\n", '"A title"\n\n'])
@pytest.mark.parametrize("template", ["{}", "{:.1f}", "{:.3f}"])
def test_decimal_comma_column_requires_option(read_features, preamble, template):
    cells = [template.format(x) for x in POINTS[:, 0]]
    content = preamble + "\n".join(cells).replace(".", ",")
    with pytest.raises(ValueError, match="--decimal"):
        read_features(content)
    assert read_features(content, decimal=",").to_matrix().tolist() == [
        [float(cell)] for cell in cells
    ]


def test_integer_pairs_parse_as_two_columns(read_features):
    assert read_features("1,5\n2,20\n").to_matrix().tolist() == [[1, 5], [2, 20]]
    assert read_features("1,5\n2,-7\n").to_matrix().tolist() == [[1, 5], [2, -7]]
    assert read_features("1,5\n2,25\n", sep=",").to_matrix().tolist() == [[1, 5], [2, 25]]
    pairs = "".join(f"{a},{b}\n" for a, b in zip(IDENTIFIERS, IDENTIFIERS[::-1], strict=True))
    assert read_features(pairs).names == ["1", "2"]


def test_short_first_row_raises(read_features):
    with pytest.raises(ValueError, match="Line 1"):
        read_features("gene,1.5\n" + add_column(None, [f"gene{i}" for i in range(120)], True))


def test_integer_measurements_are_selected(read_features):
    coordinates = "".join(f"{a} {b}\n" for a, b in zip(IDENTIFIERS, IDENTIFIERS[::-1], strict=True))
    assert read_features(coordinates).names == ["1", "2"]
    assert read_features(add_column("rooms", TRUE_LABELS)).names == ["x", "y", "rooms"]
    assert read_features(add_column("index", POINTS[:, 0])).names == ["x", "y", "index"]


@given(
    st.sampled_from(["", "\n"]).flatmap(
        lambda extra_characters: st.lists(
            st.text(' ab1,;\t"=é' + extra_characters, max_size=6), min_size=1, max_size=8
        )
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text_column_round_trips(read_features, notes, sep, quoting):
    text = io.StringIO()
    rows = [[x, note, y] for note, (x, y) in zip(notes, POINTS.tolist(), strict=False)]
    csv.writer(text, delimiter=sep, quoting=quoting).writerows([["x", "note", "y"], *rows])
    features = read_features(text.getvalue(), columns=("x,y",))
    np.testing.assert_array_equal(features.to_matrix(), POINTS[: len(notes)])
    assert features.table.columns[1].to_pylist() == notes
