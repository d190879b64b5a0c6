"""The options of training, and the checks of them that need no corpus."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .._shard import arguments
from ..core import Encoding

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


def at_least(minimum: int, name: str, value: int) -> int:
    number = arguments.integer(name, value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, and is {number}")
    return min(number, sys.maxsize)


def share(name: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def kind_of(model: str, base: Encoding | None, given: dict[str, object]) -> str:
    """A key of `APPLICABLE`. `given` holds those of its options that the caller has set."""
    if arguments.string("model", model) not in MODELS:
        raise ValueError(f"model must be one of {', '.join(map(repr, MODELS))}, and is {model!r}")
    kind = MODELS[model]
    implies_characters = "character_coverage" in given or "byte_fallback" in given
    is_byte_level = arguments.flag("byte_level", given.get("byte_level", not implies_characters))
    if base is not None:
        if model != "bpe":
            raise ValueError(f"base= learns more BPE merges, so it does not apply to {kind}")
        kind = "growing a base"
    elif model == "bpe" and not is_byte_level:
        kind = "character-level BPE"
    if unfit := sorted(given.keys() - APPLICABLE[kind]):
        raise ValueError(f"{unfit[0]}= does not apply to {kind}")
    return kind


def special_token_list(tokens: Iterable[str]) -> list[str]:
    if isinstance(tokens, str):
        raise TypeError("special_tokens must be several strings: put one in a list")
    if isinstance(tokens, Mapping):
        raise TypeError("special_tokens must be a list, not a dict: training chooses the IDs, and knows roles by name")
    if isinstance(tokens, bytes) or not isinstance(tokens, Iterable):
        raise TypeError(f"special_tokens must be a list of str, not {type(tokens).__name__}")
    listed = [arguments.string(f"special_tokens[{index}]", token) for index, token in enumerate(tokens)]
    # A set has no order, and the IDs must be the same in every run.
    return sorted(listed) if isinstance(tokens, set | frozenset) else listed
