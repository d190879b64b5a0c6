import pickle
import random
import re

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import families
import tokmill
from chunking import checked, texts
from families import prose, tricky_texts
from fixtures import DATA


@pytest.fixture
def gpt2():
    return tokmill.get_encoding("gpt2")


def test_chunks_fit_cover_and_overlap(enc):
    rng = random.Random(0)
    extra = ["<|endoftext|>", "</s>", "\ud83d", "\ud83d\ude00", " " * 200, "\n" * 90, "z" * 150, "！」"]
    for text in tricky_texts(300, parts=150, extra=extra):
        budget = rng.choice([12, 13, 16, 24, 60])
        checked(enc, text, budget, rng.choice([0, 0, 1, 3, budget // 2, budget - 3]), rng.random() < 0.5)


@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "cl100k_base",
        "o200k_base",
        "qwen/qwen.tiktoken",
        "tekken/tekken.json",
        "deepseek/tokenizer.json",
        "smollm2",
    ],
)
def test_counts_taken_from_one_pass_are_right_for_every_known_pattern(name):
    enc, rng = tokmill.resolve(str(DATA / name) if "/" in name or name == "smollm2" else name), random.Random(2)
    short = list(tricky_texts(1000, seed=2, parts=80, extra=["・", "ー", "゛", "'re", "\x04", "12345", "/\n"]))
    for text in [*short, "".join(short), prose()[:40_000] + "<｜User｜>", prose()[:40_000] + "\x04 a"]:
        checked(enc, text, rng.randint(10, 40), rng.choice([0, 6]))


@pytest.mark.filterwarnings("ignore:.*these have none")
def test_text_that_a_tokenizer_drops_does_not_upset_the_counts(tmp_path):
    reference = Tokenizer(models.BPE({"a": 0, "Ġ": 1, "Ġa": 2}, [("Ġ", "a")]))
    reference.pre_tokenizer, reference.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    reference.save(str(tmp_path / "tokenizer.json"))
    enc, rng = tokmill.from_file(tmp_path / "tokenizer.json"), random.Random(3)
    text = "a " * 10_000 + "".join(rng.choices(["a", " ", "x" * 30], k=3000))
    for overlap in (0, 5):
        checked(enc, text, 50, overlap)


@pytest.mark.parametrize(("budget", "overlap"), [(512, 0), (512, 64), (40, 8)])
def test_chunks_of_prose_have_no_blank_ends_and_split_no_word(enc, budget, overlap):
    text = " ".join(word for word in re.split(" +", prose()[:60_000]) if len(word) < 20)
    for chunk in checked(enc, text, budget, overlap, framed=True):
        assert chunk.text == chunk.text.strip()
        assert not text[chunk.end : chunk.end + 1].strip()


def test_a_chunk_ends_at_the_last_of_the_largest_boundaries_that_fit(enc):
    rng = random.Random(1)
    words = re.findall("[A-Za-z]{1,12}", prose()[:20_000])
    gaps = rng.choices([" ", ". ", "\n", "\n\n"], [200, 16, 5, 2], k=len(words))
    text = "".join(word + gap for word, gap in zip(words, gaps, strict=True)).strip()
    levels = [r"(?=\n\n|\Z)", r"(?<=\S)(?=\n)", r"(?<=\.)(?= )", r"(?= )"]
    for budget in (15, 50):
        for chunk in checked(enc, text, budget):
            rest = text[chunk.start :]
            ends = ([found.end() for found in re.finditer(level, rest[:600])] for level in levels)
            fitting = ([end for end in level if enc.count(rest[:end]) <= budget] for level in ends)
            assert len(chunk.text) == max(next(filter(None, fitting)))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_line_endings_of_any_kind_make_the_same_chunks(gpt2, newline):
    text = "one\ntwo\n \nthree\nfour\nfive six".replace("\n", newline)
    budget = gpt2.count(text) - 2
    assert [chunk.text.split() for chunk in gpt2.chunk(text, budget)] == [["one", "two"], text.split()[2:]]


def test_cjk_punctuation_is_a_boundary_and_keeps_its_closing_quote():
    enc = families.load("o200k")
    sentences = ["彼は、「今日は良い天気です。」", "明日は、雨が降るでしょうか？", "我们明天去公园，然后吃饭。"]
    assert texts(enc.chunk("".join(sentences), max(map(enc.count, sentences)) + 2)) == sentences
    clauses = ["我们明天去公园，", "然后一起吃晚饭、", "最后回家睡觉吧"]
    assert texts(enc.chunk("".join(clauses), max(map(enc.count, clauses)) + 1)) == clauses


@pytest.mark.parametrize("cluster", ["e\u0301\u0323", "👩\u200d💻", "🇯🇵", "❤\ufe0f"])
def test_a_grapheme_cluster_that_fits_stays_whole(gpt2, cluster):
    size = gpt2.count(cluster)
    for budget in range(3 * size, 4 * size):
        for overlap in (0, size + 1):
            for chunk in checked(gpt2, cluster * 12, budget, overlap):
                assert chunk.start % len(cluster) == chunk.end % len(cluster) == 0


def test_the_overlap_is_the_most_whole_words_that_fit_it(gpt2):
    chunks = gpt2.chunk("a b c d e f g h i j k", 5, 2)
    assert texts(chunks) == ["a b c d e", "d e f g h", "g h i j k"]


def test_a_heading_is_no_chunk_of_its_own_if_the_next_would_repeat_it(gpt2):
    assert texts(gpt2.chunk("Title\n\na b c d e f g h", 7, 2)) == ["Title\n\na b c d", "c d e f g h"]


def test_a_gap_over_the_budget_is_skipped_or_else_bridged(gpt2):
    text = "one two" + "\n" * 5000 + "three"
    assert texts(checked(gpt2, text, 8)) == ["one two", "three"]
    assert len(checked(gpt2, text, 8, 2)) > 2


@pytest.mark.parametrize("unit", ["z", "鬱", "1", "\u0301", "\0", "a ", ".", "\n"])
def test_one_long_run_is_chunked(enc, unit):
    for overlap in (0, 10):
        assert checked(enc, f"a{unit * 5000}b", 100, overlap)


def test_a_text_that_fits_is_one_chunk_and_a_blank_one_is_none(enc):
    assert texts(enc.chunk(" Hello.\n\nWorld.\n", 2**62)) == ["Hello.\n\nWorld."]
    assert enc.chunk("", 5) == enc.chunk(" \n\u3000", 5, 2) == []


def test_what_cannot_fit_is_an_error_that_says_where(gpt2):
    with pytest.raises(ValueError, match='"鬱" at index 4 is one character, and takes 3 tokens: max_tokens is 2'):
        gpt2.chunk("a b 鬱 c", 2)
    with pytest.raises(ValueError, match='"鬱鬱" at index 0 is the least that a chunk with overlap can hold'):
        gpt2.chunk("鬱鬱鬱", 4, 1)
    with pytest.raises(ValueError, match=r"text 1: .* at index 0"):
        gpt2.chunk_batch(["a", "鬱"], 2)


@pytest.mark.parametrize(
    ("budget", "overlap", "message"),
    [
        (-1, 0, "max_tokens must not be"),
        (9, -1, "overlap must not be"),
        (2, 0, "no room"),
        (9, 7, "less 2 for special"),
    ],
)
def test_sizes_that_make_no_sense_are_refused(budget, overlap, message):
    with pytest.raises(ValueError, match=message):
        families.load("wordpiece").chunk("a", budget, overlap, add_special_tokens=True)


def test_a_batch_is_chunked_as_each_text_is(enc):
    batch = [*tricky_texts(50), *(prose()[at : at + 20_000] for at in range(0, 160_000, 20_000)), ""]
    expected = [enc.chunk(text, 64, 8, add_special_tokens=True) for text in batch]
    assert enc.chunk_batch(iter(batch), 64, 8, add_special_tokens=True) == expected
    assert enc.chunk_batch([], 64) == []
    with pytest.raises(TypeError, match="one str"):
        enc.chunk_batch("text", 64)


def test_a_chunk_is_a_value(gpt2):
    first, second = gpt2.chunk("a a", 1)
    assert repr(first) == "Chunk(text='a', start=0, end=1, n_tokens=1)"
    assert first != second
    assert first != "a"
    assert {pickle.loads(pickle.dumps(first))} == {first}
