"""Runs `tokmill` as a user does: in a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from families import FILES
from fixtures import DATA

COMMAND = [sys.executable, "-m", "tokmill"]


class Result(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)


def name_of(family):
    """What -t takes for one of `families.FILES`."""
    return "o200k_base" if family == "o200k" else str(DATA / FILES[family])


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "FORCE_COLOR")}
    return inherited | {"TERM": "xterm-256color", "COLUMNS": "120"} | settings


def run(*arguments, stdin=b"", status=0, cwd=None, **settings):
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, env=environment(**settings))
    result = Result(done.returncode, done.stdout, done.stderr.decode())
    assert "Traceback" not in result.err and result.status == status, result.err
    return result


def refusal(*arguments, **options):
    """The message for a mistake, which must leave standard output empty."""
    result = run(*arguments, status=2, **options)
    assert result.data == b""
    return result.err


def start(*arguments, env=None, **streams):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=env or environment(), **streams)


def read_screen(screen):
    shown = b""
    # Linux reports the end of a terminal as an error.
    with suppress(OSError):
        while block := os.read(screen, 1 << 16):
            shown += block
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def on_terminal(*arguments, **settings):
    """What a command writes when its standard output is a terminal."""
    screen, terminal = os.openpty()
    with start(*arguments, stdout=terminal, env=environment(**settings)) as process:
        os.close(terminal)
        shown = read_screen(screen)
    assert process.returncode == 0
    return shown
