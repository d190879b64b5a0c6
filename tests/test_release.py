"""The package as it is released, with OpenAI's vocabularies inside: installed, and frozen by PyInstaller."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokmill
from corpora import write
from fixtures import DATA
from manual import ROOT

# scripts/bundle-vocabularies is run as a program.
pytestmark = pytest.mark.posix

PROGRAM = """
import runpy, sys
from importlib.util import find_spec
import tokmill

def refuse_network(event, _):
    assert event != "urllib.Request"

sys.addaudithook(refuse_network)
enc = tokmill.get_encoding("o200k_base")
assert enc.encode_to_numpy("hello world").tolist() == [24912, 2375]
assert tokmill.get_encoding("toy").encode("aaa") == [1, 0]
assert tokmill.pack(["a", "b"], enc, 1).kept == ["a"]
assert tokmill.train(["abab abab"], vocab_size=258).pieces("ababab") == ["abab", "ab"]
assert tokmill.chat.render([{"role": "user", "content": "hi"}], enc, chat_template="{{ messages[0].content }}") == "hi"
assert tokmill.from_pretrained("some/model").encode("hello") == [7592]
assert not any(map(find_spec, ["genai_prices", "pandas", "pyarrow", "ray", "tiktoken"]))
runpy.run_module("tokmill", run_name="__main__")
"""
OTHER_PACKAGES = {
    "tiktoken_ext/toy.py": """
TOY = {"name": "toy", "pat_str": ".+", "mergeable_ranks": {b"a": 0, b"aa": 1}, "special_tokens": {}}
ENCODING_CONSTRUCTORS = {"toy": TOY.copy}""",
    # A stand-in for an extra, because a real one takes a minute to freeze.
    "huggingface_hub/__init__.py": f"def hf_hub_download(repo, file, revision): return '{DATA}/bert/' + file",
    "huggingface_hub/errors.py": "class EntryNotFoundError(Exception): pass",
}


def run(*command, cwd=None, **settings):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(command, cwd=cwd, env=os.environ | {"PATH": path} | settings, capture_output=True, text=True)


def succeed(*command, **settings):
    done = run(*command, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def packages(tmp_path):
    """A folder for PYTHONPATH, with a copy of the package as a build from source has it."""
    shutil.copytree(Path(tokmill.__file__).parent, tmp_path / "python/tokmill", ignore=shutil.ignore_patterns("vocab"))
    return tmp_path / "python"


def test_with_the_bundle_every_built_in_encoding_loads_with_no_cache_and_no_network(packages):
    """https://github.com/openai/tiktoken/issues/232"""
    smoke_test = [sys.executable, ROOT / "scripts/smoke_test.py"]
    assert "tried to use the network" in run(*smoke_test, PYTHONPATH=packages).stderr
    succeed(ROOT / "scripts/bundle-vocabularies", packages.parent)
    assert "works on" in succeed(*smoke_test, PYTHONPATH=packages)


def test_a_frozen_program_needs_no_flags_and_no_network_and_holds_only_the_extras_that_it_calls(packages, tmp_path):
    """https://github.com/openai/tiktoken/issues/43"""
    succeed(ROOT / "scripts/bundle-vocabularies", packages.parent)
    for name, source in OTHER_PACKAGES.items():
        write(packages / name, source)
    write(tmp_path / "app.py", PROGRAM)
    build = [sys.executable, "-m", "PyInstaller", "app.py"]
    succeed(*build, cwd=tmp_path, PYTHONPATH=packages, PYINSTALLER_CONFIG_DIR=tmp_path / "config")
    shutil.rmtree(packages)
    command = [tmp_path / "dist/app/app", "count", "-t", "cl100k_base", "--text", "hello world"]
    assert succeed(*command, TIKTOKEN_CACHE_DIR="", TOKMILL_CACHE_DIR="") == "2\n"
