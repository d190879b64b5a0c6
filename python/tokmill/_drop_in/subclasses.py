"""As in tiktoken, a batch goes through a subclass's own `encode` or `encode_ordinary`."""

from collections.abc import Callable, Collection, Iterable
from collections.abc import Set as AbstractSet
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from .. import _native

if TYPE_CHECKING:

    class _Base(_native.Encoding):
        special_tokens_set: set[str]
        _map_batch: Callable[..., list[list[int]]]
else:
    _Base = object


def _framing(add_special_tokens: bool) -> dict[str, Any]:
    """A method written for tiktoken does not know this keyword, so it is given only when it is in use."""
    return {"add_special_tokens": add_special_tokens} if add_special_tokens else {}


class OwnMethodBatches(_Base):
    """Stands just before `Encoding` among the bases of each subclass, so that `super()` finds these too."""

    __slots__ = ()

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int | None = 8,
        allowed_special: Literal["all"] | AbstractSet[str] = (),  # type: ignore[assignment]
        disallowed_special: Literal["all"] | Collection[str] = "all",
        add_special_tokens: bool = False,
    ) -> list[list[int]]:
        """`encode` for each text, on several threads. A subclass's own `encode` is called on this one."""
        if self.encode == _native.Encoding.encode.__get__(self):
            return super().encode_batch(
                text,
                num_threads=num_threads,
                allowed_special=allowed_special,
                disallowed_special=disallowed_special,
                add_special_tokens=add_special_tokens,
            )
        # tiktoken hands both on as sets. Any other str is handed on whole, for `encode` to judge.
        if allowed_special == "all":
            allowed_special = self.special_tokens_set
        elif not isinstance(allowed_special, str):
            allowed_special = set(allowed_special)
        if disallowed_special == "all":
            disallowed_special = self.special_tokens_set.difference(allowed_special)
        if not isinstance(disallowed_special, str):
            disallowed_special = frozenset(disallowed_special or ())
        encode = partial(
            self.encode,
            allowed_special=allowed_special,
            disallowed_special=disallowed_special,
            **_framing(add_special_tokens),
        )
        return self._map_batch(encode, "text", text)

    def encode_ordinary_batch(
        self, text: Iterable[str], *, num_threads: int | None = 8, add_special_tokens: bool = False
    ) -> list[list[int]]:
        """`encode_ordinary` for each text, on several threads. A subclass's own is called on this one."""
        if self.encode_ordinary == _native.Encoding.encode_ordinary.__get__(self):
            return super().encode_ordinary_batch(text, num_threads=num_threads, add_special_tokens=add_special_tokens)
        encode = partial(self.encode_ordinary, **_framing(add_special_tokens))
        return self._map_batch(encode, "text", text)
