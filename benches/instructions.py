"""Counts the instructions that each vector level runs for a byte of text, under qemu. An emulator shows no speed.

    CARGO_PROFILE_RELEASE_LTO=thin scripts/test-platform aarch64 --version    # only builds, as for a release
    python benches/instructions.py english.jsonl code.jsonl

Each cell is a fresh process that encodes one document a call, to lists. Its IDs are checked against tiktoken's.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import zlib
from array import array
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import tiktoken
from tables import print_head, print_row
from texts import read_documents

ARM = [str(Path(__file__).parents[1] / "target/aarch64/env/bin/python"), "-E"]
X86 = ["qemu-x86_64", "-cpu", "max", sys.executable]
LEVELS = {"NEON": (ARM, "neon"), "Portable, aarch64": (ARM, "portable"), "AVX2": (X86, "avx2")}
# No process has so many files open.
MARK = 987_654_321
PROGRAM = f"""
import array, contextlib, gc, itertools, os, pickle, sys, tokmill, zlib

def mark():
    with contextlib.suppress(OSError):
        os.close({MARK})

documents = pickle.load(sys.stdin.buffer)
encode = tokmill.get_encoding(sys.argv[1]).encode_ordinary
# What is made on first use is no part of the count.
encode("warm " * 10_000)
gc.disable()
mark()
results = [encode(document) for document in documents]
mark()
print(tokmill._native.simd_level(), zlib.crc32(array.array("I", itertools.chain.from_iterable(results))))
"""


def count_each_level(plugin: str, encoding: str, documents: list[str]) -> Iterator[int]:
    reference = map(tiktoken.get_encoding(encoding).encode_ordinary, documents)
    checksum = str(zlib.crc32(array("I", chain.from_iterable(reference))))
    for python, level in LEVELS.values():
        settings = os.environ | {"QEMU_PLUGIN": plugin, "TOKMILL_SIMD": level, "TOKMILL_NUM_THREADS": "1"}
        command = [*python, "-c", PROGRAM, encoding]
        before, after, *result = subprocess.check_output(command, input=pickle.dumps(documents), env=settings).split()
        if result != [level.encode(), checksum.encode()]:
            raise SystemExit(f"expected {level} and the checksum {checksum}, and got {result}")
        yield int(after) - int(before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--encoding", default="o200k_base")
    parser.add_argument("--megabytes", type=float, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plugin = f"{folder}/instructions.so"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-DMARK={MARK}", source, "-o", plugin], check=True)
        print_head("Text", *LEVELS, "NEON / portable", "NEON / AVX2")
        for path in args.texts:
            documents = read_documents(path, args.megabytes)
            size = sum(len(document.encode()) for document in documents)
            counts = [count / size for count in count_each_level(plugin, args.encoding, documents)]
            neon, portable, avx2 = counts
            print_row(path.stem, *counts, f"{neon / portable:.2f}", f"{neon / avx2:.2f}")


if __name__ == "__main__":
    main()
