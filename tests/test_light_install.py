"""`pip install --no-deps`: all works that needs neither NumPy nor Rich, and the rest names what it lacks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokmill
from corpora import jsonl, write, write_parquet
from fixtures import DATA

LIBRARY = """
import pickle, sys
from importlib.util import find_spec
import tokmill

assert not find_spec("numpy") and not find_spec("rich")
enc = pickle.loads(pickle.dumps(tokmill.get_encoding("gpt2")))
text, ids = "hello world", [31373, 995]
assert enc.encode(text) == enc.encode_ordinary(text) == enc.encode_with_offsets(text)[0] == ids
assert enc.encode_batch([text]) == [ids] and enc.count_batch([text]) == [enc.count(text)] == [2]
assert enc.decode(ids) == enc.decode(iter(ids)) == enc.decode_batch([ids])[0] == enc.decode_with_offsets(ids)[0] == text
assert enc.truncate(text, 1) == enc.chunk(text, 1)[0].text == enc.stream_decoder().push(ids[0]) == "hello"
assert tokmill.pack(["a", "b"], enc, 1).kept == ["a"]
assert "hello" in str(enc.show(text))
assert tokmill.from_file(sys.argv[1]).encode("hello") == [7592]
assert tokmill.chat.count(messages=[{"role": "user", "content": "hi"}], model="gpt-4o").total == 8
assert tokmill.shard("corpus.jsonl", out="from-python", encoding=enc)["tokens"] == 3
tokmill.install()
assert __import__("tiktoken").get_encoding("gpt2") is tokmill.get_encoding("gpt2")

# On a terminal, a progress bar would appear by itself.
sys.stderr.isatty = lambda: True
assert tokmill.train(["abab abab"], vocab_size=258).pieces("ababab") == ["abab", "ab"]
"""
REFUSALS = """
import tokmill

enc = tokmill.get_encoding("gpt2")
for call in [
    lambda: enc.encode_to_numpy("a"),
    lambda: enc.encode_batch_flat(["a"]),
    lambda: enc.encode_padded(["a"], pad_id=0),
    lambda: tokmill.train(["a"], vocab_size=256, progress=True),
]:
    try:
        call()
    except ImportError as error:
        print(error)
"""
WITH_PYARROW = """
import sys
sys.modules["numpy"] = None
import pyarrow, tokmill

enc = tokmill.get_encoding("gpt2")
print(tokmill.shard("corpus.parquet", out="shards", encoding=enc)["tokens"])
for call in [
    lambda: enc.count_arrow(pyarrow.array(["a"])),
    lambda: tokmill.shard("corpus.parquet", out="tables", encoding=enc, format="parquet"),
]:
    try:
        call()
    except ImportError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a Python that has the standard library and tokmill, and nothing else."""
    folder = tmp_path_factory.mktemp("light")
    shutil.copytree(Path(tokmill.__file__).parent, folder / "packages/tokmill")
    write(folder / "corpus.jsonl", jsonl(["hello world"]))
    write(folder / "text.txt", "hello world")
    write(folder / "request.json", json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "hi"}]}))
    settings = os.environ | {"PYTHONPATH": str(folder / "packages")}

    def run(*arguments, status=0):
        command = [sys.executable, "-S", *arguments]
        done = subprocess.run(command, cwd=folder, env=settings, input="", capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done

    return run


def test_the_library_works(python):
    assert python("-c", LIBRARY, DATA / "bert").stderr == ""


def test_a_call_that_needs_numpy_or_rich_says_so(python):
    done = python("-c", REFUSALS)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "encode_to_numpy needs NumPy: pip install numpy",
        "encode_batch_flat needs NumPy: pip install numpy",
        "encode_padded needs NumPy: pip install numpy",
        "a progress bar needs Rich: pip install rich",
    ]


def test_with_pyarrow_parquet_is_read_and_only_results_need_numpy(tmp_path):
    write_parquet(tmp_path / "corpus.parquet", ["hello world"])
    printed = subprocess.check_output([sys.executable, "-c", WITH_PYARROW], cwd=tmp_path, encoding="utf-8")
    assert printed.splitlines() == ["3", *["Arrow results and Parquet shards need NumPy: pip install numpy"] * 2]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("count -t gpt2 text.txt", "2 text.txt"),
        ("encode -t gpt2 text.txt", "31373 995"),
        ("decode -t gpt2 --text 31373", "hello"),
        ("show -t gpt2 text.txt", "hello│·world│"),
        ("show -t gpt2 text.txt --ids --html -", "31373"),
        ("compare -t gpt2 text.txt --json", '"tokens": 2'),
        ("chat request.json --json", '"total": 8'),
        ("list --json", "o200k_base"),
    ],
)
def test_the_commands_work(command, expected, python):
    assert expected in python("-m", "tokmill", *command.split()).stdout


def test_no_command_imports_them_before_it_runs(python):
    python("-c", "from tokmill._cli import COMMANDS\nfor name in COMMANDS: __import__('tokmill._cli.' + name)")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("list", "a table needs Rich: pip install rich, or give --json"),
        ("compare -t gpt2 text.txt", "a table needs Rich: pip install rich, or give --json"),
        ("show -t gpt2 text.txt --ids", "--ids needs Rich: pip install rich"),
        ("show -t gpt2 text.txt --steps", "--steps needs Rich: pip install rich"),
    ],
)
def test_a_command_that_needs_rich_says_so(command, message, python):
    done = python("-m", "tokmill", *command.split(), status=2)
    assert (done.stdout, done.stderr) == ("", f"tokmill: {message}\n")
