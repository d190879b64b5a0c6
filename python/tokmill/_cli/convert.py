"""Save a tokenizer in the format that the new file's name asks for. One that cannot hold it exactly is refused."""

import argparse

from .._loaders import from_file
from .options import FORMATS_HELP, load_tokenizer
from .overwrite import check_tokenizer_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="TOKENIZER", help="an encoding, a model, a file, a folder or a repository")
    parser.add_argument("out", metavar="FILE", help=FORMATS_HELP)
    parser.add_argument("--pattern", metavar="REGEX", help="splits text for a rank file: a regex or an encoding's name")
    parser.add_argument(
        "--lowercase", action=argparse.BooleanOptionalAction, help="for a vocab.txt with no tokenizer_config.json"
    )


def run(args: argparse.Namespace) -> None:
    if args.pattern is None and args.lowercase is None:
        enc = load_tokenizer(args.source)
    else:
        enc = from_file(args.source, pattern=args.pattern, lowercase=args.lowercase)
    check_tokenizer_output(args.out, encodings=[enc])
    enc.save(args.out)
