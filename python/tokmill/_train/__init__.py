"""`train`: checks the options, and hands the corpus to the native trainer."""

from collections.abc import Iterable, Sized
from functools import partial
from typing import Literal

from .. import _native
from .._corpus.files import Files
from .._shard import arguments
from .._storage import Path
from .._terminal.progress import Progress
from .._vocabularies.patterns import regex_of
from ..core import Encoding
from .corpus import check_texts, each_opened, find_files
from .options import Options, at_least, kind_of, share, special_token_list


def train(
    texts: Iterable[str] | None = None,
    *,
    vocab_size: int,
    model: Literal["bpe", "wordpiece", "unigram"] = "bpe",
    files: Path | Iterable[Path] | None = None,
    field: str | None = None,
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

    `files` are text, JSON Lines or Parquet, or folders of them, and may be compressed. `field` is the key or the column
    that holds a row's text, by default "text". Giving it makes every named file but Parquet JSON Lines.

    BPE is byte-level, and splits by `pattern`: a regex or the name of an OpenAI encoding, by default "o200k_base".
    With `byte_level=False`, `character_coverage` or `byte_fallback`, it is character-level, in SentencePiece's style.
    With `base`, it adds merges to that encoding, and moves no ID. WordPiece takes `lowercase` and `score`.

    The result depends only on the texts and the options: not on their order, and not on `num_threads`.

    >>> enc = tokmill.train(["low", "lower", "newest", "widest"] * 3, vocab_size=262)
    >>> enc.pieces("lowest")
    ['low', 'est']
    """
    if texts is not None:
        check_texts(texts)
    if not isinstance(base, _native.Encoding | None):
        raise TypeError(f"base must be an Encoding, not {type(base).__name__}: tokmill.resolve loads one by its name")
    if texts is None and files is None:
        raise TypeError("there is nothing to train on: give texts or files=")
    if field is not None and files is None:
        raise TypeError("field= applies only to files=: for rows in memory, give (row[field] for row in rows)")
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
    kind = kind_of(model, base, {name: value for name, value in particular.items() if value is not None})
    if kind == "byte-level BPE":
        pattern = regex_of("o200k_base" if pattern is None else pattern)
    if character_coverage is None:
        character_coverage = 1.0 if model == "wordpiece" else 0.9995
    trainer = _native.Trainer(
        Options(
            model=model,
            vocab_size=at_least(0, "vocab_size", vocab_size),
            special_tokens=special_token_list(special_tokens),
            base=base,
            pattern=pattern,
            character_coverage=share("character_coverage", character_coverage),
            byte_fallback=arguments.flag("byte_fallback", byte_fallback),
            lowercase=arguments.flag("lowercase", lowercase),
            likelihood=score == "likelihood",
            min_frequency=max(1, at_least(0, "min_frequency", min_frequency)),
            max_token_length=None if max_token_length is None else at_least(1, "max_token_length", max_token_length),
            num_threads=None if num_threads is None else at_least(1, "num_threads", num_threads),
        )
    )
    # The command has found its files itself, since it also reads standard input and other charsets.
    found = files if isinstance(files, Files) else find_files(() if files is None else files, field)

    name = f"trained-{model}" if base is None else f"{base.name}+merges"
    stage = partial(Progress, shown=progress, patience=0)
    if texts is not None:
        with stage("Reading texts", len(texts) if isinstance(texts, Sized) else None, in_bytes=False) as bar:
            trainer.feed(texts, bar.advance)
    if found.files:
        with stage("Reading files", found.size()) as bar:
            trainer.feed_files(each_opened(found, bar.advance), found.field)
    with stage("Learning", 1, in_bytes=False) as bar:
        spec = trainer.learn(name, bar.move_to)
    return Encoding._from_spec(name, spec, None if base is None else base._config)
