"""Turn token IDs into text. They may be separated by white space or commas, and be in brackets."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from itertools import chain

from . import options
from .inputs import input_label, open_input

_SEPARATORS = str.maketrans(",[]", "   ")
MAX_ID = (1 << 32) - 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    options.add_input(parser)
    parser.add_argument("--skip-special-tokens", action="store_true", help="leave out <|endoftext|> and its like")


def _is_id(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) <= 10 and int(word) <= MAX_ID


def _parse(blocks: Iterable[str], name: str) -> Iterator[list[int]]:
    unfinished = ""
    for block in chain(blocks, " "):
        text = unfinished + block.translate(_SEPARATORS)
        words = text.split()
        unfinished = ""
        # The last number may go on in the next block.
        if text[-1:].strip() and len(words[-1]) <= 10:
            unfinished = words.pop()
        all_short_numbers = text.isascii() and "".join(words).isdigit() and max(map(len, words)) < 10
        if not all_short_numbers and (wrong := next((word for word in words if not _is_id(word)), None)):
            raise ValueError(f"{name}: expected token IDs, and found {wrong[:40]!r}")
        yield list(map(int, words))


def run(args: argparse.Namespace) -> None:
    enc = options.load_tokenizer(args.tokenizer)
    skips = args.skip_special_tokens
    name = input_label(args)
    with open_input(args, "Decoding") as text:
        try:
            if enc._decodes_to_bytes():
                for ids in _parse(text, name):
                    sys.stdout.buffer.write(enc.decode_bytes(ids, skip_special_tokens=skips))
            else:
                decoder = enc.stream_decoder(skip_special_tokens=skips)
                for ids in _parse(text, name):
                    sys.stdout.write("".join(map(decoder.push, ids)))
                sys.stdout.write(decoder.flush())
        except KeyError as error:
            raise ValueError(f"{name}: {error.args[0]}. Were these IDs made with -t {args.tokenizer}?") from error
