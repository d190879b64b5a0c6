"""Compare tokenizers over files. A folder counts as one text."""

import argparse
from typing import Any

from .._terminal.progress import Progress
from ..core import Encoding
from . import options
from .inputs import STDIN, Files, add_field, report_binaries
from .output import FAILED, check_tables, print_json, print_table

BAR_WIDTH = 16
HEADINGS = ("tokenizer", "file", "tokens", "", "bytes/token", "tokens/word", "unknown", "fallback", "ratio")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizers(parser)
    options.add_paths(parser)
    add_field(parser, "a file is one text")
    options.add_json(parser)


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _measure(enc: Encoding, files: Files, progress: Progress) -> dict[str, Any]:
    measures = files.map_documents(lambda _, documents: enc._measure_documents(documents, files.field), progress)
    tokens, unknown, fallback, size, words = map(sum, zip([0] * 5, *measures, strict=True))
    return {
        "tokens": tokens,
        "bytes": size,
        "words": words,
        "bytes_per_token": _ratio(size, tokens),
        "tokens_per_word": _ratio(tokens, words),
        "unknown_share": _ratio(unknown, tokens),
        "fallback_share": _ratio(fallback, tokens),
    }


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def _print(rows: list[dict[str, Any]]) -> None:
    most = max(row["tokens"] for row in rows) or 1
    formats = {"bytes_per_token": "{:.2f}", "tokens_per_word": "{:.2f}", "unknown_share": "{:.1%}"}
    formats |= {"fallback_share": "{:.1%}", "ratio_to_first": "{:.2f}×"}
    cells = (
        [row["tokenizer"], row["path"], f"{row['tokens']:,}", _bar(row["tokens"] / most)]
        + ["-" if row[key] is None else form.format(row[key]) for key, form in formats.items()]
        for row in rows
    )
    print_table(HEADINGS, cells, left=("tokenizer", "file", ""))


def run(args: argparse.Namespace) -> int:
    if not args.json:
        # Now, and not after all the work.
        check_tables()
    encodings = [options.load_tokenizer(name) for name in args.tokenizer or [options.DEFAULT_TOKENIZER]]
    paths = args.paths or [STDIN]
    texts = [Files([path], args.all, args.charset, field=args.field, rereads=len(encodings) > 1) for path in paths]
    sizes = [files.size() for files in texts]
    rows: list[dict[str, Any]] = []
    with Progress("Comparing", None if None in sizes else sum(filter(None, sizes)) * len(encodings)) as progress:
        for enc in encodings:
            measures = [_measure(enc, files, progress) for files in texts]
            if any(files.failures for files in texts):
                return FAILED
            for path, measure in zip(paths, measures, strict=True):
                ratio = _ratio(measure["tokens"], measures[0]["tokens"])
                rows.append({"tokenizer": enc.name, "path": path, **measure, "ratio_to_first": ratio})
    (print_json if args.json else _print)(rows)
    report_binaries(sum(files.binaries for files in texts))
    return 0
