"""Races the calls that programs make besides encoding documents, and prints a Markdown table for each case. Linux only.

    python benches/calls.py [CASE ...] --vocabularies FOLDER --text english.jsonl cjk.jsonl

Each case runs in a new process, on one core unless it is about threads. The libraries take turns on five slices of
input that none has seen, and each figure is the median over the slices. A ratio is the best peer's time over
tokmill's, and a loss is bold. Every timed result is compared with the reference's, and a peer that differs is not
ranked. Peers that are not installed are left out. `formats` and `threads` read all the files; the rest, the first.
"""

import argparse
import os
import subprocess
import sys
import warnings
from pathlib import Path

from bench import Bench
from cases_chat import chat
from cases_decode import decode, streams
from cases_encode import batches, formats, padded, patterns, portable, prompts, specials, unusual
from cases_threads import busy, threads
from libraries import Vocabulary
from race import print_race_head
from tables import print_head

ON_ONE_CORE = (prompts, unusual, batches, specials, padded, decode, streams, chat, patterns, formats, portable)
CASES = {case.__name__: case for case in (*ON_ONE_CORE, busy, threads)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--text", type=Path, nargs="+", required=True, help="text files, or JSONL with a 'text' field")
    parser.add_argument("--vocabularies", type=Path, required=True, help=Vocabulary.__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the text that is used; 1 needs 13 MB a file")
    parser.add_argument("--here", choices=CASES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        warnings.filterwarnings("ignore", ".*a byte with no token")
        if CASES[options.here] in ON_ONE_CORE:
            os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        CASES[options.here](Bench(options.vocabularies, options.text, options.scale))
        return
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}: choose among {', '.join(CASES)}")
    failed = []
    for name in options.cases or CASES:
        print(f"\n{CASES[name].__doc__}")
        if name == "threads":
            print_head("Work", "Threads", "One thread, MB/s", "All, MB/s", "Gain")
        else:
            print_race_head()
        sys.stdout.flush()
        if subprocess.run([sys.executable, *sys.argv, "--here", name]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"these cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
