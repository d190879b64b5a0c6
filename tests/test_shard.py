"""What shards hold."""

import io
import json
import os
import shutil

import numpy as np
import pytest
import sentencepiece
import tiktoken
import tokenizers

import corpora
import families
import tokmill
from corpora import EOT, documents, expected, flat, jsonl, read_llmc, read_megatron, read_nanogpt, read_parquet, write
from fixtures import DATA


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write(tmp_path_factory.mktemp("corpus") / "a.jsonl", jsonl(documents()))


def test_nanogpt_shards_have_exactly_their_tokens_and_end_each_document(corpus, tmp_path):
    tokmill.shard(corpus, out=tmp_path, encoding="gpt2", format="nanogpt", shard_tokens=15_000)
    shards = read_nanogpt(tmp_path)
    assert flat(shards) == flat([*ids, EOT] for ids in expected())
    assert len(shards) > 10 and {len(ids) for ids in shards[:-1]} == {15_000}


@pytest.mark.parametrize(("name", "eot", "dtype"), [("r50k_base", EOT, "uint16"), ("cl100k_base", 100257, "uint32")])
def test_llmc_shards_begin_each_document(corpus, tmp_path, name, eot, dtype):
    manifest = tokmill.shard(corpus, out=tmp_path, encoding=name, format="llmc", shard_tokens=50_000)
    shards = read_llmc(tmp_path)
    assert flat(shards) == flat([eot, *ids] for ids in expected(name))
    assert {len(ids) for ids in shards[:-1]} == {50_000} and manifest["settings"]["dtype"] == dtype


@pytest.mark.parametrize(("format", "read"), [("megatron", read_megatron), ("parquet", read_parquet)])
@pytest.mark.parametrize(("name", "eot"), [("r50k_base", EOT), ("cl100k_base", 100257)])
def test_a_shard_of_documents_ends_with_the_one_that_fills_it(corpus, tmp_path, format, read, name, eot):
    tokmill.shard(corpus, out=tmp_path, encoding=name, format=format, shard_tokens=40_000)
    shards = read(tmp_path)
    assert flat(shards) == [[*ids, eot] for ids in expected(name) if ids or format == "parquet"]
    assert len(shards) > 2 and all(len(flat(shard[:-1])) < 40_000 <= len(flat(shard)) for shard in shards[:-1])


def test_parquet_is_written_in_row_groups(corpus, tmp_path, tmp_path_factory):
    import pyarrow.parquet as pq

    longer = write(tmp_path_factory.mktemp("corpus") / "a.jsonl", corpus.read_bytes() * 12)
    tokmill.shard(longer, out=tmp_path, encoding="gpt2", format="parquet", eot=None)
    file = pq.ParquetFile(tmp_path / "shard-000000.parquet")
    assert file.num_row_groups == -(-12 * len(flat(expected())) // 2**20) > 1
    assert read_parquet(tmp_path) == [expected() * 12]


@pytest.mark.parametrize("format", corpora.FORMATS)
def test_empty_documents_make_no_empty_shard(tmp_path, format):
    corpus = write(tmp_path / "a.jsonl", jsonl(["", "a b", "", "c d", "", ""]))
    manifest = tokmill.shard(corpus, out=tmp_path / "out", encoding="gpt2", format=format, eot=None, shard_tokens=2)
    documents = 1 if format == "megatron" else 3
    assert [(shard["documents"], shard["tokens"]) for shard in manifest["shards"]] == [(documents, 2)] * 2


def test_megatron_writes_nothing_for_a_document_with_no_tokens(tmp_path):
    """BERT drops white space. The long files are read in sections, most of which give no ID."""
    blank = " \n" * 300_000
    rows = ["", "a", " ", "", "b c", "\n", "d", ""]
    write(tmp_path / "in/1.jsonl", jsonl(rows))
    corpora.write_parquet(tmp_path / "in/2.parquet", rows)
    texts = ["", blank, "e" + blank, blank + "f"]
    for nth, text in enumerate(texts):
        write(tmp_path / f"in/3{nth}.txt", text)
    manifest = tokmill.shard(tmp_path / "in", out=tmp_path / "out", encoding=families.load("wordpiece"), eot=102)
    reference = reference_for("wordpiece")
    wanted = [[*reference(text), 102] for text in ["a", "b c", "d", "a", "b c", "d", "e", "f"]]
    assert read_megatron(tmp_path / "out") == [wanted]
    assert [input["documents"] for input in manifest["inputs"]] == [3, 3, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("format", "eot", "wanted"),
    [("llmc", "auto", [128_000, 15339]), ("llmc", 128_001, [128_001, 15339]), ("megatron", "auto", [[15339, 128_001]])],
)
def test_only_llmc_starts_a_llama3_document_with_begin_of_text(tmp_path, format, eot, wanted):
    corpus = write(tmp_path / "a.txt", "hello")
    tokmill.shard(corpus, out=tmp_path / "out", encoding=corpora.llama3(), format=format, eot=eot)
    assert getattr(corpora, f"read_{format}")(tmp_path / "out") == [wanted]


def test_the_threads_do_not_show_in_the_bytes(tmp_path, monkeypatch):
    corpus = corpora.mixed_corpus(tmp_path / "in")
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "5")
    for threads in (1, 5):
        out = tmp_path / str(threads)
        tokmill.shard(corpus, out=out, encoding="gpt2", shard_tokens=99_999, skip_bad=True, num_threads=threads)
    assert corpora.contents(tmp_path / "1") == corpora.contents(tmp_path / "5")


