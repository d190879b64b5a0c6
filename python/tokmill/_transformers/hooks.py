"""Stands in for `encode_batch` and `decode` on one backend, which stays tokenizers' own object.

`Tokenizer` cannot be subclassed, and `DecodeStream` takes no other type. But it has a `__dict__`.
"""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any
from weakref import WeakSet

from tokenizers import Tokenizer, normalizers

from .._native import encode_rows
from .conversions import convert_rows_quickly, copy_lists_quickly
from .engines import Engines
from .row import Row

# Where a backend keeps its `Hooks`.
HOOKS = "_tokmill"
# tokenizers decodes fewer IDs in the time that it takes us to check the stages.
WORTH_DECODING = 12
# The values of TOKENIZERS_PARALLELISM that keep tokenizers to one thread.
SERIAL = {"", "0", "f", "false", "n", "no", "off"}


def _threads(batch: object) -> int | None:
    is_several = isinstance(batch, list | tuple) and len(batch) > 1
    return 1 if is_several and os.environ.get("TOKENIZERS_PARALLELISM", "true").lower() in SERIAL else None


class Hooks:
    """Each method hands to tokenizers what we cannot do exactly, so that errors are its own too."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.engines = Engines(backend)

    def encode_batch(self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True) -> list[Any]:
        rows = None
        if type(is_pretokenized) is type(add_special_tokens) is bool:
            rows = self._rows(input, is_pretokenized, add_special_tokens)
        return rows or Tokenizer.encode_batch(self.backend, input, is_pretokenized, add_special_tokens)

    def _rows(self, batch: object, is_pretokenized: bool, add_special_tokens: bool) -> list[Row] | None:
        backend = self.backend
        engine = self.engines.for_encoding()
        splits_specials = backend.encode_special_tokens
        if engine is None or (splits_specials and not engine.knows_specials):
            return None
        rows = encode_rows(
            engine.native,
            batch,
            is_pretokenized,
            add_special_tokens,
            splits_specials,
            backend.truncation,
            backend.padding,
            _threads(batch),
        )
        if rows is None:
            return None
        framing = engine.framing[rows.n_sequences]
        return [Row(rows, (sample, 0), framing) for sample in range(len(rows))]

    def decode(self, ids: Any, skip_special_tokens: bool = True) -> str:
        text = None
        if type(ids) is list and len(ids) >= WORTH_DECODING and type(skip_special_tokens) is bool:
            engine = self.engines.for_decoding()
            if engine is not None and engine.decodes:
                text = engine.native._decode_as_tokenizers(ids, skip_special_tokens)
        return Tokenizer.decode(self.backend, ids, skip_special_tokens) if text is None else text

    def note_change(self, *, keeps_model: bool) -> None:
        self.engines = Engines(self.backend, self.engines if keeps_model else None)


_ALL: WeakSet[Hooks] = WeakSet()


def hook(backend: Any) -> Hooks:
    attributes = vars(backend)
    if HOOKS not in attributes:
        hooks = attributes[HOOKS] = Hooks(backend)
        _ALL.add(hooks)
        # A method that is overridden already stays, as CLIP's `decode` is.
        attributes.setdefault("encode_batch", hooks.encode_batch)
        attributes.setdefault("decode", hooks.decode)
    found: Hooks = attributes[HOOKS]
    return found


def _reporting(change: Callable[..., Any], *, keeps_model: bool) -> Callable[..., Any]:
    @wraps(change)
    def change_and_report(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return change(self, *args, **kwargs)
        finally:
            # A `Sequence` does not know which backends have it.
            affected = [vars(self).get(HOOKS)] if isinstance(self, Tokenizer) else list(_ALL)
            for hooks in filter(None, affected):
                hooks.note_change(keeps_model=keeps_model)

    return change_and_report


def _report_changes() -> None:
    """These changes cost too much to look for in each call. A setter can only be wrapped on its class, so all are.

    An object with no hooks behaves as before.
    """
    for name in ("add_tokens", "add_special_tokens"):
        setattr(Tokenizer, name, _reporting(getattr(Tokenizer, name), keeps_model=True))
    for name in ("train", "train_from_iterator", "__setstate__"):
        setattr(Tokenizer, name, _reporting(getattr(Tokenizer, name), keeps_model=False))
    for name in ("normalizer", "model"):
        field = getattr(Tokenizer, name)
        setter = _reporting(field.__set__, keeps_model=name != "model")
        setattr(Tokenizer, name, property(field.__get__, setter, doc=field.__doc__))
    sequence: Any = normalizers.Sequence
    sequence.__setitem__ = _reporting(sequence.__setitem__, keeps_model=True)


_report_changes()
convert_rows_quickly()
copy_lists_quickly()
