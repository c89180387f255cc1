"""SignalDPC: a weighted combination of signal representations, clustered by AutoDPC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._auto import AutoDPC
from .._utils.pickle_migration import State
from .._utils.runtime import create_runtime, resolve_thread_count
from ._batches import BatchRunner
from ._clusterer import SignalClusterer
from ._collection import SignalCollection
from ._containers import split_long_frame, split_unequal_signals
from ._drift import fit_automatic_embedding
from ._embedding import Embedding, fit_embedding
from ._input import Array, Shape, check_axis_order, check_fitted_shape
from ._spectrum import MIN_LENGTH, BandAnalyzer, ChannelMap, Spectrum
from ._surrogates import MAX_PROCESS_ALIGNMENT, matches_single_process
from ._time_shifts import count_phase_invariant_clusters, select_disjoint_segments
from ._weights import check_representation

#: Pickles of format version 0 refer to the class by this name.
_ChannelMap = ChannelMap
#: Above this alignment the time axis is meaningful, and so a difference in phase is too.
_MAX_UNALIGNED = 0.25
#: A cut with at least this score is neither coarsened nor compared with surrogates.
_MIN_CONFIDENT_SCORE = 0.95
#: A layer's score is divided by its cluster count to this power. A class of signals is often a
#: continuum of shifts and warps, which the best cut tends to split.
_COUNT_EXPONENT = 0.3


class SignalDPC(SignalClusterer[SignalCollection]):
    """Cluster time series by spectrum and shape, with no parameter to tune.

    Up to five representations of the signals are weighted by statistics that need no labels, and
    :class:`AutoDPC` clusters their concatenation. Signals may differ in length.

    Parameters
    ----------
    n_clusters : int, optional
        The exact number of clusters. By default it is estimated, and may be 1.
    representation : str or dict, default="auto"
        "spectrum" (wavelet band amplitudes), "convolutions" (shape at any position), "differences"
        (the same without drift), "waveform" (shape at a fixed position), "correlations" (between
        channels), "means" (of the channels), or a dict of weights by these names. "auto" chooses
        the weights from the data.
    n_jobs : int, optional
        The number of threads. By default, all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_, n_clusters_, center_indices_
        As for :class:`AutoDPC`. A centre is a typical signal of its cluster.
    representation_ : dict
        The representations in use, with each one's share of the variance before the filter that
        amplifies the directions in which neighbours agree.
    embedding_ : ndarray of shape (n_signals, n_coordinates)
        The points that were clustered.
    clusterer_ : AutoDPC
        The model of those points, with their outlier scores, hierarchy and ``recut``.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdpc import SignalDPC
    >>> tones = np.sin(np.repeat([0.2, 0.5, 1.5], 40)[:, None] * np.arange(1000))
    >>> X = tones + np.random.default_rng(0).normal(size=tones.shape)
    >>> np.bincount(SignalDPC().fit_predict(X))
    array([40, 40, 40])
    """

    n_clusters: int | None

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        representation: str | Mapping[str, float] = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.representation = representation
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_input(self, X: ArrayLike, fitted_shape: Shape | None) -> SignalCollection:
        X = split_long_frame(X)
        if (sequence := split_unequal_signals(X)) is None:
            array = super()._check_input(X, fitted_shape)
            signals = SignalCollection.from_array(array)
            if fitted_shape is None and self.representation == "auto":
                check_axis_order(array)
        else:
            signals = SignalCollection.from_sequence(sequence)
            check_fitted_shape(signals.shape[1:], fitted_shape)
            if fitted_shape is None:
                for name in "n_features_in_", "feature_names_in_", "_epochs_layout":
                    self.__dict__.pop(name, None)
        if fitted_shape is None and (length := signals.lengths.max()) < MIN_LENGTH:
            raise ValueError(
                f"Signals of {length} sample(s) allow no level of the transform: the last axis of "
                f"X must have length {MIN_LENGTH} or more."
            )
        return signals

    def _create_clusterer(self) -> AutoDPC:
        return AutoDPC(self.n_clusters, n_jobs=self.n_jobs, verbose=self.verbose)

    def _create_runner(self, verbose: bool = False) -> BatchRunner:
        return BatchRunner(resolve_thread_count(self.n_jobs), verbose)

    def _fit_embedding(self, signals: SignalCollection) -> Array:
        shares = check_representation(self.representation, signals.n_channels)
        runner = self._create_runner(self.verbose)
        if shares is None:
            fit = fit_automatic_embedding(runner, signals)
        else:
            fit = fit_embedding(runner, signals, shares)
        self._embedding, self.representation_ = fit.embedding, fit.shares
        self._alignment = fit.alignment
        return fit.points

    def _embed_signals(self, signals: SignalCollection) -> Array:
        return self._embedding(self._create_runner(self.verbose), signals)

    def _adjust_cut(self, clusterer: Any, signals: SignalCollection) -> AutoDPC:
        """Remove the splits that are doubtful, or due to overlap, phase or one random process."""
        if self.n_clusters is not None or clusterer.n_clusters_ == 1:
            return clusterer
        reference, is_disjoint = clusterer, np.ones(len(signals), dtype=bool)
        if len(signals.groups) == 1:
            runtime = create_runtime(self.n_jobs)
            is_disjoint = select_disjoint_segments(runtime, signals.groups[0].signals)
            if is_disjoint.mean() < 0.75:
                reference = self._create_clusterer().fit(self.embedding_[is_disjoint])
        count, score = _select_cluster_count(reference)
        if count != clusterer.n_clusters_:
            clusterer = clusterer.recut(count)

        def embed(batch: SignalCollection) -> Array:
            return self._embedding(self._create_runner(), batch)

        if self._alignment < _MAX_UNALIGNED and count > 1:
            centers = signals.get_signals(clusterer.center_indices_)
            count = count_phase_invariant_clusters(centers, lambda x: clusterer.predict(embed(x)))
            if count < len(centers):
                clusterer = clusterer.recut(count)
        is_doubtful = score < _MIN_CONFIDENT_SCORE and self._alignment < MAX_PROCESS_ALIGNMENT
        if (
            is_doubtful
            and count > 1
            and matches_single_process(
                signals, self.embedding_, clusterer.labels_, is_disjoint, embed
            )
        ):
            return clusterer.recut(1)
        return clusterer

    def _migrate_state(self, state: State, version: int) -> State:
        """Version 0 had only the spectrum. A new fit of such a model uses it too."""
        state["representation"] = "spectrum"
        wavelets, channel_maps = state.pop("_wavelets", None), state.pop("_channel_maps", None)
        if "labels_" in state:
            spectrum = Spectrum(BandAnalyzer(state["_signal_shape"][1], wavelets), channel_maps)
            state["_embedding"] = Embedding([spectrum], [1.0])
            state["representation_"] = {"spectrum": 1.0}
        return super()._migrate_state(state, version)


def _select_cluster_count(clusterer: AutoDPC) -> tuple[int, float]:
    """Return the cluster count and the score of the automatic cut or of a coarser layer."""
    scores = clusterer._layer_scores  # `layers_` would also label the rows of each layer
    counts = [clusterer.n_clusters_]
    if scores[clusterer.n_clusters_] < _MIN_CONFIDENT_SCORE:
        counts += [count for count in scores if 1 < count < clusterer.n_clusters_]
    best_count = max(counts, key=lambda count: scores[count] / count**_COUNT_EXPONENT)
    return best_count, scores[best_count]
