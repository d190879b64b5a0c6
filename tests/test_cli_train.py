import json

import pytest
import sentencepiece
import tokenizers

import tokmill
from command_line import refusal, run
from families import prose

TEXTS = [prose()[:30_000], "Grüße aus der Mühle\r\n" * 50]


def trained(tmp_path, texts=TEXTS, name="expected.json", **options):
    tokmill.train(texts, vocab_size=400, **options).save(tmp_path / name)
    return (tmp_path / name).read_bytes()


def train(tmp_path, *arguments, name="out.json", **options):
    result = run("train", *arguments, "--vocab-size", 400, "-o", name, cwd=tmp_path, **options)
    assert result.out == ""
    return (tmp_path / name).read_bytes()


def test_a_folder_of_text_and_json_lines_trains_as_the_library_does(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").write_bytes(TEXTS[0].encode())
    (tmp_path / "corpus/b.JSONL").write_bytes(f"\r\n{json.dumps({'text': TEXTS[1]})}\r\n\r\n".encode("utf-16"))
    (tmp_path / "corpus/c.bin").write_bytes(b"\0\xff" * 500)
    assert train(tmp_path, "corpus", "--special-token", "<s>") == trained(tmp_path, special_tokens=["<s>"])
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "out.json")).get_vocab_size() == 400


def test_standard_input_may_be_text_in_another_charset_or_json_lines(tmp_path):
    text = TEXTS[0].encode("ascii", "ignore").decode() + TEXTS[1]
    assert train(tmp_path, "--charset", "latin1", stdin=text.encode("latin1")) == trained(tmp_path, [text])
    rows = [*TEXTS, "a\u2028b " * 100_000]
    lines = "\n".join(json.dumps({"body": row}, ensure_ascii=False) for row in rows)
    assert train(tmp_path, "--field", "body", stdin=lines) == trained(tmp_path, rows)


def test_each_models_options_reach_the_trainer(tmp_path):
    wordpiece = train(tmp_path, "--model", "wordpiece", "--lowercase", "--score", "likelihood", stdin=TEXTS[0])
    assert wordpiece == trained(tmp_path, TEXTS[:1], model="wordpiece", lowercase=True, score="likelihood")
    unigram = train(tmp_path, "--model", "unigram", "--byte-fallback", name="out.model", stdin=TEXTS[0])
    assert unigram == trained(tmp_path, TEXTS[:1], "expected.model", model="unigram", byte_fallback=True)
    assert sentencepiece.SentencePieceProcessor(model_proto=unigram).vocab_size() == 400


def test_a_small_corpus_gets_a_warning_and_a_smaller_vocabulary(tmp_path):
    result = run("train", "--vocab-size", 1000, "-o", tmp_path / "out.json", stdin="ab ab")
    assert result.err.startswith("tokmill: warning: ")
    assert f"saved {tokmill.from_file(tmp_path / 'out.json').n_vocab} tokens" in result.err


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["--field", "text"], '{"text": "a"}\n\n{"text": "b"', "standard input, line 3: the line ends inside"),
        (["--field", "text"], '{"text": null}', 'line 1: "text" is null'),
        (["--field", "text"], '[{"text": "a"}]', "standard input is a JSON array"),
        ([], b"caf\xe9 ", "--charset"),
        (["gone.txt"], "", "tokmill: gone.txt: "),
        (["--lowercase"], "a", "--lowercase does not apply"),
        (["-o", "out.xyz"], "a", "out.xyz names no format"),
        # The format is refused before any input is opened.
        (["gone.txt", "-o", "out.model"], "", "out.model cannot hold this encoding"),
        (["gone.txt", "--model", "unigram", "-o", "vocab.txt"], "", "it is not WordPiece"),
    ],
)
def test_a_mistake_saves_nothing(tmp_path, arguments, stdin, message):
    assert message in refusal("train", "--vocab-size", 300, "-o", "out.json", *arguments, stdin=stdin, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_output_is_tried_before_the_corpus_is_read_and_is_never_an_input(tmp_path):
    (tmp_path / "bad.jsonl").write_text("not JSON")
    (tmp_path / "tokenizer.json").write_text("my corpus")
    arguments = "train", "--vocab-size", 257, "-o"
    message = refusal(*arguments, "tokenizer.json/out.json", "bad.jsonl", cwd=tmp_path)
    assert message.startswith("tokmill: tokenizer.json/out.json: ") and "directory" in message
    assert "would replace the input" in refusal(*arguments, "tokenizer.json", ".", cwd=tmp_path)
    assert (tmp_path / "tokenizer.json").read_text("utf-8") == "my corpus"
