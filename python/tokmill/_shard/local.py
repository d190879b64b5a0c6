"""Runs a job on this machine."""

from collections.abc import Callable
from typing import Any

from .batches import Batch
from .cutter import Cutter, Entry, Output
from .folder import Folder
from .layout import Layout
from .settings import Settings
from .sources import sources
from .writers import Writer, open_writer


class LocalOutput:
    def __init__(self, layout: Layout, folder: Folder) -> None:
        self.layout = layout
        self.folder = folder
        self.writer: Writer | None = None

    def append(self, stem: str, ids: bytes, ends: bytes, shift: int) -> None:
        if self.writer is None:
            self.writer = open_writer(self.layout, self.folder.scratch, stem)
        self.writer.append(ids, ends, shift)

    def finish(self, stem: str, entry: Entry) -> None:
        assert self.writer
        files = self.writer.finish()
        self.folder.commit(entry, self.folder.scratch, files)
        self.writer = None

    def abandon(self) -> None:
        if self.writer:
            self.writer.abandon()


def run(
    num_threads: int | None, settings: Settings, cutter: Cutter, folder: Folder, feed: Callable[[Batch, Output], None]
) -> None:
    output = LocalOutput(settings.layout, folder)

    def commit(*fields: Any) -> None:
        feed(Batch(*fields), output)

    remaining = sources(cutter.remaining(), settings.field)
    try:
        settings.encoding._encode_corpus(remaining, settings.reading(), num_threads, commit)
        cutter.finish(output)
    finally:
        output.abandon()
