"""One real tokenizer of each family, and text to try on them."""

import random
from functools import cache

import tokmill
from fixtures import DATA

FILES = {
    "o200k": "openai/o200k_base.tiktoken",
    "byte-level-json": "roberta/tokenizer.json",
    "wordpiece": "bert/tokenizer.json",
    "unigram-json": "t5/tokenizer.json",
    "unigram-model": "t5/spiece.model",
    "bpe-model": "mistral/tokenizer.model",
}

FRAGMENTS = [
    *["a", "s", "t", "S", "the", "Word", "WORD", "tokenization", "unbelievabl", "xxx", "'", "'s", "'LL", "n't"],
    *[" ", " ", " ", "  ", "      ", "\n", "\n\n", "\r\n", "\t", "\x0b", "\x85", "\xa0", "\u3000", "▁"],
    *[".", ". ", ",", "-", "-----", "/", "(", "##", "=", "<", "|>", "1", "234", "²", "٣", "。", "、", "’"],
    *["é", "e\u0301", "\u0301", "\u0323", "İ", "ß", "ſ", "Σ", "ﬁ", "Ａ", "слово", "Я", "हिन्दी", "ไทย", "عربي"],
    *["語", "日本語", "の", "カタカナ", "ｶﾞ", "한국어", "鬱", "𠀀", "😀", "❤\ufe0f", "👩\u200d💻"],
    *["\0", "\x1c", "\x7f", "\u200b", "\ufeff", "\ufffd", "\U0001d165", "\U0010ffff"],
]


@cache
def load(family):
    return tokmill.get_encoding("o200k_base") if family == "o200k" else tokmill.from_file(DATA / FILES[family])


def tricky_texts(count, *, seed=0, parts=40, extra=()):
    """Each text draws on a few fragments, so that rare neighbours and long runs both turn up."""
    rng = random.Random(seed)
    for _ in range(count):
        chosen = rng.choices(FRAGMENTS, k=rng.randint(2, 14)) + rng.sample(list(extra), min(2, len(extra)))
        yield "".join(rng.choices(chosen, k=rng.randint(0, parts)))


@cache
def prose():
    """About 600 kB of real English that comes with Python."""
    from pydoc_data.topics import topics

    return "\n\n".join(topics.values())


def fast_path(enc, text, **options):
    """The IDs, offsets and word IDs of the public calls, in the form of `_encode_plainly`."""
    ids, offsets = enc.encode_with_offsets(text, **options)
    options = {"add_special_tokens": False, "pad_id": 0} | options
    [words] = enc.encode_padded([text], return_word_ids=True, **options)["word_ids"].tolist()
    return ids, offsets, [None if word == -1 else word for word in words]


def every_scalar(context):
    """Texts that between them hold every Unicode scalar value. Those in or near use are put into `context`."""
    for start in range(0, 0x110000, 0x800):
        if start != 0xD800:
            in_use = start < 0x34000 or start == 0xE0000
            yield "".join(map((context if in_use else "{0} ").format, map(chr, range(start, start + 0x800))))
