"""The fitted state of an estimator whose input was a Dask collection."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np
from tqdm import tqdm

from .. import _core
from .._index import INVALID_INDEX, NeighborIndex, PointIndices
from .._index.build import parse_approximate
from .._index.metric import Metric
from .._peaks.centers import CenterRule, check_cluster_count
from .._peaks.decision_graph import DecisionGraph
from .._peaks.denoised_hierarchy import remove_background
from .._peaks.hierarchy import PeakHierarchy
from .._utils.arrays import Integers
from .._utils.dask import is_dask, make_example_row
from .._utils.runtime import create_runtime
from .._utils.validation import check_number, check_points
from .assignment import assign_labels, replace_parents_across_gaps
from .centers import select_centers, select_cluster_maxima, select_rows
from .chunks import Chunks
from .density import build_cutoff_graph, build_knn_graph
from .graph import PartitionedGraph
from .hierarchy import Cut, PartitionedHierarchy
from .lookup import INVALID_ID, PointIds, take_values, to_ids
from .parents import PartitionedDecisionGraph
from .points import PartitionedPoints
from .rows import expand_decision_graph, expand_values, predict_labels
from .tasks import compute

#: The approximate percentage of a fit that precedes each stage.
_STAGE_PERCENTAGES = {
    "Partitions": 0,
    "Neighbours": 20,
    "Density": 45,
    "Nearest denser rows": 50,
    "Leaves": 65,
    "Hierarchy": 80,
    "Labels": 90,
}


@dataclass(frozen=True)
class _GatheredHierarchy:
    """The `PartitionedHierarchy` of a single partition, which the client computes by itself."""

    tree: PeakHierarchy

    @property
    def ids(self) -> PointIds:
        return to_ids(0, np.arange(self.tree.decision_graph.index.n_points))

    @property
    def decision_graph(self) -> PartitionedDecisionGraph:
        return _to_single_partition(self.tree.decision_graph)

    def cut(
        self, runtime: _core.Runtime, n_clusters: int | None, min_cluster_size: float | None
    ) -> Cut:
        centers, labels = self.tree.cut(runtime, n_clusters, min_cluster_size)
        return Cut(to_ids(0, centers), [labels], labels)


def _to_single_partition(graph: DecisionGraph) -> PartitionedDecisionGraph:
    parent_ids = np.where(graph.parent == INVALID_INDEX, INVALID_ID, to_ids(0, graph.parent))
    return PartitionedDecisionGraph([graph.density], [graph.delta], [parent_ids])


class Stages:
    """The results that do not depend on the cut, each computed when first needed."""

    def __init__(
        self, model: Any, X: Any, sample_weight: Any, report: Callable[[str], None]
    ) -> None:
        """Validate and partition X, and record its features in `model`."""
        if model.metric == "precomputed":
            raise ValueError("metric='precomputed' does not support a Dask collection.")
        feature_count = check_points(make_example_row(X), model).shape[1]
        metric = Metric.parse(model.metric, model.period, feature_count)
        settings = metric, parse_approximate(model.approximate), model.n_jobs
        self.runtime, self.report_stage = create_runtime(model.n_jobs), report
        report("Partitions")
        chunks = Chunks.from_collection(X, sample_weight)
        self.points = PartitionedPoints.from_chunks(chunks, feature_count, *settings)
        self.is_one_dimensional = feature_count == 1
        #: The graph has at least this many neighbours.
        self.search_count = 0

    @cached_property
    def index(self) -> NeighborIndex | None:
        """The index of all points, if they are a single partition."""
        return compute(self.points.indexes)[0] if len(self.points.indexes) == 1 else None

    @cached_property
    def graph(self) -> PartitionedGraph:
        self.report_stage("Neighbours")
        count = self.points.n_points
        k = min(_core.choose_neighbor_count(count, self.is_one_dimensional), count - 1)
        return PartitionedGraph.build(self.points, k, max(k, self.search_count))

    @cached_property
    def hierarchy(self) -> PartitionedHierarchy | _GatheredHierarchy:
        if self.index is None:
            return PartitionedHierarchy.build(self.runtime, self.graph, self.report_stage)
        tree = PeakHierarchy.build(self.runtime, self.index, self.is_one_dimensional)
        return _GatheredHierarchy(remove_background(self.runtime, tree))

    @property
    def is_approximate(self) -> bool:
        return not self.points.is_exact if self.index is None else self.index.has_approximated

    def cut_hierarchy(
        self, n_clusters: int | None, min_cluster_size: float | None
    ) -> "DistributedFit":
        check_cluster_count(n_clusters or 1, self.points)
        hierarchy = self.hierarchy
        self.report_stage("Labels")
        cut = hierarchy.cut(self.runtime, n_clusters, min_cluster_size)
        return DistributedFit(self, hierarchy.decision_graph, cut)

    def build_classic_graph(self, model: Any, rule: CenterRule) -> PartitionedDecisionGraph:
        """As `DPC._build_decision_graph`, which also sets the density's attributes in `model`."""
        runtime, points = self.runtime, self.points
        if self.index is not None:
            local_model = copy.copy(model)
            local_model._index = self.index
            graph = local_model._build_decision_graph(runtime, self.index, rule)
            if rule.uses_hierarchy:
                local_model._cache_hierarchy_graph(runtime)
            for name in "density_kind_", "cutoff_", "n_neighbors_":
                setattr(model, name, getattr(local_model, name))
            return _to_single_partition(graph)

        model.density_kind_, model.cutoff_, model.n_neighbors_ = "knn", None, None
        if points.is_exact:
            _, coordinates, weights = points.summary.sample
            sample = points.space.build_index(
                coordinates, None if (weights == 1).all() else weights
            )
            model.density_kind_, model.cutoff_ = model._choose_density(
                runtime, sample, points.n_points
            )
        elif model.density != "knn" and not model._has_default_density():
            raise ValueError("With approximate=True, a Dask collection requires density='knn'.")
        if model.cutoff_ is not None:
            neighbors = self.graph if rule.uses_hierarchy else None
            self.report_stage("Density")
            return build_cutoff_graph(points, neighbors, model.density_kind_, model.cutoff_)
        model.n_neighbors_ = model._choose_neighbor_count(points.n_rows - 1)
        self.search_count = min(model.n_neighbors_, points.n_points - 1)
        neighbors = self.graph
        self.report_stage("Density")
        return build_knn_graph(neighbors, self.search_count, model.n_neighbors is not None)

    def apply_center_rule(
        self, graph: PartitionedDecisionGraph, rule: CenterRule
    ) -> "DistributedFit":
        runtime, points = self.runtime, self.points
        count = None if rule.n_clusters in (None, "slope") else int(rule.n_clusters)
        check_cluster_count(count or 1, points)
        forest = graph
        if rule.uses_hierarchy:
            center_ids, labels, _ = self.cut_hierarchy(count, None).cut
            centers = select_cluster_maxima(runtime, points, graph, labels, len(center_ids))
            if rule.redirects_long_edges:
                k = self.hierarchy.tree.neighbor_count
                distances = (
                    self.graph.distances
                    if self.index is None
                    else [self.index.get_graph(runtime, k).to_arrays()[0]]
                )
                forest = replace_parents_across_gaps(graph, distances, k, labels, centers)
        elif rule.centers is not None:
            centers = select_rows(runtime, points, graph, rule.centers)
        else:
            centers = select_centers(runtime, points, graph, rule)
        self.report_stage("Labels")
        labels = assign_labels(runtime, points, forest, centers)
        return DistributedFit(self, graph, Cut(centers, labels, np.empty(0, np.uint32)))

    def get_rows(self, ids: PointIds) -> Integers:
        return take_values(ids, self.points.first_rows)[0]


