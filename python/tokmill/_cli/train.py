"""Learn a vocabulary from text or JSON Lines, and save it in the format that the name of --out asks for."""

import argparse
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

from .._save import format_of
from .._train import train
from .._train_input import is_jsonl, read_jsonl
from . import options
from .inputs import Files, label, open_bytes, reader, report_binaries, total_size
from .output import FAILED, describe, note

# The options that go to `tokmill.train` as they are.
PASSED_ON = """model vocab_size special_tokens pattern byte_level character_coverage byte_fallback lowercase score
    min_frequency max_token_length"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    options.add_paths(parser)
    add("--field", metavar="KEY", help="read every input as JSON Lines (default: only .jsonl files, by the key text)")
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


def _records(paths: list[str], charset: str | None, field: str) -> Iterator[str]:
    hint = ": --field names the key of the text"
    for path in paths:
        with open_bytes(path) as file:
            yield from read_jsonl(reader(file, path, charset), label(path), field, hint)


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


def _sort(files: Files, all_are_records: bool, scratch: str) -> tuple[list[str], list[str]]:
    """The JSON Lines, and the text files. The library reads those itself, so a pipe or another charset is copied."""
    records, texts = [], []
    for path in files.paths:
        if all_are_records or is_jsonl(path):
            records.append(path)
        elif total_size([path]) is not None and files.charset is None:
            texts.append(path)
        else:
            texts.append(os.path.join(scratch, f"{len(texts)}.txt"))
            with open_bytes(path) as file, open(texts[-1], "w", encoding="utf-8-sig", newline="") as copy:
                copy.writelines(reader(file, path, files.charset))
    return records, texts


def run(args: argparse.Namespace) -> int:
    settings = {name: getattr(args, name) for name in PASSED_ON.split()}
    settings["base"] = options.load_tokenizer(args.base) if args.base else None
    _check_format(args.out, settings)
    files = Files(args.paths, args.all, args.charset)
    if files.failures:
        return FAILED
    with tempfile.TemporaryDirectory() as scratch:
        records, texts = _sort(files, args.field is not None, scratch)
        report_binaries(files.binaries)
        try:
            enc = train(_records(records, args.charset, args.field or "text"), files=texts, **settings)
        except ValueError as error:
            # The library names an option as Python spells it.
            message = re.sub(r"^(\w+)=", lambda name: f"--{name[1]}".replace("_", "-"), describe(error))
            raise ValueError(message) from error
    enc.save(args.out)
    note(f"saved {enc.n_vocab:,} tokens in {args.out}")
    return 0
