"""Times the start (import, load and first call), and measures private memory, beside the reference library. Linux only.

    python benches/start.py CORPUS TOKENIZER... [--repeat N]

A tokenizer is the name of one of OpenAI's encodings, a tokenizer.json or a SentencePiece model. The corpus is as for
compare.py. Each figure is the median of new processes, and each process's IDs are checked against the reference's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

from texts import read_documents

# It imports nothing before the clock starts, so that each library pays for all that it needs.
PROGRAM = """
import os, sys, time

def private_megabytes():
    with open("/proc/self/smaps_rollup") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1e3

name, path = sys.argv[1:]
with open(path, encoding="utf-8", newline="") as file:
    texts = file.read().split("\\0")
memory, start = private_megabytes(), time.perf_counter()
{load}
first = encode("Hello, world.")
figures = [(time.perf_counter() - start) * 1e3, private_megabytes() - memory]
if os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
memory = private_megabytes()
checksums = [hash(tuple(encode(text))) for text in texts]
print([[*figures, private_megabytes() - memory], [*first, *checksums]], flush=True)
os._exit(0)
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


def run(load: str, name: str, texts: str, **settings: str) -> tuple[list[float], list[int]]:
    command = [sys.executable, "-c", PROGRAM.format(load=load), name, texts]
    environment = os.environ | {"TOKENIZERS_PARALLELISM": "false"} | settings
    figures, results = json.loads(subprocess.check_output(command, env=environment))
    return figures, results


def compare(name: str, texts: str, folder: str, repeat: int) -> None:
    reference = {".json": "tokenizers", ".model": "sentencepiece"}.get(os.path.splitext(name)[1], "tiktoken")
    ours = OURS.format(call="get_encoding" if reference == "tiktoken" else "from_file")
    caches = [tempfile.mkdtemp(dir=folder) for _ in range(repeat)]
    rows = {
        reference: [run(REFERENCES[reference], name, texts) for _ in caches],
        "tokmill, no cache": [run(ours, name, texts, TOKMILL_CACHE_DIR="") for _ in caches],
        "tokmill, first start": [run(ours, name, texts, TOKMILL_CACHE_DIR=cache) for cache in caches],
    }
    # Until an image has reached the disk, Linux counts its pages as the private memory of a lone user.
    os.sync()
    rows["tokmill, second start"] = [run(ours, name, texts, TOKMILL_CACHE_DIR=cache) for cache in caches]
    _, expected = rows[reference][0]
    for label, runs in rows.items():
        if any(results != expected for _, results in runs):
            sys.exit(f"{name}: {label} gave other IDs than {reference}")
        medians = [statistics.median(column) for column in zip(*(figures for figures, _ in runs), strict=True)]
        print(f"| {name} | {label} | {' | '.join(f'{median:.1f}' for median in medians)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("tokenizers", nargs="+")
    parser.add_argument("--repeat", type=int, default=5)
    args = parser.parse_args()
    print(
        "| Tokenizer | Library | Start, ms | Start, MB | A forked child after 1 MB of text, MB |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        texts = os.path.join(folder, "texts")
        with open(texts, "w", encoding="utf-8", newline="") as file:
            file.write("\0".join(read_documents(args.corpus, 1)))
        for name in args.tokenizers:
            compare(name, texts, folder, args.repeat)


if __name__ == "__main__":
    main()
