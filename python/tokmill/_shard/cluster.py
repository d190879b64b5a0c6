"""Runs a job on a Ray cluster with shared storage.

The workers run `tasks`. The driver learns where documents end, and cuts shards as a local run does. No ID passes
through it.
"""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, NamedTuple

from .. import _native
from .._storage import in_use
from ..core import Encoding
from . import tasks
from .batches import Batch
from .cutter import Cutter, Entry, Output
from .folder import Folder
from .layout import Layout
from .settings import Settings
from .tasks import Excerpt

try:
    import ray
except ImportError as error:
    raise ImportError('running on a cluster needs Ray: pip install "tokmill[ray]"') from error

# The bytes of input for one task.
MIN_TASK = 1 << 20
MAX_TASK = 128 << 20
# The tasks that are under way for each core.
TASKS_PER_CORE = 2


def _window() -> int:
    """More tasks than there are cores, which keeps them busy and lets an autoscaler see demand."""
    return TASKS_PER_CORE * max(1, int(ray.cluster_resources().get("CPU", 0)))


def _is_ready(task: Any) -> bool:
    ready, _ = ray.wait([task], timeout=0)
    return bool(ready)


def _result(task: Any) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        # What a local run would raise.
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise ConnectionError(f"the cluster failed, and the same command will resume: {error}") from error


class Writing(NamedTuple):
    """A shard that a worker is writing."""

    task: Any
    entry: Entry
    # The parts that no later shard needs.
    spent: list[str]


class ClusterOutput:
    def __init__(self, layout: Layout, folder: Folder) -> None:
        self.layout = layout
        self.folder = folder
        self.write = ray.remote(tasks.write)
        # The last is the one whose batches are being fed.
        self.parts: list[str] = []
        self.excerpts: list[Excerpt] = []
        self.writing: deque[Writing] = deque()
        self.window = _window()

    def append(self, stem: str, ids: range, ends: bytes, shift: int) -> None:
        self.excerpts.append(Excerpt(self.parts[-1], ids, ends, shift))

    def finish(self, stem: str, entry: Entry) -> None:
        task = self.write.remote(self.folder.scratch, _native.VERSION, self.layout, stem, self.excerpts)
        self.writing.append(Writing(task, entry, self.parts[:-1]))
        self.parts = self.parts[-1:]
        self.excerpts = []
        self.commit(self.window)

    def commit(self, left: int) -> None:
        """Takes in the shards that are ready, in order, and waits until no more than `left` are under way."""
        while self.writing and (len(self.writing) > left or _is_ready(self.writing[0].task)):
            # A shard that failed stays first, so that none after it is ever taken in.
            folder, files = _result(self.writing[0].task)
            shard = self.writing.popleft()
            self.folder.commit(shard.entry, folder, files)
            os.rmdir(folder)
            for part in shard.spent:
                in_use.remove(part)


def _encoded(settings: Settings, cutter: Cutter, output: ClusterOutput) -> Iterator[tuple[str, list[Batch]]]:
    """The result of each task that encodes, in order."""
    # A built-in encoding is pickled by name, and a worker would have to download it. This twin is not.
    twin = Encoding._blank(settings.encoding.name)
    twin._share(settings.encoding)
    pickled = ray.put(pickle.dumps(twin))
    reading = settings.reading()
    encode = ray.remote(tasks.encode)
    bytes_left = sum(input.bytes for input in islice(cutter.inputs, cutter.mark.input, None))
    size = min(MAX_TASK, max(MIN_TASK, bytes_left // (4 * output.window)))
    shares = tasks.share_out(cutter.remaining(), settings.field, size)
    under_way: deque[Any] = deque()
    # After an error, the tasks that are left soon fail for want of the scratch folder. They are not cancelled,
    # because Ray 2.61 aborts the driver if it cancels a task that is just ending.
    while True:
        for spans in islice(shares, max(0, output.window - len(under_way))):
            task = encode.remote(output.folder.scratch, _native.VERSION, pickled, reading, spans)
            under_way.append(task)
        if not under_way:
            return
        yield _result(under_way.popleft())


def run(
    address: str, settings: Settings, cutter: Cutter, folder: Folder, feed: Callable[[Batch, Output], None]
) -> None:
    with ExitStack() as stack:
        if not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR)
            stack.callback(ray.shutdown)
        output = ClusterOutput(settings.layout, folder)
        try:
            for part, batches in _encoded(settings, cutter, output):
                output.parts.append(part)
                for batch in batches:
                    feed(batch, output)
                output.window = _window()
                output.commit(output.window)
            cutter.finish(output)
        except ValueError:
            # The shards before a bad input are kept, as in a local run.
            output.commit(0)
            raise
        output.commit(0)
