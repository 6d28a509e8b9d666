"""MATLAB, NumPy and audio files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import mat_struct

from skfd.io._columns import Column, Contents, array_columns

_RATE_NAME = re.compile(r"(fs|sr|samp(le|ling)?(rate|freq|frequency))(hz)?")
_SHORTEST_SIGNAL = 16  # shorter variables are settings


def read_audio(path: Path) -> Contents:
    """Read every channel at the file's own rate."""
    samples, fs = soundfile.read(path, always_2d=True)
    return Contents([Column(channel) for channel in samples.T], fs)


def read_npy(path: Path) -> Contents:
    """Read one array. Pickled objects are refused."""
    return Contents(array_columns(np.load(path, allow_pickle=False)))


def read_mat(path: Path) -> Contents:
    """Read every numeric variable, inside structs and cells too, and a rate stored beside them."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            variables = dict(_walk_hdf5(file, ""))
    else:
        loaded = loadmat(path, squeeze_me=True, struct_as_record=False)
        named = [(name, value) for name, value in loaded.items() if not name.startswith("__")]
        variables = dict(pair for name, value in named for pair in _walk(value, name))
    contents, rates = Contents(), set()
    for name, array in variables.items():
        if array.size >= _SHORTEST_SIGNAL:
            contents.columns += array_columns(array, name)
        elif array.size == 1 and _RATE_NAME.fullmatch(name.split(".")[-1].lower().replace("_", "")):
            rates.add(float(array.item()))
    contents.fs = rates.pop() if len(rates) == 1 else None
    return contents


def _walk(value: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, mat_struct):
        for field, item in vars(value).items():
            if not field.startswith("_"):
                yield from _walk(item, f"{name}.{field}")
    elif (array := np.asarray(value)).dtype.kind in "fiuc":
        yield name, array
    elif array.dtype == object and array.ndim:
        for i, item in enumerate(array.ravel()):
            yield from _walk(item, f"{name}{{{i}}}")


def _walk_hdf5(node: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(node, h5py.Group):
        for key, item in node.items():
            if not key.startswith("#"):  # MATLAB's own bookkeeping
                yield from _walk_hdf5(item, f"{name}.{key}".lstrip("."))
    elif h5py.check_ref_dtype(node.dtype):
        for i, reference in enumerate(node[()].ravel()):
            yield from _walk_hdf5(node.file[reference], f"{name}{{{i}}}")
    elif node.dtype.kind in "fiu" and node.attrs.get("MATLAB_class") not in (b"char", "char"):
        yield name, np.asarray(node[()])
