"""A file with random damage raises ValueError as it loads, or else it encodes, and decodes its own IDs."""

import json
import os
import random

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from test_huggingface import PARTS
from test_sentencepiece import train
from tokenizers import Tokenizer

import tokmill
from families import tricky_texts
from fixtures import DATA

ROUNDS = int(os.environ.get("TOKMILL_TEST_ROUNDS", 150))
VALUES = [None, True, 0, 1, -1, 2**32 - 1, 10**30, 1e308, -1e308, "", " ", "▁", "a", "\0", "(", "é" * 50, [], {}, [[]]]
pytestmark = pytest.mark.filterwarnings("ignore")


def survives(path):
    try:
        enc = tokmill.from_file(path)
    except ValueError:
        return False
    for text in tricky_texts(8, extra=["<unk>", "the"]):
        ids = enc.encode(text, allowed_special="all", add_special_tokens=True)
        assert enc.encode_with_offsets(text, allowed_special="all", add_special_tokens=True)[0] == ids
        enc.decode(ids)
    return True


def damage(value, rng):
    while True:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if not (isinstance(value[key], dict | list) and value[key] and rng.random() < 0.9):
            # A null unk_id is no damage: tokenizers trains such models, and raises on unknown text as we do.
            value[key] = rng.choice(VALUES[1:] if key == "unk_id" else VALUES)
            return
        value = value[key]


@pytest.mark.parametrize(
    "part", ["llama 2", "clip", "albert", "cased bert", "processor sequence", "unigram fallback", "added lstrip"]
)
def test_tokenizer_json(part, tmp_path):
    whole, rng, path, outcomes = PARTS[part]().to_str(), random.Random(0), tmp_path / "tokenizer.json", set()
    for _ in range(ROUNDS):
        file = json.loads(whole)
        damage(file, rng)
        path.write_text(json.dumps(file))
        outcomes.add(survives(path))
    assert outcomes == {True, False}


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_sentencepiece_model(model_type, tmp_path):
    path = train(tmp_path / "small.model", model_type=model_type, user_defined_symbols=["the"])
    whole, rng, outcomes = path.read_bytes(), random.Random(0), set()
    for _ in range(ROUNDS):
        file = bytearray(whole)
        # The pieces and the top of the character map come first, and the flags last.
        file[rng.randrange(-30, 12_000)] = rng.randrange(256)
        path.write_bytes(file)
        outcomes.add(survives(path))
    assert outcomes == {True, False}


def test_a_post_processor_that_adds_an_id_with_no_token_decodes_as_in_tokenizers(tmp_path):
    file = json.loads(PARTS["cased bert"]().to_str())
    file["post_processor"] = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 4_000_000]}
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    enc, reference = tokmill.from_file(tmp_path / "tokenizer.json"), Tokenizer.from_str(json.dumps(file))
    ids = enc.encode("the cat", add_special_tokens=True) * 2
    assert 4_000_000 in ids
    assert enc.decode(ids) == reference.decode(ids, skip_special_tokens=False)


def test_a_byte_piece_that_names_no_byte_is_refused(tmp_path):
    model = ModelProto.FromString((DATA / "mistral/tokenizer.model").read_bytes())
    model.pieces[100].type, model.pieces[1000].type = model.pieces[1000].type, model.pieces[100].type
    (tmp_path / "damaged.model").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="piece 1000 is of the byte type"):
        tokmill.from_file(tmp_path / "damaged.model")
