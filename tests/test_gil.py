"""Which calls let another Python thread run."""

import operator
import sys
import sysconfig
import threading
from functools import partial
from itertools import pairwise

import pytest

import tokmill
from families import load, prose

pytestmark = pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="there is no GIL")


def share_that_lets_go(call, count):
    """Of so many calls, the share during which another thread ran. No Python code runs between them."""
    ticks = []
    done = threading.Event()

    def tick():
        while not done.is_set():
            ticks.append(None)

    call()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    other = threading.Thread(target=tick)
    other.start()
    try:
        seen = list(map(operator.call, [ticks.__len__, call] * count + [ticks.__len__]))[::2]
    finally:
        done.set()
        other.join()
        sys.setswitchinterval(interval)
    return sum(before != after for before, after in pairwise(seen)) / count


SHORT_WORK = {
    "encode": lambda enc, text: partial(enc.encode, text[:5000]),
    "count": lambda enc, text: partial(enc.count, text[:5000]),
    "count with a limit": lambda enc, text: partial(enc.count, text, 10),
    "batch": lambda enc, text: partial(enc.encode_batch, [text[:100]] * 50),
    "padded": lambda enc, text: partial(enc.encode_padded, [text], max_length=16, pad_id=0),
    "truncate": lambda enc, text: partial(enc.truncate, text, 10),
    "decode": lambda enc, text: partial(enc.decode, enc.encode_to_numpy(text)[:5000]),
}


@pytest.mark.parametrize("work", SHORT_WORK)
def test_short_work_keeps_the_gil(work):
    # A call that the system pauses runs out of time, and lets go.
    assert share_that_lets_go(SHORT_WORK[work](load("o200k"), prose()), 500) < 0.5


def test_a_long_text_gives_up_the_gil():
    assert share_that_lets_go(partial(load("o200k").count, prose()), 20) > 0


def test_a_batch_of_chunks_gives_up_the_gil_at_any_size():
    assert share_that_lets_go(partial(load("o200k").chunk_batch, [prose()[:3000]], 100), 500) > 0


def test_a_short_text_that_is_slow_gives_up_the_gil_and_keeps_its_result():
    enc = tokmill.Encoding("toy", pat_str="a*b|a", mergeable_ranks={b"a": 0, b"b": 1}, special_tokens={})
    assert share_that_lets_go(partial(enc.encode, "a" * 5000), 2) > 0
    assert enc.encode("a" * 5000) == [0] * 5000
