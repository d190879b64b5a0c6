"""Images of compiled tables. They are only a cache: a load gives the same with one, with a bad one and with none."""

import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
import warnings

import pytest
import sentencepiece
import tokenizers

import families
import tokmill
from fixtures import DATA
from tokmill._storage import images

TEXTS = list(families.tricky_texts(60))
FILLER = "".join(f"filler{number}\n" for number in range(9000))
WORDS = "[UNK]\n[CLS]\n[SEP]\nhello\nHello\nworld\n"
LOADS = {
    "embedded": lambda: tokmill.registry._build("p50k_edit"),
    "built-in": lambda: tokmill.registry._build("cl100k_base"),
    "rank-file": lambda: tokmill.from_file(DATA / "openai/cl100k_base.tiktoken"),
    "merges": lambda: tokmill.from_merges(DATA / "roberta/merges.txt", DATA / "roberta/vocab.json"),
    "merges-file": lambda: tokmill.from_file(DATA / "roberta/merges.txt"),
    "vocab-txt": lambda: tokmill.from_file(DATA / "bert/vocab.txt"),
    "folder": lambda: tokmill.from_file(DATA / "roberta"),
    **{
        family: lambda file=file: tokmill.from_file(DATA / file)
        for family, file in families.FILES.items()
        if family not in ("o200k", "byte-level-json")
    },
}


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TOKMILL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def words(tmp_path):
    """A vocab.txt that is just large enough to get an image."""
    (tmp_path / "vocab.txt").write_text(WORDS + FILLER)
    return tmp_path / "vocab.txt"


def inodes(cache):
    """An image that is written again has another."""
    return {file.name: file.stat().st_ino for file in cache.iterdir()}


def replace(image, content):
    image.unlink()
    image.write_bytes(content)


def hello(words, lowercase=True):
    return tokmill.from_file(words, lowercase=lowercase).encode("Hello world")


def behaviour(enc):
    encoded = [families.fast_path(enc, text) for text in TEXTS]
    ids = enc.encode_ordinary_batch(TEXTS, add_special_tokens=True)
    derived = enc.with_tokens(["unbelievabl", "<tool>"])
    return encoded, ids, enc.decode_batch(ids), derived.encode_ordinary_batch(TEXTS), enc._state()


@pytest.mark.parametrize("load", LOADS.values(), ids=LOADS)
def test_every_format_starts_from_an_image_and_behaves_as_without(load, cache, monkeypatch):
    first = load()
    written = inodes(cache)
    assert len(written) == 1
    second = load()
    assert inodes(cache) == written
    if sys.platform == "linux":
        with open("/proc/self/maps") as maps:
            assert str(cache / min(written)) in maps.read()
    monkeypatch.setenv("TOKMILL_CACHE_DIR", "")
    assert behaviour(first) == behaviour(second) == behaviour(load())


def test_ids_from_an_image_are_those_of_the_references(cache):
    json_file, model_file = str(DATA / "t5/tokenizer.json"), str(DATA / "mistral/tokenizer.model")
    theirs = tokenizers.Tokenizer.from_file(json_file)
    references = {
        json_file: [theirs.encode(text, add_special_tokens=False).ids for text in TEXTS],
        model_file: sentencepiece.SentencePieceProcessor(model_file).encode(TEXTS),
    }
    for file, expected in references.items():
        tokmill.from_file(file)
        assert tokmill.from_file(file).encode_ordinary_batch(TEXTS) == expected


def test_a_pickle_starts_from_an_image_too(cache, words):
    pickled = pickle.dumps(tokmill.from_file(words, lowercase=True))
    pickle.loads(pickled)
    written = inodes(cache)
    assert pickle.loads(pickled).encode("Hello world") == [3, 5]
    assert len(written) == 2
    assert inodes(cache) == written


def test_a_source_that_changes_with_the_same_size_and_date_is_read_again(cache, words):
    assert hello(words) == [3, 5]
    before = words.stat()
    words.write_text(WORDS.replace("hello\nHello", "Hello\nhello") + FILLER)
    os.utime(words, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hello(words) == [4, 5]


def test_options_and_the_files_beside_a_source_count(cache, words, tmp_path):
    for _ in range(2):
        assert hello(words, lowercase=True) == [3, 5]
        assert hello(words, lowercase=False) == [4, 5]
    for lowercase, ids in [(True, [3, 5]), (False, [4, 5])] * 2:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lowercase}))
        assert hello(words, lowercase=None) == ids

    merges = shutil.copy(DATA / "roberta/merges.txt", tmp_path)
    assert tokmill.from_file(merges).encode("hello") == [31373]
    vocab = shutil.copy(DATA / "roberta/vocab.json", tmp_path)
    with open(vocab, "rb") as file:
        assert tokmill.from_file(merges).encode("hello") == [json.load(file)["hello"]]


