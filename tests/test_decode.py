"""`decode` against tokenizers and sentencepiece, for any chain of decoders and any IDs."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers

import families
import tokmill
from fixtures import DATA

LLAMA = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
DECODERS = [
    *LLAMA * 3,
    decoders.ByteLevel(),
    *[decoders.Metaspace(), decoders.Metaspace("a", "never")],
    *[decoders.WordPiece(), decoders.WordPiece("a", cleanup=False), decoders.WordPiece("")],
    *[decoders.BPEDecoder(), decoders.BPEDecoder("a"), decoders.BPEDecoder("")],
    *[decoders.Strip("a", 2, 0), decoders.Strip(" ", 1, 2), decoders.Strip("é", 0, 1)],
    *[decoders.Replace("a", ""), decoders.Replace(" a", "<0x41>"), decoders.Replace("\ufffd", "?")],
    *[decoders.Replace(Regex("a+"), "A"), decoders.Replace(Regex(" ?"), "_"), decoders.Replace("C3", "C2")],
]
WORDS = ["", "a", "▁", "▁a", "a▁", " ", "a</w>", "a</w>b</w>", "##a", ".", "n't", "do not", "Ġa", "Ã", "©", "é", "<0x4"]
WORDS += ["b" * length for length in (30, 31, 32)]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
TOKENS = WORDS + BYTES


def saved(chain, folder, tokens=TOKENS, stride=1):
    """The last word is special, and the one before it decodes in capitals."""
    reference = Tokenizer(models.BPE({token: stride * nth for nth, token in enumerate(tokens)}, []))
    reference.normalizer = normalizers.Replace("b", "B")
    reference.add_tokens([AddedToken(WORDS[-2], normalized=True)])
    reference.add_special_tokens([WORDS[-1]] + ["<s>"] * (stride == 1))
    if chain is not None:
        reference.decoder = decoders.Sequence(chain)
    reference.save(str(folder / "tokenizer.json"))
    return tokmill.from_file(folder / "tokenizer.json"), Tokenizer.from_file(str(folder / "tokenizer.json"))


def random_ids(rng, most):
    """Words, whole characters as bytes, stray bytes, the special token outside the vocabulary and an unknown ID."""
    runs = [[id] for id in [*range(len(WORDS)), len(TOKENS), len(TOKENS) + 1]]
    runs += [[len(WORDS) + byte for byte in run] for run in [*map(str.encode, "\n aé語😀"), b"\xc3", b"\xa9", b"\xff"]]
    chosen = rng.sample(runs, rng.randint(2, len(runs)))
    return [id for run in rng.choices(chosen, k=rng.randint(0, most)) for id in run]


def streamed(enc, ids, **options):
    decoder = enc.stream_decoder(**options)
    return "".join([*map(decoder.push, ids), decoder.flush()])


def test_random_chains_decode_as_in_tokenizers(tmp_path):
    rng, compared = random.Random(0), 0
    for _ in range(250):
        chain = rng.choices(DECODERS, k=rng.randint(0, 4)) if rng.random() < 0.98 else None
        enc, reference = saved(chain, tmp_path)
        for _ in range(12):
            ids, skip = random_ids(rng, 30), rng.random() < 0.5
            options = {"skip_special_tokens": skip, "skip_unknown": True}
            text = enc.decode(ids, **options)
            assert streamed(enc, ids, **options) == text, (reference.decoder, ids, skip)
            try:
                expected = reference.decode(ids, skip_special_tokens=skip)
            except BaseException as error:
                # tokenizers' Strip panics where it would strip a whole token from the end.
                assert type(error).__name__ == "PanicException"
                continue
            assert text == expected, (reference.decoder, ids, skip)
            compared += 1
    assert compared > 2500


@pytest.mark.parametrize("chain", [LLAMA, [decoders.BPEDecoder()], [decoders.ByteLevel()]])
def test_a_long_list_decodes_as_in_tokenizers(chain, tmp_path):
    enc, reference = saved(chain, tmp_path)
    rng = random.Random(1)
    emoji = [len(WORDS) + byte for byte in "😀".encode()] * 9000
    mixed = [id for _ in range(300) for id in random_ids(rng, 200)]
    for ids in ([1, *emoji, 1], [1, *emoji[:-1], 1], [6] * 20_000 + [len(TOKENS)] * 20_000, mixed):
        for skip in (False, True):
            expected = reference.decode(ids, skip_special_tokens=skip)
            assert enc.decode(ids, skip_special_tokens=skip, skip_unknown=True) == expected


@pytest.mark.parametrize("chain", [LLAMA, [decoders.ByteLevel()]])
def test_sparse_ids_decode_as_in_tokenizers(chain, tmp_path):
    enc, reference = saved(chain, tmp_path, WORDS, stride=10_000)
    ids = [10_000 * nth for nth in range(len(WORDS))] * 2
    for skip in (False, True):
        assert enc.decode(ids, skip_special_tokens=skip) == reference.decode(ids, skip_special_tokens=skip)


@pytest.mark.parametrize("family", ["bpe-model", "unigram-model"])
def test_any_ids_decode_as_in_sentencepiece(family):
    enc, rng = families.load(family), random.Random(2)
    reference = sentencepiece.SentencePieceProcessor(str(DATA / families.FILES[family]))
    every = list(range(reference.vocab_size()))
    assert enc.decode(every) == reference.decode(every)
    runs = [reference.encode(text)[-4:] for text in ("😀", "𠀀", "\n", "a b")] + [[0], [1], [2], [reference["▁"]]]
    for _ in range(1000):
        ids = [id for run in rng.choices(runs, k=rng.randint(0, 12)) for id in run[rng.random() < 0.2 :]]
        assert enc.decode(ids) == reference.decode(ids)


@pytest.mark.parametrize("family", ["byte-level-json", "wordpiece", "unigram-json"])
def test_threads_that_meet_every_token_at_once_decode_as_in_tokenizers(family):
    path = DATA / families.FILES[family]
    enc, reference = tokmill.from_file(path), Tokenizer.from_file(str(path))
    ids = list(range(enc.n_vocab)) * 2
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda skip: enc.decode(ids, skip_special_tokens=skip), [False, True] * 2)
    assert list(texts) == [reference.decode(ids, skip_special_tokens=skip) for skip in (False, True)] * 2


def test_a_token_that_is_made_special_is_skipped_by_the_new_encoding_alone():
    bert = families.load("wordpiece")
    ids = bert.encode("a big red dog")
    assert bert.decode(ids, skip_special_tokens=True) == "a big red dog"
    assert bert.with_tokens(["red"], special=True).decode(ids, skip_special_tokens=True) == "a big dog"
    assert bert.decode(ids, skip_special_tokens=True) == "a big red dog"


def test_the_first_unknown_id_is_named(enc):
    with pytest.raises(KeyError, match="1000001"):
        enc.decode([400, 400, 1_000_001, 400, 1_000_002])


def with_decoders(chain, folder):
    file = json.loads(Tokenizer(models.BPE({"a": 0}, [])).to_str())
    (folder / "tokenizer.json").write_text(json.dumps(file | {"decoder": {"type": "Sequence", "decoders": chain}}))
    return tokmill.from_file(folder / "tokenizer.json")


def replace(kind, pattern, content):
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


@pytest.mark.parametrize(
    "decoder",
    [
        replace("String", "a", "aa"),
        replace("String", "", "a"),
        replace("Regex", "b|a", "aa"),
        replace("Regex", "(?=a)", "a"),
        {"type": "BPEDecoder", "suffix": ""},
    ],
)
def test_a_chain_that_doubles_text_ten_times_is_refused(decoder, tmp_path):
    with pytest.raises(ValueError, match="over 1000 times as long"):
        with_decoders([decoder] * 10, tmp_path)


def test_a_chain_within_the_limits_loads(tmp_path):
    assert with_decoders([replace("String", "a", "aa")] * 9, tmp_path).decode([0]) == "a" * 2**9
    assert with_decoders([replace("Regex", r"(?<!b)[a-z]+", "a")] * 100, tmp_path).decode([0, 0]) == "aa"
    with pytest.raises(ValueError, match="101 decoders are over the limit of 100"):
        with_decoders([{"type": "Fuse"}] * 101, tmp_path)
