"""Times transformers' tokenizer calls: plain, accelerated, under fastokens' patch, and through gigatoken's class.

    python benches/in_transformers.py corpus.jsonl google-bert/bert-base-uncased [more models or folders ...]

The libraries take turns on slices of text that none has seen, on one core. Each figure is the median over the slices.
Every result that is timed is compared with that of plain transformers. A peer that is not installed is left out.
"""

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from race import race, ratio
from tables import print_head, print_row, times
from texts import parts, read_documents, spells_special_token
from transformers import AutoTokenizer

import tokmill

TEXT_LENGTH = 2000
LINE_LENGTH = 80
BATCH = 32
QUESTION = "What does it say?"
FOR_A_MODEL = {"padding": True, "truncation": True, "max_length": 256, "return_tensors": "np"}
WINDOWS = {"truncation": "only_second", "max_length": 128, "stride": 32, "return_overflowing_tokens": True}
PEERS = ("fastokens", "gigatoken")


class Job(NamedTuple):
    """`prepare` makes the argument of `call` from a batch of texts, off the clock."""

    call: Callable[[Any, Any], Any]
    prepare: Callable[[Any, list[str]], Any] = lambda _, texts: texts


def entities(tokenizer: Any, words: list[list[str]]) -> Any:
    batch = tokenizer(words, is_split_into_words=True)
    return {**batch, "word_ids": [batch.word_ids(row) for row in range(len(words))]}


def questions(tokenizer: Any, texts: list[str]) -> Any:
    batch = tokenizer([QUESTION] * len(texts), texts, return_offsets_mapping=True, **WINDOWS)
    return {**batch, "sequence_ids": [batch.sequence_ids(row) for row in range(len(batch["input_ids"]))]}


JOBS = {
    "A batch": Job(lambda t, texts: t(texts)),
    "Embedding": Job(lambda t, texts: t(texts, **FOR_A_MODEL)),
    "Reranking": Job(lambda t, texts: t([QUESTION] * len(texts), texts, **FOR_A_MODEL)),
    "One at a time": Job(lambda t, texts: [t.encode(text) for text in texts]),
    "Offsets": Job(lambda t, texts: t(texts, return_offsets_mapping=True)),
    "Entity recognition": Job(entities, lambda _, texts: [text.split() for text in texts]),
    "Question answering": Job(questions),
    "One short line": Job(lambda t, lines: list(map(t, lines)), lambda _, texts: [t[:LINE_LENGTH] for t in texts]),
    "`tokenize`": Job(lambda t, texts: [t.tokenize(text) for text in texts]),
    "`decode`": Job(lambda t, rows: [t.decode(row) for row in rows], lambda t, texts: t(texts)["input_ids"]),
}


def values(result: Any) -> Any:
    """What is compared. A peer's types of array and of mapping may differ."""
    if isinstance(result, Mapping):
        return [(key, values(result[key])) for key in sorted(result)]
    if isinstance(result, list) and result and isinstance(result[0], Mapping):
        return list(map(values, result))
    return result.tolist() if isinstance(result, np.ndarray) else result


def load_plain(model: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(model, model_max_length=10**9)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    return tokenizer


def load_peer(peer: str, model: str) -> Any:
    library = __import__(peer)
    if peer == "gigatoken":
        return library.Tokenizer(load_plain(model)).as_hf()
    with redirect_stdout(sys.stderr):
        library.patch_transformers()
        try:
            return load_plain(model)
        finally:
            library.unpatch_transformers()


def report(model: str, title: str, batches: list[list[str]], plain: Any, peers: list[str]) -> None:
    job = JOBS[title]
    items = [job.prepare(plain, batch) for batch in batches]
    # Loaded anew, so that no job warms a cache for the next.
    tokenizers = {"plain": load_plain(model), "tokmill": tokmill.accelerate(load_plain(model))}
    for peer in peers:
        try:
            tokenizer = load_peer(peer, model)
            job.call(tokenizer, items[0])
            tokenizers[peer] = tokenizer
        except Exception as error:
            print(f"{peer}, {title}: {error!r:.100}", file=sys.stderr)
    calls = {name: partial(job.call, tokenizer) for name, tokenizer in tokenizers.items()}
    costs = race(items, calls, "plain", values, group=1)

    def cell(name: str) -> str:
        if name in costs:
            return times(ratio(costs[name], costs["tokmill"]))
        return "differs" if name in calls else "fails"

    each = [median(costs[name]) / BATCH for name in ("plain", "tokmill")]
    print_row(Path(model).name, title, *each, *map(cell, ["plain", *peers]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--megabytes", type=float, default=1, help="how much of the corpus to read")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = parts("\n".join(read_documents(args.corpus, args.megabytes)), TEXT_LENGTH)
    batches = parts([text for text in texts if not spells_special_token(text)], BATCH)
    peers = [peer for peer in PEERS if find_spec(peer)]
    print_head("Model", "Job", "Plain, µs a text", "tokmill, µs", *(f"Ratio to {name}" for name in ["plain", *peers]))
    for model in args.models:
        plain = load_plain(model)
        for title in JOBS:
            report(model, title, batches, plain, peers)


if __name__ == "__main__":
    main()
