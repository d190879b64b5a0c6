"""Cut files into chunks that each fit a number of tokens, and print one JSON object for each."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal

from .._native import Chunk, TextReader
from .._terminal.progress import Progress
from . import options
from .inputs import Files, report_binaries
from .output import FAILED, print_json

# Characters that are chunked at a time.
WINDOW = 1 << 20
MARKDOWN_SUFFIXES = "md markdown mdown mkd mdx qmd rmd"
CODE_SUFFIXES = """
    bash c c++ cc cjs clj cljs cmake cpp cr cs css cts cu cuh cxx d dart el elm erl ex exs f90 fish fs go gradle graphql
    groovy h hcl hh hpp hs hxx java jl js json jsx kt kts less lisp lua m mjs ml mli mm mts nim nix php pl pm proto ps1
    pxd py pyi pyw pyx r rb rkt rs sass scala scm scss sh sol sql sv svelte swift tcl tf toml ts tsx v vb vim vue xml
    yaml yml zig zsh
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    options.add_max_tokens(parser)
    parser.add_argument("--overlap", type=options.natural, default=0, metavar="N", help="tokens that neighbours share")
    parser.add_argument(
        "--syntax",
        choices=["markdown", "code", "auto"],
        help="follow headings and blocks, or indentation, and print the headings; auto goes by the file's suffix",
    )
    options.add_paths(parser)
    options.add_framing(parser)


def _syntax_of(path: str) -> Literal["markdown", "code"] | None:
    suffix = os.path.splitext(path)[1].removeprefix(".").lower()
    if suffix in MARKDOWN_SUFFIXES.split():
        return "markdown"
    return "code" if suffix in CODE_SUFFIXES.split() else None


def _stream(blocks: Iterable[str], split: Callable[[str], list[Chunk]]) -> Iterator[tuple[int, Chunk]]:
    """The chunks of the whole text, each with the place that its offsets count from.

    A chunk depends only on the one before it and on the text nearby. So once a fresh start at some chunk gives that
    chunk again, the text before it is not needed. The last two chunks of a window may yet change.
    """
    held: list[str] = []
    origin = 0
    to_read = WINDOW
    try:
        for block in blocks:
            held.append(block)
            to_read -= len(block)
            if to_read > 0:
                continue
            text = "".join(held)
            chunks = split(text)
            if len(chunks) > 3 and split(text[chunks[-3].start :])[0].text == chunks[-3].text:
                yield from ((origin, chunk) for chunk in chunks[:-3])
                held = [text[chunks[-3].start :]]
                origin += chunks[-3].start
                to_read = WINDOW
            else:
                # The window doubles, so that the time stays linear.
                held = [text]
                to_read = len(text)
        yield from ((origin, chunk) for chunk in split("".join(held)))
    except ValueError as error:
        if origin and " at index " in str(error):
            raise ValueError(f"{error} (the index counts from character {origin})") from error
        raise


def run(args: argparse.Namespace) -> int:
    enc = options.load_tokenizer(args.tokenizer)
    split = partial(
        enc.chunk, max_tokens=args.max_tokens, overlap=args.overlap, add_special_tokens=args.add_special_tokens
    )
    # Sizes that cannot work are one mistake, and not one for each file.
    split("")

    def print_chunks(path: str, blocks: TextReader) -> None:
        syntax = _syntax_of(path) if args.syntax == "auto" else args.syntax
        if syntax is None:
            chunks = _stream(blocks, split)
        else:
            # A heading, a fence or a string may have begun any distance back, so the file is read whole.
            chunks = ((0, chunk) for chunk in split("".join(blocks), syntax=syntax))
        for origin, chunk in chunks:
            place = {"path": path, "start": origin + chunk.start, "end": origin + chunk.end}
            headings = {"headings": chunk.headings} if args.syntax else {}
            print_json(place | {"n_tokens": chunk.n_tokens} | headings | {"text": chunk.text})

    files = Files(args.paths, args.all, args.charset)
    with Progress("Chunking", files.size(), shown=False if sys.stdout.isatty() else None) as progress:
        files.map(print_chunks, progress)
    report_binaries(files.binaries)
    return FAILED if files.failures else 0
