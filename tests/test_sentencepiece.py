"""SentencePiece models, held to the sentencepiece library."""

import io
import math
import pickle
import random
from collections import Counter

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer, sentencepiece_model_pb2

import tokmill
from families import every_scalar, load, prose, tricky_texts
from fixtures import DATA

REAL = ["t5/spiece.model", "mistral/tokenizer.model", "mistral-v3/tokenizer.model"]


def both(path):
    return tokmill.from_file(path), SentencePieceProcessor(model_file=str(path))


def assert_same(ours, theirs, texts):
    rng = random.Random(0)
    for text in texts:
        ids = theirs.encode(text)
        assert ours.encode_ordinary(text) == ids == ours._encode_plainly(text)[0]
        assert ours.encode_ordinary(text, add_special_tokens=True) == theirs.encode(text, add_bos=theirs.bos_id() >= 0)
        ids.insert(rng.randint(0, len(ids)), rng.randrange(min(300, len(theirs))))
        assert ours.decode(ids) == theirs.decode(ids)


@pytest.mark.parametrize("file", REAL)
def test_real_models(file):
    ours, theirs = both(DATA / file)
    assert_same(ours, theirs, tricky_texts(1500, extra=["</s>", "<unk>", "[INST]", "[REFERENCE_DOC_1]"]))
    roles = [theirs.bos_id(), theirs.eos_id(), theirs.pad_id(), theirs.unk_id()]
    assert [ours.bos_id, ours.eos_id, ours.pad_id, ours.unk_id] == [role if role >= 0 else None for role in roles]
    assert ours.pieces("Tokenization") == theirs.encode("Tokenization", out_type=str)


@pytest.mark.parametrize("file", REAL[:2])
def test_every_scalar_value(file):
    ours, theirs = both(DATA / file)
    for text in every_scalar("a{0}b {0}\u0301 "):
        ids = theirs.encode(text)
        assert ours.encode_ordinary(text) == ids
        assert ours.decode(ids) == theirs.decode(ids)


@pytest.mark.parametrize("file", REAL[:2])
def test_long_text_where_the_running_score_is_rounded_and_rebased(file):
    ours, theirs = both(DATA / file)
    for text in (prose() * 2, prose().replace(". ", ". 1xxx ------- segnate "), "x" * 50_000 + " 語" * 9000):
        assert ours.encode_ordinary(text) == theirs.encode(text)


def train(path, edit=None, **options):
    model, lines = io.BytesIO(), [*prose()[:20_000].splitlines(), *tricky_texts(10, seed=5)]
    options = {"vocab_size": 600, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1, **options}
    SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, **options)
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    if edit:
        edit(proto)
    path.write_bytes(proto.SerializeToString())
    return path


def disuse_some(proto):
    for piece in proto.pieces[5::7]:
        piece.type = piece.UNUSED


def tie_scores(proto):
    for piece in proto.pieces:
        piece.score = -1 - abs(piece.score) // 3


def drop_a_letter(proto):
    next(piece for piece in proto.pieces if piece.piece == "t").piece = "\u0e5b"


def keep_spaces(proto):
    proto.normalizer_spec.escape_whitespaces = False


def denormalize(proto):
    proto.denormalizer_spec.CopyFrom(proto.normalizer_spec)


OPTIONS = [
    {},
    {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False},
    {"user_defined_symbols": ["the", "<x>", "ﬁ", "\n\n", "▁a▁", "- -"], "control_symbols": ["<c>"]},
    {"add_dummy_prefix": False, "normalization_rule_name": "nfkc_cf", "unk_surface": "?"},
    {"treat_whitespace_as_suffix": True},
    {"split_by_whitespace": False, "allow_whitespace_only_pieces": True, "bos_id": -1, "pad_id": 1},
    *({"edit": edit} for edit in (disuse_some, tie_scores, drop_a_letter, keep_spaces, denormalize)),
]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("options", OPTIONS)
def test_each_option_of_a_model(model_type, options, tmp_path):
    ours, theirs = both(train(tmp_path / "small.model", model_type=model_type, **options))
    assert_same(ours, theirs, [*tricky_texts(300, extra=["<x>", "<c>", " a ", "- -"]), prose()[:50_000]])
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, tricky_texts(20, seed=1))
    assert ours.encode_ordinary(prose()) == theirs.encode(prose())


def test_word_models_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"words\.model.*word or character"):
        tokmill.from_file(train(tmp_path / "words.model", model_type="word"))


def test_an_allowed_control_piece_splits_the_text():
    ours, theirs = both(DATA / "mistral/tokenizer.model")
    assert ours.encode("<s>a b</s> c", allowed_special="all") == [1, *theirs.encode("a b"), 2, *theirs.encode(" c")]


def test_offsets_cover_the_characters_before_normalizing():
    text = "  Ａ\u0323 ﬁne  day"
    ids, spans = load("unigram-model").encode_with_offsets(text)
    assert [text[start:end].strip() for start, end in spans][-2:] == ["ﬁne", "day"]
    assert spans[ids.index(load("unigram-model").unk_id)] == (2, 4)
    assert len(ids) == len(spans)


@pytest.mark.parametrize("alpha", [0.1, 0.5])
def test_samples_follow_the_models_distribution(alpha):
    ours, theirs = both(DATA / "t5/spiece.model")
    splits = map(tuple, theirs.nbest_encode("rain", nbest_size=512))
    weights = {ids: math.exp(alpha * sum(map(theirs.get_score, ids))) for ids in splits}
    drawn = Counter(tuple(ours.sample("rain", alpha=alpha, seed=seed)) for seed in range(10_000))
    assert drawn.keys() <= weights.keys()
    for ids, weight in weights.items():
        assert drawn[ids] / 10_000 == pytest.approx(weight / sum(weights.values()), abs=0.02)


def test_sampling_is_seeded_and_only_for_unigram():
    for enc in map(load, ["unigram-model", "unigram-json"]):
        text = "Sampling never changes the text that the tokens spell."
        assert enc.sample(text, seed=1) == enc.sample(text, seed=1) != enc.sample(text, seed=2)
        assert enc.decode(enc.sample(text)) == text
        with pytest.raises(ValueError, match="alpha"):
            enc.sample(text, alpha=math.nan)
    with pytest.raises(ValueError, match="Unigram"):
        load("bpe-model").sample("text")
