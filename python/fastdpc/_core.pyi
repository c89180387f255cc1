from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._grid.band import Band
from ._grid.bins import Bins
from ._peaks.decision_graph import DecisionGraph
from ._peaks.hierarchy import CutArrays

_Floats: TypeAlias = NDArray[np.floating]
_F64: TypeAlias = NDArray[np.float64]
_I16: TypeAlias = NDArray[np.int16]
_I64: TypeAlias = NDArray[np.int64]
_U32: TypeAlias = NDArray[np.uint32]
_Csr: TypeAlias = tuple[_I64, _U32, _F64]

__version__: str
GAUSSIAN_RADIUS_FACTOR: float

@final
class Runtime:
    def __new__(
        cls, threads: int, progress: Callable[[str, float], None] | None = None
    ) -> Runtime: ...

# Neighbours

@final
class Index:
    def __new__(
        cls,
        runtime: Runtime,
        coordinates: _Floats,
        weights: _Floats | None,
        metric: str,
        periods: Sequence[float] | None,
        approximate: bool | None,
        seed: int,
    ) -> Index: ...
    @staticmethod
    def from_matrix(runtime: Runtime, distances: _Floats, weights: _Floats | None) -> Index: ...
    @staticmethod
    def from_sparse_rows(
        runtime: Runtime, rows: _Csr, n_features: int, weights: _Floats | None, metric: str
    ) -> Index: ...
    @staticmethod
    def from_graph(runtime: Runtime, graph: _Csr, weights: _Floats | None) -> Index: ...
    @property
    def has_approximated(self) -> bool: ...
    @property
    def n_points(self) -> int: ...
    def get_weights(self) -> _F64 | None: ...
    def compute_max_range(self, runtime: Runtime, excludes_outliers: bool) -> float: ...
    def get_row_to_point(self) -> _U32: ...
    def get_representative_rows(self, points: _U32) -> _I64: ...
    def get_coordinates(self, points: _U32) -> _F64: ...
    def expand_labels(self, runtime: Runtime, labels: _U32) -> _I64: ...
    def expand_decision_graph(
        self, runtime: Runtime, density: _Floats, delta: _Floats, parents: _U32
    ) -> tuple[_F64, _F64, _I64]: ...

@final
class Graph:
    def __new__(cls, runtime: Runtime, index: Index, k: int) -> Graph: ...
    @property
    def k(self) -> int: ...
    def truncate(self, runtime: Runtime, k: int) -> Graph: ...
    def to_arrays(self) -> tuple[_F64, _U32]: ...

def find_knn_of_rows(runtime: Runtime, index: Index, k: int) -> tuple[_F64, _I64]: ...
def find_knn_of_queries(
    runtime: Runtime, index: Index, queries: _U32 | _Floats | _Csr, k: int
) -> tuple[_F64, _U32]: ...
def find_nearest(runtime: Runtime, index: Index, rows: _Floats | _Csr) -> tuple[_F64, _U32]: ...
def find_max_matching(runtime: Runtime, weights: _Csr, n_columns: int) -> _U32: ...
def compute_pairwise_distances(
    runtime: Runtime,
    sources: _Floats,
    targets: _Floats,
    metric: str,
    periods: Sequence[float] | None,
) -> _F64: ...

# Density

def compute_cutoff_density(runtime: Runtime, index: Index, cutoff: float) -> _F64: ...
def compute_gaussian_density(runtime: Runtime, index: Index, cutoff: float) -> _F64: ...
def estimate_gaussian_terms(runtime: Runtime, index: Index, cutoff: float) -> float: ...
def compute_knn_density(
    runtime: Runtime, index: Index, graph: Graph, k: int, count_duplicates: bool
) -> _F64: ...
def compute_distance_quantile(
    runtime: Runtime, index: Index, fraction: float, count_duplicates: bool
) -> float: ...

# Peaks and labels

def find_parents(
    runtime: Runtime,
    index: Index,
    density: _Floats,
    graph: Graph | None = None,
) -> tuple[_F64, _U32]: ...
def find_nearest_denser(
    runtime: Runtime, index: Index, density: _Floats, points: _U32
) -> tuple[_F64, _U32]: ...
def select_top_gamma(
    runtime: Runtime, index: Index, density: _Floats, delta: _Floats, count: int
) -> _U32: ...
def find_cluster_maxima(
    runtime: Runtime, index: Index, values: _Floats, labels: _U32, cluster_count: int
) -> _U32: ...
def label_by_parents(
    runtime: Runtime, index: Index | None, parents: _U32, centers: _U32
) -> _U32: ...
def find_halo(
    runtime: Runtime, index: Index, labels: _U32, density: _Floats, adjacency: Graph | float
) -> NDArray[np.bool_]: ...

