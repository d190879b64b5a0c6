import pytest
import sentencepiece
import tiktoken
import tokenizers

from command_line import name_of, on_terminal, refusal, run
from families import prose

TEXTS = {"en.txt": "All people are born free and equal.\n", "hi.txt": "सभी लोग स्वतंत्र और समान हैं। 😀 鬱\n"}


@pytest.fixture
def folder(tmp_path):
    for name, text in TEXTS.items():
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


def test_each_figure_follows_from_the_references_tokens(folder):
    rows = run("compare", "-t", "r50k_base", "-t", "cl100k_base", "--json", *TEXTS, cwd=folder).json
    assert [(row["tokenizer"], row["path"]) for row in rows] == [
        (t, p) for t in ("r50k_base", "cl100k_base") for p in TEXTS
    ]
    for row in rows:
        reference, text = tiktoken.get_encoding(row.pop("tokenizer")), TEXTS[row.pop("path")]
        tokens = reference.decode_tokens_bytes(reference.encode(text))
        assert row == {
            "tokens": len(tokens),
            "bytes": len(text.encode()),
            "words": len(text.split()),
            "bytes_per_token": len(text.encode()) / len(tokens),
            "tokens_per_word": len(tokens) / len(text.split()),
            "unknown_share": 0,
            "fallback_share": sum("\ufffd" in token.decode(errors="replace") for token in tokens) / len(tokens),
            "ratio_to_first": len(tokens) / len(reference.encode(TEXTS["en.txt"])),
        }


def test_unknown_and_fallback_tokens_are_counted_even_from_a_pipe():
    text, bert, mistral = TEXTS["hi.txt"], name_of("wordpiece"), name_of("bpe-model")
    first, second = run("compare", "-t", bert, "-t", mistral, "--json", stdin=text).json
    pieces = tokenizers.Tokenizer.from_file(bert).encode(text, add_special_tokens=False).tokens
    assert first["unknown_share"] == pieces.count("[UNK]") / len(pieces) > 0 == first["fallback_share"]
    reference = sentencepiece.SentencePieceProcessor(mistral)
    ids = reference.encode(text)
    assert second["fallback_share"] == sum(map(reference.is_byte, ids)) / len(ids) > 0 == second["unknown_share"]


def test_a_folder_is_one_row_and_no_word_is_counted_twice(tmp_path):
    texts = [prose(), "one-long-word-" * 50_000]
    for nth, text in enumerate(texts):
        (tmp_path / str(nth)).write_bytes(text.encode())
    [row] = run("compare", "-t", "gpt2", "--json", tmp_path).json
    assert (row["bytes"], row["words"]) == (len("".join(texts).encode()), len(" ".join(texts).split()))


def test_the_table_has_bars_to_scale_and_survives_an_empty_file(tmp_path):
    for name, words in {"[bold]a": 10, "b": 40, "empty": 0}.items():
        (tmp_path / name).write_text(" word" * words)
    _, *rows = run("compare", "-t", "gpt2", "[bold]a", "b", "empty", cwd=tmp_path).out.splitlines()
    assert [row.split() for row in rows] == [
        ["gpt2", "[bold]a", "10", "█" * 4, "5.00", "1.00", "0.0%", "0.0%", "1.00×"],
        ["gpt2", "b", "40", "█" * 16, "5.00", "1.00", "0.0%", "0.0%", "4.00×"],
        ["gpt2", "empty", "0", "-", "-", "-", "-", "0.00×"],
    ]


@pytest.mark.posix
def test_the_table_is_coloured_only_where_that_is_wanted(folder):
    assert "\x1b[" in on_terminal("compare", "-t", "gpt2", folder)
    assert "\x1b[" not in on_terminal("compare", "-t", "gpt2", folder, NO_COLOR="1")


def test_a_missing_file_is_reported_once_and_gives_no_table(folder):
    message = refusal("compare", "-t", "gpt2", "-t", "p50k_base", "en.txt", "gone.txt", cwd=folder)
    assert message == "tokmill: gone.txt: No such file or directory\n"
