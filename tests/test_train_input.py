"""How a corpus reaches the trainer: iterators, files, the progress bar and Ctrl-C."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import tokmill
from command_line import read_screen
from families import prose, tricky_texts


def vocabulary(*texts, **options):
    enc = tokmill.train(*texts, **{"vocab_size": 1500, **options})
    return [enc.id_to_token(token) for token in range(enc.n_vocab)]


@pytest.mark.parametrize("options", [{}, {"pattern": r"\S+|\s+"}, {"model": "unigram"}, {"model": "wordpiece"}])
def test_a_file_is_learnt_as_the_one_text_that_it_holds(options, tmp_path):
    text = "\r\n".join([prose(), *tricky_texts(2000), prose()])
    (tmp_path / "corpus.txt").write_bytes(text.encode("utf-8-sig"))
    assert vocabulary(files=tmp_path / "corpus.txt", **options) == vocabulary([text], **options)


@pytest.mark.parametrize(
    ("joint", "charset"), [("\r\n\r\n", "utf-8-sig"), ("\n\ufeff", "utf-8"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
def test_jsonl_gives_the_text_of_each_line_and_joins_other_texts(tmp_path, joint, charset):
    texts = prose()[:100_000].split("\n\n")
    rows = joint.join(json.dumps({"id": 1, "text": text}) for text in texts[50:])
    (tmp_path / "corpus.JSONL").write_bytes(rows.encode(charset))
    (tmp_path / "empty.txt").touch()
    assert vocabulary(texts[:50], files=tmp_path.iterdir()) == vocabulary(texts)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"caf\xe9 au lait", "a.txt: the bytes at offset 3 are not UTF-8"),
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "a.jsonl, line 2: the line ends inside its JSON object"),
        ("a.jsonl", b'{"body": "a"}', 'line 1: no field "text" among ."body".'),
        ("a.jsonl", b'{"text": "caf\xe9"}', "a.jsonl, line 1: the text is not UTF-8"),
    ],
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        tokmill.train(files=[tmp_path / name], vocab_size=300)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texts": ["a"] * 1234 + [1.5]}, r"texts\[1234\] must be a str, not float"),
        ({"texts": iter(["a" * 10**6] * 9 + [b"a"])}, r"texts\[9\] must be a str, not bytes"),
        ({"texts": {"text": ["a"]}}, "not a dict"),
        ({"texts": np.array([["a"]])}, "one of its columns"),
        ({"texts": 5}, "texts must be an iterable of str, not int"),
        ({"files": {"a.txt": 2}}, "files must be a path or a list of paths, not dict"),
        ({"files": ["a.txt", 7]}, r"files\[1\] must be a path"),
        ({"files": [], "field": ["text"]}, "field must be a str"),
        ({"field": "text"}, "only to files="),
        ({"special_tokens": {"<a>": 300}}, "not a dict"),
        ({"special_tokens": ["<a>", None]}, r"special_tokens\[1\] must be a str"),
        ({"vocab_size": 3e2}, "vocab_size must be an int"),
        ({"model": ["bpe"]}, "model must be a str"),
        ({"character_coverage": "1"}, "character_coverage must be a number"),
        ({"byte_level": "no"}, "byte_level must be True or False"),
        ({"model": "wordpiece", "lowercase": "false"}, "lowercase must be True or False"),
    ],
)
def test_an_argument_of_the_wrong_form_is_named(options, message):
    with pytest.raises(TypeError, match=message):
        tokmill.train(**{"texts": ["a"], "vocab_size": 256, **options})


def test_iterators_of_special_tokens_and_of_files_are_obeyed(tmp_path):
    (tmp_path / "a.txt").write_text("ab")
    learnt = vocabulary(files=iter([tmp_path / "a.txt"]), special_tokens=iter(["<a>"]), vocab_size=258)
    assert learnt[256:] == ["ab", "<a>"]


def test_a_word_that_names_no_pattern_is_refused():
    with pytest.raises(ValueError, match=r"pattern 'cl100k'.*cl100k_base"):
        tokmill.train(["hello"], vocab_size=257, pattern="cl100k")


def test_a_file_has_double_weight_only_if_it_is_named_twice(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"ab\n" * 2)
    (tmp_path / "b.txt").write_bytes(b"cd\n" * 3)
    with pytest.warns(UserWarning, match=r"a\.txt is reached a second time"):
        assert vocabulary(files=[tmp_path, tmp_path / "a.txt"], vocab_size=257)[256] == "cd"
    with pytest.warns(UserWarning, match=r"a\.txt is named a second time"):
        assert vocabulary(files=[tmp_path / f"{name}.txt" for name in "aab"], vocab_size=257)[256] == "ab"


def test_a_base_given_by_name_is_told_how_to_load():
    with pytest.raises(TypeError, match=r"base must be an Encoding, not str: tokmill\.resolve"):
        tokmill.train(["a"], base="gpt2", vocab_size=60_000)


def test_an_iterator_is_not_held_in_memory():
    alive = most = 0

    class Counted(str):
        def __del__(self):
            nonlocal alive
            alive -= 1

    def texts():
        nonlocal alive, most
        for _ in range(100):
            alive += 1
            most = max(most, alive)
            yield Counted(prose()[:100_000])

    assert vocabulary(texts(), num_threads=1) == vocabulary([prose()[:100_000]])
    assert most < 20


def test_an_iterators_own_error_comes_through():
    with pytest.raises(ZeroDivisionError):
        tokmill.train((str(1 / number) for number in (1, 0)), vocab_size=300)


def test_a_lone_surrogate_is_learnt_as_it_is_encoded():
    assert vocabulary(["a\ud800b"], vocab_size=259) == vocabulary(["a\ufffdb"], vocab_size=259)


@pytest.mark.posix
def test_the_bar_is_on_a_terminal_and_not_in_a_pipe():
    command = [sys.executable, "-c", "import tokmill; tokmill.train(['some text'], vocab_size=258)"]
    piped = subprocess.run(command, capture_output=True, check=True)
    assert piped.stdout + piped.stderr == b""
    screen, terminal = os.openpty()
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        assert "Learning" in read_screen(screen)


INTERRUPTED = """
import itertools, random, signal, sys, tokmill

def texts():
    letters = random.Random(0).randbytes(6_000_000).hex(" ", 40).translate(str.maketrans("0123456789", "ghijklmnop"))
    yield from [letters] * (sys.argv[2] == "learning")
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    yield from itertools.repeat("some words " * 1000) if sys.argv[2] == "reading" else ()

signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    tokmill.train(texts(), model=sys.argv[1], vocab_size=2_000_000, min_frequency=5)
except KeyboardInterrupt as error:
    import traceback
    print(traceback.extract_tb(error.__traceback__)[1].line)
"""


@pytest.mark.posix
@pytest.mark.parametrize(("model", "stage"), [("bpe", "reading"), ("bpe", "learning"), ("unigram", "learning")])
def test_ctrl_c_stops_training(model, stage):
    """Reading never ends, and learning that ran to its end would warn that the corpus is too small."""
    result = subprocess.run([sys.executable, "-c", INTERRUPTED, model, stage], capture_output=True, text=True)
    assert ("trainer.feed" if stage == "reading" else "trainer.learn") in result.stdout
    assert result.stderr == ""
