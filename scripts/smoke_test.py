"""Checks an installed release wheel on any system, with empty caches, no network and no other package's help."""

import json
import os
import pickle
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tokmill

# One for each width in which Python stores a str.
TEXTS = ["hello world", "déjà", "語", "😀"]
# By tiktoken 0.14.
IDS = {
    "gpt2 r50k_base p50k_base p50k_edit": [[31373, 995], [67, 2634, 73, 24247], [45739, 252], [47249, 222]],
    "cl100k_base": [[15339, 1917], [67, 978, 44424], [45918, 252], [76460, 222]],
    "o200k_base o200k_harmony": [[24912, 2375], [98340, 19483], [40909], [84083]],
}


def refuse_network(event: str, _: object) -> None:
    if event in ("urllib.Request", "socket.getaddrinfo", "socket.connect"):
        raise AssertionError("tokmill tried to use the network: were the vocabularies bundled?")


def check_built_in_encodings() -> None:
    expected = {name: ids for names, ids in IDS.items() for name in names.split()}
    assert list(expected) == tokmill.list_encoding_names()
    for name, ids in expected.items():
        enc = pickle.loads(pickle.dumps(tokmill.get_encoding(name)))
        assert enc.encode_batch(TEXTS) == [enc.encode_to_numpy(text).tolist() for text in TEXTS] == ids
        assert enc.decode_batch(ids) == TEXTS


def check_threads_and_forks() -> None:
    enc = tokmill.get_encoding("gpt2")

    def is_right(_: object = None) -> bool:
        return enc.encode_batch(["hello world" * 2000] * 40) == [[31373, 995] * 2000] * 40

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(8)))
    assert is_right()
    if sys.platform != "win32":
        if (child := os.fork()) == 0:
            os._exit(not is_right())
        assert os.waitpid(child, 0)[1] == 0
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()


def check_files(folder: Path) -> None:
    tokmill.train(["abab abab"], vocab_size=258).save(folder / "tokenizer.json")
    assert tokmill.from_file(folder / "tokenizer.json").pieces("ababab") == ["abab", "ab"]
    (folder / "corpus.jsonl").write_text(json.dumps({"text": "hello world"}))
    # The second run finds the work done.
    for _ in range(2):
        assert tokmill.shard(folder / "corpus.jsonl", out=folder / "shards", encoding="gpt2")["tokens"] == 3


def check_command() -> None:
    command = [sys.executable, "-m", "tokmill", "count", "-t", "gpt2"]
    assert subprocess.check_output(command, input=b"hello world") == b"2\n"


def main() -> None:
    sys.addaudithook(refuse_network)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(dict.fromkeys(["TIKTOKEN_CACHE_DIR", "TOKMILL_CACHE_DIR", "TOKMILL_VOCAB_DIR"], folder))
        check_built_in_encodings()
        assert not os.listdir(folder), "tables were compiled: are the bundled ones from this source?"
        check_threads_and_forks()
        check_files(Path(folder))
        check_command()
    print(f"tokmill {tokmill.__version__} works on {sysconfig.get_platform()}, Python {sys.version}")


if __name__ == "__main__":
    main()
