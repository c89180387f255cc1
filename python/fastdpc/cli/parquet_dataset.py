"""A directory or glob of Parquet files, divided into pieces that one task can hold."""

import glob
import os
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import parquet

from .messages import prefix_errors_with_path, wrap_parse_errors

_SUFFIXES = (".parquet", ".pq")
#: A piece ends with the row group at which it reaches this many values.
_MAX_PIECE_VALUES = 4_000_000


class Piece(NamedTuple):
    """Consecutive row groups of one file."""

    path: Path
    row_groups: list[int]
    #: The index in the file of the first row.
    first_row: int
    row_count: int
    #: The path of its labelled copy in the output directory.
    output_name: Path

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        with prefix_errors_with_path(str(self.path)), wrap_parse_errors("Parquet"):
            return parquet.ParquetFile(self.path).read_row_groups(self.row_groups, columns)


def list_files(pattern: str) -> list[Path]:
    """Return the Parquet files in the directory `pattern` and below, or those that match it."""
    if Path(pattern).is_dir():
        # Names that start with an underscore are metadata or unfinished output. `**` skips dots.
        names = glob.glob("**", root_dir=pattern, recursive=True)
        paths = [Path(pattern, n) for n in names if not any(p[0] == "_" for p in Path(n).parts)]
    elif Path(pattern).exists():
        paths = [Path(pattern)]
    else:
        paths = list(map(Path, glob.glob(pattern, recursive=True)))
    files = [
        path.absolute() for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file()
    ]
    if not files:
        raise ValueError(f"{pattern} has no .parquet file.")
    return sorted(files)


def split_files(paths: list[Path]) -> list[Piece]:
    """Return the pieces that have rows. Their output names keep the files' relative paths."""
    root = Path(os.path.commonpath([path.parent for path in paths]))
    pieces = [piece for path in paths for piece in _split_file(path, path.relative_to(root))]
    if not pieces:
        raise ValueError("The files have no rows of data.")
    if len({piece.output_name for piece in pieces}) < len(pieces):
        raise ValueError("A file has the name of a numbered piece of another. Rename it.")
    return pieces


def _split_file(path: Path, name: Path) -> list[Piece]:
    with prefix_errors_with_path(str(path)), wrap_parse_errors("Parquet"):
        metadata = parquet.read_metadata(path)
    pieces: list[Piece] = []
    row_groups, start, stop = [], 0, 0
    for row_group in range(metadata.num_row_groups):
        row_groups.append(row_group)
        stop += metadata.row_group(row_group).num_rows
        is_full = (stop - start) * metadata.num_columns >= _MAX_PIECE_VALUES
        if stop > start and (is_full or stop == metadata.num_rows):
            numbered_name = name.with_stem(f"{name.stem}-{len(pieces):05}")
            output_name = name if stop - start == metadata.num_rows else numbered_name
            pieces.append(Piece(path, row_groups, start, stop - start, output_name))
            row_groups, start = [], stop
    return pieces
