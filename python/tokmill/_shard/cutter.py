"""Cuts the stream of batches into shards.

Where a shard ends depends on the tokens and documents alone, never on how they came in batches. That is why a resumed
run, a cluster and any number of threads all write the same bytes.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from .batches import Batch
from .inputs import Inputs, Span
from .layout import Layout
from .names import shard_stem

# Skipped rows beyond these are only counted.
MAX_LISTED = 100_000

# One line of the journal: a shard, the `Mark` to go on from, and what was learnt between the last mark and that one.
Entry = dict[str, Any]


class Mark(NamedTuple):
    """A place that reading can start from, and the totals before it."""

    input: int = 0
    offset: int = 0
    row: int = 0
    documents: int = 0
    tokens: int = 0
    skipped: int = 0


class Output(Protocol):
    def append(self, stem: str, ids: Any, ends: bytes, shift: int) -> None:
        """As `Writer.append`. The IDs are a slice of a batch's."""

    def finish(self, stem: str, entry: Entry) -> None:
        """Adds the shard's files to `entry`, and commits it."""


class Cutter:
    def __init__(self, layout: Layout, inputs: Inputs, skip_bad: bool, entries: list[Entry]) -> None:
        """Goes on from the journal's `entries`."""
        self.layout = layout
        self.inputs = inputs
        self.skip_bad = skip_bad
        self.mark = Mark(**entries[-1]["mark"]) if entries else Mark()
        # What has been read.
        self.input = self.mark.input
        self.row = self.mark.row
        self.documents = self.mark.documents
        self.tokens = self.mark.tokens
        self.skipped = self.mark.skipped
        self.listed: list[dict[str, Any]] = [row for entry in entries for row in entry["skipped"]]
        # The totals before each input.
        self.documents_before = array("Q", (start[0] for entry in entries for start in entry["starts"]))
        self.tokens_before = array("Q", (start[1] for entry in entries for start in entry["starts"]))
        # How much of those lists the journal has.
        self.journaled_rows = len(self.listed)
        self.journaled_inputs = len(self.tokens_before)
        # What is in finished shards. Just after resuming, that is more than has been read.
        self.shards = len(entries)
        self.cut_documents: int = sum(entry["shard"]["documents"] for entry in entries)
        self.cut_tokens: int = sum(entry["shard"]["tokens"] for entry in entries)
        # The count of tokens at which the open shard ends, once that is known.
        self.end: int | None = None

    def remaining(self) -> Iterator[Span]:
        """What is left to read. Each input is checked as its turn comes, while the job can still take a change."""
        first = self.mark
        for number in range(first.input, len(self.inputs)):
            input = self.inputs[number]
            if input.has_changed():
                raise ValueError(f"{input.path} changed after this run began: the same command will resume")
            yield Span(number, input, first.offset if number == first.input else 0)

    def feed(self, batch: Batch, output: Output) -> None:
        self._account_for(batch)
        width = self.layout.width
        ends = memoryview(batch.ends).cast("Q")
        size = len(batch.ids) // width
        while True:
            if self.end is None:
                self.end = self._find_end(ends)
            # The batch's tokens and documents that go into the open shard.
            start = max(0, self.cut_tokens - self.tokens)
            stop = size if self.end is None else min(size, self.end - self.tokens)
            first = max(0, self.cut_documents - self.documents)
            last = bisect_right(ends, stop)
            if start < stop or first < last:
                ids = batch.ids[start * width : stop * width]
                output.append(shard_stem(self.shards), ids, ends[first:last].tobytes(), self.tokens - self.cut_tokens)
            # A shard stays open until a token does not fit, so that empty documents never make a shard of their own.
            if stop == size:
                break
            self._cut(self.documents + last, self.tokens + stop, output)
        self.documents += len(ends)
        self.tokens += size

    def finish(self, output: Output) -> None:
        if self.skipped and not self.documents:
            raise ValueError(f"every row is bad or gives no document, starting with {_describe(self.listed[0])}")
        if self.documents != self.cut_documents or self.tokens != self.cut_tokens:
            self._cut(self.documents, self.tokens, output, is_last=True)
        self._reach(len(self.inputs))

    def counts(self) -> Iterator[dict[str, int]]:
        """The documents and tokens of each input, after `finish`."""
        for number in range(len(self.inputs)):
            yield {
                "documents": self.documents_before[number + 1] - self.documents_before[number],
                "tokens": self.tokens_before[number + 1] - self.tokens_before[number],
            }

    def _find_end(self, ends: memoryview) -> int | None:
        full_at = self.cut_tokens + self.layout.shard_tokens
        if not self.layout.keeps_documents_whole:
            return full_at
        filling = bisect_left(ends, full_at - self.tokens)
        return self.tokens + ends[filling] if filling < len(ends) else None

    def _account_for(self, batch: Batch) -> None:
        if batch.input != self.input:
            self.input = batch.input
            self.row = 0
        self._reach(batch.input)
        if batch.offset is not None:
            self.mark = Mark(self.input, batch.offset, self.row, self.documents, self.tokens, self.skipped)
        for row, reason in batch.bad[: MAX_LISTED - len(self.listed)]:
            input = self.inputs[self.input]
            unit = "row" if input.format == "parquet" else "line"
            bad = {"path": input.path, unit: self.row + row + 1, "reason": reason}
            if not self.skip_bad:
                raise ValueError(f"{_describe(bad)}. To leave out bad rows, use --skip-bad (skip_bad=True)")
            self.listed.append(bad)
        self.skipped += len(batch.bad)
        self.row += batch.rows

    def _reach(self, input: int) -> None:
        while len(self.tokens_before) <= input:
            self.documents_before.append(self.documents)
            self.tokens_before.append(self.tokens)

    def _cut(self, documents: int, tokens: int, output: Output, is_last: bool = False) -> None:
        rows = min(self.mark.skipped, MAX_LISTED)
        inputs = self.mark.input + 1
        new_inputs = range(self.journaled_inputs, inputs)
        entry: Entry = {
            "shard": {"documents": documents - self.cut_documents, "tokens": tokens - self.cut_tokens},
            "mark": self.mark._asdict(),
            "skipped": self.listed[self.journaled_rows : rows],
            "starts": [(self.documents_before[number], self.tokens_before[number]) for number in new_inputs],
        }
        if is_last:
            entry["last"] = True
        output.finish(shard_stem(self.shards), entry)
        self.journaled_rows = rows
        self.journaled_inputs = inputs
        self.shards += 1
        self.cut_documents = documents
        self.cut_tokens = tokens
        self.end = None


def _describe(bad: dict[str, Any]) -> str:
    unit = "row" if "row" in bad else "line"
    return f"{bad['path']}, {unit} {bad[unit]}: {bad['reason']}"
