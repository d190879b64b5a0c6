"""Finds the engine for what a backend is now.

A stage can be changed in place with no call that we could see, as in `backend.normalizer.lowercase = False`. So every
call reads the state of each stage that it uses, which takes a microsecond or two. `hooks` reports the other changes.
"""

import logging
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

from .engine import Base, Engine, Stages, compile_base, state_of

LOG = logging.getLogger("tokmill")

# What can be set on each kind of model. Its whole state would take milliseconds to read.
MODEL_FIELDS = {
    "BPE": attrgetter(
        "dropout",
        "unk_token",
        "continuing_subword_prefix",
        "end_of_word_suffix",
        "fuse_unk",
        "byte_fallback",
        "ignore_merges",
    ),
    "WordPiece": attrgetter("unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    "WordLevel": attrgetter("unk_token"),
    "Unigram": attrgetter("alpha", "nbest_size"),
}
# Some classes swap a stage within each call: CodeLlama its normalizer, and NLLB its post-processor for each language.
MOST_BASES = 4
MOST_ENGINES = 64


def _settable_parts(normalizer: Any) -> list[Any]:
    """`Precompiled`, which T5 and XLM-R have, has nothing to set, and its state takes longer to read than a text."""
    if normalizer is None:
        return []
    is_sequence = type(normalizer).__name__ == "Sequence"
    parts = [normalizer[nth] for nth in range(len(normalizer))] if is_sequence else [normalizer]
    return [part for part in parts if type(part).__name__ != "Precompiled"]


def _keep(known: dict[Hashable, Any], most: int, key: Hashable, value: object) -> None:
    if len(known) >= most:
        known.clear()
    known[key] = value


class Engines:
    """It serves until the backend is given other added tokens, another normalizer or another model.

    There is no lock, which a forked child could find held. Threads that race each build the same engine.
    """

    def __init__(self, backend: Any, earlier: "Engines | None" = None) -> None:
        """`earlier` served this backend while it had the same model."""
        self._backend = backend
        self._model = backend.model
        self._read_fields = MODEL_FIELDS.get(type(self._model).__name__, type)
        self._normalizers = _settable_parts(backend.normalizer)
        self._bases: dict[Hashable, Base] = earlier._bases if earlier else {}
        self._logged: set[str] = earlier._logged if earlier else set()
        self._engines: dict[Hashable, Engine | None] = {}
        self._latest: dict[Hashable, tuple[Hashable, Engine | None]] = {}

    def for_encoding(self) -> Engine | None:
        """`current`, but its decoder may be an earlier one."""
        return self._current_by(Engines._encoding_key)

    def for_decoding(self) -> Engine | None:
        """`current`, but only its tokens and its decoder are sure to be the backend's."""
        return self._current_by(Engines._decoding_key)

    def _current_by(self, read_key: Callable[["Engines"], Hashable]) -> Engine | None:
        """The engine that this gave last, while the state that `read_key` reads stays the same."""
        try:
            key = read_key(self)
        except Exception:
            return self.current()
        latest_key, engine = self._latest.get(read_key, (None, None))
        if latest_key != key or engine is None:
            engine = self.current()
            self._latest[read_key] = key, engine
        return engine

    def _decoding_key(self) -> Hashable:
        return self._backend.get_vocab_size(False), state_of(self._backend.decoder)

    def _encoding_key(self) -> tuple[Any, ...]:
        backend = self._backend
        return (
            self._read_fields(self._model),
            backend.get_vocab_size(False),
            state_of(backend.pre_tokenizer),
            state_of(backend.post_processor),
            *map(state_of, self._normalizers),
        )

    def current(self) -> Engine | None:
        """None if tokenizers must do the work."""
        try:
            key = state_of(self._backend.decoder), *self._encoding_key()
        except Exception:
            self._log_refusal("one of its stages is written in Python")
            return None
        try:
            return self._engines[key]
        except KeyError:
            pass
        decoder, fields, size, pre_tokenizer, post_processor, *_ = key
        engine = self._build((fields, size), pre_tokenizer, decoder, post_processor)
        _keep(self._engines, MOST_ENGINES, key, engine)
        return engine

    def _build(self, model: Hashable, pre_tokenizer: bytes, decoder: bytes, post_processor: bytes) -> Engine | None:
        stages = Stages(state_of(self._backend.normalizer), pre_tokenizer, decoder)
        try:
            base = self._bases.get((model, stages))
            if base is None:
                base = compile_base(self._backend, stages)
                _keep(self._bases, MOST_BASES, (model, stages), base)
            return Engine(self._backend, base, post_processor)
        except ValueError as error:
            self._log_refusal(str(error))
            return None

    def _log_refusal(self, reason: str) -> None:
        if reason not in self._logged:
            self._logged.add(reason)
            LOG.warning("this tokenizer is not accelerated: %s", reason)
