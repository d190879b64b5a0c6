"""Threads, forks and other processes. A hang shows as a subprocess's timeout."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import tokmill
from families import FILES, load, prose


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_more_threads_than_workers_share_one_encoding(enc):
    pages = [prose()[at : at + 9000] for at in range(0, 300_000, 3000)]
    expected = [enc._encode_plainly(page)[0] for page in pages]
    with ThreadPoolExecutor(32) as pool:
        batches = [pool.submit(enc.encode_ordinary_batch, pages) for _ in range(16)]
        assert list(pool.map(enc.encode_ordinary, pages)) == expected
        assert all(batch.result() == expected for batch in batches)


@pytest.mark.posix
def test_a_child_forked_while_threads_encode_can_run_a_batch():
    program = """
import os, threading, warnings, families
warnings.filterwarnings("ignore", "This process .* is multi-threaded")
enc, pages = families.load("o200k"), families.prose().split("\\n\\n")
expected, stop = enc.count_batch(pages), threading.Event()
def work():
    while not stop.is_set():
        enc.count_batch(pages)
for _ in range(4):
    threading.Thread(target=work).start()
codes = []
for _ in range(10):
    if (child := os.fork()) == 0:
        os._exit(enc.count_batch(pages) != expected)
    codes.append(os.waitpid(child, 0)[1])
stop.set()
print(set(codes))"""
    assert run(program) == "{0}"


@pytest.mark.posix
def test_a_child_forked_after_a_batch_runs_one_with_no_warning():
    program = """
import os, warnings, families
warnings.simplefilter("always")
enc, pages = families.load("o200k"), families.prose().split("\\n\\n")
codes = []
for _ in range(20):
    expected = enc.count_batch(pages)
    if (child := os.fork()) == 0:
        os._exit(enc.count_batch(pages) != expected)
    codes.append(os.waitpid(child, 0)[1])
print(set(codes))"""
    assert run(program) == "{0}"


def test_every_family_reaches_a_spawned_worker():
    encodings, text = [load(family) for family in FILES], prose()[:20_000]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = list(pool.map(tokmill.Encoding.encode_ordinary, encodings, [text] * len(encodings)))
    assert there == [enc.encode_ordinary(text) for enc in encodings]


@pytest.mark.posix("linux")
@pytest.mark.parametrize(
    ("limit", "threads"),
    [
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", 1),
        ("os.environ['TOKMILL_NUM_THREADS'] = '1'", 1),
        ("os.environ['TOKMILL_NUM_THREADS'] = '3'", 3),
        # C's `getenv` is not safe beside other threads, so what only it would find must have no effect.
        ("os.environ['TOKMILL_NUM_THREADS'] = '3'; os.putenv('TOKMILL_NUM_THREADS', '5')", 3),
        ("os.environ['TOKMILL_NUM_THREADS'] = '3'; os.putenv('RUST_MIN_STACK', str(2**60))", 3),
    ],
)
def test_a_batch_keeps_to_the_cores_that_it_may_use(limit, threads):
    program = f"""
import os, signal, families
{limit}
def count_threads(*_):
    print(len(os.listdir("/proc/self/task")), flush=True)
    os._exit(0)
enc, texts = families.load("o200k"), [families.prose()] * 10**4
signal.signal(signal.SIGVTALRM, count_threads)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
enc.count_batch(texts, num_threads=64)"""
    assert run(program) == str(threads)


def test_ctrl_c_stops_a_batch_on_every_system():
    """Left alone, it would run for hours."""
    program = """
import signal, threading, families
signal.signal(signal.SIGINT, signal.default_int_handler)
enc, texts = families.load("unigram-model"), [families.prose() * 10] * 10**5
try:
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    enc.count_batch(texts)
except KeyboardInterrupt:
    print("stopped")"""
    assert run(program) == "stopped"


def test_the_vector_level_is_settled_at_import():
    program = """
import os, tokmill
os.environ["TOKMILL_SIMD"] = "portable"
print(tokmill._native.simd_level())"""
    assert run(program) == tokmill._native.simd_level()


@pytest.mark.posix("linux")
def test_ten_thousand_short_lived_threads_leave_no_memory_behind():
    program = """
import pathlib, threading, families
enc = families.load("o200k")
def pages_after(threads):
    for nth in range(threads):
        (thread := threading.Thread(target=enc.encode, args=[f"word{nth} " * 20])).start()
        thread.join()
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1])
before = pages_after(1000)
print(pages_after(10_000) - before)"""
    assert int(run(program)) < 1000


def test_a_panic_would_be_an_ordinary_exception():
    assert issubclass(tokmill._native.PanicException, RuntimeError)
