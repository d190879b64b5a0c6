"""A job from its arguments to its manifest: checks a finished folder, or begins or resumes one and fills it."""

import errno
import os
from array import array
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import accumulate
from typing import Final

from .._storage import Path
from ..core import Encoding
from . import arguments, local, manifest, resume
from .batches import Batch
from .cutter import Cutter, Output
from .folder import Folder, check_output
from .inputs import INPUT_FORMATS
from .layout import FORMATS, choose_layout
from .listing import Listing
from .manifest import Manifest
from .settings import Settings, chat_markers

# It holds any vocabulary, and its .bin files are plain arrays.
DEFAULT_FORMAT: Final = "megatron"
DEFAULT_SHARD_TOKENS = 100_000_000


class Job:
    def __init__(
        self,
        inputs: Path | Iterable[Path],
        out: Path,
        encoding: Encoding | Path,
        format: str,
        field: str,
        eot: str | int | None,
        shard_tokens: int,
        skip_bad: bool,
        input_format: str | None,
        verify: bool = False,
    ) -> None:
        patterns = arguments.paths("inputs", inputs)
        self.out = arguments.path("out", out)
        format = arguments.choice("format", format, FORMATS)
        field = arguments.string("field", field)
        eot = arguments.token("eot", eot)
        shard_tokens = arguments.integer("shard_tokens", shard_tokens)
        skip_bad = arguments.flag("skip_bad", skip_bad)
        if input_format is not None:
            arguments.choice("input_format", input_format, INPUT_FORMATS)
        self.verify = arguments.flag("verify", verify)
        check_output(self.out)

        encoding = arguments.encoding(encoding)
        layout = choose_layout(format, encoding.n_vocab, shard_tokens)
        settings = Settings(encoding, chat_markers(encoding), layout, field, eot, skip_bad)
        # A mistake in `eot` is found before a long listing.
        settings.eot_id()
        listing = Listing(patterns, self.out, input_format)
        if not manifest.holds_job(self.out):
            listing.check()
        if format == "parquet" or any(input.format == "parquet" for input in listing.inputs):
            # A missing extra is better found now than hours into a run.
            import_module(".parquet_input", __package__)
        self.request = resume.Request(settings, listing, manifest.plan(settings, listing.inputs))
        self.total_bytes = listing.inputs.total_bytes

    def run(
        self, num_threads: int | None, ray: str | None, progress: Callable[[int], None] = lambda _: None
    ) -> Manifest:
        """`progress` is told how many bytes of input are done."""
        num_threads = arguments.thread_count(num_threads)
        if ray is not None:
            arguments.string("ray", ray)
        folder = Folder(self.out, self.verify)
        try:
            with folder.opened():
                if folder.is_finished():
                    return resume.check_finished(self.request, folder)
                request, cutter = resume.start(self.request, folder)
                feed = _reporting(cutter, progress)
                if ray is None:
                    local.run(num_threads, request.settings, cutter, folder, feed)
                else:
                    from . import cluster

                    cluster.run(ray, request.settings, cutter, folder, feed)
                return _finish(request.plan, cutter, folder)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                advice = f"{os.strerror(error.errno)}. Make room, and the same command will resume"
                raise OSError(error.errno, advice, self.out) from error
            raise


def _reporting(cutter: Cutter, progress: Callable[[int], None]) -> Callable[[Batch, Output], None]:
    """`cutter.feed`, followed by a report of progress."""
    bytes_before = array("Q", accumulate((input.bytes for input in cutter.inputs), initial=0))

    def feed(batch: Batch, output: Output) -> None:
        cutter.feed(batch, output)
        progress(bytes_before[batch.input] + batch.progress)

    return feed


def _finish(plan: Manifest, cutter: Cutter, folder: Folder) -> Manifest:
    for input in cutter.inputs:
        if input.has_changed():
            raise ValueError(f"{input.path} changed while it was being read: start again, in an empty folder")
    finished = plan | {
        "settings": plan["settings"] | {"skip_bad": cutter.skip_bad},
        "documents": cutter.documents,
        "tokens": cutter.tokens,
        "shards": folder.shards,
        "skipped": {"count": cutter.skipped, "rows": cutter.listed},
    }
    folder.finish(manifest.dump(finished, cutter.counts()))
    return finished
