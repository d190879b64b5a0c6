"""Times JSONL to .bin as whole processes: `tokmill shard`, tiktoken with multiprocessing, and gigatoken.

    python benches/shard.py CORPUS.jsonl... [--ranks o200k_base.tiktoken] [--each] [--memory]

Every row needs a "text" that is not empty. All three write each document's IDs and an end-of-text token, and the
bytes must be equal. gigatoken runs if it is given the encoding's rank file. Needs a Unix system.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tables import print_head, print_row, times

import tokmill

TOKMILL = "import sys; from tokmill._cli import main; sys.exit(main())"

TIKTOKEN = """
import json, multiprocessing, sys
import numpy as np, tiktoken

out, name, dtype, *paths = sys.argv[1:]
enc = tiktoken.get_encoding(name)

def encode(line):
    ids = enc.encode_ordinary(json.loads(line)["text"])
    ids.append(enc.eot_token)
    return np.array(ids, dtype)

with multiprocessing.get_context("fork").Pool() as pool, open(f"{out}/all.bin", "wb") as file:
    for ids in pool.imap(encode, (line for path in paths for line in open(path, "rb")), chunksize=16):
        file.write(ids)
"""

GIGATOKEN = """
import sys
import gigatoken, numpy as np

out, ranks, eot, dtype, *paths = sys.argv[1:]
rows = gigatoken.Tokenizer.from_tiktoken(ranks).encode_files(gigatoken.JsonlFileSource(paths, field="text")).layout
ids = rows.content.data
ends = rows.offsets.data.tolist()
eot = np.array([int(eot)], dtype)
ids = ids.view(dtype) if dtype == "<i4" else ids.astype(dtype)
with open(f"{out}/all.bin", "wb", buffering=1 << 20) as file:
    for start, end in zip(ends, ends[1:]):
        file.write(ids[start:end])
        file.write(eot)
"""

# A child's peak starts at its parent's, so a small process does the starting.
WITH_PEAK = """
import os, sys
print(os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)[2].ru_maxrss)
"""


def commands(args: argparse.Namespace, paths: list[str], out: str) -> dict[str, list[str]]:
    encoding = tokmill.get_encoding(args.tokenizer)
    dtype = "<u2" if encoding.n_vocab < 65_500 else "<i4"
    lines = {
        "tokmill": ["-c", TOKMILL, "shard", *paths, "--out", out, "-t", args.tokenizer, "--format", "megatron"],
        "tiktoken": ["-c", TIKTOKEN, out, args.tokenizer, dtype, *paths],
    }
    if args.ranks:
        lines["gigatoken"] = ["-c", GIGATOKEN, out, args.ranks, str(encoding.eot_token), dtype, *paths]
    return lines


def run(args: argparse.Namespace, name: str, paths: list[str]) -> tuple[float, str]:
    """The seconds taken, and the hash of the IDs."""
    with tempfile.TemporaryDirectory(dir=args.scratch) as out:
        line = [sys.executable, *commands(args, paths, out)[name]]
        start = time.perf_counter()
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        digest = hashlib.sha256()
        for path in sorted(Path(out).glob("*.bin")):
            digest.update(path.read_bytes())
    return seconds, digest.hexdigest()


def race(args: argparse.Namespace, label: str, paths: list[str]) -> None:
    names = list(commands(args, paths, ""))
    megabytes = sum(map(os.path.getsize, paths)) / 1e6
    rounds = [{name: run(args, name, paths) for name in names} for _ in range(args.repeat)]
    seconds = {name: median(results[name][0] for results in rounds) for name in names}
    for name in names:
        is_exact = all(results[name][1] == results["tiktoken"][1] for results in rounds)
        if name == "tokmill" and not is_exact:
            sys.exit("tokmill's IDs differ from tiktoken's")
        ratio = times(seconds[name] / seconds["tokmill"]) if is_exact else "other IDs"
        print_row(label, megabytes, name, seconds[name], megabytes / seconds[name], ratio)


def memory(args: argparse.Namespace) -> None:
    for copies in (1, 10):
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            # Real copies, because a file that is named twice is read once.
            paths = []
            for nth, path in enumerate(args.paths * copies):
                paths.append(f"{scratch}/{nth}-{os.path.basename(path)}")
                shutil.copy(path, paths[-1])
            command = commands(args, paths, f"{scratch}/out")["tokmill"]
            output = subprocess.check_output([sys.executable, "-S", "-c", WITH_PEAK, *command], text=True)
        summary, peak = output.splitlines()
        unit = 1 if sys.platform == "darwin" else 1024
        print(f"{copies}x the input: peak {int(peak) * unit / 1e6:.0f} MB; {summary}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", metavar="CORPUS")
    parser.add_argument("-t", "--tokenizer", default="o200k_base", help="one of tiktoken's encodings")
    parser.add_argument("--ranks", help="that encoding's .tiktoken file")
    parser.add_argument("--repeat", type=int, default=3, help="the median time counts")
    parser.add_argument("--each", action="store_true", help="time each file alone")
    parser.add_argument("--memory", action="store_true", help="measure tokmill's peak memory, and not times")
    parser.add_argument("--scratch", help="a folder on the disk to write to")
    args = parser.parse_args()
    if args.memory:
        memory(args)
    else:
        print_head("Input", "MB", "Tool", "Seconds", "MB/s", "tokmill's ratio")
        for paths in [[path] for path in args.paths] if args.each else [args.paths]:
            race(args, " ".join(map(os.path.basename, paths)), paths)


if __name__ == "__main__":
    main()
