"""Compiles what a tokenizers backend is at one moment, and refuses it where our results could differ from its own."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from tokenizers import Encoding

from .. import _native
from .._storage.images import image_folders, keep_image


class Stages(NamedTuple):
    """The JSON states of the stages that are compiled with the model."""

    normalizer: bytes
    pre_tokenizer: bytes
    decoder: bytes


class Base(_native.Encoding):
    """A model and its stages, with no added tokens and no post-processor. It is the part that is slow to compile."""


# By the hash of what each was compiled from, so that the copies of a tokenizer share one.
_BASES: WeakValueDictionary[str, Base] = WeakValueDictionary()


def state_of(stage: Any) -> bytes:
    """It raises a bare Exception for a stage that is written in Python."""
    return b"null" if stage is None else stage.__getstate__()


def _check_model(model: Any, state: bytes) -> None:
    if getattr(model, "alpha", None):
        raise ValueError("its Unigram model samples, so its results are random")
    # tokenizers fails on an unknown character in these two cases, and we would not always.
    if state.startswith(b'{"type":"Unigram","unk_id":null'):
        raise ValueError("its Unigram model has no unknown token")
    unknown = getattr(model, "unk_token", None)
    if unknown is not None and model.token_to_id(unknown) is None:
        raise ValueError(f"its unknown token {unknown!r} is not in the model's vocabulary")


def compile_base(backend: Any, stages: Stages) -> Base:
    """From the backend and never from its files, because transformers' classes rebuild the pipeline."""
    model = state_of(backend.model)
    _check_model(backend.model, model)
    file = b'{"normalizer":%s,"pre_tokenizer":%s,"decoder":%s,"model":%s}' % (*stages, model)
    digest = _native.sha256(file)
    base = _BASES.get(digest)
    if base is None:
        spec = _native.Spec.read_live("its backend", file, image_folders())
        keep_image(spec, is_public=False)
        base = Base()
        base._compile(spec)
        _BASES[digest] = base
    # The state has one token for each ID.
    if base._model_size() != backend.get_vocab_size(with_added_tokens=False):
        raise ValueError("two tokens of its vocabulary have the same ID")
    return base


def _kinds(processor: dict[str, Any]) -> Iterator[str]:
    if processor["type"] != "Sequence":
        yield processor["type"]
    for member in processor.get("processors", ()):
        yield from _kinds(member)


def _check_post_processor(state: bytes) -> None:
    """In both cases tokenizers numbers the sequences of a row in a way of its own."""
    processor = json.loads(state)
    if processor is None:
        raise ValueError("it has no post-processor")
    if set(list(_kinds(processor))[:-1]) - {"ByteLevel"}:
        raise ValueError("another post-processor follows the one that adds tokens")


class Engine:
    """All of a backend but its truncation and padding, which are arguments of each call. It never changes."""

    def __init__(self, backend: Any, base: Base, post_processor: bytes) -> None:
        _check_post_processor(post_processor)
        added = backend.get_added_tokens_decoder()
        listed = json.dumps([{"id": id, **token.__getstate__()} for id, token in added.items()])
        self._base = base
        self.native = _native.Encoding()
        self.native._complete(base, listed, post_processor.decode())
        self._check_normalized(backend, [id for id, token in added.items() if token.normalized])

        # tokenizers keeps a token's old flags in places that it does not show, so we ask it. The IDs come twice,
        # because a decoder may drop all of a first token.
        ids = [id for id in added for _ in range(2)]
        self.decodes = all(
            self.native._decode_as_tokenizers(ids, skip) == type(backend).decode(backend, ids, skip)
            for skip in (False, True)
            if ids
        )
        # A token that was once special stays so to `encode_special_tokens`. Decoding shows it, if not respelled.
        ordinary = ((id, token) for id, token in added.items() if not token.special)
        self.knows_specials = self.decodes and all(backend.id_to_token(id) == token.content for id, token in ordinary)

        # The spellings of the framing, by the number of texts in a row.
        nothing = Encoding()
        self.framing: dict[int, list[str]] = {1: backend.post_processor.process(nothing).tokens}
        if self.native._takes_pairs():
            self.framing[2] = backend.post_processor.process(nothing, nothing).tokens

    def _check_normalized(self, backend: Any, ids: list[int]) -> None:
        spellings = [backend.id_to_token(id) for id in ids]
        if spellings != [self.native.id_to_token(id) for id in ids]:
            raise ValueError("its added tokens were normalized before its normalizer was changed")
        if len(set(spellings) - {""}) < len(spellings):
            raise ValueError("its normalizer makes two added tokens alike, or one empty")
