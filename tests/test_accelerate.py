"""An accelerated tokenizer against a plain one. `is_ours` tells which library answered."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np
import pytest
import tokenizers
import transformers
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors

import tokmill
from auto_tokenizers import (
    MODELS,
    assert_random_calls_agree,
    assert_random_ids_decode_alike,
    assert_same,
    is_ours,
    outcome,
    seen,
    shared_pair,
    small_pair,
)
from families import prose, tricky_texts

TEXTS = [*tricky_texts(6), prose()[:200], "The Object, a name: COVID x <L> y <R> z [MASK] <mask> <s>, WORD sword"]


def probe(tokenizer):
    batch = tokenizer(TEXTS, TEXTS[::-1], verbose=False)
    decoded = [tokenizer.decode(batch["input_ids"], skip_special_tokens=skip) for skip in (False, True)]
    return batch, decoded, tokenizer(TEXTS, split_special_tokens=True, verbose=False)


@pytest.mark.parametrize("name", MODELS)
def test_random_calls(name):
    assert assert_random_calls_agree(shared_pair(name), range(120)) > 50


@pytest.mark.parametrize("name", MODELS)
def test_random_ids_are_decoded_by_us(name, monkeypatch):
    assert_random_ids_decode_alike(shared_pair(name), range(200))
    ids = list(range(100, 140))
    plain, ours = shared_pair(name)
    expected = plain.decode(ids)
    monkeypatch.setattr(tokenizers.Tokenizer, "decode", None)
    assert ours.decode(ids) == expected


@pytest.mark.parametrize("name", MODELS)
def test_long_texts_on_several_threads(name, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    plain, ours = shared_pair(name)
    texts = [prose()[start : start + 4000] for start in range(0, 120_000, 4000)]
    expected = plain(texts, verbose=False)
    monkeypatch.delenv("TOKENIZERS_PARALLELISM")
    batch = ours(texts, verbose=False)
    assert is_ours(batch) and batch.data == expected.data and seen(batch[-1]) == seen(expected[-1])
    assert_same((plain, ours), lambda t: t(texts[0], texts[1][:9], truncation=True, max_length=200))


def test_unigram_scores_are_those_in_memory():
    """Scores that pass through JSON as tokenizers reads it move by one bit, and these ties then go the other way."""
    runs = [mark * count for mark in "-=.*" for count in range(1, 30)]
    pair = shared_pair("t5")
    original = assert_same(pair, lambda t: t(runs)["input_ids"])
    assert assert_same(pair, lambda t: copy.deepcopy(t)(runs)["input_ids"]) != original


@pytest.mark.parametrize(
    "texts", [None, [], [[]], ["a", 7], ["a", ("b", "c")], [("a", "b", "c")], "\ud83d\ude00"], ids=ascii
)
def test_odd_input_is_taken_or_refused_as_before(texts):
    for has_words in (False, True, 1):
        assert_same(shared_pair("bert"), lambda t: outcome(lambda t: t(texts, is_split_into_words=has_words), t))  # noqa: B023


@pytest.mark.parametrize("last", [-100, 2**32, 2**32 - 1, 1.5, True, np.int64(7), None], ids=repr)
def test_odd_ids_are_taken_or_refused_as_before(last):
    assert_same(shared_pair("bert"), lambda t: outcome(lambda t: t.decode([*range(1000, 1020), last]), t))


@pytest.mark.parametrize(
    "value", [[1, 2], [[1], [], [[2]]], [[1], (2,)], [1, np.int64(2)], [[np.arange(2)]], []], ids=repr
)
def test_the_wrapped_conversion_equals_transformers_own(value):
    shared_pair("bert")
    wrapped = transformers.tokenization_utils_base.to_py_obj
    assert wrapped is not transformers.utils.to_py_obj and wrapped(value) is not value
    assert seen(wrapped(value)) == seen(transformers.utils.to_py_obj(value))


def test_assistant_masks():
    template = (
        "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
        "{% endgeneration %}{% else %}{{ m.content }}{% endif %}{{ eos_token }}{% endfor %}"
    )
    chat = [{"role": "user", "content": "Où est 東京?"}, {"role": "assistant", "content": "In Japan 😀."}]
    options = {"chat_template": template, "return_assistant_tokens_mask": True}
    batch = assert_same(shared_pair("smollm2"), lambda t: t.apply_chat_template(chat, **options))
    assert is_ours(batch) and set(batch["assistant_masks"]) == {0, 1}


def test_a_row_can_be_copied_changed_and_asked_anything():
    def work(tokenizer):
        batch = tokenizer(TEXTS[-2:], TEXTS[-2:], truncation=True, max_length=40, padding="max_length")
        first, second = batch.encodings
        answers = [outcome(ask, second) for ask in (attrgetter("nothing"), lambda row: row.token_to_word(-1))]
        answers += [second.char_to_token(1, sequence_index=1), second.word_to_tokens(0, 2)]
        copies = pickle.loads(pickle.dumps(batch[1])), tokenizers.Encoding.merge([copy.copy(tokenizer("a")[0])])
        first.truncate(5)
        first.pad(8, direction="left")
        return answers, copies, first

    assert_same(shared_pair("bert"), work)


def test_a_result_keeps_the_tokenizer_and_the_texts_of_its_call():
    def work(tokenizer):
        words = [["The", "object", "names"]]
        batch = tokenizer(words, is_split_into_words=True, truncation=True, max_length=4)
        words[0].clear()
        tokenizer.add_tokens(["names"])
        tokenizer.backend_tokenizer.normalizer.lowercase = False
        tokenizer("other", padding="max_length", max_length=9)
        return batch

    assert is_ours(assert_same(small_pair("bert"), work))


def setting(path, make):
    owner, _, name = path.rpartition(".")
    return lambda t: setattr(attrgetter(f"_tokenizer.{owner}".rstrip("."))(t), name, make(t))


def adding(*tokens, **options):
    return lambda t: t.add_tokens(list(tokens), **options)


def swap_two_ids(tokenizer):
    vocab = tokenizer.get_vocab()
    return models.WordPiece(vocab | {"a": vocab["x"], "x": vocab["a"]}, unk_token="[UNK]")


def replace_a_member(tokenizer):
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence([backend.normalizer])
    tokenizer("warm")
    backend.normalizer[0] = normalizers.Lowercase()


def retrain(tokenizer):
    trainer = tokenizers.trainers.WordPieceTrainer(special_tokens=tokenizer.all_special_tokens, show_progress=False)
    # Training numbers its tokens differently from run to run, unless there is one letter.
    tokenizer.backend_tokenizer.train_from_iterator(["a"], trainer)


def make_special_and_ordinary_again(tokenizer):
    tokenizer.backend_tokenizer.add_special_tokens(["WORD"])
    tokenizer.backend_tokenizer.add_tokens(["WORD"])


def change_the_normalizer_under_a_token(tokenizer):
    tokenizer.add_tokens(["COVID"])
    tokenizer("warm")
    tokenizer.backend_tokenizer.normalizer.lowercase = False


class AtCommas:
    def pre_tokenize(self, text):
        text.split(lambda _, piece: piece.split(",", "isolated"))


def template(_):
    return processors.TemplateProcessing("X $A:1 Y", "$B:2 X:1 $A", [("X", 5), ("Y", 5)])


def trimming(_):
    return processors.ByteLevel(trim_offsets=True)


def framing_then_trimming(tokenizer):
    return processors.Sequence([processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)), trimming(tokenizer)])


FOLLOWED = {
    "words": ("bert", adding("COVID", "name", AddedToken("word", single_word=True))),
    "blanks taken in": ("roberta", adding(AddedToken("<L>", lstrip=True), AddedToken("<R>", rstrip=True))),
    "a normalized special token": ("bert", adding(AddedToken("COVID", normalized=True), special_tokens=True)),
    "once special": ("bert", make_special_and_ordinary_again),
    "once special, and not respelled": ("roberta", make_special_and_ordinary_again),
    "normalizer": ("t5", setting("normalizer", lambda _: normalizers.Lowercase())),
    "member of a sequence": ("t5", replace_a_member),
    "pre-tokenizer": ("bert", setting("pre_tokenizer", lambda _: pre_tokenizers.WhitespaceSplit())),
    "template": ("bert", setting("post_processor", template)),
    "trimming": ("smollm2", setting("post_processor", trimming)),
    "decoder": ("bert", setting("decoder", lambda _: decoders.Fuse())),
    "model of the same size": ("bert", setting("model", swap_two_ids)),
    "model of another kind": ("bert", setting("model", lambda t: models.WordLevel(t.get_vocab(), "[UNK]"))),
    "training": ("bert", retrain),
    "in the normalizer": ("bert", setting("normalizer.lowercase", lambda _: False)),
    "in the pre-tokenizer": ("roberta", setting("pre_tokenizer.add_prefix_space", lambda _: True)),
    "in the decoder": ("bert", setting("decoder.prefix", lambda _: "#")),
    "in the model": ("bert", setting("model.max_input_chars_per_word", lambda _: 3)),
}
REFUSED = {
    "dropout": ("roberta", setting("model.dropout", lambda _: 1.0)),
    "written in Python": ("bert", setting("pre_tokenizer", lambda _: pre_tokenizers.PreTokenizer.custom(AtCommas()))),
    "no post-processor": ("bert", setting("post_processor", lambda _: None)),
    "follows": ("bert", setting("post_processor", framing_then_trimming)),
    "normalized before": ("bert", change_the_normalizer_under_a_token),
}


def assert_change_is_seen(name, change):
    pair = small_pair(name)
    before = assert_same(pair, probe)
    for tokenizer in pair:
        change(tokenizer)
    after = assert_same(pair, probe)
    assert seen(after) != seen(before)
    return pair, after[0]


@pytest.mark.parametrize("case", FOLLOWED)
def test_a_later_change_is_followed(case):
    pair, batch = assert_change_is_seen(*FOLLOWED[case])
    assert is_ours(batch)
    assert_random_calls_agree(pair, range(15), ["COVID", "name", "WORD", "<L>", "<R>"])


@pytest.mark.parametrize("reason", REFUSED)
def test_what_we_cannot_run_goes_to_tokenizers_and_the_log_says_why_once(reason, caplog):
    _, batch = assert_change_is_seen(*REFUSED[reason])
    [message] = (record.message for record in caplog.records if record.name == "tokmill")
    assert not is_ours(batch) and reason in message


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (models.BPE({"a": 0}, [], unk_token="?"), "not in the model's vocabulary"),
        (models.Unigram([("a", -1.0)]), "no unknown token"),
        (models.WordPiece({"[UNK]": 0, "a": 1, "b": 1}), "the same ID"),
    ],
)
def test_a_model_that_we_would_run_otherwise_is_refused_at_once(model, reason, caplog):
    pair = small_pair("bert")
    for tokenizer in pair:
        tokenizer._tokenizer = tokenizers.Tokenizer(model)
        tokenizer.update_post_processor()
    tokmill.accelerate(pair[1])
    assert reason in caplog.text
    assert_same(pair, lambda t: outcome(lambda t: t(["a", "b"]), t))


def test_other_kinds_of_tokenizer(caplog):
    in_python = transformers.ByT5Tokenizer()
    assert tokmill.accelerate(in_python) is in_python and "ByT5Tokenizer is not accelerated" in caplog.text
    with pytest.raises(TypeError, match="expected a transformers tokenizer"):
        tokmill.accelerate("bert")


@pytest.mark.parametrize("library", ["transformers", "tokenizers"])
def test_an_unknown_version_is_left_alone(library, monkeypatch):
    plain, ours = small_pair("bert")
    monkeypatch.setattr(f"{library}.__version__", "9.0.0")
    with pytest.warns(RuntimeWarning, match="this is 9.0.0"):
        assert not is_ours(tokmill.accelerate(plain)("a"))
    with pytest.warns(RuntimeWarning, match="this is 9.0.0"):
        assert not is_ours(copy.deepcopy(ours)("a"))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_copy_is_accelerated_too(clone):
    def work(tokenizer):
        twin = clone(tokenizer)
        twin.add_tokens(["COVID"])
        return probe(twin), probe(tokenizer)

    assert all(is_ours(results[0]) for results in assert_same(small_pair("bert"), work))


def test_use_does_not_change_the_pickle():
    _, ours = small_pair("bert")
    before = pickle.dumps(ours)
    ours(TEXTS)
    assert pickle.dumps(ours) == before


def test_save_pretrained_writes_the_same_files(tmp_path_factory):
    def save(tokenizer):
        folder = tmp_path_factory.mktemp("saved")
        tokenizer(TEXTS, padding=True, truncation=True, max_length=9)
        tokenizer.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}

    assert "tokenizer.json" in assert_same(small_pair("roberta"), save)


def test_threads_share_a_tokenizer_and_a_result():
    def work(tokenizer):
        batch = tokenizer([prose()[:9000]], verbose=False)
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda text: (tokenizer(text), str(batch.word_ids())), TEXTS))

    assert_same(shared_pair("smollm2"), work)


def test_a_dropped_tokenizer_is_freed():
    _, ours = small_pair("bert")
    batch = ours("a")
    backend = weakref.ref(ours.backend_tokenizer)
    del ours
    gc.collect()
    assert backend() is None and batch.tokens() == ["[CLS]", "a", "[SEP]"]
