"""The cases of calls.py that need more than one core."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import numpy as np
import tiktoken
from bench import Bench, bind
from libraries import as_bytes
from race import ROUNDS, Call, print_race, race, ratio
from tables import print_row
from texts import parts

import tokmill

O200K = "o200k_base"


def busy(bench: Bench) -> None:
    """Beside a busy Python thread, which keeps the GIL for 5 ms whenever it gets it; with o200k_base."""
    count = 8 * (ROUNDS + 1)
    singles = bench.encoders(O200K, "fastokens")
    ways = {
        "tokmill": lambda t: t.encode_ordinary_batch,
        "tiktoken": lambda t: lambda texts: list(map(t.encode_ordinary, texts)),
        "fastokens": lambda t: lambda texts: [row.ids for row in t.encode_batch(texts)],
    }
    rows = {f"A prompt of {length:,}": (bench.some(count, length), singles) for length in (1000, 5000, 20_000)}
    rows["A batch of 4 × 100"] = parts(bench.some(4 * count, 100), 4), bind(bench.tokenizers(O200K, "fastokens"), ways)
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            pass

    threading.Thread(target=spin).start()
    try:
        for title, (items, calls) in rows.items():
            print_race(title, items, calls, "tiktoken", group=1)
    finally:
        done.set()


def threads(bench: Bench) -> None:
    """Several threads against one, with o200k_base, on the text of all the files."""
    ranks = bench.folder / f"{O200K}.tiktoken"
    reference = tiktoken.get_encoding(O200K)
    documents = [text for path in bench.paths for text in bench.documents(12, path)]
    rounds = [documents[nth :: ROUNDS + 1] for nth in range(ROUNDS + 1)]
    megabytes = sum(len(text.encode()) for text in documents) / len(rounds) / 1e6

    def joined(texts: list[str], length: int) -> list[str]:
        whole = "\n".join(texts)
        return [whole[at : at + length] for at in range(0, len(whole), length)]

    def in_batch(enc: tokmill.Encoding, texts: list[str], _: int) -> list[Any]:
        return [enc.encode_batch_flat(texts)[0]]

    def in_turn(enc: tokmill.Encoding, texts: list[str], _: int) -> list[Any]:
        return [enc.encode_to_numpy(text, disallowed_special=()) for text in texts]

    def in_pool(enc: tokmill.Encoding, texts: list[str], count: int) -> list[Any]:
        os.environ["TOKMILL_NUM_THREADS"] = "1"
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda text: enc.encode_to_numpy(text, disallowed_special=()), texts))

    def using(count: int, way: Any) -> Call:
        # Its own encoding, so that it warms no other's cache.
        enc = tokmill.from_file(ranks)

        def call(texts: list[str]) -> list[Any]:
            os.environ["TOKMILL_NUM_THREADS"] = str(count)
            return way(enc, texts, count)

        return call

    cores = len(os.sched_getaffinity(0))
    cases = [
        ("A batch", in_batch, cores, rounds),
        ("One text", in_turn, cores, [["\n".join(texts)] for texts in rounds]),
        ("Python threads, texts of 1,000,000", in_pool, cores, [joined(texts, 10**6) for texts in rounds]),
        ("Python threads, texts of 200,000", in_pool, cores, [joined(texts, 200_000) for texts in rounds]),
        ("Python threads, texts of 20,000", in_pool, cores, [joined(texts, 20_000) for texts in rounds]),
        ("Python threads, texts of 200,000", in_pool, 128, [joined(texts, 200_000) for texts in rounds]),
    ]
    for title, way, count, items in cases:
        calls = {
            "tokmill alone": using(1, way),
            "tokmill": using(count, way),
            "tiktoken": lambda texts: [np.array(ids, np.uint32) for ids in reference.encode_ordinary_batch(texts)],
        }
        costs = race(items, calls, "tiktoken", lambda rows: b"".join(map(as_bytes, rows)))
        speeds = (megabytes * 1e6 / median(costs[name]) for name in ("tokmill alone", "tokmill"))
        print_row(title, count, *speeds, f"{ratio(costs['tokmill alone'], costs['tokmill']):.1f}×")
