"""Tokenize a corpus into shards for training. If a run is stopped, the same command resumes it."""

import argparse

from .._shard.inputs import INPUT_FORMATS
from .._shard.job import DEFAULT_FORMAT, DEFAULT_SHARD_TOKENS, Job
from .._shard.layout import FORMATS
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
    add("--verify", action="store_true", help="read every shard and check its SHA-256, whatever its date")
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster whose nodes share the inputs and DIR")


def run(args: argparse.Namespace) -> None:
    job = Job(
        inputs=args.inputs,
        out=args.out,
        encoding=load_tokenizer(args.tokenizer),
        format=args.format,
        field=args.field,
        eot=int(args.eot) if args.eot.isdecimal() else args.eot,
        shard_tokens=args.shard_tokens,
        skip_bad=args.skip_bad,
        input_format=args.input_format,
        verify=args.verify,
    )
    with Progress("Sharding", job.total_bytes) as bar:
        manifest = job.run(None, args.ray, bar.move_to)
    skipped = manifest["skipped"]["count"]
    if skipped:
        note(f"left out {plural(skipped, 'bad row')}: see manifest.json")
    documents = plural(manifest["documents"], "document")
    tokens = plural(manifest["tokens"], "token")
    shards = plural(len(manifest["shards"]), "shard")
    print(f"{documents}, {tokens}, {shards}")
