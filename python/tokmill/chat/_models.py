"""Decides who counts a request: OpenAI's rules, a chat template, or Anthropic."""

import os
import re
from contextlib import suppress
from functools import lru_cache

from .._loaders import Path, from_pretrained, resolve, without_provider
from ..core import Encoding
from ..model import encoding_for_model
from ..registry import get_encoding, list_encoding_names
from ._claude import Claude
from ._local import Local
from ._markers import templates
from ._openai import OpenAI
from ._request import Request, as_text
from ._rules import rules_for

Model = Path | Encoding

# Bedrock's names, such as "us.anthropic.claude-…", are kept whole.
_CLAUDE = re.compile(r"(?:anthropic[/:]|bedrock/|vertex_ai/)?((?:\w+\.)*claude.*)", re.IGNORECASE)
# Gateways put a vendor before its model, which then looks like a Hub repository.
_GATEWAY = re.compile(r"(bedrock|deepseek|gemini|mistral|ollama|vertex_ai|x-?ai)/|google/gemini")
_LIKE_OPENAI = re.compile(r"gpt|o\d", re.IGNORECASE)


def counter(model: Model | None, encoding: Model | None, client: object, request: Request) -> OpenAI | Local | Claude:
    is_only_named = encoding is None and "chat_template" not in request.options
    if isinstance(model, str) and is_only_named and (known := _openai_named(model)):
        return known
    name = _name(model)
    given = None if encoding is None else _load(encoding)
    if request.is_responses and (not rules_for(name) or (given and templates(given))):
        if model is None:
            raise TypeError("name the model")
        raise ValueError(f"input= is counted only for OpenAI's own models, which {model} is not: give messages instead")
    if "chat_template" in request.options or (given and templates(given)):
        return open_model(model, given, request)
    if claude := _CLAUDE.fullmatch(name):
        if client is None:
            raise ValueError(
                f"{model} has no public tokenizer. Pass client=anthropic.Anthropic(), "
                "and the request is sent to Anthropic's counting endpoint"
            )
        return Claude(claude[1], client)
    if rules := rules_for(name):
        own = _by_name(name)
        return OpenAI(name, rules if given in (None, own) else rules.unrecorded(), given or own)
    return open_model(model, given, request)


@lru_cache(maxsize=64)
def _openai_named(model: str) -> OpenAI | None:
    """The counter for a name that means one of OpenAI's models, whatever files there are."""
    name = without_provider(model)
    rules = None if "/" in name or _CLAUDE.fullmatch(name) else rules_for(name)
    return OpenAI(name, rules, _by_name(name)) if rules else None


def open_model(model: Model | None, encoding: Model | None, request: Request) -> Local:
    chosen = as_text("chat_template", request.options.get("chat_template", "")) or None
    if encoding is not None:
        return Local(_load(encoding), chosen)
    if model is None:
        raise TypeError("name the model, or pass its tokenizer as encoding=")
    if _CLAUDE.fullmatch(_name(model)) or (rules_for(_name(model)) and not chosen):
        raise ValueError(f"{model} has no public chat template, so its prompt can only be counted")
    return Local(_load_model(model), chosen)


def _load_model(model: Model) -> Encoding:
    """As `_load`, with advice in place of a guess at what was meant, if the name is another vendor's."""
    name = _name(model)
    if not _GATEWAY.match(name):
        try:
            return _load(model)
        except ValueError:
            if not name or name.count("/") == 1 or _LIKE_OPENAI.match(name) or name in list_encoding_names():
                raise
    raise ValueError(
        f"we have no rules for {name!r}. If its weights are open, name its Hub repository (owner/name) or its folder, "
        "or pass its tokenizer as encoding=. If not, ask its vendor's API for the count, or name an OpenAI model for a "
        "rough one"
    )


def _name(model: Model | None) -> str:
    """Empty for what is not a name."""
    if not isinstance(model, str | os.PathLike | Encoding | None):
        raise TypeError(f"model must be a name, a path or an Encoding, not {type(model).__name__}")
    if not isinstance(model, str):
        return ""
    # A folder of results may well be named after a hosted model.
    name = without_provider(model)
    is_hosted = (rules_for(name) or _CLAUDE.fullmatch(name)) and "/" not in name.removeprefix("anthropic/")
    return name if is_hosted or not os.path.exists(model) else ""


def _load(model: Model) -> Encoding:
    name = _name(model) if isinstance(model, str) else ""
    return _by_name(name) if name else resolve(model)


@lru_cache(maxsize=8)
def _by_name(name: str) -> Encoding:
    # The built-in encoding of OpenAI's open models has no template.
    if name.startswith("gpt-oss-"):
        return from_pretrained(f"openai/{name}")
    if rules := rules_for(name):
        return get_encoding(rules.encoding)
    with suppress(KeyError):
        return encoding_for_model(name)
    return resolve(name)
