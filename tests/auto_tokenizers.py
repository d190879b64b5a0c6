"""transformers' tokenizers, plain and accelerated, and all that a caller can see of their results."""

import copy
import pickle
import random
from collections.abc import Mapping
from functools import cache

import numpy as np
from tokenizers import Encoding
from transformers import AutoTokenizer, BatchEncoding, BertTokenizer, LlamaTokenizer, RobertaTokenizer, T5Tokenizer

import tokmill
from families import prose, tricky_texts
from fixtures import DATA

MODELS = {
    "bert": BertTokenizer,
    "roberta": RobertaTokenizer,
    "smollm2": AutoTokenizer,
    "t5": T5Tokenizer,
    "mistral": LlamaTokenizer,
}
FIELDS = ("ids", "type_ids", "tokens", "offsets", "attention_mask", "special_tokens_mask", "word_ids", "sequence_ids")
BY_TOKEN = ("token_to_sequence", "token_to_chars", "token_to_word")
BY_SEQUENCE = ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word")
SWITCHES = (
    *("return_token_type_ids", "return_special_tokens_mask", "return_offsets_mapping", "return_length"),
    *("return_overflowing_tokens", "split_special_tokens"),
)


def load(name):
    options = {"pad_token": "<unk>", "add_bos_token": True} if name == "mistral" else {}
    return MODELS[name].from_pretrained(DATA / name, **options)


def load_pair(name):
    return load(name), tokmill.accelerate(load(name))


# For the tests that change neither.
shared_pair = cache(load_pair)


def small_pair(name):
    """With a vocabulary of a few hundred tokens, which is quick to copy and to compile."""
    return pickle.loads(_small(name)), tokmill.accelerate(pickle.loads(_small(name)))


@cache
def _small(name):
    whole = copy.copy(shared_pair(name)[0])
    return pickle.dumps(whole.train_new_from_iterator([[prose()[:4000]]], 400, show_progress=False))


def is_ours(batch):
    return type(batch.encodings[0]) is not Encoding


def seen(value):
    """As plain data that also tells types apart."""
    if isinstance(value, BatchEncoding):
        return seen(value.data), seen(value.encodings)
    if isinstance(value, Encoding):
        fields = {name: getattr(value, name) for name in FIELDS}
        places = sorted({0, 1, 2, len(value) // 2, max(len(value) - 1, 0), len(value)})
        answers = [getattr(value, name)(at) for name in BY_TOKEN for at in places]
        for sequence in range(value.n_sequences):
            answers += [getattr(value, name)(at, sequence) for name in BY_SEQUENCE for at in places]
        return repr(value), repr(fields), answers, [seen(row) for row in value.overflowing]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.flags.owndata, seen(value.tolist())
    if isinstance(value, Mapping):
        return [(key, seen(item)) for key, item in value.items()]
    if isinstance(value, list | tuple) and not all(type(item) is int for item in value):
        return type(value), [seen(item) for item in value]
    return repr(value)


def outcome(work, tokenizer):
    try:
        return work(tokenizer)
    except KeyboardInterrupt:
        raise
    # A panic of tokenizers is no Exception.
    except BaseException as error:
        return f"{type(error).__name__}: {error}"


def assert_same(pair, work):
    """Gives the accelerated tokenizer's result."""
    plain, ours = map(work, pair)
    assert seen(ours) == seen(plain)
    return ours


def random_call(seed, extra):
    """A call with any form of input and any options. `extra` are more fragments for its texts."""
    rng = random.Random(seed)
    texts = tricky_texts(100, seed=seed, parts=14, extra=extra)
    has_words = rng.random() < 0.25
    size = rng.choice([None, 1, 2, 3])

    def one():
        return [next(texts)[:8] for _ in range(rng.randint(0, 5))] if has_words else next(texts)

    sides = [one() if size is None else [one() for _ in range(size)] for _ in range(rng.randint(1, 2))]
    options = {name: rng.random() < 0.3 for name in SWITCHES} | {
        "is_split_into_words": has_words,
        "add_special_tokens": rng.random() < 0.7,
        "padding": rng.choice([False, True, "max_length"]),
        "padding_side": rng.choice(["left", "right"]),
        "pad_to_multiple_of": rng.choice([None, None, 4]),
        "truncation": rng.choice([False, True, True, "only_first", "only_second"]),
        "max_length": rng.choice([4, 12, 16, 17, 24, 40]),
        "stride": rng.choice([0, 0, 2]),
        "return_tensors": rng.choice([None, None, "np"]),
        "verbose": False,
    }
    side = rng.choice(["left", "right"])

    def call(tokenizer):
        tokenizer.truncation_side = side
        try:
            return tokenizer(*sides, **options)
        finally:
            tokenizer.truncation_side = "right"

    return call


def assert_random_calls_agree(pair, seeds, extra=()):
    """Gives the number of calls that we answered, and not tokenizers."""
    answered = 0
    extra = [*extra, *pair[0].all_special_tokens[:5]]
    for seed in seeds:
        plain, ours = (outcome(random_call(seed, extra), tokenizer) for tokenizer in pair)
        assert seen(ours) == seen(plain), seed
        answered += isinstance(ours, BatchEncoding) and is_ours(ours)
    return answered


def assert_random_ids_decode_alike(pair, seeds):
    size = len(pair[0])
    pools = range(size), range(min(size, 400)), range(size - 8, size + 8), pair[0].all_special_ids
    for seed in seeds:
        rng = random.Random(seed)
        ids = [rng.choice(rng.choice(pools)) for _ in range(rng.randint(0, 40))]
        plain, ours = (tokenizer.decode(ids, skip_special_tokens=seed % 2 == 0) for tokenizer in pair)
        assert ours == plain, ids
