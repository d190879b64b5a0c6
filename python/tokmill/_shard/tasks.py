"""What the workers of a cluster do, and how the inputs are shared out among them.

One kind of task encodes some input into a *part*, a scratch file of IDs, and returns only where its documents end. The
other kind copies ranges of parts into a shard. Every attempt at a task writes under a new name, which makes retries
harmless.
"""

import os
import pickle
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from .. import _native
from ..core import Encoding
from .batches import Batch, Reading
from .files import File
from .inputs import Span
from .layout import Layout
from .sources import sources
from .writers import open_writer

# However small the files are, a task has no more, which bounds the memory for those under way.
MAX_FILES = 1000


class Excerpt(NamedTuple):
    """A part's path, and the arguments of `Writer.append` with a range of that file for the IDs."""

    part: str
    ids: range
    ends: bytes
    shift: int


def share_out(spans: Iterable[Span], field: str, size: int) -> Iterator[list[Span]]:
    """The input of each task, of about `size` bytes. Small files go together."""
    task = []
    total = 0
    for whole in spans:
        for span, span_size in _split(whole, field, size):
            task.append(span)
            total += span_size
            if total >= size or len(task) == MAX_FILES:
                yield task
                task = []
                total = 0
    if task:
        yield task


def _split(span: Span, field: str, size: int) -> Iterator[tuple[Span, int]]:
    """Spans of about `size` bytes, with their sizes. A text file or a compressed one stays whole."""
    input = span.input
    if input.format == "parquet":
        from . import parquet_input

        yield from parquet_input.split(span, field, size)
    elif input.format == "jsonl" and input.bytes > size and _native.is_seekable(input.location):
        for start in range(span.start, input.bytes, size):
            yield span._replace(start=start, stop=start + size), min(size, input.bytes - start)
    else:
        yield span, input.bytes


def encode(scratch: str, version: str, pickled: bytes, reading: Reading, spans: list[Span]) -> tuple[str, list[Batch]]:
    """The part, and its batches."""
    path = _new_path(scratch, version)
    for span in spans:
        if os.path.getsize(span.input.location) != span.input.bytes:
            raise ValueError(f"{span.input.path} has changed, or a node of the cluster has another file there")
    batches = []
    with open(path, "xb") as part:

        def store(*fields: Any) -> None:
            batch = Batch(*fields)
            assert isinstance(batch.ids, bytes)
            start = part.tell()
            part.write(batch.ids)
            batches.append(batch._replace(ids=range(start, part.tell())))

        _load(pickled)._encode_corpus(sources(spans, reading.field), reading, 1, store)
    return path, batches


def write(scratch: str, version: str, layout: Layout, stem: str, excerpts: list[Excerpt]) -> tuple[str, list[File]]:
    """A new folder, and the files of the shard in it."""
    folder = _new_path(scratch, version)
    os.mkdir(folder)
    writer = open_writer(layout, folder, stem)
    try:
        for path, of_part in groupby(excerpts, lambda excerpt: excerpt.part):
            with open(path, "rb") as part:
                for excerpt in of_part:
                    part.seek(excerpt.ids.start)
                    ids = part.read(len(excerpt.ids))
                    if len(ids) != len(excerpt.ids):
                        raise OSError(f"{path} is shorter than when another node wrote it")
                    writer.append(ids, excerpt.ends, excerpt.shift)
        return folder, writer.finish()
    finally:
        writer.abandon()


def _new_path(scratch: str, version: str) -> str:
    if version != _native.VERSION:
        raise ValueError(f"a node of the cluster has tokmill {_native.VERSION}, and this machine has {version}")
    if not os.path.isdir(scratch):
        raise ValueError(f"a node of the cluster cannot see {os.path.dirname(scratch)}: it must be on shared storage")
    return os.path.join(scratch, os.urandom(8).hex())


@lru_cache(maxsize=1)
def _load(pickled: bytes) -> Encoding:
    encoding: Encoding = pickle.loads(pickled)
    return encoding
