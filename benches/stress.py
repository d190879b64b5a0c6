"""Text that is built to hurt: how time grows with it, what memory does, and how soon Ctrl-C is heard.

    python benches/stress.py --vocabularies FOLDER [CASE ...]

Prints Markdown. Linux only. The references take too long on such text, so every timed result is compared with that of
tokmill's plain twin, which the tests hold to them.
"""

import argparse
import ctypes
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from libraries import Vocabulary, as_bytes
from race import checksum
from tables import print_table
from texts import novel_pages, random_text
from timing import resident_megabytes

import tokmill

Encodings = dict[str, tokmill.Encoding]
FILES = [
    "gpt2/tokenizer.json",
    "bert/tokenizer.json",
    "t5/tokenizer.json",
    "t5/spiece.model",
    "mistral-v1/tokenizer.model",
]
RUNS = {"One letter": "a", "Spaces": " ", "Newlines": "\n", "Digits": "7", "Marks": "\u0301\u0323"}


def hard_texts(enc: tokmill.Encoding, size: int, seed: int = 0) -> dict[str, str]:
    """Each has `size` bytes, but the last, which has a tenth as many special tokens."""
    return {
        **{name: unit * (size // len(unit.encode())) + "x" for name, unit in RUNS.items()},
        "CJK": random_text("一", 3000, size // 3, seed),
        "Random letters": random_text("a", 26, size, seed),
        "Special tokens": min(enc.special_tokens_set, key=len) * (size // 10),
    }


def check(is_right: bool) -> None:
    if not is_right:
        sys.exit("a result differs from that of the plain twin")


def seconds(enc: tokmill.Encoding, text: str) -> float:
    """To an array, on one core."""
    os.environ["TOKMILL_NUM_THREADS"] = "1"
    start = time.perf_counter()
    ids = enc.encode_to_numpy(text, allowed_special="all")
    taken = time.perf_counter() - start
    del os.environ["TOKMILL_NUM_THREADS"]
    check(checksum(as_bytes(ids)) == plain_checksum(enc, text))
    return taken


@cache
def plain_checksum(enc: tokmill.Encoding, text: str) -> int:
    return checksum(as_bytes(enc._encode_plainly(text, allowed_special="all")[0]))


def growth(encodings: Encodings) -> None:
    """Milliseconds for 200 kB and for 2 MB, to an array: the median of three, each on new text where it is random."""

    def row(enc: tokmill.Encoding) -> dict[str, object]:
        def milliseconds(size: int) -> dict[str, float]:
            runs = [hard_texts(enc, size, size + run) for run in range(3)]
            return {case: median(seconds(enc, texts[case]) for texts in runs) * 1e3 for case in runs[0]}

        small = milliseconds(200_000)
        large = milliseconds(2_000_000)
        return {case: f"{small[case]:.1f} / {large[case]:.1f}" for case in small}

    print_table({name: row(enc) for name, enc in encodings.items()})


def longest_deafness(call: Callable[[], object], expected: object) -> float:
    """The longest that a signal's handler waits during a call, in milliseconds."""
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    result = call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    heard.append(time.perf_counter())
    check(result == expected)
    return max(later - earlier for earlier, later in pairwise(heard)) * 1e3


def interrupts(encodings: Encodings) -> None:
    """The longest wait for a signal's handler, in milliseconds, on one run of 5 MB of random letters or of marks."""

    def waits(enc: tokmill.Encoding, text: str) -> dict[str, float]:
        ids, offsets, _ = enc._encode_plainly(text)
        # A stream takes one token at a time, with none of the tables of `decode`.
        stream = enc.stream_decoder()
        decoded = "".join(map(stream.push, ids)) + stream.flush()
        return {
            "`encode`": longest_deafness(partial(enc.encode_ordinary, text), ids),
            "`encode_with_offsets`": longest_deafness(partial(enc.encode_with_offsets, text), (ids, offsets)),
            "`decode`": longest_deafness(partial(enc.decode, ids), decoded),
        }

    def row(enc: tokmill.Encoding) -> dict[str, object]:
        texts = hard_texts(enc, 5_000_000)
        runs = [waits(enc, texts[case]) for case in ("Random letters", "Marks")]
        return {call: max(run[call] for run in runs) for call in runs[0]}

    print_table({name: row(enc) for name, enc in encodings.items()})


def memory(encodings: Encodings) -> None:
    """Growth in resident memory after a warm-up: 1 GB of new words for the first vocabulary, 100 MB for the rest."""
    pages, rows = 20_000, {}
    for name, enc in encodings.items():
        sum(map(enc.count, novel_pages(0, 400)))
        before = resident_megabytes()
        sum(map(enc.count, novel_pages(400, pages)))
        after_words = resident_megabytes()
        for page in novel_pages(0, 100):
            threads = [threading.Thread(target=enc.count, args=[page[at : at + 200]]) for at in range(0, 20_000, 200)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        rows[name] = {
            "Words that never repeat": f"{after_words - before:+.1f} MB over {pages // 20} MB",
            "10,000 threads": f"{resident_megabytes() - after_words:+.1f} MB",
        }
        pages = 2000
    print_table(rows)


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that a call takes, with its result. It runs in a child, to reuse none of an earlier call's."""

    def status(key: str) -> int:
        return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    reading, writing = os.pipe()
    if os.fork() == 0:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = status("VmRSS")
        call()
        os.write(writing, str(status("VmHWM") - before).encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        peak = int(pipe.read())
    os.wait()
    return peak


def peaks(encodings: Encodings) -> None:
    """Bytes of memory for each byte of 10 MB of text: the most for any run with nowhere to cut, and for short words."""
    size = 10**7
    words = "Some wörds, and more. " * (size // 23)

    def row(enc: tokmill.Encoding) -> dict[str, str]:
        enc.encode_with_offsets("a")
        runs = [text for case, text in hard_texts(enc, size).items() if case != "Special tokens"]
        ids = enc.encode_ordinary(words)
        cases = {
            "`count`, a run": [partial(enc.count, text, size) for text in runs],
            "`count`, words": [partial(enc.count, words, size)],
            "`encode_with_offsets`, a run": [partial(enc.encode_with_offsets, text) for text in runs],
            "`encode_with_offsets`, words": [partial(enc.encode_with_offsets, words)],
            "`decode`, words": [partial(enc.decode, ids)],
        }
        return {name: f"{max(map(peak_bytes, calls)) / size:.1f}" for name, calls in cases.items()}

    print_table({name: row(enc) for name, enc in encodings.items()})


def colliding_words(count: int) -> list[str]:
    """Words of a space and seven letters that all have one home in the cache."""
    source = (Path(__file__).parents[1] / "rust/core/src/engine/cache.rs").read_text()
    [bits] = re.findall(r"const SLOTS: usize = .* 1 << (\d+) };", source)
    [salt] = re.findall(r"const HOME_SALT: .* = \[(\w+), (\w+)\];", source)
    [shift] = re.findall(r"const HOME_SHIFT: u32 = (\d+);", source)

    def product(salted: Any) -> Any:
        return (salted >> 32) * (salted & 0xFFFF_FFFF)

    first, second = (np.uint64(int(word, 16)) for word in salt)
    rng, words = np.random.default_rng(0), list[str]()
    while len(words) < count:
        letters = rng.integers(ord("a"), ord("z") + 1, (1 << 20, 8), dtype=np.uint8)
        letters[:, 0] = ord(" ")
        homes = (product(~letters.view("<u8")[:, 0] ^ first) + product(second) >> int(shift)) % (1 << int(bits))
        words += [word.tobytes().decode() for word in letters[homes == 0]]
    return words


def collisions(encodings: Encodings) -> None:
    """MB/s on words that all fall in one slot of the cache, beside new words of the same length."""
    words = colliding_words(200)
    size = 2_000_000
    texts = {
        "One slot": ["".join(words) * (size // (8 * len(words)))] * 3,
        "New words": [random_text("a", 26, size, seed, 8) for seed in range(3)],
    }

    def speed(enc: tokmill.Encoding, runs: list[str]) -> float:
        return median(len(text) / seconds(enc, text) / 1e6 for text in runs)

    # The other families rewrite or cut a word before it becomes a key.
    byte_level = list(encodings.items())[:2]
    print_table({name: {case: speed(enc, runs) for case, runs in texts.items()} for name, enc in byte_level})


def main() -> None:
    cases = {case.__name__: case for case in (growth, interrupts, memory, peaks, collisions)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vocabularies", type=Path, required=True, help=Vocabulary.__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}")
    options = parser.parse_args()
    encodings = {"o200k_base": tokmill.get_encoding("o200k_base")}
    encodings |= {file: tokmill.from_file(options.vocabularies / file) for file in FILES}
    for case in options.cases or cases:
        print(f"\n{cases[case].__doc__}")
        cases[case](encodings)


if __name__ == "__main__":
    main()
