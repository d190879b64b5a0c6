"""The output folder, which is in a state to resume from at every moment.

A shard is written in a scratch folder, synced, renamed, and only then added to the journal. At the end manifest.json
appears, and the journal goes.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._storage import in_use
from .._storage.write import check_writable
from .cutter import Entry
from .files import File, HashedFile, checksum
from .journal import Journal
from .layout import Layout
from .manifest import Manifest
from .names import JOURNAL, MANIFEST, SCRATCH, SHARD, new_scratch

# One of the manifest's "shards".
Shard = dict[str, Any]


def check_output(path: str) -> None:
    """Finds a folder that cannot be made or written, before any input is read, and leaves nothing behind."""
    if os.path.lexists(path) and not os.path.isdir(path):
        raise FileExistsError(f"{path} is not a folder: choose a new or empty folder")
    # A finished folder is only read. An unfinished one may need its scratch files removed before it has room.
    if os.path.exists(os.path.join(path, MANIFEST)) or os.access(os.path.join(path, JOURNAL), os.W_OK):
        return
    try:
        check_writable(os.path.join(path, JOURNAL), makes_folders=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error


class Folder:
    def __init__(self, path: str, verify: bool) -> None:
        self.path = path
        self.verify = verify
        self.scratch = os.path.abspath(self.at(new_scratch()))
        self.shards: list[Shard] = []
        # For each file that this run wrote or checked, its modification time then.
        self._known_good: dict[str, int] = {}

    def at(self, name: str) -> str:
        return os.path.join(self.path, name)

    def is_finished(self) -> bool:
        return os.path.lexists(self.at(MANIFEST))

    def has_shards(self) -> bool:
        return any(map(SHARD.fullmatch, os.listdir(self.path)))

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Locks the folder, unless it is finished and so is only to be read."""
        os.makedirs(self.path, exist_ok=True)
        names = os.listdir(self.path)
        if JOURNAL not in names:
            if self.is_finished():
                yield
                return
            others = [name for name in names if not name.startswith(".") and name != "lost+found"]
            if others:
                raise FileExistsError(f"{self.path} already holds {min(others)}: choose a new or empty folder")
        with open(self.at(JOURNAL), "a+b", buffering=0) as file:
            self.journal = Journal(file, self.at(JOURNAL))
            self._remove_scratch()
            try:
                yield
            finally:
                self._remove_scratch()
        if self.is_finished():
            # Another run may have removed it, or on Windows have it open. Beside a manifest it is never read.
            with suppress(FileNotFoundError, PermissionError):
                in_use.remove(self.at(JOURNAL))

    def check_finished(self, shards: list[Shard]) -> None:
        recorded = os.stat(self.at(MANIFEST)).st_mtime_ns
        self._check(shards, recorded, "start again, in an empty folder")

    def recover(self) -> tuple[Manifest | None, list[Entry]]:
        """The journal's plan, and its entries up to the first whose shard is damaged."""
        recorded = self.journal.modified_ns()
        return self.journal.read(lambda entry: all(self._is_intact(file, recorded) for file in entry["shard"]["files"]))

    def start(self, layout: Layout, entries: list[Entry]) -> None:
        """Keeps the shards of `entries`. The others go, because a job with fewer inputs might never replace them."""
        self.shards = [entry["shard"] for entry in entries]
        kept = {file["name"] for shard in self.shards for file in shard["files"]}
        for name in os.listdir(self.path):
            if SHARD.fullmatch(name) and name.endswith(layout.endings) and name not in kept:
                in_use.remove(self.at(name))
        os.mkdir(self.scratch)

    def commit(self, entry: Entry, folder: str, files: list[File]) -> None:
        """Takes in a shard whose `files` are in `folder`."""
        for file in files:
            name = file["name"]
            path = os.path.join(folder, name)
            if self.verify:
                self._known_good.pop(name, None)
            else:
                self._known_good[name] = os.stat(path).st_mtime_ns
            in_use.replace(path, self.at(name))
        entry["shard"]["files"] = files
        self.journal.add(entry)
        self.shards.append(entry["shard"])

    def finish(self, manifest: Iterable[bytes]) -> None:
        file = HashedFile(self.scratch, MANIFEST)
        try:
            for block in manifest:
                file.write(block)
            file.finish()
        finally:
            file.abandon()
        self._sync()
        self._check(self.shards, None, "the same command will make it again")
        in_use.replace(file.path, self.at(MANIFEST))
        self._sync()

    def _check(self, shards: list[Shard], recorded: int | None, remedy: str) -> None:
        damaged = [file["name"] for shard in shards for file in shard["files"] if not self._is_intact(file, recorded)]
        if damaged:
            others = f", as with {', '.join(damaged[1:10])}" if len(damaged) > 1 else ""
            rest = f" and {len(damaged) - 10:,} more" if len(damaged) > 10 else ""
            raise ValueError(f"{self.at(damaged[0])} is missing or has changed{others}{rest}: {remedy}")

    def _is_intact(self, file: File, recorded: int | None) -> bool:
        """Unless verifying, a file that was last written before the time `recorded` is not read."""
        name = file["name"]
        path = self.at(name)
        if not os.path.isfile(path):
            return False
        status = os.stat(path)
        if status.st_size != file["bytes"]:
            return False
        if self._known_good.get(name) == status.st_mtime_ns:
            return True
        is_trusted = not self.verify and recorded is not None and status.st_mtime_ns < recorded
        if not is_trusted and checksum(path) != file["sha256"]:
            return False
        self._known_good[name] = status.st_mtime_ns
        return True

    def _remove_scratch(self) -> None:
        for name in filter(SCRATCH.fullmatch, os.listdir(self.path)):
            try:
                os.rmdir(self.at(name))
            except OSError:
                # Only a run that went wrong pays for this import.
                import shutil

                shutil.rmtree(self.at(name), ignore_errors=True)

    def _sync(self) -> None:
        """Makes the renames last. Windows and some network file systems cannot sync a folder."""
        with suppress(OSError):
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
