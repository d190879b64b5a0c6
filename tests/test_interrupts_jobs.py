"""Ctrl-C stops budgets, columns, growing and showing. Training and shards have such tests beside their others."""

import pyarrow as pa
import pytest
from test_interrupts import assert_stops

import tokmill
from families import load, prose

pytestmark = pytest.mark.posix


@pytest.fixture(scope="module")
def long_text():
    return prose() * 200


@pytest.mark.parametrize("keep", ["start", "end"])
def test_truncating_stops(long_text, keep):
    enc = load("unigram-model")
    assert_stops(lambda: enc.truncate(long_text, 10**7, keep))


def test_chunking_stops(long_text):
    enc, texts = load("unigram-model"), [prose()] * 10**4
    assert_stops(lambda: enc.chunk(long_text, 512, 256))
    assert_stops(lambda: enc.chunk_batch(texts, 512))


def test_packing_stops():
    enc, passages = load("wordpiece"), ["-"] * 50_000
    assert_stops(lambda: tokmill.pack(passages, enc, 10**9, separator=""))


def test_padding_stops():
    enc, texts = load("wordpiece"), [prose()] * 2000
    # Words are numbered from the start, so all of each text is read.
    assert_stops(lambda: enc.encode_padded(texts, max_length=8, truncation_side="left", return_word_ids=True))


@pytest.mark.parametrize("method", ["count_arrow", "encode_arrow"])
def test_a_column_stops(method):
    call, column = getattr(load("wordpiece"), method), pa.chunked_array([pa.array([prose()])] * 2000)
    # The first call imports a module, and Python would heed the signals there.
    call(column[:0])
    assert_stops(lambda: call(column))


def test_growing_stops():
    base, texts, train = tokmill.get_encoding("gpt2"), [prose()] * 10**4, tokmill.train
    assert_stops(lambda: train(texts, base=base, vocab_size=60_000))


def test_showing_stops(long_text):
    enc, text = load("o200k"), long_text[: 2 * 10**7]
    assert_stops(lambda: enc._cells(text, False, False))
