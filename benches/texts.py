"""The text that a benchmark times."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

PAGE = 6000
# Libraries differ on text that spells a special token, which is not what is measured.
_SPECIAL = re.compile(r"<[|｜]|</?s>|<extra_id_|<(unk|pad|mask|\w+_\w+)>|\[(CLS|SEP|PAD|UNK|MASK)\]")


def each_document(path: str | Path) -> Iterator[str]:
    """The texts of a JSONL file with a "text" field, or a text file cut into pages. Each `str` is new."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        if Path(path).suffix.lower() == ".jsonl":
            yield from (json.loads(line)["text"] for line in file if line.strip())
        else:
            yield from iter(lambda: file.read(PAGE), "")


def read_documents(path: str | Path, megabytes: float) -> list[str]:
    """Up to so much of `each_document`."""
    documents = []
    room = megabytes * 1e6
    for document in each_document(path):
        documents.append(document)
        # `encode` leaves no UTF-8 copy in the str, which would spare some libraries that work.
        room -= len(document.encode())
        if room <= 0:
            break
    return documents


def spells_special_token(text: str) -> bool:
    return bool(_SPECIAL.search(text))


def parts(items: Any, size: int) -> list[Any]:
    """Slices of that size. A shorter one at the end is left out."""
    return [items[at : at + size] for at in range(0, len(items) - size + 1, size)]


def size(documents: list[str]) -> int:
    return sum(len(document.encode()) for document in documents)


def random_text(first: str, choices: int, length: int, seed: int = 0, word: int = 0) -> str:
    """Characters drawn from the `choices` that start at `first`. With `word`, one in so many is a space."""
    codes = np.random.default_rng(seed).integers(ord(first), ord(first) + choices, length, dtype=np.uint32)
    if word:
        codes[::word] = ord(" ")
    return codes.tobytes().decode("utf-32-le")


def novel_pages(start: int, count: int) -> Iterator[str]:
    """Pages of 50 kB, whose words never repeat."""
    return (random_text("a", 26, 50_000, seed, 9 + seed % 12) for seed in range(start, start + count))
