"""Count the tokens of files, folders or standard input."""

import argparse
from typing import TYPE_CHECKING

from .._corpus.files import Documents
from .._corpus.formats import format_to_count
from .._terminal import printable
from .._terminal.progress import Progress
from . import options
from .inputs import STDIN, Files, add_field, literal, report_binaries
from .output import FAILED, check_limit, dollars, print_json

if TYPE_CHECKING:
    from decimal import Decimal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    options.add_paths(parser)
    parser.add_argument("--text", help="the text itself, in place of a file")
    add_field(parser, "a file is one text")
    options.add_special(parser)
    options.add_json(parser)
    parser.add_argument("--cost", action="store_true", help="price the total as input to the model that -t names")
    options.add_max(parser)


def _price(model: str, tokens: int) -> "Decimal":
    from .._cost import cost

    try:
        return cost(model, input_tokens=tokens)
    except LookupError as error:
        raise ValueError(f"no price is known for {model}: name a model, as in -t gpt-4o") from error


def _print_counts(counts: list[tuple[str, int]], total: int) -> None:
    if len(counts) != 1:
        counts = [*counts, ("total", total)]
    width = len(str(total))
    for path, count in counts:
        is_bare = path == STDIN and len(counts) == 1
        print(f"{count:{width}}" if is_bare else f"{count:{width}} {printable(path)}")


def run(args: argparse.Namespace) -> int:
    if args.text is not None and args.paths:
        raise ValueError("give files or --text, not both")
    enc = options.load_tokenizer(args.tokenizer)
    if args.cost:
        # A model with no price is better found before the work.
        _price(args.tokenizer, 0)

    files = Files(args.paths, args.all, args.charset, field=args.field)

    def count(path: str, documents: Documents) -> tuple[str, int]:
        return path, enc._count_documents(documents, files.field, args.allow_special, args.add_special_tokens)

    if args.text is not None:
        counts = [count(STDIN, Documents("--text", format_to_count(STDIN, args.field), literal(args)))]
    else:
        with Progress("Counting", files.size()) as progress:
            counts = files.map_documents(count, progress)
    total = sum(tokens for _, tokens in counts)
    price = _price(args.tokenizer, total) if args.cost else None
    if args.json:
        report = {"tokenizer": enc.name, "files": [{"path": path, "tokens": tokens} for path, tokens in counts]}
        totals = {"total": total, "skipped_binary": files.binaries, "failed": files.failures}
        print_json(report | totals | ({} if price is None else {"cost_usd": float(price)}))
    elif counts or not files.failures:
        _print_counts(counts, total)
        if price is not None:
            print(f"{dollars(price)} as input to {args.tokenizer}")
    report_binaries(files.binaries)
    return max(check_limit(total, args.max), FAILED if files.failures else 0)
