"""An encoding from a name that could be of any kind."""

import errno
import os

from .. import registry
from .._storage import Path
from .._vocabularies.openai import BUILT_IN
from ..core import Encoding
from ..model import MODEL_TO_ENCODING, encoding_name_for_model
from ..registry import get_encoding, list_encoding_names
from .files import from_file
from .hub import from_pretrained

# Gateways that put their own name before OpenAI's model names.
PROVIDERS = ("openrouter/", "azure/", "azure:", "openai/", "openai:")


def without_provider(model: str) -> str:
    for provider in PROVIDERS:
        model = model.removeprefix(provider)
    return model


def _encoding_of_model(name: str) -> str | None:
    try:
        return encoding_name_for_model(without_provider(name))
    except KeyError:
        return None


def resolve(name: Path | Encoding) -> Encoding:
    """An encoding from its name, a file or folder, an OpenAI model's name, or a Hub repository: in that order."""
    if isinstance(name, Encoding):
        return name
    if not isinstance(name, str | bytes | os.PathLike):
        raise TypeError(f"an encoding must be an Encoding, a name or a path, not {type(name).__name__}")
    if not isinstance(name, str) or (name not in BUILT_IN and os.path.exists(name)):
        return from_file(name)
    if name not in BUILT_IN:
        name = _encoding_of_model(name) or name
    if name in BUILT_IN or name in registry.ENCODINGS or name in list_encoding_names():
        return get_encoding(name)
    is_path = name.startswith((".", "/", "~")) or os.path.isabs(name)
    if is_path or name.endswith((".json", ".model", ".txt", ".tiktoken", ".bpe", ".gguf")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    if name.count("/") == 1:
        return from_pretrained(name)
    import difflib

    nearest = difflib.get_close_matches(name.lower(), [*list_encoding_names(), *MODEL_TO_ENCODING], n=1, cutoff=0.5)
    hint = f": did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"{name!r} is not an encoding, an OpenAI model, a file or a Hub repository (owner/name){hint}")
