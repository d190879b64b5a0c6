"""Turn text into token IDs, separated by spaces. A BOM is kept, so that `decode` gives the same bytes back."""

import argparse
import sys

from . import options
from .inputs import open_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    options.add_input(parser)
    options.add_special(parser)


def run(args: argparse.Namespace) -> None:
    enc = options.load_tokenizer(args.tokenizer)
    separator = ""

    def emit(ids: list[int]) -> None:
        nonlocal separator
        sys.stdout.write(separator + " ".join(map(str, ids)))
        separator = " "

    with open_input(args, "Encoding", keeps_bom=True) as text:
        enc._encode_stream(text, emit, args.allow_special, args.add_special_tokens)
    print()
