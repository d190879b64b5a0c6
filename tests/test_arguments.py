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
