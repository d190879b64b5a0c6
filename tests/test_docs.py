"""Runs the examples of the README and of every page under docs/. test_chat_docs.py has those of chat.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import manual
from command_line import COMMAND, environment
from corpora import EOT, jsonl, read_llmc, write
from fixtures import DATA
from manual import PAGES, PYTHON, examples


def pages_with(*languages):
    return [page for page in PAGES if examples(page, *languages)]


@pytest.fixture
def folder(tmp_path):
    """With the files that the examples speak of."""
    write(tmp_path / "corpus/a.jsonl", jsonl(["hello world", "hello"]))
    shutil.copytree(DATA / "bert", tmp_path / "bert")
    return tmp_path


def shell(script, folder, *options):
    commands = f'tokmill() {{ {shlex.join(COMMAND)} "$@"; }}; python() {{ {shlex.quote(sys.executable)} "$@"; }}'
    line = ["sh", *options, "-c", f"exec 2>&1; {commands}; {script}"]
    return subprocess.check_output(line, cwd=folder, env=environment()).decode()


def without_prices(text):
    """They are genai-prices', and change with it. So does the width of their column."""
    return re.sub(" +", " ", re.sub(r"\$[\d.]+", "$", text)) if "$" in text else text


def test_no_example_hides_from_these_tests_under_another_name():
    assert {example.language for page in PAGES for example in examples(page)} <= {*PYTHON, "console", "sh", "text", ""}
    assert all(map(pages_with, [*PYTHON, "console"]))


@pytest.mark.parametrize("page", [page for page in pages_with(*PYTHON) if page != "docs/chat.md"])
def test_the_python_examples_hold(page, folder):
    # It has no model to fetch, and `datasets` must not go looking.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hf")} if page == "docs/corpora.md" else {}
    subprocess.run([sys.executable, manual.__file__, page], cwd=folder, env=os.environ | offline, check=True)


@pytest.mark.posix
@pytest.mark.parametrize("page", pages_with("console"))
def test_the_commands_print_what_the_page_says(page, tmp_path):
    _, *steps = re.split(r"^\$ ", "".join(example.code for example in examples(page, "console")), flags=re.MULTILINE)
    assert steps
    for command, _, expected in (step.partition("\n") for step in steps):
        assert without_prices(shell(command, tmp_path).strip("\n")) == without_prices(expected.strip("\n")), command


@pytest.mark.posix
def test_the_commands_for_corpora_write_their_shards(folder):
    shell("".join(example.code for example in examples("docs/corpora.md", "sh")), folder, "-e")
    assert read_llmc(folder / "shards") == [[EOT, 31373, 995, EOT, 31373]]
    assert np.fromfile(folder / "train.bin", "<u2").tolist() == [31373, 995, EOT, 31373, EOT]


@pytest.mark.posix
def test_the_readmes_first_command_prints_ids(tmp_path):
    [command] = re.findall(r'python -c ".*"', examples("README.md", "sh")[0].code)
    assert shell(command, tmp_path) == "[31373, 995]\n"
