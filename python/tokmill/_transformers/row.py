"""What an accelerated `encode_batch` gives in place of tokenizers' `Encoding`, which is slow to make."""

import json
from collections.abc import Callable
from typing import Any

from tokenizers import Encoding

from .._native import Rows

_LIMIT = 1 << 32


def _field(read: Callable[[Rows, tuple[int, int]], Any]) -> property:
    def get(row: "Row") -> Any:
        return read(row._rows, row._at) if row._real is None else getattr(row._real, read.__name__)

    return property(get)


def _lookup(answer: Callable[..., Any], *, takes_sequence: bool) -> Callable[..., Any]:
    """We answer when the arguments are plain numbers in range, given by position as transformers does."""

    def look_up(row: "Row", *args: Any, **kwargs: Any) -> Any:
        if row._real is None and not kwargs and 1 <= len(args) <= 1 + takes_sequence:
            index = args[0]
            sequence = args[1] if len(args) == 2 else 0
            if type(index) is type(sequence) is int and 0 <= index < _LIMIT and 0 <= sequence < row._rows.n_sequences:
                return answer(row._rows, row._at, *((index, sequence) if takes_sequence else args))
        return getattr(row._realize(), answer.__name__)(*args, **kwargs)

    return look_up


class Row:
    """A view of one of `Rows`. For anything rare, such as `truncate`, it makes a real `Encoding` and follows that."""

    __slots__ = ("__dict__", "_at", "_framing", "_real", "_rows")

    def __init__(self, rows: Rows, at: tuple[int, int], framing: list[str]) -> None:
        self._rows = rows
        self._at = at
        self._framing = framing
        self._real: Any = None

    ids = _field(Rows.ids)
    type_ids = _field(Rows.type_ids)
    attention_mask = _field(Rows.attention_mask)
    special_tokens_mask = _field(Rows.special_tokens_mask)
    offsets = _field(Rows.offsets)
    word_ids = _field(Rows.word_ids)
    sequence_ids = _field(Rows.sequence_ids)

    token_to_sequence = _lookup(Rows.token_to_sequence, takes_sequence=False)
    token_to_chars = _lookup(Rows.token_to_chars, takes_sequence=False)
    token_to_word = _lookup(Rows.token_to_word, takes_sequence=False)
    word_to_tokens = _lookup(Rows.word_to_tokens, takes_sequence=True)
    word_to_chars = _lookup(Rows.word_to_chars, takes_sequence=True)
    char_to_token = _lookup(Rows.char_to_token, takes_sequence=True)
    char_to_word = _lookup(Rows.char_to_word, takes_sequence=True)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this."""
        return Encoding

    @property
    def n_sequences(self) -> int:
        return self._rows.n_sequences if self._real is None else self._real.n_sequences

    @property
    def tokens(self) -> list[str]:
        return self._rows.tokens(self._at, self._framing) if self._real is None else self._real.tokens

    @property
    def overflowing(self) -> list["Row"]:
        if self._real is not None:
            return list(self._real.overflowing)
        return [Row(self._rows, at, self._framing) for at in self._rows.overflowing(self._at)]

    def __len__(self) -> int:
        return self._rows.width(self._at) if self._real is None else len(self._real)

    def __repr__(self) -> str:
        return repr(Encoding()).replace("=0", f"={len(self)}", 1)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._realize() if hasattr(Encoding, name) else Encoding(), name)

    def __getstate__(self) -> bytes:
        return json.dumps(self._state()).encode() if self._real is None else self._real.__getstate__()

    def __reduce__(self) -> tuple[Any, ...]:
        """So a copy is a real `Encoding`, and a pickle opens without tokmill."""
        return Encoding, (), self.__getstate__()

    def _state(self) -> dict[str, Any]:
        fields = ("ids", "type_ids", "tokens", "offsets", "special_tokens_mask", "attention_mask")
        ranges = self._rows.sequence_ranges(self._at)
        return {
            **{name: getattr(self, name) for name in fields},
            "words": self.word_ids,
            "overflowing": [row._state() for row in self.overflowing],
            "sequence_ranges": {sequence: {"start": start, "end": end} for sequence, start, end in ranges},
        }

    def _realize(self) -> Any:
        if self._real is None:
            real = Encoding()
            real.__setstate__(self.__getstate__())
            self._real = real
        return self._real
