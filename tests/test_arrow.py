"""`encode_arrow` and `count_arrow`, held to the reference's IDs for PyArrow's own reading of each column."""

import gc
import struct
import subprocess
import sys

import pandas
import polars
import pyarrow as pa
import pytest
import tiktoken

import families
import tokmill

TYPES = [pa.string(), pa.large_string(), pa.string_view()]
# A view holds up to 12 bytes itself, and points to more.
TEXTS = [None, "", "x" * 12, "x" * 13, "<|endoftext|>", *families.tricky_texts(300)]
TEXTS[::7] = [None] * len(TEXTS[::7])


@pytest.fixture(scope="module")
def gpt2():
    return tokmill.get_encoding("gpt2")


def check(enc, column, texts):
    reference = tiktoken.get_encoding("r50k_base").encode_ordinary
    expected = [None if text is None else reference(text) for text in texts]
    ids, counts = enc.encode_arrow(column), enc.count_arrow(column)
    ids.validate(full=True)
    assert (ids.type, counts.type) == (pa.large_list(pa.uint32()), pa.int64())
    assert ids.to_pylist() == expected
    assert counts.to_pylist() == [None if row is None else len(row) for row in expected]


@pytest.mark.parametrize("type", TYPES)
def test_columns_may_be_sliced_and_chunked_and_keep_their_nulls(gpt2, type):
    array = pa.array(TEXTS, type)
    chunked = pa.chunked_array([array[3:50], array[:0], pa.array(["no", "nulls"], type), array[41:]])
    for column in [array, array[13:], array[5:6], array[:0], chunked, chunked[45:60], pa.chunked_array([], type)]:
        check(gpt2, column, column.to_pylist())


def test_views_may_point_into_many_buffers(gpt2):
    column = pa.concat_arrays([pa.array([f"a text that is long, number {nth}"], pa.string_view()) for nth in range(9)])
    assert len(column.buffers()) > 4
    check(gpt2, column, column.to_pylist())


@pytest.mark.parametrize("make", [polars.Series, pandas.Series, lambda texts: pandas.Series(texts, dtype=object)])
def test_other_libraries_columns_are_taken_as_they_are(gpt2, make):
    for texts in (TEXTS, [None, None]):
        check(gpt2, make(texts), texts)


def test_every_family_frames_texts_but_not_nulls(enc):
    column = pa.array(TEXTS)
    expected = [None if text is None else enc.encode_ordinary(text, add_special_tokens=True) for text in TEXTS]
    assert enc.encode_arrow(column, add_special_tokens=True, num_threads=1).to_pylist() == expected
    counts = [None if ids is None else len(ids) for ids in expected]
    assert enc.count_arrow(column, add_special_tokens=True).to_pylist() == counts


def test_a_large_column_is_shared_among_threads(gpt2):
    texts = [*families.prose().split("\n"), None, families.prose()]
    check(gpt2, pa.array(texts), texts)


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_the_column_is_let_go_of(gpt2, wrap):
    gc.collect()
    before = pa.total_allocated_bytes()
    column = wrap(pa.array(["some text"] * 1000))
    assert pa.total_allocated_bytes() > before
    gpt2.count_arrow(column)
    del column
    assert pa.total_allocated_bytes() == before


@pytest.mark.posix("linux")
def test_the_text_is_not_copied():
    program = """
import pyarrow as pa, tokmill
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
enc, column = tokmill.get_encoding("gpt2"), pa.repeat("some words, " * 500, 10_000)
enc.count_arrow(column[:1000], num_threads=2)
before = peak()
enc.count_arrow(column, num_threads=2)
print((peak() - before) / column.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 0.2


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a"], "got a list"),
        (pa.array([1]), "of int64"),
        (pa.chunked_array([[b"a"]]), "of binary"),
        (pa.array(["a"]).dictionary_encode(), "of dictionary"),
        (pa.table({"text": ["a"]}), "got a Table"),
    ],
)
def test_what_is_no_column_of_strings_is_refused(gpt2, column, message):
    with pytest.raises(TypeError, match=f"expected one Arrow column.*{message}"):
        gpt2.encode_arrow(column)


def test_bytes_that_are_not_utf8_are_refused_with_their_row(gpt2):
    with pytest.raises(ValueError, match="row 2: the text is not UTF-8"):
        gpt2.encode_arrow(pa.array([b"a", None, b"\xff"]).view(pa.string()))


@pytest.mark.parametrize("method", ["encode_arrow", "count_arrow"])
def test_a_row_that_cannot_be_encoded_is_numbered_with_the_nulls_and_earlier_chunks(method):
    enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks={b"a": 0}, special_tokens={})
    with pytest.raises(ValueError, match=r"^row 4: "):
        getattr(enc, method)(pa.chunked_array([["a", None], [None, "a", "b"]]))


def test_buffers_need_not_be_aligned_and_an_offset_past_the_text_is_refused(gpt2):
    def column(*offsets):
        shifted = pa.py_buffer(b"-" + struct.pack(f"={len(offsets)}i", *offsets))[1:]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, shifted, pa.py_buffer(b"ab")])

    assert gpt2.encode_arrow(column(0, 1, 2)).to_pylist() == [[64], [65]]
    with pytest.raises(ValueError, match="row 0: the Arrow array is damaged"):
        gpt2.encode_arrow(column(0, 2**30, 2))


@pytest.mark.parametrize("export", ["__arrow_c_array__", "__arrow_c_stream__"])
def test_a_capsule_that_is_handed_out_again_is_refused(gpt2, export):
    capsules = getattr(pa.array(["a"]) if "array" in export else pa.chunked_array([["a"]]), export)()
    column = type("Column", (), {export: lambda _: capsules})()
    assert gpt2.count_arrow(column).to_pylist() == [1]
    with pytest.raises(ValueError, match="already been read"):
        gpt2.count_arrow(column)
