"""tiktoken's surface: the same names, arguments, results and exception types."""

import abc
import copy
import inspect
import pickle

import numpy as np
import pytest
import tiktoken
import tiktoken.load

import tokmill
from families import prose, tricky_texts
from fixtures import DATA

EOT, FIM = "<|endoftext|>", "<|fim_prefix|>"
BYTES = {bytes([byte]): byte for byte in range(256)}
TOY = {"pat_str": r"\w+|\W", "mergeable_ranks": {**BYTES, b"ab": 256}, "special_tokens": {"<s>": 257}}


def outcome(call, subject):
    try:
        result = call(subject)
    except Exception as error:
        return type(error)
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else (type(result), result)


def public_functions(module):
    own = (item for item in vars(module).items() if getattr(item[1], "__module__", "").startswith("tiktoken"))
    return {name: member for name, member in own if inspect.isfunction(member) and not name.startswith("_")}


def assert_takes_the_same_arguments(ours, theirs):
    mine = inspect.signature(ours).parameters
    for place, (name, parameter) in enumerate(inspect.signature(theirs).parameters.items()):
        assert mine[name].kind == parameter.kind
        assert mine[name].default == (() if parameter.default == set() else parameter.default)
        assert parameter.kind == parameter.KEYWORD_ONLY or list(mine)[place] == name


def test_every_function_and_method_takes_the_same_arguments(ours, theirs):
    pairs = [
        (tokmill, tiktoken),
        *((getattr(tokmill, m), getattr(tiktoken, m)) for m in ("core", "load", "model", "registry")),
    ]
    for mine, module in pairs:
        for name, function in public_functions(module).items():
            assert_takes_the_same_arguments(getattr(mine, name), function)
    assert_takes_the_same_arguments(tokmill.Encoding, tiktoken.Encoding)
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        if callable(getattr(theirs, name)):
            assert_takes_the_same_arguments(getattr(ours, name), getattr(theirs, name))
        else:
            assert getattr(ours, name) == getattr(theirs, name)


