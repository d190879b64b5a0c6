import json
import pickle
import random
from functools import cache

import numpy as np
import pytest
from transformers import PreTrainedTokenizerFast

import families
import tokmill
from families import prose, tricky_texts
from fixtures import DATA

NAMES = ["input_ids", "attention_mask", "token_type_ids"]


def random_options(rng):
    max_length = rng.choice([None, rng.randint(2, 12), rng.randint(8, 40), rng.randint(8, 40)])
    return {
        "max_length": max_length,
        "truncation": rng.choice(["longest_first", "longest_first", "only_first", "only_second"])
        if max_length
        else False,
        "stride": rng.choice([0, 0, 1, 3]),
        "padding": rng.choice(["longest", "max_length"]) if max_length else "longest",
        "padding_side": rng.choice(["right", "left"]),
        "add_special_tokens": rng.random() < 0.8,
        "is_split_into_words": rng.random() < 0.3,
        "return_overflowing_tokens": rng.random() < 0.5,
        "return_offsets_mapping": rng.random() < 0.7,
        "return_special_tokens_mask": rng.random() < 0.5,
    }


def random_batch(rng, options, extra):
    def texts(count, parts):
        return list(tricky_texts(count, seed=rng.random(), parts=parts, extra=extra))

    if options["is_split_into_words"]:
        return [texts(rng.choice([1, 2, 5, 12]), 4) for _ in range(2)]
    return texts(2, rng.choice([3, 20]))


def by_transformers(reference, texts, pairs, options, with_words):
    """None for what it refuses, or gives rows of several lengths for."""
    try:
        result = reference(texts, pairs, return_token_type_ids=True, **options)
    except BaseException as error:
        # A stride that is too long is a panic there.
        assert "stride" in str(error) or "Truncation error" in str(error)
        return None
    expected = json.loads(json.dumps(dict(result)))
    if with_words:
        for name in ("word_ids", "sequence_ids"):
            rows = (getattr(row, name) for row in result.encodings)
            expected[name] = [[-1 if number is None else number for number in row] for row in rows]
    widths = set(map(len, expected["input_ids"]))
    return expected if len(widths) == 1 and widths.pop() <= (options["max_length"] or 10**9) else None


@cache
def both(model):
    path = DATA / model / "tokenizer.json"
    enc = tokmill.from_file(path)
    pad = enc.id_to_token(enc.eos_id if enc.pad_id is None else enc.pad_id)
    return enc, PreTrainedTokenizerFast(tokenizer_file=str(path), pad_token=pad)


@pytest.mark.parametrize("model", ["bert", "minilm", "roberta", "t5", "smollm2", "deepseek"])
def test_the_arrays_are_those_of_transformers(model):
    enc, reference = both(model)
    rng = random.Random(0)
    compared = 0
    for _ in range(400):
        options = random_options(rng)
        texts = random_batch(rng, options, [reference.pad_token, "<mask>"])
        pairs = rng.choice([None, texts, random_batch(rng, options, [])])
        marks_are_text = rng.random() < 0.5
        with_words = rng.random() < 0.6
        reference.truncation_side = rng.choice(["right", "left"])
        ours = options | {
            "truncation_side": reference.truncation_side,
            "return_word_ids": with_words,
            "allowed_special": set() if marks_are_text else "all",
            "pad_id": reference.pad_token_id,
        }
        if (options["max_length"] or 9) < reference.num_special_tokens_to_add(pair=pairs is not None):
            continue
        expected = by_transformers(
            reference, texts, pairs, options | {"split_special_tokens": marks_are_text}, with_words
        )
        if expected is not None:
            assert as_lists(enc.encode_padded(texts, pairs, **ours)) == expected, (texts, pairs, ours)
            compared += 1
        # tokenizers holds a stride to the room beside the special tokens even when it adds none.
        elif options["add_special_tokens"] or options["max_length"] > 5:
            with pytest.raises(ValueError, match=r"stride|truncation=|no window"):
                enc.encode_padded(texts, pairs, **ours)
    assert compared > 200


