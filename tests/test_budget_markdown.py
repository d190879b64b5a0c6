"""`chunk` with `syntax="markdown"`."""

import pickle
import random
import re
from itertools import accumulate
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import tokmill
from chunking import checked, is_held, stays_whole, texts

gpt2 = tokmill.get_encoding("gpt2")
ROOT = Path(__file__).parent.parent
TEXT = "These words are here to fill a paragraph of some length."
MARKS = [
    "# ",
    "## ",
    "> ",
    "- ",
    "1. ",
    "```",
    "~~~",
    "---",
    "===",
    "+++",
    "| a | b |",
    "|-|-|",
    "<div>",
    "<!--",
    "-->",
]
FILLERS = ["[a]: b", "[", "*", "\\", "`", "word", "Two words.", "鬱", "\ud83d", "\ud83d\ude00", "\ufeff", "\0"]
BLANKS = ["\n", "\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "    ", "\t", "\xa0", "\x0c", "\x0b", "\u2028"]


def chunked(text, budget, overlap=0):
    return checked(gpt2, text, budget, overlap, syntax="markdown")


def headings_at(text, word):
    """With a chunk for each word or so."""
    return next(chunk.headings for chunk in chunked(text, 3) if chunk.end > text.index(word))


def test_chunks_of_any_jumble_fit_cover_and_overlap(enc):
    rng = random.Random(0)
    for _ in range(150):
        text = "".join(rng.choices(MARKS + FILLERS + BLANKS * 2, k=rng.randrange(120)))
        budget = rng.choice([12, 16, 24, 60])
        checked(enc, text, budget, rng.choice([0, 0, 1, 3, budget - 3]), rng.random() < 0.5, "markdown")


@pytest.mark.parametrize(("budget", "overlap"), [(100, 0), (400, 0), (400, 60)])
def test_the_manual_is_chunked_as_another_parser_reads_it(budget, overlap):
    for path in sorted(ROOT.glob("docs/*.md")):
        text = path.read_text(encoding="utf-8")
        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        chunks = chunked(text, budget, overlap)
        tokens = MarkdownIt().enable("table").parse(text)
        sections = []
        for nth, token in enumerate(tokens):
            start, end = (starts[line] for line in token.map or (0, 0))
            block = text[start:end].strip()
            # With overlap, there must be room for some.
            if token.type in ("fence", "table_open", "list_item_open") and gpt2.count(block) <= budget - overlap:
                assert any(block in chunk.text for chunk in chunks), path
            if token.type == "heading_open":
                outer = {tag: title for tag, title in (sections[-1][1] if sections else {}).items() if tag < token.tag}
                sections.append((start, outer | {token.tag: tokens[nth + 1].content}))
        for chunk in chunks:
            titles = [titles for start, titles in sections if start <= chunk.start][-1]
            assert chunk.headings == tuple(titles.values()), path


def test_a_chunk_breaks_at_the_highest_heading_that_it_can():
    first = f"# A\n\n{TEXT}\n\n## B\n\n{TEXT}"
    second = f"# C\n\n{TEXT}\n\n## D\n\n{TEXT}"
    text = f"{first}\n\n{second}"
    for budget in range(gpt2.count(first), gpt2.count(text)):
        assert texts(chunked(text, budget)) == [first, second]


@pytest.mark.parametrize("heading", ["## B", "B\n-", "## B\n\n### C", "### Empty\n\n## B", "> ## B"])
@pytest.mark.parametrize("under", [TEXT * 6, f"- {TEXT}\n" * 6, "```\n" + "a = 1\n" * 30 + "```"])
def test_a_heading_stays_with_the_text_under_it(heading, under):
    text = f"# A\n\n{TEXT}\n\n{heading}\n\n{under}"
    for budget in range(30, 60):
        for overlap in (0, 5):
            assert not [chunk for chunk in chunked(text, budget, overlap) if re.search(r"(B|C|Empty|-)\Z", chunk.text)]


WHOLES = [
    "```python\n# one\n\n\nx = 1\n\n# two\ny = 2\n```",
    "~~~~\n```\n\n## one\n~~~\n\ntwo\n~~~~",
    "| a | b |\n|---|---|\n| One. | Two. |\n| Three. | Four. |",
    "- One item.\n\n  Its second paragraph.\n\n  - And a list\n  - in it.",
    "1.\tOne item.\n\n\t- With tabs\n\n\t- in it.",
    "> ```\n> one\n>\n> two\n> ```",
    "> - One item.\n>\n>   > And a quote in it.",
    "<pre>\none\n\n# two\n\nthree\n</pre>",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("whole", WHOLES)
def test_a_block_that_fits_stays_whole(whole, newline):
    whole = whole.replace("\n", newline)
    text = f"# A\n\n{TEXT}\n\n{{}}\n\n[a]: /b\n[c]: /d\n\n{TEXT}".replace("\n", newline).format(whole)
    stays_whole(gpt2, text, whole, "markdown")


@pytest.mark.parametrize("whole", WHOLES[:5])
def test_a_block_stays_whole_before_a_scrap_is_joined_and_before_the_overlap_is_full(whole):
    stays_whole(gpt2, f"Hi\n\n{whole}\n\nBye", whole, "markdown")
    text = f"{TEXT} {TEXT}\n\n{whole}\n\n{TEXT}"
    assert is_held(whole, chunked(text, gpt2.count(f"length.\n\n{whole}"), 12))


@pytest.mark.parametrize(
    ("head", "line", "foot"),
    [("```\n", "Do this. Then that\n", "```"), ("| a |\n|---|\n", "| One. Two |\n", ""), ("- a\n", "  One. Two\n", "")],
)
def test_a_block_that_does_not_fit_is_cut_between_lines(head, line, foot):
    text = f"## A\n\n{head}{line * 30}{foot}\n"
    for budget in range(30, 50):
        for chunk in chunked(text, budget):
            assert text[chunk.end] == "\n"
            assert line.strip() in chunk.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# A\n## B\n### C\n## D\nhere", ("A", "D")),
        ("### A\n# B\n###### C\nhere", ("B", "C")),
        ("here it is\n\n# A", ()),
        ("\ufeff# A\r\n\r\nB\r\n---\r\nhere", ("A", "B")),
        ("# A\r```\r# B\r```\r## C\rhere", ("A", "C")),
        ("Two\nlines\n===\nhere", ("Two lines",)),
        ("  #\t`a` *b* ##  \n## C#\n### \nhere", ("`a` *b*", "C#", "")),
        ("# 鬱\n\nhere", ("鬱",)),
        ("# A\n```\n# B\n```\t\n## C\nhere", ("A", "C")),
        ("# A\n```\n# B\nhere", ("A",)),
        ("# A\n\n    # B\n\n#C\n\nhere", ("A",)),
        ("# A\n<!--\n\n# B\n-->\nhere", ("A",)),
        ("# A\n> # B\n\n- # C\n\nhere", ("A",)),
        ("---\n# note\ntitle: B\n---\nhere", ()),
        ("\ufeff---\r\n\r\ntitle: B\r\n---\r\nhere", ()),
        ("+++\n# note\n+++\nhere", ()),
        ("---\n\n# A\n\n---\nhere", ("A",)),
        ("# A\n\n---\n## B\n\n---\nhere", ("A", "B")),
        ("# " + "ab " * 1000 + "\nhere", (("ab " * 1000)[:2000],)),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_headings_are_the_titles_that_the_start_lies_under(text, expected):
    assert headings_at(text.replace("here", "and so on, here"), "here") == expected


def test_a_chunk_that_starts_at_a_heading_is_under_it_and_other_text_is_under_none():
    assert [chunk.headings for chunk in chunked("\ufeff# A\n## B\ntext", 50)] == [("A",)]
    for syntax in (None, "code"):
        assert [chunk.headings for chunk in gpt2.chunk("# A\ntext", 50, syntax=syntax)] == [()]


def test_small_sections_are_joined():
    paragraphs = "\n\n".join([TEXT] * 12)
    for text in (
        f"# A\n\nHi.\n\n# B\n\n{paragraphs}",
        f"{paragraphs}\n\nBye.",
        f"# A\n\n{TEXT}\n\n" * 12 + "# B\n\nBye.",
    ):
        for budget in range(60, 120):
            assert min(chunk.n_tokens for chunk in chunked(text, budget)) >= budget // 5


@pytest.mark.parametrize("unit", ["> ", "- ", "1. > ", "# a\n", "```\n", "[", "\xa0\n\n", "[a]: b\n"])
def test_a_long_run_of_marks_is_chunked(unit):
    for overlap in (0, 10):
        assert chunked(f"{unit * 20_000}a", 100, overlap)


@pytest.mark.parametrize("marks", ["> ", "- 1. "])
def test_the_depth_of_nesting_does_not_multiply_the_lines_that_follow(marks):
    # It would take minutes.
    text = marks * 100_000 + "```" + "\n" * 100_000 + marks * 100_000 + "a\n" * 100_000 + "# B\n" + TEXT * 100
    assert gpt2.chunk(text, 500, syntax="markdown")[-1].headings == ("B",)


def test_a_batch_is_chunked_as_each_text_is():
    batch = [path.read_text(encoding="utf-8") for path in ROOT.glob("docs/*.md")] + ["", "\ufeff"]
    for syntax in ("markdown", "code"):
        assert gpt2.chunk_batch(batch, 64, 8, syntax=syntax) == [
            gpt2.chunk(text, 64, 8, syntax=syntax) for text in batch
        ]


def test_an_unknown_syntax_is_refused():
    with pytest.raises(ValueError, match='syntax must be "markdown" or "code", not "python"'):
        gpt2.chunk("", 5, syntax="python")
    with pytest.raises(ValueError, match="syntax must be"):
        gpt2.chunk_batch([], 5, syntax="auto")


def test_headings_are_part_of_a_chunks_value():
    [chunk] = chunked("# A", 5)
    assert repr(chunk) == "Chunk(text='# A', start=0, end=3, n_tokens=2, headings=('A',))"
    assert {pickle.loads(pickle.dumps(chunk))} == {tokmill.Chunk("# A", 0, 3, 2, headings=["A"])}
    assert chunk != tokmill.Chunk("# A", 0, 3, 2)
    assert hash(tokmill.Chunk("# A", 0, 3, 2)) == hash(("# A", 0, 3, 2))
