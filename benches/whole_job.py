"""Runs a real model with a plain and with an accelerated tokenizer, and checks that its outputs are equal.

    python benches/whole_job.py corpus.jsonl [--model sentence-transformers/all-MiniLM-L6-v2]

It needs PyTorch. The two take turns on batches of text that neither has seen, on one core.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch
from race import ratio
from tables import print_head, print_row
from texts import parts, read_documents
from transformers import AutoModel, AutoTokenizer

import tokmill

TEXT_LENGTH = 2000
BATCH = 8
MAX_LENGTH = 256


def embed(tokenizer: Any, model: Any, texts: list[str]) -> tuple[torch.Tensor, float, float]:
    """The model's output, the seconds spent on tokenizing, and those of the whole job."""
    start = time.perf_counter()
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=MAX_LENGTH, return_tensors="pt")
    tokenized = time.perf_counter()
    with torch.inference_mode():
        output = model(**inputs).last_hidden_state
    return output, tokenized - start, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--megabytes", type=float, default=0.25, help="how much of the corpus to read")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    model = AutoModel.from_pretrained(args.model).eval()
    tokenizers = {
        "plain": AutoTokenizer.from_pretrained(args.model),
        "tokmill": tokmill.accelerate(AutoTokenizer.from_pretrained(args.model)),
    }
    batches = parts(parts("\n".join(read_documents(args.corpus, args.megabytes)), TEXT_LENGTH), BATCH)
    laps: dict[str, list[list[float]]] = {name: [] for name in tokenizers}
    for nth, batch in enumerate(batches):
        outputs = []
        for name in list(tokenizers)[:: -1 if nth % 2 else 1]:
            output, *seconds = embed(tokenizers[name], model, batch)
            outputs.append(output)
            laps[name].append(seconds)
        if not torch.equal(*outputs):
            sys.exit(f"the outputs for batch {nth} differ")

    print(f"The outputs for {len(batches) * BATCH} texts are equal, bit for bit.")
    print_head("", "Plain, µs a text", "Accelerated, µs", "Ratio")
    for column, title in enumerate(["Tokenizing", "The whole job"]):
        # The first batch only warms up.
        plain, ours = ([lap[column] / BATCH * 1e6 for lap in laps[name][1:]] for name in tokenizers)
        print_row(title, median(plain), median(ours), f"{ratio(plain, ours):.2f}×")


if __name__ == "__main__":
    main()
