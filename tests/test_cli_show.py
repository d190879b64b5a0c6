import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
import sentencepiece
import tiktoken

import families
import tokmill
from command_line import environment, name_of, on_terminal, refusal, run
from families import tricky_texts
from fixtures import DATA

CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0), 0x200B, 0x2028, 0x202E, 0x2066]))
MARKUP = "<script>alert(1)</script> \"><img src=x onerror='y'> &amp; </style> {0}"
COLOUR = re.compile(r"\x1b\[([0-9;]+)m(.*?)\x1b\[0m")


def shown(text, *arguments, tokenizer="gpt2"):
    return run("show", "-t", tokenizer, *arguments, stdin=text).out.splitlines()[1:]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.columns, self.inside = set(), set(), [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()
        self.inside = tag
        if tag == "section":
            self.columns.append([])
        if tag == "span":
            self.columns[-1].append({"text": "", **dict(attributes)})

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, data):
        if self.inside == "span":
            self.columns[-1][-1]["text"] += data


def test_in_a_pipe_bars_part_the_tokens_and_white_space_is_visible():
    result = run("show", "-t", "gpt2", stdin="hello world\tx\r\ny")
    assert result.out == "gpt2: 7 tokens\nhello│·world│→│x│␍│↵│\ny│\n"


def test_a_character_of_several_tokens_is_shown_once_with_their_number():
    assert len(tiktoken.get_encoding("r50k_base").encode("鬱")) == 3
    assert shown("a鬱") == ["a│鬱³│"]


def test_dropped_text_unknown_text_and_framing_are_told_apart():
    lines = shown("Hello 😀", "--add-special-tokens", tokenizer=name_of("wordpiece"))
    assert lines == ["[CLS]│Hello│·⁰│😀⁇│[SEP]│"]


def test_ids_stand_under_their_tokens_and_rows_fit_the_screen():
    above, below = shown("hello a world", "--ids")
    assert below.split() == ["31373", "257", "995"]
    assert [above.index(token) for token in ("hello", "·a", "·world")] == [below.index(n) for n in below.split()]
    assert max(map(len, shown("word " * 200, "--ids"))) <= 120


def test_the_null_device_is_no_terminal():
    program = "import sys, tokmill._terminal; sys.exit(tokmill._terminal.wants_colour())"
    subprocess.run([sys.executable, "-c", program], stdout=subprocess.DEVNULL, env=environment(), check=True)


@pytest.mark.posix
def test_on_a_terminal_neighbours_differ_in_colour_unless_no_color_is_set():
    arguments = "show", "-t", "gpt2", "--text", "one two three"
    styles, tokens = zip(*COLOUR.findall(on_terminal(*arguments).splitlines()[1]), strict=True)
    assert tokens == ("one", "·two", "·three") and len(set(styles)) == 3
    assert on_terminal(*arguments, NO_COLOR="1") == "gpt2: 3 tokens\none│·two│·three│\n"


@pytest.mark.posix
@pytest.mark.parametrize("mode", [[], ["--ids"], ["--steps"]])
def test_control_characters_never_reach_the_terminal(mode, tmp_path):
    (tmp_path / "text").write_bytes(f"\x1b[41m\x1b]0;title\x07{CONTROLS}".encode())
    screen = on_terminal("show", "-t", "gpt2", "-t", name_of("wordpiece"), *mode, tmp_path / "text")
    assert "\x1b[41m" not in screen and screen.count("⟨U+001B⟩") >= 6
    assert COLOUR.sub(r"\2", screen).replace("\n", "").isprintable()


def test_the_page_has_a_column_for_each_tokenizer_with_ids_and_bytes(tmp_path):
    run("show", "-t", "gpt2", "-t", "cl100k_base", "--html", tmp_path / "page.html", stdin="hello world")
    first, second = Page((tmp_path / "page.html").read_text("utf-8")).columns
    assert [span["text"] for span in first] == ["hello", "·world"]
    assert first[1]["data-tip"] == "ID 995   ·world   bytes 20 77 6f 72 6c 64"
    assert second[0]["data-tip"].startswith(f"ID {tiktoken.get_encoding('cl100k_base').encode('hello')[0]} ")


