"""Show each token of a text in its own colour, or how the tokens came about."""

import argparse
import shutil
import sys
from collections.abc import Iterable

from .._show import Shown, page
from .._storage.write import write_files
from .._terminal import need_rich, paint, printable, wants_colour
from . import options, steps
from .inputs import open_input
from .overwrite import check_page_output

# In characters. Both are far more than anyone reads, and keep a slip from filling the memory.
MAX_TEXT = 2_000_000
MAX_STEPS_TEXT = 1_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizers(parser)
    options.add_input(parser)
    options.add_special(parser)
    parser.add_argument("--ids", action="store_true", help="write each token's ID under it")
    parser.add_argument("--html", metavar="FILE", help="write one self-contained page")
    parser.add_argument("--steps", action="store_true", help="show each word's merges, or the scores on its best path")


def _read(blocks: Iterable[str], limit: int, command: str) -> str:
    text = ""
    for block in blocks:
        text += block
        if len(text) > limit:
            raise ValueError(f"{command} takes at most {limit:,} characters: give it a part, as with head")
    return text


def _write_page(path: str, content: bytes) -> None:
    if path == "-":
        sys.stdout.buffer.write(content)
    else:
        write_files({path: content})


def run(args: argparse.Namespace) -> None:
    if args.steps and args.html:
        raise ValueError("--steps is for the terminal, and does not go with --html")
    if args.steps or (args.ids and not args.html):
        need_rich("--steps" if args.steps else "--ids")
    encodings = [options.load_tokenizer(name) for name in args.tokenizer or [options.DEFAULT_TOKENIZER]]
    if args.html not in (None, "", "-"):
        text_files = [] if args.text is not None else [args.file or "-"]
        check_page_output(args.html, text_files, encodings)
    with open_input(args) as blocks:
        text = _read(blocks, MAX_STEPS_TEXT, "--steps") if args.steps else _read(blocks, MAX_TEXT, "show")
    views = [Shown(enc, text, args.allow_special, args.add_special_tokens) for enc in encodings]
    if args.html:
        _write_page(args.html, page(views, args.ids).encode())
        return
    colour = wants_colour()
    for nth, (enc, view) in enumerate(zip(encodings, views, strict=True)):
        if args.steps:
            lines = steps.lines(enc, text, args.allow_special, colour)
        elif args.ids:
            lines = view._lines_with_ids(colour, shutil.get_terminal_size().columns)
        else:
            lines = view._lines(colour)
        name = printable(enc.name)
        if nth > 0:
            print()
        print(f"{paint(name, '1') if colour else name}: {view._summary}")
        for line in lines:
            print(line)
