"""Encodings from files, folders, the Hugging Face Hub, or a name that could be any of them."""

import errno
import os
from contextlib import suppress
from typing import Any

from . import _native, _rank_files
from ._openai import BUILT_IN
from ._storage import MAX_FILE_SIZE
from .core import Encoding
from .model import MODEL_TO_ENCODING, encoding_name_for_model
from .registry import get_encoding, list_encoding_names

Path = str | os.PathLike[str]

# In order of preference: a model's files can disagree, and tokenizer.json is the one that transformers uses.
TOKENIZER_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "merges.txt",
    "vocab.bpe",
    "vocab.txt",
)
VOCAB_BESIDE = {"merges.txt": "vocab.json", "vocab.bpe": "encoder.json"}
# The later ones win.
CONFIG_FILES = ("special_tokens_map.json", "tokenizer_config.json")
CHAT_TEMPLATE_FILE = "chat_template.jinja"
# Gateways that put their own name before OpenAI's model names.
PROVIDERS = ("openrouter/", "azure/", "azure:", "openai/", "openai:")


def _read(path: Path) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_SIZE:
            raise ValueError(f"{path} is over 1 GiB, which no tokenizer file is")
        return file.read()


def _in_folder(folder: str, name: str) -> str | None:
    """The path of a file, in whatever letter case it was saved."""
    if os.path.isfile(exact := os.path.join(folder, name)):
        return exact
    with suppress(OSError):
        return next((os.path.join(folder, other) for other in os.listdir(folder or ".") if other.lower() == name), None)
    return None


def _tokenizer_file_in(folder: str) -> str:
    """A file with one of the usual names, or else the only one with a usual ending."""
    if path := next(filter(None, (_in_folder(folder, file) for file in TOKENIZER_FILES)), None):
        return path
    others = [file for file in os.listdir(folder) if file.lower().endswith((".tiktoken", ".model"))]
    if len(others) != 1:
        raise FileNotFoundError(f"the folder {folder} has none of {', '.join(TOKENIZER_FILES)}")
    return os.path.join(folder, others[0])


def _read_config(folder: str) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path in filter(None, (_in_folder(folder, name) for name in CONFIG_FILES)):
        import json

        try:
            config |= dict(json.loads(_read(path)))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a JSON object: {error}") from error
    if template := _in_folder(folder, CHAT_TEMPLATE_FILE):
        try:
            with open(template, encoding="utf-8-sig") as file:
                config["chat_template"] = file.read()
        except UnicodeDecodeError as error:
            raise ValueError(f"{template} is not UTF-8: {error}") from error
    # The tokenizer's own file has these, and there may be thousands.
    config.pop("added_tokens_decoder", None)
    return config


def _token(config: dict[str, Any], role: str) -> str | None:
    token = config.get(f"{role}_token")
    token = token.get("content") if isinstance(token, dict) else token
    return token if isinstance(token, str) else None


def _read_ranks(path: str, data: bytes, pattern: str | None, special_tokens: dict[str, int] | None) -> _native.Spec:
    spec = _native.Spec.read_ranks(path, data)
    known_pattern, known_special = _rank_files.recognise(_native.sha256(spec.rank_file())) or (None, {})
    if not (pattern := pattern or known_pattern):
        raise ValueError(
            f"{path} is not a vocabulary that we know, and a rank file holds no split pattern: pass pattern="
        )
    spec.set_pattern(pattern, known_special if special_tokens is None else special_tokens)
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


def _finish(name: str, spec: _native.Spec, config: dict[str, Any]) -> Encoding:
    tokens = (_token(config, role) for role in ("bos", "eos", "pad", "unk"))
    spec.set_roles([spec.id_of(token) if token else None for token in tokens])
    return Encoding._from_spec(name, spec, config)


def from_merges(merges: Path, vocab: Path | None = None) -> Encoding:
    """A byte-level BPE from GPT-2's `merges.txt` or `vocab.bpe`. With no `vocab.json`, the IDs follow the merges."""
    path = os.fspath(merges)
    spec = _native.Spec.read_merges(path, _read(path), None if vocab is None else (os.fspath(vocab), _read(vocab)))
    return _finish(path, spec, _read_config(os.path.dirname(path)))


def from_file(
    path: Path,
    *,
    pattern: str | None = None,
    special_tokens: dict[str, int] | None = None,
    lowercase: bool | None = None,
) -> Encoding:
    """The tokenizer in a file of any format that we run, or in a model's folder.

    A rank file that we do not recognise needs `pattern`, and may take `special_tokens`. A `vocab.txt` with no
    `tokenizer_config.json` beside it needs `lowercase`.
    """
    name = path = os.fspath(path)
    if os.path.isdir(name):
        path = _tokenizer_file_in(name)
    data, folder = _read(path), os.path.dirname(path)
    kind, config = _native.detect_format(path, data), _read_config(folder)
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
            vocab = next(filter(None, (_in_folder(folder, file) for file in VOCAB_BESIDE.values())), None)
            spec = _native.Spec.read_merges(path, data, (vocab, _read(vocab)) if vocab else None)
    return _finish(name, spec, config)


def from_pretrained(repo: str, revision: str | None = None) -> Encoding:
    """The tokenizer of a model on the Hugging Face Hub, such as "google-t5/t5-small". Only its files are fetched."""
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError
    except ImportError as error:
        raise ImportError('from_pretrained needs huggingface_hub: pip install "tokmill[hub]"') from error
    failures = []

    def fetch(file: str) -> str | None:
        try:
            return hf_hub_download(repo, file, revision=revision)
        except EntryNotFoundError as error:
            failures.append(error)
            return None

    path = next(filter(None, map(fetch, TOKENIZER_FILES)), None)
    if path is None:
        raise FileNotFoundError(f"found no tokenizer file in {repo}: {failures[0]}") from failures[0]
    for file in filter(None, (*CONFIG_FILES, CHAT_TEMPLATE_FILE, VOCAB_BESIDE.get(os.path.basename(path)))):
        fetch(file)
    encoding = from_file(path)
    encoding.name = repo
    return encoding


def without_provider(model: str) -> str:
    for provider in PROVIDERS:
        model = model.removeprefix(provider)
    return model


def resolve(name: Path | Encoding) -> Encoding:
    """An encoding from its name, a file or folder, an OpenAI model's name, or a Hub repository: in that order."""
    if isinstance(name, Encoding):
        return name
    if not isinstance(name, str) or (name not in BUILT_IN and os.path.exists(name)):
        return from_file(name)
    with suppress(KeyError):
        name = name if name in BUILT_IN else encoding_name_for_model(without_provider(name))
    if name in BUILT_IN or name in list_encoding_names():
        return get_encoding(name)
    if name.startswith((".", "/", "~")) or name.endswith((".json", ".model", ".txt", ".tiktoken", ".bpe")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    if name.count("/") == 1:
        return from_pretrained(name)
    import difflib

    nearest = difflib.get_close_matches(name.lower(), [*list_encoding_names(), *MODEL_TO_ENCODING], n=1, cutoff=0.5)
    hint = f": did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"{name!r} is not an encoding, an OpenAI model, a file or a Hub repository (owner/name){hint}")
