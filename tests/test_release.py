"""The package as it is released, with OpenAI's vocabularies inside: installed, and frozen by PyInstaller."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from markdown_it import MarkdownIt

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
assert enc.encode("hello world") == [24912, 2375]
assert tokmill.get_encoding("toy").encode("aaa") == [1, 0]
assert tokmill.pack(["a", "b"], enc, 1).kept == ["a"]
assert tokmill.train(["abab abab"], vocab_size=258).pieces("ababab") == ["abab", "ab"]
assert tokmill.chat.render([{"role": "user", "content": "hi"}], enc, chat_template="{{ messages[0].content }}") == "hi"
assert tokmill.from_pretrained("some/model").encode("hello") == [7592]
assert not any(map(find_spec, ["genai_prices", "numpy", "pandas", "pyarrow", "ray", "tiktoken"]))
runpy.run_module("tokmill", run_name="__main__")
"""
OTHER_PACKAGES = {
    "tiktoken_ext/toy.py": """
TOY = {"name": "toy", "pat_str": ".+", "mergeable_ranks": {b"a": 0, b"aa": 1}, "special_tokens": {}}
ENCODING_CONSTRUCTORS = {"toy": TOY.copy}""",
    # A stand-in for an extra, because a real one takes a minute to freeze.
    "huggingface_hub/__init__.py": f"""
def hf_hub_download(repo, file, **_): return '{DATA}/bert/' + file
class HfApi:
    def list_repo_tree(self, *_, **__): return []""",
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


def test_the_hook_adds_numpy_for_a_method_that_any_module_names():
    """On a stand-in for PyInstaller's graph, because freezing NumPy is slow."""
    helper = Mock(identifier="helper", code=compile("def array(enc): return enc.encode_to_numpy('a')", "", "exec"))
    api = Mock(**{"module_graph.iter_graph.return_value": [helper], "module_graph.get_code_using.return_value": {}})
    runpy.run_path(Path(tokmill.__file__).with_name("_pyinstaller") / "hook-tokmill.py")["hook"](api)
    api.add_imports.assert_called_once_with("numpy")


def test_the_readme_for_an_index_has_no_relative_link_or_picture(tmp_path):
    readme = shutil.copy(ROOT / "README.md", tmp_path)
    before = Path(readme).read_text(encoding="utf-8")
    succeed(sys.executable, ROOT / "scripts/pin_readme_links.py", "owner/name", "abc123", readme)
    after = Path(readme).read_text(encoding="utf-8")
    page = "https://github.com/owner/name/blob/abc123/"
    picture = "https://raw.githubusercontent.com/owner/name/abc123/"
    assert f"]({page}docs/install.md)" in after
    assert f"]({picture}docs/show.png)" in after
    assert after.replace(page, "").replace(picture, "") == before

    tokens = [child for block in MarkdownIt("js-default").parse(after) for child in block.children or []]
    targets = [
        token.attrGet("href") or token.attrGet("src") for token in tokens if token.type in ("link_open", "image")
    ]
    assert len(targets) > 10
    for target in targets:
        assert target.startswith(("https://", "#"))
        if target.startswith((page, picture)):
            assert (ROOT / target.removeprefix(page).removeprefix(picture).partition("#")[0]).exists(), target


def test_the_licences_of_the_linked_crates_are_gathered_with_those_of_what_they_hold(tmp_path):
    succeed(sys.executable, ROOT / "scripts/crate_licences.py", tmp_path)
    gathered = (tmp_path / "LICENSE-CRATES").read_text(encoding="utf-8")
    crates = set(re.findall(r"^(\S+) \d\S+ \(.*\): ", gathered, re.MULTILINE))
    assert crates >= {"blake3", "memchr", "numpy", "pyo3", "windows-sys", "zstd-sys"}
    assert not crates & {"cc", "serde_derive", "tokmill-core"}
    for words in ["Andrew Gallant", "Apache License", "Unicode, Inc.", "For Zstandard software"]:
        assert words in gathered
