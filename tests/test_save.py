"""Every saved file gives our IDs in the library that it is for, and a format that could not is refused."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
import tokenizers
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import models, normalizers, pre_tokenizers

import families
import tokmill
from corpora import write
from fixtures import DATA, TOKENIZERS_1
from saved_files import (
    assert_json_agrees,
    assert_model_agrees,
    assert_ranks_agree,
    assert_tokenizers_agrees,
    held_out,
    training_texts,
)
from tokmill._native import CL100K_PATTERN, O200K_PATTERN, R50K_PATTERN

SPECIAL = ["<s>", "</s>", "<pad>"]
PIECES = {
    f"{model}-{'bytes' if fallback else 'unknown'}": {"model": model, "byte_fallback": fallback}
    for model in ("bpe", "unigram")
    for fallback in (False, True)
}
TRAINED = {"byte-bpe": {}, "gpt2-bpe": {"pattern": "gpt2"}, "wordpiece": {"model": "wordpiece", "lowercase": True}}


@cache
def trained(kind):
    return tokmill.train(training_texts(), vocab_size=1200, special_tokens=SPECIAL, **(TRAINED | PIECES)[kind])


def from_ranks(tokens, special=None, pattern=R50K_PATTERN):
    ranks = {token: rank for rank, token in enumerate([*(bytes([byte]) for byte in range(256)), *tokens])}
    return tokmill.Encoding("made", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special or {})


@pytest.mark.parametrize("kind", TRAINED | PIECES)
def test_a_trained_encoding_saves_as_json_and_pickles(kind, tmp_path):
    enc, texts = trained(kind), held_out()
    reference = assert_json_agrees(enc, tmp_path)
    reference.encode_special_tokens = True
    assert reference.encode("a <s> b", add_special_tokens=False).ids == enc.encode_ordinary("a <s> b")
    assert reference.decode(enc.encode("  the  text\n")) == enc.decode(enc.encode("  the  text\n"))
    for copy in tokmill.from_file(tmp_path), pickle.loads(pickle.dumps(enc)):
        assert copy.encode_ordinary_batch(texts) == enc.encode_ordinary_batch(texts)
        assert (copy.bos_id, copy.eos_id, copy.pad_id, copy.unk_id) == (enc.bos_id, enc.eos_id, enc.pad_id, enc.unk_id)


@pytest.mark.parametrize("kind", PIECES)
def test_the_sentencepiece_kinds_save_as_a_model_also_by_way_of_json(kind, tmp_path):
    reference = assert_model_agrees(trained(kind), tmp_path)
    assert (reference.unk_id(), reference.bos_id(), reference.eos_id(), reference.pad_id()) == (0, 1, 2, 3)
    trained(kind).save(tmp_path / "a.json")
    assert_model_agrees(tokmill.from_file(tmp_path / "a.json"), tmp_path)


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_unigram_json_agrees_where_the_names_of_pieces_have_unknown_characters(byte_fallback, tmp_path):
    texts = [text.translate(dict.fromkeys(map(ord, "<x4"))) for text in training_texts()]
    enc = tokmill.train(texts, model="unigram", vocab_size=800, byte_fallback=byte_fallback)
    assert_json_agrees(enc, tmp_path)


def test_unigram_json_agrees_on_a_text_so_long_that_sentencepiece_rounds(tmp_path):
    texts = ["".join(families.tricky_texts(6000, seed=5))]
    assert_json_agrees(trained("unigram-bytes"), tmp_path, texts)
    assert_model_agrees(trained("unigram-bytes"), tmp_path, texts)


def test_trained_bpe_saves_as_ranks_also_by_way_of_json(tmp_path, monkeypatch):
    assert_ranks_agree(trained("byte-bpe"), tmp_path, O200K_PATTERN, monkeypatch)
    trained("byte-bpe").save(tmp_path)
    tokmill.from_file(tmp_path / "tokenizer.json").save(tmp_path / "again.tiktoken")
    assert (tmp_path / "again.tiktoken").read_bytes() == (tmp_path / "ranks.tiktoken").read_bytes()


def test_gpt2s_files_convert_to_each_other(tmp_path):
    tokmill.from_file(DATA / "gpt2/tokenizer.json").save(tmp_path / "a.tiktoken")
    assert (tmp_path / "a.tiktoken").read_bytes() == (DATA / "openai/r50k_base.tiktoken").read_bytes()
    tokmill.get_encoding("r50k_base").save(tmp_path / "merges.txt")
    assert (tmp_path / "merges.txt").read_bytes() == (DATA / "gpt2/merges.txt").read_bytes()
    assert json.loads((tmp_path / "vocab.json").read_bytes()) == json.loads((DATA / "gpt2/vocab.json").read_bytes())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("load", [lambda: trained("gpt2-bpe"), lambda: families.load("byte-level-json")])
def test_merges_and_vocab_are_written_together(load, tmp_path):
    enc = load()
    enc.save(tmp_path / "new" / "my-vocab.json")
    vocab, merges = (str(tmp_path / "new" / name) for name in ("my-vocab.json", "my-merges.txt"))
    reference = tokenizers.ByteLevelBPETokenizer(vocab, merges)
    reference.add_special_tokens(sorted(enc.special_tokens_set))
    assert_tokenizers_agrees(enc, reference, held_out())
    assert tokmill.from_merges(merges, vocab).special_tokens_set >= enc.special_tokens_set


def test_merges_warn_that_their_readers_need_the_pattern(tmp_path):
    with pytest.warns(UserWarning, match="holds no split pattern") as caught:
        trained("byte-bpe").save(tmp_path / "merges.txt")
    assert caught[0].filename == __file__
    reference = tokenizers.Tokenizer(models.BPE.from_file(str(tmp_path / "vocab.json"), str(tmp_path / "merges.txt")))
    split = pre_tokenizers.Split(tokenizers.Regex(O200K_PATTERN), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    reference.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    assert_tokenizers_agrees(trained("byte-bpe"), reference, held_out())


def test_wordpiece_saves_as_vocab_txt(tmp_path):
    with pytest.warns(UserWarning, match='does not mark "<s>" as special'):
        trained("wordpiece").save(tmp_path / "vocab.txt")
    reference = tokenizers.Tokenizer(models.WordPiece.from_file(str(tmp_path / "vocab.txt")))
    reference.normalizer, reference.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    assert_tokenizers_agrees(trained("wordpiece"), reference, held_out())
    families.load("wordpiece").save(tmp_path / "vocab.txt")
    assert (tmp_path / "vocab.txt").read_bytes() == (DATA / "bert/vocab.txt").read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "cl100k_base",
        "llama3/tokenizer.model",
        "tekken/tekken.json",
        "mistral/tokenizer.model",
        "roberta/merges.txt",
        "smollm2/tokenizer.json",
        "bert/vocab.txt",
        "t5/tokenizer.json",
    ],
)
def test_a_loaded_encoding_saves_as_json(name, tmp_path):
    enc = tokmill.resolve(DATA / name if "/" in name else name)
    runs = [" " * length + ending for length in range(40) for ending in ("", "a", "\n ")]
    assert_json_agrees(enc, tmp_path, [*held_out(sorted(enc.special_tokens_set)), *runs, "12345678"])


@pytest.mark.parametrize("family", ["unigram-model", "bpe-model"])
def test_a_loaded_model_saves_as_a_model_with_all_its_settings(family, tmp_path):
    assert_model_agrees(families.load(family), tmp_path)
    original = trainer_spec(DATA / families.FILES[family])
    saved = trainer_spec(tmp_path / "tokenizer.model")
    for field in original.DESCRIPTOR.fields:
        assert getattr(saved, field.name) == getattr(original, field.name), field.name


def trainer_spec(path):
    return ModelProto.FromString(path.read_bytes()).trainer_spec


@pytest.mark.parametrize(
    ("special", "added", "ids"),
    [
        ([], [], (0, -1, -1, -1)),
        (["<pad>", "</s>", "<s>"], [], (0, 3, 2, 1)),
        (["</s>"], ["<pad>", "<s>"], (0, -1, 1, 12)),
    ],
)
def test_a_saved_model_states_its_special_ids(special, added, ids, tmp_path):
    enc = tokmill.train(["low lower"] * 3, vocab_size=12, byte_level=False, special_tokens=special)
    enc.save(tmp_path / "first.model")
    grown = tokmill.from_file(tmp_path / "first.model").with_tokens(added, special=True)
    grown.save(tmp_path / "grown.model")
    saved = trainer_spec(tmp_path / "grown.model")
    assert (saved.unk_id, saved.bos_id, saved.eos_id, saved.pad_id) == ids
    reference = SentencePieceProcessor(model_file=str(tmp_path / "grown.model"))
    assert (reference.unk_id(), reference.bos_id(), reference.eos_id(), reference.pad_id()) == ids


def test_roles_from_a_config_do_not_change_the_framing_of_a_saved_or_pickled_model(tmp_path):
    trained("bpe-bytes").save(tmp_path / "first.model")
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": "</s>", "unk_token": "<pad>"}')
    enc = tokmill.from_file(tmp_path / "first.model")
    enc.save(tmp_path / "new/again.model")
    for copy in (pickle.loads(pickle.dumps(enc)), tokmill.from_file(tmp_path / "new")):
        assert copy.encode("", add_special_tokens=True) == [1]
    assert SentencePieceProcessor(model_file=str(tmp_path / "new/again.model")).unk_id() == 0


@pytest.mark.parametrize("special", [False, True])
def test_added_words_that_look_like_spelled_bytes_decode_as_written_once_saved(special, tmp_path):
    # The last is how a byte-level vocabulary spells the one before it.
    words = ["đem", "<|é.|>", "né", "nÃ©"]
    enc = from_ranks([]).with_tokens(words, special=special)
    text = " and ".join(words)
    ids = enc.encode(text, allowed_special="all")
    reference = assert_json_agrees(enc, tmp_path, [text])
    assert reference.decode(ids, skip_special_tokens=False) == text
    saved = tokmill.from_file(tmp_path)
    for copy in (saved, pickle.loads(pickle.dumps(saved)), pickle.loads(pickle.dumps(enc))):
        assert copy.decode(ids) == text
    with pytest.raises(ValueError, match="cannot hold"):
        enc.save(tmp_path / "merges.txt")


@pytest.mark.parametrize(
    "pattern",
    [CL100K_PATTERN, r"\w+|\W", r"^..|.$|\d{1,2}+|(?:a|b){2}+|[\w']+", r"\b\pL+\b|\s+|\xe9", r"(?i:'s)|[^\s\w]+"],
)
def test_a_pattern_means_the_same_in_json(pattern, tmp_path):
    ranks = trained("byte-bpe")._mergeable_ranks
    assert_json_agrees(tokmill.Encoding("made", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}), tmp_path)


def test_a_token_that_no_merge_makes_and_a_far_id_survive_in_json(tmp_path):
    enc = from_ranks([b"xyz", b"ab"], {"<far>": 900_000, "<near>": 258})
    assert assert_json_agrees(enc, tmp_path, ["xyz xyz<far>abxyz<near>"]).encode("xyz").ids == [256]


def test_json_of_version_2_is_saved_as_version_1_which_both_versions_read(tmp_path):
    def in_tokenizers_1(code):
        program = f"from tokenizers import Tokenizer; t = Tokenizer.from_file('tokenizer.json'); {code}"
        environment = {**os.environ, "PYTHONPATH": str(TOKENIZERS_1)}
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)

    trained("byte-bpe").save(tmp_path)
    ids = json.loads(in_tokenizers_1("t.save('v2.json'); print(list(t.compile().encode('Some  text 12345').ids))"))
    assert ids == trained("byte-bpe").encode("Some  text 12345")
    file = json.loads((tmp_path / "v2.json").read_bytes())
    assert file["version"] == "2.0"
    file["pre_tokenizer"] = {
        "type": "Split",
        "pattern": {"Regex": {"pattern": CL100K_PATTERN, "syntax": "fancy_regex"}},
        "behavior": "Isolated",
        "invert": False,
    }
    (tmp_path / "v2.json").write_text(json.dumps(file))
    assert_json_agrees(tokmill.from_file(tmp_path / "v2.json"), tmp_path)


def reloaded(content):
    with tempfile.TemporaryDirectory() as folder:
        return tokmill.from_file(write(Path(folder, "saved"), content))


def shuffled_ids():
    tokens = [*pre_tokenizers.ByteLevel.alphabet(), "bc", "ab"]
    made = tokenizers.Tokenizer(models.BPE({token: nth for nth, token in enumerate(tokens)}, [("a", "b"), ("b", "c")]))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return reloaded(made.to_str().encode())


def tied_scores():
    model = ModelProto.FromString((DATA / "mistral/tokenizer.model").read_bytes())
    model.pieces[301].score = model.pieces[300].score
    return reloaded(model.SerializeToString())


@pytest.mark.parametrize(
    ("load", "name", "reason"),
    [
        (lambda: families.load("unigram-model"), "a.json", "character map"),
        (lambda: trained("unigram-bytes").with_tokens(["zqx"]), "a.json", "user-defined"),
        (lambda: from_ranks([], {"<a>": 300, "<b>": 300}), "a.json", "share the ID 300"),
        (lambda: from_ranks([b"ab"], {"ab": 300}), "a.json", "spelling or the ID of another"),
        (lambda: from_ranks([b"xyz"], {"end": 300}), "a.json", "in ordinary text"),
        (lambda: from_ranks([], pattern="(?s).+"), "a.json", "a flag"),
        (lambda: families.load("byte-level-json"), "a.tiktoken", "but tiktoken would use it"),
        (shuffled_ids, "a.tiktoken", "merges do not follow its IDs"),
        (tied_scores, "a.json", "have one score"),
        (lambda: tokmill.from_file(DATA / "smollm2"), "a.tiktoken", "single pattern"),
        (lambda: trained("byte-bpe").with_tokens(["zqx"]), "a.tiktoken", "not special"),
        (lambda: trained("bpe-bytes"), "a.tiktoken", "not plain byte-level BPE"),
        (lambda: from_ranks([b"xyz"]), "merges.txt", "which no merge makes"),
        (lambda: trained("wordpiece"), "merges.txt", "not plain byte-level BPE"),
        (lambda: trained("byte-bpe"), "vocab.txt", "not WordPiece"),
        (lambda: trained("wordpiece").with_tokens(["<a>"], special=True), "vocab.txt", "not part of its WordPiece"),
        (lambda: trained("byte-bpe"), "a.model", "neither Unigram nor character-level"),
        (lambda: families.load("unigram-json"), "a.model", "would not split text as"),
        (lambda: trained("byte-bpe"), "a.bin", "names no format"),
    ],
)
def test_a_format_that_cannot_be_exact_is_refused_and_the_old_file_stays(load, name, reason, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=f"{name} .*{reason}"):
        load().save(tmp_path / name)
    assert [(file.name, file.read_text("utf-8")) for file in tmp_path.iterdir()] == [(name, "old")]
