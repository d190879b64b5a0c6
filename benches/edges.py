"""Speed away from the usual job: special tokens, threads, huge pieces, words that never repeat, no SIMD.

    python benches/edges.py [CASE ...] --vocabularies FOLDER --text english.jsonl code.jsonl

Each figure is the best of five, with a new encoding each time. `threads` is the best of fifteen, on 100 MB from all
the files. The other cases take 16 MB from the first. Linux only.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from libraries import Vocabulary, load
from texts import novel_pages, random_text, read_documents, size

import tokmill

NAME = "o200k_base"
REPEATS = 5
Work = Callable[[Any], object]


def fresh() -> tokmill.Encoding:
    tokmill.registry.ENCODINGS.clear()
    enc = tokmill.get_encoding(NAME)
    enc.encode_batch_flat(["Set up on first use. " * 400] * 500)
    return enc


def seconds(work: Work, subject: Any) -> float:
    start = time.perf_counter()
    work(subject)
    return time.perf_counter() - start


def best(*works: Work, repeats: int = REPEATS) -> list[float]:
    return [
        min(times) for times in zip(*([seconds(work, fresh()) for work in works] for _ in range(repeats)), strict=True)
    ]


def each(call: Work, items: Iterable[Any]) -> None:
    for item in items:
        call(item)


def special(documents: list[str], _: Vocabulary) -> None:
    clean = [text for text in documents if "<|" not in text]
    checked, ordinary = best(lambda enc: each(enc.encode, clean), lambda enc: each(enc.encode_ordinary, clean))
    print(f"encode takes {checked / ordinary:.2f}× the time of encode_ordinary")
    lines = [line for text in clean[: len(clean) // 4] for line in text.splitlines()]
    loop, batch = best(lambda enc: list(map(enc.encode, lines)), lambda enc: enc.encode_batch(lines))
    print(f"a batch of short lines is {loop / batch:.2f}× as fast as a loop")


def threads(documents: list[str], _: Vocabulary) -> None:
    print(f"threads, on {size(documents) / 1e6:.0f} MB")
    whole, books = "\n".join(documents), ["\n".join(documents[at : at + 40]) for at in range(0, len(documents), 40)]

    def limited(count: int, work: Work) -> Work:
        def run(enc: tokmill.Encoding) -> None:
            os.environ["TOKMILL_NUM_THREADS"] = str(count)
            work(enc)
            del os.environ["TOKMILL_NUM_THREADS"]

        return run

    def in_python_threads(enc: tokmill.Encoding) -> None:
        count = int(os.environ["TOKMILL_NUM_THREADS"])
        with ThreadPoolExecutor(count) as pool:
            list(
                pool.map(
                    lambda nth: each(lambda text: enc.encode_to_numpy(text, disallowed_special=()), books[nth::count]),
                    range(count),
                )
            )

    cases: dict[str, Work] = {
        "a batch": lambda enc: enc.encode_batch_flat(documents),
        "Python threads": in_python_threads,
        "one text": lambda enc: enc.encode_to_numpy(whole, disallowed_special=()),
    }
    for case, work in cases.items():
        # On shared cores it takes more tries to find a moment when both are quiet.
        one, two = best(limited(1, work), limited(2, work), repeats=3 * REPEATS)
        print(f"two threads, {case}: {one / two:.2f}× one")


def crowd(documents: list[str], _: Vocabulary) -> None:
    def shared_by(count: int) -> Work:
        def run(enc: tokmill.Encoding) -> None:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(lambda nth: each(enc.encode_ordinary, documents[nth::count]), range(count)))

        return run

    counts = (1, 2, 8, 128)
    for count, taken in zip(counts, best(*map(shared_by, counts)), strict=True):
        print(f"{count} Python threads, to lists: {size(documents) / taken / 1e6:.0f} MB/s")


def pieces(_: list[str], vocabulary: Vocabulary) -> None:
    texts = {
        "one letter": "a" * 10**7,
        "random letters": random_text("a", 26, 10**7),
        "CJK": random_text("一", 3000, 10**7 // 3),
    }
    peer = load("toktok", vocabulary).to_list
    for case, text in texts.items():
        [ours] = best(lambda enc, text=text: enc.encode_ordinary(text))
        theirs = min(seconds(peer, text) for _ in range(REPEATS))
        print(f"one 10 MB piece, {case}: {ours * 1e3:.0f} ms; toktok {theirs * 1e3:.0f} ms")


def novel(_: list[str], vocabulary: Vocabulary) -> None:
    first = list(novel_pages(0, 200))
    for library in ("tokmill", "fastokens", "gigatoken", "splintr", "toktok", "tiktoken"):
        call = fresh().encode_ordinary if library == "tokmill" else load(library, vocabulary).to_list
        call("Set up on first use.")
        print(f"words that never repeat, {library}: {10 / seconds(lambda call: each(call, first), call):.0f} MB/s")


def portable(documents: list[str], vocabulary: Vocabulary) -> None:
    if os.environ.get("TOKMILL_SIMD") != "portable":
        subprocess.run(
            [sys.executable, *sys.argv, "portable"], env={**os.environ, "TOKMILL_SIMD": "portable"}, check=True
        )
        return
    [ours], peer = best(lambda enc: each(enc.encode_ordinary, documents)), load("tiktoken", vocabulary).to_list
    theirs = min(seconds(lambda call: each(call, documents), peer) for _ in range(REPEATS))
    print(f"the portable path, to lists: {size(documents) / ours / 1e6:.0f} MB/s, {theirs / ours:.1f}× tiktoken")


def main() -> None:
    cases = {case.__name__: case for case in (special, threads, crowd, pieces, novel, portable)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--text", type=Path, nargs="+", required=True)
    parser.add_argument("--vocabularies", type=Path, required=True, help=Vocabulary.__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}")
    options = parser.parse_args()
    sys.argv[1:] = ["--text", str(options.text[0]), "--vocabularies", str(options.vocabularies)]
    for case in options.cases or cases:
        paths, megabytes = (options.text, 100) if case == "threads" else (options.text[:1], 16)
        documents: list[str] = []
        for nth, path in enumerate(paths):
            documents += read_documents(path, (megabytes - size(documents) / 1e6) / (len(paths) - nth))
        cases[case](documents, Vocabulary(options.vocabularies, NAME))


if __name__ == "__main__":
    main()
