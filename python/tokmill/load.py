"""tiktoken's functions for reading and writing rank files."""

from __future__ import annotations

import os

from . import _native
from ._storage.cache import keep_in_cache, read_if_there, tiktoken_cache
from .core import Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import TypeVar

    _T = TypeVar("_T")


def _blobfile(path: str) -> ModuleType:
    from ._storage.offline import check_online

    check_online(f"reach {path}")
    try:
        import blobfile
    except ImportError as error:
        raise ImportError("paths in cloud storage need blobfile: pip install blobfile") from error
    return blobfile  # type: ignore[no-any-return,unused-ignore]


def read_file(blobpath: str) -> bytes:
    """The content of a local path, an HTTP URL, or anything that blobfile reads."""
    path = os.fspath(blobpath)
    if path.startswith(("http://", "https://")):
        from ._storage.download import download

        return download(path)
    if "://" in path:
        return bytes(_blobfile(path).read_bytes(path))
    with open(path, "rb") as file:
        return file.read()


def check_hash(data: bytes, expected_hash: str) -> bool:
    return _native.sha256(data) == expected_hash


def _parse_cached(blobpath: str, expected_hash: str | None, parse: Callable[[bytes], _T]) -> _T:
    """Only what has the right hash and can be parsed is kept in the cache, or taken from it."""
    from contextlib import suppress

    def checked(data: bytes) -> _T:
        if expected_hash and not check_hash(data, expected_hash):
            raise ValueError(f"Hash mismatch: {blobpath} does not have the SHA-256 {expected_hash}")
        return parse(data)

    cache = tiktoken_cache(blobpath) if "://" in os.fspath(blobpath) else None
    if cached := read_if_there(cache):
        with suppress(ValueError):
            return checked(cached)
    data = read_file(blobpath)
    parsed = checked(data)
    keep_in_cache(cache, data)
    return parsed


def read_file_cached(blobpath: str, expected_hash: str | None = None) -> bytes:
    """`read_file`, through tiktoken's cache. A local file is always read afresh."""
    return _parse_cached(blobpath, expected_hash, bytes)


def load_tiktoken_bpe(tiktoken_bpe_file: str, expected_hash: str | None = None) -> dict[bytes, int]:
    from functools import partial

    read = partial(_native.Spec.read_ranks, os.fspath(tiktoken_bpe_file))
    return _parse_cached(tiktoken_bpe_file, expected_hash, read).rank_dict()


def dump_tiktoken_bpe(bpe_ranks: dict[bytes, int], tiktoken_bpe_file: str) -> None:
    import binascii

    in_order = sorted(bpe_ranks, key=bpe_ranks.__getitem__)
    # Whisper's file spells its empty token "=".
    lines = (b"%s %d\n" % (binascii.b2a_base64(token, newline=False) or b"=", bpe_ranks[token]) for token in in_order)
    data = b"".join(lines)
    if "://" in os.fspath(tiktoken_bpe_file):
        _blobfile(tiktoken_bpe_file).write_bytes(tiktoken_bpe_file, data)
    else:
        from ._storage.write import write_files

        write_files({os.fspath(tiktoken_bpe_file): data})


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: str,
    encoder_json_file: str,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
    clobber_one_byte_tokens: bool = False,
) -> dict[bytes, int]:
    """Ranks from GPT-2's two files. With `clobber_one_byte_tokens` the single bytes may have any IDs."""

    def ranks(merges: bytes, encoder: bytes | None) -> dict[bytes, int]:
        vocab = None if encoder is None else (os.fspath(encoder_json_file), encoder)
        encoding = Encoding._from_spec("", _native.Spec.read_merges(os.fspath(vocab_bpe_file), merges, vocab))
        special = (b"<|endoftext|>", b"<|startoftext|>")
        return {token: rank for token, rank in encoding._rank_dict().items() if token not in special}

    merges, in_order = _parse_cached(vocab_bpe_file, vocab_bpe_hash, lambda data: (data, ranks(data, None)))
    listed = _parse_cached(encoder_json_file, encoder_json_hash, lambda data: ranks(merges, data))
    if clobber_one_byte_tokens:
        in_order |= {token: rank for token, rank in listed.items() if len(token) == 1}
    if in_order != listed:
        raise AssertionError(f"the IDs in {encoder_json_file} do not follow the merges: use tokmill.from_merges")
    return listed
