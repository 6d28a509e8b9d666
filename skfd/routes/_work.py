"""Working through many files: on every core, past a bad one, and only once for each."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import platformdirs
from tqdm import tqdm

from skfd.evidence import Evidence, Network, measure, pretrained_network
from skfd.io import Entry, read_recording
from skfd.recordings import Identity, Recording, as_samples
from skfd.utils import serial_blas

Cache = bool | str | os.PathLike[str]

_FEWEST_FOR_PROCESSES = 100  # files. Starting a process costs as much as measuring fifty.
# These say where and when a recording was taken, and change nothing that is measured in it.
_IDENTITY = ("name", "machine", "point", "time", "label", "load", "facts")


@dataclass(frozen=True)
class Work:
    """How a route's files are worked through."""

    cache: Cache
    n_jobs: int | None
    progress: bool

    def evidence(
        self, entries: Sequence[Entry], network: Network
    ) -> tuple[dict[int, Evidence], dict[int, str]]:
        """Return the files' evidence by their rows, and why the others have none."""
        # Every process has the shipped network, so it need not be sent along with each file.
        own = None if network is pretrained_network() else network
        results, causes = self.run(entries, _measure, own)
        return {i: identified(evidence, entries[i]) for i, evidence in results.items()}, causes

    @serial_blas
    def run(
        self, entries: Sequence[Entry], function: Callable[[Recording, Any], Any], argument: Any
    ) -> tuple[dict[int, Any], dict[int, str]]:
        """Return ``function(recording, argument)`` by row, and why the other rows have none."""
        job = _Job(function, argument, self.cache)
        results = {i: job(entry) for i, entry in enumerate(entries) if job.is_quick(entry)}
        left = [i for i in range(len(entries)) if i not in results]
        done = tqdm(
            in_parallel((joblib.delayed(job)(entries[i]) for i in left), len(left), self.n_jobs),
            total=len(entries), initial=len(results), unit="file", leave=False,
            disable=None if self.progress else True,
        )  # fmt: skip
        results |= dict(zip(left, done, strict=True))
        causes = {i: result for i, result in results.items() if isinstance(result, str)}
        return {i: results[i] for i in range(len(entries)) if i not in causes}, causes


def identified(evidence: Evidence, entry: Entry) -> Evidence:
    """Give a file's evidence, which the cache keeps without one, its identity."""
    return replace(evidence, identity=Identity.of(entry.keywords))


def in_parallel(
    calls: Iterable[Any], n_files: int, n_jobs: int | None, *, threads: bool = True
) -> Iterable[Any]:
    """Yield the results of joblib's delayed calls, which work on this many files in all."""
    prefer = "processes" if n_files >= _FEWEST_FOR_PROCESSES else "threads"
    n_jobs = 1 if n_files < 2 or (prefer == "threads" and not threads) else n_jobs or -1
    return joblib.Parallel(n_jobs, prefer=prefer, return_as="generator")(calls)


class _Job:
    """Calls a function on one file at a time, and remembers the results on disk."""

    def __init__(self, function: Callable[..., Any], argument: Any, cache: Cache) -> None:
        self.function, self.argument = function, argument
        self.apply = _memory(cache).cache(_apply, ignore=["function", "argument"])
        # Hashing a model takes long, so it is done once and not for each file.
        self.key = joblib.hash((function.__name__, argument, _code_stamp())) if cache else ""

    def __call__(self, entry: Entry) -> Any:
        """Return the file's result, or a text that says why it has none."""
        if entry.problem:
            row = "" if entry.row is None else f"Manifest row {entry.row}: "
            return f"{row}{entry.problem}"
        try:
            return self.apply(*self._arguments(entry))
        except OSError as error:
            return f"Cannot read {entry.path}: {error.strerror or error}. Check the path."
        except (ValueError, MemoryError) as error:
            return str(error)
        except Exception as error:  # whatever one file does, the others are still judged
            return f"Cannot analyse {entry.path}: {error!r}"

    def is_quick(self, entry: Entry) -> bool:
        """Tell whether the result is known without reading the file."""
        if entry.problem or not os.path.exists(entry.path):
            return True
        return self.apply.check_call_in_cache(*self._arguments(entry))

    def _arguments(self, entry: Entry) -> tuple[Any, ...]:
        keywords = {key: value for key, value in entry.keywords.items() if key not in _IDENTITY}
        stat = entry.path.stat()
        stamp = self.key, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return self.function, self.argument, os.path.abspath(entry.path), keywords, stamp


def _apply(
    function: Callable[..., Any],
    argument: Any,
    path: str,
    keywords: dict[str, Any],
    stamp: tuple[Any, ...],  # only here so that a changed file is not found in the cache
) -> Any:
    return function(read_recording(path, **keywords), argument)


def _measure(recording: Recording, network: Network | None) -> Evidence:
    return measure(as_samples(recording)[0], network or pretrained_network())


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
