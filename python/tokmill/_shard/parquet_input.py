"""Reads a column of a Parquet file, through PyArrow. Text stays in Arrow's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._corpus.arrow import pa
from .batches import Source
from .inputs import Input, Span

# isort: split
import pyarrow.parquet as pq

# What is read at a time.
BATCH_BYTES = 256 << 10
BATCH_ROWS = 1024


class Group(NamedTuple):
    """A row group: its rows, and the bytes that the column has in it."""

    start: int
    stop: int
    size: int


@contextmanager
def _open(input: Input, field: str) -> Iterator[Any]:
    try:
        # With no buffer size, a whole row group is read at once.
        with pa.OSFile(input.location) as raw, pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as file:
            names = file.schema_arrow.names
            if names.count(field) != 1:
                raise ValueError(f"{input.path}: expected one column {field!r} among {names}")
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{input.path} cannot be read as Parquet: {error}") from error


def _as_strings(array: Any) -> Any:
    """None if the values are not text. Bytes are checked later, so that one bad row does not fail the others."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    name = str(array.type).replace("binary", "string")
    if name not in ("string", "large_string", "string_view", "null"):
        return None
    return array.view(getattr(pa, name)())


def _groups(file: Any, field: str) -> list[Group]:
    leaves = [nth for nth in range(file.metadata.num_columns) if file.schema.column(nth).path == field]
    groups = []
    start = 0
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        size = sum(group.column(nth).total_uncompressed_size for nth in leaves)
        groups.append(Group(start, start + group.num_rows, size))
        start += group.num_rows
    return groups


def split(span: Span, field: str, size: int) -> Iterator[tuple[Span, int]]:
    """Whole row groups with about `size` bytes of text, and how many bytes that is."""
    with _open(span.input, field) as file:
        groups = _groups(file, field)
    start = span.start
    total = 0
    for group in groups:
        if group.stop <= start:
            continue
        total += group.size
        if total >= size or group.stop == groups[-1].stop:
            yield span._replace(start=start, stop=group.stop), total
            start = group.stop
            total = 0


def columns(span: Span, field: str) -> Iterator[Source]:
    """`span` may start anywhere, and stops with a row group."""
    with _open(span.input, field) as file:
        groups = _groups(file, field)
        for number, group in enumerate(groups):
            if max(group.start, span.start) >= min(group.stop, span.stop):
                continue
            rows = min(BATCH_ROWS, 1 + (group.stop - group.start) * BATCH_BYTES // (group.size + 1))
            row = group.start
            for batch in file.iter_batches(rows, [number], [field], use_threads=False):
                texts = _as_strings(batch[field])
                if texts is None:
                    raise ValueError(f"{span.input.path}: the column {field!r} holds {batch[field].type}, not strings")
                first = max(row, span.start)
                stop = row + len(texts)
                if first < stop:
                    progress = span.input.bytes * stop // groups[-1].stop
                    yield Source(span.number, "column", texts.slice(first - row), first, progress)
                row = stop
