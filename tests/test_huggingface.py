"""tokenizer.json, merges.txt and vocab.txt, held to the tokenizers library."""

import json
import os
import pickle
import random
import subprocess
import sys
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

import tokmill
from families import every_scalar, fast_path, prose, tricky_texts
from fixtures import DATA, TOKENIZERS_1

REAL = ["gpt2", "roberta", "smollm2", "deepseek", "bert", "minilm", "t5"]
MARKERS = ["<s>", "</s>", "<mask>", "[MASK]", "<|endoftext|>", "<|im_start|>", "<｜User｜>", "<extra_id_1>"]


def reference(name):
    theirs = Tokenizer.from_file(str(DATA / name / "tokenizer.json"))
    theirs.no_padding()
    theirs.no_truncation()
    return theirs


def assert_same(ours, theirs, texts):
    for text in texts:
        theirs.encode_special_tokens = False
        expected = theirs.encode(text)
        assert ours.encode(text, allowed_special="all", add_special_tokens=True) == expected.ids
        located = (expected.ids, expected.offsets, expected.word_ids)
        assert ours._encode_plainly(text, allowed_special="all", add_special_tokens=True) == located, text
        assert fast_path(ours, text, allowed_special="all", add_special_tokens=True) == located, text
        # BPEDecoder panics on no tokens.
        for skip in (False, True) if theirs.decoder is None or set(expected.ids) - ours._special_token_values else ():
            assert ours.decode(expected.ids, skip_special_tokens=skip) == theirs.decode(expected.ids, skip)
        theirs.encode_special_tokens = True
        assert ours.encode_ordinary(text) == theirs.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("name", REAL)
def test_real_files(name):
    ours, theirs = tokmill.from_file(DATA / name), reference(name)
    assert_same(ours, theirs, [*tricky_texts(600, extra=MARKERS), prose()[:100_000]])
    assert ours.n_vocab == theirs.get_vocab_size()
    assert ours.pieces("Tokenization, héllo") == theirs.encode("Tokenization, héllo", add_special_tokens=False).tokens
    assert all(ours.token_to_id(token) == id for token, id in list(theirs.get_vocab().items())[::50])


THREE_DIGITS = pre.Split(Regex("[0-9][0-9][0-9]"), "isolated")


@pytest.mark.parametrize(
    ("stages", "model", "trainer"),
    [
        # Falcon's. To `Digits`, some letters of the byte alphabet are digits, so it splits inside characters.
        ([pre.Punctuation("contiguous"), pre.ByteLevel(False), pre.Digits(), THREE_DIGITS], "BPE", "BpeTrainer"),
        ([pre.ByteLevel(), pre.Punctuation(), pre.ByteLevel(False)], "BPE", "BpeTrainer"),
        ([pre.ByteLevel()], "Unigram", "UnigramTrainer"),
        ([pre.ByteLevel()], "WordLevel", "WordLevelTrainer"),
        ([pre.Whitespace()], "WordLevel", "WordLevelTrainer"),
        ([], "WordLevel", "WordLevelTrainer"),
    ],
)
def test_stages_after_byte_level_and_models_of_whole_words(stages, model, trainer, tmp_path):
    is_unigram = model == "Unigram"
    unknown = {"unk_token": "<unk>"}
    theirs = Tokenizer(getattr(models, model)(**({} if is_unigram else unknown)))
    theirs.pre_tokenizer = pre.Sequence(stages)
    theirs.post_processor = processors.ByteLevel()
    theirs.decoder = decoders.ByteLevel() if len(stages) > 1 else None
    options = {"vocab_size": 400, "special_tokens": ["<unk>", "<s>"]} | (unknown if is_unigram else {})
    theirs.train_from_iterator(tricky_texts(200, parts=9), getattr(trainers, trainer)(**options))
    theirs.save(str(tmp_path / "tokenizer.json"))
    ours = pickle.loads(pickle.dumps(tokmill.from_file(tmp_path)))
    theirs = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert_same(ours, theirs, [*tricky_texts(200, parts=9, extra=["<s>", "1234567"]), prose()[:20_000]])


