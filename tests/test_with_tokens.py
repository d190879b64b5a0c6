"""`with_tokens` shares its parent's tables and cache, which must change no ID of either."""

import itertools
import pickle
import random

import pytest
from tokenizers import AddedToken, Tokenizer

import tokmill
from families import FRAGMENTS, fast_path, load, prose, tricky_texts
from fixtures import DATA

FLAGS = ["lstrip", "rstrip", "single_word", "normalized"]


@pytest.mark.parametrize("special", [False, True])
def test_a_copy_equals_one_compiled_anew_and_leaves_its_parent_alone(enc, special):
    words = ["<tool>", "okenizatio", "x y", "鬱鬱"] + ([] if special else ["the", "語"])
    texts = [*tricky_texts(200, extra=[*words, "tokenization"]), prose()[:20_000]]
    before = enc.encode_ordinary_batch(texts)
    grown = enc.with_tokens(words[:2], special).with_tokens(words[2:], special)
    anew = pickle.loads(pickle.dumps(grown))
    for text, ids in zip(texts, before, strict=True):
        assert fast_path(grown, text, allowed_special="all") == anew._encode_plainly(text, allowed_special="all")
        assert enc.encode_ordinary(text) == ids
        assert grown.decode(grown.encode_ordinary(text)) == anew.decode(anew.encode_ordinary(text))


@pytest.mark.parametrize("name", ["bert", "roberta", "t5"])
def test_flags_are_those_of_tokenizers(name):
    path = DATA / name / "tokenizer.json"
    enc = tokmill.from_file(path)
    theirs = Tokenizer.from_file(str(path))
    rng = random.Random(0)
    words = []
    for nth, settings in enumerate(itertools.product([False, True], repeat=5)):
        flags = dict(zip(FLAGS, settings, strict=False))
        word = f"{rng.choice(FRAGMENTS[:12])}{rng.choice(['É', '語', '-', ' ', '한'])}{chr(ord('A') + nth % 26)}{nth}"
        words += [word, word.lower()]
        enc = enc.with_tokens([word], special=settings[-1], **flags)
        theirs.add_tokens([AddedToken(word, special=settings[-1], **flags)])
    for text in tricky_texts(600, parts=12, extra=words):
        expected = theirs.encode(text, add_special_tokens=False)
        assert fast_path(enc, text, allowed_special="all") == (expected.ids, expected.offsets, expected.word_ids), text


@pytest.mark.parametrize("words", [["<think>", "</think>", "｜D｜"], ["<a", "[b", "{c", "(d"], ["<think>", "<"]])
def test_words_with_few_first_bytes_are_found_among_near_misses_as_in_tokenizers(words):
    path = DATA / "roberta" / "tokenizer.json"
    enc = tokmill.from_file(path)
    theirs = Tokenizer.from_file(str(path))
    for nth, word in enumerate(words):
        enc = enc.with_tokens([word], special=False, normalized=nth % 2 == 0)
        theirs.add_tokens([AddedToken(word, normalized=nth % 2 == 0)])
    near_misses = [word[:end] for word in words for end in (1, 2, -1)]
    for text in tricky_texts(400, parts=4, extra=[*words, *near_misses, "，"]):
        assert enc.encode(text, allowed_special="all") == theirs.encode(text, add_special_tokens=False).ids, text


def test_a_flag_can_be_changed_on_a_token_that_is_there():
    roberta = load("byte-level-json")
    plain = roberta.with_tokens(["<mask>"], special=True, lstrip=False)
    assert roberta.pieces("a <mask>", allowed_special="all") == ["a", "<mask>"]
    assert plain.pieces("a <mask>", allowed_special="all") == ["a", "Ġ", "<mask>"]


@pytest.mark.parametrize("special", [False, True])
def test_the_flags_of_a_rank_table_survive_pickling_and_saving(special, tmp_path):
    grown = tokmill.get_encoding("gpt2").with_tokens(["<x>"], special, lstrip=True, rstrip=True)
    grown.save(tmp_path)
    for enc in (grown, pickle.loads(pickle.dumps(grown)), tokmill.from_file(tmp_path)):
        assert enc.encode("a <x> b", allowed_special="all") == [64, 50257, 65]


def test_sentencepiece_refuses_a_flag_that_it_has_not():
    with pytest.raises(ValueError, match="cannot set lstrip"):
        load("bpe-model").with_tokens(["<x>"], lstrip=True)


@pytest.mark.parametrize("name", ["roberta", "deepseek"])
def test_a_word_in_the_letters_of_the_byte_alphabet_decodes_as_it_is_written(name, tmp_path):
    grown = tokmill.from_file(DATA / name).with_tokens(["đem"]).with_tokens(["<|é.|>"], special=True)
    grown.save(tmp_path)
    text = "a đem<|é.|> né"
    ids = grown.encode(text, allowed_special="all")
    for enc in (grown, pickle.loads(pickle.dumps(grown)), tokmill.from_file(tmp_path)):
        assert enc.decode_with_offsets(ids)[0] == text
    assert Tokenizer.from_file(str(tmp_path / "tokenizer.json")).decode(ids, skip_special_tokens=False) == text
