"""The one reader of files: `count`, `train` and `shard` find the same documents, however they were saved."""

import argparse
import gzip
import io
import json
import sys
from importlib import import_module

import pytest
import tiktoken
import zstandard

import families
import tokmill
from corpora import flat, jsonl, read_megatron, write, write_parquet
from families import prose

TEXTS = [prose()[at : at + 2000] + " é語" for at in range(0, 300_000, 2000)]
ROWS = jsonl(TEXTS, ensure_ascii=False)


def reference(text):
    return tiktoken.get_encoding("r50k_base").encode_ordinary(text)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs a command in this process. It gives the status, the output and the messages."""

    def command(name, *arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        module = import_module(f"tokmill._cli.{name}")
        parser = argparse.ArgumentParser()
        module.add_arguments(parser)
        status = module.run(parser.parse_args(list(map(str, arguments))))
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def count(command):
    def count(*arguments, **options):
        status, out, err = command("count", "-t", "gpt2", "--json", *arguments, **options)
        if status:
            raise ValueError(err)
        return json.loads(out)["total"]

    return count


@pytest.fixture
def shard(tmp_path_factory):
    def shard(inputs, **options):
        out = tmp_path_factory.mktemp("out")
        tokmill.shard(inputs, out=out, encoding="gpt2", eot=None, **options)
        return flat(read_megatron(out))

    return shard


def learnt(*texts, **options):
    return tokmill.train(*texts, vocab_size=400, **options).token_byte_values()


SAVED = {
    "a.jsonl": lambda path: write(path, ROWS.decode().replace("}\n", "}\r\n").encode("utf-16")),
    "a.json.gz": lambda path: write(path, gzip.compress(ROWS, 1)),
    "padded.JSONL.GZ": lambda path: write(
        path, gzip.compress(ROWS[:999], 1) + bytes(3) + gzip.compress(ROWS[999:], 1) + bytes(100_000)
    ),
    "a.ndjson.zst": lambda path: write(path, zstandard.compress(ROWS.decode().encode("utf-8-sig"))),
    "a.parquet": lambda path: write_parquet(path, TEXTS, row_group_size=40),
}


@pytest.mark.parametrize("name", SAVED)
def test_count_train_and_shard_read_the_same_rows(name, tmp_path, count, shard):
    path = SAVED[name](tmp_path / name)
    expected = list(map(reference, TEXTS))
    assert shard(path) == expected
    assert count("--field", "text", path) == count("--field", "text", tmp_path) == sum(map(len, expected))
    assert learnt(files=path) == learnt(files=tmp_path) == learnt(files=tmp_path / "*.*") == learnt(TEXTS)


def test_a_compressed_text_is_the_text(tmp_path, count):
    packed = gzip.compress(prose().encode(), 1)
    path = write(tmp_path / "a.txt.gz", packed)
    assert count(path) == count(stdin=packed) == len(reference(prose()))
    assert learnt(files=path) == learnt([prose()])


def test_without_a_field_count_takes_jsonl_for_text_and_a_folders_archives_for_binary(tmp_path, count):
    path = write(tmp_path / "a.jsonl", ROWS)
    write(tmp_path / "b.jsonl.gz", gzip.compress(ROWS, 1))
    assert count(path) == count(tmp_path) == len(reference(ROWS.decode()))


def test_a_field_may_have_any_name_and_each_row_is_framed(tmp_path, command):
    path = write(tmp_path / "rows.data", '{"body": "a"}\n\n{"body": "b c"}')
    bert = families.FILES["wordpiece"]
    _, out, _ = command("count", "-t", families.DATA / bert, "--field", "body", "--add-special-tokens", path)
    assert out.split()[0] == str(3 + 2 * 2)
    write(path, "".join(json.dumps({"body": text}) + "\n" for text in TEXTS))
    assert learnt(files=path, field="body") == learnt(TEXTS)


def test_compare_counts_the_words_and_bytes_of_sections_as_those_of_the_whole(tmp_path, command):
    text = "one.two three " * 100_000
    for name in families.FILES["byte-level-json"], families.FILES["unigram-model"]:
        _, out, _ = command("compare", "--json", "-t", families.DATA / name, write(tmp_path / "a.txt", text))
        [row] = json.loads(out)
        assert (row["bytes"], row["words"]) == (len(text), 200_000)


def test_a_bad_row_is_numbered_across_chunks(tmp_path, count):
    lines = write(tmp_path / "a.jsonl", ROWS * 3 + b'\n{"text": 1}\n')
    rows = write_parquet(tmp_path / "a.parquet", [*TEXTS, None], row_group_size=40)
    for path, place in (lines, f"line {3 * len(TEXTS) + 2}"), (rows, f"row {len(TEXTS) + 1}"):
        with pytest.raises(ValueError, match=f'{path.name}, {place}: "text" is'):
            count("--field", "text", path)
        with pytest.raises(ValueError, match=f'{path.name}, {place}: "text" is'):
            learnt(files=path)


@pytest.mark.parametrize(
    "content", [b"", b"\x1f", b"\x1f\x8b", bytes(512), gzip.compress(b"", mtime=0) + bytes(9) + b"rest"]
)
@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.txt.ZST"])
def test_an_archive_that_is_not_whole_is_named(name, content, tmp_path, count, shard):
    path = write(tmp_path / name, content)
    for read in count, lambda path: learnt(files=path), lambda path: shard(path, skip_bad=True):
        with pytest.raises(ValueError, match=f"{name} is damaged or cut short"):
            read(path)


OBJECTS = [{"text": "a", "score": float("nan")}, {"text": "b"}, {"text": "c"}]
LINES = list(map(json.dumps, OBJECTS))


@pytest.mark.parametrize(
    "content",
    [
        "[\n" + ",\n".join(LINES) + "\n]\n",
        "\ufeff\r\n[" + ",\r\n\r\n".join(LINES) + "]",
        "[\n" + LINES[0],
        '{"rows": [\n' + ",\n".join(LINES) + "\n]}",
        ",\n".join(LINES),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    ],
)
def test_json_that_is_not_jsonl_is_never_thinned(content, tmp_path, shard):
    write(tmp_path / "a.jsonl", LINES[0])
    write(tmp_path / "b.json", content)
    with pytest.raises(ValueError, match=r"b\.json is a JSON array or has objects with line breaks"):
        shard(tmp_path, skip_bad=True)


@pytest.mark.parametrize("first", ["[1, 2]", "[INFO] began", "{", '{"text":', '{"text": "x"},', '{"text": "x\ny\nz"}'])
def test_a_bad_first_row_can_still_be_skipped(first, tmp_path, shard):
    assert shard(write(tmp_path / "a.jsonl", "\n".join([first, *LINES])), skip_bad=True) == [[64], [65], [66]]


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("latin-1", "Grüße \x80\x85"),
        ("utf-8-sig", "Grüße"),
        ("utf-16-le", "Grüße 😀"),
        ("UTF_16_BE", "Grüße 😀"),
        ("utf-32", "Grüße 😀"),
        ("utf-32-be", "Grüße 😀"),
        ("cp437", "Grüße ╔═╗"),
        ("cp932", "日本語①"),
        ("cp949", "똠방각하"),
        ("iso2022_jp", "日本語"),
    ],
)
def test_a_charset_may_have_pythons_name_and_meaning(charset, text, tmp_path, command):
    # Long enough for characters to straddle blocks.
    text = f"{text} a" * 12_000
    path = write(tmp_path / "a.txt", text.encode(charset))
    _, out, _ = command("encode", "-t", "gpt2", "--charset", charset, path)
    assert tiktoken.get_encoding("r50k_base").decode(list(map(int, out.split()))).removeprefix("\ufeff") == text
    _, out, _ = command("count", "-t", "gpt2", "--charset", charset, tmp_path)
    assert int(out.split()[0]) == len(reference(text))


def test_a_name_that_browsers_know_has_their_meaning(count):
    assert count("--charset", "latin1", stdin="“€”".encode("cp1252")) == len(reference("“€”"))


def test_pythons_decoder_gives_the_offset_of_bad_bytes_and_yields_to_a_bom(count):
    with pytest.raises(ValueError, match="standard input: the bytes at offset 65535 are not cp932"):
        count("--charset", "cp932", stdin=b"a" * 65535 + b"\x81 ")
    assert count("--charset", "cp932", stdin="é語".encode("utf-16")) == len(reference("é語"))


@pytest.mark.parametrize("name", ["base64", "undefined", ""])
def test_a_codec_that_is_not_for_text_is_no_charset(name, count):
    with pytest.raises(ValueError, match="is not a charset"):
        count("--charset", name)


def test_count_reads_once_what_a_folder_reaches_again(tmp_path, count):
    path = write(tmp_path / "in/a.txt", "a")
    (tmp_path / "in/hard.txt").hardlink_to(path)
    with pytest.warns(UserWarning, match=r"a\.txt and 1 more are reached a second time"):
        assert count(tmp_path / "in", path, tmp_path / "in/../in/a.txt") == 2
    with pytest.warns(UserWarning, match="named a second time"):
        assert count(path, path) == 2


@pytest.mark.posix
def test_count_reads_once_what_a_link_reaches_again(tmp_path, count):
    (tmp_path / "link.txt").symlink_to(write(tmp_path / "in/a.txt", "a"))
    with pytest.warns(UserWarning, match=r"link\.txt is reached a second time"):
        assert count(tmp_path / "in", tmp_path / "link.txt") == 1


def test_the_train_command_reads_a_folders_archives_and_not_sparks_unfinished_output(tmp_path, command):
    write(tmp_path / "in/part-0.jsonl.gz", gzip.compress(ROWS, 1))
    write(tmp_path / "in/_temporary/part-1.jsonl", '{"text": "cut sho')
    _, _, err = command("train", tmp_path / "in", "--vocab-size", 400, "-o", tmp_path / "out.json")
    assert "left out _temporary" in err
    assert tokmill.from_file(tmp_path / "out.json").token_byte_values() == learnt(TEXTS)