@pytest.mark.parametrize("name", ["gpt2", "deepseek", "bert", "t5"])
def test_every_scalar_value(name):
    ours, theirs = tokmill.from_file(DATA / name), reference(name)
    for text in every_scalar("a{0}b {0} "):
        [expected] = theirs.encode_batch_fast([text], add_special_tokens=False)
        assert ours.encode_ordinary(text) == expected.ids
        assert ours.decode(expected.ids) == theirs.decode(expected.ids, False)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("gpt2", lambda folder: tokmill.from_merges(folder / "merges.txt")),
        ("roberta", lambda folder: tokmill.from_merges(folder / "merges.txt", vocab=folder / "vocab.json")),
        ("roberta", lambda folder: tokmill.from_file(folder / "merges.txt")),
        ("bert", lambda folder: tokmill.from_file(folder / "vocab.txt")),
    ],
)
def test_plain_files_equal_the_json_beside_them(name, load):
    ours, theirs = load(DATA / name), reference(name)
    assert ours.n_vocab == theirs.get_vocab_size()
    for text in tricky_texts(500, extra=[theirs.id_to_token(min(theirs.get_added_tokens_decoder()))]):
        ids = theirs.encode(text, add_special_tokens=False).ids
        assert ours.encode(text, allowed_special="all") == ids
        assert ours.decode(ids) == theirs.decode(ids, False)


@cache
def trained(kind):
    """A small model, as JSON, that knows only some characters."""
    fallback = [f"<0x{byte:02X}>" for byte in range(256)] if "fallback" in kind else []
    common = {"vocab_size": 500 + len(fallback), "special_tokens": ["<unk>", *fallback], "show_progress": False}
    affixes = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"} if "affixes" in kind else {}
    if "unigram" in kind:
        theirs, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer(unk_token="<unk>", **common)
    elif "wordpiece" in kind:
        theirs, trainer = Tokenizer(models.WordPiece(unk_token="<unk>")), trainers.WordPieceTrainer(**common)
    else:
        alphabet = pre.ByteLevel.alphabet() if "bytes" in kind else []
        theirs, trainer = (
            Tokenizer(models.BPE(**affixes)),
            trainers.BpeTrainer(initial_alphabet=alphabet, **affixes, **common),
        )
    theirs.pre_tokenizer = pre.ByteLevel() if "bytes" in kind else pre.Metaspace()
    theirs.train_from_iterator([*tricky_texts(12, seed=5), prose()[:4000]], trainer)
    file = json.loads(theirs.to_str())
    file["added_tokens"] = file["added_tokens"][:1]
    file["model"] |= {"byte_fallback": bool(fallback), "fuse_unk": "fuse" in kind, "ignore_merges": "whole" in kind}
    file["model"] |= {"unk_token": "<unk>"} if "unk" in kind else {}
    if "whole" in kind:
        del file["model"]["merges"][::7]
    return json.dumps(file)


def small(kind="bpe fallback", added=(), **stages):
    theirs = Tokenizer.from_str(trained(kind))
    for stage, value in stages.items():
        setattr(theirs, stage, value)
    theirs.add_tokens(list(added))
    return theirs


def llama_decoder():
    return decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )


