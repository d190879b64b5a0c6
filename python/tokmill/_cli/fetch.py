"""Fill a folder with OpenAI's vocabularies, each checked by its SHA-256, for a machine with no network."""

import argparse
import os

from .._loaders import without_provider
from .._storage.write import write_files
from .._terminal import printable
from .._vocabularies.openai import BUILT_IN, EMBEDDED, SHA256, rank_file
from ..model import MODEL_TO_ENCODING, encoding_name_for_model
from .options import suggestion
from .output import note
from .overwrite import check_tokenizer_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="made if it is not there")
    parser.add_argument(
        "-t",
        "--tokenizer",
        action="append",
        metavar="NAME",
        help="an encoding or a model; repeatable (default: all that are not built in)",
    )


def _vocabulary(name: str) -> str:
    try:
        return BUILT_IN[name if name in BUILT_IN else encoding_name_for_model(without_provider(name))].vocabulary
    except KeyError:
        hint = suggestion(name, [*BUILT_IN, *MODEL_TO_ENCODING])
        hint = ": carry any other as the file that `tokmill convert` saves" if "/" in name else hint
        raise ValueError(f"{name!r} is not one of OpenAI's encodings or models{hint}") from None


def run(args: argparse.Namespace) -> None:
    names = args.tokenizer or [name for name in SHA256 if name not in EMBEDDED]
    paths = {vocabulary: os.path.join(args.folder, f"{vocabulary}.tiktoken") for vocabulary in map(_vocabulary, names)}
    for path in paths.values():
        check_tokenizer_output(path)
    for vocabulary, path in paths.items():
        data = rank_file(vocabulary)
        os.makedirs(args.folder, exist_ok=True)
        write_files({path: data})
        print(f"{SHA256[vocabulary]}  {printable(path)}")
    note("on the other machine, set TOKMILL_VOCAB_DIR to this folder")
