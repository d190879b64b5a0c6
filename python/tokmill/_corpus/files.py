"""Some files, and the documents in each."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple

from .._native import TextReader
from .charsets import Charset
from .formats import Format

# Is told how many more of a file's bytes have been read.
Advance = Callable[[int], object]


class File(NamedTuple):
    path: str
    format: Format
    # An argument is this very file, and not a folder or a glob that holds it.
    is_named: bool


class Documents(NamedTuple):
    """An open file, for the native reader. That of Parquet gives Arrow arrays."""

    name: str
    format: Format
    content: TextReader | Iterator[object]


def printable_name(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def text_reader(
    file: IO[bytes], name: str, charset: Charset, advance: Advance | None = None, *, keeps_bom: bool = False
) -> TextReader:
    def read(size: int) -> bytes:
        try:
            block = file.read(size)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from error
        if advance and not file.isatty():
            advance(len(block))
        return block

    return TextReader(read, name, charset.decoder(name), keeps_bom)


def _columns(path: str, field: str, advance: Advance) -> Iterator[object]:
    from .._shard.inputs import Input, Span
    from .._shard.parquet_input import columns

    whole = Input(path, printable_name(path), "parquet", os.path.getsize(path), modified_us=0, sample_sha256="")
    done = 0
    for source in columns(Span(0, whole), field):
        advance(source.stop - done)
        done = source.stop
        yield source.content


class Files:
    def __init__(self, files: list[File], field: str, charset: Charset) -> None:
        self.files = files
        self.field = field
        self.charset = charset

    def name_of(self, path: str) -> str:
        return printable_name(path)

    def open_bytes(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return open(path, "rb")

    def size_of(self, path: str) -> int | None:
        """None for a pipe, and for a file that is missing."""
        return os.path.getsize(path) if os.path.isfile(path) else None

    def size(self) -> int | None:
        sizes = [self.size_of(file.path) for file in self.files]
        return None if None in sizes else sum(filter(None, sizes))

    @contextmanager
    def open_text(self, file: File, advance: Advance) -> Iterator[TextReader]:
        with self.open_bytes(file.path) as opened:
            yield text_reader(opened, self.name_of(file.path), self.charset, advance)

    @contextmanager
    def open_documents(self, file: File, advance: Advance) -> Iterator[Documents]:
        name = self.name_of(file.path)
        if file.format == "parquet":
            yield Documents(name, file.format, _columns(file.path, self.field, advance))
        else:
            with self.open_text(file, advance) as text:
                yield Documents(name, file.format, text)


def without_repeats(files: list[File], stacklevel: int = 1) -> list[File]:
    """Leaves out, with a warning, what folders and globs reach a second time: they may overlap by accident.

    A file that is itself named twice is kept, with a warning, because that may be meant to give it weight.
    """
    first_of: dict[object, File] = {}
    kept = []
    left_out = []
    repeated = []
    for file, identity in zip(files, _identities(files), strict=True):
        if identity not in first_of:
            first_of[identity] = file
            kept.append(file)
        elif file.is_named and first_of[identity].is_named:
            repeated.append(file.path)
            kept.append(file)
        else:
            left_out.append(file.path)
    if left_out:
        warnings.warn(f"{_some(left_out)} reached a second time, and read only once", stacklevel=stacklevel + 1)
    if repeated:
        warnings.warn(f"{_some(repeated)} named a second time, and read again", stacklevel=stacklevel + 1)
    return kept


def _identities(files: list[File]) -> list[object]:
    """Equal for names of one file. Hard links are two files, as they are to git.

    A real path is slow to find, so it is used only where two names share an inode.
    """
    inodes = [_inode(file.path) for file in files]
    names = Counter(inodes)
    return [
        os.path.realpath(file.path) if names[inode] > 1 else inode for file, inode in zip(files, inodes, strict=True)
    ]


def _inode(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        # It equals no other file, and is reported when it is opened.
        return object()
    return status.st_dev, status.st_ino


def _some(paths: list[str]) -> str:
    first = printable_name(paths[0])
    return f"{first} is" if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more are"
