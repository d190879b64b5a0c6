"""Run a program, with tokmill standing in for tiktoken and speeding up transformers' tokenizers in every Python process
that it starts. The exit status is the program's."""

import argparse
import os
import signal
import sys

from .output import note

# Its `sitecustomize` does the work.
STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "_run")
# As a shell gives them.
CANNOT_RUN, NOT_FOUND = 126, 127


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tokmill run [--] COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as: python serve.py")


def _environment() -> dict[str, str]:
    # An empty entry would stand for the current folder.
    inherited = os.environ.get("PYTHONPATH")
    return {**os.environ, "PYTHONPATH": STARTUP_FOLDER + os.pathsep + inherited if inherited else STARTUP_FOLDER}


def _become(command: list[str]) -> int:
    """The program takes over this process, and so gets its signals and gives its exit status."""
    # Python ignores these, and the program would inherit that.
    for name in ("SIGPIPE", "SIGXFSZ"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    if sys.__stdout__:
        sys.__stdout__.flush()
    os.execvpe(command[0], command, _environment())


def _wait_for(command: list[str]) -> int:
    """Windows cannot replace a process. Its console sends Ctrl-C to the program too, which decides whether to end."""
    import shutil
    import subprocess

    for name in ("SIGINT", "SIGBREAK"):
        signal.signal(getattr(signal, name), lambda *_: None)
    # Windows itself would look beside this Python before it looks on PATH.
    program = shutil.which(command[0]) or command[0]
    status = subprocess.call([program, *command[1:]], env=_environment())
    # Python exits only with a signed status.
    return status - (1 << 32) if status >= 1 << 31 else status


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise ValueError("name the program to run, as in: tokmill run -- python serve.py")
    try:
        return _wait_for(command) if os.name == "nt" else _become(command)
    except OSError as error:
        hint = f". For a script, write: tokmill run -- python {command[0]}" if command[0].endswith(".py") else ""
        note(f"cannot run {command[0]}: {error.strerror}{hint}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN
