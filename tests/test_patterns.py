"""A pattern in a tokenizer.json splits as Oniguruma does, or is refused. A fast one splits as either engine does."""

import pytest
import tiktoken
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

import tokmill
from families import tricky_texts

TEXT = "aaaaa sst ß {2} {,} a{,} a{1,x}b {, a1{2h}  aas\n"
WORD = r"[^\r\n\p{L}\p{N}]?\p{L}+"
CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
BLANKS = r"\s+(?!\S)|\s+"
FAST = [
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|" + BLANKS,
    # `{1,3}+` and `$` differ between the two syntaxes.
    WORD + r"|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n/]*+|\s++$|\s*[\r\n]|" + BLANKS,
    r"'[sS]|'[tT]|'[rRvV][eE]|'[mM]|'[lL][lL]|'[dD]|" + WORD + r"|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+|" + BLANKS,
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)| ?\p{L}+|\p{N}{1,4}| ?[^\s\p{L}\p{N}]+|" + BLANKS,
    rf"\p{{Han}}+|[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}*{SMALL}+|[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}+{SMALL}*"
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|"
    + BLANKS,
    # o200k's, as llama.cpp has it.
    r"[^\r\n\p{L}\p{N}]?[\p{L}&&[^a-z]]*[\p{L}&&[^A-Z]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{L}&&[^a-z]]+[\p{L}&&[^A-Z]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|" + BLANKS,
]
# The long s, and a letter, a number, a symbol and a mark of the Han script.
RARE = ["'\u017f", "\u3005", "\u3007", "\u2e80", "\U00016ff0", "1234567", "\n/"]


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
    "pattern",
    [
        r"\A\p{Nd}{3}|\G\p{Nd}{3}",
        r"\G[a-z]|\s",
        r"\h+|[\h-]x|\H{3}",
        r"[^\h\s]+|[\H]",
        r"(.)\1+",
        r"(?:(a)|(s))(?:\2|\1t)|(\w)\w\3",
        r"(?i:[st]['’]|n\u2019t|\x{2019}s|。)",
    ],
)
def test_rarer_constructs_split_as_in_oniguruma(pattern, tmp_path):
    ours, reference = both(pattern, tmp_path)
    for text in tricky_texts(200, extra=["1234567", "S’", "N’T", "aat", "fF"]):
        assert ours.encode_with_offsets(text)[1] == reference.encode(text).offsets


RUNS = [
    r"\s?\p{L}+",
    r" ?[^\s.,]+",
    r"[a-z]?[a-t]+",
    r"\s+\z",
    r"a?[\s.]+\z",
    r"[0-9][0-9][0-9]",
    r"\p{L}{2,3}",
    "[\r\n]",
]
NEARLY_RUNS = [r"\s?\p{L}{2}", r"\p{L}{2}\z", r"\p{L}+?", r"\p{L}*", r"x+x", r"xx{2,}", r"\s?\s?\p{L}+", r"x?x"]


@pytest.mark.parametrize("pattern", [*RUNS, *NEARLY_RUNS])
def test_a_run_of_one_class_splits_as_in_oniguruma(pattern, tmp_path):
    ours, reference = both(pattern, tmp_path)
    for text in tricky_texts(200, parts=12):
        assert ours.encode_with_offsets(text)[1] == reference.encode(text).offsets


@pytest.mark.parametrize(
    ("pattern", "part"),
    [
        (r"\Ga*", "can match nothing"),
        (r"(a\1)", "has not ended"),
        (r"(?i)(a)\1", "ignores case"),
        (r"(a)\11", "several digits"),
        ("(?i)[«-’]", "case folding"),
        ("(?i)Ⓐ", "case folding"),
        ("(?i)ʼn", "case folding"),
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


@pytest.mark.parametrize("pattern", FAST)
def test_a_fast_pattern_splits_as_in_oniguruma(pattern, tmp_path):
    ours, reference = both(pattern, tmp_path)
    for text in tricky_texts(300, extra=RARE):
        assert ours.encode_with_offsets(text)[1] == reference.encode(text).offsets


@pytest.mark.parametrize("pattern", FAST)
def test_a_fast_pattern_gives_the_ids_of_tiktoken_in_sections_and_in_chunks(pattern, theirs):
    arguments = {"pat_str": pattern, "mergeable_ranks": theirs._mergeable_ranks, "special_tokens": {}}
    ours = tokmill.Encoding("ours", **arguments)
    reference = tiktoken.Encoding("theirs", **arguments)
    text = "".join(tricky_texts(2000, extra=RARE))
    assert ours.encode(text * 5) == reference.encode(text * 5)
    for chunk in ours.chunk(text, 50):
        assert chunk.n_tokens == len(reference.encode(chunk.text)) <= 50
