"""Writing and reading model files."""

from __future__ import annotations

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import skops.io
from sklearn.utils.validation import check_is_fitted

from skfd import __version__
from skfd.persistence._records import from_records, to_records
from skfd.persistence._trust import is_own_code, untrusted
from skfd.persistence._upgrades import rename_format_1
from skfd.utils import FORMAT_VERSION, write_whole

_HEADER = "skfd.json"


def save(model: Any, path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> None:
    """Write a fitted estimator, pipeline or search to a file.

    The file is written whole or not at all. It holds a network's weights and none of its
    training data. Whatever is accepted, :func:`load` opens as it is, unless it holds code of
    your own. A model that holds a lambda is refused.

    Parameters
    ----------
    model : estimator
        The fitted model.
    path : path
        Where to write. An existing file is replaced, and keeps its permissions.
    trusted : iterable of classes, functions or their dotted names
        Parts of Python or of skfd's libraries that are not known to be harmless, such as a
        function that reads files. :func:`load` then needs them too.
    """
    check_is_fitted(model)
    try:
        data = skops.io.dumps(to_records(model), compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        needed = skops.io.get_untrusted_types(data=data)
        from_records(skops.io.loads(data, trusted=needed))
    except Exception as error:  # skops passes on whatever an object's own methods raise
        raise ValueError(
            f"This model cannot be stored safely: {error}\nReplace lambdas and local classes by "
            "ones that can be imported, and clear callbacks that hold a net. Otherwise use joblib."
        ) from error
    if refused := [name for name in untrusted(needed, trusted) if not is_own_code(name)]:
        raise ValueError(
            f"This model cannot be stored safely: load would not trust {refused}. Replace them, "
            f"or pass trusted={refused} to both save and load."
        )
    buffer = io.BytesIO(data)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(
            _HEADER, json.dumps({"format_version": FORMAT_VERSION, "skfd": __version__})
        )
    write_whole(Path(path).expanduser().resolve(), buffer.getbuffer(), "the model")


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Open a file that :func:`save` wrote. A model from a GPU opens on a CPU too.

    Parameters
    ----------
    path : path
        The file.
    trusted : iterable of classes, functions or their dotted names
        Your own code that the model uses. Anything else that is not a known part of skfd
        or of the libraries that it builds on is refused.

    Returns
    -------
    estimator
        The fitted model.
    """
    data = Path(path).expanduser().read_bytes()
    if _format_version(data, path) == 1:
        data = rename_format_1(data)
    needed = skops.io.get_untrusted_types(data=data)
    if refused := untrusted(needed, trusted):
        raise TypeError(
            f"{path} uses code that is not trusted: {refused}. If you trust it and the file's "
            f"author, call load(path, trusted={refused})."
        )
    return from_records(skops.io.loads(data, trusted=needed))


def _format_version(data: bytes, path: str | os.PathLike[str]) -> int:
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
    return version
