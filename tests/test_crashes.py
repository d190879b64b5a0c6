"""Signals, the garbage collector and shutdown, at the worst moments. Each runs in a process of its own."""

import subprocess
import sys

import pytest


def run(program, folder=None):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_interpreter_exits_while_daemon_threads_run_python_code_inside_our_calls(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"text": "some words of a row"}\n' * 50_000)
    program = """
import os, threading, time, tokmill
enc, inside = tokmill.get_encoding("gpt2"), threading.Semaphore(0)
def linger(*_):
    inside.release()
    while True:
        time.sleep(0.001)
def items():
    yield linger()
class Index:
    __index__ = linger
os.replace = lambda source, target, replace=os.replace: linger() if "shard-" in str(target) else replace(source, target)
calls = [
    lambda: enc.encode_batch(items()),
    lambda: enc.encode("a", allowed_special=items()),
    lambda: enc.encode_padded([items()], is_split_into_words=True, pad_id=0),
    lambda: enc.decode(items()),
    lambda: enc.decode([Index()]),
    lambda: tokmill.train(items(), vocab_size=258),
    lambda: tokmill.shard("rows.jsonl", out="out", encoding=enc, shard_tokens=1000),
]
for call in calls:
    threading.Thread(target=call, daemon=True).start()
    assert inside.acquire(timeout=60)
class Late:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # The daemons get their turn while the interpreter is finalizing.
time.late = Late()
print("done")
"""
    assert run(program, tmp_path) == "done"


@pytest.mark.posix
@pytest.mark.parametrize("call", ["encode", "encode_with_offsets"])
def test_no_half_filled_list_can_be_found_through_the_collector(call):
    program = f"""
import gc, signal, tokmill
enc, text, looks = tokmill.get_encoding("gpt2"), " a" * 400_000, []
def look(*_):
    looks.append([found[-1] for found in gc.get_objects() if type(found) is list and len(found) == 400_000])
    signal.setitimer(signal.ITIMER_REAL, 0.0002)
signal.signal(signal.SIGALRM, look)
look()
while len(looks) < 60:
    result = enc.{call}(text)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
print(gc.is_tracked(result[1] if type(result) is tuple else result))
"""
    assert run(program) == "True"
