"""Windows neither replaces nor deletes a file that is open or mapped. Elsewhere, these tests imitate its refusal."""

import errno
import os
import shutil
import string
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import tokmill
from corpora import contents, jsonl, stop_before, write
from fixtures import DATA
from tokmill._storage import cache, images, in_use
from tokmill._storage.write import check_writable

SHARDING = {"encoding": "gpt2", "shard_tokens": 8}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("in.jsonl"), jsonl(["one two three"] * 9))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(in_use, "PATIENCE", 0.05)


def refusing(change, is_held):
    def refuse(*paths):
        if any(map(is_held, paths)):
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error
        change(*paths)

    return refuse


@contextmanager
def held(path):
    """Opens a file as another program would. Closing it lets go of it."""
    with open(path, "rb") as file:
        if os.name == "nt":
            yield file
            return

        def is_held(other):
            return not file.closed and os.path.realpath(other) == os.path.realpath(path)

        with mock.patch.multiple(os, replace=refusing(os.replace, is_held), remove=refusing(os.remove, is_held)):
            yield file


def tiny(word):
    return tokmill.train([word] * 3, vocab_size=259, pattern="gpt2")


def test_a_save_waits_for_a_file_to_be_closed():
    tiny("lower").save("tokenizer.json")
    newer = tiny("aaaaaaaa")
    with held("tokenizer.json") as file:
        threading.Timer(0.1, file.close).start()
        newer.save("tokenizer.json")
    assert tokmill.from_file("tokenizer.json").pieces("aaaaaaaa") == ["aaaaaaaa"]


@pytest.mark.parametrize("name", ["merges.txt", "vocab.json"])
def test_a_save_over_a_file_that_stays_open_names_it_and_changes_nothing(name, impatient):
    tiny("lower").save("pair/merges.txt")
    before = contents("pair")
    with held(f"pair/{name}"), pytest.raises(PermissionError, match="open in a program") as caught:
        tiny("newer").save("pair/merges.txt")
    assert Path(caught.value.filename) == Path("pair", name)
    assert contents("pair") == before


def test_a_loaded_tokenizer_does_not_hold_its_file(impatient):
    shutil.copy(DATA / "bert/tokenizer.json", ".")
    loaded = [tokmill.from_file("tokenizer.json") for _ in range(2)]
    loaded[1].with_tokens(["<tool>"]).save("tokenizer.json")
    os.remove("tokenizer.json")
    assert [enc.encode("hello") for enc in loaded] == [[7592]] * 2


def test_a_read_only_file_is_replaced_or_on_windows_refused_before_the_work():
    tiny("lower").save("model/")
    os.chmod("model/tokenizer.json", 0o444)
    if os.name == "nt":
        with pytest.raises(PermissionError, match="read-only"):
            check_writable("model/tokenizer.json", makes_folders=True)
        with pytest.raises(PermissionError, match="read-only"):
            tiny("newer").save("model/")
    else:
        tiny("newer").save("model/")
    assert os.listdir("model") == ["tokenizer.json"]


def test_an_output_on_a_drive_that_is_not_there_is_refused(monkeypatch):
    if os.name == "nt":
        root = next(f"{letter}:/" for letter in string.ascii_uppercase[3:] if not os.path.exists(f"{letter}:/"))
    else:
        root = "/"
        monkeypatch.setattr(os.path, "exists", lambda _: False)
        monkeypatch.setattr(os, "open", mock.Mock(side_effect=FileNotFoundError(errno.ENOENT, "No such file")))
    with pytest.raises(FileNotFoundError, match="nowhere"):
        check_writable(f"{root}nowhere/tokenizer.json", makes_folders=True)


def test_a_download_whose_old_copy_stays_open_is_not_kept_and_leaves_nothing_behind():
    write(Path("cache/ranks"), "damaged")
    with held("cache/ranks"):
        cache.keep_in_cache("cache/ranks", b"whole")
        assert contents("cache") == {"ranks": b"damaged"}
    cache.keep_in_cache("cache/ranks", b"whole")
    assert contents("cache") == {"ranks": b"whole"}


def test_an_image_that_is_in_use_stops_neither_a_load_nor_the_pruning_of_others(monkeypatch):
    monkeypatch.setenv("TOKMILL_CACHE_DIR", os.path.abspath("cache"))
    tokmill.from_file(DATA / "bert/tokenizer.json")
    [image] = Path("cache").iterdir()
    size = image.stat().st_size
    image.unlink()
    write(image, "damaged")
    with held(image):
        assert tokmill.from_file(DATA / "bert/tokenizer.json").encode("hello") == [7592]
        assert contents("cache") == {image.name: b"damaged"}

    monkeypatch.setattr(images, "MAX_TOTAL_SIZE", size)
    old, older = (write(Path("cache", f"{digit * 32}.tables"), "old") for digit in "12")
    os.utime(old, (2, 2))
    os.utime(older, (1, 1))
    with held(old):
        tokmill.from_file(DATA / "bert/tokenizer.json")
    assert set(Path("cache").iterdir()) == {image, old}


def test_a_job_waits_for_each_new_file_that_a_scanner_opens(monkeypatch):
    tokmill.shard("in.jsonl", out="undisturbed", **SHARDING)
    scanned = set()

    def is_new(path):
        is_scanned = path in scanned
        scanned.add(path)
        return not is_scanned

    monkeypatch.setattr(os, "replace", refusing(os.replace, is_new))
    monkeypatch.setattr(os, "remove", refusing(os.remove, is_new))
    tokmill.shard("in.jsonl", out="out", **SHARDING)
    assert contents("out") == contents("undisturbed")


def test_a_job_that_must_replace_an_open_shard_names_it_and_resumes_once_it_is_closed(impatient):
    tokmill.shard("in.jsonl", out="undisturbed", **SHARDING)
    stop_before("shard-000003", "in.jsonl", out="out", **SHARDING)
    os.remove("out/shard-000001.idx")
    with held("out/shard-000002.bin"), pytest.raises(PermissionError, match=r"open in a program.*shard-000002\.bin"):
        tokmill.shard("in.jsonl", out="out", **SHARDING)
    tokmill.shard("in.jsonl", out="out", **SHARDING)
    assert contents("out") == contents("undisturbed")


def test_a_job_finishes_while_its_shards_and_its_journal_are_being_read(impatient):
    expected = tokmill.shard("in.jsonl", out="undisturbed", **SHARDING)
    stop_before("shard-000003", "in.jsonl", out="out", **SHARDING)
    with held("out/shard-000000.bin"), held("out/unfinished.journal"):
        assert tokmill.shard("in.jsonl", out="out", **SHARDING) == expected
    assert tokmill.shard("in.jsonl", out="out", **SHARDING) == expected
    assert contents("out") == contents("undisturbed")