def test_one_image_serves_any_pattern_and_special_tokens(cache):
    file = DATA / "openai/cl100k_base.tiktoken"
    assert tokmill.from_file(file, pattern=".", special_tokens={"b": 7}).encode("ab", allowed_special="all") == [64, 7]
    assert tokmill.from_file(file).encode("ab<|endoftext|>", allowed_special="all") == [370, 100257]
    assert tokmill.registry._build("cl100k_base").encode("ab") == [370]
    assert len(inodes(cache)) == 1


def test_another_vocabulary_under_a_built_in_name_is_passed_over_though_it_has_an_image(cache, tmp_path, monkeypatch):
    other = shutil.copy(DATA / "openai/cl100k_base.tiktoken", tmp_path / "o200k_base.tiktoken")
    tokmill.from_file(other)
    monkeypatch.setenv("TOKMILL_VOCAB_DIR", str(tmp_path))
    assert tokmill.registry._build("o200k_base").encode("hello world") == [24912, 2375]


def test_warnings_and_errors_are_the_same_at_each_start(cache, tmp_path):
    def outcome(path, **options):
        with warnings.catch_warnings(record=True) as caught, pytest.raises(ValueError) as error:
            warnings.simplefilter("always")
            tokmill.from_file(path, **options)
        return [(str(warning.message), warning.filename) for warning in caught], str(error.value)

    # The first line is the token "!". A rank file that we do not know has no pattern.
    content = (DATA / "openai/cl100k_base.tiktoken").read_bytes()[:100_000].split(b"\n")[1:-1]
    for name in ("first.tiktoken", "second.tiktoken"):
        (path := tmp_path / name).write_bytes(b"\n".join(content))
        [(warning, caller)], error = outcome(path)
        assert warning.startswith(f"{path}: a byte with no token") and warning.endswith("0x21")
        assert caller == __file__
        assert error.startswith(f"{path} is not a vocabulary that we know")
        assert "lowercase= does not apply" in outcome(path, lowercase=True)[1]
    assert len(inodes(cache)) == 1


def test_a_bad_image_is_rebuilt(cache, words):
    hello(words, lowercase=False)
    [other] = cache.iterdir()
    hello(words)
    [image] = set(cache.iterdir()) - {other}
    whole = image.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 40, len(whole) // 2, len(whole) - 1)]
    for bad in (b"", whole[:3], whole[:-1], whole + b"\0", bytes(len(whole)), other.read_bytes(), *flipped):
        replace(image, bad)
        assert hello(words) == [3, 5]
        assert image.read_bytes() == whole


@pytest.mark.parametrize("make", ["mkdir", pytest.param("mkfifo", marks=pytest.mark.posix)])
def test_what_is_no_file_is_no_image(cache, words, make):
    hello(words)
    [image] = cache.iterdir()
    image.unlink()
    getattr(os, make)(image)
    assert hello(words) == [3, 5]


@pytest.mark.posix
def test_an_image_in_use_can_be_replaced_or_deleted_and_is_read_only_and_private(cache, words):
    hello(words)
    enc = tokmill.from_file(words, lowercase=True)
    [image] = cache.iterdir()
    assert stat.S_IMODE(image.stat().st_mode) == 0o400
    replace(image, b"short")
    assert hello(words) == enc.encode("Hello world") == [3, 5]
    shutil.rmtree(cache)
    assert enc.encode("filler8999") == [9005]


def test_an_image_holds_nothing_of_what_was_encoded(cache, words):
    hello(words)
    [image] = cache.iterdir()
    whole = image.read_bytes()
    tokmill.from_file(words, lowercase=True).encode(families.prose())
    assert [file.read_bytes() for file in cache.iterdir()] == [whole]


def test_a_small_file_gets_no_image(cache, words):
    words.write_text(WORDS)
    assert hello(words) == [3, 5]
    assert not cache.exists()


def test_the_oldest_images_go_when_the_folder_is_full_and_no_other_file_does(cache, words, monkeypatch):
    hello(words)
    [first] = cache.iterdir()
    monkeypatch.setattr(images, "MAX_TOTAL_SIZE", first.stat().st_size * 5 // 2)
    abandoned, mine = cache / ".tokmill-0123456789ab.tmp", cache / "mine.tables"
    for file in (abandoned, mine):
        shutil.copy(first, file)
    for file in (abandoned, mine, first):
        os.utime(file, (1, 1))
    for extra in ("one", "two"):
        words.write_text(WORDS + FILLER + extra)
        assert hello(words) == [3, 5]
    assert [file.exists() for file in (abandoned, first, mine)] == [False, False, True]
    assert len(inodes(cache)) == 3


def test_a_start_imports_no_slow_standard_module(cache):
    program = f"""
import os, sys
before = set(sys.modules)
sys.path.insert(0, {os.path.dirname(os.path.dirname(tokmill.__file__))!r})
import tokmill
tokmill.get_encoding("cl100k_base").encode("hello")
print(*(name for name in set(sys.modules) - before if not name.startswith("tokmill")))"""
    tokmill.registry._build("cl100k_base")
    assert subprocess.check_output([sys.executable, "-S", "-c", program], text=True).split() == ["__future__"]
