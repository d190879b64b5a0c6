"""Finds the places where a rendered prompt holds content that could be read as part of a control token.

A template may trim, split and search its messages, so they cannot be wrapped in marks. Instead the prompt is rendered
twice. The second time, each character of content that control tokens are made of, such as < and |, is *veiled*: swapped
for a stand-in. If swapping them back gives the first text, the stand-ins show where the content's own characters went.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

# Rare ideographs. They have no case, are not blank, and `repr` does not escape them.
_STAND_INS = range(0x20000, 0x2A6D7)
_SEQUENCES = (list, tuple)
_ASCII = bytes(range(128))


class Controls(NamedTuple):
    """The punctuation in control tokens, and the tokens that have none. Keys such as "tool_calls" must stay whole."""

    signs: frozenset[str]
    words: list[str]

    @classmethod
    def of(cls, tokens: Iterable[str]) -> "Controls":
        distinct = sorted(set(tokens))
        signs = frozenset(re.findall(r"[^\w\s-]", "".join(distinct)))
        return cls(signs, [token for token in distinct if token.strip() and signs.isdisjoint(token)])

    def are_absent_from(self, value: Any) -> bool:
        """Whether it is plain that a veil would change no text in the value."""
        text = "".join(_texts(value))
        return text.isascii() and not any(map(text.__contains__, (*self.signs, *self.words)))


class Veil:
    def __init__(self, controls: Controls, text: str) -> None:
        """`text` is the prompt as it truly renders."""
        signs = controls.signs
        beyond_ascii = _beyond_ascii(text)
        self._risky = {sign for sign in signs if sign in text}
        # A normalizer may turn ＜ into <.
        self._risky.update(char for char in beyond_ascii if not signs.isdisjoint(unicodedata.normalize("NFKC", char)))
        words = [word for word in controls.words if word in text]
        self._word_start = re.compile(f"(?={'|'.join(map(re.escape, words))}).", re.DOTALL) if words else None
        veiled = sorted(self._risky.union(word[0] for word in words))
        unused = (char for char in map(chr, _STAND_INS) if char not in beyond_ascii)
        self._stand_in = dict(zip(veiled, unused, strict=False))
        if len(self._stand_in) < len(veiled):
            raise ValueError("the prompt uses nearly all of CJK Extension B, and we need a few of those as stand-ins")

    def cover(self, value: Any) -> Any:
        return _each_text(value, self._cover)

    def lift(self, value: Any) -> Any:
        return _each_text(value, self._lift)

    def places(self, text: str) -> list[tuple[int, int]]:
        stand_ins = "".join(self._stand_in.values())
        return [found.span() for found in re.finditer(f"[{stand_ins}]", text)] if stand_ins else []

    def _cover(self, text: str) -> str:
        if self._word_start:
            text = self._word_start.sub(lambda found: self._stand_in[found[0]], text)
        for char in self._risky:
            if char in text:
                text = text.replace(char, self._stand_in[char])
        return text

    def _lift(self, text: str) -> str:
        for char, stand_in in self._stand_in.items():
            text = text.replace(stand_in, char)
        return text


def _beyond_ascii(text: str) -> set[str]:
    """To drop the ASCII as bytes is ten times as quick as to put each character in a set."""
    if text.isascii():
        return set()
    return set(text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass"))


def _texts(value: Any) -> list[str]:
    texts = []
    values = [value]
    for each in values:
        if isinstance(each, str):
            texts.append(each)
        elif isinstance(each, dict):
            values += each.keys()
            values += each.values()
        elif isinstance(each, _SEQUENCES):
            values += each
    return texts


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(_each_text(item, change) for item in value)
    return value
