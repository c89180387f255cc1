"""Readers for the .ts and .tsv formats of the UCR and UEA time series archives."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ..columns.features import Features, parse_columns
from ..messages import wrap_parse_errors
from ..options import TableOptions
from ..readers import read_table
from ..readers.numbers import is_missing
from .base import Recordings, import_optional


def is_ucr_table(path: str, options: TableOptions, layout: str | None) -> bool:
    """Whether the first column is a class label, by `layout` or the archive's naming convention."""
    has_archive_name = re.fullmatch(r".+_(TRAIN|TEST)\.(tsv|txt)(\.\w+)?", Path(path).name)
    has_explicit_format = layout or options.header or options.columns or options.exclude
    return layout == "ucr" or bool(has_archive_name and not has_explicit_format)


def read_ucr_table(path: str, options: TableOptions) -> list[Recordings]:
    if options.columns or options.exclude:
        raise ValueError("--columns and --exclude do not apply to --layout ucr.")
    table = read_table(path, replace(options, header=bool(options.header)))
    if len(table.columns) < 2:
        raise ValueError("Expected a class label and samples in each row, got one column.")
    values = parse_columns(table, range(1, len(table.columns)), options)
    for column, samples in values.items():
        rows = np.flatnonzero(np.isnan(samples))
        for cell in table.columns[column].take(rows).unique().to_pylist():
            if isinstance(cell, str) and cell.strip() and not is_missing(cell):
                raise ValueError(
                    f"Column {column + 1} has {cell!r}, expected a number or NaN. If the file has "
                    "a header, pass --header."
                )
    features = Features(table, values, {0: "class label"})
    names = [table.format_location(row) for row in range(len(table.line_numbers))]
    classes = [str(cell).strip() for cell in table.columns[0].to_pylist()]
    notes = table.notes + features.describe_columns()[1:]
    return [
        replace(recordings, notes=notes, row_features=features)
        for recordings in _convert_cases(list(features.to_matrix()[:, None]), names, classes)
    ]


def read_ts(path: str, options: TableOptions) -> list[Recordings]:
    datasets = import_optional("aeon.datasets", "aeon", ".ts")
    with wrap_parse_errors(".ts"), TemporaryDirectory() as directory:
        # aeon reads only paths, and fails on a blank line among the cases.
        lines = Path(path).read_text(options.encoding or "utf-8-sig").splitlines(keepends=True)
        copy = Path(directory, "cases.ts")
        copy.write_text("".join(filter(str.strip, lines)), "utf-8")
        cases, classes, metadata = datasets.load_from_ts_file(str(copy), return_meta_data=True)
    # aeon's parser for that variant drops signs, exponents and integer samples.
    if metadata["timestamps"]:
        raise ValueError("A .ts file with '@timeStamps true' is not supported.")
    if not len(cases):
        raise ValueError("The file has no cases after a '@data' line.")
    names = [f"case {index + 1}" for index in range(len(cases))]
    return _convert_cases(list(cases), names, [str(label) for label in classes])


def _convert_cases(cases: list[NDArray], names: list[str], classes: list[str]) -> list[Recordings]:
    """Remove the trailing NaN with which the archives pad a case to the maximum length."""
    results = []
    for index, (case, name) in enumerate(zip(cases, names, strict=True)):
        has_sample = ~np.isnan(case).all(axis=0)
        samples = case[:, : len(has_sample) - has_sample[::-1].argmax()]
        if not (is_finite := np.isfinite(samples).all(axis=0)).all():
            raise ValueError(
                f"The signal in {name} has a missing or infinite sample at 0-based index "
                f"{is_finite.argmin()}. Interpolate the missing samples first."
            )
        case_classes = classes[index : index + 1] or None
        results.append(
            Recordings(samples[None], [name], classes=case_classes, allows_unequal_lengths=True)
        )
    return results
