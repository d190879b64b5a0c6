"""Races in the bindings. They are real on free-threaded CPython, where scripts/test-wheels runs these too."""

import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
import tiktoken

import tokmill
from families import prose, tricky_texts

THREADS = 8


def together(work):
    """The results of `work(0)`, `work(1)` and so on, all begun at the same moment."""
    barrier = threading.Barrier(THREADS)

    def begin(nth):
        barrier.wait()
        return work(nth)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(begin, range(THREADS)))


@pytest.fixture
def gpt2():
    return tokmill.get_encoding("gpt2")


def test_importing_leaves_the_gil_as_the_interpreter_was_built():
    program = "import sys, tokmill; print(getattr(sys, '_is_gil_enabled', lambda: True)())"
    has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
    assert subprocess.check_output([sys.executable, "-W", "error", "-c", program], text=True) == f"{has_gil}\n"


def test_every_kind_of_call_at_once_on_one_encoding(gpt2):
    texts = [*tricky_texts(300), prose()[:20_000]]
    expected = tiktoken.get_encoding("gpt2").encode_ordinary_batch(texts)

    def work(_):
        assert gpt2.encode_batch(texts) == gpt2.encode_arrow(pa.array(texts)).to_pylist() == expected
        for text, ids in zip(texts, expected, strict=True):
            assert gpt2.encode(text) == gpt2.encode_to_numpy(text).tolist() == ids
            assert gpt2.count(text) == len(gpt2.pieces(text)) == len(ids)
            assert gpt2.decode(ids) == gpt2.truncate(text, len(ids)) == text
            decoder = gpt2.stream_decoder()
            assert "".join([*map(decoder.push, ids), decoder.flush()]) == text

    together(work)


def test_threads_that_all_reach_new_ids_together_get_the_right_ints():
    """Lists share a table of ints, which grows once in a process, as larger IDs turn up."""
    program = """
import threading, tokmill
from concurrent.futures import ThreadPoolExecutor
ids = {chr(0x4E00 + nth): id for nth, id in enumerate(range(0, 600_000, 1000))}
ranks = {letter.encode(): id for letter, id in ids.items()}
enc, barrier = tokmill.Encoding("rising", pat_str=".", mergeable_ranks=ranks, special_tokens={}), threading.Barrier(4)
def climb(_):
    lists = []
    for letter in ids:
        barrier.wait()
        lists.append(enc.encode(letter * 3).copy())
    return lists
assert list(ThreadPoolExecutor(4).map(climb, range(4))) == [[[id] * 3 for id in ids.values()]] * 4"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_list_may_change_while_it_is_read(gpt2):
    ids, texts, done = [], [], threading.Event()

    def change():
        while not done.is_set():
            # New objects each time, so that the old ones are freed.
            ids[:], texts[:] = [int("31373") for _ in range(500)], ["".join(["hel", "lo"]) for _ in range(50)]
            del ids[3:], texts[3:]

    def read(_):
        for _ in range(300):
            assert gpt2.decode(ids).replace("hello", "") == ""
            assert all(row == [31373] for row in gpt2.encode_batch(texts))

    (changer := threading.Thread(target=change)).start()
    try:
        together(read)
    finally:
        done.set()
        changer.join()


def test_one_array_is_decoded_by_many_threads(gpt2):
    ids = np.full(1000, 31373, np.uint32)
    assert together(lambda _: {gpt2.decode(ids) for _ in range(2000)}) == [{"hello" * 1000}] * THREADS


def test_a_stream_decoder_that_is_shared_by_mistake_takes_an_id_whole_or_refuses_it(gpt2):
    decoder = gpt2.stream_decoder()

    def push(_):
        parts = []
        while len(parts) < 5000:
            with suppress(RuntimeError):
                parts.append(decoder.push(31373))
        return set(parts)

    assert together(push) == [{"hello"}] * THREADS
    assert decoder.flush() == ""
