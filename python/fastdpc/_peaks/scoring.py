"""The calibrated regressions that turn the statistics of merges into probabilities."""

import functools
import json
from enum import IntEnum
from importlib import resources
from typing import NamedTuple

import numpy as np

from .. import _core
from .._index import PointIndices
from .._utils.arrays import Floats, Mask


class MergeFeature(IntEnum):
    """The columns of `MergeTests.merge_features` that are read outside the regression."""

    SIZE, SIZE_RATIO, DIMENSION, SCAN, GAP = 0, 1, 3, 6, 7
    #: From the smaller side to the larger and to all other points, and from the larger side.
    CONDUCTANCE, OUTER_CONDUCTANCE, REVERSE_CONDUCTANCE = 12, 13, 19
    #: The columns from here on come from the projection, which a sparse distance graph lacks.
    HAS_PROJECTION = 28
    SEPARATION, PROJECTED_DEVIATION, CENTROID_DISTANCE, DIP_SCORE = 29, 31, 33, 35


#: The merge features that the nodes above and below a merge also see.
_CONTEXT_COLUMNS = np.array(
    [
        *(MergeFeature.DIMENSION, MergeFeature.SIZE_RATIO, MergeFeature.SCAN, MergeFeature.GAP),
        *(MergeFeature.CONDUCTANCE, MergeFeature.SEPARATION),
        *(MergeFeature.PROJECTED_DEVIATION, MergeFeature.CENTROID_DISTANCE),
    ]
)
#: The column of `MergeTests.compute_node_features` with the log fraction of unseparated pairs.
PURITY_COLUMN = 7


class CutModel(NamedTuple):
    """The constants of the cut, as ``python -m benches.calibration`` writes them."""

    #: In the layout of `_core.compute_log_odds`.
    merge_coefficients: Floats
    node_coefficients: Floats
    #: A merge above the best partition is cut only if its log odds exceed this.
    min_log_odds: float
    #: This over √(size × dimension) is added to the root's score, to bound the false splits.
    root_margin: float
    #: The weights in the order of the cuts: of log(size of the smaller child) for the merges above
    #: the best partition and for the others, of the gap, the bottleneck, and the value lost.
    best_size_weight: float
    size_weight: float
    gap_weight: float
    bottleneck_weight: float
    loss_weight: float


@functools.cache
def load_cut_model() -> CutModel:
    constants = json.loads(resources.files(__package__).joinpath("cut_model.json").read_bytes())
    for name in "merge_coefficients", "node_coefficients":
        constants[name] = np.array(constants[name])
    return CutModel(**constants)


class MergeTests(NamedTuple):
    """The statistics of the merges that may be borders between clusters.

    Their nodes are the smaller and the larger child of each such merge, then the root.
    """

    #: Shape (n_tests,): the index of each merge, and the log length of its shortest edge.
    merges: PointIndices
    gaps: Floats
    merge_features: Floats
    #: Shape (2 n_tests + 1,): each node's index in the hierarchy, size, and topmost test.
    nodes: PointIndices
    sizes: Floats
    top_tests: PointIndices
    node_features: Floats
    #: Whether each node is one basin whose peak weighs at least k times the median weight.
    is_heavy_basin: Mask

    def get_dimension(self) -> float:
        """Return the estimated dimension of all points."""
        return float(np.exp(self.node_features[-1, 0]))

    def compute_bottlenecks(self) -> Floats:
        """Return −log of the sum of both sides' conductances, for each test."""
        columns = self.merge_features.T
        bottlenecks: Floats = -np.logaddexp(
            columns[MergeFeature.CONDUCTANCE], columns[MergeFeature.REVERSE_CONDUCTANCE]
        )
        return bottlenecks

    def compute_node_features(self, runtime: _core.Runtime, log_odds: Floats) -> Floats:
        """Return each node's own features, and the evidence inside and around it."""
        shared = self.merge_features.take(_CONTEXT_COLUMNS, axis=1)
        context = _core.compute_context_features(
            runtime, self.top_tests, self.sizes, log_odds, self.gaps, shared
        )
        return np.hstack([context, self.node_features])

    def evaluate(self, runtime: _core.Runtime, model: CutModel) -> tuple[Floats, Floats]:
        """Return the log odds that each merge joins two clusters, and each node's score.

        The score is the expected squared correlation of the node with a true cluster.
        """
        log_odds = _core.compute_log_odds(runtime, self.merge_features, model.merge_coefficients)
        features = self.compute_node_features(runtime, log_odds)
        node_log_odds = _core.compute_log_odds(runtime, features, model.node_coefficients)
        return log_odds, (1 + np.tanh(node_log_odds / 2)) / 2
