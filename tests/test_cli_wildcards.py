"""On Windows the command expands wildcards, because no shell does it there."""

import argparse
import os
import shlex
import subprocess

import pytest

from command_line import COMMAND, run
from corpora import write
from tokmill._cli import options, wildcards


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wildcards, "SHELL_EXPANDS", False)
    for name in ("b.txt", "a.txt", ".hidden.txt", "c.md", "-", "[id]/d.txt", "i/e.txt", "i/docs/f.txt"):
        write(tmp_path / name, "one two")


def parse(add, *arguments):
    parser = argparse.ArgumentParser(exit_on_error=False)
    add(parser)
    return parser.parse_intermixed_args(arguments)


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ("", ""),
        ("c.md *.txt - gone.txt", "c.md a.txt b.txt - gone.txt"),
        ("*.md --all ?.txt", "c.md a.txt b.txt"),
        (".*", ".hidden.txt"),
        ("?", "./- i"),
        ("[id]/*.txt [ab].txt", "[id]/d.txt [ab].txt"),
        ("**/*.txt", "[id]/d.txt a.txt b.txt i/docs/f.txt i/e.txt"),
        ("**/docs", "i/docs"),
        ("i/**", "i/docs/f.txt i/e.txt"),
        ("i/**/*", "i/docs/f.txt i/e.txt"),
    ],
)
def test_each_pattern_gives_its_matches_in_order_of_name(arguments, paths):
    found = parse(options.add_paths, *arguments.split()).paths
    assert [path.replace(os.sep, "/") for path in found] == paths.split()


def test_a_pattern_must_match():
    with pytest.raises(argparse.ArgumentError, match=r"no file matches \*\.csv"):
        parse(options.add_paths, "*.txt", "*.csv")


def test_a_command_that_reads_one_file_takes_a_pattern_with_one_match():
    assert parse(options.add_input, "*.md").file == "c.md"
    assert parse(options.add_input).file is None
    with pytest.raises(argparse.ArgumentError, match=r"\*\.txt matches 2 files, and this command reads one"):
        parse(options.add_input, "*.txt")


def test_what_a_shell_has_left_alone_is_a_name(monkeypatch):
    monkeypatch.setattr(wildcards, "SHELL_EXPANDS", True)
    assert parse(options.add_paths, "*.txt").paths == ["*.txt"]


def test_text_is_never_a_pattern():
    assert run("encode", "-t", "gpt2", "--text", "*").out == "9\n"


def test_the_same_line_works_in_the_shell_of_every_system():
    command = subprocess.list2cmdline(COMMAND) if os.name == "nt" else shlex.join(COMMAND)
    assert subprocess.check_output(f"{command} count -t gpt2 *.txt", shell=True) == b"2 a.txt\n2 b.txt\n4 total\n"
