"""Encodings from files and folders."""

import os
from typing import Any

from .. import _native
from .._storage import Path
from .._vocabularies import rank_files
from .._vocabularies.patterns import regex_of
from ..core import Encoding
from .folder import VOCAB_BESIDE, Folder


def _token(config: dict[str, Any], role: str) -> str | None:
    token = config.get(f"{role}_token")
    token = token.get("content") if isinstance(token, dict) else token
    return token if isinstance(token, str) else None


def _read_ranks(path: str, data: bytes, pattern: str | None, special_tokens: dict[str, int] | None) -> _native.Spec:
    spec = _native.Spec.read_ranks(path, data)
    known_pattern, known_special = rank_files.recognise(_native.sha256(spec.rank_file())) or (None, {})
    regex = regex_of(pattern) if pattern else known_pattern
    if regex is None:
        raise ValueError(
            f"{path} is not a vocabulary that we know, and a rank file holds no split pattern: pass pattern="
        )
    spec.set_pattern(regex, known_special if special_tokens is None else special_tokens)
    return spec


def _read_wordpiece(path: str, data: bytes, config: dict[str, Any], lowercase: bool | None) -> _native.Spec:
    if config.get("do_basic_tokenize") is False or config.get("word_tokenizer_type", "basic") != "basic":
        raise ValueError(
            f"{path}: its tokenizer_config.json asks for a word splitter other than BERT's, which we do not run"
        )
    configured = config.get("do_lower_case")
    if None not in (configured, lowercase) and configured != lowercase:
        raise ValueError(
            f"{path}: lowercase={lowercase} contradicts do_lower_case in the tokenizer_config.json beside it"
        )
    lowercase = lowercase if configured is None else configured
    strip_accents, chinese_chars = config.get("strip_accents"), config.get("tokenize_chinese_chars")
    if not all(isinstance(setting, bool | None) for setting in (lowercase, strip_accents, chinese_chars)):
        raise ValueError(f"{path}: do_lower_case, strip_accents and tokenize_chinese_chars must be true or false")
    tokens = [_token(config, role) for role in ("unk", "cls", "sep", "pad", "mask")]
    return _native.Spec.read_wordpiece(path, data, lowercase, strip_accents, chinese_chars is not False, tokens)


def _finish(name: str, spec: _native.Spec, config: dict[str, Any], folder: Folder) -> Encoding:
    tokens = (_token(config, role) for role in ("bos", "eos", "pad", "unk"))
    spec.set_roles([spec.id_of(token) if token else None for token in tokens])
    encoding = Encoding._from_spec(name, spec, config)
    encoding._sources = tuple(folder.files_read)
    return encoding


def from_merges(merges: Path, vocab: Path | None = None) -> Encoding:
    """A byte-level BPE from GPT-2's `merges.txt` or `vocab.bpe`. With no `vocab.json`, the IDs follow the merges."""
    path = os.fspath(merges)
    folder = Folder(os.path.dirname(path))
    data = folder.read(path)
    vocab_file = None if vocab is None else (os.fspath(vocab), folder.read(os.fspath(vocab)))
    return _finish(path, _native.Spec.read_merges(path, data, vocab_file), folder.config(), folder)


def from_file(
    path: Path,
    *,
    pattern: str | None = None,
    special_tokens: dict[str, int] | None = None,
    lowercase: bool | None = None,
) -> Encoding:
    """The tokenizer in a file of any format that we run, or in a model's folder.

    A rank file that we do not recognise needs `pattern`: a regex, or the name of a built-in encoding. It may take
    `special_tokens`. A `vocab.txt` with no `tokenizer_config.json` beside it needs `lowercase`.
    """
    name = path = os.fspath(path)
    if os.path.isdir(name):
        path = Folder(name).tokenizer_file()
    folder = Folder(os.path.dirname(path))
    data = folder.read(path)
    kind = _native.detect_format(path, data)
    config = folder.config()
    if kind != "ranks" and (pattern is not None or special_tokens is not None):
        raise ValueError(f"{path} is not a rank file, so pattern= and special_tokens= do not apply")
    if kind != "wordpiece" and lowercase is not None:
        raise ValueError(f"{path} is not a WordPiece vocab.txt, so lowercase= does not apply")
    match kind:
        case "json":
            spec = _native.Spec.read_json(path, data)
        case "sentencepiece":
            spec = _native.Spec.read_sentencepiece(path, data)
        case "ranks":
            spec = _read_ranks(path, data, pattern, special_tokens)
        case "wordpiece":
            spec = _read_wordpiece(path, data, config, lowercase)
        case "merges":
            vocab = folder.find(*VOCAB_BESIDE.values())
            spec = _native.Spec.read_merges(path, data, (vocab, folder.read(vocab)) if vocab else None)
    return _finish(name, spec, config, folder)
