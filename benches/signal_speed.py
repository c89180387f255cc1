"""Times the signal kernels and the wavelet search against SciPy, NumPy, antropy and EntropyHub,
and SignalDPC on large inputs."""

from functools import partial

import antropy
import EntropyHub
import numpy as np
import scipy.fft
import scipy.stats
from numpy.testing import assert_allclose
from tests.reference import signal_statistics as reference
from tests.reference.tqwt import compute_tqwt as reference_tqwt
from tests.support.signal_data import make_noise

from fastdpc import SignalDPC, signal
from fastdpc._utils.runtime import create_runtime
from fastdpc.signal._search import Fitness, WaveletSpace
from fastdpc.signal._wavelet import compute_bands

from .data import load_dataset, make_tones
from .measure import measure_min_time, measure_peak_megabytes, print_table


def compare_timings(task, run_fastdpc, peer_name, run_peer, repeats=7):
    """Return one table row, after checking that both functions return the same values."""
    fastdpc_time, fastdpc_result = measure_min_time(run_fastdpc, repeats)
    peer_time, peer_result = measure_min_time(run_peer, repeats)
    for actual, expected in zip(fastdpc_result, peer_result, strict=True):
        assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)
    return task, 1e3 * fastdpc_time, peer_name, 1e3 * peer_time, peer_time / fastdpc_time


def time_transforms():
    for shape, wavelet, workers, repeats in [
        ((1000, 4096), (3, 3, 10), 1, 5),
        ((1000, 4096), (3, 3, 10), -1, 5),
        ((1000, 4096), (1, 3, 8), 1, 5),
        ((1000, 4096), (1, 3, 8), -1, 5),
        ((1, 256), (3, 3, 10), 1, 200),
        ((1, 1_000_000), (3, 3, 10), 1, 3),
    ]:
        X = make_noise(*shape)
        with scipy.fft.set_workers(workers):
            yield compare_timings(
                f"`tqwt`, {shape[0]} × {shape[1]}, (q, r, levels) = {wavelet}",
                lambda X=X, wavelet=wavelet: signal.tqwt(X, *wavelet),
                f"`scipy.fft.rfft`, workers={workers}",
                lambda X=X, wavelet=wavelet: reference_tqwt(X, *wavelet, fft=scipy.fft),
                repeats,
            )


def time_batched_fft():
    """Compare the batched FFT with realfft on one signal at a time, on the same input."""
    X, wavelet = make_noise(1000, 4096), (3, 3, 10)
    yield compare_timings(
        f"The bands of 1000 × 4096 with the batched FFT, {wavelet}, one thread",
        lambda: compute_bands(X, wavelet, n_jobs=1, batched=True),
        "fastdpc with the single FFT",
        lambda: compute_bands(X, wavelet, n_jobs=1, batched=False),
    )


def time_statistics():
    X = make_noise(100, 4096)
    yield compare_timings(
        "`permutation_entropy`, 100 × 4096",
        lambda: signal.permutation_entropy(X),
        "antropy, batched",
        lambda: antropy.perm_entropy(X, normalize=True),
    )
    yield compare_timings(
        "`kurtosis`, 100 × 4096",
        lambda: signal.kurtosis(X),
        "`scipy.stats`",
        lambda: scipy.stats.kurtosis(X, axis=1, fisher=False),
    )
    fastdpc_time, entropies = measure_min_time(lambda: signal.fuzzy_entropy(X[:20]))
    peer_time, result = measure_min_time(
        lambda: EntropyHub.FuzzEn(scipy.stats.zscore(X[0])), repeats=2
    )
    assert_allclose(entropies[0], result[0][-1], rtol=1e-9)
    task, fastdpc_time = "`fuzzy_entropy`, each of 20 × 4096", fastdpc_time / 20
    yield task, 1e3 * fastdpc_time, "EntropyHub", 1e3 * peer_time, peer_time / fastdpc_time


def time_search(name):
    """Run the same search, including its cache of scored transforms, on both fitness functions."""
    X = np.ascontiguousarray(load_dataset(f"signals/{name}")[0], dtype=float)

    def run_search(fitness):
        space = WaveletSpace(X.shape[1], None, None, None)
        return space.minimize_fitness(fitness, "lpspso", population=10, max_iter=100).history

    def compute_numpy_fitness(wavelets):
        return [reference.compute_fitness(X, *wavelet, per_sample=True) for wavelet in wavelets]

    return compare_timings(
        f"The 10 × 100 search, {name} (100 × 1000)",
        lambda: run_search(Fitness(create_runtime(), X, per_sample=True)),
        "Batched NumPy",
        lambda: run_search(compute_numpy_fitness),
        repeats=1,
    )


def generate_rows():
    yield from time_transforms()
    yield from time_batched_fft()
    yield from time_statistics()
    yield time_search("bonn_zs")


def measure_signal_dpc():
    for shape in (25_000, 256), (100_000, 256), (5000, 4096):
        X = make_tones(*shape)
        durations = [
            measure_min_time(partial(SignalDPC(n_jobs=n_jobs).fit, X), repeats=1)[0]
            for n_jobs in (1, None)
        ]
        megabytes = measure_peak_megabytes(f"X = make_tones{shape}", "fastdpc.SignalDPC().fit(X)")
        yield f"{shape[0]:,} × {shape[1]:,}", *durations, X.nbytes / 1e6, megabytes


def main():
    header = ["SignalDPC", "One thread, s", "All threads, s", "Input MB", "Added peak MB"]
    print_table(header, measure_signal_dpc())
    print_table(["Task", "fastdpc, ms", "Peer", "Peer, ms", "Speed-up"], generate_rows())


if __name__ == "__main__":
    main()
