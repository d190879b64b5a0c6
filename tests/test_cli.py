"""What all commands have in common."""

import os
import select
import shlex
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

import tokmill
from command_line import COMMAND, environment, read_screen, refusal, run, start
from families import prose
from tokmill._cli import COMMANDS

BLOCK = b"some words " * 30_000


def test_version():
    assert run("--version").out == f"tokmill {tokmill.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    assert run(command, "--help").out.startswith(f"usage: tokmill {command} ")


def test_help_lists_the_commands():
    text = run("--help").out
    assert all(f"\n  {command} " in text for command in COMMANDS)
    assert refusal() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cuont"], "did you mean 'count'?"),
        (["-t", "gpt2", "count"], "the command comes first"),
        (["count", "--jsno"], "unrecognized arguments: --jsno"),
        (["count", "--max", "-3"], "expected a whole number"),
        (["count", "-t", "cl100k"], "did you mean 'cl100k_base'?"),
        (["count", "-t", "./nowhere.json"], "./nowhere.json: No such file"),
        (["count", "-t", "gpt2", "--charset", "klingon"], "is not a charset"),
        (["count", "--text", "a", "b.txt"], "not both"),
        (["encode", "-t", "gpt2", "--text", "a", "b.txt"], "not both"),
        (["encode", "-t", "gpt2", "."], ".: Is a directory"),
        (["show", "-t", "gpt2", "hello world"], "put --text before it"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(arguments, message):
    assert message in refusal(*arguments)


def test_options_may_stand_between_files_and_a_file_may_start_with_a_dash(tmp_path):
    for name in ("a", "b", "-c"):
        (tmp_path / name).write_text("one two")
    assert run("count", "a", "-t", "gpt2", "b", "--json", cwd=tmp_path).json["total"] == 4
    assert run("count", "-t", "gpt2", "--", "-c", cwd=tmp_path).out == "2 -c\n"


def test_output_and_errors_are_utf8_in_any_locale():
    assert "é" in run("show", "-t", "gpt2", stdin="é", PYTHONIOENCODING="ascii", LC_ALL="C").out
    message = refusal("count", "-t", "gpt2", "語é.txt", PYTHONIOENCODING="cp1252")
    assert message == "tokmill: 語é.txt: No such file or directory\n"


@pytest.mark.parametrize("command", ["encode", "show", "count", "compare"])
def test_a_closed_pipe_ends_quietly(command, tmp_path):
    (tmp_path / "text").write_text(prose()[:50_000], encoding="utf-8")
    reading, writing = os.pipe()
    os.close(reading)
    process = start(command, "-t", "gpt2", tmp_path / "text", stdout=writing, stderr=PIPE)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.posix
def test_output_that_does_not_fit_is_an_error(tmp_path):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with open(tmp_path / "out", "wb") as out:
        settings = environment(PYTHONUNBUFFERED="1", PYTHONDONTWRITEBYTECODE="1")
        process = start(
            "decode", "-t", "gpt2", env=settings, stdin=PIPE, stdout=out, stderr=PIPE, preexec_fn=limit_files
        )
    assert (process.communicate(b"995 " * 200)[1], process.returncode) == (b"tokmill: File too large\n", 2)


@pytest.mark.posix
@pytest.mark.parametrize(
    "line", ["count -t gpt2 missing.txt 2>/dev/full", "count --jsno 2>/dev/full", "--help >/dev/full 2>&-"]
)
def test_an_error_that_cannot_be_reported_still_exits_with_2(line):
    assert subprocess.run(f"{shlex.join(COMMAND)} {line}", shell=True).returncode == 2


@pytest.mark.parametrize("failure", ["raise MemoryError('no room')", "sys.exit('no room')"])
def test_an_unexpected_error_does_not_have_the_status_of_over_max(failure):
    program = f"""
import sys, tokmill._cli
def fail():
    {failure}
tokmill.registry.ENCODING_CONSTRUCTORS = {{"gpt2": fail}}
sys.exit(tokmill._cli.main())"""
    done = subprocess.run([sys.executable, "-c", program, "count", "-tgpt2", "--text=a"], stderr=PIPE, text=True)
    assert done.returncode == 2 and "no room" in done.stderr


@pytest.mark.posix
def test_a_pause_in_a_non_blocking_pipe_is_not_its_end():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    process = start("count", "-t", "gpt2", stdin=reading, stdout=PIPE)
    os.close(reading)
    with open(writing, "wb") as pipe:
        for _ in range(2):
            pipe.write(b" word" * 20_000)
            time.sleep(0.2)
    assert process.communicate()[0] == b"40000\n"


@pytest.mark.posix
def test_ctrl_c_ends_a_command_that_waits_for_input():
    def heed_ctrl_c():
        """A shell's background job ignores it, and so would the command."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("count", "-t", "gpt2", stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=heed_ctrl_c) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(4 * BLOCK)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert process.stdout.read() + process.stderr.read() == b""


@pytest.mark.posix
def test_long_work_shows_progress_only_on_a_terminal():
    screen, terminal = os.openpty()
    piped = start("count", "-t", "gpt2", stdin=PIPE, stdout=PIPE, stderr=PIPE)
    watched = start("count", "-t", "gpt2", stdin=PIPE, stdout=PIPE, stderr=terminal)
    os.close(terminal)
    for _ in range(200):
        if select.select([screen], [], [], 0)[0]:
            break
        for process in (piped, watched):
            process.stdin.write(BLOCK)
        time.sleep(0.2)
    watched.stdin.close()
    assert "Counting" in read_screen(screen)
    with watched:
        assert piped.communicate() == (watched.stdout.read(), b"")


def imported_by(code):
    listing = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    return {module.partition(".")[0] for module in listing.split()}


def test_nothing_slow_is_imported_before_it_is_needed():
    assert not imported_by("import tokmill") & {"numpy", "rich", "argparse", "click"}
    count = "import sys; from tokmill._cli import main; sys.argv[1:] = 'count', '-tgpt2', '--text=a'; assert not main()"
    assert not imported_by(count) & {"numpy", "rich", "json"}
