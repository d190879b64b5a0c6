"""The formats whose IDs are one array in a .bin file."""

import struct

from ... import _native
from ..._storage import in_use
from ..files import File, HashedFile
from ..layout import Layout


class Writer:
    """Bare IDs, as nanoGPT reads them."""

    def __init__(self, layout: Layout, folder: str, stem: str) -> None:
        self.layout = layout
        self.folder = folder
        self.stem = stem
        self.created: list[HashedFile] = []
        self.file = self.create(layout.endings[0])
        self.start()

    def create(self, ending: str) -> HashedFile:
        file = HashedFile(self.folder, self.stem + ending)
        self.created.append(file)
        return file

    def start(self) -> None:
        pass

    def append(self, ids: bytes, ends: bytes, shift: int) -> None:
        """`ends` plus `shift` counts the shard's IDs up to the end of each document that ends in `ids`."""
        self.file.write(ids)

    def finish(self) -> list[File]:
        return [self.file.finish()]

    def abandon(self) -> None:
        for file in self.created:
            file.abandon()


class LlmcWriter(Writer):
    HEADER = struct.Struct("<3i1012x")

    def header(self, tokens: int) -> bytes:
        magic, version = (20240520, 1) if self.layout.width == 2 else (20240801, 7)
        return self.HEADER.pack(magic, version, tokens)

    def start(self) -> None:
        self.file.write(self.header(self.layout.shard_tokens))

    def finish(self) -> list[File]:
        tokens = (self.file.size - self.HEADER.size) // self.layout.width
        if tokens == self.layout.shard_tokens:
            return [self.file.finish()]
        return [self.file.finish(self.header(tokens))]


class MegatronWriter(Writer):
    """The three tables of the index wait in scratch files, until the counts that come before them are known."""

    def start(self) -> None:
        self.index = _native.MegatronIndex(self.layout.width)
        self.tables = [self.create(f".table{nth}") for nth in range(3)]

    def append(self, ids: bytes, ends: bytes, shift: int) -> None:
        self.file.write(ids)
        additions = self.index.add(ends, shift)
        for table, addition in zip(self.tables, additions, strict=True):
            table.file.write(addition)

    def finish(self) -> list[File]:
        """The index comes last, so that a reader who finds it finds the IDs too."""
        header, trailer = self.index.frame()
        index = self.create(".idx")
        index.write(header)
        for table in self.tables:
            table.file.seek(0)
            while block := table.file.read(256 << 10):
                index.write(block)
            table.abandon()
            in_use.remove(table.path)
        index.write(trailer)
        return [self.file.finish(), index.finish()]
