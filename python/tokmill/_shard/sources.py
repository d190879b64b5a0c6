"""Turns parts of inputs into what the native pipeline reads."""

from collections.abc import Iterable, Iterator

from .batches import Source
from .inputs import Span


def sources(spans: Iterable[Span], field: str) -> Iterator[Source]:
    for span in spans:
        if span.input.format == "parquet":
            from . import parquet_input

            yield from parquet_input.columns(span, field)
        else:
            yield Source(span.number, span.input.format, span.input.location, span.start, span.stop)