CALLS = [
    lambda e: e.encode(""),
    lambda e: e.encode(text=f"a{EOT}"),
    lambda e: e.encode(f"a{EOT}b{FIM}", allowed_special="all"),
    lambda e: e.encode(f"a{EOT}b{FIM}", allowed_special={EOT}),
    lambda e: e.encode(f"a{EOT}b{FIM}", allowed_special={EOT, "other"}, disallowed_special=()),
    lambda e: e.encode(f"a{EOT}", allowed_special={EOT}, disallowed_special=[EOT]),
    lambda e: e.encode(f"a{EOT}", disallowed_special=e.special_tokens_set - {EOT}),
    lambda e: e.encode(f"a{EOT}", disallowed_special=None),
    lambda e: e.encode("any text", disallowed_special=["y t"]),
    lambda e: e.encode("a", allowed_special=EOT),
    lambda e: e.encode(None),
    lambda e: e.encode_ordinary(b"bytes"),
    lambda e: e.encode_to_numpy("hello world"),
    lambda e: e.encode_to_numpy(EOT),
    lambda e: e.encode_batch(["a", "", EOT], allowed_special="all", num_threads=2),
    lambda e: e.encode_batch(["a", EOT]),
    lambda e: e.encode_batch(["a", 1]),
    lambda e: e.encode_batch(["a"], num_threads=0),
    lambda e: e.encode_ordinary_batch(iter(["a", EOT])),
    lambda e: e.encode_ordinary_batch([]),
    lambda e: e.encode_single_token("hello"),
    lambda e: e.encode_single_token(EOT.encode()),
    lambda e: e.encode_single_token("not one token"),
    lambda e: e.decode([15339, 100257, 160]),
    lambda e: e.decode([160], errors="strict"),
    lambda e: e.decode([160, 64], "backslashreplace"),
    lambda e: e.decode((15339, True)),
    lambda e: e.decode(np.array([15339, 1917])),
    lambda e: e.decode(np.array([15339, 0, 1917], dtype=np.uint32)[::2]),
    lambda e: e.decode([100256]),
    lambda e: e.decode([-100]),
    lambda e: e.decode([2**32]),
    lambda e: e.decode([2**70]),
    lambda e: e.decode([1.0]),
    lambda e: e.decode(5),
    lambda e: e.decode_bytes([15339, 160]),
    lambda e: e.decode_single_token_bytes(100257),
    lambda e: e.decode_single_token_bytes(100256),
    lambda e: e.decode_tokens_bytes([15339, 160]),
    lambda e: e.decode_with_offsets(e.encode("我非常渴望 to 👩‍💻")),
    lambda e: e.decode_with_offsets([160]),
    lambda e: e.decode_batch([[15339], [], [160]], errors="ignore"),
    lambda e: e.decode_bytes_batch([[15339], [160]]),
    lambda e: e.token_byte_values(),
    lambda e: [e.is_special_token(token) for token in (100257, 0, -1)],
    lambda e: e.is_special_token("a"),
    lambda e: e._encode_single_piece("helloqqqq"),
    lambda e: e._encode_bytes(b"hello  \xe8\xaa"),
    lambda e: repr(e),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_call_has_tiktokens_result_or_exception(call, ours, theirs):
    assert outcome(call, ours) == outcome(call, theirs)


MODULE_CALLS = [
    lambda t: t.list_encoding_names(),
    lambda t: t.get_encoding("no_such_encoding"),
    lambda t: t.get_encoding(None),
    lambda t: t.encoding_for_model("openai/gpt-4o"),
    lambda t: t.encoding_for_model("gpt-4o-mini") is t.get_encoding("o200k_base"),
    lambda t: (t.model.MODEL_TO_ENCODING, t.model.MODEL_PREFIX_TO_ENCODING),
    lambda t: [t.encoding_name_for_model(prefix + "x") for prefix in tiktoken.model.MODEL_PREFIX_TO_ENCODING],
    lambda t: t.Encoding("toy", **TOY, explicit_n_vocab=258).encode("abc<s>", allowed_special="all"),
    lambda t: t.Encoding("toy", **TOY, explicit_n_vocab=300),
    lambda t: t.Encoding("toy", **TOY).eot_token,
    lambda t: t.Encoding("toy", **{**TOY, "pat_str": "("}),
    lambda t: t.Encoding("toy", **{**TOY, "mergeable_ranks": {}}),
    lambda t: t.Encoding("toy", **{**TOY, "mergeable_ranks": {"a": 0}}),
    lambda t: t.Encoding("toy", **{**TOY, "mergeable_ranks": {b"a": -1}}),
    lambda t: t.load.load_tiktoken_bpe(str(DATA / "openai/p50k_base.tiktoken")),
    lambda t: t.load.load_tiktoken_bpe(str(DATA / "openai/p50k_base.tiktoken"), "0" * 64),
    lambda t: t.load.load_tiktoken_bpe("no such file"),
    lambda t: t.load.data_gym_to_mergeable_bpe_ranks(str(DATA / "openai/vocab.bpe"), str(DATA / "openai/encoder.json")),
    lambda t: t.load.data_gym_to_mergeable_bpe_ranks(
        str(DATA / "roberta/merges.txt"), str(DATA / "roberta/vocab.json")
    ),
]


@pytest.mark.parametrize("call", MODULE_CALLS)
def test_a_function_has_tiktokens_result_or_exception(call):
    assert outcome(call, tokmill) == outcome(call, tiktoken)


def test_unstable_tokens_and_their_completions(ours, theirs):
    for text in ["", "hello fanta", "a\n\n  ", "誕生", f"x{EOT}", "tab\t"]:
        (stable, completions), (expected, rows) = (
            e.encode_with_unstable(text, allowed_special="all") for e in (ours, theirs)
        )
        assert (stable, sorted(completions)) == (expected, sorted(rows))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("ft:gpt-4.1-mini:org::id", "o200k_base"),
        ("ft:gpt-4-0613:org::id", "cl100k_base"),
        ("curie:ft-org-2023", "r50k_base"),
    ],
)
def test_a_fine_tuned_model_has_its_base_models_encoding(model, name):
    assert tokmill.encoding_name_for_model(model) == name


def test_the_longest_allowed_special_token_wins_and_a_disallowed_one_is_seen_inside_it():
    enc = tokmill.Encoding("toy", **{**TOY, "special_tokens": {"<s>": 300, "<s>>": 301}})
    assert enc.encode("<s>>", allowed_special="all") == [301]
    assert enc.encode("<s>>", allowed_special={"<s>"}, disallowed_special=()) == [300, ord(">")]
    with pytest.raises(ValueError, match="disallowed special token '<s>'"):
        enc.encode("<s>>", allowed_special={"<s>>"})


def test_where_tiktoken_panics_we_raise():
    with pytest.raises(ValueError, match="ID 0 is given to both"):
        tokmill.Encoding("toy", **{**TOY, "mergeable_ranks": {b"a": 0, b"b": 0}})
    partial = tokmill.Encoding("toy", **{**TOY, "mergeable_ranks": {b"a": 0, b"ab": 1}})
    assert partial.encode("aab") == [0, 1]
    with pytest.raises(ValueError, match="no token for the byte 0x62"):
        partial.encode("ba")


