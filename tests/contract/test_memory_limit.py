"""A fit that exceeds the address-space limit raises MemoryError, and the process stays usable."""

import subprocess
import sys

import pytest

# A new process has no freed memory that would satisfy allocations without counting.
SWEEP_SCRIPT = """
import resource
import numpy as np, psutil
from fastdpc import *

X = np.random.default_rng(0).normal(size={shape})
model, error_count = {model}, 0
while True:
    limit = psutil.Process().memory_info().vms + error_count * {step_megabytes} * 10**6
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
    try:
        labels = model.fit(X).labels_
        break
    except MemoryError:
        error_count += 1
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
assert error_count > 1
assert np.array_equal(labels, model.fit(X).labels_)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced RLIMIT_AS")
@pytest.mark.parametrize(
    ("model", "shape", "step_megabytes"),
    [("AutoDPC(n_jobs=2)", (60_000, 2), 4), ("SignalDPC(n_jobs=2)", (100, 256), 16)],
)
def test_fit_raises_memory_error_below_its_requirement(model, shape, step_megabytes):
    script = SWEEP_SCRIPT.format(model=model, shape=shape, step_megabytes=step_megabytes)
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
