"""Features of the TQWT bands, as a scikit-learn transformer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from .. import _core
from .._utils.dask import map_dask_chunks
from .._utils.pickle_migration import State
from .._utils.validation import check_choice, check_integer
from ._input import Array, SignalEstimator, check_recordings, compute_scales
from ._statistics import fuzzy_entropy, kurtosis, permutation_entropy, smoothness_index
from ._wavelet import Wavelet, band_energies, check_wavelet, compute_bands, tqwt

_STATISTICS: dict[str, Callable[..., Array]] = {
    "kurtosis": kurtosis,
    "smoothness": smoothness_index,
    "permutation_entropy": permutation_entropy,
    "fuzzy_entropy": fuzzy_entropy,
}
_FEATURES = ("log_energy", "energy", "mean", "std", *_STATISTICS)
_PAPER_FEATURES = ("energy", "mean", "std", "fuzzy_entropy")
_COEFFICIENTS_PER_BATCH = 2**22


class TQWTFeatures(TransformerMixin, SignalEstimator):
    """Extract statistics of each signal's tunable-Q wavelet bands.

    X has shape (signals, samples) or (signals, channels, samples). The output columns are ordered
    by channel, then band, then feature.

    Parameters
    ----------
    q, r, levels
        As for :func:`tqwt`.
    bands : {"all", "best"} or int, default="all"
        ``"best"`` selects, in each channel, the band with the highest median of kurtosis /
        smoothness index over the training signals. An integer is a zero-based band index.
    features : sequence of str, optional
        Any of "log_energy", "energy", "mean", "std", "kurtosis", "smoothness",
        "permutation_entropy" and "fuzzy_entropy". By default the log energy of all bands, or the
        OTQWT-IDPC paper's energy, mean, standard deviation and fuzzy entropy of one band.
    n_jobs : int, optional
        The number of threads. By default, all cores.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    levels_ : int
    bands_ : ndarray of shape (n_channels, n_bands)
        The indices of the selected bands.
    n_samples_ : int
        The length of a signal.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdpc.signal import TQWTFeatures
    >>> X = np.random.default_rng(0).normal(size=(10, 256))
    >>> features = TQWTFeatures(levels=2).fit(X)
    >>> features.transform(X).shape
    (10, 3)
    >>> features.get_feature_names_out().tolist()
    ['band0_log_energy', 'band1_log_energy', 'band2_log_energy']
    """

    def __init__(
        self,
        q: float = 1.0,
        r: float = 3.0,
        levels: int | None = None,
        *,
        bands: str | int = "all",
        features: Sequence[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.q = q
        self.r = r
        self.levels = levels
        self.bands = bands
        self.features = features
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None) -> "TQWTFeatures":
        """Select the level count and the bands. ``y`` is ignored."""
        self.__dict__.pop("bands_", None)
        signals = check_recordings(X, self)
        self.n_samples_ = signals.shape[2]
        self._wavelet = check_wavelet(self.n_samples_, self.q, self.r, self.levels)
        self._feature_names = self._check_features()
        self._band_indices = self._select_bands(signals)
        self.levels_, self.bands_ = self._wavelet[2], self._band_indices.copy()
        return self

    @map_dask_chunks
    def transform(self, X: ArrayLike) -> Array:
        """Return one row of features per signal. Dask input is mapped lazily."""
        check_is_fitted(self, "bands_")
        signals = check_recordings(X, self, (len(self._band_indices), self.n_samples_))
        blocks = [
            np.hstack(list(map(self._compute_features, batch.swapaxes(0, 1), self._band_indices)))
            for batch in iter_batches(signals, self._wavelet, "features", self.verbose)
        ]
        features = np.vstack(blocks)
        if not np.isfinite(features).all():
            raise ValueError("An energy overflows float64. Use log_energy, or rescale X.")
        return features

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the column names, such as ``band3_energy`` or ``channel1_band3_energy``."""
        check_is_fitted(self, "bands_")
        if input_features is not None:
            input_names = np.asarray(input_features, dtype=object)
            if not np.array_equal(getattr(self, "feature_names_in_", input_names), input_names):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(input_names) != (expected := self.n_features_in_):
                raise ValueError(f"input_features should have length equal to {expected}.")
        prefix = "channel{}_" if len(self._band_indices) > 1 else ""
        names = [
            f"{prefix.format(channel)}band{band}_{feature}"
            for (channel, _), band in np.ndenumerate(self._band_indices)
            for feature in self._feature_names
        ]
        return np.array(names, dtype=object)

    def _migrate_state(self, state: State, version: int) -> State:
        return state | {"_band_indices": state["bands_"].copy()} if "bands_" in state else state

    def _check_features(self) -> tuple[str, ...]:
        if self.features is None:
            return ("log_energy",) if self.bands == "all" else _PAPER_FEATURES
        names = (self.features,) if isinstance(self.features, str) else tuple(self.features)
        if not names or len(set(names)) < len(names):
            raise ValueError(f"features must contain one or more distinct names, not {names}.")
        return tuple(check_choice("Each feature", name, _FEATURES) for name in names)

    def _select_bands(self, signals: Array) -> NDArray[np.intp]:
        n_channels, levels = signals.shape[1], self._wavelet[2]
        if not isinstance(self.bands, str):
            if check_integer("bands", self.bands, minimum=0) > levels:
                raise ValueError(f"bands must be an index from 0 to {levels}, not {self.bands}.")
            return np.full((n_channels, 1), self.bands)
        if check_choice("bands", self.bands, ("all", "best")) == "all":
            return np.tile(np.arange(levels + 1), (n_channels, 1))
        scores = [
            np.dstack(list(map(self._score_band, tqwt(batch, *self._wavelet, n_jobs=self.n_jobs))))
            for batch in iter_batches(signals, self._wavelet, "best band", self.verbose)
        ]
        return np.median(np.vstack(scores), axis=0).argmax(axis=1, keepdims=True)

    def _score_band(self, band: Array) -> Array:
        smoothness = smoothness_index(band, n_jobs=self.n_jobs)
        return kurtosis(band, n_jobs=self.n_jobs) / np.maximum(smoothness, 1e-100)

    def _compute_features(self, rows: Array, band_indices: NDArray[np.intp]) -> Array:
        """Return the features of one channel's `rows`, for consecutive `band_indices`."""
        scales = compute_scales(rows)
        scaled = rows / scales[:, None]
        compute_energies = partial(band_energies, n_jobs=self.n_jobs)
        if not {"energy", "log_energy"}.issuperset(self._feature_names):
            band_range = range(band_indices[0], band_indices[-1] + 1)
            bands = compute_bands(scaled, self._wavelet, self.n_jobs, band_range, batched=True)
        features = np.empty((len(rows), len(band_indices), len(self._feature_names)))
        for column, name in zip(features.T, self._feature_names, strict=True):
            if name == "log_energy":
                column[:] = compute_energies(rows, *self._wavelet, log=True).T[band_indices]
            elif name == "energy":
                energies = compute_energies(scaled, *self._wavelet).T[band_indices]
                with np.errstate(over="ignore"):
                    column[:] = energies * scales * scales
            elif name == "mean":
                # A high band's mean is exactly 0, so the computed value is only rounding error.
                column[:] = [band.mean(axis=1) * scales for band in bands]
                column[band_indices < self.levels_] = 0
            elif name == "std":
                column[:] = [band.std(axis=1) * scales for band in bands]
            else:
                column[:] = [_STATISTICS[name](band, n_jobs=self.n_jobs) for band in bands]
        return features.reshape(len(rows), -1)


def iter_batches(signals: Array, wavelet: Wavelet, stage: str, verbose: bool) -> Iterator[Array]:
    """Split `signals` along axis 0 to bound the memory that their bands take."""
    n_samples = signals.shape[-1]
    n_coefficients = (
        signals[0].size // n_samples * sum(_core.compute_band_lengths(n_samples, wavelet))
    )
    n_batches = len(signals) // max(_COEFFICIENTS_PER_BATCH // n_coefficients, 4)
    batches = np.array_split(signals, max(n_batches, 1))
    # Even a disabled bar starts a thread, which hangs at the memory limit.
    yield from tqdm(batches, desc=stage) if verbose else batches
