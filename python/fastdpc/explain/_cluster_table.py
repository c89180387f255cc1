"""The table with one description for each cluster."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import Integers
from .._utils.validation import check_integer
from ..neighbors import knn
from ._clustering import Clustering, group_rows
from ._contrasts import FeatureContrast, find_contrasts

_REPRESENTATIVE_COUNT = 3


class ClusterDescription(NamedTuple):
    """One row of a :class:`ClusterTable`."""

    cluster: int
    #: The number of rows.
    size: int
    #: The fraction of all rows, or of the total `sample_weight`.
    share: float
    #: The values of the centre row, by column name.
    center: dict[str, Any]
    #: The index of the centre row, then those of the densest other distinct rows.
    representative_rows: list[int]
    #: The cluster's entry of ``cluster_scores_``, or None if the model has none.
    stability: float | None
    #: The cluster with the nearest centre, or None for one cluster or a sparse distance graph.
    nearest_cluster: int | None
    #: The distinguishing features, in descending effect size.
    features: list[FeatureContrast]


class ClusterTable(list[ClusterDescription]):
    """A list of :class:`ClusterDescription`, which prints as a table."""

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns for a data frame, with the distinguishing features as text."""
        columns = {n: [getattr(row, n) for row in self] for n in ClusterDescription._fields}
        return columns | {"features": ["; ".join(map(str, row.features)) for row in self]}

    def __repr__(self) -> str:
        data = self.to_dict()
        columns = {
            "  cluster": [str(cluster) for cluster in data["cluster"]],
            "       rows": [f"{size:,}" for size in data["size"]],
            "  share": [f"{share:.1%}" for share in data["share"]],
            " stability": ["" if s is None else f"{s:.2f}" for s in data["stability"]],
            " nearest": ["" if c is None else str(c) for c in data["nearest_cluster"]],
        }
        cells = [
            [name, *(cell.rjust(len(name)) for cell in column)]
            for name, column in columns.items()
            if any(column)
        ]
        if any(data["features"]):
            cells.append([f" {text}" for text in ["distinguishing features", *data["features"]]])
        return "\n".join(" ".join(line).rstrip() for line in zip(*cells, strict=True))


def describe_clusters(
    model: Any,
    X: Any = None,
    *,
    features: Sequence[str] | None = None,
    max_features: int = 3,
    points: Any = None,
    sample_weight: ArrayLike | None = None,
) -> ClusterTable:
    """Describe each cluster of a fitted model, in the units of X.

    Parameters
    ----------
    model : fitted clusterer, or a Pipeline that ends in one
    X : array-like, data frame, Arrow table or dict of columns, optional
        Any data about the training rows, such as their values before scaling. It may contain text
        and missing values. If it is absent or sparse, no features are described.
    features : sequence of str, optional
        The columns to compare between clusters. By default, all.
    max_features : int, default=3
        The maximum number of distinguishing features of each cluster.
    points : array-like, optional
        The input of `fit`, by default X. Only the grid methods and ``metric="precomputed"`` use it.
    sample_weight : array-like of shape (n_rows,), optional
        The row weights for shares, medians and effect sizes.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import AutoDPC
    >>> from fastdpc.explain import describe_clusters
    >>> X, _ = make_blobs([300, 300], centers=[[0, 0], [0, 20]], random_state=0)
    >>> table = describe_clusters(AutoDPC(2).fit(X), X)
    >>> table[0].size, table[0].nearest_cluster, table[0].features[0].name
    (300, 1, 'feature 1')
    """
    check_integer("max_features", max_features)
    clustering = Clustering.create(model, X, features, points, sample_weight)
    return build_table(clustering, np.arange(clustering.clusterer.n_clusters_), max_features)


def build_table(
    clustering: Clustering, clusters: Integers, max_features: int, only_centers: bool = False
) -> ClusterTable:
    """Describe `clusters`. `only_centers` skips the search for the densest rows."""
    clusterer, weights = clustering.clusterer, clustering.weights
    if not len(clusters):
        return ClusterTable()
    groups = group_rows(clusterer.labels_, clusterer.n_clusters_)
    totals = np.array([len(rows) if weights is None else weights[rows].sum() for rows in groups])
    if hasattr(clusterer, "center_indices_"):
        centers = clusterer.center_indices_
        representatives = [
            [int(centers[c])]
            if only_centers
            else _select_densest_rows(clusterer, groups[c], centers[c])
            for c in clusters
        ]
    else:
        central_rows = [_select_central_rows(clustering, rows) for rows in groups[:-1]]
        centers = np.array([rows[0] for rows in central_rows])
        representatives = [central_rows[cluster] for cluster in clusters]
    scores = getattr(clusterer, "cluster_scores_", None)
    nearest_clusters = _find_nearest_centers(clustering, centers)
    contrasts = find_contrasts(clustering.columns, groups, clusters, weights, max_features)
    center_values = {c.name: c.get_values(centers[clusters]) for c in clustering.columns}
    return ClusterTable(
        ClusterDescription(
            cluster,
            len(groups[cluster]),
            float(totals[cluster] / totals.sum()),
            {name: values[index] for name, values in center_values.items()},
            representatives[index],
            None if scores is None else float(scores[cluster]),
            nearest_clusters[cluster],
            contrasts[index],
        )
        for index, cluster in enumerate(clusters.tolist())
    )


def _select_densest_rows(clusterer: Any, rows: Integers, center: int) -> list[int]:
    rows = rows[(clusterer.delta_[rows] > 0) & (rows != center)]  # a duplicate has δ = 0
    if len(rows) > _REPRESENTATIVE_COUNT:
        densest = np.argpartition(-clusterer.density_[rows], _REPRESENTATIVE_COUNT)
        rows = rows[densest[:_REPRESENTATIVE_COUNT]]
    rows = rows[np.argsort(-clusterer.density_[rows], kind="stable")]
    return [int(center), *rows[: _REPRESENTATIVE_COUNT - 1].tolist()]


def _select_central_rows(clustering: Clustering, rows: Integers) -> list[int]:
    """Return the distinct rows nearest to the median, for a model without densities of rows."""
    points = clustering.points[rows]
    distances = abs(points - np.median(points, axis=0)).sum(axis=1)
    selected: list[int] = []
    while len(selected) < _REPRESENTATIVE_COUNT and distances.min() < np.inf:
        selected.append(int(rows[nearest := distances.argmin()]))
        distances[(points == points[nearest]).all(axis=1)] = np.inf
    return selected


def _find_nearest_centers(clustering: Clustering, centers: Integers) -> list[int | None]:
    if len(centers) < 2 or sparse.issparse(clustering.points):
        return [None] * len(centers)
    points, metric = clustering.get_points(centers)
    return knn(points, 1, metric=metric)[1][:, 0].tolist()
