"""`chunk` and `truncate`."""

import json

import pytest

import families
from command_line import name_of, refusal, run
from families import prose, tricky_texts

# Several blocks long, and with every character that some reader takes for the end of a line.
LONG = prose() + "".join(tricky_texts(3000, seed=5, extra=["\u2028"])) + prose() * 3


def rows_of(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize(("family", "overlap"), [("o200k", 0), ("o200k", 100), ("wordpiece", 30)])
def test_a_streamed_file_gets_the_chunks_of_one_call(family, overlap):
    arguments = "-t", name_of(family), "-n", 400, "--overlap", overlap, "--add-special-tokens"
    assert rows_of(run("chunk", *arguments, stdin=LONG)) == [
        {"path": "-", "start": chunk.start, "end": chunk.end, "n_tokens": chunk.n_tokens, "text": chunk.text}
        for chunk in families.load(family).chunk(LONG, 400, overlap, add_special_tokens=True)
    ]


def test_a_gap_of_several_windows_keeps_the_offsets():
    rows = rows_of(run("chunk", "-t", "gpt2", "-n", 2, stdin="one" + "\n" * 5_000_000 + "two"))
    assert [(row["start"], row["text"]) for row in rows] == [(0, "one"), (5_000_003, "two")]


def test_chunk_reads_a_folder_and_counts_offsets_from_after_a_bom(tmp_path):
    (tmp_path / "a.txt").write_bytes("one two\n\nthree".encode("utf-16"))
    (tmp_path / "b.bin").write_bytes(bytes(4))
    (tmp_path / "empty.txt").touch()
    result = run("chunk", "-t", "gpt2", "--max-tokens", 2, ".", cwd=tmp_path)
    assert [tuple(row.values()) for row in rows_of(result)] == [
        ("a.txt", 0, 7, 2, "one two"),
        ("a.txt", 9, 14, 1, "three"),
    ]
    assert result.err == "tokmill: skipped 1 binary file\n"


def test_auto_takes_the_syntax_from_the_suffix(tmp_path):
    text = "# One\r\n\r\nif a:\r\n    b = 1\r\n\r\n    c = 2\r\n## Two\r\n\r\nif d:\r\n    e = 3\r\n\r\n    f = 4\r\n"
    syntaxes = {"a.MD": "markdown", "b.py": "code", "c.txt": None, "md": None}
    for name in syntaxes:
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    rows = rows_of(run("chunk", "-n", 16, "--overlap", 2, "--syntax", "auto", ".", cwd=tmp_path))
    assert [(row["path"], row["start"], row["headings"], row["text"]) for row in rows] == [
        (name, chunk.start, list(chunk.headings), chunk.text)
        for name, syntax in syntaxes.items()
        for chunk in families.load("o200k").chunk(text, 16, 2, syntax=syntax)
    ]


def test_a_heading_reaches_to_the_end_of_a_long_input():
    rows = rows_of(run("chunk", "-n", 4000, "--syntax", "markdown", stdin="# One\n\n" + "Some text.\n\n" * 300_000))
    assert {tuple(row["headings"]) for row in rows} == {("One",)}


def test_chunk_names_a_budget_that_cannot_work(tmp_path):
    assert "required: -n/--max-tokens" in refusal("chunk")
    assert "overlap is 5" in refusal("chunk", "-t", "gpt2", "-n", 5, "--overlap", 5)
    assert 'standard input: "鬱" at index 0' in refusal("chunk", "-t", "gpt2", "-n", 2, stdin="鬱")


@pytest.mark.parametrize("keep", ["start", "end"])
@pytest.mark.parametrize("budget", [0, 50, 100_000, 2**63 - 1])
def test_truncate_equals_one_call_on_the_whole(keep, budget):
    expected = families.load("o200k").truncate(LONG, budget, keep)
    assert run("truncate", "-n", budget, "--keep", keep, stdin=LONG).out == expected


def test_truncate_adds_nothing_and_can_leave_room_for_the_framing():
    assert run("truncate", "-t", "gpt2", "-n", 2, "--text", "one two three").out == "one two"
    bert = name_of("wordpiece")
    assert run("truncate", "-t", bert, "-n", 3, "--add-special-tokens", stdin="one two three").out.strip() == "one"
