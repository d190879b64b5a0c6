"""The check that a command makes of each file that it will write, before it starts its work."""

import os
import stat
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress

from .._loaders.folder import TOKENIZER_FILES, Folder
from .._native import Format, Spec
from .._save import format_of, paths_of
from .._storage.write import check_writable, status_of
from ..core import Encoding

# Any file may end in .json or .model, but these names say what a file is, even when it is damaged.
_TOKENIZER_ENDINGS = (*TOKENIZER_FILES, "vocab.json", ".tiktoken")


def check_tokenizer_output(out: str, inputs: Iterable[str] = (), encodings: Iterable[Encoding | None] = ()) -> None:
    """Raises unless `Encoding.save(out)` can write its files, and would replace only older ones of their kind.

    `inputs` are the files that the command reads, with "-" for standard input, and `encodings` those that it loaded.
    """
    kind = format_of(out)
    read = _files_read(inputs, encodings)
    for path in paths_of(out):
        _check_replaceable(path, read, "a tokenizer of that format", lambda old: _is_tokenizer_file(old, kind))
        check_writable(path, makes_folders=True)


def check_page_output(out: str, inputs: Iterable[str], encodings: Iterable[Encoding]) -> None:
    """The same for one HTML page."""
    _check_replaceable(out, _files_read(inputs, encodings), "an HTML page", _is_page)
    check_writable(out, makes_folders=False)


def _files_read(inputs: Iterable[str], encodings: Iterable[Encoding | None]) -> list[str]:
    return [*inputs, *(source for encoding in encodings if encoding for source in encoding._sources)]


def _check_replaceable(path: str, inputs: list[str], kind: str, is_of_kind: Callable[[str], bool]) -> None:
    old = status_of(path)
    if old is None or not stat.S_ISREG(old.st_mode):
        return
    for name in inputs:
        if _is_same_file(old, name):
            what = "standard input" if name == "-" else f"the input {name}"
            raise ValueError(f"writing {path} would replace {what}: give another name for the output")
    if old.st_size and not is_of_kind(os.path.realpath(path)):
        raise ValueError(f"{path} is already there, and is not {kind}: remove it, or give another name for the output")


def _is_same_file(status: os.stat_result, name: str) -> bool:
    # An input that is missing is reported by the code that reads it.
    with suppress(OSError):
        if name != "-":
            return os.path.samestat(status, os.stat(name))
        if sys.stdin is not None:
            return os.path.samestat(status, os.fstat(sys.stdin.fileno()))
    return False


def _is_page(path: str) -> bool:
    if path.lower().endswith((".html", ".htm")):
        return True
    with open(path, "rb") as file:
        return file.read(100).lower().startswith(b"<!doctype html")


def _is_tokenizer_file(path: str, kind: Format) -> bool:
    if path.lower().endswith(_TOKENIZER_ENDINGS):
        return True
    try:
        data = Folder("").read(path)
        if Format.of_content(path, data) != kind:
            return False
        # The start of a file does not tell a tokenizer from other JSON.
        with warnings.catch_warnings(action="ignore"):
            Spec.open(path, data)
    except ValueError:
        return False
    return True
