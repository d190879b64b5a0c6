"""What a model's config adds to its tokenizer's file, in the form that the core's `formats/amendments.rs` reads."""

from __future__ import annotations

from .classes import MERGES, WORDS, TokenizerClass
from .config import spelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# In the order in which transformers numbers those that the vocabulary lacks.
ROLE_KEYS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
# Far above T5's 100 and UMT5's 300.
_MAX_EXTRA_IDS = 100_000


def named_tokens(config: Json) -> Json:
    """The tokens that have a key of their own, such as `eos_token` or `image_token`."""
    extra = config.get("extra_special_tokens")
    others = {key: token for key, token in config.items() if key.endswith("_token")}
    named = dict.fromkeys(ROLE_KEYS) | others | (extra if isinstance(extra, dict) else {})
    return {key: token for key, token in named.items() if isinstance(spelling(token), str)}


def _unnamed_tokens(config: Json) -> list[Any]:
    extra = config.get("extra_special_tokens")
    tokens = extra if extra and isinstance(extra, list) else config.get("additional_special_tokens") or []
    if not isinstance(tokens, list):
        raise ValueError("additional_special_tokens must be a list")
    return tokens


def _listed(given: Any, if_present: str, id: int | None = None, **flags: bool) -> Json:
    """A token that is given as a str is special. `flags` overrule those that it is given with."""
    content = spelling(given)
    if not isinstance(content, str):
        raise ValueError(f"a token must be a string or have one as its content, unlike {given!r}")
    own = {flag: given[flag] for flag in _FLAGS if flag in given} if isinstance(given, dict) else {"special": True}
    if wrong := [flag for flag, value in own.items() if not isinstance(value, bool)]:
        raise ValueError(f"for the token {content!r}, {wrong[0]} must be true or false")
    token = {"id": id or 0, "content": content} | own | flags
    token.setdefault("normalized", not token.get("special"))
    return {"token": token, "claims_id": id is not None, "if_present": if_present}


def _added_tokens(config: Json, by_id: dict[int, Any], last_pieces: list[str], has_json: bool) -> list[Json]:
    """`by_id` has an object for each token of `added_tokens_decoder`, or a str for each of `added_tokens.json`."""
    named = named_tokens(config).values()
    unnamed = _unnamed_tokens(config)
    named_spellings = set(map(spelling, named))
    # Of the other files, only `added_tokens_decoder` overrules a `tokenizer.json`.
    beside_json = "make_special" if has_json else "replace"
    listed_unnamed = [_listed(token, "keep", special=True) for token in unnamed]
    special_spellings = named_spellings | {entry["token"]["content"] for entry in listed_unnamed}
    listed = [_listed(token, "keep") for token in last_pieces]
    for id, token in sorted(by_id.items()):
        if isinstance(token, str):
            listed.append(_listed(token, "keep", id, special=token in special_spellings))
        elif spelling(token) in named_spellings:
            listed.append(_listed(token, "replace", id, special=True))
        else:
            listed.append(_listed(token, "replace", id))
    # Of two mentions of a token, the first gives its flags.
    seen = set(map(spelling, by_id.values()))
    for token in named:
        listed.append(_listed(token, "make_special" if spelling(token) in seen else beside_json, special=True))
        seen.add(spelling(token))
    return listed + listed_unnamed


def _token(config: Json, role: str) -> str:
    token = spelling(config.get(f"{role}_token"))
    if not isinstance(token, str):
        raise ValueError(f"its tokenizer class needs {role}_token")
    return token


def _setting(kind: TokenizerClass, config: Json, key: str) -> Any:
    """None for one that the class does not read."""
    if key not in kind.settings:
        return None
    value = config.get(key)
    return kind.settings[key] if value is None else value


def _flag(kind: TokenizerClass, config: Json, key: str) -> bool | None:
    value = _setting(kind, config, key)
    if not isinstance(value, bool | None):
        raise ValueError(f"{key} must be true or false")
    return value


def _framing(kind: TokenizerClass, config: Json) -> Json:
    bos, eos = (
        role if config.get(f"add_{role}_token") and config.get(f"{role}_token") else "" for role in ("bos", "eos")
    )
    halves = (kind.framing or f"{bos} A {eos} | {bos} B {eos}").split("|")
    texts = {"A": 0, "B": 1}
    pair = [
        (texts[word] if word in texts else _token(config, word), type_id)
        for type_id, half in enumerate(halves)
        for word in half.split()
    ]
    # Up to the first token after the first text.
    single = [frame for frame in pair[: pair.index((0, 0)) + 2] if frame[1] == 0]
    keeps_prefix_space = bool(_flag(kind, config, "add_prefix_space"))
    trim = keeps_prefix_space if _flag(kind, config, "trim_offsets") else None
    return {"single": single, "pair": pair, "is_roberta": kind.is_roberta, "trim": trim}


def _around_merges(kind: TokenizerClass, config: Json) -> Json:
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": bool(_flag(kind, config, "add_prefix_space")),
        "use_regex": kind.keeps_gpt2_split,
    }
    stages = {
        "normalizers": kind.normalizers,
        "pre_tokenizers": [kind.split, byte_level] if kind.split else [byte_level],
        "decoders": [byte_level, *kind.decoders],
    }
    # Every byte is a token, but may be none with the suffix.
    return {"stages": stages, "suffix": kind.suffix, "unknown": _token(config, "unk") if kind.suffix else None}


def _around_pieces(kind: TokenizerClass, config: Json) -> Json:
    built: Json = {
        "add_dummy_prefix": _flag(kind, config, "add_prefix_space"),
        "prepend_scheme": "first" if _flag(kind, config, "legacy") is False else "always",
    }
    if kind.first_pieces:
        first_pieces = [_token(config, role) for role in kind.first_pieces]
        built |= {"first_pieces": first_pieces, "replaced_pieces": 3, "unknown": _token(config, "unk")}
    return built


def _last_pieces(kind: TokenizerClass, config: Json) -> list[str]:
    count = _setting(kind, config, "extra_ids") or 0
    if not isinstance(count, int) or not 0 <= count <= _MAX_EXTRA_IDS:
        raise ValueError(f"extra_ids must be a number from 0 to {_MAX_EXTRA_IDS}")
    sentinels = [f"<extra_id_{nth}>" for nth in reversed(range(count))]
    return sentinels + [_token(config, role) for role in kind.last_pieces]


def amendments(config: Json, by_id: dict[int, Any], kind: TokenizerClass | None, *, has_json: bool) -> str | None:
    """None if the config changes nothing. `kind` is the class that builds the tokenizer, if one does."""
    last_pieces = _last_pieces(kind, config) if kind else []
    found: Json = {"added_tokens": _added_tokens(config, by_id, last_pieces, has_json)}
    if kind:
        build = _around_merges if kind.file == MERGES else _around_pieces
        # The reader of a vocab.txt has BERT's stages.
        found["class"] = ({} if kind.file == WORDS else build(kind, config)) | {"framing": _framing(kind, config)}
    elif not found["added_tokens"]:
        return None
    import json

    return json.dumps(found)
