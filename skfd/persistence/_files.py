"""Writing and reading model files."""

from __future__ import annotations

import io
import json
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib
import sklearn
import skops.io
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from skfd import __version__
from skfd.persistence._records import from_records, to_records
from skfd.persistence._scikit_learn import (
    INSTALLED,
    NEWEST,
    OLDEST,
    Release,
    check_release,
    migrate,
    release_of,
)
from skfd.persistence._trust import is_own_code, untrusted
from skfd.persistence._upgrades import rename_format_1
from skfd.utils import FORMAT_VERSION, write_whole

_HEADER, _SCHEMA = "skfd.json", "schema.json"
_STAMP = "_sklearn_version"  # the entry of a stored estimator that names the release that wrote it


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

    See Also
    --------
    load : Opens the file.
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

    Raises
    ------
    ValueError
        If the file is damaged, is from a newer skfd, or holds an estimator from another release
        of scikit-learn that would not work the same in the installed one.

    See Also
    --------
    save : Writes the file.
    skfd.persistence.load_pickle : Opens a file that ``pickle`` or ``joblib`` wrote.
    """
    data = Path(path).expanduser().read_bytes()
    data, written = _readable(data, path)
    needed = skops.io.get_untrusted_types(data=data)
    if refused := untrusted(needed, trusted):
        raise TypeError(
            f"{path} uses code that is not trusted: {refused}. If you trust it and the file's "
            f"author, call load(path, trusted={refused})."
        )
    return migrate(from_records(skops.io.loads(data, trusted=needed)), written)


def load_pickle(path: str | os.PathLike[str]) -> Any:
    """Open a pickled model that another release of scikit-learn may have written.

    ``joblib.load`` only warns of another release, and the model may then predict differently.
    This makes it predict the same, or refuses it. Like any unpickling, it runs code from the file.

    Parameters
    ----------
    path : path
        A file from ``joblib.dump`` or ``pickle.dump``, whose author you trust.

    Returns
    -------
    estimator
        The fitted model.

    See Also
    --------
    skfd.save : Writes a file that runs no code when it is opened.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        try:
            model = joblib.load(Path(path).expanduser())
        except (TypeError, AttributeError, ImportError) as error:  # decision trees end here
            raise ValueError(
                f"{path} cannot be unpickled with the installed libraries ({error}). Open it with "
                "those that wrote it, and write it with skfd.save."
            ) from error
    written, classes = INSTALLED, set()
    for entry in caught:
        if isinstance(message := entry.message, InconsistentVersionWarning):
            written = release_of(message.original_sklearn_version)
            classes.add(message.estimator_name)
        if not isinstance(message, InconsistentVersionWarning) or written < OLDEST:
            warnings.warn(message, stacklevel=2)
    check_release(written, classes, path)
    return migrate(model, written if classes else None)


def _readable(data: bytes, path: str | os.PathLike[str]) -> tuple[bytes, Release | None]:
    """Return the archive in a form that can be built here, and the scikit-learn that wrote it.

    The release is None if the file holds none of scikit-learn's own estimators.
    """
    is_format_1 = _format_version(data, path) == 1
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    written, classes, trees = None, set(), []

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal written
        if _STAMP in node:
            written = release_of(json.loads(node[_STAMP]["content"]))
            if written >= OLDEST:  # it is migrated or refused, so scikit-learn need not warn
                node[_STAMP] = node[_STAMP] | {"content": json.dumps(sklearn.__version__)}
        if node.get("__loader__") == "ObjectNode" and node["__module__"].startswith("sklearn."):
            classes.add(node["__class__"])
        if node.get("__loader__") == "TreeNode":
            trees.append(node)
        return rename_format_1(node) if is_format_1 else node

    schema = json.loads(entries[_SCHEMA], object_hook=visit)
    if written is not None:
        check_release(written, classes, path)
        if written < NEWEST <= INSTALLED:
            for node in trees:  # 1.10 cannot build these, so migrate gets their parts as a list
                node["content"] = [node.pop("__reduce__")["args"], node["content"]]
                node |= {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode"}
    entries[_SCHEMA] = json.dumps(schema).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue(), written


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