@contextmanager
def start_stages(model: Any, X: Any, sample_weight: Any) -> Iterator[Stages]:
    """Reset `model`, and yield the stages of its fit, with a progress bar if it is `verbose`."""
    model._clear_results()
    vars(model).pop("_index", None)
    bar_format = "{l_bar}{bar}| {elapsed}"
    with tqdm(total=100, bar_format=bar_format, disable=not model.verbose) as bar:

        def report_stage(stage: str) -> None:
            bar.n = max(bar.n, _STAGE_PERCENTAGES[stage])
            bar.set_description(stage)

        yield Stages(model, X, sample_weight, report_stage)
        bar.n = 100


@dataclass(frozen=True)
class DistributedFit:
    """Implements `HierarchyCut` if `Stages.cut_hierarchy` created it."""

    stages: Stages
    decision_graph: PartitionedDecisionGraph
    cut: Cut

    @property
    def tree(self) -> PeakHierarchy:
        return self.stages.hierarchy.tree

    @property
    def tree_labels(self) -> PointIndices:
        return self.cut.gathered_labels

    def get_center_rows(self) -> Integers:
        return self.stages.get_rows(self.cut.center_ids)

    def get_peak_rows(self) -> Integers:
        return self.stages.get_rows(self.stages.hierarchy.ids[self.tree.peaks])

    def label_layer(
        self, runtime: _core.Runtime, n_clusters: int, min_cluster_size: float | None
    ) -> Any:
        cut = self.cut
        if n_clusters != len(cut.center_ids):
            cut = self.stages.hierarchy.cut(runtime, n_clusters, min_cluster_size)
        return expand_values(self.stages.points, cut.labels)

    def expand_labels(self) -> Any:
        return expand_values(self.stages.points, self.cut.labels)

    def expand_decision_graph(self) -> Any:
        return expand_decision_graph(self.stages.points, self.decision_graph)

    def predict(self, model: Any, X: Any, max_distance: float | None) -> Any:
        """Return lazy labels for a Dask collection, and computed labels for any other X."""
        if max_distance is not None:
            check_number("max_distance", max_distance, closed="both")
        rows = check_points(make_example_row(X) if is_dask(X) else X, model, reset=False)
        queries = X if is_dask(X) else da.from_array(rows, name=False)
        labels = predict_labels(self.stages.points, self.cut.labels, queries, max_distance)
        return labels if is_dask(X) else labels.compute()
