"""The registries of the public data sets, and their checked downloads."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import pooch

DataHome = str | os.PathLike[str] | None

_RETRIES = 3  # A download is tried again after one, two and three seconds.
URLS = {
    "cwru": "https://engineering.case.edu/sites/default/files/",
    "hit_sm": "https://raw.githubusercontent.com/hitwzc/Bearing-datasets/"
    "12e46cd1b4a40f396c2bd6e245be5bafe18b1989/",
    "uestc": "https://raw.githubusercontent.com/ChangLiu2024/UESTC-Bearing-Dataset/"
    "782c6ddddcd63e0ef97019dbfeec9887e36bca1e/",
}


def read_registry(dataset: str) -> pd.DataFrame:
    """Return one row per file of the data set, with its SHA-256."""
    with files("skfd.datasets").joinpath("registry", f"{dataset}.csv").open() as table:
        return pd.read_csv(table)


def select(registry: pd.DataFrame, **filters: Any) -> pd.DataFrame:
    """Keep the rows that match every filter.

    A row without a value passes: healthy files have no fault size, and stay when one is chosen.
    """
    keep = pd.Series(True, index=registry.index)
    for column, wanted in filters.items():
        if wanted is None:
            continue
        values = [wanted] if np.isscalar(wanted) else list(wanted)
        offered = sorted(registry[column].dropna().unique().tolist())
        if unknown := [value for value in values if value not in offered]:
            raise ValueError(f"{column}={unknown[0]!r} is not in this data set: it has {offered}.")
        keep &= registry[column].isin(values) | registry[column].isna()
    if not keep.any():
        given = {name: value for name, value in filters.items() if value is not None}
        raise ValueError(f"No file matches {given}. Loosen one of these filters.")
    return registry[keep]


def fetch_file(
    dataset: str, remote: str, local: str, sha256: str, data_home: DataHome, download: bool
) -> Path:
    """Return the path of a verified file. One that is present is never written to."""
    home = data_home or os.environ.get("SKFD_DATA") or pooch.os_cache("skfd")
    path = Path(home).expanduser() / dataset / local
    url = URLS[dataset] + quote(remote)
    if path.exists():
        if pooch.file_hash(str(path)) != sha256:
            raise OSError(
                f"{path} is corrupt: its SHA-256 checksum is not the published file's. "
                "Delete it and fetch again."
            )
        return path
    if not download:
        raise FileNotFoundError(
            f"{path} is missing. Pass download_if_missing=True, narrow the filters, or point "
            "data_home or SKFD_DATA at the folder that holds it."
        )
    try:
        # pooch writes to a temporary file, and moves it into place once the checksum holds.
        store = pooch.create(
            path.parent, "", registry={path.name: sha256}, urls={path.name: url},
            retry_if_failed=_RETRIES,
        )  # fmt: skip
        store.fetch(path.name, progressbar=True)
        # pooch's temporary file is private, but whoever may read the folder should read it too.
        path.chmod(path.parent.stat().st_mode & 0o664)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {url}, and nothing was saved: {error}\nTry again, choose a "
            f"writable data_home, or download the file yourself to {path}."
        ) from error
    return path
