"""Finding and reading a corpus."""

import codecs
import gzip
import json
import os
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
import tiktoken
import zstandard

import families
import tokmill
from corpora import documents, expected, flat, jsonl, read_megatron, write, write_parquet
from tokmill._shard import cutter


@pytest.fixture
def run(tmp_path_factory):
    def run(inputs, **options):
        out = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
        run.manifest = tokmill.shard(inputs, out=out, **{"encoding": "gpt2", "eot": None, **options})
        return flat(read_megatron(out))

    return run


def nonempty():
    """What the default format holds of `documents()`."""
    return [ids for ids in expected() if ids]


def texts(documents):
    return tiktoken.get_encoding("r50k_base").decode_batch(documents, num_threads=1)


def in_two(compress):
    return lambda data: compress(data[:100_001]) + compress(data[100_001:])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.jsonl", lambda data: data.replace(b"\n", b"\r\n")),
        ("a.JSONL", lambda data: codecs.BOM_UTF8 + data.rstrip()),
        ("a.ndjson", lambda data: b"\n" + data.replace(b"\n", b"\n \t\n")),
        ("a.json", lambda data: data.decode().encode("utf-16")),
        ("a.json.gz", in_two(lambda data: gzip.compress(data, 1))),
        ("a.jsonl.zst", in_two(zstandard.compress)),
        ("a.jsonl.zst", lambda data: b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstandard.compress(codecs.BOM_UTF8 + data)),
        ("unpacked.jsonl.gz", lambda data: data),
    ],
)
def test_jsonl_reads_the_same_however_it_was_saved(run, tmp_path, name, save):
    assert run(write(tmp_path / name, save(jsonl(documents(), ensure_ascii=False)))) == nonempty()


def test_a_row_is_read_as_python_reads_it(run, tmp_path):
    rows = [
        json.dumps({"score": float("nan"), "meta": {"text": "inner", "a": [{}, float("-inf")]}, "text": "a\ud800b😀"}),
        '{"text": 1, "text": "the last one counts"}',
        '  { "t\\u0065xt" : "\\/" }',
        json.dumps({"text": families.prose()}),
    ]
    reference = tiktoken.get_encoding("r50k_base").encode_ordinary
    assert run(write(tmp_path / "a.jsonl", "\n".join(rows))) == [reference(json.loads(row)["text"]) for row in rows]


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_one_document_and_loses_only_its_byte_order_mark(run, tmp_path, charset):
    text = "é\r\n\ufeff語\n\n" * 3 + "語" * 100_000 + " end\n"
    assert texts(run(write(tmp_path / "a.txt.gz", gzip.compress(text.encode(charset))))) == [text]


@pytest.mark.parametrize("charset", ["utf-32-le", "utf-32-be"])
def test_utf32_is_not_taken_for_utf16(run, tmp_path, charset):
    with pytest.raises(ValueError, match=r"a\.txt, line 1: the text is not UTF-8"):
        run(write(tmp_path / "a.txt", "\ufeffhello".encode(charset)))


@pytest.mark.parametrize(
    "type", [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]
)
def test_parquet_text_may_have_any_type_of_string(run, tmp_path, type):
    assert run(write_parquet(tmp_path / "a.parquet", documents(), type, row_group_size=3000)) == nonempty()


def test_inputs_are_read_as_given_and_folders_and_globs_by_name(run, tmp_path):
    for name in ["in/b.txt", "in/a/z.txt", "in/a.txt", "in/.hidden.txt", "in/README.md", "[1].md", "g2.txt", "g1.txt"]:
        write(tmp_path / name, name)
    with pytest.warns(UserWarning, match="left out .*README.md"):
        found = run([tmp_path / "[1].md", tmp_path / "in", str(tmp_path / "g*.txt")])
    assert texts(found) == ["[1].md", "in/a/z.txt", "in/a.txt", "in/b.txt", "g1.txt", "g2.txt"]


@pytest.mark.posix
def test_links_are_followed_but_reach_nothing_twice(run, tmp_path):
    first = write(tmp_path / "in/a.txt", "a")
    (tmp_path / "in/b.txt").symlink_to(write(tmp_path / "outside.txt", "b"))
    (tmp_path / "in/c.txt").symlink_to(first)
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    with pytest.warns(UserWarning, match=r"left out .*c\.txt, for being reached a second time"):
        assert texts(run(tmp_path / "in")) == ["a", "b"]


