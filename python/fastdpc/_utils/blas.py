"""A limit of one thread for BLAS, whose threads spin while they wait for each other."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is global, so the first caller sets it and the last one restores it."""

    def __init__(self) -> None:
        self._lock, self._caller_count = threading.Lock(), 0
        self._limits = contextlib.ExitStack()

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._caller_count == 0:
                self._limits.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._caller_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._caller_count -= 1
                if self._caller_count == 0:
                    self._limits.close()


limit_blas_threads = _SharedLimit()