# Shared neighbours

@final
class SharedNeighbors:
    def __new__(
        cls,
        runtime: Runtime,
        index: Index,
        graph: Graph,
        size: int,
        unit: float,
        method: str,
        count_duplicates: bool,
        amplification: float = 1.0,
    ) -> SharedNeighbors: ...
    def compute_decision_graph(self, runtime: Runtime) -> tuple[_F64, _F64, _U32]: ...
    def assign_labels(self, runtime: Runtime, parents: _U32, centers: _U32) -> _U32: ...

def compute_shared_counts(runtime: Runtime, lists: _U32) -> _U32: ...

# AutoDPC

@final
class BasinGraph:
    def __new__(
        cls,
        runtime: Runtime,
        index: Index,
        graph: Graph,
        is_squared: bool,
        density: _Floats,
        peaks: _U32,
        point_to_basin: _U32,
        sampling: tuple[int, int],
    ) -> BasinGraph: ...
    def get_point_to_basin(self) -> _U32: ...

def choose_neighbor_count(point_count: int, is_one_dimensional: bool) -> int: ...
def build_hierarchy(
    runtime: Runtime,
    index: Index,
    graph: Graph,
    is_squared: bool,
    max_leaf_size: int,
    sampling: tuple[int, int],
) -> tuple[tuple[_F64, _F64, _U32], dict[str, Any]]: ...
def compute_log_odds(runtime: Runtime, features: _Floats, coefficients: _Floats) -> _F64: ...
def compute_context_features(
    runtime: Runtime,
    top_tests: _U32,
    sizes: _Floats,
    log_odds: _Floats,
    gaps: _Floats,
    features: _Floats,
) -> _F64: ...
def compute_subtree_maxima(children: _U32, values: _Floats) -> _F64: ...
def compute_split_margins(children: _U32, values: _Floats) -> _Floats: ...
def label_by_cut(
    runtime: Runtime,
    index: Index,
    graph: Graph | None,
    decision_graph: DecisionGraph,
    cut: CutArrays,
) -> tuple[_U32, _U32]: ...
def plan_votes(cut: CutArrays, labels: _U32) -> tuple[int, list[float], float]: ...
def fit_mixture(
    runtime: Runtime, index: Index, density: _Floats, cut: CutArrays, labels: _U32
) -> tuple[Any, ...] | None: ...
def label_by_mixture(
    runtime: Runtime, index: Index, mixture: tuple[Any, ...], labels: _U32
) -> _U32: ...
def label_components(runtime: Runtime, edges: _U32, node_count: int) -> _U32: ...
def build_linkage(runtime: Runtime, edges: _U32, heights: _Floats) -> _F64: ...

_Scale: TypeAlias = tuple[int, bool, float, float, float]
_DensityOrder: TypeAlias = tuple[_Floats, _Floats]
_GroupArrays: TypeAlias = tuple[list[_U32], list[_U32]]

@final
class LocalGraph:
    def __new__(
        cls,
        distances: _Floats,
        neighbors: _U32,
        radii: _Floats,
        weights: _Floats | None,
        scale: _Scale,
    ) -> LocalGraph: ...
    def compute_mean_squares(
        self, runtime: Runtime, factor: float, count_duplicates: bool
    ) -> _F64: ...
    def measure_points(self, runtime: Runtime) -> tuple[_F64, _U32, _F64]: ...
    def contract(
        self,
        runtime: Runtime,
        order: _DensityOrder,
        log_radii: _U32,
        is_exported: NDArray[np.bool_],
        max_leaf_size: int,
        point_count: int,
    ) -> tuple[dict[str, _U32], _U32]: ...
    def vote(self, runtime: Runtime, labels: _U32, factors: list[float]) -> _U32: ...

