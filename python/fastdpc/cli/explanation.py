"""The explanation of a fit: layers, cluster table, added columns and report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._table.model import KILOMETRES_PER_RADIAN, TableModel
from ..explain._cluster_table import build_table
from ..explain._clustering import Clustering
from ..explain._columns import Column
from ..explain._report import render_report
from .readers.table import Table
from .summary import MAX_LISTED_CLUSTERS, describe_clusters
from .writers.labeled import cast_to_text

_MAX_SUMMARY_FEATURES = 2
_MAX_IDENTIFIER_COLUMNS = 6
#: The estimator attribute that each value of `--add-columns` requires.
_ATTRIBUTE_BY_COLUMN = {"noise": "halo_", "outlier-score": "outlier_scores_", "layers": "layers_"}


def check_explanation_options(estimator: Any, layer: int | None, added: tuple[str, ...]) -> None:
    attributes = {f"--add-columns {name}": _ATTRIBUTE_BY_COLUMN[name] for name in added}
    if layer is not None:
        attributes["--layer"] = "layers_"
        if getattr(estimator, "max_radius", None) is not None:
            raise click.UsageError("--layer and --max-radius each select a cut. Pass only one.")
    for option, attribute in attributes.items():
        if not hasattr(type(estimator), attribute):
            raise click.UsageError(
                f"{type(estimator).__name__} does not support {option}. Use --method autodpc."
            )


def collect_columns(model: TableModel, X: NDArray) -> list[Column]:
    """Return the features of the matrix X in the input's units."""
    columns = []
    for name, categories, values in zip(model.columns, model.categories, X.T, strict=True):
        if categories:
            is_missing = np.isnan(values)
            codes = pa.array(np.where(is_missing, 0, values).astype(int), mask=is_missing)
            values = pa.array(categories).take(codes)
        columns.append(Column(name, values))
    return columns


@dataclass
class Explanation:
    """`clustering` has the model as it was fitted, and `estimator` its selected layer."""

    clustering: Clustering
    layer: int | None
    table: Table
    #: Whether each row of `table` was clustered.
    is_usable: NDArray[np.bool_]

    def __post_init__(self) -> None:
        self.estimator = fitted = self.clustering.clusterer
        if self.layer is not None:
            if self.layer >= len(fitted.layers_):
                counts = [layer.n_clusters for layer in fitted.layers_]
                raise ValueError(
                    f"--layer {self.layer} is out of range: layers 0 to {len(counts) - 1} have "
                    f"the cluster counts {counts}."
                )
            self.estimator = fitted.recut(layer=self.layer)

    def describe_result(self) -> list[str]:
        clusters = np.arange(min(self.estimator.n_clusters_, MAX_LISTED_CLUSTERS))
        clustering = replace(self.clustering, clusterer=self.estimator)
        table = build_table(clustering, clusters, _MAX_SUMMARY_FEATURES, only_centers=True)
        lines = describe_clusters(
            self.estimator, weights=clustering.weights, table_lines=str(table).splitlines()
        )
        # Unlike `layers_`, the scores do not require the labels of each layer.
        fitted = self.clustering.clusterer
        has_layers = hasattr(type(fitted), "layers_") and fitted.max_radius is None
        if has_layers and len(scores := fitted._layer_scores) > 1:
            lines += ["", f"{'--layer':>9} {'clusters':>11} {'score':>7}"]
            for index, (count, score) in enumerate(scores.items()):
                marker = "  selected" * (count == self.estimator.n_clusters_)
                lines.append(f"{index:>9} {count:>11,} {score:>7.2f}{marker}")
        return lines

    def expand_rows(self, values: NDArray) -> np.ma.MaskedArray:
        """Return `values` for all rows of the table, masked where a row was not clustered."""
        expanded = np.ma.masked_all(len(self.is_usable), values.dtype)
        expanded[self.is_usable] = values
        return expanded

    def compute_columns(self, names: tuple[str, ...]) -> dict[str, np.ma.MaskedArray]:
        """Return the columns of `--add-columns`, by the suffix of their names."""
        columns = {}
        for name in names:
            if name == "noise":
                columns["noise"] = self.estimator.halo_.astype(np.int64)
            elif name == "outlier-score":
                columns["outlier_score"] = self.estimator.outlier_scores_.round(4)
            else:
                layers = enumerate(self.clustering.clusterer.layers_)
                columns |= {f"layer_{index}": layer.labels for index, layer in layers}
        return {suffix: self.expand_rows(values) for suffix, values in columns.items()}

    def render_report(self, path: str, other_columns: list[int]) -> bytes:
        """`other_columns` are the table's columns that are not features. They identify rows."""
        table, clustering = self.table, self.clustering
        identifiers = [
            Column(
                table.get_name(c),
                cast_to_text(table.columns[c].filter(pa.array(self.is_usable))),
                False,
            )
            for c in other_columns[:_MAX_IDENTIFIER_COLUMNS]
        ]
        return render_report(
            replace(clustering, columns=[*clustering.columns, *identifiers]),
            f"Clusters of {'standard input' if path == '-' else Path(path).name}",
            self.layer,
            table.line_numbers[self.is_usable],
            (KILOMETRES_PER_RADIAN, "km") if clustering.metric == "haversine" else (1, ""),
        )
