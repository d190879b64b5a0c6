"""`Encoding`. The methods that are called for each text are native, and inherited."""

from __future__ import annotations

from _collections_abc import Callable, Iterable, Mapping, Sequence, Sized

from . import _native
from ._cached import cached_property
from ._storage.images import image_folders, keep_image

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike
    from typing import Any, ClassVar, NoReturn, Protocol, Self, TypeVar

    from ._drop_in.hashing import NoRanks
    from ._show import Shown

    _T = TypeVar("_T")

    class Registry(Protocol):
        """What pickling by name needs of `tokmill.registry`."""

        ENCODINGS: dict[str, Encoding]

        def get_encoding(self, encoding_name: str) -> Encoding: ...


def raise_disallowed_special_token(token: str) -> NoReturn:
    raise _native.disallowed_special_error(token)


class Encoding(_native.Encoding):
    """A tokenizer of any family, with tiktoken's methods. It never changes, and threads can share it."""

    __module__ = "tokmill.tiktoken"

    name: str
    # The files that it was loaded from, which no command may write over.
    _sources: tuple[str, ...] = ()
    if TYPE_CHECKING:
        # The settings saved beside a model's tokenizer, such as its chat template.
        _config: dict[str, Any]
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
        self.name = name
        self._config = {}
        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens, up to ID {self.max_token_value}"
            )

    def __init_subclass__(cls, **options: Any) -> None:
        from ._drop_in.subclasses import OwnMethodBatches

        super().__init_subclass__(**options)
        # Were those methods on Encoding itself, every batch would pay for their check.
        if not issubclass(cls, OwnMethodBatches):
            at = cls.__bases__.index(Encoding)
            cls.__bases__ = (*cls.__bases__[:at], OwnMethodBatches, *cls.__bases__[at:])

    @classmethod
    def _blank(cls, name: str, config: dict[str, Any] | None = None) -> Self:
        """An encoding that still needs its tokenizer."""
        encoding = cls.__new__(cls)
        encoding.name = name
        encoding._config = config or {}
        return encoding

    @classmethod
    def _from_spec(cls, name: str, spec: _native.Spec, config: dict[str, Any] | None = None) -> Self:
        encoding = cls._blank(name, config)
        encoding._compile(spec)
        return encoding

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    @staticmethod
    def _map_batch(call: Callable[[Any], _T], argument: str, batch: Iterable[Any]) -> list[_T]:
        """`call` for each item. An error keeps its type, as in tiktoken, and gets a note with the item's index."""
        if not isinstance(batch, list) and isinstance(batch, str | bytes | Mapping):
            raise TypeError(f"{argument} must be a list, not one {type(batch).__name__}")
        results = []
        for item in batch:
            try:
                results.append(call(item))
            except Exception as error:
                error.add_note(f"in {argument}[{len(results)}]")
                raise
        return results

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        """The bytes of each token."""
        results = []
        for token in tokens:
            try:
                results.append(self.decode_single_token_bytes(token))
            except (TypeError, OverflowError, KeyError) as error:
                error.add_note(f"in tokens[{len(results)}], which is {token!r}")
                raise
        return results

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The text, which must be valid UTF-8, and for each token the index of the first character that it touches.

        >>> enc.decode_with_offsets([31373, 995])
        ('hello world', [0, 5])
        """
        # They are read twice, which an iterator cannot be.
        ids = tokens if isinstance(tokens, Sized) else list(tokens)
        starts = self._token_starts(ids)
        return super().decode(ids, errors="strict"), starts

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
        if skip_special_tokens or skip_unknown:
            skips = {"skip_special_tokens": skip_special_tokens, "skip_unknown": skip_unknown}
            return self._map_batch(lambda ids: self.decode(ids, errors=errors, **skips), "batch", batch)
        # Passing a keyword takes as long as decoding a short list.
        if type(self) is Encoding and errors == "replace":
            return self._map_batch(self.decode, "batch", batch)
        # A subclass's `decode` that was written for tiktoken knows only this keyword.
        return self._map_batch(lambda ids: self.decode(ids, errors=errors), "batch", batch)

    def decode_bytes_batch(self, batch: Sequence[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        """`decode_bytes` for each list."""
        return self._map_batch(self.decode_bytes, "batch", batch)

    def with_tokens(
        self,
        tokens: Iterable[str],
        special: bool = False,
        *,
        lstrip: bool | None = None,
        rstrip: bool | None = None,
        single_word: bool | None = None,
        normalized: bool | None = None,
    ) -> Encoding:
        """A copy in which each of `tokens` is one token. New ones take the next IDs, and no ID moves.

        The keywords are those of tokenizers' `AddedToken`, and have its defaults. The copy shares this encoding's
        tables and its cache.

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
        derived = Encoding._blank(name, self._config)
        derived._derive(self, listed, special, (lstrip, rstrip, single_word, normalized))
        return derived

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
    def _pat_str(self) -> str | NoRanks:
        pattern = self._rank_pattern()
        if pattern is None:
            return self._in_place_of("_pat_str")
        return pattern

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int] | NoRanks:
        if self._rank_pattern() is None:
            return self._in_place_of("_mergeable_ranks")
        more = self._state_beyond_tiktoken()
        if more["ordinary_tokens"] or more["token_flags"] or more["config"]:
            from ._drop_in.hashing import RanksAndMore

            return RanksAndMore(self._rank_dict(), more)
        return self._rank_dict()

    def _in_place_of(self, attribute: str) -> NoRanks:
        from ._drop_in.hashing import NoRanks, is_hashed_by_datasets

        if not is_hashed_by_datasets():
            raise AttributeError(f"{self!r} is not made from tiktoken ranks, so it has no {attribute}")
        return NoRanks(self._state())

    def __reduce__(self) -> tuple[Any, ...]:
        import copyreg

        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> object:
        """A registered name, tiktoken's own state, or a file in a published format: any release can read them."""
        if self._registry.ENCODINGS.get(self.name) is self:
            return self.name
        return self._state()

    def _state(self) -> dict[str, Any]:
        state = {"name": self.name, **self._state_beyond_tiktoken()}
        file = self._own_file()
        if file is not None:
            state["file"] = file
            state["remainder"] = self._remainder()
        else:
            state["pat_str"] = self._rank_pattern()
            state["mergeable_ranks"] = self._rank_dict()
            state["special_tokens"] = self._special_tokens
        return state

    def _state_beyond_tiktoken(self) -> dict[str, Any]:
        return {
            "config": self._config,
            "roles": self._roles(),
            "ordinary_tokens": self._ordinary_pairs(),
            "token_flags": self._token_flags(),
        }

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, str):
            self._share(self._registry.get_encoding(state))
            self.name = state
            self._config = {}
            return
        self.name = state["name"]
        self._config = state.get("config", {})
        if "file" in state:
            spec = _native.Spec.open(self.name, state["file"], folders=image_folders())
            keep_image(spec, is_public=False)
            if remainder := state.get("remainder"):
                spec.restore(remainder)
        else:
            spec = _native.Spec.from_rank_dict(self.name, state["mergeable_ranks"])
            spec.set_pattern(state["pat_str"], state["special_tokens"])
            spec.add_ordinary_tokens(state.get("ordinary_tokens", []))
            spec.set_token_flags(state.get("token_flags", {}))
        spec.set_roles(state.get("roles", [None] * 4))
        self._compile(spec)
