"""Reads and writes a JSON object that has one long array, with neither the text nor the array whole in memory."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

BLOCK = 64 << 10

_SPACE = re.compile(r"[ \t\r\n]*")
# The decoder shares equal keys only within one call, and here each item has its own call.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: {sys.intern(key): value for key, value in pairs})


def dump(value: dict[str, Any], key: str, items: Iterable[Any], count: int, indent: int | None) -> Iterator[bytes]:
    """The JSON of `value` with the `count` `items` as its `key`, and a line end."""
    # The encoder calls `default` on each element that it cannot write, and so takes the items one at a time.
    encoder = json.JSONEncoder(indent=indent, default=next)
    parts = encoder.iterencode(value | {key: [iter(items)] * count})
    while block := "".join(islice(parts, 4096)):
        yield block.encode()
    yield b"\n"


def load(blocks: Iterator[str], key: str, collect: Callable[[Iterator[Any]], Any]) -> Any:
    """As `json.loads`, but the array under `key` is replaced by what `collect` makes of its items."""
    text = _Text(blocks)
    if text.peek() == "{":
        value = {}
        for _ in text.members("{", "}"):
            name = text.value()
            if not isinstance(name, str):
                raise ValueError("a key is not a string")
            text.expect(":")
            if name == key and text.peek() == "[":
                value[name] = collect(text.value() for _ in text.members("[", "]"))
            else:
                value[name] = text.value()
    else:
        value = text.value()
    if text.peek():
        raise ValueError("more follows the end of the JSON")
    return value


class _Text:
    """A place in JSON that arrives in blocks."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks = blocks
        self.text = ""
        self.at = 0
        self.has_ended = False

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            space = _SPACE.match(self.text, self.at)
            assert space
            self.at = space.end()
            if self.at < len(self.text) or self.has_ended:
                return self.text[self.at : self.at + 1]
            self._read_more()

    def expect(self, character: str) -> None:
        found = self.peek()
        if found != character:
            raise ValueError(f"expected {character!r}, and found {repr(found) if found else 'the end'}")
        self.at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an array or object, for the caller to read it."""
        self.expect(opening)
        if self.peek() != closing:
            yield
        while self.peek() != closing:
            self.expect(",")
            yield
        self.expect(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                if self.has_ended:
                    raise ValueError(error.msg) from error
            else:
                # A block that ends in "1e+" reads as the number 1 with two characters left.
                if self.has_ended or len(self.text) - end > 2:
                    self.at = end
                    return value
            self._read_more()

    def _read_more(self) -> None:
        """At least doubles what is unread, so that a long value is parsed in linear time."""
        parts = [self.text[self.at :]]
        wanted = len(parts[0])
        for block in self.blocks:
            parts.append(block)
            wanted -= len(block)
            if wanted <= 0:
                break
        else:
            self.has_ended = True
        self.text = "".join(parts)
        self.at = 0
