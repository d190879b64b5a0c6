"""Which format a name asks for, and the writing of its files."""

import os

from .._native import Encoding, Format
from .._storage import Path, path_of
from .._storage.write import write_files


def _file_of(path: str) -> str:
    is_folder = os.path.isdir(path) or path.endswith(("/", os.sep))
    return os.path.join(path, "tokenizer.json") if is_folder else path


def format_of(path: Path) -> Format:
    return Format.for_name(_file_of(os.fspath(path)))


def paths_of(path: str) -> list[str]:
    """The files that a save writes. The name that was given is kept as it is spelled."""
    if not format_of(path).has_vocab_json:
        return [_file_of(path)]
    # The two names are equally long.
    start = path[: -len("merges.txt")]
    return [path if path.lower().endswith(name) else start + name for name in ("merges.txt", "vocab.json")]


def save(encoding: Encoding, path: Path) -> None:
    path = path_of("path", path)
    paths = paths_of(path)
    contents = encoding._files(format_of(path), path)
    os.makedirs(os.path.dirname(paths[0]) or ".", exist_ok=True)
    write_files(dict(zip(paths, contents, strict=True)))