def with_top_id(top):
    ranks = {bytes([byte]): byte for byte in range(256)}
    return tokmill.Encoding("toy", pat_str=r"\S+|\s", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": top})


@pytest.mark.parametrize(
    ("format", "top", "dtype"),
    [
        ("nanogpt", 65_535, "uint16"),
        ("nanogpt", 65_536, None),
        ("llmc", 65_535, "uint16"),
        ("llmc", 65_536, "uint32"),
        ("megatron", 65_498, "uint16"),
        ("megatron", 65_499, "int32"),
        ("megatron", 2**31 - 1, "int32"),
        ("megatron", 2**31, None),
        ("parquet", 65_535, "uint16"),
        ("parquet", 2**31, "uint32"),
    ],
)
def test_the_type_is_the_narrowest_that_the_format_allows(tmp_path, format, top, dtype):
    corpus, out = write(tmp_path / "a.txt", "a"), tmp_path / "out"
    if dtype is None:
        with pytest.raises(ValueError, match=f"{format} format holds .* IDs up to {top}: use llmc"):
            tokmill.shard(corpus, out=out, encoding=with_top_id(top), format=format)
        assert not out.exists()
    else:
        assert tokmill.shard(corpus, out=out, encoding=with_top_id(top), format=format)["settings"]["dtype"] == dtype
        assert getattr(corpora, f"read_{format}")(out) in ([[97, top]], [[top, 97]], [[[97, top]]])


def reference_for(family):
    path = str(DATA / families.FILES[family])
    if path.endswith(".tiktoken"):
        return tiktoken.get_encoding("o200k_base").encode_ordinary
    if path.endswith(".model"):
        return sentencepiece.SentencePieceProcessor(path).encode
    tokenizer = tokenizers.Tokenizer.from_file(path)
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("family", families.FILES)
def test_rows_and_a_long_text_file_have_the_ids_of_the_reference(tmp_path, family):
    rows = list(families.tricky_texts(200))
    long = "Intro\r\n" + " ".join(families.tricky_texts(500, seed=1)) + families.prose()
    inputs = write(tmp_path / "a.jsonl", jsonl(rows, ensure_ascii=False)), write(tmp_path / "b.txt", long)
    tokmill.shard(inputs, out=tmp_path / "out", encoding=families.load(family), eot=None)
    wanted = map(reference_for(family), [*rows, long])
    assert flat(read_megatron(tmp_path / "out")) == [ids for ids in wanted if ids]


def test_a_special_token_in_a_document_stays_text(enc, tmp_path):
    special = {token: id for token, id in enc._special_tokens.items() if id != enc.unk_id}
    corpus = write(tmp_path / "a.jsonl", jsonl(f"a {token} b{token}" for token in special))
    tokmill.shard(corpus, out=tmp_path / "out", encoding=enc, eot=None)
    [shard] = read_megatron(tmp_path / "out")
    assert len(shard) == len(special) > 0 and not set(flat(shard)) & set(special.values())


def test_a_marker_of_the_chat_template_stays_text(tmp_path):
    (model := tmp_path / "model").mkdir()
    shutil.copy(DATA / "deepseek/tokenizer.json", model)
    write(model / "tokenizer_config.json", json.dumps({"chat_template": "{{ '<｜User｜>' + messages[0].content }}"}))
    enc, text = tokmill.from_file(model), "a<｜User｜>b"
    manifest = tokmill.shard(write(tmp_path / "a.txt", text), out=tmp_path / "out", encoding=enc, eot=None)
    [[ids]], marker = read_megatron(tmp_path / "out"), enc.token_to_id("<｜User｜>")
    assert marker in enc.encode_ordinary(text) and marker in manifest["tokenizer"]["markers"]
    assert marker not in ids and enc.decode(ids) == text


@pytest.mark.parametrize(
    ("eot", "ids"), [("none", []), ("<|endoftext|>", [EOT]), ("\n", [198]), ("Ċ", [198]), (0, [0])]
)
def test_the_end_of_text_can_be_chosen(tmp_path, eot, ids):
    tokmill.shard(write(tmp_path / "a.txt", "hello"), out=tmp_path / "out", encoding="gpt2", eot=eot)
    assert read_megatron(tmp_path / "out") == [[[31373, *ids]]]


def test_the_end_of_text_is_the_tokenizers_own_or_required(tmp_path):
    corpus = write(tmp_path / "a.txt", "hello")
    assert tokmill.shard(corpus, out=tmp_path / "1", encoding=families.load("bpe-model"))["settings"]["eot"] == 2
    with pytest.raises(ValueError, match="names no end-of-text token: pass --eot"):
        tokmill.shard(corpus, out=tmp_path / "2", encoding=families.load("wordpiece"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eot": "<eos>"}, "has no token '<eos>'"),
        ({"eot": 50257}, "has no token 50257"),
        ({"eot": False}, "has no token False"),
        ({"eot": -1}, "has no token -1"),
        ({"eot": 2**70}, f"has no token {2**70}"),
        ({"field": "\ud800"}, "field must be valid Unicode"),
        ({"format": "csv"}, "must be one of nanogpt"),
        ({"input_format": "csv"}, "must be one of text"),
        ({"shard_tokens": 0}, "at least 1"),
        ({"shard_tokens": 2**31, "format": "llmc"}, "fewer than 2\\^31"),
        ({"num_threads": 0}, "greater than 0"),
    ],
)
def test_a_bad_setting_is_named(corpus, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        tokmill.shard(corpus, out=tmp_path, encoding="gpt2", **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("inputs", 3),
        ("inputs", ["a.jsonl", ["b.jsonl"]]),
        ("inputs", {"a.jsonl": 0.5}),
        ("inputs", io.StringIO("a.jsonl")),
        ("out", None),
        ("encoding", 50257),
        ("format", ["llmc"]),
        ("field", ["text"]),
        ("eot", 50256.0),
        ("shard_tokens", 1e8),
        ("shard_tokens", True),
        ("skip_bad", "no"),
        ("input_format", b"text"),
        ("num_threads", "2"),
        ("ray", True),
        ("verify", []),
    ],
)
def test_an_argument_of_the_wrong_type_is_named_and_nothing_is_written(corpus, tmp_path, name, value):
    arguments = {"inputs": corpus, "out": tmp_path / "out", "encoding": "gpt2", name: value}
    with pytest.raises(TypeError, match=rf"^{name}(\[1\])? must be "):
        tokmill.shard(**arguments)
    assert not os.listdir(tmp_path)


def test_bytes_iterators_sets_and_numpy_values_are_obeyed(tmp_path):
    paths = [write(tmp_path / f"{letter}.txt", letter) for letter in "abcdef"]
    options = {"encoding": b"gpt2", "eot": np.uint16(0), "shard_tokens": np.int64(99), "skip_bad": np.True_}
    for nth, inputs in enumerate([map(bytes, paths), set(paths), bytes(tmp_path / "*.txt")]):
        out = tmp_path / str(nth)
        tokmill.shard(inputs, out=bytes(out), **options)
        assert read_megatron(out) == [[[id, 0] for id in range(64, 70)]]


def test_the_command_takes_every_setting(tmp_path):
    corpus, out = write(tmp_path / "rows", '{"body": "hello world"}\n{}\n{"body": "hello"}\n'), tmp_path / "out"
    options = "-t gpt2 --format llmc --field body --eot 198 --shard-tokens 3 --skip-bad --input-format jsonl --verify"
    done = corpora.command(corpus, "--out", out, *options.split())
    assert (done.returncode, done.stdout) == (0, "2 documents, 5 tokens, 2 shards\n")
    assert "left out 1 bad row" in done.stderr
    assert read_llmc(out) == [[198, 31373, 995], [198, 31373]]


@pytest.mark.parametrize(("module", "options"), [("pyarrow", ["--format", "parquet"]), ("ray", ["--ray", "auto"])])
def test_a_missing_extra_is_named(corpus, tmp_path, module, options):
    done = corpora.command(corpus, "--out", tmp_path, "-t", "gpt2", *options, before=f"sys.modules[{module!r}] = None")
    assert done.returncode == 2 and f'pip install "tokmill[{module.removeprefix("py")}]"' in done.stderr
