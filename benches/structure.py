"""How well chunks follow Markdown and code, beside semantic-text-splitter's and LangChain's, and how fast.

    python benches/structure.py FOLDER... [--files 300] [--kinds md py] [--show]
    python benches/structure.py --growth

It takes a seeded sample of the .md, .py, .rs, .js and .go files under the folders. Parsers that no chunker here shares
judge the results: markdown-it-py, `ast`, and tree-sitter's grammars, which semantic-text-splitter's own code splitter
does use. Those three languages need `pip install tree-sitter tree-sitter-rust tree-sitter-javascript tree-sitter-go`,
and Python needs tree-sitter-python for that splitter.

Every tool gets one core, cl100k_base and one file a call, from a fresh tokenizer. Speeds are medians. tiktoken counts
every chunk again, and each of tokmill's must fit its budget and keep the text.
"""

import argparse
import ast
import random
import re
import sys
import time
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from budgets import ENCODING, Splitter, count, covers, fresh_encoding
from langchain_text_splitters import Language, RecursiveCharacterTextSplitter
from markdown_it import MarkdownIt
from semantic_text_splitter import CodeSplitter, MarkdownSplitter
from tables import print_head, print_row, times
from texts import size as size_of

Span = tuple[int, int]
LANGUAGES = {"md": "markdown", "py": "python", "rs": "rust", "js": "javascript", "go": "go"}
FUNCTIONS = {"function_item", "function_declaration", "method_declaration", "method_definition"}
SCRAP = 20
# Larger files are mostly generated, and one would outweigh the rest.
FILE_SIZES = range(1000, 200_000)


@dataclass
class File:
    path: Path
    text: str
    # Of each kind, the things that would fit a chunk.
    wholes: dict[str, list[Span]] = field(default_factory=dict)
    heading_ends: set[int] = field(default_factory=set)


def line_spans(text: str) -> Callable[[int, int], Span]:
    """From a range of lines to the range of their visible text."""
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]

    def span(first: int, after: int) -> Span:
        lines = text[starts[first] : starts[after]]
        return starts[after] - len(lines.lstrip()), starts[first] + len(lines.rstrip())

    return span


def read_markdown(file: File) -> None:
    span = line_spans(file.text)
    # Front matter would be read as a rule and a heading.
    body = re.sub(r"(?s)\A---\r?\n.*?\n---(?=\r?\n)", lambda found: "\n" * found[0].count("\n"), file.text)
    tokens = MarkdownIt().enable("table").disable("inline").parse(body)
    for kind, name in {"fences": "fence", "tables": "table_open", "items": "list_item_open"}.items():
        file.wholes[kind] = [span(*token.map) for token in tokens if token.type == name]
    file.heading_ends = {span(*token.map)[1] for token in tokens if token.type == "heading_open"}


def read_python(file: File) -> None:
    span = line_spans(file.text)
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse(file.text))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    firsts = [min(part.lineno for part in [node, *node.decorator_list]) for node in functions]
    file.wholes["functions"] = [span(first - 1, node.end_lineno) for first, node in zip(firsts, functions, strict=True)]


def grammar(kind: str) -> Any:
    return import_module(f"tree_sitter_{LANGUAGES[kind]}").language()


def read_with_grammar(file: File, kind: str) -> None:
    import tree_sitter

    span = line_spans(file.text)
    nodes = [tree_sitter.Parser(tree_sitter.Language(grammar(kind))).parse(file.text.encode()).root_node]
    for node in nodes:
        nodes += node.named_children
    functions = (node for node in nodes if node.type in FUNCTIONS)
    file.wholes["functions"] = [span(node.start_point[0], node.end_point[0] + 1) for node in functions]


def sample(folders: list[Path], kind: str, seed: int, max_tokens: int) -> Iterator[File]:
    """Files of one kind, in random order, without repeats and those that cannot be read."""
    paths = sorted(path for folder in folders for path in folder.rglob(f"*.{kind}") if path.is_file())
    random.Random(seed).shuffle(paths)
    read = {"md": read_markdown, "py": read_python}.get(kind, partial(read_with_grammar, kind=kind))
    seen = set()
    for path in paths:
        try:
            file = File(path, path.read_bytes().decode("utf-8-sig"))
            if len(file.text) not in FILE_SIZES or file.text in seen:
                continue
            read(file)
        except (UnicodeDecodeError, SyntaxError):
            continue
        seen.add(file.text)
        for spans in file.wholes.values():
            spans[:] = [(start, end) for start, end in spans if count(file.text[start:end]) <= max_tokens]
        yield file


