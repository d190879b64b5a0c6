"""Fills a prompt with ranked passages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from .._loaders import resolve
from .._native import Chunk
from ..core import Encoding

_Passage = TypeVar("_Passage", bound=str | Chunk)


@dataclass(frozen=True)
class Packed(Generic[_Passage]):
    """A prompt and its count, with the chunks that are in it and those that are not."""

    text: str
    n_tokens: int
    kept: list[_Passage]
    dropped: list[_Passage]


def _text_of(nth: int, chunk: object) -> str:
    if isinstance(chunk, Chunk):
        return chunk.text
    if isinstance(chunk, str):
        return chunk
    raise TypeError(f"chunks[{nth}] must be a str or a Chunk, not {type(chunk).__name__}")


def pack(
    chunks: Iterable[_Passage],
    encoding: Encoding | str,
    max_tokens: int,
    before: str = "",
    after: str = "",
    separator: str = "\n\n",
    *,
    add_special_tokens: bool = False,
) -> Packed[_Passage]:
    """The prompt `before + separator.join(kept) + after`, which has at most `max_tokens` tokens as a whole.

    Chunks are taken in order, up to the first that does not fit. Raises ValueError if `before + after` does not.

    >>> pack(["one", "two", "three"], "gpt2", 5, before="Notes: ", separator=", ").text
    'Notes: one, two'
    """
    if isinstance(chunks, str):
        raise TypeError("expected several chunks, and got one str: put it in a list")
    if isinstance(chunks, Mapping) or not isinstance(chunks, Iterable):
        raise TypeError(f"chunks must be a list, with the best first, not {type(chunks).__name__}")
    ranked = list(chunks)
    texts = [_text_of(nth, chunk) for nth, chunk in enumerate(ranked)]
    count, n_tokens = resolve(encoding)._pack(texts, max_tokens, before, after, separator, add_special_tokens)
    return Packed(before + separator.join(texts[:count]) + after, n_tokens, ranked[:count], ranked[count:])
