"""Offsets and word IDs on the fast path, held to the plain one. tests/test_huggingface.py holds both to tokenizers."""

import pytest

from families import every_scalar, fast_path, load, prose, tricky_texts


def test_the_fast_path_equals_the_plain_one(enc):
    marks = sorted(enc.special_tokens_set)[:2]
    long_pieces = ["x" * 20_000 + " y", "é" * 9000, "語" * 5000, " " * 9000 + "a", "\x01" + "a\u0301" * 5000]
    texts = [*tricky_texts(1000, extra=marks), *tricky_texts(8, parts=12_000, extra=marks), *long_pieces]
    for nth, text in enumerate([*texts, prose()[:50_000], marks[0] * 5000, "\ud83d\ude00 a \ud800 b"]):
        options = {"allowed_special": "all" if nth % 3 else set(), "add_special_tokens": nth % 2 == 0}
        assert fast_path(enc, text, **options) == enc._encode_plainly(text, **options), text[:200]


@pytest.mark.parametrize("family", ["wordpiece", "unigram-json"])
def test_characters_that_normalizing_changes_keep_their_places(family):
    enc = load(family)
    grown = enc.with_tokens(["ab"])
    # These planes have every character that either normalizer maps, but for some ideographs.
    for text in [
        text for text in every_scalar("a{0}b {0} ") if text[1] < "\u3400" or "\uf800" <= text[1] < "\U00012000"
    ]:
        assert fast_path(enc, text) == enc._encode_plainly(text)
        assert fast_path(grown, text) == grown._encode_plainly(text)


@pytest.mark.parametrize("family", ["unigram-model", "bpe-model"])
def test_a_sentencepiece_word_starts_at_each_space(family):
    text = "Unbelievable tokenization, isn't it"
    _, offsets, words = fast_path(load(family), text)
    assert words == [text[:end].count(" ") for _, end in offsets]
