"""The same IDs as tiktoken, for every encoding and any pattern."""

import os
import pickle
import subprocess
import sys
from functools import cache

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken.load import load_tiktoken_bpe

import tokmill
from families import every_scalar, prose, tricky_texts
from fixtures import DATA

NAMES = ["gpt2", "r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"]
BYTES = {bytes([byte]): byte for byte in range(256)}
# Kimi's, with a script class and class intersections.
KIMI = (
    r"[\p{Han}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@cache
def both(name):
    return tokmill.get_encoding(name), tiktoken.get_encoding(name)


def build_both(pattern, ranks, special=None):
    arguments = {"pat_str": pattern, "mergeable_ranks": ranks, "special_tokens": special or {}}
    return tokmill.Encoding("ours", **arguments), tiktoken.Encoding("theirs", **arguments)


@pytest.mark.parametrize("name", NAMES)
def test_each_encoding_is_defined_as_in_tiktoken(name):
    ours, theirs = both(name)
    for field in ("name", "_pat_str", "_mergeable_ranks", "_special_tokens", "n_vocab", "eot_token"):
        assert getattr(ours, field) == getattr(theirs, field)
    for token_id in theirs._special_tokens.values():
        assert ours.decode([token_id]) == theirs.decode([token_id])


@pytest.mark.parametrize("name", NAMES)
def test_tricky_text_and_prose(name):
    ours, theirs = both(name)
    for text in [*tricky_texts(1500, extra=["<|endoftext|>", "<|fim_prefix|>", "<|endof", "<|end|>"]), prose()]:
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)
        ids = theirs.encode(text, allowed_special="all")
        assert ours.encode(text, allowed_special="all") == ids
        assert ours.decode(ids) == text


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_every_scalar_value_in_several_contexts(name):
    ours, theirs = both(name)
    for text in every_scalar("a{0}b A{0} 1{0}'s.{0}\n"):
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec=None) | st.sampled_from("\ud83d\ude00\udc00 a\xe9")))
def test_any_str_even_with_surrogates(text):
    for ours, theirs in map(both, ["gpt2", "cl100k_base", "o200k_base"]):
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)


@pytest.mark.parametrize("widest", ["\x7f", "\xff", "\u07ff", "\uffff", "\U0010ffff"])
def test_each_width_of_str_storage_reads_as_its_utf8(widest):
    ours, _ = both("gpt2")
    for text in tricky_texts(400, parts=120, extra=["\ud83d\ude00", "\ud800", "plain ASCII for a while", "ÿé"]):
        text = "".join(c for c in text if c <= widest) + widest
        assert (
            ours.decode_bytes(ours.encode(text))
            == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
        )


@pytest.mark.parametrize("file", ["llama3/tokenizer.model", "llama4/tokenizer.model", "qwen/qwen.tiktoken"])
def test_other_vendors_rank_files(file, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ours, ranks = tokmill.from_file(DATA / file), load_tiktoken_bpe(str(DATA / file))
    theirs = tiktoken.Encoding("theirs", pat_str=ours._pat_str, mergeable_ranks=ranks, special_tokens={})
    # Llama 3 has tokens that no merge makes, which only the lookup of the whole piece finds.
    every_token = "\n".join(token.decode(errors="ignore") for token in ranks)
    for text in [*tricky_texts(500), every_token]:
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)
    assert min(ours._special_tokens.values()) == len(ranks)


@pytest.mark.parametrize("pattern", [KIMI, r"\w+", r"\S+|\s++$", r"(?<=a).|\p{L}{1,4}+", r"(.)\1*", r"(?s).+"])
def test_any_pattern(pattern):
    ours, theirs = build_both(pattern, both("gpt2")[1]._mergeable_ranks)
    for text in tricky_texts(500):
        assert ours.encode(text) == theirs.encode(text)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("ab é", min_size=2, max_size=5), unique=True),
    st.randoms(use_true_random=False),
    st.sampled_from([1, 10**7]),
)
def test_any_ranks_in_any_order_and_with_gaps(words, rng, stride):
    tokens = list({**BYTES, **dict.fromkeys(word.encode() for word in words)})
    order = sorted(range(len(tokens)), key=lambda _: rng.random())
    ours, theirs = build_both(r"(?s).+", {token: rank * stride for token, rank in zip(tokens, order, strict=True)})
    text = "".join(rng.choice([*words, "a"]) for _ in range(30))
    assert ours.encode(text) == theirs.encode(text)
    assert ours.decode(ours.encode(text)) == text
    assert ours.n_vocab == theirs.n_vocab


@pytest.mark.parametrize("unit", ["a", "ab", " ", "\n", "7", "=", "語", "\u0301", "xqzjk"])
def test_one_long_piece(unit):
    for ours, theirs in map(both, ["gpt2", "cl100k_base", "o200k_base"]):
        for repeats in (63, 1025, 20_011):
            assert ours.encode(f"so {unit * repeats}x") == theirs.encode(f"so {unit * repeats}x")


def test_a_million_spaces_encode_where_tiktoken_panics():
    assert both("o200k_base")[0].encode(" " * 10**6 + "x") == [72056] * 7812 + [30319, 1215]
    for pattern in (KIMI, r"[a-z]+|\s+(?!\S)|\s+"):
        ours, _ = build_both(pattern, BYTES)
        assert ours.count(" " * 10**6 + "x") == 10**6 + 1


def test_ids_stay_right_when_the_cache_overflows():
    ours, theirs = both("cl100k_base")
    text = " ".join(
        f"{n * 2654435761 % 2**32:x}".translate(str.maketrans("0123456789", "ghijklmnop")) * (1 + n % 4)
        for n in range(250_000)
    )
    pages = [text[at : at + 100_000] for at in range(0, len(text), 100_000)]
    assert [ours.encode(page) for page in pages * 2] == [theirs.encode(page) for page in pages] * 2


def test_a_subclass_of_str_reads_as_its_text():
    ours, theirs = both("o200k_base")
    for text in ("plain", "café", "naïve €"):
        assert ours.encode(type("Subclass", (str,), {})(text)) == theirs.encode(text)


def test_the_portable_path_gives_the_same_ids():
    texts = [*tricky_texts(1000), prose()]
    program = f"""
import pickle, sys, tokmill
assert tokmill._native.simd_level() == "portable"
texts = pickle.load(sys.stdin.buffer)
pickle.dump([tokmill.get_encoding(name).encode_batch(texts) for name in {NAMES[3:6]}], sys.stdout.buffer)"""
    env = {**os.environ, "TOKMILL_SIMD": "portable"}
    result = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(texts), env=env)
    assert pickle.loads(result) == [[both(name)[1].encode(text) for text in texts] for name in NAMES[3:6]]
