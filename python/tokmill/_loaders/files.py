"""Encodings from files and folders."""

from __future__ import annotations

import os
from _collections_abc import Mapping

from .. import _native
from .._storage import Path, path_of
from .._storage.images import image_folders, keep_image
from ..core import Encoding
from .config import DOUBT, Config, spelling
from .folder import VOCAB_BESIDE, Folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ROLES = ("bos", "eos", "pad", "unk")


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


def _finish(name: str, spec: _native.Spec, config: Config, folder: Folder) -> Encoding:
    settings = config.settings
    tokens = [spelling(settings.get(f"{role}_token")) for role in _ROLES]
    spec.set_roles([spec.id_of(token) if token and isinstance(token, str) else None for token in tokens])
    encoding = Encoding._from_spec(name, spec, settings)
    encoding._sources = tuple(folder.files_read)
    if "chat_template" in settings:
        _note_missing_tokens(encoding, config)
    return encoding


def _note_missing_tokens(encoding: Encoding, config: Config) -> None:
    """One file, or a rank table, does not get the tokens that its config adds."""
    for token in map(spelling, config.by_id.values()):
        if isinstance(token, str) and encoding.token_to_id(token) is None:
            config.settings.setdefault(DOUBT, f"it lacks {token!r}, which its config adds")
            return


def _finish_gguf(name: str, spec: _native.Spec, data: bytes, folder: Folder) -> Encoding:
    """Its header is all its config."""
    templates = dict(_native.gguf_templates(name, data))
    encoding = Encoding._from_spec(name, spec, {"chat_template": templates} if templates else {})
    encoding._sources = tuple(folder.files_read)
    for role, id in zip(_ROLES, encoding._roles(), strict=True):
        # A role that the file leaves out may fall to an ordinary token, which a template must not take for a marker.
        if id is not None and encoding.is_special_token(id):
            encoding._config[f"{role}_token"] = encoding.id_to_token(id)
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
    return _finish(path, spec, Config(folder), folder)


def from_file(
    path: Path,
    *,
    pattern: str | None = None,
    special_tokens: dict[str, int] | None = None,
    lowercase: bool | None = None,
) -> Encoding:
    """The tokenizer in a file of any format that we run, GGUF among them, or in a model's folder with its config.

    A rank file that we do not recognise needs `pattern`: a regex, or the name of a built-in encoding. It may take
    `special_tokens`. A `vocab.txt` with no `tokenizer_config.json` beside it needs `lowercase`.
    """
    name = path_of("path", path)
    if not isinstance(special_tokens, Mapping | None):
        raise TypeError(f"special_tokens must be a dict from each token to its ID, not {type(special_tokens).__name__}")
    if not isinstance(lowercase, bool | None):
        raise TypeError(f"lowercase must be True or False, not {type(lowercase).__name__}")
    model = None
    if os.path.isdir(name):
        from .model import Model

        model = Model(Folder(name))
    path = model.path if model else name
    folder = model.folder if model else Folder(os.path.dirname(path))
    images = image_folders()
    data = folder.tokenizer(path, may_have_image=bool(images))
    format = _native.Format.of_content(path, data)
    config = None
    amendments = None
    if not format.is_gguf:
        config = model.config if model else Config(folder)
        amendments = model.amendments(format, lowercase) if model else None
    vocab = _vocab_file(folder, folder.find(*VOCAB_BESIDE.values())) if format.has_vocab_json else None
    settings: dict[str, Any] = {key: spelling(value) for key, value in config.settings.items()} if config else {}
    spec = _native.Spec.open(path, data, vocab, settings, lowercase, images, amendments)
    keep_image(spec, is_public=False)
    if spec.lacks_pattern():
        _set_pattern(spec, path, pattern, special_tokens)
    elif pattern is not None or special_tokens is not None:
        raise ValueError(f"{path} is not a rank file, so pattern= and special_tokens= do not apply")
    if config is None:
        assert isinstance(data, bytes)
        return _finish_gguf(name, spec, data, folder)
    if model:
        model.name_usual_tokens(spec)
    return _finish(name, spec, config, folder)