def as_lists(arrays):
    return {name: array.tolist() for name, array in arrays.items()}


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("with_words", [False, True])
def test_the_kept_end_of_a_long_text_is_that_of_the_whole(enc, side, with_words):
    texts = [prose()[at : at + 9000] for at in range(0, 40_000, 9000)]
    texts += ["\x01" + texts[0], "x" * 5000 + " end", *tricky_texts(12, parts=4000)]
    options = {"add_special_tokens": False, "return_offsets_mapping": True, "return_word_ids": with_words}
    arrays = as_lists(enc.encode_padded(texts, max_length=50, truncation_side=side, pad_id=0, **options))
    kept = slice(50) if side == "right" else slice(-50, None)
    for row, text in enumerate(texts):
        ids, offsets, words = (column[kept] for column in enc._encode_plainly(text))
        assert arrays["input_ids"][row][: len(ids)] == ids
        assert list(map(tuple, arrays["offset_mapping"][row][: len(ids)])) == offsets
        assert not with_words or arrays["word_ids"][row][: len(ids)] == words


@pytest.mark.parametrize("is_split_into_words", [False, True])
@pytest.mark.parametrize("side", ["right", "left"])
def test_the_longer_of_two_long_texts_keeps_the_odd_token(side, is_split_into_words):
    enc, reference = both("bert")
    reference.truncation_side = side
    texts = [prose()[:size] for size in (6000, 6100, 6000, 3000)]
    texts = [text.split() for text in texts] if is_split_into_words else texts
    options = {"max_length": 204, "truncation": True, "is_split_into_words": is_split_into_words}
    pairs = [*texts[1:], texts[0]]
    for firsts, seconds in ((texts, pairs), (texts, texts)):
        expected = by_transformers(reference, firsts, seconds, options, with_words=True)
        assert (
            as_lists(enc.encode_padded(firsts, seconds, truncation_side=side, return_word_ids=True, **options))
            == expected
        )


@pytest.mark.parametrize("side", ["right", "left"])
def test_text_that_truncation_drops_is_not_encoded(side):
    """Encoding the far end would be an error."""
    ranks = {b"a": 0, b" ": 1}
    enc = tokmill.Encoding(
        "two", pat_str=tokmill.get_encoding("gpt2")._pat_str, mergeable_ranks=ranks, special_tokens={}
    )
    text = " a" * 5000 + " b" if side == "right" else "b" + " a" * 5000
    with pytest.raises(ValueError, match=r"text 0: .* no token for the byte"):
        enc.encode_padded([text], pad_id=0)
    arrays = enc.encode_padded([text], max_length=4, pad_id=0, truncation_side=side, return_offsets_mapping=True)
    assert arrays["input_ids"].tolist() == [[1, 0, 1, 0]]


def test_windows_and_word_lists_equal_the_plain_path(enc):
    words = list(tricky_texts(3000, parts=4, extra=sorted(enc.special_tokens_set)[:1]))
    tokens = []
    for number, word in enumerate(words):
        ids, offsets, _ = enc._encode_plainly(word, allowed_special="all")
        tokens += [(id, list(span), number) for id, span in zip(ids, offsets, strict=True)]
    flags = dict.fromkeys(
        ["is_split_into_words", "return_overflowing_tokens", "return_offsets_mapping", "return_word_ids"], True
    )
    options = {"max_length": 100, "stride": 10, "pad_id": 0, "add_special_tokens": False, "allowed_special": "all"}
    arrays = as_lists(enc.encode_padded([words], **flags, **options))
    rows = zip(arrays["input_ids"], arrays["offset_mapping"], arrays["word_ids"], strict=True)
    found = [[token for token in zip(*row, strict=True) if token[2] != -1] for row in rows]
    assert found == [tokens[start : start + 100] for start in range(0, len(tokens) - 10, 90)]


