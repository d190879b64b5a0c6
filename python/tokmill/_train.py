"""`train`: checks the options, and hands the corpus to the native trainer."""

import operator
import os
import sys
from collections.abc import Iterable, Sized
from functools import partial
from typing import Literal, NamedTuple

from . import _native
from ._loaders import Path
from ._terminal.progress import Progress
from ._train_input import read_texts
from ._vocabularies.patterns import regex_of
from .core import Encoding

# The options that only some kinds of training take.
APPLICABLE = {
    "byte-level BPE": {"byte_level", "pattern"},
    "character-level BPE": {"byte_level", "character_coverage", "byte_fallback"},
    "WordPiece": {"character_coverage", "lowercase", "score"},
    "Unigram": {"character_coverage", "byte_fallback"},
    "growing a base": {"character_coverage"},
}
MODELS = {"bpe": "byte-level BPE", "wordpiece": "WordPiece", "unigram": "Unigram"}


class Options(NamedTuple):
    model: str
    vocab_size: int
    special_tokens: list[str]
    base: Encoding | None
    pattern: str | None
    character_coverage: float
    byte_fallback: bool
    lowercase: bool
    likelihood: bool
    min_frequency: int
    max_token_length: int | None
    num_threads: int | None


def _at_least(minimum: int, name: str, value: int) -> int:
    if operator.index(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, and is {value}")
    return min(value, sys.maxsize)


def _kind(model: str, base: Encoding | None, given: dict[str, object]) -> str:
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(map(repr, MODELS))}, and is {model!r}")
    kind = MODELS[model]
    if base is not None:
        if model != "bpe":
            raise ValueError(f"base= learns more BPE merges, so it does not apply to {kind}")
        kind = "growing a base"
    elif model == "bpe" and not given.get("byte_level", not given.keys() & {"character_coverage", "byte_fallback"}):
        kind = "character-level BPE"
    if unfit := sorted(given.keys() - APPLICABLE[kind]):
        raise ValueError(f"{unfit[0]}= does not apply to {kind}")
    return kind


def train(
    texts: Iterable[str] | None = None,
    *,
    vocab_size: int,
    model: Literal["bpe", "wordpiece", "unigram"] = "bpe",
    files: Path | Iterable[Path] | None = None,
    special_tokens: Iterable[str] = (),
    base: Encoding | None = None,
    pattern: str | None = None,
    byte_level: bool | None = None,
    character_coverage: float | None = None,
    byte_fallback: bool | None = None,
    lowercase: bool | None = None,
    score: Literal["frequency", "likelihood"] | None = None,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Encoding:
    """Learn a vocabulary of `vocab_size` IDs, special tokens included, from `texts`, `files` or both.

    BPE is byte-level, and splits by `pattern`: a regex or the name of an OpenAI encoding, by default "o200k_base".
    With `byte_level=False`, `character_coverage` or `byte_fallback`, it is character-level, in SentencePiece's style.
    With `base`, it adds merges to that encoding, and moves no ID. WordPiece takes `lowercase` and `score`.

    The result depends only on the texts and the options: not on their order, and not on `num_threads`.

    >>> enc = tokmill.train(["low", "lower", "newest", "widest"] * 3, vocab_size=262)
    >>> enc.pieces("lowest")
    ['low', 'est']
    """
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("texts must be several strings: put one text in a list, and give paths as files=")
    if isinstance(special_tokens, str):
        raise TypeError("special_tokens must be several strings: put one in a list")
    if not isinstance(base, _native.Encoding | None):
        raise TypeError(f"base must be an Encoding, not {type(base).__name__}: tokmill.resolve loads one by its name")
    if texts is None and files is None:
        raise TypeError("there is nothing to train on: give texts or files=")
    if score not in (None, "frequency", "likelihood"):
        raise ValueError(f"score must be 'frequency' or 'likelihood', and is {score!r}")
    particular = {
        "pattern": pattern,
        "byte_level": byte_level,
        "character_coverage": character_coverage,
        "byte_fallback": byte_fallback,
        "lowercase": lowercase,
        "score": score,
    }
    kind = _kind(model, base, {name: value for name, value in particular.items() if value is not None})
    if kind == "byte-level BPE":
        pattern = regex_of("o200k_base" if pattern is None else pattern)
    if character_coverage is None:
        character_coverage = 1.0 if model == "wordpiece" else 0.9995
    # A set has no order, and the IDs must be the same in every run.
    special = sorted(special_tokens) if isinstance(special_tokens, set | frozenset) else list(special_tokens)
    trainer = _native.Trainer(
        Options(
            model=model,
            vocab_size=_at_least(0, "vocab_size", vocab_size),
            special_tokens=special,
            base=base,
            pattern=pattern,
            character_coverage=character_coverage,
            byte_fallback=bool(byte_fallback),
            lowercase=bool(lowercase),
            likelihood=score == "likelihood",
            min_frequency=max(1, _at_least(0, "min_frequency", min_frequency)),
            max_token_length=None if max_token_length is None else _at_least(1, "max_token_length", max_token_length),
            num_threads=None if num_threads is None else _at_least(1, "num_threads", num_threads),
        )
    )
    paths = [os.fspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files or ())]
    # A missing file is better found now than after the others are read.
    size = sum(map(os.path.getsize, paths))

    name = f"trained-{model}" if base is None else f"{base.name}+merges"
    stage = partial(Progress, shown=progress, patience=0)
    if texts is not None:
        with stage("Reading texts", len(texts) if isinstance(texts, Sized) else None, in_bytes=False) as bar:
            trainer.feed(texts, bar.advance)
    if paths:
        with stage("Reading files", size) as bar:
            trainer.feed((text for path in paths for text in read_texts(path, trainer, bar.advance)), lambda _: None)
    with stage("Learning", 1, in_bytes=False) as bar:
        spec = trainer.learn(name, bar.move_to)
    return Encoding._from_spec(name, spec, None if base is None else base._config)
