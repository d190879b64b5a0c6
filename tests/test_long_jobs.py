"""Ctrl-C stops budgets, columns and growing. Each job is far too large to end before the subprocess's timeout."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import signal, sys, families, pyarrow, tokmill
enc, text = families.load("wordpiece"), families.prose()
column = pyarrow.chunked_array([pyarrow.array([text] * 10)] * 10**5)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.4)
try:
    eval(sys.argv[1])
except KeyboardInterrupt:
    print(enc.decode(enc.encode("still works")))
"""


@pytest.mark.parametrize(
    "call",
    [
        "enc.chunk(text * 10, 100_000, 99_999)",
        "enc.chunk_batch([text] * 10**6, 512)",
        "tokmill.pack(['-'] * 10**6, enc, 10**9, separator='')",
        "enc.encode_padded([text] * 10**6, max_length=8)",
        "enc.count_arrow(column)",
        "enc.encode_arrow(column)",
        "tokmill.train([text] * 10**6, base=tokmill.get_encoding('gpt2'), vocab_size=60_000)",
    ],
)
def test_ctrl_c_stops(call):
    command = [sys.executable, "-c", PROGRAM, call]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("still works\n", "")
