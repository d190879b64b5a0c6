"""List the encodings that have a name, and the OpenAI models that use each."""

import argparse

from ..model import MODEL_PREFIX_TO_ENCODING, MODEL_TO_ENCODING
from ..registry import list_encoding_names
from . import options
from .output import print_json, print_table

MODELS_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def _models(encoding: str) -> list[str]:
    named = [model for model, name in MODEL_TO_ENCODING.items() if name == encoding]
    return named + [f"{prefix}*" for prefix, name in MODEL_PREFIX_TO_ENCODING.items() if name == encoding]


def _abridged(models: list[str]) -> str:
    more = len(models) - MODELS_SHOWN
    shown = ", ".join(models[:MODELS_SHOWN])
    return f"{shown} and {more} more" if more > 0 else shown


def run(args: argparse.Namespace) -> None:
    models = {name: _models(name) for name in list_encoding_names()}
    if args.json:
        print_json([{"name": name, "models": users} for name, users in models.items()])
    else:
        headings = ("encoding", "models")
        print_table(headings, ((name, _abridged(users)) for name, users in models.items()), left=headings)