def precompiled():
    return reference("t5").normalizer


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
REGEXES = [
    r"\p{N}{1,3}+",
    r"\w+",
    r"[\w']+|\W",
    r"\s+$",
    r"^.",
    r"\b",
    r"(?i:'s|'ll)",
    r" ?[^(\s|[.,。、])]+",
    r"a{,2}s",
    r"\d{2}?-",
]
SCHEMES = ["always", "first", "never"]
FLAGS = ["single_word", "lstrip", "rstrip", "normalized", "special"]
PARTS = {
    **{
        kind: lambda kind=kind: small(kind)
        for kind in [
            "bpe",
            "bpe unk",
            "bpe unk fuse",
            "bpe fallback unk",
            "bpe whole",
            "bytes",
            "bytes whole",
            "unigram",
            "unigram fallback",
            "wordpiece",
        ]
    },
    **{
        name: lambda name=name: small(normalizer=getattr(normalizers, name)())
        for name in [
            "NFC",
            "NFD",
            "NFKC",
            "NFKD",
            "Nmt",
            "Lowercase",
            "StripAccents",
            "Strip",
            "BertNormalizer",
            "ByteLevel",
        ]
    },
    **{
        name: lambda name=name: small(pre_tokenizer=getattr(pre, name)())
        for name in ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "Punctuation", "Digits", "FixedLength"]
    },
    **{
        f"{behavior} {invert}": lambda b=behavior, i=invert: small(
            "bpe unk fuse", pre_tokenizer=pre.Split(Regex(r"[ as]"), b, i)
        )
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
    **{
        regex: lambda regex=regex: small("wordpiece", pre_tokenizer=pre.Split(Regex(regex), "isolated"))
        for regex in REGEXES
    },
    **{
        f"{scheme} {split}": lambda s=scheme, split=split: small(
            normalizer=normalizers.Sequence([normalizers.Nmt(), normalizers.Strip()]) if split else None,
            pre_tokenizer=pre.Metaspace(prepend_scheme=s, split=split),
            decoder=decoders.Metaspace(prepend_scheme=s),
            added=["the"],
        )
        for scheme in SCHEMES
        for split in (False, True)
    },
    **{
        f"added {flag}": lambda flag=flag: small(
            normalizer=normalizers.Lowercase(),
            added=[
                AddedToken(token, **{**dict.fromkeys(FLAGS, False), flag: True})
                for token in ("the", "Word", "<x>", "<x>s")
            ],
        )
        for flag in FLAGS
    },
    "llama 2": lambda: small(
        "bpe fallback unk fuse",
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        pre_tokenizer=None,
        decoder=llama_decoder(),
    ),
    "clip": lambda: small(
        "bytes affixes unk",
        normalizer=normalizers.Sequence(
            [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]
        ),
        pre_tokenizer=pre.Sequence(
            [pre.Split(Regex(r"'s|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"), "removed", True), pre.ByteLevel(False)]
        ),
        decoder=decoders.ByteLevel(),
    ),
    "suffix": lambda: small("bpe affixes unk", pre_tokenizer=pre.Whitespace(), decoder=decoders.BPEDecoder()),
    "albert": lambda: small(
        "unigram",
        normalizer=normalizers.Sequence(
            [normalizers.Replace("--", "-"), precompiled(), normalizers.Replace(Regex(" {2,}"), " ")]
        ),
    ),
    "cased bert": lambda: small(
        "wordpiece",
        normalizer=normalizers.BertNormalizer(False, False, True, False),
        pre_tokenizer=pre.BertPreTokenizer(),
        decoder=decoders.WordPiece(),
        post_processor=processors.BertProcessing(("a", 1), ("b", 2)),
    ),
    "delimiter": lambda: small(
        pre_tokenizer=pre.CharDelimiterSplit("-"),
        decoder=decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()]),
    ),
    "processor sequence": lambda: small(
        "bytes",
        pre_tokenizer=pre.Sequence([pre.Digits(True), pre.ByteLevel(True)]),
        post_processor=processors.Sequence(
            [
                processors.ByteLevel(trim_offsets=True),
                processors.TemplateProcessing("<unk> $A", special_tokens=[("<unk>", 0)]),
            ]
        ),
    ),
}


@pytest.mark.parametrize("part", PARTS)
def test_each_part_of_a_pipeline(part, tmp_path):
    PARTS[part]().save(str(path := tmp_path / "tokenizer.json"))
    ours, theirs = tokmill.from_file(path), Tokenizer.from_file(str(path))
    assert_same(ours, theirs, tricky_texts(250, extra=["<x>", "<unk>", "the", "<0x41>"]))
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, tricky_texts(20, seed=1))
    rng = random.Random(0)
    for ids in (rng.choices(range(1, 400), k=8) for _ in range(50)):
        assert ours.decode(ids) == theirs.decode(ids, False)


@pytest.mark.parametrize("name", ["NFC", "NFKD", "Lowercase", "StripAccents"])
def test_normalizers_have_the_references_unicode_tables(name, tmp_path):
    theirs = small(
        "bytes",
        normalizer=getattr(normalizers, name)(),
        pre_tokenizer=pre.ByteLevel(False),
        decoder=decoders.ByteLevel(),
    )
    theirs.save(str(tmp_path / "tokenizer.json"))
    ours = tokmill.from_file(tmp_path)
    for text in every_scalar("{0}\u0323"):
        assert ours.decode(ours.encode(text)) == theirs.normalizer.normalize_str(text)


@pytest.mark.parametrize("source", ["roberta", "deepseek", "bert", "t5", "smollm2", "llama 2", "first False", "bytes"])
def test_version_2_files_equal_tokenizers_1(source, tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    (reference(source) if source in REAL else PARTS[source]()).save(str(old))
    program = """
import json, sys, tokenizers
tokenizers.Tokenizer.from_file(sys.argv[1]).save(sys.argv[2])
theirs = tokenizers.Tokenizer.from_file(sys.argv[2]).compile()
print(json.dumps([list(theirs.encode(text).ids) for text in json.load(sys.stdin)]))"""
    texts = list(tricky_texts(300, extra=MARKERS))
    env = {**os.environ, "PYTHONPATH": str(TOKENIZERS_1)}
    expected = subprocess.check_output(
        [sys.executable, "-c", program, old, new], input=json.dumps(texts).encode(), env=env
    )
    assert json.loads(new.read_bytes())["version"] == "2.0"
    assert tokmill.from_file(new).encode_batch(texts, allowed_special="all", add_special_tokens=True) == json.loads(
        expected
    )
