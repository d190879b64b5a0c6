"""Encodings from files and folders."""

from __future__ import annotations

import os
from _collections_abc import Mapping

from .. import _native
from .._storage import Path, path_of
from .._storage.images import image_folders, keep_image
from ..core import Encoding
from .folder import VOCAB_BESIDE, Folder, spelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _set_pattern(spec: _native.Spec, path: str, pattern: str | None, special_tokens: Mapping[str, int] | None) -> None:
    from .._vocabularies.patterns import regex_of
    from .._vocabularies.rank_files import recognise

    known_regex, known_special = recognise(spec.rank_sha256()) or (None, {})
    regex = regex_of(pattern) if pattern else known_regex
    if regex is None:
        raise ValueError(
            f"{path} is not a vocabulary that we know, and a rank file holds no split pattern: pass pattern="
        )
    spec.set_pattern(regex, known_special if special_tokens is None else dict(special_tokens))


def _finish(name: str, spec: _native.Spec, config: dict[str, Any], folder: Folder) -> Encoding:
    tokens = [spelling(config.get(f"{role}_token")) for role in ("bos", "eos", "pad", "unk")]
    spec.set_roles([spec.id_of(token) if token and isinstance(token, str) else None for token in tokens])
    encoding = Encoding._from_spec(name, spec, config)
    encoding._sources = tuple(folder.files_read)
    return encoding


def _vocab_file(folder: Folder, path: str | None) -> tuple[str, bytes] | None:
    return None if path is None else (path, folder.read(path))


def from_merges(merges: Path, vocab: Path | None = None) -> Encoding:
    """A byte-level BPE from GPT-2's `merges.txt` or `vocab.bpe`. With no `vocab.json`, the IDs follow the merges."""
    path = path_of("merges", merges)
    vocab_path = None if vocab is None else path_of("vocab", vocab)
    folder = Folder(os.path.dirname(path))
    spec = _native.Spec.read_merges(path, folder.read(path), _vocab_file(folder, vocab_path), image_folders())
    keep_image(spec, is_public=False)
    return _finish(path, spec, folder.config(), folder)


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
    name = path_of("path", path)
    if not isinstance(special_tokens, Mapping | None):
        raise TypeError(f"special_tokens must be a dict from each token to its ID, not {type(special_tokens).__name__}")
    if not isinstance(lowercase, bool | None):
        raise TypeError(f"lowercase must be True or False, not {type(lowercase).__name__}")
    path = Folder(name).tokenizer_file() if os.path.isdir(name) else name
    folder = Folder(os.path.dirname(path))
    images = image_folders()
    data = folder.scan(path) if images else folder.read(path)
    vocab_path = folder.find(*VOCAB_BESIDE.values()) if _native.Format.of_content(path, data).has_vocab_json else None
    config = folder.config()
    settings = {key: spelling(value) for key, value in config.items()}
    spec = _native.Spec.open(path, data, _vocab_file(folder, vocab_path), settings, lowercase, images)
    keep_image(spec, is_public=False)
    if spec.lacks_pattern():
        _set_pattern(spec, path, pattern, special_tokens)
    elif pattern is not None or special_tokens is not None:
        raise ValueError(f"{path} is not a rank file, so pattern= and special_tokens= do not apply")
    return _finish(name, spec, config, folder)
