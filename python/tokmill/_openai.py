"""OpenAI's encodings, and the search for their vocabularies."""

import os
from collections.abc import Callable
from typing import Any

from . import _native, _storage
from .core import Encoding

BASE_URL = "https://openaipublic.blob.core.windows.net/encodings"
SHA256 = {
    "r50k_base": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "p50k_base": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
EMBEDDED = ("r50k_base", "p50k_base")


def _places(vocabulary: str) -> list[str]:
    """Where a vocabulary may be on this machine, in order."""
    name, chosen = f"{vocabulary}.tiktoken", os.environ.get("TOKMILL_VOCAB_DIR")
    bundled = os.path.join(os.path.dirname(__file__), "vocab", name)
    cached = (_storage.tiktoken_cache(f"{BASE_URL}/{name}"), _storage.own_cache(name))
    return [path for path in (bundled, chosen and os.path.join(chosen, name), *cached) if path]


def rank_file(vocabulary: str) -> bytes:
    """The checked content of one of the files in SHA256."""
    if vocabulary in EMBEDDED:
        return _ranks(vocabulary).rank_file()
    name, expected = f"{vocabulary}.tiktoken", SHA256[vocabulary]
    url, damaged = f"{BASE_URL}/{name}", ""
    for path in _places(vocabulary):
        if (data := _storage.read_if_there(path)) is None:
            continue
        # A checkout or an editor may have added a BOM or carriage returns.
        if _native.sha256(data) == expected or _native.sha256(data := _native.Spec.tidy_ranks(data)) == expected:
            return data
        damaged += f" {path} was passed over, because its SHA-256 is wrong."
    try:
        data = _storage.download(url)
    except ConnectionError as error:
        raise ConnectionError(
            f"{name} is not on this machine, and we {error}.{damaged} Put that file in a folder and set "
            "TOKMILL_VOCAB_DIR to it, set TIKTOKEN_CACHE_DIR to a tiktoken cache that has it, or set HTTPS_PROXY."
        ) from error
    if _native.sha256(data) != expected:
        raise ValueError(f"the download of {url} does not have the SHA-256 {expected}, and was not kept: try again")
    _storage.keep_in_cache(_storage.own_cache(name), data)
    return data


def _ranks(vocabulary: str) -> _native.Spec:
    if vocabulary in EMBEDDED:
        return _native.Spec.embedded_gpt2(space_runs=vocabulary == "p50k_base")
    return _native.Spec.read_ranks(vocabulary, rank_file(vocabulary))


def _is_at_hand(vocabulary: str) -> bool:
    return vocabulary in EMBEDDED or SHA256[vocabulary] in map(_native.file_sha256, _places(vocabulary))


class BuiltIn:
    def __init__(self, name: str, vocabulary: str, pattern: str, special_tokens: Callable[[], dict[str, int]]) -> None:
        self.name, self.vocabulary, self.pattern, self.special_tokens = name, vocabulary, pattern, special_tokens

    def load(self) -> Encoding:
        """Compiling takes most of the time, so the compiled tables are kept in the cache."""
        encoding, source, special = Encoding._blank(self.name), SHA256[self.vocabulary], self.special_tokens()
        image = _storage.own_cache(f"{self.vocabulary}-{_native.VERSION}.tables") or ""
        # The tables never outlive their source, so that nothing comes to depend on them.
        spec = None if os.path.exists(image) and _is_at_hand(self.vocabulary) else _ranks(self.vocabulary)
        if encoding._load_image(image, source, self.pattern, special):
            return encoding
        spec = spec or _ranks(self.vocabulary)
        spec.set_pattern(self.pattern, special)
        encoding._compile(spec)
        if image:
            _storage.keep_in_cache(image, encoding._image(source))
        return encoding

    def __call__(self) -> dict[str, Any]:
        """The arguments of `Encoding`, as an entry of tiktoken's ENCODING_CONSTRUCTORS gives them."""
        ranks, special = _ranks(self.vocabulary).rank_dict(), self.special_tokens()
        return {"name": self.name, "pat_str": self.pattern, "mergeable_ranks": ranks, "special_tokens": special}


def _named(**ids: int) -> Callable[[], dict[str, int]]:
    return lambda: {f"<|{name}|>": token_id for name, token_id in ids.items()}


_o200k = _named(endoftext=199999, endofprompt=200018)


def _harmony() -> dict[str, int]:
    used = {200002: "return", 200003: "constrain", 200005: "channel", 200006: "start", 200007: "end"}
    used |= {200008: "message", 200012: "call"}
    numbered = {f"<|{used.get(token_id, f'reserved_{token_id}')}|>": token_id for token_id in range(200000, 201088)}
    return {**_o200k(), "<|startoftext|>": 199998, **numbered}


_p50k_edit = _named(endoftext=50256, fim_prefix=50281, fim_middle=50282, fim_suffix=50283)
_cl100k = _named(endoftext=100257, fim_prefix=100258, fim_middle=100259, fim_suffix=100260, endofprompt=100276)

BUILT_IN = {
    encoding.name: encoding
    for encoding in (
        BuiltIn("gpt2", "r50k_base", _native.R50K_PATTERN, _named(endoftext=50256)),
        BuiltIn("r50k_base", "r50k_base", _native.R50K_PATTERN, _named(endoftext=50256)),
        BuiltIn("p50k_base", "p50k_base", _native.R50K_PATTERN, _named(endoftext=50256)),
        BuiltIn("p50k_edit", "p50k_base", _native.R50K_PATTERN, _p50k_edit),
        BuiltIn("cl100k_base", "cl100k_base", _native.CL100K_PATTERN, _cl100k),
        BuiltIn("o200k_base", "o200k_base", _native.O200K_PATTERN, _o200k),
        BuiltIn("o200k_harmony", "o200k_base", _native.O200K_PATTERN, _harmony),
    )
}
