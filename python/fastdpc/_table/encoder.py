"""Conversion of table columns to coordinates: imputation, scaling and category encoding.

The fitted state is plain arrays, so that a model file does not depend on scikit-learn's version.
"""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn import config_context
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from .._utils.arrays import Floats, Mask
from .._utils.pickle_migration import VersionedState

_MAX_DONOR_ROWS = 1000
#: Non-negative columns with a greater skewness get a logarithmic scale.
_MAX_SKEWNESS = 1
#: A column is quantized if its values occur this many times on average.
_MIN_MEAN_REPEATS = 4
#: The distance between two levels of a flag or category, in standard deviations of a number.
_LEVEL_DISTANCE = 0.5
#: Dither relative to that distance. At 0.5, two levels have no density valley between them.
_LEVEL_DITHER = 0.5


class TableEncoder(VersionedState):
    """Maps a matrix of numbers and category codes, with NaN for missing values, to points.

    Parameters
    ----------
    scale : {"none", "standard", "minmax", "robust", "mixed"}
        "mixed" also compresses skewed columns, and dithers discrete ones: the gaps between their
        levels are density valleys, at which every cluster would otherwise be split.
    missing : {"stop", "skip", "median", "nearest"}
    names : list of str
        The column names. They seed the dither, which is then independent of the column order.
    category_counts : list of int, optional
        For each column, the number of categories, or 0 if it is numeric.
    """

    def __init__(
        self, scale: str, missing: str, names: list[str], category_counts: list[int] | None = None
    ) -> None:
        self.scale, self.missing = scale, missing
        self.category_counts = np.array(category_counts or [0] * len(names))
        self._seeds = _mix_bits(np.array([crc32(name.encode()) for name in names], np.uint64))

    @property
    def is_one_hot(self) -> Mask:
        """A column of two categories is encoded as a 0/1 number instead."""
        return self.category_counts > 2

    def find_usable_rows(self, X: Floats) -> Mask:
        is_missing = np.isnan(X)
        if self.missing in ("stop", "skip"):
            return np.logical_not(is_missing.any(axis=1))
        # The nearest row by a minority of the columns, such as one flag, is arbitrary.
        max_count = X.shape[1] // 2 if self.missing == "nearest" else X.shape[1] - 1
        return is_missing.sum(axis=1) <= max_count

    def fit_transform(self, X: Floats) -> Floats:
        """Fit on the usable rows X, and return their points."""
        numbers = self._select_numbers(X)
        if self.missing == "median":
            self._medians = np.nanmedian(numbers, axis=0)
        elif self.missing == "nearest" and numbers.size:
            self._donors = _select_donors(numbers, self._seeds[~self.is_one_hot])
        numbers = self.impute(X)
        self.is_flag = np.full(numbers.shape[1], False)
        self.steps, self.log_thresholds = np.zeros((2, numbers.shape[1]))
        if self.scale == "mixed":
            self._fit_mixed(X, numbers)
        if self.scale != "none" and numbers.size:
            self._fit_scaler(self._compress(numbers))
        return self._encode(X, numbers)

    def transform(self, X: Floats) -> Floats:
        return self._encode(X, self.impute(X))

    def impute(self, X: Floats) -> Floats:
        """Return the columns that are not one-hot encoded, with the missing values filled in."""
        numbers = self._select_numbers(X)
        is_missing = np.isnan(numbers)
        if not is_missing.any():
            return numbers
        if self.missing == "median":
            return np.where(is_missing, self._medians, numbers)
        from sklearn.impute import KNNImputer

        # One donor, as the mean of several, or a median, can lie between the clusters.
        origin = np.nanmean(self._donors, axis=0)
        unit = np.nanmax(abs(self._donors - origin), axis=0)
        unit[unit == 0] = 1
        unit *= np.nanstd((self._donors - origin) / unit, axis=0).clip(1e-3)
        imputer = KNNImputer(n_neighbors=1, keep_empty_features=True)
        with config_context(working_memory=16):
            imputed = imputer.fit((self._donors - origin) / unit).transform(
                (numbers - origin) / unit
            )
        return np.where(is_missing, imputed * unit + origin, numbers)

    def _select_numbers(self, X: Floats) -> Floats:
        return X[:, ~self.is_one_hot] if self.is_one_hot.any() else X

    def _fit_mixed(self, X: Floats, numbers: Floats) -> None:
        # Duplicate rows get the same dither, so it cannot smooth a table of mostly duplicates.
        self.is_dithered = 2 * len(np.unique(_hash_rows(X, self._seeds))) > len(X)
        for column, observed in enumerate(self._select_numbers(X).T):
            levels = np.unique(observed[~np.isnan(observed)])
            self.is_flag[column] = len(levels) == 2
            if len(levels) > 1 and self.is_dithered and _MIN_MEAN_REPEATS * len(levels) <= len(X):
                self.steps[column] = np.median(np.diff(levels))
            if len(levels) > 2 and levels[0] >= 0:
                values = np.sort(numbers[:, column]) / levels[-1]
                deviations = values - values.mean()
                if np.mean(deviations**3) > _MAX_SKEWNESS * deviations.std() ** 3:
                    self.log_thresholds[column] = np.quantile(values[values > 0], 0.1) * levels[-1]

    def _compress(self, numbers: Floats) -> Floats:
        """Apply a scale that is logarithmic above a column's threshold, and linear below it."""
        is_skewed = self.log_thresholds > 0
        if is_skewed.any():
            numbers = numbers.astype(np.float64)
            numbers[:, is_skewed] = np.arcsinh(
                numbers[:, is_skewed] / self.log_thresholds[is_skewed]
            )
        return numbers

    def _fit_scaler(self, numbers: Floats) -> None:
        # Normalize first: scikit-learn treats a column of very small values as constant.
        magnitudes = np.maximum(abs(numbers).max(axis=0), np.finfo(numbers.dtype).tiny)
        normalizer = MinMaxScaler()
        normalized = normalizer.fit_transform(numbers / magnitudes)
        centers, spreads = np.zeros(len(magnitudes)), np.ones(len(magnitudes))
        if self.scale == "robust":
            scaler = RobustScaler().fit(normalized)
            centers, spreads = scaler.center_, scaler.scale_
        elif self.scale != "minmax":
            scaler = StandardScaler().fit(normalized)
            centers, spreads = scaler.mean_, np.where(self.is_flag, 1, scaler.scale_)
        self._magnitudes = magnitudes
        self._centers = normalizer.data_min_ + centers / normalizer.scale_
        self._spreads = spreads / normalizer.scale_

    def _encode(self, X: Floats, numbers: Floats) -> Floats:
        if self.scale == "mixed" and self.is_dithered:
            noise = self._generate_noise(X)
            numbers = numbers + (noise[:, : len(self.steps)] - 0.5) * self.steps * ~self.is_flag
        if self.scale != "none" and numbers.size:
            numbers = (self._compress(numbers) / self._magnitudes - self._centers) / self._spreads
        points, is_level = numbers, self.is_flag
        if self.is_one_hot.any():
            points = np.hstack([numbers, self._encode_one_hot(X[:, self.is_one_hot])])
            is_level = np.append(is_level, np.full(points.shape[1] - len(is_level), True))
        if self.scale == "mixed" and is_level.any():
            if self.is_dithered:
                points[:, is_level] += _LEVEL_DITHER * ndtri(noise[:, is_level])
            # The second term limits the total variance of the dither.
            points[:, is_level] *= min(_LEVEL_DISTANCE, np.sqrt(2 / is_level.sum()))
            # Estimators break ties by the coordinates, whose order must not be that of the file.
            points = points[:, np.argsort(self._get_coordinate_seeds())]
        return points

    def _get_coordinate_seeds(self) -> NDArray[np.uint64]:
        one_hot = zip(
            self._seeds[self.is_one_hot], self.category_counts[self.is_one_hot], strict=True
        )
        streams = [seed + np.arange(count, dtype=np.uint64) for seed, count in one_hot]
        return np.concatenate([self._seeds[~self.is_one_hot], *streams])

    def _generate_noise(self, X: Floats) -> Floats:
        """Return a uniform number in (0, 1) for each coordinate, as a function of its row."""
        bits = _mix_bits(_hash_rows(X, self._seeds)[:, None] + self._get_coordinate_seeds())
        return ((bits >> np.uint64(12)) + 0.5) / 2.0**52

    def _encode_one_hot(self, codes: Floats) -> Floats:
        """Two categories are at distance 1. A missing one is equally far from all others."""
        categories = [np.arange(count) for count in self.category_counts[self.is_one_hot]]
        encoder = OneHotEncoder(categories=categories, sparse_output=False, handle_unknown="ignore")
        return encoder.fit_transform(np.nan_to_num(codes, nan=-1).astype(int)) / np.sqrt(2)


def _select_donors(numbers: Floats, seeds: NDArray[np.uint64]) -> Floats:
    """Return a sample of the most complete rows, which does not depend on the row order."""
    order = np.lexsort([_hash_rows(numbers, seeds), np.isnan(numbers).sum(axis=1)])
    return numbers[order[:_MAX_DONOR_ROWS]].astype(np.float64)


def _hash_rows(X: Floats, seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hash 20 bits of each mantissa, so that the rounding of a parser or float32 rarely matters."""
    hashes = np.zeros(len(X), np.uint64)
    for column, seed in zip(X.T, seeds, strict=True):
        mantissas, exponents = np.frexp(np.nan_to_num(column, nan=np.pi))
        keys = np.rint(mantissas * 2**20).astype(np.int64) * 4096 + exponents
        hashes += _mix_bits(keys.view(np.uint64) + seed)
    return hashes


def _mix_bits(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply one step of SplitMix64."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
