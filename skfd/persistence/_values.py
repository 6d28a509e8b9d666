"""Values that skops cannot store safely or faithfully, as plain data and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pywt
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from skfd.model_selection import NamedDistribution


@dataclass(frozen=True)
class Codec:
    """Recognises one kind of value, takes it apart, and puts it together again."""

    matches: Callable[[Any], bool]
    to_data: Callable[[Any], Any]
    from_data: Callable[[Any], Any]


def _is(kind: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


def _has_odd_keys(value: Any) -> bool:
    """skops stores keys as text, from which only these types come back."""
    return type(value) is dict and not all(type(key) in (str, int, float) for key in value)


def _holds_objects(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype == object
        and not all(isinstance(item, str) for item in np.asarray(value).flat)
    )


def _from_objects(array: Any) -> list[Any]:
    mask = np.ma.getmaskarray(array) if np.ma.isMaskedArray(array) else None
    return [array.shape, list(np.asarray(array).flat), mask]


def _to_objects(data: list[Any]) -> NDArray[Any]:
    shape, items, mask = data
    array = np.fromiter(items, object, len(items)).reshape(shape)
    return array if mask is None else np.ma.masked_array(array, mask)


def _torch_dtype(name: str) -> torch.dtype:
    return {str(d): d for d in vars(torch).values() if isinstance(d, torch.dtype)}[name]


CODECS = {
    "range": Codec(_is(range), lambda r: [r.start, r.stop, r.step], lambda data: range(*data)),
    "mapping": Codec(_has_odd_keys, lambda mapping: list(mapping.items()), dict),
    "objects": Codec(_holds_objects, _from_objects, _to_objects),
    "path": Codec(_is(PurePath), str, Path),
    # A pipeline takes the folder's name as well, and opening a file must create no folder.
    "memory": Codec(
        _is(joblib.Memory), lambda memory: memory.location, lambda place: place and str(place)
    ),
    "series": Codec(
        _is(pd.Series), lambda s: [s.to_numpy(), s.index.tolist()], lambda data: pd.Series(*data)
    ),
    "wavelet": Codec(
        _is(pywt.Wavelet), lambda w: [w.name, w.filter_bank], lambda data: pywt.Wavelet(*data)
    ),
    "distribution": Codec(
        NamedDistribution.fits,
        lambda d: asdict(NamedDistribution.of(d)),
        lambda data: NamedDistribution(**data).freeze(),
    ),
    "device": Codec(_is(torch.device), str, torch.device),
    "torch dtype": Codec(_is(torch.dtype), str, _torch_dtype),
    "parameter": Codec(
        _is(nn.Parameter),
        lambda p: [p.detach().cpu().numpy(), p.requires_grad],
        lambda data: nn.Parameter(torch.tensor(data[0]), data[1]),
    ),
    "tensor": Codec(_is(Tensor), lambda tensor: tensor.detach().cpu().numpy(), torch.tensor),
}
