"""Options that several commands share."""

import argparse
from collections.abc import Iterable

from .._loaders import resolve
from ..core import Encoding
from .wildcards import Expand

DEFAULT_TOKENIZER = "o200k_base"
FORMATS_HELP = "tokenizer.json, NAME.tiktoken, NAME.model, merges.txt or vocab.txt"
_TOKENIZER_HELP = f"an encoding, a model, a file, a folder or a Hub repository (default: {DEFAULT_TOKENIZER})"


def add_tokenizer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--tokenizer", default=DEFAULT_TOKENIZER, metavar="NAME", help=_TOKENIZER_HELP)


def add_tokenizers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--tokenizer", action="append", metavar="NAME", help=f"{_TOKENIZER_HELP}; repeatable")


def load_tokenizer(name: str) -> Encoding:
    try:
        return resolve(name)
    except ValueError as error:
        # The library asks for a keyword argument, which only one command has an option for.
        for keyword, option in (("pattern=", "--pattern REGEX"), ("lowercase=", "--lowercase or --no-lowercase")):
            if keyword in str(error):
                hint = f"Here, make a tokenizer.json of it first: tokmill convert {name} tokenizer.json {option}"
                raise ValueError(f"{error}\n{hint}") from error
        raise


def add_charset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--charset", metavar="NAME", help="of text with no BOM, such as latin1 (default: utf-8)")


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", action=Expand, metavar="FILE", help="default: standard input")
    parser.add_argument("--text", help="the text itself, in place of a file")
    add_charset(parser)


def add_paths(parser: argparse.ArgumentParser) -> None:
    meaning = "files and folders (default: standard input)"
    parser.add_argument("paths", nargs="*", action=Expand, metavar="PATH", help=meaning)
    parser.add_argument("--all", action="store_true", help="in folders, also read hidden and ignored files")
    add_charset(parser)


def add_framing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--add-special-tokens", action="store_true", help="include the model's framing, such as [CLS]")


def add_special(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-special", action="store_true", help="read <|endoftext|> and its like as one token")
    add_framing(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_max(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--max", type=natural, metavar="N", help="exit with 1 if the total is over N")


def add_max_tokens(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--max-tokens", type=natural, required=True, metavar="N", help="the budget")


def natural(value: str) -> int:
    if not value.replace("_", "").isdecimal() or int(value) >= 1 << 63:
        raise argparse.ArgumentTypeError(f"expected a whole number, and got {value!r}")
    return int(value)


def positive(value: str) -> int:
    number = natural(value)
    if number == 0:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def suggestion(name: str, known: Iterable[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f": did you mean {nearest[0]!r}?" if nearest else ""
