"""Makes the tables of docs/performance.md and the README's chart, from your text. Linux only.

    python benches/compare.py --vocabularies FOLDER --text english.jsonl code.jsonl --chart docs/speed.svg

Each figure is the median of several fresh processes, taken in turn so that a noisy minute hits all alike. Every timed
result is compared with the reference's, and a peer that differs is not ranked. Peers that are not installed are left
out. A cell is tokmill's MB/s and its ratio to the best peer, and a loss is bold. Each cell takes some seconds, so pick
rows with --names and --jobs.
"""

import argparse
import json
import subprocess
import sys
from functools import cache
from html import escape
from pathlib import Path
from statistics import median

from libraries import Vocabulary
from tables import print_head, print_row, times

Cell = dict[str, dict[str, float]]

OPENAI = ["o200k_base", "cl100k_base"]
OTHERS = ["gpt2", "deepseek", "bert", "mbert", "t5", "xlmr", "mistral-v1"]
JOBS = ["list", "array", "count", "warm", "batch", "short", "decode", "load"]
WORDPIECE_PEERS = ["nanotoken", "splintr", "tokie", "tokenizers-1"]
# The libraries that lead each cell, by vocabulary or else by job.
PEERS = {
    "bert": WORDPIECE_PEERS,
    "mbert": WORDPIECE_PEERS,
    "t5": ["sentencepiece"],
    "xlmr": ["sentencepiece"],
    "mistral-v1": ["gigatoken", "sentencepiece"],
    "short": ["fastokens", "gigatoken", "toktok"],
    "decode": ["tuetoken", "toktok"],
    "load": ["splintr"],
}


@cache
def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--text", nargs="+", type=Path, required=True, help="text files, or JSONL with a 'text' field")
    parser.add_argument("--vocabularies", type=Path, required=True, help=Vocabulary.__doc__)
    parser.add_argument("--names", nargs="+", default=OPENAI + OTHERS)
    parser.add_argument("--jobs", nargs="+", default=JOBS, choices=JOBS)
    parser.add_argument("--peers", nargs="+", help="in place of the usual leaders")
    parser.add_argument("--megabytes", type=float, default=8)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="where to write an SVG of o200k_base's `list` row")
    return parser.parse_args()


def time_once(library: str, name: str, job: str, text: Path) -> dict[str, float] | None:
    script, options = Path(__file__).with_name("timing.py"), arguments()
    command = [sys.executable, script, library, options.vocabularies, name, job, text, str(options.megabytes)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(f"{library} cannot run {name}: {done.stderr.strip().splitlines()[-1:]}", file=sys.stderr)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def measure(name: str, job: str, text: Path) -> Cell:
    reference = Vocabulary(arguments().vocabularies, name).reference
    peers = arguments().peers or PEERS.get(name) or PEERS.get(job) or ["fastokens", "gigatoken"]
    if job == "load" and name not in OPENAI:
        peers = []
    truth = time_once(reference, name, job, text) or sys.exit("the reference is needed")
    laps = {reference: [truth]}
    libraries = [library for library in ("tokmill", *peers) if library != reference]
    for _ in range(arguments().repeat):
        for library in libraries:
            result = time_once(library, name, job, text)
            if result and result["checksum"] == truth["checksum"]:
                laps.setdefault(library, []).append(result)
            elif library == "tokmill":
                sys.exit(f"tokmill is not exact at {job} on {text} with {name}")
            elif result:
                laps.pop(library, None)
                print(f"{library} is not exact at {job} on {text.name} with {name}", file=sys.stderr)
        # A peer far behind the best cannot become the best. tiktoken's ratio is printed all the same.
        seconds = {library: median(lap["seconds"] for lap in laps[library]) for library in laps.keys() - {"tokmill"}}
        close = [library for library in sorted(seconds) if seconds[library] < 1.5 * min(seconds.values())]
        libraries = list(dict.fromkeys(["tokmill", *close, *(["tiktoken"] if is_beside_tiktoken(name, job) else [])]))
    return {library: {key: median(lap[key] for lap in each) for key in truth} for library, each in laps.items()}


def is_beside_tiktoken(name: str, job: str) -> bool:
    return name in OPENAI and job == "list"


def speed(lap: dict[str, float]) -> float:
    return lap["bytes"] / lap["seconds"] / 1e6


def describe(cell: Cell, also: list[str]) -> str:
    ours = cell["tokmill"]
    rival = min(cell.keys() - {"tokmill"}, key=lambda library: cell[library]["seconds"])
    figure = f"{speed(ours):.1f}" if "bytes" in ours else f"{ours['seconds'] * 1e3:.1f} ms, {ours['megabytes']:.1f} MB"
    ratios = (f"{times(cell[other]['seconds'] / ours['seconds'])} {other}" for other in dict.fromkeys([rival, *also]))
    return ", ".join([figure, *ratios])


def chart(cells: dict[str, Cell]) -> str:
    scale = 460 / max(speed(lap) for cell in cells.values() for lap in cell.values())
    shapes, top = [], 40
    for corpus, cell in cells.items():
        shapes.append(f'<text x="10" y="{top + 12}" font-weight="bold">{escape(corpus)}</text>')
        for library, lap in sorted(cell.items(), key=lambda item: item[1]["seconds"]):
            width, colour = speed(lap) * scale, "#e8590c" if library == "tokmill" else "#adb5bd"
            shapes.append(f'<rect x="110" y="{top}" width="{width:.0f}" height="14" fill="{colour}"/>')
            shapes.append(f'<text x="{116 + width:.0f}" y="{top + 12}">{library} {speed(lap):.0f}</text>')
            top += 17
        top += 10
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{top}" font-family="sans-serif" font-size="13">'
    )
    title = '<text x="10" y="22" font-size="15">o200k_base, text to list[int] on one core, MB/s</text>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', title, *shapes, "</svg>\n"])


def main() -> None:
    options = arguments()
    print_head("Vocabulary", "Job", *(text.stem for text in options.text))
    for name in options.names:
        for job in (job for job in options.jobs if name in OPENAI or job in ("list", "batch", "load")):
            texts = options.text[:1] if job in ("decode", "load") else options.text
            cells = {text.stem: measure(name, job, text) for text in texts}
            also = ["tiktoken"] if is_beside_tiktoken(name, job) else []
            row = [describe(cell, also) for cell in cells.values()]
            print_row(name, job, *row, *[""] * (len(options.text) - len(cells)))
            if options.chart and (name, job) == ("o200k_base", "list"):
                options.chart.write_text(chart(cells), encoding="utf-8")


if __name__ == "__main__":
    main()
