"""No command or save loses a file."""

import argparse
import errno
import json
import os
import shutil
import stat
import sys
from importlib import import_module
from pathlib import Path

import pytest

import tokmill


def command(name, *arguments):
    """Runs in this process, so a mistake arrives as its exception."""
    module = import_module(f"tokmill._cli.{name}")
    parser = argparse.ArgumentParser()
    module.add_arguments(parser)
    module.run(parser.parse_args(arguments))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def tiny(word="lower"):
    return tokmill.train([word] * 3, vocab_size=259, pattern="gpt2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny().save("model/")
    tiny().save("pair/merges.txt")
    Path("model/tokenizer_config.json").write_text("{}")
    Path("notes.txt").write_text("my notes")
    Path("essay.html").write_text("<p>my essay")
    Path("data.json").write_text('{"model": {"layers": 12}}')
    Path("weights.model").write_bytes(b"\x80\x04weights")
    os.link("model/tokenizer.json", "hard.json")
    if os.name == "posix":
        os.symlink("model/tokenizer.json", "soft.json")
        os.symlink("notes.txt", "disguised.html")


def through_a_link(line, message):
    return pytest.param(line, message, marks=pytest.mark.posix)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert model model", "would replace the input model.tokenizer.json"),
        through_a_link("convert model/tokenizer.json soft.json", "would replace the input"),
        through_a_link("convert soft.json model/", "would replace the input"),
        ("convert model hard.json", "would replace the input"),
        ("convert model model/tokenizer_config.json", "would replace the input"),
        ("convert pair/merges.txt pair/vocab.json", "would replace the input"),
        ("convert model data.json", "data.json is already there, and is not a tokenizer"),
        ("convert model weights.model", "weights.model is already there"),
        ("show -t model essay.html --html ./essay.html", "would replace the input essay.html"),
        through_a_link("show -t gpt2 -t model --text a --html soft.json", "would replace the input"),
        ("show -t model --text a --html notes.txt", "notes.txt is already there, and is not an HTML page"),
        through_a_link("show -t model --text a --html disguised.html", "is not an HTML page"),
    ],
)
def test_a_command_replaces_neither_an_input_nor_a_file_of_another_kind(line, message):
    before = contents()
    with pytest.raises(ValueError, match=message):
        command(*line.split())
    assert contents() == before


def test_a_command_does_not_replace_the_file_on_its_standard_input(monkeypatch):
    with open("essay.html") as essay:
        monkeypatch.setattr(sys, "stdin", essay)
        with pytest.raises(ValueError, match="would replace standard input"):
            command("show", "-t", "model", "--html", "essay.html")


def test_a_command_replaces_its_own_earlier_output():
    tiny("newer").save("next/")
    for source in ("model", "next"):
        command("convert", source, "mine.json")
        command("show", "-t", source, "--text", "a", "--html", "page")
    assert Path("mine.json").read_bytes() == Path("next/tokenizer.json").read_bytes()
    assert "<b>next</b>" in Path("page").read_text("utf-8")


@pytest.mark.parametrize(
    "page",
    # Of a name that is too long, Windows says only that there is no such file.
    ["nowhere/page.html", "notes.txt/page.html", "model", pytest.param("x" * 300, marks=pytest.mark.posix)],
)
def test_an_output_that_cannot_be_written_is_found_before_the_input_is_read(page):
    with pytest.raises(OSError) as caught:
        command("show", "-t", "model", "missing.txt", "--html", page)
    assert caught.value.filename == page


@pytest.mark.posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_save_keeps_modes_and_links(mode):
    shutil.move("pair/vocab.json", "elsewhere.json")
    os.symlink("../elsewhere.json", "pair/vocab.json")
    names = ["pair/merges.txt", "elsewhere.json"]
    for name in names:
        os.chmod(name, mode)
    tiny("aaaaaaaa").save("pair/merges.txt")
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in names] == [mode, mode]
    assert os.path.islink("pair/vocab.json")
    assert "aaaa" in json.loads(Path("elsewhere.json").read_bytes())


def test_a_new_file_has_the_mode_that_any_new_file_would():
    assert os.stat("pair/merges.txt").st_mode == os.stat("notes.txt").st_mode


@pytest.mark.parametrize("target", ["pair", "new"])
@pytest.mark.parametrize("failure", [OSError(errno.EPERM, "Operation not permitted"), KeyboardInterrupt()])
def test_when_the_second_file_cannot_be_replaced_the_first_is_put_back(target, failure, monkeypatch):
    replace = os.replace

    def fail_on_the_second(source, destination):
        if destination.endswith("vocab.json") and source != destination:
            raise failure
        replace(source, destination)

    before = contents()
    monkeypatch.setattr(os, "replace", fail_on_the_second)
    with pytest.raises(type(failure)):
        tiny("newer").save(f"{target}/merges.txt")
    assert contents() == before


@pytest.mark.posix
def test_when_the_second_file_cannot_be_written_the_first_is_not_touched():
    os.remove("pair/vocab.json")
    os.symlink("nowhere/vocab.json", "pair/vocab.json")
    before = contents()
    with pytest.raises(FileNotFoundError, match=r"pair/vocab\.json"):
        tiny("newer").save("pair/merges.txt")
    assert contents() == before
