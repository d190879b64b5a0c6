"""A trainer's files as texts."""

import io
import json
from collections.abc import Callable, Iterable, Iterator

from . import _native

# Characters: where in what has been read a cut is looked for, and how many may wait for one.
TAIL = 1 << 14
MOST_PENDING = 1 << 24


def is_jsonl(path: str) -> bool:
    return path.lower().endswith((".jsonl", ".ndjson"))


def read_texts(path: str, trainer: _native.Trainer, advance: Callable[[int], None]) -> Iterator[str]:
    """The "text" of each line of a JSONL file. Any other file is one text. `advance` is told the bytes read."""
    with open(path, "rb") as file:

        def read(size: int) -> bytes:
            block = file.read(size)
            advance(len(block))
            return block

        blocks = _native.TextReader(read, path)
        yield from read_jsonl(blocks, path, "text") if is_jsonl(path) else _in_sections(blocks, trainer)


def read_jsonl(blocks: Iterable[str], name: str, field: str, hint: str = "") -> Iterator[str]:
    """The `field` of each line that is not blank. `hint` ends the message for a line that lacks it."""
    for number, line in enumerate(_lines(blocks), 1):
        # Files that were joined end to end each bring their BOM.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise ValueError(
                f"{name}, line {number}: not JSON ({reason}): each line must be one whole object"
            ) from None
        if not isinstance(record, dict):
            raise ValueError(f"{name}, line {number}: each line must be one JSON object, and this is not one")
        if not isinstance(text := record.get(field), str):
            raise ValueError(f"{name}, line {number}: no string under {field!r}{hint}")
        yield text


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    parts: list[str] = []
    for block in blocks:
        *ended, rest = newlines.decode(block).split("\n")
        for end in ended:
            yield "".join([*parts, end])
            parts = []
        parts.append(rest)
    yield "".join(parts)


def _in_sections(blocks: Iterable[str], trainer: _native.Trainer) -> Iterator[str]:
    """One text in parts that have the same words as the whole, unless it has no known place to cut."""
    pending = ""
    for block in blocks:
        pending += block
        if gap := trainer.next_cut(pending, max(0, len(pending) - TAIL)):
            end, start = gap
        elif len(pending) > MOST_PENDING:
            end = start = pending.rfind("\n") + 1 or len(pending)
        else:
            continue
        yield pending[:end]
        pending = pending[start:]
    yield pending
