"""Times the start (import, load and first call), and measures memory, beside the reference library. Linux only.

    python benches/start.py CORPUS TOKENIZER... [--repeat N] [--megabytes MB]

A tokenizer is the name of one of OpenAI's encodings, a tokenizer.json or a SentencePiece model. The corpus is as for
compare.py. Each figure is the median of new processes, and the IDs of every process and thread are checked against the
reference's. The columns of memory are:

- Start: the private memory that the start takes.
- 8 threads: the same, once each of eight threads has encoded the text.
- A child: what a forked child adds as it encodes the text.
- 4 workers: all that a parent and four such children take together (PSS), as under `gunicorn --preload`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import NamedTuple

from texts import read_documents, spells_special_token

# It imports nothing before the clock starts, so that each library pays for all that it needs.
PROGRAM = """
import os, sys, time

def megabytes(kind="Private_Dirty:", process="self"):
    with open(f"/proc/{process}/smaps_rollup") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1e3

load, name, path, job = sys.argv[1:]
with open(path, encoding="utf-8", newline="") as file:
    texts = file.read().split("\\0")
load = compile(load, "load", "exec")
before, start = megabytes(), time.perf_counter()
exec(load)
first = encode("Hello, world.")
figures = [(time.perf_counter() - start) * 1e3, megabytes() - before]

import json, threading

def checksum():
    return hash((*first, *(hash(tuple(encode(text))) for text in texts)))

checksums = []
if job == "threads":
    threads = [threading.Thread(target=lambda: checksums.append(checksum())) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    figures.append(megabytes() - before)
else:
    (reports, report), (wait, release) = os.pipe(), os.pipe()
    workers = []
    for _ in range(4):
        if not (worker := os.fork()):
            os.close(release)
            before = megabytes()
            os.write(report, f"[{checksum()}, {megabytes() - before}]\\n".encode())
            os.close(report)
            os.read(wait, 1)
            os._exit(0)
        workers.append(worker)
    os.close(report)
    checksums, added = zip(*map(json.loads, open(reports)))
    figures = [max(added), sum(megabytes("Pss:", process) for process in ["self", *workers])]
print(json.dumps([figures, checksums]))
"""
OURS = "import tokmill; encode = tokmill.{call}(name).encode_ordinary"
REFERENCES = {
    "tiktoken": "import tiktoken; encode = tiktoken.get_encoding(name).encode_ordinary",
    "sentencepiece": "import sentencepiece; encode = sentencepiece.SentencePieceProcessor(name).encode",
    "tokenizers": """import tokenizers
tokenizer = tokenizers.Tokenizer.from_file(name)
tokenizer.no_truncation()
tokenizer.no_padding()
tokenizer.encode_special_tokens = True
encode = lambda text: tokenizer.encode(text, add_special_tokens=False).ids""",
}
COLUMNS = ("Tokenizer", "Library", "Start, ms", "Start, MB", "8 threads, MB", "A child, MB", "4 workers, MB")


class Run(NamedTuple):
    figures: list[float]
    # One for each thread and each worker.
    checksums: list[int]


def run(load: str, name: str, texts: str, cache: str | None = None) -> Run:
    """`cache` is the folder of compiled tables. With None, each process has a new one."""
    result = Run([], [])
    for job in ("threads", "workers"):
        with tempfile.TemporaryDirectory() as empty:
            settings = {"TOKENIZERS_PARALLELISM": "false", "TOKMILL_CACHE_DIR": empty if cache is None else cache}
            command = [sys.executable, "-c", PROGRAM, load, name, texts, job]
            figures, checksums = json.loads(subprocess.check_output(command, env=os.environ | settings))
        result.figures.extend(figures)
        result.checksums.extend(checksums)
    return result


def compare(name: str, texts: str, cache: str, repeat: int) -> None:
    reference = {".json": "tokenizers", ".model": "sentencepiece"}.get(os.path.splitext(name)[1], "tiktoken")
    ours = OURS.format(call="get_encoding" if reference == "tiktoken" else "from_file")
    run(ours, name, texts, cache)
    # Until an image has reached the disk, Linux counts its pages as the private memory of a lone user.
    os.sync()
    rows = {
        reference: [run(REFERENCES[reference], name, texts) for _ in range(repeat)],
        "tokmill, no cache": [run(ours, name, texts, "") for _ in range(repeat)],
        "tokmill, first start": [run(ours, name, texts) for _ in range(repeat)],
        "tokmill, second start": [run(ours, name, texts, cache) for _ in range(repeat)],
    }
    expected = [rows[reference][0].checksums[0]] * (8 + 4)
    for label, runs in rows.items():
        if any(each.checksums != expected for each in runs):
            sys.exit(f"{name}: {label} gave other IDs than {reference}")
        medians = [statistics.median(column) for column in zip(*(each.figures for each in runs), strict=True)]
        print(f"| {name} | {label} | {' | '.join(f'{median:.1f}' for median in medians)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("tokenizers", nargs="+")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--megabytes", type=float, default=1, help="of text, for each thread and each worker")
    args = parser.parse_args()
    documents = [text for text in read_documents(args.corpus, args.megabytes) if not spells_special_token(text)]
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with tempfile.TemporaryDirectory() as folder:
        texts = os.path.join(folder, "texts")
        with open(texts, "w", encoding="utf-8", newline="") as file:
            file.write("\0".join(documents))
        for name in args.tokenizers:
            compare(name, texts, os.path.join(folder, "cache"), args.repeat)


if __name__ == "__main__":
    main()
