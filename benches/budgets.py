"""Times `chunk` against semchunk and semantic-text-splitter, and `truncate` on a short and a long text.

    python benches/budgets.py corpus.jsonl [more.jsonl ...]

Each line of a file is {"text": ...}. Every tool gets one core, cl100k_base and one document a call. Each timing starts
from a fresh tokenizer, so no tool has seen the text. Figures are medians. tiktoken counts every result again, and each
of tokmill's must fit its budget and keep the text.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median

import semchunk
import tiktoken
from semantic_text_splitter import TextSplitter
from tables import print_head, print_row, times
from texts import read_documents
from texts import size as size_of

import tokmill

ENCODING = "cl100k_base"
Splitter = Callable[[str], list[str]]


def fresh_encoding() -> tokmill.Encoding:
    """One whose cache is empty."""
    known = tokmill.get_encoding(ENCODING)
    return tokmill.Encoding("fresh", pat_str=known._pat_str, mergeable_ranks=known._mergeable_ranks, special_tokens={})


def with_tokmill(size: int, overlap: int) -> Splitter:
    enc = fresh_encoding()
    return lambda text: [chunk.text for chunk in enc.chunk(text, size, overlap)]


def with_semchunk(size: int, overlap: int) -> Splitter:
    enc = tiktoken.get_encoding(ENCODING)
    return partial(semchunk.chunkerify(lambda text: len(enc.encode_ordinary(text)), size), overlap=overlap or None)


def with_semantic_text_splitter(size: int, overlap: int) -> Splitter:
    return TextSplitter.from_tiktoken_model("gpt-4", size, overlap).chunks


TOOLS = {"tokmill": with_tokmill, "semchunk": with_semchunk, "semantic-text-splitter": with_semantic_text_splitter}


@cache
def count(text: str) -> int:
    return len(tiktoken.get_encoding(ENCODING).encode_ordinary(text))


def covers(chunks: list[str], text: str) -> bool:
    """Whether the chunks are parts of the text, in order, and leave out only white space."""
    covered = 0
    for chunk in chunks:
        # Of the places where a chunk could be, the last one that leaves no gap covers the most.
        next_word = len(text) - len(text[covered:].lstrip())
        start = text.rfind(chunk, 0, next_word + len(chunk))
        if start < 0:
            return False
        covered = max(covered, start + len(chunk))
    return not text[covered:].strip()


def compare_chunkers(label: str, texts: list[str], size: int, overlap: int, repeat: int) -> None:
    ours = 0.0
    for name, make in TOOLS.items():
        speeds = []
        for _ in range(repeat):
            split = make(size, overlap)
            split("Whatever is loaded on first use is not timed.")
            start = time.perf_counter()
            results = list(map(split, texts))
            speeds.append(size_of(texts) / 1e6 / (time.perf_counter() - start))
            counts = [count(chunk) for chunks in results for chunk in chunks]
            over = sum(tokens > size for tokens in counts)
            spoilt = sum(not covers(chunks, text) for chunks, text in zip(results, texts, strict=True))
            if name == "tokmill" and (over or spoilt):
                sys.exit(f"{over} chunks are over the budget, and {spoilt} texts are not covered")
        ours = ours or median(speeds)
        ratio = times(ours / median(speeds))
        print_row(label, overlap, name, median(speeds), ratio, sum(counts) / len(counts), over, spoilt)


def time_truncation(text: str, keep: str) -> float:
    """Microseconds to cut the text to 1,000 tokens."""
    enc = tokmill.get_encoding(ENCODING)
    seconds = []
    for _ in range(25):
        start = time.perf_counter()
        kept = enc.truncate(text, 1000, keep)
        seconds.append(time.perf_counter() - start)
        longer = text[: len(kept) + 1] if keep == "start" else text[-len(kept) - 1 :]
        is_part = text.startswith(kept) if keep == "start" else text.endswith(kept)
        if not (is_part and count(kept) <= 1000 < count(longer)):
            sys.exit(f"truncate with keep={keep!r} did not give the part that fits")
    return median(seconds) * 1e6


def compare_truncation(label: str, texts: list[str]) -> None:
    joined = "\n\n".join(texts).encode()
    joined *= 10**7 // len(joined) + 1
    for keep in ("start", "end"):
        parts = (joined[:size] if keep == "start" else joined[-size:] for size in (10**5, 10**7))
        print_row(label, keep, *(time_truncation(part.decode(errors="ignore"), keep) for part in parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=2, help="how much of each file to read")
    parser.add_argument("--max-tokens", type=int, default=512)
    parser.add_argument("--overlap", type=int, nargs="+", default=[64, 0])
    parser.add_argument("--repeat", type=int, default=3, help="the median of this many timings counts")
    args = parser.parse_args()
    corpora = {path.stem: read_documents(path, args.megabytes) for path in args.files}
    checks = "Chunks over", "Texts not covered"
    print_head("Text", "Overlap", "Chunker", "MB/s", "tokmill's ratio", "Tokens a chunk", *checks)
    for overlap in args.overlap:
        for label, texts in corpora.items():
            compare_chunkers(label, texts, args.max_tokens, overlap, args.repeat)
    print_head("Text", "`truncate` to 1,000 tokens keeps the", "100 kB, µs", "10 MB, µs")
    for label, texts in corpora.items():
        compare_truncation(label, texts)


if __name__ == "__main__":
    main()
