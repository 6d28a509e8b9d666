"""The features that a search's candidates share."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from uuid import uuid4

import cloudpickle
import psutil

# Beyond this share of the free memory, the features used longest ago are dropped.
_MEMORY_SHARE = 0.2


class FrontCache:
    """Remembers what fitted transformers made of the rows, in each process that asks."""

    def __init__(self, token: str | None = None) -> None:
        self.token = token or uuid4().hex
        self.entries: OrderedDict[str, tuple[Any, ...]] = OrderedDict()
        self.lock = threading.Lock()

    def get(self, settings: Any, compute: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Return what ``compute`` returned for these settings, and call it if it has not run."""
        # cloudpickle is used because the settings may hold lambdas.
        key = hashlib.sha256(cloudpickle.dumps(settings)).hexdigest()
        with self.lock:
            entry = self.entries.pop(key, None)
        entry = entry or compute()
        with self.lock:
            self.entries[key] = entry
            limit = _MEMORY_SHARE * psutil.virtual_memory().available
            while len(self.entries) > 1 and self._n_bytes() > limit:
                self.entries.popitem(last=False)
        return entry

    def _n_bytes(self) -> int:
        arrays = [
            part for entry in self.entries.values() for part in entry if hasattr(part, "size")
        ]
        return sum(getattr(array, "nbytes", 8 * array.size) for array in arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.token,)


@lru_cache(maxsize=1)
def _in_worker(token: str) -> FrontCache:
    """Give all of a search's tasks in one worker the same cache, until the next search comes."""
    return FrontCache(token)
