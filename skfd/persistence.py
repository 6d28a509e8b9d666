"""Model files that run no code when they are opened."""

from __future__ import annotations

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

import skops.io
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skfd import __version__

__all__ = ["load", "save"]

FORMAT_VERSION = 1

_HEADER = "skfd.json"
# Beside what skops trusts: classes that are defined in these places, and only hold settings
# or numbers. SciPy's distributions must stay out: restoring one executes text from its state.
_TRUSTED_CLASSES = (
    "skfd.recordings._bearing", "skfd.model_selection", "skfd.nn._backbones",
    "sklearn.calibration", "sklearn.ensemble", "sklearn.metrics", "sklearn.model_selection",
    "sklearn.neighbors", "sklearn.tree", "sklearn._loss", "sklearn.utils._bunch",
    "torch.nn.modules", "torch.optim",
    "skorch.callbacks.lr_scheduler", "skorch.callbacks.regularization",
)  # fmt: skip
_TRUSTED_FUNCTIONS = ("sklearn.metrics", "skfd.model_selection._scores")
_TRUSTED_NAMES = ("numpy.dtype", "builtins.print", "skorch.callbacks.training.EarlyStopping")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, pipeline or search to a file.

    The file is written whole or not at all. It holds a network's weights and none of its
    training data. A model that could not be opened again without running code from the file,
    such as one that holds a lambda, is refused.

    Parameters
    ----------
    model : estimator
        The fitted model.
    path : path
        Where to write. An existing file is replaced.
    """
    check_is_fitted(model)
    try:
        data = skops.io.dumps(model)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:  # skops passes on whatever an object's own methods raise
        raise ValueError(
            f"This model cannot be stored safely: {error}\nReplace lambdas and local classes by "
            "ones that can be imported, and clear callbacks that hold a net. Otherwise use joblib."
        ) from error
    buffer = io.BytesIO(data)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(
            _HEADER, json.dumps({"format_version": FORMAT_VERSION, "skfd": __version__})
        )

    path = Path(path).expanduser().resolve()
    partial = path.with_name(f".{path.name}.{uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            file.write(buffer.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise type(error)(
            error.errno, f"Could not save the model: {error.strerror or error}", str(path)
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Open a file that :func:`save` wrote. A model from a GPU opens on a CPU too.

    Parameters
    ----------
    path : path
        The file.
    trusted : iterable of classes, functions or their dotted names
        Your own code that the model uses. Anything else that is not a known part of skfd,
        scikit-learn or torch is refused.

    Returns
    -------
    estimator
        The fitted model.
    """
    data = Path(path).expanduser().read_bytes()
    _check_file(data, path)
    allowed = {
        item if isinstance(item, str) else f"{item.__module__}.{item.__name__}"
        for item in ([trusted] if isinstance(trusted, str | type) else trusted)
    }
    needed = skops.io.get_untrusted_types(data=data)
    if refused := [name for name in needed if name not in allowed and not _is_known(name)]:
        raise TypeError(
            f"{path} uses code that is not trusted: {refused}. If you trust it and the file's "
            f"author, call load(path, trusted={refused})."
        )
    return skops.io.loads(data, trusted=needed)


def _check_file(data: bytes, path: str | os.PathLike[str]) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read(_HEADER))
            version = int(header["format_version"])
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("a checksum does not match")
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not an skfd model ({error}). Copy it again, or "
            "save it again with skfd.save."
        ) from None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer skfd ({header.get('skfd')}). "
            f"This one reads up to version {FORMAT_VERSION}: upgrade skfd."
        )


def _is_known(name: str) -> bool:
    if name in _TRUSTED_NAMES:
        return True
    if not name.startswith(("skfd.", *_TRUSTED_CLASSES)):
        return False
    module, _, attribute = name.rpartition(".")
    try:
        item = resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError):
        return False
    # A module also holds whatever it imports, so what counts is where the item was defined.
    home = getattr(item, "__module__", None) or ""
    if not isinstance(item, type):
        return callable(item) and home.startswith(_TRUSTED_FUNCTIONS)
    return home.startswith(_TRUSTED_CLASSES) or (
        home.startswith("skfd.") and issubclass(item, BaseEstimator)
    )
