"""Times the command line: its start, and `tokmill count` on a large file beside `count_batch`.

    python benches/cli.py CORPUS... [--size MB] [-t NAME]

A corpus is a text file, or JSON Lines with a "text" field. It is repeated up to the size, in the temporary folder.
Both sides get the same repeats, so the ratio holds, but the speeds are those of a warm cache. Figures are medians, and
every count is compared with tiktoken's, so NAME is one of its encodings.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import tiktoken
from tables import print_head, print_row
from texts import each_document

import tokmill

# What the installed `tokmill` script runs.
TOKMILL = [sys.executable, "-c", "import sys; from tokmill._cli import main; sys.exit(main())"]
# A child's peak memory starts at its parent's size, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak)
"""


def check(what: str, got: object, expected: object) -> None:
    if got != expected:
        sys.exit(f"{what} differs from tiktoken's count")


def milliseconds(command: list[str], expected: int | None = None) -> float:
    """`expected` is the count that the command must print first."""
    laps = []
    for _ in range(21):
        start = time.perf_counter()
        output = subprocess.check_output(command)
        laps.append(time.perf_counter() - start)
        if expected is not None:
            check("tokmill count", int(output.split()[0]), expected)
    return median(laps) * 1e3


def start_up() -> None:
    readme = Path(__file__).parents[1] / "README.md"
    print_head("Command", "ms")
    print_row("`python -c pass`", milliseconds([sys.executable, "-c", "pass"]))
    for name in ("gpt2", "o200k_base"):
        expected = len(tiktoken.get_encoding(name).encode_ordinary(readme.read_bytes().decode()))
        command = [*TOKMILL, "count", "-t", name, str(readme)]
        print_row(f"`tokmill count -t {name} README.md`", milliseconds(command, expected))


def throughput(path: Path, name: str, size: float, repeat: int) -> None:
    enc = tokmill.get_encoding(name)
    reference = tiktoken.get_encoding(name)
    texts = list(each_document(path))
    # No token of OpenAI's spans a line's end and a letter, so the file's count is the sum of its copies'.
    whole = f"Start {''.join(texts)} end\n"
    data = whole.encode()
    copies = -int(-size // len(data))
    counts = [len(reference.encode_ordinary(text)) for text in texts] * copies
    total = len(reference.encode_ordinary(whole)) * copies
    batches = []
    commands = []
    peaks = []
    with tempfile.NamedTemporaryFile() as file:
        file.writelines([data] * copies)
        file.flush()
        # Or the system would be writing it out during the runs.
        os.fsync(file.fileno())
        for _ in range(repeat):
            start = time.perf_counter()
            counted = enc.count_batch(texts * copies)
            batches.append(time.perf_counter() - start)
            check("count_batch", counted, counts)
            command = [sys.executable, "-c", MEASURE, *TOKMILL, "count", "-t", name, file.name]
            printed, *_, seconds, peak = subprocess.check_output(command).split()
            check("tokmill count", int(printed), total)
            commands.append(float(seconds))
            peaks.append(float(peak))
    megabytes = len(data) * copies / 1e6
    print_row(path.stem, megabytes, megabytes / median(commands), median(peaks) / 1e6, megabytes / median(batches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", type=Path, metavar="CORPUS")
    parser.add_argument("-t", "--tokenizer", default="o200k_base")
    parser.add_argument("--size", type=float, default=1000, help="in MB (default: 1000)")
    parser.add_argument("--repeat", type=int, default=3, help="the median counts (default: 3)")
    args = parser.parse_args()
    start_up()
    print_head("Text", "MB", "`tokmill count`, MB/s", "Its memory, MB", "`count_batch`, MB/s")
    for path in args.corpora:
        throughput(path, args.tokenizer, args.size * 1e6, args.repeat)


if __name__ == "__main__":
    main()