def test_a_pattern_that_backtracks_without_end_is_an_error():
    with pytest.raises(ValueError, match="backtrack"):
        tokmill.Encoding("toy", **{**TOY, "pat_str": r"(a|a)*\1(?=b)"}).encode("a" * 100)


def test_counts_and_flat_batches_agree_with_lists(ours, theirs):
    texts = [*tricky_texts(300, extra=[EOT]), *prose().splitlines(), prose() * 3, "end"]
    expected = [theirs.encode_ordinary(text) for text in texts]
    ids, offsets = ours.encode_batch_flat(texts)
    assert ids.dtype == np.uint32
    assert [part.tolist() for part in np.split(ids, offsets[1:-1])] == expected == ours.encode_ordinary_batch(texts)
    assert ours.count_batch(texts) == list(map(ours.count, texts)) == list(map(len, expected))
    with pytest.raises(TypeError, match="one str"):
        ours.count_batch("not a list")


def test_a_built_in_encoding_pickles_by_name_and_any_other_by_value(ours):
    assert len(pickle.dumps(ours)) < 200
    assert copy.deepcopy(ours).encode("hello") == ours.encode("hello")
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        toy = pickle.loads(pickle.dumps(tokmill.Encoding("toy", **TOY), protocol))
        assert (toy.name, toy.encode("abc<s>", allowed_special="all")) == ("toy", [256, 99, 257])


def test_a_subclass_written_for_tiktoken_works():
    class Llama(tokmill.Encoding):
        def __init__(self, bos):
            super().__init__("llama", **TOY)
            self.bos_id = bos

        def encode(self, text, **options):
            return [self.bos_id, *super().encode(text, **options)]

    assert Llama(257).encode("ab") == [257, 256]


@pytest.mark.parametrize(
    "call",
    [
        lambda e: e.encode_batch(["AB", "<S>"], allowed_special="all"),
        lambda e: e.encode_batch(["<S>"]),
        lambda e: e.encode_ordinary_batch(["ab"]),
        lambda e: e.decode_batch([[256]], errors="strict"),
        lambda e: e.decode_bytes_batch([[256]]),
        lambda e: e.decode_with_offsets([256, 99]),
    ],
)
def test_a_batch_goes_through_a_subclass_own_methods(call):
    def subclassed(library):
        class Own(library.Encoding):
            def encode(self, text, *, allowed_special, disallowed_special):
                allowed = allowed_special | {"other"}
                return super().encode(text.lower(), allowed_special=allowed, disallowed_special=disallowed_special)

            def encode_batch(self, text, **options):
                return super().encode_batch([*text, "Ab"], **options)

            def encode_ordinary(self, text):
                return [257, *super().encode_ordinary(text)]

            def decode(self, tokens, *, errors):
                return super().decode(tokens, errors).upper()

            def decode_bytes(self, tokens):
                return super().decode_bytes(tokens)[::-1]

        class Leaf(abc.ABC, Own, library.Encoding):
            pass

        return Leaf("own", **TOY)

    assert outcome(call, subclassed(tokmill)) == outcome(call, subclassed(tiktoken))


@pytest.mark.parametrize("library", [tiktoken, tokmill])
def test_programs_can_read_add_and_replace_constructors_once_a_name_is_looked_up(library, monkeypatch):
    registry = library.registry
    monkeypatch.setattr(registry, "ENCODINGS", {})
    monkeypatch.setattr(registry, "ENCODING_CONSTRUCTORS", None)
    library.get_encoding("gpt2")
    assert registry.ENCODING_CONSTRUCTORS["gpt2"]()["explicit_n_vocab"] == 50257
    registry.ENCODING_CONSTRUCTORS["added"] = lambda: {"name": "toy", **TOY}
    registry.ENCODING_CONSTRUCTORS["p50k_base"] = lambda: {"name": "toy", **TOY}
    del registry.ENCODING_CONSTRUCTORS["p50k_edit"]
    assert library.list_encoding_names()[-1] == "added"
    assert library.get_encoding("added").n_vocab == library.encoding_for_model("text-davinci-003").n_vocab == 258
    with pytest.raises(ValueError, match="Unknown encoding p50k_edit"):
        library.get_encoding("p50k_edit")


def test_an_edited_rank_file_is_read_afresh(tmp_path):
    path = str(tmp_path / "ranks.tiktoken")
    for ranks in (BYTES, TOY["mergeable_ranks"]):
        tokmill.load.dump_tiktoken_bpe(ranks, path)
        assert tokmill.load.load_tiktoken_bpe(path) == ranks
