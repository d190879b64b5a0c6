"""Print as much of the start or the end of a text as fits a number of tokens, and nothing else."""

import argparse
import sys
from collections import deque

from . import options
from .inputs import open_input

# Tokens that are kept beyond twice the budget: the counts of blocks only nearly add up.
SLACK = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    options.add_max_tokens(parser)
    parser.add_argument("--keep", choices=("start", "end"), default="start", help="default: start")
    options.add_input(parser)
    options.add_framing(parser)


def run(args: argparse.Namespace) -> None:
    enc = options.load_tokenizer(args.tokenizer)
    enough = 2 * args.max_tokens + SLACK
    kept: deque[tuple[str, int]] = deque()
    total = 0
    with open_input(args, "Reading") as blocks:
        for block in blocks:
            count = enc.count(block, min(enough, sys.maxsize))
            kept.append((block, count))
            total += count
            if args.keep == "start" and total > enough:
                break
            while total - kept[0][1] > enough:
                _, dropped = kept.popleft()
                total -= dropped
    text = "".join(block for block, _ in kept)
    sys.stdout.write(enc.truncate(text, args.max_tokens, args.keep, add_special_tokens=args.add_special_tokens))