def test_truncation_with_no_max_length_is_to_the_models():
    bert = families.load("wordpiece")
    assert bert.encode_padded([prose()[:9000]], truncation=True)["input_ids"].shape == (1, 512)
    assert bert.encode_padded(["a"], truncation=True, padding="max_length")["input_ids"].shape == (1, 512)


def test_a_copy_of_roberta_gives_later_windows_the_same_type_ids():
    enc, _ = both("roberta")
    options = {"max_length": 8, "return_overflowing_tokens": True}
    copied = pickle.loads(pickle.dumps(enc)).encode_padded(["a"], ["b c d e f g"], **options)
    assert as_lists(copied) == as_lists(enc.encode_padded(["a"], ["b c d e f g"], **options))


def test_each_row_is_the_framed_text_and_then_padding(enc):
    texts = list(tricky_texts(50))
    arrays = enc.encode_padded(texts, pad_id=7)
    assert list(arrays) == NAMES
    assert all(array.dtype == np.int64 and array.flags.c_contiguous for array in arrays.values())
    rows = [enc.encode_ordinary(text, add_special_tokens=True) for text in texts]
    width = max(map(len, rows))
    assert arrays["input_ids"].tolist() == [row + [7] * (width - len(row)) for row in rows]
    assert arrays["attention_mask"].tolist() == [[1] * len(row) + [0] * (width - len(row)) for row in rows]


def test_truncation_leaves_the_framing(enc):
    framed, bare = (enc.encode_ordinary("a b c d e f g h", add_special_tokens=framed) for framed in (True, False))
    dropped = bare[len(bare) - (len(framed) - 5) :]
    [row] = enc.encode_padded(["a b c d e f g h"], max_length=5, pad_id=0)["input_ids"].tolist()
    assert len(row) == 5
    assert sorted(row + dropped) == sorted(framed)


def test_no_texts_make_empty_arrays():
    assert families.load("wordpiece").encode_padded([])["input_ids"].shape == (0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": ["a", "b"]}, "1 texts and 2 pairs"),
        ({"pairs": ["a"], "max_length": 2}, "special tokens alone take 3"),
        ({"max_length": -1}, "must not be negative"),
        ({"padding": "max_length"}, "needs a max_length"),
        ({"padding": "max_length", "max_length": 2**62}, "no memory"),
        ({"padding_side": "top"}, '"right" or "left"'),
        ({"pad_id": -1}, "must be a token ID"),
        ({"truncation": "longest"}, "truncation must be"),
        ({"truncation_side": "top"}, "truncation_side must be"),
        ({"max_length": 5, "stride": 4}, "stride is 4"),
        ({"pairs": ["b c d e"], "max_length": 6, "stride": 2}, "text 0: stride is 2, and must be under the 2 tokens"),
        ({"pairs": ["b c"], "max_length": 5, "truncation": "only_first"}, "the second text alone fills"),
        ({"max_length": 2, "return_overflowing_tokens": True}, "no window can move"),
        ({"max_length": 2, "padding": "max_length", "truncation": False}, "truncation is off"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        families.load("wordpiece").encode_padded(["a"], **options)


@pytest.mark.parametrize(
    ("texts", "is_split", "message"),
    [
        (["a", "b"], True, "text 0: with is_split_into_words"),
        ([["a"], ["b", 3]], True, "text 1: word 1: expected a str, and got int"),
        (["a", ["b"]], False, "text 1: expected a str, and got list"),
    ],
)
def test_words_and_texts_are_not_taken_for_each_other(texts, is_split, message):
    with pytest.raises(TypeError, match=message):
        families.load("wordpiece").encode_padded(texts, is_split_into_words=is_split)


def test_a_padding_token_is_never_guessed():
    with pytest.raises(ValueError, match="pass pad_id="):
        tokmill.get_encoding("gpt2").encode_padded(["a"])
