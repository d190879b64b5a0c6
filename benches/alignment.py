"""Times offsets, word IDs and `with_tokens`, each beside the call without them and beside tokenizers.

    python benches/alignment.py corpus.jsonl bert/tokenizer.json [more tokenizer.json files ...]

The calls take turns on slices of text that none has seen, on one core. Each figure is the median over the slices. Every
result that is timed is compared with that of tokenizers, whose time for a batch includes making the same arrays.
"""

import argparse
import os
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from race import Call, race, ratio
from tables import print_head, print_row, times
from texts import parts, read_documents
from tokenizers import Tokenizer

import tokmill

TEXT_LENGTH = 2000
BATCH = 32
MAX_LENGTH = 512
ADDED_WORD = "configuration"
Costs = dict[str, list[float]]


def report(path: Path, call: str, costs: Costs, without: Costs) -> None:
    ours = costs["tokmill"]
    slowdown = ratio(ours, without["tokmill"])
    print_row(path.parent.name, call, median(ours), f"{slowdown:.1f}×", times(ratio(costs["tokenizers"], ours)))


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

    def columns(*names: str) -> Call:
        return lambda arrays: b"".join(arrays[name].astype(np.int64).tobytes() for name in names)

    def aligned(batch: list[str]) -> dict[str, Any]:
        return full.encode_padded(batch, return_offsets_mapping=True, return_word_ids=True, **options)

    batches = parts(texts, BATCH)
    calls = {"tokmill": aligned, "tokenizers": by_tokenizers}
    costs = race(batches, calls, "tokenizers", columns("input_ids", "attention_mask", "offset_mapping", "word_ids"), 1)
    calls["tokmill"] = lambda batch: bare.encode_padded(batch, **options)
    without = race(batches, calls, "tokenizers", columns("input_ids", "attention_mask"), 1)
    report(path, f"`encode_padded` with offsets and word IDs, {BATCH} texts", costs, without)


def time_ids(enc: tokmill.Encoding, theirs: Tokenizer, texts: list[str]) -> Costs:
    calls = {
        "tokmill": enc.encode_ordinary,
        "tokenizers": lambda text: theirs.encode(text, add_special_tokens=False).ids,
    }
    return race(texts, calls, "tokenizers")


def time_offsets(path: Path, texts: list[str], without: Costs) -> None:
    theirs = reference(path)

    def by_tokenizers(text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = theirs.encode(text, add_special_tokens=False)
        return encoded.ids, encoded.offsets

    calls = {"tokmill": tokmill.from_file(path).encode_with_offsets, "tokenizers": by_tokenizers}
    report(path, "`encode_with_offsets`", race(texts, calls, "tokenizers", group=1), without)


def time_added_word(path: Path, texts: list[str], without: Costs) -> None:
    theirs = reference(path)
    theirs.add_tokens([ADDED_WORD])
    parent = tokmill.from_file(path)
    start = time.perf_counter()
    grown = parent.with_tokens([ADDED_WORD])
    milliseconds = (time.perf_counter() - start) * 1e3
    costs = time_ids(grown, theirs, texts)
    report(path, f"`encode_ordinary` after `with_tokens`, which took {milliseconds:.1f} ms", costs, without)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tokenizers", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=2, help="how much of the corpus to read")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = parts("\n".join(read_documents(args.corpus, args.megabytes)), TEXT_LENGTH)
    print_head("Vocabulary", "Call", "tokmill, µs", "Time over the plain call's", "Ratio to tokenizers")
    for path in args.tokenizers:
        without = time_ids(tokmill.from_file(path), reference(path), texts)
        time_padded(path, texts)
        time_offsets(path, texts, without)
        time_added_word(path, texts, without)


if __name__ == "__main__":
    main()
