"""`install()` and plugins. Each case changes `sys.modules`, so it runs in a process of its own."""

import os
import pickle
import subprocess
import sys

import tiktoken

from families import prose

LIBRARIES = """
import pickle, sys
import chonkie, semchunk, tiktoken
from langchain_text_splitters import RecursiveCharacterTextSplitter, TokenTextSplitter

text, enc = sys.stdin.buffer.read().decode(), tiktoken.get_encoding("cl100k_base")
by_model = RecursiveCharacterTextSplitter.from_tiktoken_encoder(model_name="gpt-4", chunk_size=50, chunk_overlap=0)
chunks = [
    TokenTextSplitter(chunk_size=50, chunk_overlap=5).split_text(text),
    by_model.split_text(text),
    semchunk.chunkerify(enc, 50)(text + "<|endoftext|>"),
    [chunk.text for chunk in chonkie.TokenChunker(enc, chunk_size=50)(text)],
]
pickle.dump((chunks, "tiktoken._tiktoken" in sys.modules), sys.stdout.buffer)
"""


def run(program, stdin=b"", **env):
    done = subprocess.run([sys.executable, "-c", program], input=stdin, capture_output=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stderr.decode()
    return done


def test_other_libraries_chunk_as_they_do_with_tiktoken():
    text = prose()[:5000].encode()
    ours, loaded_tiktoken = pickle.loads(run("import tokmill; tokmill.install()" + LIBRARIES, text).stdout)
    assert not loaded_tiktoken
    assert (ours, True) == pickle.loads(run(LIBRARIES, text).stdout)
    assert all(len(chunks) > 10 for chunks in ours)


def test_submodules_specs_and_tiktokens_own_pickles():
    toy = tiktoken.Encoding("toy", pat_str=".+", mergeable_ranks={b"a": 0, b"aa": 1}, special_tokens={})
    program = """
import importlib.util, pickle, sys, tokmill
tokmill.install()
import tiktoken.load
from tiktoken.core import Encoding
from tiktoken.model import MODEL_TO_ENCODING
assert Encoding is tokmill.Encoding and tiktoken.load is tokmill.load and importlib.util.find_spec("tiktoken")
built_in, toy = pickle.load(sys.stdin.buffer)
assert type(built_in) is Encoding and isinstance(toy, tiktoken.Encoding | str)
print(built_in.encode("hello world"), toy.encode("aaa"))"""
    assert run(program, pickle.dumps((tiktoken.get_encoding("gpt2"), toy))).stdout.strip() == b"[31373, 995] [1, 0]"


def test_datasets_gives_different_encodings_different_keys_and_equal_ones_the_same():
    program = """
import tokmill
tokmill.install()
from datasets.fingerprint import Hasher

def encodings():
    ranks = tokmill.train(["low lower"], vocab_size=258)
    yield from (ranks.with_tokens([word]) for word in ("one", "two"))
    yield from (tokmill.train([text], vocab_size=5, model="unigram") for text in ("abc", "abd"))

first, second = (list(map(Hasher.hash, encodings())) for _ in range(2))
print(len(set(first)), first == second)"""
    assert run(program).stdout.strip() == b"4 True"


def test_installing_too_late_warns():
    assert b"already imported" in run("import tiktoken, tokmill; tokmill.install()").stderr
    assert run("import tokmill; tokmill.install(); tokmill.install()").stderr == b""


def test_a_plugin_adds_an_encoding(tmp_path):
    (tmp_path / "tiktoken_ext").mkdir()
    arguments = "{'name': 'toy', 'pat_str': '.+', 'mergeable_ranks': {b'a': 0, b'aa': 1}, 'special_tokens': {}}"
    (tmp_path / "tiktoken_ext/toy.py").write_text(f"ENCODING_CONSTRUCTORS = {{'toy': lambda: {arguments}}}")
    program = f"""
import sys, tokmill
sys.path.append({str(tmp_path)!r})
tokmill.get_encoding("gpt2")
assert "tiktoken_ext" not in sys.modules
print(tokmill.get_encoding("toy").encode("aaa"), tokmill.list_encoding_names()[-2:], "tiktoken" in sys.modules)"""
    assert run(program).stdout.strip() == b"[1, 0] ['o200k_harmony', 'toy'] False"
