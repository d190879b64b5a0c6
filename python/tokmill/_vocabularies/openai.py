"""OpenAI's encodings, and the search for their vocabularies."""

from __future__ import annotations

import os

from .. import _native
from .._storage.cache import keep_in_cache, own_cache, read_if_there, tiktoken_cache
from .._storage.images import BUNDLE, image_folders, keep_image

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

BASE_URL = "https://openaipublic.blob.core.windows.net/encodings"
SHA256 = {
    "r50k_base": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "p50k_base": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
EMBEDDED = ("r50k_base", "p50k_base")


def _places(vocabulary: str) -> Iterator[str | None]:
    """Where a vocabulary may be on this machine, in order. Finding tiktoken's cache can take a slow import."""
    name = f"{vocabulary}.tiktoken"
    yield os.path.join(BUNDLE, name)
    if folder := os.environ.get("TOKMILL_VOCAB_DIR"):
        yield os.path.join(folder, name)
    yield own_cache(name)
    yield tiktoken_cache(f"{BASE_URL}/{name}")


def rank_file(vocabulary: str) -> bytes:
    """The checked content of one of the files in SHA256."""
    if vocabulary in EMBEDDED:
        return read_ranks(vocabulary, []).rank_file()
    damaged = []
    for path in filter(None, _places(vocabulary)):
        data = read_if_there(path)
        if data is None:
            continue
        if _native.sha256(data) == SHA256[vocabulary]:
            return data
        # A checkout or an editor may have added a BOM or carriage returns.
        data = _native.Spec.tidy_ranks(data)
        if _native.sha256(data) == SHA256[vocabulary]:
            return data
        damaged.append(path)
    return _download(vocabulary, damaged)


def _download(vocabulary: str, damaged: list[str]) -> bytes:
    from .._storage.download import download
    from .._storage.offline import is_offline

    name = f"{vocabulary}.tiktoken"
    url = f"{BASE_URL}/{name}"
    expected = SHA256[vocabulary]
    try:
        data = download(url)
    except ConnectionError as error:
        passed_over = "".join(f" {path} was passed over, because its SHA-256 is wrong." for path in damaged)
        to_connect = "unset TOKMILL_OFFLINE" if is_offline() else "set HTTPS_PROXY"
        raise ConnectionError(
            f"{name} is not on this machine, and we {error}.{passed_over} Put that file in a folder and set "
            f"TOKMILL_VOCAB_DIR to it, set TIKTOKEN_CACHE_DIR to a tiktoken cache that has it, or {to_connect}."
        ) from error
    if _native.sha256(data) != expected:
        raise ValueError(f"the download of {url} does not have the SHA-256 {expected}, and was not kept: try again")
    keep_in_cache(own_cache(name), data)
    return data


def read_ranks(vocabulary: str, folders: list[tuple[str, bool]]) -> _native.Spec:
    """From an image in one of the folders, if there is one."""
    if vocabulary in EMBEDDED:
        return _native.Spec.embedded_gpt2(vocabulary == "p50k_base", folders)
    # An image is found by the content of its source, so no installation comes to depend on it.
    for path in _places(vocabulary) if folders else ():
        file = _native.scan(path) if path else None
        if file and (spec := _native.Spec.known_ranks(vocabulary, file, SHA256[vocabulary], folders)):
            return spec
    return _native.Spec.open(vocabulary, rank_file(vocabulary), folders=folders)


class BuiltIn:
    def __init__(
        self,
        name: str,
        vocabulary: str,
        pattern: str,
        special_tokens: Callable[[], dict[str, int]],
        explicit_n_vocab: int | None = None,
    ) -> None:
        self.name = name
        self.vocabulary = vocabulary
        self.pattern = pattern
        self.special_tokens = special_tokens
        self.explicit_n_vocab = explicit_n_vocab

    def spec(self) -> _native.Spec:
        spec = read_ranks(self.vocabulary, image_folders())
        keep_image(spec, is_public=True)
        spec.set_pattern(self.pattern, self.special_tokens())
        return spec

    def __call__(self) -> dict[str, Any]:
        """The arguments of `Encoding`, as an entry of tiktoken's ENCODING_CONSTRUCTORS gives them."""
        arguments: dict[str, Any] = {
            "name": self.name,
            "pat_str": self.pattern,
            "mergeable_ranks": read_ranks(self.vocabulary, image_folders()).rank_dict(),
            "special_tokens": self.special_tokens(),
        }
        if self.explicit_n_vocab is not None:
            arguments["explicit_n_vocab"] = self.explicit_n_vocab
        return arguments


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
        BuiltIn("gpt2", "r50k_base", _native.R50K_PATTERN, _named(endoftext=50256), explicit_n_vocab=50257),
        BuiltIn("r50k_base", "r50k_base", _native.R50K_PATTERN, _named(endoftext=50256), explicit_n_vocab=50257),
        BuiltIn("p50k_base", "p50k_base", _native.R50K_PATTERN, _named(endoftext=50256), explicit_n_vocab=50281),
        BuiltIn("p50k_edit", "p50k_base", _native.R50K_PATTERN, _p50k_edit),
        BuiltIn("cl100k_base", "cl100k_base", _native.CL100K_PATTERN, _cl100k),
        BuiltIn("o200k_base", "o200k_base", _native.O200K_PATTERN, _o200k),
        BuiltIn("o200k_harmony", "o200k_base", _native.O200K_PATTERN, _harmony),
    )
}
