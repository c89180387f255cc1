"""Selection of centres from a decision graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._index import NeighborIndex, PointIndices
from .._utils.arrays import Floats, Integers, Mask
from .._utils.validation import check_integer, check_number, check_row_indices
from .decision_graph import DecisionGraph

#: An outlier group has at most this many rows.
MAX_OUTLIER_GROUP_SIZE = 10
#: Its neighbourhood radius exceeds that of the surrounding points by this factor.
_MIN_OUTLIER_RADIUS_RATIO = 10
#: This many more points of high γ may take the place of outlier groups.
EXTRA_CANDIDATE_COUNT = 64


@dataclass(frozen=True)
class CenterRule:
    """Selects centres by count, thresholds or row indices, or else automatically."""

    n_clusters: int | str | None = None
    min_density: float | None = None
    min_delta: float | None = None
    centers: ArrayLike | None = None
    slope_window: int = 40
    #: Whether small, distant groups are excluded from the ranking by γ.
    skip_outlier_groups: bool = True
    #: Whether an integer `n_clusters` selects the highest γ, and not one centre in each cluster.
    ranks_by_gamma: bool = True
    #: Returns one centre in each cluster of AutoDPC. It is required if `uses_hierarchy` is true.
    select_by_hierarchy: Callable[[_core.Runtime, DecisionGraph, Any], PointIndices] | None = None

    def __post_init__(self) -> None:
        thresholds = {"min_density": self.min_density, "min_delta": self.min_delta}
        thresholds = {name: value for name, value in thresholds.items() if value is not None}
        if (self.n_clusters is not None) + bool(thresholds) + (self.centers is not None) > 1:
            raise ValueError(
                "Set only one of n_clusters, the thresholds (min_density, min_delta) and centers."
            )
        for name, value in thresholds.items():
            check_number(name, value, -np.inf, closed="both")
        if isinstance(self.n_clusters, str):
            if self.n_clusters != "slope":
                raise ValueError(
                    f"n_clusters must be an integer, 'slope' or None, not {self.n_clusters!r}."
                )
        elif self.n_clusters is not None:
            check_integer("n_clusters", self.n_clusters)
        check_integer("slope_window", self.slope_window, minimum=3)

    @property
    def uses_hierarchy(self) -> bool:
        if self.n_clusters is None:
            return self.centers is None and self.min_density is None and self.min_delta is None
        return self.n_clusters != "slope" and not self.ranks_by_gamma

    @property
    def redirects_long_edges(self) -> bool:
        """Whether the classic assignment applies `classic.redirect_long_edges`."""
        return self.uses_hierarchy and not self.ranks_by_gamma

    def select_centers(self, runtime: _core.Runtime, decision_graph: DecisionGraph) -> PointIndices:
        """Return the centres in descending γ."""
        if self.uses_hierarchy:
            assert self.select_by_hierarchy is not None
            centers = self.select_by_hierarchy(runtime, decision_graph, self.n_clusters)
        elif self.centers is not None:
            centers = _convert_center_rows(decision_graph.index, self.centers)
        elif self.n_clusters is None:
            centers = self._select_by_thresholds(decision_graph)
        elif self.n_clusters == "slope":
            centers = self._select_by_slope(runtime, decision_graph)
        else:
            return self._select_by_count(runtime, decision_graph, int(self.n_clusters))
        return decision_graph.rank_by_gamma(runtime, centers)

    def exceeds_thresholds(self, density: Floats, delta: Floats) -> Mask:
        is_center = np.ones(len(density), dtype=bool)
        for values, threshold in (density, self.min_density), (delta, self.min_delta):
            if threshold is not None:
                is_center &= values > threshold
        return is_center

    def _select_by_thresholds(self, decision_graph: DecisionGraph) -> PointIndices:
        density, delta = decision_graph.density, decision_graph.delta
        is_center = self.exceeds_thresholds(density, delta)
        if not is_center.any():
            raise ValueError(
                f"No row is above min_density={self.min_density} and min_delta={self.min_delta}. "
                f"The maximum density is {density.max():g} and the maximum δ {delta.max():g}."
            )
        return np.flatnonzero(is_center).astype(np.uint32)

    def _select_by_slope(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph
    ) -> PointIndices:
        density, delta = scale_min_max(decision_graph.density), scale_min_max(decision_graph.delta)
        scaled_graph = replace(decision_graph, density=density, delta=delta)
        points = scaled_graph.select_top_gamma(runtime, min(self.slope_window, len(density)))
        return points[: count_by_slope(density[points] * delta[points])]

    def _select_by_count(
        self, runtime: _core.Runtime, decision_graph: DecisionGraph, count: int
    ) -> PointIndices:
        index = decision_graph.index
        check_cluster_count(count, index)
        candidates = decision_graph.select_top_gamma(runtime, count + EXTRA_CANDIDATE_COUNT)
        k = min(MAX_OUTLIER_GROUP_SIZE, index.n_points // (4 * count)) * self.skip_outlier_groups
        if k == 0 or not _find_outlier_groups(runtime, index, candidates[:count], k).any():
            return candidates[:count]
        # An outlier group has a high γ because of its δ alone, so it is ranked last.
        order = np.argsort(_find_outlier_groups(runtime, index, candidates, k), kind="stable")
        return candidates[np.sort(order[:count])]


def check_cluster_count(n_clusters: int, index: Any) -> None:
    """`index` is a `NeighborIndex`, or anything else with `n_points` and `n_rows`."""
    if n_clusters > index.n_points:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {index.n_points} distinct rows of positive "
            f"weight (n_samples={index.n_rows})."
        )


def scale_min_max(values: Floats) -> Floats:
    span = np.ptp(values)
    return (values - values.min()) / span if span > 0 else np.ones_like(values)


def count_by_slope(descending_gamma: Floats) -> int:
    """Return the c that maximises (c − 1)(γ_c − γ_{c+1})."""
    gaps = -np.diff(descending_gamma)
    return int(np.argmax(np.arange(len(gaps)) * gaps)) + 1 if len(gaps) else 1


def _convert_center_rows(index: NeighborIndex, centers: ArrayLike) -> PointIndices:
    """Validate the row indices `centers`, and return their points."""
    rows = check_row_indices("centers", centers, index.n_rows)
    points = index.get_row_to_point()[rows]
    check_center_rows(rows, points, np.intersect1d(rows, index.get_zero_weight_rows()))
    return points


def check_center_rows(rows: Integers, points: Integers, zero_weight_rows: Integers) -> None:
    if len(zero_weight_rows):
        raise ValueError(f"centers contains row {zero_weight_rows[0]}, whose sample_weight is 0.")
    repeated_rows = np.delete(rows, np.unique(points, return_index=True)[1])
    if len(repeated_rows):
        raise ValueError(f"centers contains row {repeated_rows[0]} twice, or a duplicate of it.")


def _find_outlier_groups(
    runtime: _core.Runtime, index: NeighborIndex, points: PointIndices, k: int
) -> Mask:
    """Return a mask of the `points` that belong to a small, distant group.

    Their `k`-neighbour radius exceeds 10 times that of their k-th neighbour, and the weight of
    their group is at most 10 median weights.
    """
    distances, neighbors = index.find_knn_of_points(runtime, points, k)
    group_radius = distances[:, -1:] / _MIN_OUTLIER_RADIUS_RATIO
    neighbor_radius = index.find_knn_of_points(runtime, neighbors[:, -1], k)[0][:, -1]
    is_outlier_group = group_radius[:, 0] > neighbor_radius
    if is_outlier_group.any() and (weights := index.get_weights()) is not None:
        member_weights = weights[neighbors] * (distances < group_radius)
        group_weights = weights[points] + member_weights.sum(axis=1)
        is_outlier_group &= group_weights <= MAX_OUTLIER_GROUP_SIZE * index.get_median_weight()
    return is_outlier_group
