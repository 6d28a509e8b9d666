"""Working through many files: on every core, past a bad one, and only once for each."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import platformdirs
from tqdm import tqdm

from skfd.io import Entry, read_recording
from skfd.utils import serial_blas

Cache = bool | str | os.PathLike[str]

_FEWEST_FOR_PROCESSES = 100  # files. Starting a process costs as much as analysing fifty.
_IDENTITY = ("name", "machine", "time", "label")  # which change nothing in an analysis


class Analysis:
    """Calls ``function(recording, *arguments)`` on files, and remembers the results on disk."""

    def __init__(self, function: Callable[..., Any], cache: Cache, *arguments: Any) -> None:
        self.function, self.arguments = function, arguments
        self.run = _memory(cache).cache(_analyse, ignore=["function", "arguments"])
        # Hashing a model takes long, so it is done once and not for each file.
        self.key = joblib.hash((function.__name__, arguments, _code_stamp())) if cache else ""

    def __call__(self, entry: Entry, *more: Any) -> Any:
        return self.run(*self._call(entry, more))

    @serial_blas
    def of_all(self, entries: Sequence[Entry], n_jobs: int | None, progress: bool) -> list[Any]:
        """Return each file's result, or a text that says why it has none."""
        results = {i: self._try(entry) for i, entry in enumerate(entries) if self._is_quick(entry)}
        left = [i for i in range(len(entries)) if i not in results]
        calls = (joblib.delayed(self._try)(entries[i]) for i in left)
        done = tqdm(
            in_parallel(calls, len(left), n_jobs), total=len(entries), initial=len(results),
            unit="file", leave=False, disable=None if progress else True,
        )  # fmt: skip
        results |= dict(zip(left, done, strict=True))
        return [results[i] for i in range(len(entries))]

    def _call(self, entry: Entry, more: tuple[Any, ...] = ()) -> tuple[Any, ...]:
        keywords = {key: value for key, value in entry.keywords.items() if key not in _IDENTITY}
        stat = entry.path.stat()
        stamp = self.key, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return self.function, self.arguments, os.path.abspath(entry.path), keywords, more, stamp

    def _is_quick(self, entry: Entry) -> bool:
        if entry.problem or not os.path.exists(entry.path):
            return True
        return self.run.check_call_in_cache(*self._call(entry))

    def _try(self, entry: Entry) -> Any:
        if entry.problem:
            return (
                entry.problem if entry.row is None else f"Manifest row {entry.row}: {entry.problem}"
            )
        try:
            return self(entry)
        except OSError as error:
            return f"Cannot read {entry.path}: {error.strerror or error}. Check the path."
        except (ValueError, MemoryError) as error:
            return str(error)
        except Exception as error:  # whatever one file does, the others are still judged
            return f"Cannot analyse {entry.path}: {error!r}"


def in_parallel(
    calls: Iterable[Any], n_files: int, n_jobs: int | None, *, threads: bool = True
) -> Iterable[Any]:
    """Yield the results of joblib's delayed calls, which work on this many files in all."""
    prefer = "processes" if n_files >= _FEWEST_FOR_PROCESSES else "threads"
    n_jobs = 1 if n_files < 2 or (prefer == "threads" and not threads) else n_jobs or -1
    return joblib.Parallel(n_jobs, prefer=prefer, return_as="generator")(calls)


def _analyse(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    path: str,
    keywords: dict[str, Any],
    more: tuple[Any, ...],
    stamp: tuple[Any, ...],  # only here so that a changed file is not found in the cache
) -> Any:
    return function(read_recording(path, **keywords), *arguments, *more)


def _memory(cache: Cache) -> joblib.Memory:
    if not cache:
        return joblib.Memory(None)
    folder = (
        platformdirs.user_cache_path("skfd") / "routes"
        if cache is True
        else Path(cache).expanduser()
    )
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # its pickles must be the user's own
        return joblib.Memory(folder, verbose=0)
    except OSError as error:
        warnings.warn(f"Nothing is cached, since {folder} cannot be written: {error}", stacklevel=2)
        return joblib.Memory(None)


@cache
def _code_stamp() -> int:
    """Return a number that changes when skfd does, whether or not its version is raised."""
    files = Path(__file__).parents[1].rglob("*.*")
    return max(file.stat().st_mtime_ns for file in files if file.suffix in (".py", ".npz"))
