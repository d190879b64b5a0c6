"""What holds for every family."""

import pytest

from families import load, prose, tricky_texts


def test_a_special_token_in_the_text_raises_only_in_tiktokens_calls(enc):
    token = min(enc.special_tokens_set)
    with pytest.raises(ValueError, match="disallowed special token"):
        enc.encode(f"a {token} b")
    ids = enc.encode_ordinary(f"a {token} b")
    assert enc.count(f"a {token} b") == len(enc.pieces(f"a {token} b")) == len(ids)
    assert enc.token_to_id(token) in enc.encode(f"a {token} b", allowed_special={token})


def test_text_long_enough_to_be_cut_and_shared_out_equals_the_plain_path(enc):
    text = "".join(tricky_texts(16_000, extra=sorted(enc.special_tokens_set)[:2])) + prose()
    for allowed in (set(), "all"):
        expected, *_ = enc._encode_plainly(text, allowed_special=allowed, add_special_tokens=True)
        assert enc.encode(text, allowed_special=allowed, disallowed_special=(), add_special_tokens=True) == expected


def test_a_chat_that_is_sent_again_at_each_turn_equals_the_plain_path(enc):
    token = min(enc.special_tokens_set)
    chat = ""
    for message in tricky_texts(12, parts=600):
        chat += token + message
        expected, *_ = enc._encode_plainly(chat, allowed_special="all")
        assert enc.encode(chat, allowed_special="all") == expected


def test_a_line_that_comes_again_equals_the_plain_path_whatever_the_call_and_the_added_tokens(enc):
    token = min(enc.special_tokens_set)
    lines = [*tricky_texts(60, parts=4, extra=[token]), "a lyon b"]
    for line in lines:
        for allowed in (set(), "all"):
            expected, *_ = enc._encode_plainly(line, allowed_special=allowed, add_special_tokens=True)
            repeats = enc.encode_batch(
                [line] * 4, allowed_special=allowed, disallowed_special=(), add_special_tokens=True
            )
            assert repeats == [expected] * 4
    # It shares its parent's caches.
    child = enc.with_tokens(["lyon"])
    assert child.encode_ordinary(lines[-1]) == child._encode_plainly(lines[-1])[0]


def test_a_limited_count_is_cut_into_sections_without_changing(enc):
    for text in tricky_texts(40, parts=8000):
        count = len(enc.encode_ordinary(text))
        assert [enc.count(text, limit) for limit in (count, count // 2, 0)] == [
            count,
            min(count, count // 2 + 1),
            min(count, 1),
        ]


def test_tokens_and_ids_are_inverses(enc):
    ids = enc.encode("Hello, tokenization")
    assert [enc.token_to_id(piece) for piece in enc.pieces("Hello, tokenization")] == ids
    assert [enc.id_to_token(token_id) for token_id in ids] == enc.pieces("Hello, tokenization")
    assert enc.decode_tokens_bytes(
        map(enc.encode_single_token, enc.decode_tokens_bytes(ids))
    ) == enc.decode_tokens_bytes(ids)
    assert (enc.token_to_id("no such token"), enc.id_to_token(10**9), enc.id_to_token(-1)) == (None, None, None)


def test_decode_can_skip_unknown_and_special_ids(enc):
    ids, special = enc.encode("hello world"), enc.token_to_id(min(enc.special_tokens_set))
    with pytest.raises(KeyError):
        enc.decode([*ids, 10**7])
    assert enc.decode([-100, *ids, 10**7], skip_unknown=True) == "hello world"
    assert enc.decode([*ids, special], skip_special_tokens=True) == "hello world"


def test_offsets_index_the_python_str(enc):
    text = "😀 \ud83d\ude00 \ud800 é word"
    start, end = enc.encode_with_offsets(text)[1][-1]
    assert (text[start:end].strip(), end) == ("word", len(text))


def test_calls_that_need_ranks_or_bytes_say_so():
    bert = load("wordpiece")
    with pytest.raises(ValueError, match="tiktoken ranks"):
        bert.encode_with_unstable("hello")
    with pytest.raises(ValueError, match="byte-level"):
        bert.decode_with_offsets([7592])
    assert not hasattr(bert, "_mergeable_ranks")
