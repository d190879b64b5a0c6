"""Ctrl-C. A call that is deaf to signals lets their handler run once, as it returns: here it must run twice."""

import itertools
import random
import signal
from functools import cache

import pytest

import tokmill
from families import load, prose

pytestmark = pytest.mark.posix


class Interrupted(Exception):
    pass


def assert_stops(call):
    heard = itertools.count(1)

    def handle(*_):
        if next(heard) == 2:
            raise Interrupted
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    previous = signal.signal(signal.SIGVTALRM, handle)
    try:
        with pytest.raises(Interrupted):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            _result = call()
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


@cache
def one_word():
    """100 MB with nowhere to cut."""
    return "".join(random.Random(0).choices("aeinorst", k=100_003)) * 1000


def assert_still_right(enc):
    assert enc.encode_ordinary(prose()[:30_000]) == enc._encode_plainly(prose()[:30_000])[0]


def test_a_batch_stops(enc):
    texts = [prose()] * 10**4
    assert_stops(lambda: enc.count_batch(texts))
    assert_still_right(enc)


@pytest.mark.parametrize("method", ["encode", "count", "encode_with_offsets"])
def test_one_huge_piece_stops(enc, method):
    # WordPiece gives up on a long word at once, but must normalize these marks first.
    text = "\U0001d165\u0301" * 10**7 if enc is load("wordpiece") else one_word()
    assert_stops(lambda: getattr(enc, method)(text))
    assert_still_right(enc)


def test_a_huge_piece_on_another_thread_stops():
    enc, texts = load("o200k"), [prose()[:70_000], one_word(), "a"]
    assert_stops(lambda: enc.encode_ordinary_batch(texts))
    assert_still_right(enc)


def test_sampling_stops():
    enc, text = load("unigram-model"), one_word()
    assert_stops(lambda: enc.sample(text))


def test_the_search_for_completions_stops():
    enc, text = load("o200k"), one_word()[: 10**6]
    assert_stops(lambda: enc.encode_with_unstable(text))


def test_a_users_pattern_that_takes_quadratic_time_stops():
    enc = tokmill.Encoding("toy", pat_str="a*b|a", mergeable_ranks={b"a": 0, b"b": 1}, special_tokens={})
    assert_stops(lambda: enc.encode("a" * 60_000))


def test_decoding_stops():
    enc, ids = load("wordpiece"), load("wordpiece").encode_to_numpy("word " * 10**4).repeat(5000)
    assert_stops(lambda: enc.decode(ids))


def test_reading_an_iterator_that_runs_no_python_stops():
    enc = load("o200k")
    assert_stops(lambda: enc.decode(itertools.repeat(1, 10**8)))
    assert_stops(lambda: enc.count_batch(itertools.repeat("", 10**8)))


def test_a_signal_handler_may_encode():
    enc, texts, counts = load("o200k"), [prose()] * 10**4, []

    def handle(*_):
        counts.append(enc.count(prose()))
        raise Interrupted

    previous = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    with pytest.raises(Interrupted):
        enc.count_batch(texts)
    signal.signal(signal.SIGVTALRM, previous)
    assert counts == [len(enc._encode_plainly(prose())[0])]