def test_a_recursive_glob_gives_each_file_once(run, tmp_path):
    for name in ["a/b/c.py", "a/d.py"]:
        write(tmp_path / name, name)
    assert texts(run(tmp_path / "**", input_format="text")) == ["a/b/c.py", "a/d.py"]


@pytest.mark.parametrize("pattern", ["", "**/*.*"])
def test_the_output_is_no_input_of_the_next_run(tmp_path, pattern):
    write(tmp_path / "a.txt", "hello")
    runs = [tokmill.shard(tmp_path / pattern, out=tmp_path / "out", encoding="gpt2", format="parquet") for _ in "12"]
    assert runs[0] == runs[1] and len(runs[0]["inputs"]) == 1


def test_a_file_that_is_reached_twice_is_read_once_with_a_warning(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = write(tmp_path / "in/a.txt", "a")
    write(tmp_path / "in/b.txt", "b")
    write(tmp_path / "copy.txt", "a")
    (tmp_path / "hard.txt").hardlink_to(first)
    with pytest.warns(UserWarning, match=r"left out in.b\.txt and 5 more, for being reached a second time") as caught:
        found = run(["in/b.txt", "in", "./in/a.txt", first, "in/*.txt", "hard.txt", "copy.txt"])
    assert texts(found) == ["b", "a", "a"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*"])
def test_what_spark_keeps_beside_its_data_is_no_data(run, tmp_path, pattern):
    beside = ["_SUCCESS", "_committed_12", "_started_12", ".a.crc", ".spark-staging-1/a", "_spark_metadata/0"]
    unfinished = ["_temporary/0/task/a", "day=1/_temporary/a", "_delta_log/0.json"]
    for name in [*beside, *unfinished, "_notes/_a", "day=1/a"]:
        write(tmp_path / name, name)
    with pytest.warns(UserWarning) as caught:
        assert texts(run(tmp_path / pattern, input_format="text")) == ["_notes/_a", "day=1/a"]
    delta, temporary = (str(warning.message) for warning in caught)
    assert "a Delta table's log" in delta and "an unfinished job" in temporary


def test_a_temporary_folder_is_read_only_if_it_is_named(run, tmp_path):
    write(tmp_path / "_temporary/a.txt", "a")
    with pytest.raises(ValueError, match=r"has no data.*_temporary"):
        run(tmp_path)
    for pattern in ["_temporary", "_temporary/*.txt"]:
        with pytest.warns(UserWarning, match="is read because it was named"):
            assert texts(run(tmp_path / pattern)) == ["a"]


@pytest.mark.parametrize("pattern", ["", "**/*.*"])
def test_the_output_of_another_job_is_no_data(run, tmp_path, pattern):
    write(tmp_path / "a.txt", "hello")
    tokmill.shard(tmp_path, out=tmp_path / "tokens", encoding="gpt2", format="parquet")
    write_parquet(tmp_path / "z/shard-000000.parquet", ["world"])
    with pytest.warns(UserWarning, match="the output of another shard job"):
        assert texts(run(tmp_path / pattern)) == ["hello", "world"]


def test_an_empty_corpus_has_no_shards(run, tmp_path):
    assert run([write(tmp_path / "a.jsonl", ""), write_parquet(tmp_path / "b.parquet", [], pa.string())]) == []
    assert run.manifest["shards"] == [] and [input["documents"] for input in run.manifest["inputs"]] == [0, 0]


@pytest.mark.posix
def test_a_pipe_is_refused(run, tmp_path):
    os.mkfifo(tmp_path / "pipe.jsonl")
    with pytest.raises(ValueError, match="is a pipe"):
        run(tmp_path / "pipe.jsonl")


def test_what_is_no_input_is_refused(run, tmp_path):
    write(tmp_path / "tables/a.csv", "a,b")
    for inputs, error, message in [
        (tmp_path / "none*.jsonl", FileNotFoundError, "none"),
        (tmp_path / "tables/a.csv", ValueError, "a.csv does not end in .*--input-format"),
        (tmp_path / "tables", ValueError, "has no file that ends in"),
        ([], ValueError, "no input"),
    ]:
        with pytest.raises(error, match=message):
            run(inputs)


BAD_ROWS = {
    b'{"text": null}': '"text" is null',
    b'{"text": ["a"]}': '"text" is not a string',
    b'{"id": 1, "body": "a"}': 'no field "text" among ["id", "body"]',
    b'{"text": "cut sho': "it is cut short",
    b"{": "the object has line breaks",
    b'{"text": "a",}': 'expected a key in double quotes, and found "}" at byte 14',
    b'{"text": "a"},': 'followed by ","',
    b'{"text": "a"}\r{"text": "b"}': "CR alone",
    b'[{"text": "a"}]': "a JSON array",
    b"\x1b[31m": 'expected a JSON object, and found "\\u{1b}[31m"',
    b'{"text": "caf\xe9"}': "not UTF-8",
    b'{"text": "C:\\dir"}': "one of JSON's escapes",
}


@pytest.mark.parametrize(("row", "reason"), BAD_ROWS.items())
def test_a_bad_row_stops_the_run_and_is_named(run, tmp_path, row, reason):
    corpus = write(tmp_path / "a.jsonl", b'{"text": "a"}\n\n' + row + b"\n[]\n")
    with pytest.raises(ValueError, match=r"a\.jsonl, line 3: .*--skip-bad") as caught:
        run(corpus)
    assert reason in str(caught.value)


def test_skipped_rows_are_counted_and_listed(run, tmp_path):
    count, long = len(documents()), families.prose()
    write(tmp_path / "a.jsonl", jsonl(documents()) + b"\n".join(BAD_ROWS))
    write_parquet(tmp_path / "b.parquet", [b"a", None, b"\xff", b"b"], row_group_size=2)
    write(tmp_path / "c.txt", long.encode() + b"\xff")
    assert run(tmp_path, skip_bad=True) == [*nonempty(), [64], [65]]
    skipped = run.manifest["skipped"]
    assert [(Path(row["path"]).name, row.get("line"), row.get("row")) for row in skipped["rows"]] == [
        *(("a.jsonl", count + 1 + nth, None) for nth in range(len(BAD_ROWS))),
        ("b.parquet", None, 2),
        ("b.parquet", None, 3),
        ("c.txt", long.count("\n") + 1, None),
    ]
    assert skipped["count"] == len(skipped["rows"])
    with pytest.raises(ValueError, match=f"c.txt, line {skipped['rows'][-1]['line']}: the text is not UTF-8"):
        run(tmp_path / "c.txt")


def test_the_list_of_skipped_rows_is_bounded_and_the_count_is_not(run, tmp_path, monkeypatch):
    monkeypatch.setattr(cutter, "MAX_LISTED", 3)
    run([write(tmp_path / name, b"x\n" * 5 + jsonl("a")) for name in ("a.jsonl", "b.jsonl")], skip_bad=True)
    assert run.manifest["skipped"]["count"] == 10 and len(run.manifest["skipped"]["rows"]) == 3


def test_skipping_every_row_is_an_error(run, tmp_path):
    with pytest.raises(ValueError, match=r'every row is bad.*no field "body"'):
        run(write(tmp_path / "a.jsonl", jsonl("ab")), field="body", skip_bad=True)


def test_text_that_the_tokenizer_cannot_encode_is_a_bad_row(run, tmp_path):
    enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks={b"a": 0, b"b": 1}, special_tokens={})
    assert run(write(tmp_path / "a.jsonl", jsonl(["a", "a" * 999 + "c", "b"])), encoding=enc, skip_bad=True) == [
        [0],
        [1],
    ]
    assert [row["line"] for row in run.manifest["skipped"]["rows"]] == [2]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.jsonl.zst", "a.parquet"])
def test_a_file_that_was_cut_short_is_never_skipped(run, tmp_path, name):
    path, compress = tmp_path / name, gzip.compress if name.endswith("gz") else zstandard.compress
    whole = write_parquet(path, documents()).read_bytes() if "parquet" in name else compress(jsonl(documents()))
    with pytest.raises(ValueError, match=f"{name} (is damaged or cut short|cannot be read as Parquet)"):
        run(write(path, whole[:-5]), skip_bad=True)


@pytest.mark.parametrize(("field", "message"), [("body", r"'body' among \['id', 'text'\]"), ("id", "holds int64")])
def test_a_parquet_column_must_be_there_and_hold_strings(run, tmp_path, field, message):
    with pytest.raises(ValueError, match=message):
        run(write_parquet(tmp_path / "a.parquet", ["a"]), field=field)
