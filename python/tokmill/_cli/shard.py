"""Tokenize a corpus into shards for training. If a run is stopped, the same command resumes it."""

import argparse

from .._shard.inputs import INPUT_FORMATS
from .._shard.job import DEFAULT_FORMAT, DEFAULT_SHARD_TOKENS, Job
from .._shard.writers import FORMATS
from .._terminal.progress import Progress
from .options import add_tokenizer, load_tokenizer, positive
from .output import note, plural


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="files, folders or globs: text, JSONL (also .gz and .zst), Parquet")
    add("-o", "--out", required=True, metavar="DIR", help="a new or empty folder, or one to resume")
    add_tokenizer(parser)
    add("--format", choices=FORMATS, default=DEFAULT_FORMAT, help="of the shards (default: %(default)s)")
    add("--field", default="text", metavar="NAME", help="the key or column that holds the text (default: text)")
    add("--eot", default="auto", metavar="TOKEN", help="a token, an ID or none (default: the tokenizer's end of text)")
    add("--shard-tokens", type=positive, default=DEFAULT_SHARD_TOKENS, metavar="N", help="default: %(default)s")
    add("--skip-bad", action="store_true", help="leave out bad rows, and list them in the manifest")
    add("--input-format", choices=INPUT_FORMATS, help="read every file as this (default: by its name)")
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster whose nodes share the inputs and DIR")


def run(args: argparse.Namespace) -> None:
    encoding, eot = load_tokenizer(args.tokenizer), int(args.eot) if args.eot.isdecimal() else args.eot
    job = Job(
        args.inputs,
        args.out,
        encoding,
        args.format,
        args.field,
        eot,
        args.shard_tokens,
        args.skip_bad,
        args.input_format,
    )
    with Progress("Sharding", job.sizes[-1]) as bar:
        manifest = job.run(None, args.ray, bar.move_to)
    if skipped := manifest["skipped"]["count"]:
        note(f"left out {plural(skipped, 'bad row')}: see manifest.json")
    counts = manifest["documents"], manifest["tokens"], len(manifest["shards"])
    print(", ".join(map(plural, counts, ("document", "token", "shard"))))
