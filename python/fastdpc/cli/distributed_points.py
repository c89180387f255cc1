"""Implementation of `fastdpc cluster` for a Parquet data set, on Dask."""

import copy
import logging
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import dask.array as da
import numpy as np
import pyarrow as pa
from distributed import Client
from numpy.typing import NDArray
from pyarrow import parquet
from tqdm import tqdm

from .._distributed.tasks import compute, map_parts, persist
from .._table.model import TableModel, convert_to_radians
from .columns.features import Features
from .columns.preprocessing import create_table_model
from .geography import check_not_radians
from .messages import prefix_errors_with_path
from .options import STANDARD_STREAM, TableOptions
from .outputs import OutputPaths
from .parquet_dataset import Piece, list_files, split_files
from .points import PointOptions, check_settings, convert_distance_parameters, select_columns
from .readers.arrays import read_parquet
from .summary import describe_cluster_sizes

#: The columns and their scaling are chosen from about this many rows of at most so many pieces.
_SAMPLE_ROWS, _MAX_SAMPLED_PIECES = 50_000, 32


def cluster_dataset(
    pattern: str,
    scheduler: str | None,
    options: TableOptions,
    estimator: Any,
    outputs: OutputPaths,
    settings: PointOptions,
) -> None:
    _check_options(pattern, options, outputs, settings)
    check_settings(estimator, settings)
    convert_distance_parameters(estimator)
    pieces = split_files(list_files(pattern))
    logging.getLogger("distributed").setLevel(logging.ERROR)
    with Client(scheduler) if scheduler else nullcontext():
        with prefix_errors_with_path(pattern):
            table = read_parquet(_sample_pieces(pieces), options)
            if outputs.output and outputs.label_column in (table.header or ()):
                raise ValueError(f"A column is named {outputs.label_column}. Set --label-column.")
            features = select_columns(table, options, estimator, settings, outputs.label_column)
            model, example = _fit_encoder(features, estimator, settings)
        header = table.header or []
        names = [header[c] for c in (*features.values, *features.categories)]
        chunks = map_parts(_read_points, pieces, model=model, names=names, dtype=example.dtype)
        weights = {}
        if settings.weights:
            name = header[table.find_columns([settings.weights])[0]]
            arrays = map_parts(_read_weights, pieces, name=name)
            weights["sample_weight"] = _concatenate(arrays, pieces, np.empty(0))
        estimator.fit(_concatenate(chunks, pieces, example[:0]), **weights)
        if settings.layer is not None:
            estimator = estimator.recut(layer=settings.layer)
        sizes = _write_pieces(pieces, estimator, outputs)
    if not outputs.quiet:
        summary = [f"Rows: {sizes.sum():,}", *features.describe_columns()]
        summary += [f"Scale: {model.encoder.scale}"] * (model.encoder.scale != "none")
        click.echo("\n".join([*summary, *describe_cluster_sizes(estimator, sizes, sizes)]))


def _check_options(
    pattern: str, options: TableOptions, outputs: OutputPaths, settings: PointOptions
) -> None:
    unsupported = {
        "--plot": outputs.plot,
        "--report": outputs.report,
        "--save-model": outputs.save_model,
        "--add-columns": settings.add_columns,
        f"--missing {settings.missing}": settings.missing not in ("auto", "stop"),
        "--skip-rows": options.skip_rows,
        "--skip-footer": options.skip_footer,
        "-o -": outputs.output == STANDARD_STREAM,
    }
    for option, is_set in unsupported.items():
        if is_set:
            raise click.UsageError(f"{option} requires a single file, and no --scheduler.")
    if outputs.output:
        output = Path(outputs.output).resolve()
        if output.exists() or output.is_relative_to(Path(pattern).resolve()):
            raise click.UsageError(f"{outputs.output} must be a new directory outside the input.")


def _sample_pieces(pieces: list[Piece]) -> bytes:
    """Return evenly spaced rows as a Parquet file."""
    pieces = pieces[:: -(-len(pieces) // _MAX_SAMPLED_PIECES)]
    step = -(-sum(piece.row_count for piece in pieces) // _SAMPLE_ROWS)
    tables, buffer = compute(map_parts(_sample_piece, pieces, step=step)), pa.BufferOutputStream()
    parquet.write_table(pa.concat_tables(tables, promote_options="permissive"), buffer)
    return buffer.getvalue().to_pybytes()


def _sample_piece(piece: Piece, step: int) -> pa.Table:
    return piece.read_table().take(np.arange(0, piece.row_count, step))


def _fit_encoder(
    features: Features, estimator: Any, settings: PointOptions
) -> tuple[TableModel, NDArray]:
    """Return the preprocessing, and the sample's points. `_read_points` reports missing values."""
    model, X = create_table_model(features, copy.copy(estimator), settings.scale, "skip")
    points = model.encoder.fit_transform(X[model.encoder.find_usable_rows(X)])
    if model.is_geographic and settings.angle_unit != "radians":
        if settings.angle_unit is None:
            check_not_radians(points)
        model.is_degrees, points = True, convert_to_radians(points)
    return model, points


def _read_columns(piece: Piece, names: list[str]) -> list[pa.Array]:
    table = piece.read_table(names)
    if absent := [name for name in names if name not in table.column_names]:
        raise ValueError(f"{piece.path}: There is no column {absent[0]!r}.")
    return [table[name].combine_chunks() for name in names]


def _read_points(piece: Piece, model: TableModel, names: list[str], dtype: Any) -> NDArray:
    columns = _read_columns(piece, names)
    with prefix_errors_with_path(str(piece.path)):
        X = np.column_stack([model.convert_column(*item) for item in enumerate(columns)])
        if np.isnan(X).any():
            row, column = np.argwhere(np.isnan(X))[0]
            raise ValueError(
                f"Column {names[column]} has {columns[column][row].as_py()!r} in row "
                f"{piece.first_row + row + 1}, expected a finite number or a sampled category."
            )
        points = model.encoder.transform(X)
        return (convert_to_radians(points) if model.is_degrees else points).astype(
            dtype, copy=False
        )


def _read_weights(piece: Piece, name: str) -> NDArray:
    [cells] = _read_columns(piece, [name])
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _concatenate(chunks: list[Any], pieces: list[Piece], meta: NDArray) -> da.Array:
    shapes = ((piece.row_count, *meta.shape[1:]) for piece in pieces)
    return da.concatenate(
        [da.from_delayed(*pair, meta=meta) for pair in zip(chunks, shapes, strict=True)]
    )


def _write_pieces(pieces: list[Piece], estimator: Any, outputs: OutputPaths) -> NDArray:
    """Return the sizes of the noise and of each cluster. The output appears only when complete."""
    target = outputs.output and Path(outputs.output).resolve()
    with TemporaryDirectory(prefix=".fastdpc-", dir=target.parent if target else None) as parent:
        directory = Path(parent, "output") if target else None
        constants = {
            "directory": directory,
            "name": outputs.label_column,
            "count": estimator.n_clusters_ + 1,
        }
        tasks = persist(
            map_parts(_write_piece, pieces, estimator.labels_.to_delayed(), **constants)
        )
        progress = tqdm(tasks, "Writing", disable=not estimator.verbose)
        sizes = np.sum([task.compute() for task in progress], axis=0)
        if directory and target:
            directory.rename(target)
    return sizes


def _write_piece(
    piece: Piece, labels: NDArray, directory: Path | None, name: str, count: int
) -> NDArray:
    if directory:
        path = directory / piece.output_name
        path.parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(piece.read_table().append_column(name, pa.array(labels)), path)
    return np.bincount(labels + 1, minlength=count)
