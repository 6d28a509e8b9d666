"""Spreading NumPy work over the cores."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from typing import Any

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

_CHUNKS_PER_THREAD = 4  # A thread is worth starting only for at least this many chunks.
_MOST_BY_DEFAULT = 8  # More threads would only wait for the interpreter.


class SharedSetting(ContextDecorator):
    """Holds a process-wide setting while any caller needs it. The last one out restores it.

    ``change`` makes the setting, and returns the call that undoes it.
    """

    def __init__(self, change: Callable[[], Callable[[], Any]]) -> None:
        self.change, self.lock, self.n_callers = change, threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_callers:
                self.undo = self.change()
            self.n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_callers -= 1
            if not self.n_callers:
                self.undo()


_controller = cache(ThreadpoolController)
# BLAS's threads spin for a while after each call. Beside ours or torch's they halve the speed.
serial_blas = SharedSetting(
    lambda: _controller().limit(limits=1, user_api="blas").restore_original_limits
)


def map_in_threads(
    work: Callable[[Any], Any], chunks: Sequence[Any], n_jobs: int | None
) -> list[Any]:
    """Return ``work`` of every chunk. The first chunk's error, in order, is the one raised."""
    n_threads = len(chunks) // _CHUNKS_PER_THREAD
    if n_threads > 1:
        n_threads = min(
            n_threads, _default_threads() if n_jobs is None else effective_n_jobs(n_jobs)
        )
    if n_threads <= 1:
        return list(map(work, chunks))
    with serial_blas, ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, chunks))


def _default_threads() -> int:
    # joblib and Dask give each worker its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdecimal() else min(cpu_count(), _MOST_BY_DEFAULT)
