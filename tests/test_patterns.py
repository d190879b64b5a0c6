"""A pattern in a tokenizer.json splits as Oniguruma does, or is refused."""

import pytest
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

import tokmill

TEXT = "aaaaa sst ß {2} {,} a{,} a{1,x}b {, a1{2h}  aas\n"


def both(pattern, folder):
    """With no token but the unknown one, each piece is one token."""
    reference = Tokenizer(models.WordPiece({"[UNK]": 0}))
    reference.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    reference.save(str(folder / "tokenizer.json"))
    return tokmill.from_file(folder), reference


BRACES_THAT_ARE_TEXT = ["{,}", "a{,}", "{,", r"\d{2h}?", r"a{1,\w}"]
REPEATS_OF_REPEATS = ["a{2}{2}", "a+{2}", "a?{2}", "a+?+", "a{1,2}?+", "a++{2}", "(as|a){2}?s"]


@pytest.mark.parametrize("pattern", [*BRACES_THAT_ARE_TEXT, *REPEATS_OF_REPEATS, "(?i:[st]|a(?:s|t))", "(?:a?s?)+"])
def test_a_pattern_splits_as_in_oniguruma(pattern, tmp_path):
    ours, reference = both(pattern, tmp_path)
    assert ours.encode_with_offsets(TEXT)[1] == reference.encode(TEXT).offsets


@pytest.mark.parametrize(
    ("pattern", "part"),
    [
        ("a{2,1}", "bounds are reversed"),
        ("(?: ?|a)*s", "a choice that can match nothing"),
        ("(?:s*?a*)+s", "a choice that can match nothing"),
        ("(?<=a?+)s", "an atomic part in a look-behind"),
        ("[0-[a]s]", "in a class"),
        ("(?i)ss", "case folding"),
        ("(?i)(?:s)s", "case folding"),
        ("(?i)[[^a]]", "case folding"),
        ("(?i)[A&&a]", "case folding"),
        (r"(?i)[\S]t", "case folding"),
    ],
)
def test_a_pattern_that_our_engine_would_run_differently_is_refused(pattern, part, tmp_path):
    with pytest.raises(ValueError, match=f"uses .*{part}"):
        both(pattern, tmp_path)


def test_braces_that_are_text_are_saved_as_text(tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"}}": 256}
    enc = tokmill.Encoding("toy", pat_str=r"a{1,x}+|[\s\S]", mergeable_ranks=ranks, special_tokens={})
    enc.save(tmp_path / "tokenizer.json")
    saved = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert saved.encode("a{1,x}}").ids == enc.encode("a{1,x}}") == [*b"a{1,x", 256]
