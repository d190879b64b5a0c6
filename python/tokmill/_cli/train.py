"""Learn a vocabulary from text, JSON Lines or Parquet, and save it in the format that the name of --out asks for."""

import argparse
import os
import re
import warnings
from typing import Any

from .._save import format_of
from .._train import train
from . import options
from .inputs import STDIN, Files, add_field, report_binaries
from .output import FAILED, describe, note
from .overwrite import check_tokenizer_output

# The options that go to `tokmill.train` as they are.
PASSED_ON = """model vocab_size special_tokens pattern byte_level character_coverage byte_fallback lowercase score
    min_frequency max_token_length"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    switch = argparse.BooleanOptionalAction
    options.add_paths(parser)
    add_field(parser, "only .jsonl files, by the key text")
    add("-o", "--out", required=True, metavar="FILE", help=options.FORMATS_HELP)
    add("--vocab-size", type=options.positive, required=True, metavar="N", help="special tokens included")
    add("--model", choices=("bpe", "wordpiece", "unigram"), default="bpe", help="default: bpe")
    add("--special-token", action="append", default=[], dest="special_tokens", metavar="TOKEN", help="repeatable")
    add("--base", metavar="NAME", help="BPE: add merges to this tokenizer, and move none of its IDs")
    add("--pattern", metavar="REGEX", help="byte-level BPE: a regex or an encoding's name (default: o200k_base)")
    add("--byte-level", action=switch, help="BPE: start from bytes (the default), or from characters")
    add("--character-coverage", type=float, metavar="SHARE", help="of the corpus, that the alphabet must cover")
    add("--byte-fallback", action=switch, help="spell other characters as bytes")
    add("--lowercase", action=switch, help="WordPiece only")
    add("--score", choices=("frequency", "likelihood"), help="WordPiece: what ranks the merges")
    add("--min-frequency", type=options.natural, default=1, metavar="N", help="default: 1")
    add("--max-token-length", type=options.positive, metavar="N", help="default: the model's own limit")


def _check_format(out: str, settings: dict[str, Any]) -> None:
    """Tries the format on a vocabulary of one word, so that its refusal does not come after hours of training."""
    kind = format_of(out)
    with warnings.catch_warnings(action="ignore"):
        try:
            trial = train(["a"], progress=False, **settings)
        except ValueError:
            # The true run says what is wrong, if it is not just this corpus.
            return
        trial._files(kind, out)


def run(args: argparse.Namespace) -> int:
    settings = {name: getattr(args, name) for name in PASSED_ON.split()}
    settings["base"] = options.load_tokenizer(args.base) if args.base else None
    _check_format(args.out, settings)
    files = Files(args.paths, args.all, args.charset, field=args.field, trains=True)
    if files.failures:
        return FAILED
    paths = [file.path for file in files.files]
    check_tokenizer_output(args.out, paths, [settings["base"]])
    # A missing file is better found now than after the others are read.
    for path in paths:
        if path != STDIN:
            os.stat(path)
    report_binaries(files.binaries)
    settings["files"] = files
    try:
        enc = train(**settings)
    except ValueError as error:
        # The library names an option as Python spells it.
        message = re.sub(r"^(\w+)=", lambda name: f"--{name[1]}".replace("_", "-"), describe(error))
        raise ValueError(message) from error
    enc.save(args.out)
    note(f"saved {enc.n_vocab:,} tokens in {args.out}")
    return 0
