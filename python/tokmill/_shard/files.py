"""Writes a file and its checksum together."""

import hashlib
import os
from contextlib import suppress
from typing import TypedDict

# Bytes after which the disk is told to start writing.
WRITE_BACK = 4 << 20


class File(TypedDict):
    name: str
    bytes: int
    sha256: str


def checksum(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class HashedFile:
    """Hashes what is written, and sends it to the disk early, so that little is left to do at the end."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)
        self.file = open(self.path, "x+b")  # noqa: SIM115
        self.digest = hashlib.sha256()
        self.size = 0
        self.sent = 0

    @property
    def closed(self) -> bool:
        return self.file.closed

    def write(self, data: bytes) -> None:
        self.file.write(data)
        self.digest.update(data)
        self.size += len(data)
        if self.size - self.sent >= WRITE_BACK and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.file.fileno(), self.sent, self.size - self.sent, os.POSIX_FADV_DONTNEED)
            self.sent = self.size

    def finish(self, new_start: bytes = b"") -> File:
        """`new_start` is written over the first bytes."""
        with self.file:
            self.file.seek(0)
            self.file.write(new_start)
            self.file.flush()
            os.fsync(self.file.fileno())
        sha256 = checksum(self.path) if new_start else self.digest.hexdigest()
        return {"name": self.name, "bytes": self.size, "sha256": sha256}

    def abandon(self) -> None:
        # On a full disk, closing fails as writing did.
        with suppress(OSError):
            self.file.close()
