"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is chosen."""

import argparse
import errno
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn, TextIO

from .._native import VERSION
from .output import FAILED, describe, note

COMMANDS = {
    "count": "count the tokens of files, folders or standard input",
    "encode": "turn text into token IDs",
    "decode": "turn token IDs into text",
    "show": "show each token in its own colour, or how it came about",
    "compare": "compare tokenizers over files",
    "chunk": "cut files into chunks that fit a number of tokens",
    "truncate": "keep the start or the end of a text that fits",
    "chat": "count and price a chat request that is saved as JSON",
    "train": "learn a vocabulary",
    "convert": "save a tokenizer in another format",
    "shard": "tokenize a corpus into shards for training",
    "run": "run any Python program with tokmill behind tiktoken and transformers",
    "list": "list the built-in encodings and their models",
    "fetch": "fill a folder with vocabularies, for a machine with no network",
}
# These have files to tidy after Ctrl-C. The others just end, even in the middle of waiting for input.
WRITERS = ("train", "shard", "convert", "fetch")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(message)
        self.exit(FAILED, f"See '{self.prog} --help'.\n")


def _refuse_command(arguments: Sequence[str]) -> NoReturn:
    """Also answers --help and --version."""
    from .options import suggestion

    parser = Parser(
        "tokmill",
        usage="tokmill COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()),
        epilog="'tokmill COMMAND --help' describes a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tokmill {VERSION}")
    if not arguments:
        parser.exit(FAILED, parser.format_help())
    parser.parse_known_args(arguments[:1])
    if arguments[0].startswith("-"):
        parser.error("the command comes first, as in: tokmill count -t gpt2 FILE")
    parser.error(f"{arguments[0]!r} is not a command{suggestion(arguments[0], COMMANDS)}")


def _run(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        _refuse_command(arguments)
    name = arguments[0]
    command = import_module(f".{name}", __name__)
    parser = Parser(f"tokmill {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    # The parser that lets options stand between files loses a "--", and cannot leave a program its own options.
    keeps_order = "--" in arguments or name == "run"
    args = (parser.parse_args if keeps_order else parser.parse_intermixed_args)(arguments[1:])
    if name not in WRITERS and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command.run(args) or 0


def _reopened(stream: TextIO | None, buffering: int) -> TextIO:
    """Text must leave as it came, whatever the locale. With no buffer, a write that falls short would go unnoticed."""
    descriptor = os.open(os.devnull, os.O_WRONLY) if stream is None else stream.fileno()
    return open(descriptor, "w", buffering, encoding="utf-8", errors="backslashreplace", newline="\n", closefd=False)


def _prepare_streams() -> None:
    sys.stdout = _reopened(sys.stdout, buffering=-1)
    sys.stderr = _reopened(sys.stderr, buffering=1)
    # A parent may leave a pipe non-blocking, and a pause in the input would then look like its end.
    for stream in (sys.stdin, sys.stdout):
        if stream is not None and os.name == "posix":
            os.set_blocking(stream.fileno(), True)


def _run_and_flush() -> int:
    _prepare_streams()
    try:
        status = _run(sys.argv[1:])
    except SystemExit as stop:
        # A library or a plugin may exit with 1, which here means over --max.
        status = FAILED if stop.code else 0
        if isinstance(stop.code, str):
            note(stop.code)
    sys.stdout.flush()
    return status


def _flush_or_discard(stream: TextIO | None) -> None:
    """Python flushes both streams as it exits, and changes the status if that fails."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _is_closed_pipe(error: Exception) -> bool:
    # Windows reports a write to one as an invalid argument.
    if os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def main() -> int:
    warnings.showwarning = lambda message, *_: note(f"warning: {message}")
    try:
        status = _run_and_flush()
    except KeyboardInterrupt:
        status = 130
    except (OSError, ValueError, KeyError, OverflowError, ImportError) as error:
        if _is_closed_pipe(error):
            status = 141
        else:
            note(describe(error))
            status = FAILED
    except BaseException:
        import traceback

        # Left to Python, this would exit with 1.
        note(f"unexpected error\n{traceback.format_exc().rstrip()}")
        status = FAILED
    _flush_or_discard(sys.stdout)
    _flush_or_discard(sys.stderr)
    return status
