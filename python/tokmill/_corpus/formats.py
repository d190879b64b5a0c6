"""Which documents a file holds, going by its name."""

import os
from typing import Literal

Format = Literal["text", "jsonl", "parquet"]

DEFAULT_FIELD = "text"
COMPRESSED = (".gz", ".gzip", ".zst", ".zstd")


def _endings(path: str) -> tuple[str, bool]:
    """The ending that tells the content, and whether an archive's comes after it."""
    stem, ending = os.path.splitext(path.lower())
    if ending in COMPRESSED:
        return os.path.splitext(stem)[1], True
    return ending, False


def format_to_count(path: str, field: str | None) -> Format:
    """Without a field, JSON Lines are a text like any other, as they would be in a prompt."""
    if path.lower().endswith(".parquet"):
        return "parquet"
    return "text" if field is None else "jsonl"


def format_to_train_on(path: str, field: str | None) -> Format:
    """A .json file may be any JSON, and is text. Compressed, it is a corpus, as C4's and Dolma's files are."""
    ending, is_compressed = _endings(path)
    if ending in (".jsonl", ".ndjson") or (ending == ".json" and is_compressed):
        return "jsonl"
    return format_to_count(path, field)


def is_packed_corpus(path: str) -> bool:
    """Whether the name says that a binary file holds documents."""
    ending, is_compressed = _endings(path)
    return ending in (".jsonl", ".ndjson", ".json", ".txt") if is_compressed else ending == ".parquet"
