"""A model's chat templates, and the tokens that they use as markers. None of this needs Jinja."""

import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from .._loaders.amendments import named_tokens
from .._loaders.config import spelling
from ..core import Encoding
from ._veil import Controls

# A template may build a marker around a role's name, as in '<|' + role + '|>', and so never spell it.
_AROUND_ROLE = re.compile(r"\W+(system|developer|user|assistant|tool|function|ipython|observation)\W+", re.IGNORECASE)


class Markup(NamedTuple):
    """What every prompt of one model and template needs to know of its tokens."""

    named: dict[str, str]
    markers: dict[str, int]
    controls: Controls


# A vocabulary may have thousands of added tokens to look for.
_LAST_FOUND: WeakKeyDictionary[Encoding, tuple[str | None, Markup]] = WeakKeyDictionary()


def templates(encoding: Encoding) -> dict[str, str]:
    """The sources by name. Most models have only "default"."""
    saved = encoding._config.get("chat_template")
    match saved:
        case None | "":
            return {}
        case str():
            return {"default": saved}
        case list() if all(isinstance(entry, dict) for entry in saved):
            saved = {entry.get("name"): entry.get("template") for entry in saved}
    if not isinstance(saved, dict) or not all(isinstance(text, str) for pair in saved.items() for text in pair):
        raise ValueError(f"the chat_template of {encoding.name} is neither text nor a list of named templates")
    return saved


def _named_tokens(encoding: Encoding) -> dict[str, str]:
    """`bos_token` and its like, which a template reads as variables."""
    return {name: spelling(token) for name, token in named_tokens(encoding._config).items()}


def markers(encoding: Encoding) -> dict[str, int]:
    """The tokens that are not flagged special, but that the model's templates write."""
    return markup(encoding, None).markers


def markup(encoding: Encoding, template: str | None) -> Markup:
    """The markers are those of the model's own templates, and of `template`."""
    last = _LAST_FOUND.get(encoding)
    if last and last[0] == template:
        return last[1]
    source = "\n".join([*templates(encoding).values(), template or ""])
    found = _find(encoding, source) if source.strip() else {}
    made = Markup(_named_tokens(encoding), found, Controls.of([*encoding.special_tokens_set, *found]))
    _LAST_FOUND[encoding] = template, made
    return made


def _find(encoding: Encoding, source: str) -> dict[str, int]:
    named = {token for name, token in _named_tokens(encoding).items() if name in source or name == "eos_token"}

    def is_marker(token: str) -> bool:
        # Some vocabularies add plain words and runs of blanks, which any template's source is full of.
        is_plain = len(token.strip()) < 2 or token.strip().isalnum()
        return token in named or (not is_plain and (token in source or bool(_AROUND_ROLE.fullmatch(token))))

    found = {token: id for token, id in encoding._unflagged_tokens() if is_marker(token)}
    # transformers makes a special token of any that the settings name, even if it is an ordinary one in the file.
    unflagged = ((token, encoding.token_to_id(token)) for token in named - encoding.special_tokens_set)
    return found | {token: id for token, id in unflagged if id is not None}
