"""Readers for recordings, selected by file suffix."""

from dataclasses import replace
from pathlib import Path

from ..options import TableOptions
from ..recording_options import RecordingOptions
from .archives import is_ucr_table, read_ts, read_ucr_table
from .arrays import read_arrays
from .base import Recordings
from .sampled import read_audio, read_edf
from .tables import read_table_recordings

__all__ = ["Recordings", "read_recordings"]


def read_recordings(
    path: str, table_options: TableOptions, options: RecordingOptions
) -> list[Recordings]:
    """Read a file. `options.rate` applies to the recordings that have no rate of their own."""
    return [
        replace(item, path=path, rate=item.rate or options.rate)
        for item in _read_by_suffix(path, table_options, options)
    ]


def _read_by_suffix(
    path: str, table_options: TableOptions, options: RecordingOptions
) -> list[Recordings]:
    suffix = Path(path).suffix.lower()
    if suffix in (".edf", ".bdf"):
        return read_edf(path, table_options, options.layout)
    if suffix in (".wav", ".flac"):
        return read_audio(path, table_options, options.layout)
    if suffix in (".mat", ".npy", ".ts"):
        if table_options.columns or table_options.exclude:
            raise ValueError(f"--columns and --exclude do not apply to {suffix} files.")
        return read_ts(path, table_options) if suffix == ".ts" else read_arrays(path, options)
    if is_ucr_table(path, table_options, options.layout):
        return read_ucr_table(path, table_options)
    return [read_table_recordings(path, table_options, options)]
