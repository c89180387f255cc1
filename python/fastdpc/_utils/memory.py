"""Checks that reject a request for more memory than the process can use."""

import functools

import numpy as np
import psutil
from scipy.linalg import blas

#: Smaller requests are not checked: reading the limits would take longer than they do.
_MIN_CHECKED_BYTES = 2**24
#: NumPy and SciPy each have an OpenBLAS with a buffer of 32 MiB, and may start its threads.
_BLAS_BYTES = 2**27


def check_memory(request: str, n_bytes: int, advice: str = "") -> None:
    """Raise MemoryError if `n_bytes` exceeds the available memory or the address-space limit."""
    if n_bytes > _MIN_CHECKED_BYTES and n_bytes > (available := _get_available_bytes()):
        raise MemoryError(
            f"{request} needs about {n_bytes / 1e9:.2f} GB of memory, but only "
            f"{available / 1e9:.2f} GB is available. {advice}".rstrip()
        )


@functools.cache
def allocate_blas_buffers() -> None:
    """Make BLAS allocate its buffers now, or raise MemoryError.

    OpenBLAS allocates them in its first large product, and ends the process or hangs if it cannot.
    """
    check_memory("The linear algebra library", _BLAS_BYTES)
    matrix = np.ones((256, 256))
    blas.dgemm(1.0, matrix, matrix @ matrix)


def _get_available_bytes() -> int:
    available = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            available = min(available, max(limit - process.memory_info().vms, 0))
    return available
