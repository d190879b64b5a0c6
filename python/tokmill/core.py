"""`Encoding`. The methods that are called for each text are native, and inherited."""

from __future__ import annotations

import copyreg
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Protocol, Self

from . import _native

if TYPE_CHECKING:
    from os import PathLike

    from ._show import Shown


def raise_disallowed_special_token(token: str) -> NoReturn:
    raise _native.disallowed_special_error(token)


class Registry(Protocol):
    """What pickling by name needs of `tokmill.registry`."""

    ENCODINGS: dict[str, Encoding]

    def get_encoding(self, encoding_name: str) -> Encoding: ...


class Encoding(_native.Encoding):
    """A tokenizer of any family, with tiktoken's methods. It never changes, and threads can share it."""

    __module__ = "tokmill.tiktoken"

    name: str
    # The settings saved beside a model's tokenizer, such as its chat template.
    _config: dict[str, Any]
    # The files that it was loaded from, which no command may write over.
    _sources: tuple[str, ...] = ()
    # Set by `tokmill.registry`, which imports this module.
    _registry: ClassVar[Registry]

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        """Build a byte-level BPE encoding, as in tiktoken.

        `pat_str` splits text into pieces, and `mergeable_ranks` gives each token's bytes an ID, which is also its
        priority in merging. `explicit_n_vocab` asserts that the IDs are exactly those from 0 up to it.
        """
        spec = _native.Spec.from_rank_dict(name, mergeable_ranks)
        spec.set_pattern(pat_str, special_tokens)
        self._compile(spec)
        self.name, self._config = name, {}
        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens, up to ID {self.max_token_value}"
            )

    @classmethod
    def _blank(cls, name: str, config: dict[str, Any] | None = None) -> Self:
        """An encoding that still needs its tokenizer."""
        encoding = cls.__new__(cls)
        encoding.name, encoding._config = name, config or {}
        return encoding

    @classmethod
    def _from_spec(cls, name: str, spec: _native.Spec, config: dict[str, Any] | None = None) -> Self:
        encoding = cls._blank(name, config)
        encoding._compile(spec)
        return encoding

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        """The bytes of each token."""
        return list(map(self.decode_single_token_bytes, tokens))

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The text, which must be valid UTF-8, and for each token the index of the first character that it touches.

        >>> enc.decode_with_offsets([31373, 995])
        ('hello world', [0, 5])
        """
        starts = self._token_starts(tokens)
        return self.decode(tokens, errors="strict"), starts

    def decode_batch(
        self,
        batch: Sequence[Sequence[int]],
        *,
        errors: str = "replace",
        num_threads: int = 8,
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
    ) -> list[str]:
        """`decode` for each list. Most of that work needs the GIL, so one thread does it."""
        return [
            self.decode(tokens, errors, skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
            for tokens in batch
        ]

    def decode_bytes_batch(self, batch: Sequence[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        """`decode_bytes` for each list."""
        return list(map(self.decode_bytes, batch))

    def with_tokens(self, tokens: Iterable[str], special: bool = False) -> Encoding:
        """A copy in which each of `tokens` is one token. New ones take the next IDs, and no ID moves.

        >>> enc.with_tokens(["<tool>"], special=True).encode("<tool>", allowed_special="all")
        [50257]
        """
        if isinstance(tokens, str):
            raise TypeError("expected several tokens, and got one str: put it in a list")
        if isinstance(tokens, Mapping):
            raise TypeError(
                "tokens must be a list of str, not a mapping: new tokens take the next IDs and have no roles. "
                "Pass list(tokens) if its keys are the tokens, or list(tokens.values()) if its values are"
            )
        name = f"{self.name.removesuffix('+tokens')}+tokens"
        # A set has no order, and the IDs must be the same in every run.
        listed = sorted(tokens) if isinstance(tokens, set | frozenset) else list(tokens)
        return Encoding._from_spec(name, self._with_tokens(name, listed, special), self._config)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the name asks for, or raise ValueError if that could not give the same IDs.

        The names are `*.json` (or a folder, for its `tokenizer.json`), `*.tiktoken`, `*.model`, `vocab.txt`, and
        `merges.txt` or `vocab.json`, either of which writes both.
        """
        from ._save import save

        save(self, path)

    def show(self, text: str) -> Shown:
        """The text with its tokens marked, for a terminal or a notebook."""
        from ._show import Shown

        return Shown(self, text)

    @cached_property
    def max_token_value(self) -> int:
        return self._max_id()

    @property
    def n_vocab(self) -> int:
        """One more than the highest ID. Some IDs under it may have no token."""
        return self.max_token_value + 1

    @property
    def eot_token(self) -> int:
        """The ID of `<|endoftext|>`; in a tokenizer that is not made from ranks, `eos_id` if it has no such token."""
        if "<|endoftext|>" not in self._special_tokens and self._rank_pattern() is None and self.eos_id is not None:
            return self.eos_id
        return self._special_tokens["<|endoftext|>"]

    # Not properties, so that a subclass written for tiktoken may still set attributes with these names.
    @cached_property
    def bos_id(self) -> int | None:
        return self._roles()[0]

    @cached_property
    def eos_id(self) -> int | None:
        return self._roles()[1]

    @cached_property
    def pad_id(self) -> int | None:
        return self._roles()[2]

    @cached_property
    def unk_id(self) -> int | None:
        return self._roles()[3]

    @cached_property
    def special_tokens_set(self) -> set[str]:
        return set(self._special_tokens)

    def is_special_token(self, token: int) -> bool:
        if not isinstance(token, int):
            raise AssertionError(f"expected an int, and got {type(token).__name__}")
        return token in self._special_token_values

    @cached_property
    def _special_tokens(self) -> dict[str, int]:
        return dict(self._special_pairs())

    @cached_property
    def _special_token_values(self) -> set[int]:
        return set(self._special_tokens.values())

    @cached_property
    def _pat_str(self) -> str:
        return self._require_ranks("_pat_str")

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        self._require_ranks("_mergeable_ranks")
        return self._rank_dict()

    def _require_ranks(self, attribute: str) -> str:
        if (pattern := self._rank_pattern()) is None:
            raise AttributeError(f"{self!r} is not made from tiktoken ranks, so it has no {attribute}")
        return pattern

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> object:
        """A registered name, tiktoken's own state, or a file in a published format: any release can read them."""
        if self._registry.ENCODINGS.get(self.name) is self:
            return self.name
        state = {"name": self.name, "config": self._config, "roles": self._roles()}
        if (file := self._own_file()) is not None:
            return {**state, "file": file}
        ranks = {"pat_str": self._pat_str, "mergeable_ranks": self._rank_dict(), "special_tokens": self._special_tokens}
        return {**state, **ranks, "ordinary_tokens": self._ordinary_pairs()}

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, str):
            self._share(self._registry.get_encoding(state))
            self.name, self._config = state, {}
            return
        name = state["name"]
        if "file" not in state:
            spec = _native.Spec.from_rank_dict(name, state["mergeable_ranks"])
            spec.set_pattern(state["pat_str"], state["special_tokens"])
            spec.add_ordinary_tokens(state.get("ordinary_tokens", []))
        elif _native.detect_format(name, state["file"]) == "json":
            spec = _native.Spec.read_json(name, state["file"])
        else:
            spec = _native.Spec.read_sentencepiece(name, state["file"])
        spec.set_roles(state.get("roles", [None] * 4))
        self._compile(spec)
        self.name, self._config = name, state.get("config", {})
