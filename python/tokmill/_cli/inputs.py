"""Files, folders and standard input, as text."""

import argparse
import codecs
import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, TypeVar

from .._corpus import files as corpus
from .._corpus.charsets import Charset
from .._corpus.files import Advance, Documents, File, printable_name, text_reader, without_repeats
from .._corpus.formats import DEFAULT_FIELD, format_to_count, format_to_train_on, is_packed_corpus
from .._native import TextReader, walk_folder
from .._terminal.progress import Progress
from .output import describe, note, plural

STDIN = "-"
# The bytes at the start of a file that decide whether it is binary.
SNIFFED = 64 << 10
T = TypeVar("T")
Opened = TypeVar("Opened")


def add_field(parser: argparse.ArgumentParser, default: str) -> None:
    meaning = "read every input but Parquet as JSON Lines, with the text under this key or in this column"
    parser.add_argument("--field", metavar="KEY", help=f"{meaning} (default: {default})")


def open_bytes(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == STDIN and sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb")


def label(path: str) -> str:
    return "standard input" if path == STDIN else printable_name(path)


def input_label(args: argparse.Namespace) -> str:
    return "--text" if args.text is not None else label(args.file or STDIN)


def _size_of(path: str) -> int | None:
    return os.path.getsize(path) if path != STDIN and os.path.isfile(path) else None


def literal(args: argparse.Namespace, keeps_bom: bool = False) -> TextReader:
    """The text of --text. Python lets bytes that are not text into an argument, so it is checked as a file is."""
    return text_reader(io.BytesIO(os.fsencode(args.text)), "--text", Charset(args.charset), keeps_bom=keeps_bom)


@contextmanager
def open_input(args: argparse.Namespace, task: str | None = None, *, keeps_bom: bool = False) -> Iterator[TextReader]:
    """The input of `add_input`. With a `task` to name, there may be a progress bar, unless results fill the screen."""
    if args.text is not None:
        if args.file is not None:
            raise ValueError("give a file or --text, not both")
        yield literal(args, keeps_bom)
        return
    path = STDIN if args.file is None else args.file
    if path != STDIN and not os.path.lexists(path):
        raise FileNotFoundError(f"{path}: No such file. To give the text itself, put --text before it")
    # Windows would only say that permission is denied.
    if path != STDIN and os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    shown = None if task and not sys.stdout.isatty() else False
    with open_bytes(path) as file, Progress(task or "", _size_of(path), shown=shown) as progress:
        yield text_reader(file, label(path), Charset(args.charset), progress.advance, keeps_bom=keeps_bom)


def _is_binary(path: str, charset: Charset) -> bool:
    """As in git, if there is a NUL near its start; but UTF-16 and UTF-32 have them too."""
    with open(path, "rb", buffering=0) as file:
        head = file.read(SNIFFED)
    return b"\0" in head and not (charset.has_nuls or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)))


def _without_bookkeeping(paths: list[str], folder: str) -> list[str]:
    """Leaves out what Spark and its like keep beside their data, as `shard` does."""
    from .._shard.listing import BOOKKEEPING, TELLING

    kept = []
    told = set()
    for path in paths:
        names = filter(BOOKKEEPING.fullmatch, path.removeprefix(folder).split(os.sep))
        name = next(names, None)
        if name is None:
            kept.append(path)
        elif name in TELLING and name not in told:
            told.add(name)
            note(f"warning: left out {name} in {label(folder)}, {TELLING[name]}")
    return kept


class Files(corpus.Files):
    """The files that some paths name. One that cannot be read is reported, and does not stop the others.

    For training, and with a `field`, a folder is a corpus. Otherwise it is a project, in which archives are binary.
    """

    def __init__(
        self,
        paths: list[str],
        everything: bool,
        charset: str | None,
        *,
        field: str | None = None,
        trains: bool = False,
        rereads: bool = False,
    ) -> None:
        super().__init__([], DEFAULT_FIELD if field is None else field, Charset(charset))
        self.failures = 0
        self.binaries = 0
        self._copies: dict[str, IO[bytes]] | None = {} if rereads else None
        format_of = format_to_train_on if trains else format_to_count
        for path in paths or [STDIN]:
            if path != STDIN and os.path.isdir(path):
                found = self._walk(path, everything, is_corpus=trains or field is not None)
                self.files += [File(member, format_of(member, field), is_named=False) for member in found]
            else:
                self.files.append(File(path, format_of(path, field), is_named=True))
        if len(paths) > 1:
            self.files = without_repeats(self.files)

    def _walk(self, folder: str, everything: bool, is_corpus: bool) -> Iterator[str]:
        found, failures = walk_folder(folder, everything)
        if is_corpus and not everything:
            found = _without_bookkeeping(found, folder)
        for path in found:
            try:
                is_readable = (is_corpus and is_packed_corpus(path)) or not _is_binary(path, self.charset)
            except OSError as error:
                failures.append(describe(error))
                continue
            if not is_readable:
                self.binaries += 1
            elif os.path.basename(path) == STDIN:
                yield path
            else:
                yield path.removeprefix(os.curdir + os.sep)
        for failure in failures:
            self.fail(failure)

    def fail(self, message: str) -> None:
        self.failures += 1
        note(message)

    def name_of(self, path: str) -> str:
        return label(path)

    def size_of(self, path: str) -> int | None:
        return _size_of(path)

    def open_bytes(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A pipe can be read only once, so to reread one we keep a copy in a file with no name."""
        if self._copies is None or _size_of(path) is not None:
            return open_bytes(path)
        if path not in self._copies:
            import shutil
            import tempfile

            with open_bytes(path) as pipe:
                self._copies[path] = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(pipe, self._copies[path])
        self._copies[path].seek(0)
        return nullcontext(self._copies[path])

    def map(self, work: Callable[[str, TextReader], T], progress: Progress) -> list[T]:
        """The result of `work` on each path and its text."""
        return self._map(self.open_text, work, progress)

    def map_documents(self, work: Callable[[str, Documents], T], progress: Progress) -> list[T]:
        return self._map(self.open_documents, work, progress)

    def _map(
        self,
        opener: Callable[[File, Advance], AbstractContextManager[Opened]],
        work: Callable[[str, Opened], T],
        progress: Progress,
    ) -> list[T]:
        results = []
        for file in self.files:
            try:
                with opener(file, progress.advance) as opened:
                    results.append(work(file.path, opened))
            except (OSError, ValueError) as error:
                # With no name, it is about the output, which would fail for the next file too.
                if isinstance(error, OSError) and error.filename is None:
                    raise
                self.fail(_naming(file.path, describe(error)))
        return results


def _naming(path: str, message: str) -> str:
    starts = [name + follower for name in (path, label(path)) for follower in (":", ", ", " is ", " has ", " cannot ")]
    return message if message.startswith(tuple(starts)) else f"{label(path)}: {message}"


def report_binaries(count: int) -> None:
    if count:
        note(f"skipped {plural(count, 'binary file')}")