def with_tokmill(kind: str | None, size: int, overlap: int) -> Splitter:
    enc = fresh_encoding()
    syntax = kind and ("markdown" if kind == "md" else "code")
    return lambda text: [chunk.text for chunk in enc.chunk(text, size, overlap, syntax=syntax)]


def with_no_syntax(_: str, size: int, overlap: int) -> Splitter:
    return with_tokmill(None, size, overlap)


def with_semantic_text_splitter(kind: str, size: int, overlap: int) -> Splitter:
    if kind == "md":
        return MarkdownSplitter.from_tiktoken_model("gpt-4", size, overlap).chunks
    return CodeSplitter.from_tiktoken_model(grammar(kind), "gpt-4", size, overlap).chunks


def with_langchain(kind: str, size: int, overlap: int) -> Splitter:
    language = Language("js" if kind == "js" else LANGUAGES[kind])
    return RecursiveCharacterTextSplitter.from_tiktoken_encoder(
        ENCODING,
        disallowed_special=(),
        separators=RecursiveCharacterTextSplitter.get_separators_for_language(language),
        is_separator_regex=True,
        chunk_size=size,
        chunk_overlap=overlap,
    ).split_text


TOOLS = {
    "tokmill": with_tokmill,
    "tokmill, no `syntax`": with_no_syntax,
    "semantic-text-splitter": with_semantic_text_splitter,
    "LangChain": with_langchain,
}


def places(chunks: list[str], text: str) -> list[Span]:
    """Where each chunk is, of the places where it could be: the last that leaves no gap."""
    spans = []
    covered = 0
    for chunk in filter(None, map(str.strip, chunks)):
        next_word = re.compile(r"\s*").match(text, covered).end()
        start = text.rfind(chunk, 0, next_word + len(chunk))
        if start < 0:
            start = text.index(chunk, covered)
        covered = start + len(chunk)
        spans.append((start, covered))
    return spans


def faults(file: File, chunks: list[str]) -> Iterator[tuple[str, Span]]:
    spans = places(chunks, file.text)
    for start, end in spans:
        if end in file.heading_ends:
            yield "heading", (start, end)
        if count(file.text[start:end]) < SCRAP:
            yield "scrap", (start, end)
    starts = [start for start, _ in spans]
    for kind, wholes in file.wholes.items():
        for start, end in wholes:
            held_to = spans[bisect_right(starts, start) - 1][1]
            if held_to < end:
                yield kind, (start, held_to)


def share(part: int, whole: int) -> str:
    return f"{100 * part / max(whole, 1):.1f}%"


