"""MATLAB and NumPy files."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import mat_struct

from skfd.io._columns import SHORTEST_SIGNAL, Column, array_columns, check_size

_RATE_NAME = re.compile(r"(fs|sr|samp(le|ling)?(rate|freq|frequency))(hz)?")


def read_npy(path: Path) -> list[Column]:
    """Read one array. Pickled objects are refused."""
    check_size(np.load(path, mmap_mode="r").size)
    return array_columns(np.load(path))


def read_npz(path: Path) -> list[Column]:
    """Read every numeric array, and a rate stored beside them."""
    with zipfile.ZipFile(path) as archive, np.load(path) as file:
        check_size(sum(member.file_size for member in archive.infolist()) / 4)
        return _columns({name: v for name, v in file.items() if v.dtype.kind not in "SUb"})


def read_mat(path: Path) -> list[Column]:
    """Read every numeric variable, inside structs and cells too, and a rate stored beside them."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return _columns(dict(_walk_hdf5(file, "")))
    check_size(path.stat().st_size)  # MATLAB packs a converter's samples into a byte or two each
    loaded = loadmat(path, squeeze_me=True, struct_as_record=False)
    named = [(name, value) for name, value in loaded.items() if not name.startswith("__")]
    return _columns(dict(pair for name, value in named for pair in _walk(value, name)))


def _columns(variables: dict[str, NDArray[Any]]) -> list[Column]:
    columns, rates = [], set()
    for variable, array in variables.items():
        name = variable.rpartition(".")[2]
        if array.size >= SHORTEST_SIGNAL:
            columns += array_columns(array, variable)
        elif array.size == 1 and _RATE_NAME.fullmatch(name.lower().replace("_", "")):
            rates.add(float(array.item()))
        elif array.size and array.dtype.kind in "fiu":
            columns.append(Column(array.ravel(), name, group=variable, is_note=True))
    for column in columns:
        column.step = (1 / min(rates), 0) if len(rates) == 1 and min(rates) > 0 else None
    return columns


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
        check_size(node.size)
        yield name, np.asarray(node[()])
