"""Which format a name asks for, and the writing of its files."""

import os
from typing import Literal

from .. import _native
from .._storage import Path
from .._storage.write import write_files

Format = Literal["json", "merges", "ranks", "sentencepiece", "wordpiece"]

# The first ending that fits decides.
ENDINGS: dict[str, Format] = {
    "merges.txt": "merges",
    "vocab.json": "merges",
    "vocab.txt": "wordpiece",
    ".json": "json",
    ".tiktoken": "ranks",
    ".model": "sentencepiece",
}


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(("/", os.sep))


def format_of(path: Path) -> Format:
    path = os.fspath(path)
    if _is_folder(path):
        return "json"
    for ending, kind in ENDINGS.items():
        if path.lower().endswith(ending):
            return kind
    raise ValueError(f"{path} names no format: give a folder, or a name that ends in one of {', '.join(ENDINGS)}")


def paths_of(path: str) -> list[str]:
    """The files that a save writes. The name that was given is kept as it is spelled."""
    if format_of(path) != "merges":
        return [os.path.join(path, "tokenizer.json") if _is_folder(path) else path]
    # The two names are equally long.
    start = path[: -len("merges.txt")]
    return [path if path.lower().endswith(name) else start + name for name in ("merges.txt", "vocab.json")]


def save(encoding: _native.Encoding, path: Path) -> None:
    path = os.fspath(path)
    paths = paths_of(path)
    contents = encoding._files(format_of(path), path)
    os.makedirs(os.path.dirname(paths[0]) or ".", exist_ok=True)
    write_files(dict(zip(paths, contents, strict=True)))
