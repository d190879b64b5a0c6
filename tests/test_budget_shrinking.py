"""Budgets, where a longer text has fewer tokens than its part."""

import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

import families
import tokmill

LETTERS = {"[UNK]": 0, "a": 1, "##a": 2, "b": 3, " ": 4, "<": 5, ">": 6}


def wordpiece(max_chars, pre_tokenizer=None):
    reference = Tokenizer(models.WordPiece(LETTERS, unk_token="[UNK]", max_input_chars_per_word=max_chars))
    reference.pre_tokenizer = pre_tokenizer or pre_tokenizers.Whitespace()
    return reference


def bpe(*, vocab=LETTERS, added=(), normalizer=None, pre_tokenizer=None, **options):
    reference = Tokenizer(models.BPE(vocab, [], **options))
    reference.add_tokens(list(added))
    reference.normalizer, reference.pre_tokenizer = normalizer, pre_tokenizer
    return reference


TAG = "<" + "a" * 3000 + ">"
SHRINKING = {
    "long word": (wordpiece(1000), "a" * 1001),
    "very long word": (wordpiece(5000), "a" * 5001),
    "word with an unknown end": (wordpiece(10**9), "a" * 500 + "z"),
    "word of a pattern": (wordpiece(5, pre_tokenizers.Split(Regex("<.*>|."), "isolated")), TAG),
    "long token": (bpe(vocab=LETTERS | {"a" * 900: 7}, ignore_merges=True), "a" * 900),
    "long added token": (bpe(added=["ab" * 500]), "ab" * 500),
    "added token that takes spaces": (bpe(added=[AddedToken("<>", lstrip=True)]), "a" + " " * 3000 + "<>b"),
    "replaced literal": (bpe(normalizer=normalizers.Replace(TAG, "b")), TAG),
    "replaced pattern": (bpe(normalizer=normalizers.Replace(Regex("<a*>"), "")), "b" + TAG + "b"),
    "removed pattern": (bpe(pre_tokenizer=pre_tokenizers.Split(Regex("<a*>"), "removed")), "b" + TAG + "b"),
    "fused unknowns": (bpe(unk_token="[UNK]", fuse_unk=True), "a" + "z" * 3000 + "b"),
}


@pytest.mark.parametrize("name", SHRINKING)
def test_a_text_that_fits_is_kept_whole(name, tmp_path):
    reference, text = SHRINKING[name]
    reference.save(str(tmp_path / "tokenizer.json"))
    enc, count = tokmill.from_file(tmp_path / "tokenizer.json"), len(reference.encode(text))
    assert count < 5
    assert enc.truncate(text, count) == enc.truncate(text, count, "end") == text
    assert [chunk.text for chunk in enc.chunk(text, count)] == [text]
    assert tokmill.pack([text], enc, count).text == text


def test_digits_that_take_more_tokens_when_grouped_from_elsewhere_are_kept_whole():
    ranks = {bytes([byte]): byte for byte in range(256)} | {"१२३".encode(): 256}
    enc = tokmill.Encoding("digits", pat_str=r"\d{1,3}", mergeable_ranks=ranks, special_tokens={})
    for count in range(500, 510):
        assert enc.truncate("१२३" * count, count, "end") == "१२३" * count


@pytest.mark.parametrize("word", ["я" * 101, "q" * 5000, "я\u0301\0\0\0" * 101, "я" * 90 + "😀" + "я" * 90])
@pytest.mark.parametrize("space", [" ", ","])
def test_wordpiece_keeps_an_unknown_word_whose_parts_do_not_fit(word, space):
    bert, tail = families.load("wordpiece"), f"{space}b" * 300
    assert bert.truncate(word, 1) == bert.truncate(word, 1, "end") == word
    assert bert.truncate("a " + word + tail, 2).rstrip() == "a " + word
    assert bert.truncate(tail[::-1] + word + " a", 2, "end").lstrip() == word + " a"
    assert bert.chunk("a " + word + " " + tail, 2)[0].text == "a " + word


def test_random_long_runs_that_fit_are_kept_whole(enc):
    rng = random.Random(0)
    units = ["я", "a", "q", " ", "\0", "\u0301", "\u200b", "😀", "𠀀", "-", "=", "1", "१००", "я\0\0", "\n"]
    for _ in range(120):
        text = "".join(unit * rng.choice([1, 3, 64, 101, 130, 700]) for unit in rng.choices(units, k=rng.randint(1, 4)))
        count = enc.count(text)
        assert enc.truncate(text, count) == enc.truncate(text, count, "end") == text
        visible = text.strip()
        if visible:
            assert [chunk.text for chunk in enc.chunk(text, max(enc.count(visible), 1))] == [visible]


def test_text_that_makes_no_tokens_is_not_read_to_its_end(tmp_path):
    """This tokenizer fails on the letter z, and drops underscores."""
    reference = Tokenizer(models.Unigram([("a", -1.0), (" ", -1.0), ("b" * 50, -1.0)], None))
    reference.normalizer, reference.pre_tokenizer = normalizers.Replace("_", ""), pre_tokenizers.WhitespaceSplit()
    reference.save(str(tmp_path / "tokenizer.json"))
    enc, text = tokmill.from_file(tmp_path / "tokenizer.json"), "a " * 35 + "_" * 100_000 + "z"
    with pytest.raises(ValueError):
        enc.count(text)
    assert enc.truncate(text, 15).split() == enc.truncate(text[::-1], 15, "end").split() == ["a"] * 15
