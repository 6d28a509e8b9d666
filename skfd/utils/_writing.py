"""Replacing a file safely."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path
from uuid import uuid4


def write_whole(path: Path, data: bytes | memoryview, what: str) -> None:
    """Write beside the file and then take its place, so that a failure loses nothing."""
    partial = path.with_name(f".{path.name}.{uuid4().hex}.part")
    try:
        old = path.stat() if path.exists() else None
        # It is never more readable than the file that it replaces, not even for a moment.
        mode = 0o666 if old is None else 0o600
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            for owner in (old.st_uid, -1), (-1, old.st_gid):
                # Only a privileged user may change the owner, and Windows has no chown.
                with suppress(PermissionError, AttributeError):
                    os.chown(partial, *owner)
            partial.chmod(stat.S_IMODE(old.st_mode))
        partial.replace(path)
    except OSError as error:
        raise type(error)(
            error.errno, f"Could not save {what}: {error.strerror or error}", str(path)
        ) from None
    finally:
        partial.unlink(missing_ok=True)
