"""The table of clusters in the summary."""

from typing import Any

import numpy as np

MAX_LISTED_CLUSTERS = 30


def describe_clusters(
    model: Any,
    unit: str = "rows",
    labels: Any = None,
    weights: Any = None,
    table_lines: list[str] | None = None,
) -> list[str]:
    """Describe `labels`, which are by default those of the training rows.

    `table_lines` replace the header and the lines of the listed clusters.
    """
    labels = model.labels_ if labels is None else labels
    sizes, totals = (np.bincount(labels + 1, w, model.n_clusters_ + 1) for w in (None, weights))
    return describe_cluster_sizes(model, sizes, totals, unit, table_lines)


def describe_cluster_sizes(
    model: Any, sizes: Any, totals: Any, unit: str = "rows", table_lines: list[str] | None = None
) -> list[str]:
    """`sizes` and the weights `totals` have one entry for the noise, then one for each cluster."""

    def format_line(name: object, bins: slice) -> str:
        return (
            f"{name:>9} {sizes[bins].sum():>11,} {totals[bins].sum() / (totals.sum() or 1):>7.1%}"
        )

    listed_count = min(model.n_clusters_, MAX_LISTED_CLUSTERS)
    lines = table_lines or [
        f"{'cluster':>9} {unit:>11} {'share':>7}",
        *(format_line(c, slice(c + 1, c + 2)) for c in range(listed_count)),
    ]
    if model.n_clusters_ > listed_count:
        lines.append(format_line("others", slice(listed_count + 1, None)))
    if sizes[0]:
        lines.append(format_line("noise, -1", slice(1)))
    return [f"Method: {type(model).__name__}", f"Clusters: {model.n_clusters_:,}", "", *lines]
