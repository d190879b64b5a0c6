"""The text that a benchmark times."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PAGE = 6000


def read_documents(path: str | Path, megabytes: float) -> list[str]:
    """Up to so much of a JSONL file with a "text" field, or of a text file cut into pages. Each `str` is new."""
    documents, room = [], megabytes * 1e6
    with open(path, encoding="utf-8-sig", newline="") as file:
        is_jsonl = Path(path).suffix.lower() == ".jsonl"
        rows = (json.loads(line)["text"] for line in file if line.strip())
        for document in rows if is_jsonl else iter(lambda: file.read(PAGE), ""):
            documents.append(document)
            # `encode` leaves no UTF-8 copy in the str, which would spare some libraries that work.
            if (room := room - len(document.encode())) <= 0:
                break
    return documents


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
