"""Spreading NumPy work over the cores."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

_CHUNKS_PER_THREAD = 4  # fewer do not repay starting it
_MOST_BY_DEFAULT = 8  # beyond this the threads only wait for the interpreter


class _SerialBlas:
    """Keeps BLAS to one thread while ours run, since the two would fight over the cores.

    Callers may overlap, so the last one out restores the setting.
    """

    def __init__(self) -> None:
        self.lock, self.n_callers = threading.Lock(), 0

    @cached_property
    def controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_callers:
                self.limits = self.controller.limit(limits=1, user_api="blas")
            self.n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_callers -= 1
            if not self.n_callers:
                self.limits.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


def run_in_threads(work: Callable[[Any], None], chunks: Sequence[Any], n_jobs: int | None) -> None:
    """Call ``work`` on every chunk. The first chunk's error, in order, is the one raised."""
    n_threads = len(chunks) // _CHUNKS_PER_THREAD
    if n_threads > 1:
        n_threads = min(
            n_threads, _default_threads() if n_jobs is None else effective_n_jobs(n_jobs)
        )
    if n_threads <= 1:
        for chunk in chunks:
            work(chunk)
        return
    with _SERIAL_BLAS, ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(work, chunks))


def _default_threads() -> int:
    # joblib and Dask give each worker its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdecimal() else min(cpu_count(), _MOST_BY_DEFAULT)
