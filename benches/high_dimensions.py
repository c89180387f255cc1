"""Exact and approximate neighbour search, and AutoDPC, on high-dimensional float32 data.

Command-line arguments are .npy files of additional inputs for the approximate search.
"""

import sys
from pathlib import Path

import evoc_rs
import faiss
import numpy as np
from pynndescent import NNDescent
from sklearn.metrics import adjusted_rand_score

from fastdpc import AutoDPC, neighbors

from .data import load_dataset, make_embeddings, make_gaussian, make_mixture
from .measure import measure_min_time, measure_peak_megabytes, print_table

N_NEIGHBORS = 15
EXACT_INPUT_FACTORIES = {
    "mixture 50k×128": lambda: make_mixture(50_000, 128, dtype=np.float32)[0],
    "Gaussian 50k×128": lambda: make_gaussian(50_000, 128, dtype=np.float32),
    "MNIST test 10k×784": lambda: load_dataset("field/mnist_test")[0].astype(np.float32),
}


def find_faiss_neighbors(X, queries):
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return index.search(queries, N_NEIGHBORS + 1)[1][:, 1:]


def compute_recall(indices, expected_indices):
    return float((indices[:, :, None] == expected_indices[:, None]).any(axis=1).mean())


def compare_exact_search(input_name):
    X = EXACT_INPUT_FACTORIES[input_name]()
    faiss_seconds, expected_indices = measure_min_time(lambda: find_faiss_neighbors(X, X), 1)
    seconds, (_, indices) = measure_min_time(lambda: neighbors.knn(X, N_NEIGHBORS), 2)
    assert compute_recall(indices, expected_indices) > 0.98  # faiss uses single precision.
    return input_name, faiss_seconds, seconds, faiss_seconds / seconds


def compare_approximate_search(X):
    """Yield time and recall, increasing pynndescent's `n_neighbors` until the recalls match."""
    sample_rows = slice(None, None, 200)
    expected_indices = find_faiss_neighbors(X, X[sample_rows].copy())
    seconds, (_, indices) = measure_min_time(
        lambda: neighbors.knn(X, N_NEIGHBORS, approximate=True), 2
    )
    fastdpc_recall = compute_recall(indices[sample_rows], expected_indices)
    yield "fastdpc", seconds, fastdpc_recall
    NNDescent(X[:5000], n_neighbors=N_NEIGHBORS + 1, n_jobs=-1)  # Triggers JIT compilation.
    for n_neighbors in 20, 25, 30, 40, 60:
        seconds, (indices, _) = measure_min_time(
            lambda k=n_neighbors: NNDescent(X, n_neighbors=k, n_jobs=-1).neighbor_graph, 2
        )
        recall = compute_recall(indices[sample_rows, 1 : N_NEIGHBORS + 1], expected_indices)
        yield f"pynndescent, n_neighbors={n_neighbors}", seconds, recall
        if recall >= fastdpc_recall:
            return


def compare_clustering():
    X, y = make_mixture(50_000, 128, dtype=np.float32)
    for name, model in ("evoc-rs", evoc_rs.EVoC(n_neighbours=16)), ("AutoDPC", AutoDPC()):
        seconds, labels = measure_min_time(lambda model=model: model.fit_predict(X), 2)
        yield f"{name}, 50k×128", seconds, adjusted_rand_score(y, labels), ""


def compare_on_embeddings():
    """The topics overlap, so only the times are compared."""
    X = make_embeddings(200_000)
    models = {"evoc-rs": evoc_rs.EVoC(n_neighbours=16), "AutoDPC": AutoDPC()}
    for name, model in models.items():
        yield name, measure_min_time(lambda model=model: model.fit_predict(X), 1)[0]


def measure_large_fit():
    setup = "X, y = make_mixture(10**6, 128, dtype=np.float32)"
    statement = "assert fastdpc.AutoDPC().fit(X).n_clusters_ == 20"
    seconds, megabytes = measure_min_time(lambda: measure_peak_megabytes(setup, statement), 1)
    return "AutoDPC, 1M×128, including data generation", seconds, "", round(megabytes)


def main(*input_paths):
    header = "Exact search", "faiss flat, s", "knn, s", "Speed-up"
    print_table(header, map(compare_exact_search, EXACT_INPUT_FACTORIES))
    columns = "Seconds", "Recall"
    header = "Generated, 200k×384", *columns
    print_table(header, compare_approximate_search(make_embeddings(200_000)))
    for path in map(Path, input_paths):
        print_table((path.stem, *columns), compare_approximate_search(np.load(path)))
    header = "Clustering the mixture", "Seconds", "ARI", "Peak MB"
    print_table(header, [*compare_clustering(), measure_large_fit()])
    print_table(("Clustering the generated 200k×384", "Seconds"), compare_on_embeddings())


if __name__ == "__main__":
    main(*sys.argv[1:])
