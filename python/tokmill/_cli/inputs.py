"""Files, folders and standard input, as text."""

import argparse
import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, TypeVar

from .._native import TextReader, walk_folder
from .._terminal.progress import Progress
from .output import describe, note, plural

STDIN = "-"
# The bytes at the start of a file that decide whether it is binary.
SNIFFED = 64 << 10
T = TypeVar("T")


def open_bytes(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == STDIN and sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb")


def label(path: str) -> str:
    return "standard input" if path == STDIN else path.encode(errors="backslashreplace").decode()


def input_label(args: argparse.Namespace) -> str:
    return "--text" if args.text is not None else label(args.file or STDIN)


def total_size(paths: Iterable[str]) -> int | None:
    sizes = [os.path.getsize(path) if path != STDIN and os.path.isfile(path) else -1 for path in paths]
    return None if -1 in sizes else sum(sizes)


def reader(
    file: IO[bytes], path: str, charset: str | None, progress: Progress | None = None, *, keeps_bom: bool = False
) -> TextReader:
    def read(size: int) -> bytes:
        try:
            block = file.read(size)
        except OSError as error:
            raise OSError(error.errno, error.strerror, label(path)) from error
        if progress and not file.isatty():
            progress.advance(len(block))
        return block

    return TextReader(read, label(path), charset, keeps_bom)


def literal(args: argparse.Namespace, keeps_bom: bool = False) -> TextReader:
    """The text of --text. Python lets bytes that are not text into an argument, so it is checked as a file is."""
    return TextReader(io.BytesIO(os.fsencode(args.text)).read, "--text", args.charset, keeps_bom)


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
    shown = None if task and not sys.stdout.isatty() else False
    with open_bytes(path) as file, Progress(task or "", total_size([path]), shown=shown) as progress:
        yield reader(file, path, args.charset, progress, keeps_bom=keeps_bom)


def _is_binary(path: str, is_utf16: bool) -> bool:
    """As in git, if there is a NUL near its start; but UTF-16 has them too."""
    with open(path, "rb", buffering=0) as file:
        head = file.read(SNIFFED)
    return b"\0" in head and not (is_utf16 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)))


class Files:
    """The files that some paths name. One that cannot be read is reported, and does not stop the others."""

    def __init__(self, paths: list[str], everything: bool, charset: str | None, *, rereads: bool = False) -> None:
        # An unknown charset is one mistake, and not one for each file.
        self.is_utf16 = TextReader(bytes, "", charset).charset.startswith("UTF-16")
        self.charset, self.failures, self.binaries = charset, 0, 0
        self.copies: dict[str, IO[bytes]] | None = {} if rereads else None
        self.paths: list[str] = []
        for path in paths or [STDIN]:
            self.paths += self._walk(path, everything) if path != STDIN and os.path.isdir(path) else [path]

    def _walk(self, folder: str, everything: bool) -> Iterator[str]:
        found, failures = walk_folder(folder, everything)
        for path in found:
            try:
                if _is_binary(path, self.is_utf16):
                    self.binaries += 1
                else:
                    yield path.removeprefix(os.curdir + os.sep) if os.path.basename(path) != STDIN else path
            except OSError as error:
                failures.append(describe(error))
        for failure in failures:
            self.fail(failure)

    def size(self) -> int | None:
        return total_size(self.paths)

    def fail(self, message: str) -> None:
        self.failures += 1
        note(message)

    def _open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A pipe can be read only once, so to reread one we keep a copy in a file with no name."""
        if self.copies is None or total_size([path]) is not None:
            return open_bytes(path)
        if path not in self.copies:
            import shutil
            import tempfile

            with open_bytes(path) as pipe:
                self.copies[path] = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(pipe, self.copies[path])
        self.copies[path].seek(0)
        return nullcontext(self.copies[path])

    def map(self, work: Callable[[str, TextReader], T], progress: Progress) -> list[T]:
        results = []
        for path in self.paths:
            try:
                with self._open(path) as file:
                    results.append(work(path, reader(file, path, self.charset, progress)))
            except (OSError, ValueError) as error:
                # With no name, it is about the output, which would fail for the next file too.
                if isinstance(error, OSError) and error.filename is None:
                    raise
                message = describe(error)
                self.fail(
                    message if message.startswith((f"{path}:", f"{label(path)}:")) else f"{label(path)}: {message}"
                )
        return results


def report_binaries(count: int) -> None:
    if count:
        note(f"skipped {plural(count, 'binary file')}")
