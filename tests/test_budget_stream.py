import random

import pytest
import sentencepiece
from tokenizers import Regex, Tokenizer, decoders, models

import families
import tokmill
from families import tricky_texts
from fixtures import DATA

LLAMA = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
CHAINS = {
    "none": None,
    "llama": LLAMA,
    "gemma": LLAMA[:3],
    "fallback, then metaspace": [decoders.ByteFallback(), decoders.Metaspace()],
    "fused first": [decoders.ByteFallback(), decoders.Fuse(), decoders.Replace("▁", " "), decoders.Metaspace("a")],
    "suffix": [decoders.BPEDecoder()],
    "wordpiece": [decoders.WordPiece()],
    "byte level": [decoders.ByteLevel(), decoders.Strip(" ", 2, 0)],
    "whole text": [decoders.Fuse(), decoders.Replace(Regex("a+"), "A")],
    "suffix, then more": [decoders.BPEDecoder(), decoders.Replace(" ", "_")],
}
TOKENS = ["a", "▁", "▁a", "a▁", " ", "a</w>", "a</w>b</w>", "##a", ".", "n't", "Ġ", "Ġa", "Ã", "©", "\ufffd"]
TOKENS += [f"<0x{byte:02X}>" for byte in "\n é語😀".encode() + b"\xff"]


def small_tokenizer(chain, folder):
    reference = Tokenizer(models.BPE({token: id for id, token in enumerate(TOKENS)}, []))
    reference.add_special_tokens(["<s>"])
    if chain:
        reference.decoder = decoders.Sequence(chain)
    reference.save(str(folder / "tokenizer.json"))
    return tokmill.from_file(folder / "tokenizer.json"), reference


def parts(enc, ids, prompt=None, **options):
    decoder = enc.stream_decoder(prompt, **options)
    return [*map(decoder.push, ids), decoder.flush()]


def spoilt_ids(enc, count):
    """The IDs of real text, with some lost, repeated or put in at random."""
    rng = random.Random(0)
    for text in tricky_texts(count):
        ids = enc.encode_ordinary(text, add_special_tokens=True)
        for _ in range(rng.randint(0, 4)):
            at = rng.randint(0, len(ids))
            ids[at : at + rng.randint(0, 1)] = rng.choices([*ids, rng.randrange(300)], k=rng.randint(0, 2))
        yield ids


def test_the_parts_join_to_what_decode_gives(enc):
    for nth, ids in enumerate(spoilt_ids(enc, 600)):
        options = {"skip_special_tokens": nth % 2 == 0}
        assert "".join(parts(enc, ids, **options)) == enc.decode(ids, **options)


@pytest.mark.parametrize("family", ["bpe-model", "unigram-model"])
def test_the_parts_join_to_what_sentencepiece_gives(family):
    enc = families.load(family)
    reference = sentencepiece.SentencePieceProcessor(str(DATA / families.FILES[family]))
    for ids in spoilt_ids(enc, 600):
        assert "".join(parts(enc, ids)) == reference.decode(ids)


def test_a_denormalizer_sees_the_whole_text(tmp_path):
    (tmp_path / "rules.tsv").write_text("61 62\t58\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b c"]),
        model_prefix=tmp_path / "tiny",
        vocab_size=7,
        denormalization_rule_tsv=tmp_path / "rules.tsv",
        minloglevel=2,
    )
    enc = tokmill.from_file(tmp_path / "tiny.model")
    assert "".join(parts(enc, enc.encode("cab a"))) == "cX a"


@pytest.mark.parametrize("name", CHAINS)
def test_the_parts_join_to_what_tokenizers_gives(name, tmp_path):
    enc, reference = small_tokenizer(CHAINS[name], tmp_path)
    rng = random.Random(1)
    runs = [[id] for id in range(enc.n_vocab)] + [
        [TOKENS.index(f"<0x{b:02X}>") for b in c.encode()] for c in "é語😀"
    ] * 3
    for _ in range(600):
        ids, skip = [id for run in rng.choices(runs, k=rng.randint(0, 8)) for id in run], rng.random() < 0.5
        assert "".join(parts(enc, ids, skip_special_tokens=skip)) == reference.decode(ids, skip_special_tokens=skip)


def test_stripping_the_end_holds_back_only_what_may_be_stripped(tmp_path):
    enc, _ = small_tokenizer([decoders.Fuse(), decoders.Strip(" ", 0, 2)], tmp_path)
    assert parts(enc, map(TOKENS.index, "a   a  ")) == ["a", "", "", " ", "  a", "", "", ""]


def test_only_an_unfinished_character_is_held_back(enc):
    for text in tricky_texts(100, parts=15):
        ids, decoder, shown = enc.encode_ordinary(text), enc.stream_decoder(), ""
        for count, id in enumerate(ids, 1):
            shown += decoder.push(id)
            assert shown.rstrip("\ufffd") == enc.decode(ids[:count]).rstrip("\ufffd")
        assert (shown, decoder.flush()) == (enc.decode(ids), "")


def test_a_primed_decoder_gives_what_follows_the_prompt(enc):
    rng = random.Random(2)
    for ids in spoilt_ids(enc, 300):
        at = rng.randint(0, len(ids))
        assert parts(enc, ids[at:], ids[:at]) == parts(enc, ids)[at:]


@pytest.mark.parametrize(
    ("name", "prompt", "reply", "expected"),
    [
        ("llama", "▁a", "▁a", " a"),
        ("llama", "▁a <0x0A>", "<0x0A> a", "\na"),
        ("llama", "<0x0A> <0xC3>", "<0xA9> a", "éa"),
        ("suffix", "a</w>", "a</w>", " a"),
        ("whole text", "a a .", "a a", "A"),
    ],
)
def test_text_that_was_held_back_from_the_prompt_is_not_repeated(name, prompt, reply, expected, tmp_path):
    enc, _ = small_tokenizer(CHAINS[name], tmp_path)
    prompt, reply = (map(TOKENS.index, tokens.split()) for tokens in (prompt, reply))
    assert "".join(parts(enc, reply, prompt)) == expected


def test_invalid_bytes_do_not_pile_up(tmp_path):
    enc, _ = small_tokenizer(LLAMA, tmp_path)
    assert parts(enc, [TOKENS.index("<0xFF>")] * 100) == ["\ufffd"] * 100 + [""]


def test_an_unknown_id_raises_and_changes_nothing_or_else_is_skipped():
    gpt2 = tokmill.get_encoding("gpt2")
    first, *rest = gpt2.encode_to_numpy("😀")
    decoder = gpt2.stream_decoder([first])
    with pytest.raises(KeyError):
        decoder.push(10**6)
    assert "".join(map(decoder.push, rest)) == "😀"
    assert "".join(parts(gpt2, [first, 10**6, -100, *rest], [-100], skip_unknown=True)) == "😀"


@pytest.mark.parametrize("id", [-100, 2**32])
def test_push_names_an_id_that_is_out_of_range(id):
    with pytest.raises(OverflowError, match=str(id)):
        tokmill.get_encoding("gpt2").stream_decoder().push(id)


def test_a_long_prompt_may_end_inside_a_character(enc):
    ids = enc.encode_ordinary("a " * 40_000 + "𠀀 b")
    for at in range(len(ids) - 5, len(ids)):
        assert parts(enc, ids[at:], ids[:at]) == parts(enc, ids[-10:])[at - len(ids) - 1 :]
