"""unfinished.journal: the record that a run resumes from, and the lock that keeps a second run out.

Each line is JSON. The first is the plan. Each later one is the entry of a shard, or a plan with other inputs, which
holds from there on. A line that a crash tore is dropped, with all that follow it.
"""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from . import json_stream, manifest
from .cutter import Entry
from .manifest import Manifest

_START = f'{{"kind": "{manifest.KIND}"'.encode()


class Journal:
    def __init__(self, file: BinaryIO, path: str) -> None:
        """`file` is unbuffered, and open for appending. Closing it lets go of the lock, as does the process's death."""
        self.file = file
        self.path = path
        # Where the first plan and each entry end, and where the last line that was read does.
        self._ends: list[int] = []
        self._end = 0
        _lock(file, os.path.dirname(path))

    def modified_ns(self) -> int:
        return os.fstat(self.file.fileno()).st_mtime_ns

    def read(self, is_intact: Callable[[Entry], bool]) -> tuple[Manifest | None, list[Entry]]:
        """The entries up to the first whose shard is not intact, and the plan that holds after them."""
        plan = None
        entries = []
        for line, end in self._lines():
            if plan is None or "kind" in line:
                manifest.check_kind(self.path, line)
                plan = line
                self._ends = self._ends or [end]
            elif is_intact(line):
                entries.append(line)
                self._ends.append(end)
            else:
                break
            self._end = end
        if plan is None:
            self._check_is_ours()
        return plan, entries

    def begin(self, plan: Manifest) -> None:
        self.file.truncate(0)
        self._add_plan(plan)

    def resume(self) -> None:
        """Drops what `read` did not return."""
        self.file.truncate(self._end)

    def revise(self, plan: Manifest, kept: int) -> None:
        """Goes on under `plan`, after the first `kept` entries."""
        self.file.truncate(self._ends[kept])
        self._add_plan(plan)

    def add(self, entry: Entry) -> None:
        self._write([json.dumps(entry).encode() + b"\n"])

    def _add_plan(self, plan: Manifest) -> None:
        self._write(manifest.dump_plan(plan))
        os.fsync(self.file.fileno())

    def _write(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            rest = memoryview(block)
            while rest:
                written = self.file.write(rest)
                rest = rest[written:]

    def _lines(self) -> Iterator[tuple[Any, int]]:
        """Each line before the first torn one, and where it ends."""
        with open(self.file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            while True:
                try:
                    line = json_stream.load(_blocks_of_line(reader), "inputs", manifest.pack_inputs)
                except (EOFError, ValueError, RecursionError):
                    return
                yield line, reader.tell()

    def _check_is_ours(self) -> None:
        """With no whole line, it is ours if it is the start of a plan, or the zeros that a power cut leaves."""
        self.file.seek(0)
        start = self.file.read(len(_START)).rstrip(b"\0")
        if not _START.startswith(start):
            raise ValueError(f"{self.path} was not written by tokmill: choose an empty folder")


def _blocks_of_line(reader: BinaryIO) -> Iterator[str]:
    while block := reader.readline(json_stream.BLOCK):
        yield block.decode("ascii")
        if block.endswith(b"\n"):
            return
    raise EOFError


def _lock(file: BinaryIO, folder: str) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            # Nobody else can read a byte that is locked, so it is one far past the end.
            file.seek(1 << 40)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise BlockingIOError(errno.EAGAIN, "another run is writing to this folder", folder) from None
