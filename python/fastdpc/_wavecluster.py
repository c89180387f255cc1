"""WaveCluster and peak-grid WaveCluster."""

import numpy as np
import pywt
from numpy.typing import ArrayLike

from ._auto import AutoDPC
from ._grid.base import GridClusterer, is_auto
from ._grid.grid_search import choose_threshold
from ._grid.rows import Doubles
from ._grid.transformed_grid import CellLabels, TransformedGrid
from ._grid.trials import GridSettings
from ._utils.validation import check_number


class _WaveClusterer(GridClusterer):
    def _label_sample(self, points: Doubles, weights: Doubles) -> CellLabels:
        model = AutoDPC(n_jobs=self.n_jobs).fit(points, sample_weight=weights)
        return model.labels_.astype(np.int32)


class WaveCluster(_WaveClusterer):
    """Clusters as the connected dense cells of a wavelet-smoothed grid.

    Rows are counted in bins, and the counts are reduced to the low-pass band of a wavelet
    transform. Each connected component of the cells above a threshold, diagonal neighbours
    included, is a cluster. Time is linear and working memory is bounded in the number of rows.
    It suits data with few features.

    Parameters
    ----------
    n_bins : int, sequence of int or "auto", default="auto"
        Number of equal-width bins per feature. "auto" selects the grid whose clustering agrees
        most with those of similar grid sizes.
    threshold : float or "auto", default="auto"
        Transformed cells above this value are dense. "auto" selects the threshold that best
        separates the significant peaks.
    wavelet : str or pywt.Wavelet, default="db2"
        Any discrete wavelet of PyWavelets.
    levels : int, default=1
        Levels of the transform, each of which halves the grid.
    significance : float or "auto", default="auto"
        A cluster under both ``2 * significance**2`` rows and 5% of all rows is noise. "auto"
        is 0, as published, if ``n_bins`` and ``threshold`` are both set, else about 2.
    bounds : (low, high) or one such pair for each feature, optional
        Bounding box of the grid; rows outside it are noise. The default is the range of X,
        excluding far outliers and placeholders such as -9999 if ``n_bins="auto"``.
    n_jobs : int, optional
        Number of threads. The default is all cores.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered by descending peak value; -1 is noise.
    n_clusters_ : int
    n_bins_, bounds_, bin_edges_, threshold_, significance_
        The parameter values that were used.
    occupancy_ : float
        Occupied bins per row.
    transformed_grid_, grid_labels_ : ndarray with one axis for each feature
        The low-pass band and its labels, converted to dense arrays on access.
    cells_, cell_values_, cell_labels_ : ndarray
        The indices, values and labels of the non-zero cells.
    peaks_, cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        Each cluster's highest cell, as indices into the band and in the units of X.

    See Also
    --------
    PeakWaveCluster : Also separates clusters that are adjacent or differ in density.

    References
    ----------
    Long, Jiang and Xie (2021), doi 10.11772/j.issn.1001-9081.2020071042, which restates the
    WaveCluster of Sheikholeslami, Chatterjee and Zhang.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastdpc import WaveCluster
    >>> X, _ = make_moons(5000, noise=0.05, random_state=0)
    >>> WaveCluster().fit(X).n_clusters_
    2
    """

    def __init__(
        self,
        n_bins: int | ArrayLike | str = "auto",
        *,
        threshold: float | str = "auto",
        wavelet: str | pywt.Wavelet = "db2",
        levels: int = 1,
        significance: float | str = "auto",
        bounds: ArrayLike | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_bins = n_bins
        self.threshold = threshold
        self.wavelet = wavelet
        self.levels = levels
        self.significance = significance
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_cutoff(self) -> float | None:
        if is_auto(self.threshold):
            return None
        return check_number("threshold", self.threshold, closed="left")

    def _label_cells(
        self, grid: TransformedGrid, settings: GridSettings, cutoff: float | None
    ) -> CellLabels:
        if cutoff is None:
            cutoff = choose_threshold(grid, settings, self.significance_)
        self.threshold_ = cutoff
        return grid.label_components(cutoff, self.significance_)


class PeakWaveCluster(_WaveClusterer):
    """Clusters grown from the peaks of a wavelet-smoothed grid.

    Rows are counted in bins, and the counts are reduced to the low-pass band of a wavelet
    transform. Each peak starts a cluster, which grows over cells of at least ``theta`` times its
    value; other positive cells take the label of their highest neighbour. Time is linear and
    working memory is bounded in the number of rows. It suits data with few features.

    Parameters
    ----------
    n_bins : int, sequence of int or "auto", default="auto"
        Number of equal-width bins per feature. "auto" selects the grid whose clustering agrees
        most with those of similar grid sizes.
    theta : float in (0, 1) or "auto", default="auto"
        A cluster grows over cells of at least this fraction of its peak value. "auto" is chosen
        with the grid: 0.5 or 0.8, or 0.25 for thin curves. With ``n_bins`` set, it is 0.8.
    wavelet : str or pywt.Wavelet, default="db2"
        Any discrete wavelet of PyWavelets.
    levels : int, default=1
        Levels of the transform, each of which halves the grid.
    significance : float or "auto", default="auto"
        A peak starts a cluster only if it is this many standard errors above its saddle to a
        higher peak. A cluster under both ``2 * significance**2`` rows and 5% of all rows is noise.
        "auto" is 0, as published, if ``n_bins`` and ``theta`` are both set, else about 2.
    bounds : (low, high) or one such pair for each feature, optional
        Bounding box of the grid; rows outside it are noise. The default is the range of X,
        excluding far outliers and placeholders such as -9999 if ``n_bins="auto"``.
    n_jobs : int, optional
        Number of threads. The default is all cores.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered by descending peak value; -1 is noise.
    n_clusters_ : int
    n_bins_, bounds_, bin_edges_, theta_, significance_
        The parameter values that were used.
    occupancy_ : float
        Occupied bins per row.
    transformed_grid_, grid_labels_ : ndarray with one axis for each feature
        The low-pass band and its labels, converted to dense arrays on access.
    cells_, cell_values_, cell_labels_ : ndarray
        The indices, values and labels of the non-zero cells.
    peaks_, cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        Each cluster's highest cell, as indices into the band and in the units of X.

    See Also
    --------
    WaveCluster : One threshold for all clusters, below which everything is noise.

    References
    ----------
    Long, Jiang and Xie (2021), doi 10.11772/j.issn.1001-9081.2020071042.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastdpc import PeakWaveCluster
    >>> X, _ = make_blobs(100_000, centers=[[0, 0], [4, 0], [2, 4]], random_state=0)
    >>> model = PeakWaveCluster().fit(X)
    >>> model.n_clusters_
    3
    """

    def __init__(
        self,
        n_bins: int | ArrayLike | str = "auto",
        *,
        theta: float | str = "auto",
        wavelet: str | pywt.Wavelet = "db2",
        levels: int = 1,
        significance: float | str = "auto",
        bounds: ArrayLike | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_bins = n_bins
        self.theta = theta
        self.wavelet = wavelet
        self.levels = levels
        self.significance = significance
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_cutoff(self) -> float | None:
        return None if is_auto(self.theta) else check_number("theta", self.theta, 0, 1)

    def _label_cells(
        self, grid: TransformedGrid, settings: GridSettings, cutoff: float | None
    ) -> CellLabels:
        self.theta_ = settings.criteria.theta if cutoff is None else cutoff
        return grid.label_peaks(self.theta_, self.significance_)
