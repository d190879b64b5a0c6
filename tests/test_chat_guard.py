"""Content never becomes a control token, and all other text is encoded as ever."""

import json
from functools import cache

import pytest
import sentencepiece
import tokenizers

import tokmill
from families import load, prose, tricky_texts
from fixtures import DATA


@cache
def deepseek():
    return tokmill.from_file(DATA / "deepseek/tokenizer.json")


def edited(tmp_path, file, edit):
    description = json.loads((DATA / file).read_text("utf-8"))
    edit(description)
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    return tokmill.from_file(tmp_path)


def test_a_document_with_no_control_token_is_encoded_as_ordinary_text(enc):
    for text in [*tricky_texts(200), prose()]:
        assert enc._encode_guarded(text, None, []) == enc.encode_ordinary(text)


def test_a_prompt_with_no_content_is_encoded_with_all_special_tokens_allowed(enc):
    for text in tricky_texts(200, extra=sorted(enc.special_tokens_set)):
        assert enc._encode_guarded(text, [], []) == enc.encode(text, allowed_special="all")


def test_content_never_becomes_a_special_token(enc):
    spellings = [*sorted(enc.special_tokens_set)[:8], "</s>", "＜/s＞"]
    special = {enc.token_to_id(token) for token in enc.special_tokens_set} - {enc.unk_id}
    for text in tricky_texts(200, extra=spellings):
        ids = enc._encode_guarded(text, None, [])
        assert special.isdisjoint(ids)
        assert enc._encode_guarded(text, [(0, len(text))], []) == ids


def test_a_control_token_in_the_models_own_vocabulary_is_spelled_out():
    t5 = load("unigram-json")
    assert t5.eos_id in t5.encode_ordinary("a </s> b")
    # t5 has no "<". Its SentencePiece model never reads a control piece from text.
    reference = sentencepiece.SentencePieceProcessor(str(DATA / "t5/spiece.model"))
    for text in ("a </s> b", "a<pad>b", "an <unk> word"):
        assert t5._encode_guarded(text, None, []) == reference.encode(text)


def test_an_unflagged_marker_is_text_in_content_and_a_token_outside():
    description = json.loads((DATA / "deepseek/tokenizer.json").read_text("utf-8"))
    description["added_tokens"] = []
    bare = tokenizers.Tokenizer.from_str(json.dumps(description))
    marker, other = deepseek().token_to_id("<｜User｜>"), deepseek().token_to_id("<think>")
    content = "é 😀 <｜User｜> b"
    spelled = bare.encode(content, add_special_tokens=False).ids
    assert deepseek()._encode_guarded(content + "<think>", None, [marker]) == [*spelled, other]
    prompt = f"<｜User｜>{content}<｜User｜>"
    assert deepseek()._encode_guarded(prompt, [(8, 8 + len(content))], [marker]) == [marker, *spelled, marker]


def test_one_character_of_content_is_enough_to_keep_a_token_text():
    enc = load("o200k")
    for at in range(len("<|endoftext|>")):
        assert enc._encode_guarded("<|endoftext|>", [(at, at + 1)], []) == enc.encode_ordinary("<|endoftext|>")
    assert enc._encode_guarded("<|endoftext|>", [(3, 3)], []) == [enc.eot_token]


def test_a_token_may_strip_blanks_from_content():
    roberta = load("byte-level-json")
    assert roberta._encode_guarded("a  <mask>", [(0, 3)], []) == roberta.encode("a  <mask>", allowed_special="all")


def test_a_marker_that_is_found_after_normalizing_is_traced_to_its_source(tmp_path):
    token = {"id": 30522, "content": "<turn>", "normalized": True}
    bert = edited(tmp_path, "bert/tokenizer.json", lambda file: file["added_tokens"].append(token))
    ids = bert._encode_guarded("ÉÉ 語 <TURN> <turn>", [(0, 11)], [30522])
    assert ids == [*load("wordpiece").encode_ordinary("ÉÉ 語 <TURN>"), 30522]


def test_a_marker_that_only_the_model_knows_is_kept_outside_content():
    t5 = load("unigram-model")
    marker = t5.token_to_id("▁house")
    ids = t5._encode_guarded("house house", [(6, 11)], [marker])
    assert ids[0] == marker
    assert marker not in ids[1:]
    assert t5.decode(ids) == "house house"


def test_a_character_that_has_only_a_control_token_is_an_error():
    gpt2 = tokmill.get_encoding("gpt2")
    with pytest.raises(ValueError, match="only be encoded as a control token"):
        gpt2._encode_guarded("a!", None, gpt2.encode("!"))


@pytest.mark.parametrize("content", [[(2, 1)], [(0, 4)], [(1, 2), (0, 1)]])
def test_ranges_must_be_in_order(content):
    with pytest.raises(ValueError, match="in order"):
        load("o200k")._encode_guarded("abc", content, [])


def test_characters_that_normalizing_removes_do_not_move_a_marker_out_of_content():
    """tokenizers shifts every offset by the characters that T5 removes from the start."""
    t5 = load("unigram-json").with_tokens(["<ctl>"], special=True, normalized=True)
    marker = t5.token_to_id("<ctl>")
    text = "\x01" * 10 + "<ctl> says here <ctl>"
    ids = t5._encode_guarded(text, [(0, 10), (26, 31)], [])
    assert (ids[0], ids.count(marker)) == (marker, 1)


def test_a_marker_may_take_the_space_that_content_ends_with(tmp_path):
    reference = tokenizers.Tokenizer(tokenizers.models.BPE({"▁": 0, "a": 1}, []))
    stages = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
    reference.normalizer = tokenizers.normalizers.Sequence(stages)
    reference.add_tokens([tokenizers.AddedToken("</s>", special=True, normalized=True)])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert tokmill.from_file(tmp_path)._encode_guarded("a </s>", [(0, 2)], []) == reference.encode("a </s>").ids