def measure_radii(runtime: Runtime, distances: _Floats, is_squared: bool) -> tuple[_F64, float]: ...
def find_denser_neighbors(
    runtime: Runtime, distances: _Floats, neighbors: _U32, density: _Floats, ids: _I64
) -> tuple[_F64, _I64]: ...
def convert_mean_squares(runtime: Runtime, means: _Floats, median: float) -> _F64: ...
def join_partitions(
    runtime: Runtime,
    groups: _GroupArrays,
    order: _DensityOrder,
    ascents: _U32,
    scale: _Scale,
    max_leaf_size: int,
    point_count: int,
) -> dict[str, _U32]: ...
def select_samples(
    runtime: Runtime,
    order: _DensityOrder,
    point_to_leaf: _U32,
    keys: _Floats,
    sizes: _U32,
    sampling: tuple[int, int],
) -> _U32: ...
def build_tree_of_leaves(
    runtime: Runtime,
    index: Index,
    decision_graph: DecisionGraph,
    leaves: _GroupArrays,
    peaks: _U32,
    point_to_leaf: _U32,
    keys: _Floats,
    sampling: tuple[int, int],
    scale: _Scale,
) -> dict[str, Any]: ...

# Grid

def compute_bounds(
    runtime: Runtime, rows: _Floats, weights: _F64 | None, fences: _F64 | None
) -> tuple[_F64, bool]: ...
def count_rows(
    runtime: Runtime, bins: Bins, rows: _Floats, weights: _F64 | None
) -> tuple[_I64, _F64]: ...
def merge_bins(
    runtime: Runtime, shape: list[int], keys: _I64, sums: _F64, factors: list[int]
) -> list[tuple[_I64, _F64]]: ...
def run_grid_trials(
    runtime: Runtime,
    candidates: list[tuple[_F64, _I64, _F64, list[tuple[float, float, float]]]],
    filter: list[float],
    cell_offsets: _I64,
    sample: _F64,
    max_cells: float,
    max_cost: float,
) -> list[tuple[float, list[tuple[NDArray[np.int32], int, float]]]]: ...
def compute_label_entropies(
    first: NDArray[np.int32], second: NDArray[np.int32], weights: _F64
) -> list[float]: ...
def apply_low_pass(
    runtime: Runtime,
    shape: list[int],
    keys: _I64,
    values: _F64,
    filter: list[float],
    max_cells: float,
) -> tuple[list[int], _I64, _F64]: ...
def sum_cell_weights(runtime: Runtime, band: Band, bin_keys: _I64, weights: _F64) -> _F64: ...
def label_rows_by_cell(
    runtime: Runtime, band: Band, cell_labels: NDArray[np.int32], rows: _Floats, labels: _I64
) -> None: ...

@final
class CellGraph:
    def __new__(cls, runtime: Runtime, shape: list[int], keys: _I64, values: _F64) -> CellGraph: ...
    @property
    def cost(self) -> float: ...
    def label_components(
        self, runtime: Runtime, threshold: float, cell_weights: _F64, min_weight: float
    ) -> NDArray[np.int32]: ...
    def label_peaks(
        self,
        runtime: Runtime,
        theta: float,
        min_prominence: float,
        cell_weights: _F64,
        min_weight: float,
    ) -> NDArray[np.int32]: ...

# Signals

_Wavelet: TypeAlias = tuple[float, float, int]

def compute_max_levels(n_samples: int, q: float, r: float) -> int: ...
def compute_band_lengths(n_samples: int, wavelet: _Wavelet) -> list[int]: ...
def compute_bands(
    runtime: Runtime, rows: _F64, wavelet: _Wavelet, start: int, stop: int, batched: bool | None
) -> _F64: ...
def compute_band_energies(runtime: Runtime, rows: _F64, wavelet: _Wavelet) -> _F64: ...
def compute_min_entropy_ratios(
    runtime: Runtime, rows: _F64, wavelets: list[_Wavelet], per_sample: bool
) -> _F64: ...
def synthesize_signals(
    runtime: Runtime, bands: list[_F64], n_samples: int, wavelet: _Wavelet
) -> _F64: ...
def compute_frame_powers(
    runtime: Runtime, rows: _F64, wavelet: _Wavelet, n_frames: int
) -> _F64: ...
def quantize_signals(runtime: Runtime, rows: _F64) -> _I16: ...
def compute_exceedances(runtime: Runtime, rows: _I16, filters: _I64) -> _I16: ...
def find_successors(runtime: Runtime, rows: _F64, max_shift: int) -> _I64: ...
def compute_kurtosis(runtime: Runtime, rows: _F64) -> _F64: ...
def compute_smoothness_index(runtime: Runtime, rows: _F64) -> _F64: ...
def compute_permutation_entropy(runtime: Runtime, rows: _F64, order: int, delay: int) -> _F64: ...
def compute_fuzzy_entropy(runtime: Runtime, rows: _F64, m: int, tolerance: float) -> _F64: ...