def compare(kind: str, files: list[File], args: argparse.Namespace) -> None:
    texts = [file.text for file in files]
    totals = {name: sum(len(file.wholes[name]) for file in files) for name in files[0].wholes}
    fitting = ", ".join(f"{total:,} {name}" for name, total in totals.items())
    print(f"\n{LANGUAGES[kind]}: {len(files)} files, {size_of(texts) / 1e6:.1f} MB. These would fit: {fitting}.")
    on_heading = ["End on a heading"] if kind == "md" else []
    cut = [f"{name.capitalize()} cut" for name in totals]
    print_head("Chunker", *on_heading, *cut, f"Under {SCRAP} tokens", "Tokens a chunk", "MB/s", "tokmill's ratio")
    ours = 0.0
    for name, make in list(TOOLS.items())[: 1 if args.alone else None]:
        speeds = []
        for _ in range(args.repeat):
            split = make(kind, args.max_tokens, args.overlap)
            split("Whatever is loaded on first use is not timed.")
            start = time.process_time()
            results = list(map(split, texts))
            speeds.append(size_of(texts) / 1e6 / (time.process_time() - start))
        counts = [count(chunk) for chunks in results for chunk in chunks]
        if name == "tokmill" and not (max(counts) <= args.max_tokens and all(map(covers, results, texts))):
            sys.exit("a chunk is over the budget, or a text is not covered")
        found = Counter()
        for file, chunks in zip(files, results, strict=True):
            for fault, (start, end) in faults(file, chunks):
                found[fault] += 1
                if args.show and name == "tokmill":
                    line = file.text.count("\n", 0, end) + 1
                    print(f"{file.path}:{line}: {fault}: {file.text[start:end][-80:]!r}", file=sys.stderr)
        shares = [share(found["heading"], len(counts)) for _ in on_heading]
        shares += [share(found[whole], total) for whole, total in totals.items()]
        shares.append(share(found["scrap"], len(counts)))
        ours = ours or median(speeds)
        print_row(name, *shares, sum(counts) // len(counts), median(speeds), times(ours / median(speeds)))


def staircase(step: str, line: str, size: int) -> str:
    """Lines that are each a step deeper than the one before."""
    return "".join(f"{step * depth}{line}\n" for depth in range(int((2 * size / len(step)) ** 0.5)))


AWKWARD: dict[tuple[str, str], Callable[[int], str]] = {
    ("markdown", "an unclosed fence"): lambda size: "```\n" + "# a = 1\n" * (size // 8),
    ("markdown", "quotes in one line"): lambda size: "> " * (size // 2) + "a",
    ("markdown", "lists in one line"): lambda size: "- 1. " * (size // 5) + "a",
    ("markdown", "ever deeper quotes"): partial(staircase, ">", " a"),
    ("markdown", "ever deeper lists"): partial(staircase, "  ", "- a"),
    ("markdown", "deep quotes, then lazy lines"): lambda size: "> " * (size // 4) + "a b\n" * (size // 8),
    ("markdown", "deep lists, then blank lines"): lambda size: "- 1. " * (size // 10) + "a" + "\n" * (size // 2) + "b",
    ("markdown", "deep lists, then a fence"): lambda size: "- 1. " * (size // 10) + "```" + "\n" * (size // 2) + "b",
    ("markdown", "only headings"): lambda size: "## A b\n\n" * (size // 8),
    ("markdown", "unclosed links"): lambda size: "[a](<b *c " * (size // 10),
    ("code", "ever deeper blocks"): partial(staircase, " ", "if a:"),
    ("code", "unclosed comments"): lambda size: "a /* b;\n" * (size // 8),
    ("code", "unclosed here-documents"): lambda size: "a <<END\n" * (size // 8),
    ("code", "only comments"): lambda size: "// a b.\n" * (size // 8),
}


def compare_growth(max_tokens: int, overlap: int) -> None:
    print_head("Syntax", "Text", "250 kB, ms", "1 MB, ms")
    for (syntax, name), make in AWKWARD.items():
        cells = []
        for text in (make(250_000), make(1_000_000)):
            enc = fresh_encoding()
            start = time.process_time()
            chunks = enc.chunk(text, max_tokens, overlap, syntax=syntax)
            cells.append((time.process_time() - start) * 1e3)
            if chunks[-1].end != len(text.rstrip()) or max(chunk.n_tokens for chunk in chunks) > max_tokens:
                sys.exit(f"the chunks of {name} are wrong")
        print_row(syntax, name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--files", type=int, default=300, help="how many of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-tokens", type=int, default=400)
    parser.add_argument("--overlap", type=int, default=0)
    parser.add_argument("--repeat", type=int, default=3, help="the median of this many timings counts")
    parser.add_argument("--alone", action="store_true", help="leave out the other chunkers")
    parser.add_argument("--show", action="store_true", help="list tokmill's faults")
    parser.add_argument("--growth", action="store_true", help="time awkward texts at two sizes")
    args = parser.parse_args()
    if not (args.folders or args.growth):
        parser.error("name a folder, or give --growth")
    for kind in args.kinds:
        files = list(islice(sample(args.folders, kind, args.seed, args.max_tokens), args.files))
        if files:
            compare(kind, files, args)
    if args.growth:
        compare_growth(args.max_tokens, args.overlap)


if __name__ == "__main__":
    main()
