"""Implementation of `fastdpc cluster`."""

from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._table.model import KILOMETRES_PER_RADIAN, TableModel, convert_to_radians
from ..explain._clustering import Clustering
from .columns.features import Features, select_features
from .columns.preprocessing import create_table_model, describe_preprocessing, has_fixed_units
from .distance_list import find_distance_columns, read_distances
from .explanation import Explanation, check_explanation_options, collect_columns
from .geography import (
    check_not_radians,
    find_coordinate_columns,
    order_latitude_first,
    parse_distance,
)
from .messages import prefix_errors_with_path
from .methods import DISTANCE_PARAMETERS
from .options import TableOptions
from .outputs import OutputPaths
from .predict import describe_input
from .readers import read_table
from .readers.table import Table
from .writers import LabeledTable


@dataclass(frozen=True)
class PointOptions:
    scale: str
    missing: str
    weights: str | None
    angle_unit: str | None
    layer: int | None
    add_columns: tuple[str, ...]


def cluster_points(
    path: str, options: TableOptions, estimator: Any, outputs: OutputPaths, settings: PointOptions
) -> None:
    check_settings(estimator, settings)
    if settings.add_columns and not outputs.output:
        raise click.UsageError("--add-columns requires --output.")
    convert_distance_parameters(estimator)
    with prefix_errors_with_path(path):
        table = read_table(path, options)
        metric = getattr(estimator, "metric", None)
        if distance_columns := find_distance_columns(table, options, metric):
            table, distances = read_distances(table, distance_columns, options)
        outputs.check_table(table)
    if distance_columns:
        _cluster_distances(path, table, distances, estimator, outputs, settings)
        return

    with prefix_errors_with_path(path):
        features = select_columns(table, options, estimator, settings, outputs.label_column)
        model, X = create_table_model(features, estimator, settings.scale, settings.missing)
        if outputs.save_model:
            model.find_columns([table.get_name(c) for c in range(len(table.columns))])
        elif not np.isnan(X).any():
            model.encoder.missing = "stop"  # no imputer has to be fitted
        is_usable = model.encoder.find_usable_rows(X)
        if not is_usable.any():
            raise ValueError("Every row has a missing value. Drop columns with --exclude.")
        rows = X if is_usable.all() else X[is_usable]
        points = model.encoder.fit_transform(rows)
        if model.is_geographic and settings.angle_unit != "radians":
            if settings.angle_unit is None:
                check_not_radians(points)
            model.is_degrees, points = True, convert_to_radians(points)

    weights = {} if features.weights is None else {"sample_weight": features.weights[is_usable]}
    estimator.fit(points, **weights)
    is_precomputed = getattr(estimator, "metric", None) == "precomputed"
    columns = [] if is_precomputed else collect_columns(model, rows)
    clustering = Clustering.create(estimator, columns, None, points, weights.get("sample_weight"))
    explanation = Explanation(clustering, settings.layer, table, is_usable)
    estimator = model.estimator = explanation.estimator
    summary = [f"Rows: {len(X):,}", *table.notes, *features.describe_columns()]
    summary += describe_preprocessing(model, X)
    if model.is_geographic and getattr(estimator, "cutoff_", None):
        summary.append(f"Cutoff: {estimator.cutoff_ * KILOMETRES_PER_RADIAN:,.6g} km")
    outputs.write_outputs(
        _create_result(explanation, features.values, settings),
        summary + ([] if outputs.quiet else explanation.describe_result()),
        estimator,
        *_get_plot_coordinates(model, rows, points),
        saved_model=(model, describe_input(features, options, settings.angle_unit)),
        report=outputs.report and explanation.render_report(path, sorted(features.excluded)),
    )


def _create_result(
    explanation: Explanation, feature_values: dict[int, NDArray], settings: PointOptions
) -> LabeledTable:
    labels = explanation.expand_rows(explanation.estimator.labels_)
    added_columns = explanation.compute_columns(settings.add_columns)
    return LabeledTable(explanation.table, labels, feature_values, added_columns)


def check_settings(estimator: Any, settings: PointOptions) -> None:
    check_explanation_options(estimator, settings.layer, settings.add_columns)
    if has_fixed_units(estimator) and settings.scale not in ("auto", "none"):
        raise click.UsageError("--scale is incompatible with --period, haversine and precomputed.")
    if settings.angle_unit and getattr(estimator, "metric", None) != "haversine":
        raise click.UsageError("--angle-unit requires --metric haversine.")


def convert_distance_parameters(estimator: Any) -> None:
    for name in DISTANCE_PARAMETERS:
        option, value = f"--{name.replace('_', '-')}", getattr(estimator, name, None)
        if value is not None and getattr(estimator, "metric", None) == "haversine":
            setattr(estimator, name, parse_distance(option, value))
        elif isinstance(value, str) and value.lower().endswith("m"):
            raise click.UsageError(f"{option} {value} requires --metric haversine.")


def select_columns(
    table: Table, options: TableOptions, estimator: Any, settings: PointOptions, label_column: str
) -> Features:
    weight_columns = table.find_columns([settings.weights] if settings.weights else [])
    if len(weight_columns) > 1:
        raise click.UsageError(f"--weights takes one column, got {len(weight_columns)}.")
    is_geographic = getattr(estimator, "metric", None) == "haversine"
    columns = range(len(table.columns))
    excluded = {c: "earlier result" for c in columns if table.get_name(c) == label_column}
    if is_geographic and (coordinates := find_coordinate_columns(table)):
        excluded = {c: "not a coordinate" for c in columns if c not in coordinates}
    allow_categories = not has_fixed_units(estimator)
    features = select_features(table, options, weight_columns, allow_categories, excluded)
    if is_geographic:
        order_latitude_first(features)
    return features


def _get_plot_coordinates(
    model: TableModel, rows: NDArray, points: NDArray
) -> tuple[NDArray, list[str] | None]:
    """Up to two numeric columns are plotted in the input's units, with latitude on the y axis."""
    if points.shape[1] > 2:
        return points, None
    step = -1 if model.is_geographic else 1
    return model.encoder.impute(rows)[:, ::step], model.columns[::step]


def _cluster_distances(
    path: str,
    table: Table,
    distances: Any,
    estimator: Any,
    outputs: OutputPaths,
    settings: PointOptions,
) -> None:
    if getattr(estimator, "metric", None) not in ("euclidean", "precomputed"):
        raise click.UsageError("A list of distances requires --metric precomputed.")
    if settings.weights or outputs.save_model or settings.scale not in ("auto", "none"):
        raise click.UsageError("A list of distances takes no --weights, --scale or --save-model.")
    if (outputs.plot or outputs.report) and sparse.issparse(distances):
        raise click.UsageError("--plot and --report require the distances of all pairs.")
    estimator.set_params(metric="precomputed").fit(distances)
    clustering = Clustering.create(estimator, None, None, distances, None)
    explanation = Explanation(clustering, settings.layer, table, np.full(distances.shape[0], True))
    summary = [f"Points: {len(estimator.labels_):,}", *table.notes, *explanation.describe_result()]
    result = _create_result(explanation, {}, settings)
    report = outputs.report and explanation.render_report(path, [0])
    outputs.write_outputs(result, summary, explanation.estimator, distances, None, report=report)
