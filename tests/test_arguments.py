"""An argument in a neighbour's form is obeyed or refused, and an error names its cause."""

import array
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

import tokmill

HELLO_WORLD = [31373, 995]
BATCH_CALLS = {
    "encode_batch": {},
    "encode_ordinary_batch": {},
    "encode_batch_flat": {},
    "count_batch": {},
    "chunk_batch": {"max_tokens": 9},
    "encode_padded": {"pad_id": 0},
}


@pytest.fixture
def gpt2():
    return tokmill.get_encoding("gpt2")


def field_of_records(dtype):
    records = np.zeros(2, [("flag", "u1"), ("id", dtype)])
    records["id"] = HELLO_WORLD
    return records["id"]


@pytest.mark.parametrize("dtype", ["u2", "i4", "u4", "i8", "u8", ">u4", ">i8"])
@pytest.mark.parametrize(
    "lay_out",
    [
        lambda dtype: np.array(HELLO_WORLD, dtype),
        lambda dtype: np.array([995, 0, 31373], dtype)[::-2],
        lambda dtype: np.array([[31373, 0], [995, 0]], dtype)[:, 0],
        lambda dtype: np.frombuffer(b"x" + np.array(HELLO_WORLD, dtype).tobytes(), dtype, offset=1),
        field_of_records,
    ],
)
def test_an_array_of_any_layout_decodes_as_its_values(gpt2, dtype, lay_out):
    ids = lay_out(dtype)
    assert gpt2.decode(ids) == gpt2.decode_bytes(ids).decode() == "hello world"
    assert gpt2.decode(ids[:0]) == ""


@pytest.mark.parametrize("form", [tuple, iter, lambda ids: array.array("q", ids), pd.Series])
def test_any_iterable_of_ids_decodes(gpt2, form):
    assert gpt2.decode(form(HELLO_WORLD)) == "hello world"


@pytest.mark.parametrize("form", [list, tuple, np.array])
@pytest.mark.parametrize("bad", [-100, 2**32 + 995])
def test_an_id_out_of_range_is_named_or_skipped(gpt2, form, bad):
    with pytest.raises(OverflowError, match=f"token 1: {bad} is out of range"):
        gpt2.decode(form([31373, bad]))
    with pytest.raises(OverflowError, match=str(bad)):
        gpt2.decode_single_token_bytes(bad)
    assert gpt2.decode(form([31373, bad]), skip_unknown=True) == "hello"


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([995, 1.0], "token 1: expected an integer, and got float"),
        (np.array([HELLO_WORLD]), "token 0: expected an integer, and got ndarray"),
        (np.ma.array(HELLO_WORLD, mask=[0, 1]), "token 1"),
        ({0: 31373}, "got dict"),
    ],
)
def test_what_is_no_list_of_ids_is_refused(gpt2, ids, message):
    with pytest.raises(TypeError, match=message):
        gpt2.decode(ids)


@pytest.mark.parametrize("call", BATCH_CALLS)
@pytest.mark.parametrize("form", [dict, MappingProxyType, pd.DataFrame])
def test_the_keys_of_a_table_are_not_taken_for_texts(gpt2, call, form):
    with pytest.raises(TypeError, match="pass its values or a column"):
        getattr(gpt2, call)(form({"text": ["hello"]}), **BATCH_CALLS[call])


@pytest.mark.parametrize("call", BATCH_CALLS)
def test_the_bad_item_of_a_batch_is_named(call):
    only_a = tokmill.Encoding("a", pat_str=".", mergeable_ranks={b"a": 0}, special_tokens={})
    with pytest.raises(TypeError, match="text 9000: expected a str, and got NoneType"):
        getattr(only_a, call)(["a"] * 9000 + [None], **BATCH_CALLS[call])
    with pytest.raises(ValueError, match=r"^text 9000: .*no token for the byte"):
        getattr(only_a, call)(["a"] * 9000 + ["b"], **BATCH_CALLS[call])


def test_a_disallowed_token_names_its_text_only_in_a_batch(gpt2):
    long = "a " * 500_000 + "<|endoftext|>"
    with pytest.raises(ValueError, match=r"^text 1: .*disallowed special token"):
        gpt2.encode_batch(["a", long])
    with pytest.raises(ValueError, match=r"^Encountered text"):
        gpt2.encode(long)


def test_empty_results_are_ordinary_lists(enc):
    ids, offsets = enc.encode_with_offsets("")
    [row] = enc.encode_batch([""])
    for result in (enc.encode(""), ids, offsets, row):
        result.append(1)
        assert result == [1]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i8"])
def test_an_array_of_any_integers_is_read_and_none_wraps_around(gpt2, dtype, tmp_path):
    rows = np.array([[71, 72], [64, 65]], dtype)
    assert gpt2.decode_batch(rows) == ["hi", "ab"]
    assert gpt2.decode_batch(rows.T) == ["ha", "ib"]
    rows.tofile(tmp_path / "ids")
    assert gpt2.decode(np.memmap(tmp_path / "ids", dtype)) == "hiab"
    assert gpt2.decode(np.broadcast_to(rows[0, 0], 3)) == "hhh"
    outside = np.array([71, np.iinfo(dtype).min or np.iinfo(dtype).max], dtype)
    if not 0 <= int(outside[1]) < 2**32:
        assert gpt2.decode(outside, skip_unknown=True) == "h"
        with pytest.raises(OverflowError, match="token 1"):
            gpt2.decode(outside)


def test_a_large_set_of_special_tokens_may_change_between_calls():
    enc = tokmill.get_encoding("o200k_harmony")
    chosen = enc.special_tokens_set - {"<|end|>"}
    assert enc.encode("<|start|>", allowed_special=chosen) == [200006]
    assert enc.encode("<|end|>", disallowed_special=chosen) == enc.encode_ordinary("<|end|>")
    chosen ^= {"<|start|>", "<|end|>"}
    assert enc.encode("<|end|>", allowed_special=chosen) == [200007]
    with pytest.raises(ValueError, match="disallowed"):
        enc.encode("<|start|>", allowed_special=chosen)
    for text in ("<|end|>", "no token", "no token"):
        with pytest.raises(ValueError, match="disallowed"):
            enc.encode(text, disallowed_special=frozenset(chosen | {"no token"}))
    with pytest.raises(TypeError, match="expected a str"):
        enc.encode("a", allowed_special=chosen | {1})
