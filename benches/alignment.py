"""Times offsets, word IDs and `with_tokens`, each beside the call without them and beside tokenizers.

    python benches/alignment.py corpus.jsonl bert/tokenizer.json [more tokenizer.json files ...]

The calls take turns on slices of text that none has seen, on one core, and are timed by CPU time. Each figure is the
median over the slices. Every result that is timed is compared with that of tokenizers, whose time for a
batch includes making the same arrays.
"""

import argparse
import os
import pickle
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from texts import read_documents
from tokenizers import Tokenizer

import tokmill

SLICES = 7
TEXT_LENGTH = 2000
BATCH = 32
MAX_LENGTH = 512
ADDED_WORD = "configuration"
Call = Callable[[Any], Any]


def parts(items: Any, size: int) -> list[Any]:
    return [items[at : at + size] for at in range(0, len(items) - size + 1, size)]


def race(items: list[Any], calls: dict[str, Call], check: Callable[[dict[str, Any]], bool]) -> dict[str, float]:
    """Microseconds for each item. `check` is given every call's result for each item. The first slice warms up."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for some in parts(items, len(items) // (SLICES + 1)):
        results: list[dict[str, Any]] = [{} for _ in some]
        for name, call in calls.items():
            seconds = 0.0
            # A copy has no UTF-8 form cached in its strings.
            for item, result in zip(pickle.loads(pickle.dumps(some)), results, strict=True):
                start = time.process_time()
                made = call(item)
                seconds += time.process_time() - start
                # Frozen, so that what is kept neither slows the collector nor holds on to the call's memory.
                result[name] = pickle.dumps(made)
                del made
            times[name].append(seconds / len(some) * 1e6)
        for result in results:
            if not check({name: pickle.loads(frozen) for name, frozen in result.items()}):
                raise SystemExit("a result differs from that of tokenizers")
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def reference(path: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def time_padded(path: Path, texts: list[str]) -> None:
    theirs = reference(path)
    theirs.enable_truncation(MAX_LENGTH)
    theirs.enable_padding()
    # Two copies, so that neither call warms the other's cache.
    bare = tokmill.from_file(path)
    full = tokmill.from_file(path)
    options = {"max_length": MAX_LENGTH, "pad_id": 0}

    def by_tokenizers(batch: list[str]) -> dict[str, Any]:
        rows = theirs.encode_batch(batch)
        return {
            "input_ids": np.array([row.ids for row in rows]),
            "attention_mask": np.array([row.attention_mask for row in rows]),
            "offset_mapping": np.array([row.offsets for row in rows]),
            "word_ids": np.array([[-1 if word is None else word for word in row.word_ids] for row in rows]),
        }

    def check(results: dict[str, Any]) -> bool:
        expected = results["tokenizers"]
        is_aligned = all(np.array_equal(results["aligned"][name], table) for name, table in expected.items())
        return is_aligned and np.array_equal(results["bare"]["input_ids"], expected["input_ids"])

    calls = {
        "bare": lambda batch: bare.encode_padded(batch, **options),
        "aligned": lambda batch: full.encode_padded(
            batch, return_offsets_mapping=True, return_word_ids=True, **options
        ),
        "tokenizers": by_tokenizers,
    }
    cost = race(parts(texts, BATCH), calls, check)
    print(
        f"  encode_padded with offsets and word IDs: {cost['aligned']:.0f} µs a batch, "
        f"{cost['aligned'] / cost['bare']:.1f}x the time without them, "
        f"{cost['tokenizers'] / cost['aligned']:.1f}x as fast as tokenizers"
    )


def time_offsets(path: Path, texts: list[str]) -> None:
    theirs = reference(path)

    def by_tokenizers(text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = theirs.encode(text, add_special_tokens=False)
        return encoded.ids, encoded.offsets

    calls = {"tokmill": tokmill.from_file(path).encode_with_offsets, "tokenizers": by_tokenizers}
    cost = race(texts, calls, lambda results: results["tokmill"] == results["tokenizers"])
    gain = cost["tokenizers"] / cost["tokmill"]
    print(f"  encode_with_offsets: {cost['tokmill']:.0f} µs a text, {gain:.1f}x as fast as tokenizers")


def time_added_word(path: Path, texts: list[str]) -> None:
    theirs = reference(path)
    theirs.add_tokens([ADDED_WORD])
    parent = tokmill.from_file(path)
    start = time.process_time()
    grown = parent.with_tokens([ADDED_WORD])
    milliseconds = (time.process_time() - start) * 1e3
    plain = reference(path)
    calls = {
        "parent": tokmill.from_file(path).encode_ordinary,
        "grown": grown.encode_ordinary,
        "tokenizers": lambda text: [each.encode(text, add_special_tokens=False).ids for each in (plain, theirs)],
    }
    cost = race(texts, calls, lambda results: [results["parent"], results["grown"]] == results["tokenizers"])
    print(f"  with_tokens: {milliseconds:.1f} ms, and then {cost['grown'] / cost['parent']:.1f}x the parent's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tokenizers", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=4, help="how much of the corpus to read")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = parts("\n".join(read_documents(args.corpus, args.megabytes)), TEXT_LENGTH)
    for path in args.tokenizers:
        print(path)
        time_padded(path, texts)
        time_offsets(path, texts)
        time_added_word(path, texts)


if __name__ == "__main__":
    main()
