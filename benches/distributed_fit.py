"""Time, memory and traffic of AutoDPC on a local Dask cluster, compared with the in-memory fit.

`python -m benches.distributed_fit [ROWSxFEATURES ...]`. Inputs of over 12 features are embeddings.
"""

import logging
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.metrics import adjusted_rand_score

from fastdpc import AutoDPC

from .measure import print_table

INPUT_SHAPES = ["10000000x2", "50000000x2", "2000000x8", "200000x384"]
WORKER_COUNT, WORKER_MEMORY = 4, "1.5GB"
#: Larger inputs are not fitted in memory.
MAX_IN_MEMORY_ROWS = 10**7


def write_mixture(directory, n_rows, n_features):
    """Write 20 Gaussians and their labels to Parquet files, without holding all rows."""
    rng = np.random.default_rng(0)
    is_embedding = n_features > 12
    centers = rng.uniform(0, 100, (20, n_features))
    sigmas = np.exp(rng.uniform(np.log(0.5), np.log(3), 20))
    sigmas = np.full(20, 80.0) if is_embedding else sigmas
    file_size = min(500_000, 10**7 // n_features)
    for number, start in enumerate(range(0, n_rows, file_size)):
        y = rng.integers(20, size=min(file_size, n_rows - start))
        X = centers[y] + sigmas[y, None] * rng.standard_normal((len(y), n_features))
        frame = pd.DataFrame(X, dtype="f4" if is_embedding else "f8").add_prefix("x")
        frame.assign(label=y.astype(np.int8)).to_parquet(directory / f"{number:04}.parquet")


def read_peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def count_sent_bytes():
    """Return the bytes sent over the loopback interface, which carries all traffic."""
    return int(re.search(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())[1])


def measure_shape(input_shape):
    n_rows, n_features = map(int, input_shape.split("x"))
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with tempfile.TemporaryDirectory() as directory:
        write_mixture(Path(directory), n_rows, n_features)
        frame = dd.read_parquet(directory)
        with (
            LocalCluster(
                n_workers=WORKER_COUNT, threads_per_worker=1, memory_limit=WORKER_MEMORY, **settings
            ) as cluster,
            Client(cluster) as client,
        ):
            client.run(lambda: AutoDPC().fit(np.eye(9)) and None)  # Excludes the imports.
            process_ids = client.run(os.getpid)
            Path("/proc/self/clear_refs").write_text("5")
            sent_bytes, start = count_sent_bytes(), time.perf_counter()
            model = AutoDPC().fit(frame.drop(columns="label"))
            labels = model.labels_.astype(np.int16).compute()
            seconds, sent_bytes = time.perf_counter() - start, count_sent_bytes() - sent_bytes
            peak_bytes = read_peak_bytes(), max(client.run(read_peak_bytes).values())
            assert client.run(os.getpid) == process_ids, "a worker was restarted"
            del model
        step = 1 + n_rows // 10**6
        y = frame["label"].compute().to_numpy()[::step]
        comparison = ["", "", ""]
        if n_rows <= MAX_IN_MEMORY_ROWS:
            X = np.ascontiguousarray(frame.drop(columns="label").compute())
            start = time.perf_counter()
            expected = AutoDPC().fit_predict(X)
            comparison = [time.perf_counter() - start, adjusted_rand_score(y, expected[::step])]
            comparison.append("yes" if np.array_equal(labels, expected) else "no")
    return [
        f"{n_rows:,} × {n_features}",
        seconds,
        adjusted_rand_score(y, labels[::step]),
        *comparison,
        *(round(count / 1e6) for count in peak_bytes),
        round(sent_bytes / n_rows),
    ]


def main():
    header = "Input", "Dask, s", "ARI", "In memory, s", "ARI", "Identical"
    header += "Client, MB", "Worker, MB", "Bytes sent per row"
    print_table(header, map(measure_shape, sys.argv[1:] or INPUT_SHAPES))


if __name__ == "__main__":
    main()
