"""A fitted AutoDPC's cut, with one interface for rows in memory and for a Dask collection."""

from dataclasses import dataclass
from typing import Any, Protocol

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Integers
from .hierarchy import PeakHierarchy
from .noise import Noise


class HierarchyCut(Protocol):
    @property
    def tree(self) -> PeakHierarchy:
        """The hierarchy that was cut. Its index may have only a sample of the points."""

    @property
    def tree_labels(self) -> PointIndices:
        """The labels of the points of that index."""

    def get_peak_rows(self) -> Integers: ...

    def label_layer(
        self, runtime: _core.Runtime, n_clusters: int, min_cluster_size: float | None
    ) -> Any:
        """Return the row labels of this cut if it has `n_clusters`, and else of a new cut."""


@dataclass(frozen=True)
class InMemoryCut:
    tree: PeakHierarchy
    centers: PointIndices
    tree_labels: PointIndices
    #: The noise that has label −1.
    noise: Noise | None

    def get_peak_rows(self) -> Integers:
        return self.tree.get_peak_rows()

    def label_layer(
        self, runtime: _core.Runtime, n_clusters: int, min_cluster_size: float | None
    ) -> Integers:
        centers, labels = self.centers, self.tree_labels
        if n_clusters != len(centers):
            centers, labels = self.tree.cut(runtime, n_clusters, min_cluster_size)
        row_labels = self.tree.decision_graph.index.expand_labels(runtime, labels)
        if self.noise:
            row_labels[self.noise.exclude_points(centers).classify_rows(runtime, self.tree)] = -1
        return row_labels