@pytest.mark.posix
def test_markup_stays_text_and_the_page_needs_no_other_file(tmp_path):
    (tmp_path / "<img src=x>").symlink_to(DATA / "t5")
    html = run("show", "-t", "gpt2", "-t", "<img src=x>", "--html", "-", stdin=MARKUP, cwd=tmp_path).out
    page = Page(html)
    assert page.tags <= {"html", "meta", "title", "style", "div", "section", "header", "b", "span", "sup"}
    assert page.attributes <= {"lang", "charset", "name", "content", "http-equiv", "class", "data-tip"}
    assert "url(" not in html and "@import" not in html
    for column in page.columns:
        assert "".join(span["text"] for span in column) == MARKUP.replace(" ", "·")


def test_a_page_that_cannot_be_written_is_named():
    assert "nowhere/page.html: No such" in refusal("show", "-t", "gpt2", "--html", "nowhere/page.html", stdin="a")


def test_a_notebook_gets_the_same_as_the_page():
    view = tokmill.get_encoding("gpt2").show("a鬱 <b>")
    assert view._repr_html_() in run("show", "-t", "gpt2", "--html", "-", stdin="a鬱 <b>").out
    assert str(view) == "a│鬱³│·<│b│>│"


def test_cells_hold_all_of_the_text_and_all_of_the_tokens(enc):
    for text in tricky_texts(300, seed=3):
        cells = enc._cells(text, False, True)
        assert "".join(part for part, _ in cells) == text
        assert [token for _, ids in cells for token in ids] == enc.encode_ordinary(text, add_special_tokens=True)
        assert repr(enc.show(text)).replace("\n", "").isprintable()


def test_steps_are_those_of_merging_by_rank():
    ranks, parts = tiktoken.get_encoding("r50k_base")._mergeable_ranks, list("unbelievably")
    expected = [list(parts)]
    while pairs := [
        (ranks[pair], at) for at in range(len(parts) - 1) if (pair := (parts[at] + parts[at + 1]).encode()) in ranks
    ]:
        rank, at = min(pairs)
        step = [parts[at], "+", parts[at + 1], "=", str(rank)]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
        expected.append(parts + step)
    assert [line.split() for line in shown("unbelievably", "--steps")[2:]] == expected


@pytest.mark.parametrize("family", ["unigram-model", "unigram-json"])
def test_steps_give_the_scores_on_the_best_path(family):
    reference = sentencepiece.SentencePieceProcessor(str(DATA / "t5/spiece.model"))
    ids = reference.encode("Tokenization")
    heading, *rows = shown("Tokenization", "--steps", tokenizer=name_of(family))[1:]
    assert json.loads(heading.removeprefix("·Tokenization")) == ids
    scores = list(map(reference.get_score, ids))
    assert [float(row.split()[3]) for row in rows] == pytest.approx(scores, abs=1e-3)
    assert float(rows[-1].split()[-1]) == pytest.approx(sum(scores), abs=1e-3)


@pytest.mark.parametrize("family", families.FILES)
def test_steps_lead_to_the_tokens_of_encode(family):
    enc = families.load(family)
    for text in tricky_texts(200, seed=4):
        words = enc._explain(text, False)
        assert [token for *_, tokens in words for token, _ in tokens] == enc.encode_ordinary(text)
        for _, symbols, merges, tokens in (word for word in words if word[1]):
            for at, product in merges:
                assert symbols[at] + symbols[at + 1] == enc.decode_single_token_bytes(product)
                symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
            assert symbols == [enc.decode_single_token_bytes(token) for token, _ in tokens]


def test_too_much_text_is_refused():
    assert "at most 1,000 characters" in refusal("show", "-t", "gpt2", "--steps", stdin="a" * 1001)
    assert "at most 2,000,000 characters" in refusal("show", "-t", "gpt2", stdin="a" * 2_000_001)
