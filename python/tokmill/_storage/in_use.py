"""Renames and deletions. Windows refuses both for a file that is open or mapped, so they wait for it to be let go.

A virus scanner or an indexer opens each new file for a moment, so this happens even to a file that only we know of.
"""

import errno
import os
import time
from collections.abc import Callable

# Seconds to wait. A cache waits less, since the process in its way may have mapped the very file that it is to write.
PATIENCE = 3.0
CACHE_PATIENCE = 0.1
# ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION and ERROR_USER_MAPPED_FILE.
_IN_USE = (5, 32, 33, 1224)
_REASON = "it is open in a program, or may not be changed. Close it, and try again"


def _when_free(change: Callable[[], None], path: str, patience: float) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            change()
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if time.monotonic() >= deadline:
                raise PermissionError(errno.EACCES, _REASON, path) from error
        time.sleep(0.01)


def replace(source: str, target: str, *, is_cache: bool = False) -> None:
    _when_free(lambda: os.replace(source, target), target, CACHE_PATIENCE if is_cache else PATIENCE)


def remove(path: str) -> None:
    _when_free(lambda: os.remove(path), path, PATIENCE)


def check_replaceable(path: str) -> None:
    """Raises if the file at `path` is read-only or stays open, where that keeps another from taking its place."""
    if os.name != "nt":
        return
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", path)
    # This changes nothing, but needs the file to be free.
    replace(path, path)
