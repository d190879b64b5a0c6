"""How a corpus reaches the trainer: iterators, files, the progress bar and Ctrl-C."""

import json
import os
import pty
import subprocess
import sys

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
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", b'{"body": "a"}', "line 1: no string under 'text'$"),
        ("a.jsonl", b'{"text": "caf\xe9"}', "a.jsonl: the bytes at offset 13 are not UTF-8"),
    ],
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        tokmill.train(files=[tmp_path / name], vocab_size=300)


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


def test_the_bar_is_on_a_terminal_and_not_in_a_pipe():
    command = [sys.executable, "-c", "import tokmill; tokmill.train(['some text'], vocab_size=258)"]
    piped = subprocess.run(command, capture_output=True, check=True)
    assert piped.stdout + piped.stderr == b""
    screen, terminal = pty.openpty()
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


@pytest.mark.parametrize(("model", "stage"), [("bpe", "reading"), ("bpe", "learning"), ("unigram", "learning")])
def test_ctrl_c_stops_training(model, stage):
    """Reading never ends, and learning that ran to its end would warn that the corpus is too small."""
    result = subprocess.run([sys.executable, "-c", INTERRUPTED, model, stage], capture_output=True, text=True)
    assert ("trainer.feed" if stage == "reading" else "trainer.learn") in result.stdout
    assert result.stderr == ""
