import random

import pytest

import tokmill
from families import prose, tricky_texts


def check(enc, chunks, budget, before, after, separator, framed):
    def count(kept):
        return enc.count(before + separator.join(chunks[:kept]) + after, add_special_tokens=framed)

    kept = next((kept for kept in range(len(chunks)) if count(kept + 1) > budget), len(chunks))
    packed = tokmill.pack(iter(chunks), enc, budget, before, after, separator, add_special_tokens=framed)
    assert (packed.kept, packed.dropped) == (chunks[:kept], chunks[kept:])
    assert packed.text == before + separator.join(packed.kept) + after
    assert packed.n_tokens == count(kept) <= budget


def test_pack_stops_at_the_first_chunk_with_which_the_joined_prompt_is_too_long(enc):
    rng = random.Random(0)
    for seed in range(120):
        before, after, *chunks = tricky_texts(10, seed=seed, parts=8, extra=["\ud83d", "\ude00", "<|endoftext|>"])
        framed = rng.random() < 0.5
        budget = enc.count(before + after, add_special_tokens=framed) + rng.randint(0, 60)
        check(enc, chunks, budget, before, after, rng.choice(["\n\n", "", " ", "s"]), framed)


def test_a_long_prompt_is_counted_exactly(enc):
    rng = random.Random(1)
    for source in (prose(), "".join(tricky_texts(2000, seed=5))):
        before, after, *chunks = (source[at : at + rng.randint(1, 1200)] for at in range(0, 30_000, 1200))
        for ending in (after, source[:5000]):
            full = enc.count(before + "".join(chunks) + ending)
            check(enc, chunks, full * 9 // 10, before, ending, rng.choice(["\n\n", "", " "]), True)


def test_a_chunk_that_is_taken_in_parts_fits_to_the_token(enc):
    chunks = ["One.", prose()[:100_000] + "a \ud83d\ude00" * 30_000, "Two."]
    full = enc.count("\n".join(chunks[:2]))
    for budget in (100, full - 1, full):
        check(enc, chunks, budget, "", "", "\n", False)


def test_the_joined_prompt_counts_and_not_the_sum_of_its_parts():
    enc = tokmill.get_encoding("o200k_base")
    assert enc.count("sun") + enc.count("sting") == 2 < enc.count("sunsting")
    assert tokmill.pack(["sun", "sting"], enc, 2, separator="").kept == ["sun"]
    assert tokmill.pack([" un", "believable"], enc, 1, separator="").text == " unbelievable"


def test_pack_takes_chunks_and_the_name_of_an_encoding():
    chunks = tokmill.get_encoding("gpt2").chunk("a b c d e f", 2)
    packed = tokmill.pack(chunks, "gpt2", 5, separator=" ")
    assert (packed.text, packed.kept, packed.dropped) == ("a b c d", chunks[:2], chunks[2:])


def test_pack_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="takes 3 tokens with no chunk in it: max_tokens is 2"):
        tokmill.pack(["a"], "gpt2", 2, before="a b", after=" c")
    with pytest.raises(TypeError, match="one str"):
        tokmill.pack("text", "gpt2", 2)
    with pytest.raises(TypeError, match="dict"):
        tokmill.pack([{"text": "a"}], "gpt2", 2)
