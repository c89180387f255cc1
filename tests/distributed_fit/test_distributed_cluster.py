"""A distributed fit on a local cluster of worker processes."""

import gc
import os
import signal

import dask
import dask.array as da
import pytest
from numpy.testing import assert_array_equal
from support.dask_setup import start_local_client
from support.resolution import force_leaves, force_partitions
from support.strategies import generate_blobs

from fastdpc import AutoDPC
from fastdpc._distributed import hierarchy


@pytest.fixture(scope="module")
def client():
    with start_local_client(n_workers=2, threads_per_worker=1) as client:
        yield client


def test_killed_worker_does_not_change_result(client, monkeypatch):
    X = generate_blobs(6000, [[0, 0], [4, 0], [0, 5]])[0]
    contract_points, killed_processes = hierarchy.contract_points, []

    def kill_worker_and_contract(*arguments):
        worker = max(held_keys := client.has_what(), key=lambda worker: len(held_keys[worker]))
        killed_processes.append(client.run(os.getpid)[worker])
        os.kill(killed_processes[0], signal.SIGKILL)
        return contract_points(*arguments)

    monkeypatch.setattr(hierarchy, "contract_points", kill_worker_and_contract)
    settings = {"scheduler": client, "dataframe.shuffle.method": "p2p"}
    with dask.config.set(settings), force_leaves(2000, 0.005), force_partitions(2000):
        labels = AutoDPC().fit_predict(da.from_array(X, (2500, 2)))
        gc.collect()  # The lazy labels must outlive their model.
        assert_array_equal(labels.compute(), AutoDPC().fit_predict(X))
    assert killed_processes[0] not in client.run(os.getpid).values()
