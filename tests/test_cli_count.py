import codecs
import os
import subprocess
import sys

import pytest
import tiktoken

import families
import tokmill
from command_line import COMMAND, name_of, refusal, run
from families import prose, tricky_texts

TEXT = "Grüße, 世界 😀\r\nsecond line <|endoftext|>\n"


def reference(text, name="r50k_base"):
    return len(tiktoken.get_encoding(name).encode_ordinary(text))


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def count(*arguments, **options):
    return run("count", "-t", "gpt2", *arguments, **options)


def counted(*arguments, **options):
    files = count("--json", *arguments, **options).json["files"]
    return {file["path"].replace(os.sep, "/"): file["tokens"] for file in files}


def test_standard_input_gives_a_bare_number_by_o200k():
    assert run("count", stdin=TEXT) == (0, b"%d\n" % reference(TEXT, "o200k_base"), "")
    assert run("count", "-t", "gpt-4", "--text", TEXT).out == f"{reference(TEXT, 'cl100k_base')}\n"
    assert count(stdin="").out == "0\n"


def test_several_files_get_a_total(tmp_path):
    make(tmp_path, {"a.txt": "one two", "b.txt": " word" * 10})
    assert count("a.txt", cwd=tmp_path).out == "2 a.txt\n"
    assert count("a.txt", "-", "b.txt", stdin="x", cwd=tmp_path).out == " 2 a.txt\n 1 -\n10 b.txt\n13 total\n"


def test_special_tokens_are_text_unless_allowed():
    assert count("--allow-special", "--text", "a<|endoftext|>").out == "2\n"
    assert run("count", "-t", name_of("wordpiece"), "--add-special-tokens", "--text", "a").out == "3\n"


def test_max_exits_with_1_only_when_over():
    assert count("--max", 2, stdin="one two").err == ""
    over = count("--max", 1, stdin="one two", status=1)
    assert over.out == "2\n" and "1 over the limit of 1" in over.err


PROJECT = {
    ".gitignore": "*.log\n!kept.log\nbuild/\n",
    ".hidden": "x",
    "a.txt": "x",
    "debug.log": "x",
    "kept.log": "x",
    "build/out.txt": "x",
    "src/.gitignore": "\ufeffmade.py\r\n",
    "src/made.py": "x",
    "src/wide.txt": "x".encode("utf-16"),
    "src/logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "src/zeros": bytes(10),
}


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_folder_honours_gitignore_and_skips_binary_files(tmp_path, is_repository):
    # Rules above the project are not its own.
    make(tmp_path, {".gitignore": "*"})
    make(tmp_path / "project", PROJECT | ({".git/HEAD": "x"} if is_repository else {}))
    result = count("--json", ".", cwd=tmp_path / "project")
    assert result.json == {
        "tokenizer": "gpt2",
        "files": [{"path": path, "tokens": 1} for path in ("a.txt", "kept.log", os.path.join("src", "wide.txt"))],
        "total": 3,
        "skipped_binary": 2,
        "failed": 0,
    }
    assert result.err == "tokmill: skipped 2 binary files\n"
    assert set(counted("--all", ".", cwd=tmp_path / "project")) == set(PROJECT) - {"src/logo.png", "src/zeros"}


@pytest.mark.posix
def test_a_link_in_a_folder_is_not_followed(tmp_path):
    make(tmp_path, {"outside.txt": "x", "project/a.txt": "x"})
    (tmp_path / "project/loop").symlink_to(tmp_path)
    assert counted(".", cwd=tmp_path / "project") == {"a.txt": 1}


def test_a_repositorys_rules_reach_its_subfolders_but_not_a_named_file(tmp_path):
    make(tmp_path, {".git/HEAD": "", ".gitignore": "*.log", "src/a.log": "x", "src/b.txt": "x", "c.log": "x\0"})
    assert counted("src", "c.log", cwd=tmp_path) == {"src/b.txt": 1, "c.log": 2}


def test_a_bom_changes_no_count(tmp_path):
    text = TEXT * 9000
    boms = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE}
    make(tmp_path, {"plain": text} | {charset: bom + text.encode(charset) for charset, bom in boms.items()})
    assert counted(".", cwd=tmp_path) == dict.fromkeys(["plain", *boms], reference(text))


@pytest.mark.parametrize(("charset", "text"), [("latin1", "Grüße"), ("shift_jis", "日本語"), ("utf-16le", "Grüße")])
def test_another_charset_is_refused_until_it_is_named(tmp_path, charset, text):
    make(tmp_path, {"old.txt": text.encode(charset)})
    message = refusal("count", "-t", "gpt2", "old.txt", cwd=tmp_path)
    assert "old.txt" in message and "not UTF-8" in message and "--charset" in message
    assert counted("--charset", charset, ".", cwd=tmp_path) == {"old.txt": reference(text)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(b"word " * 200_000 + b"\xff" + b"word " * 200_000, "offset 1000000 are not UTF-8", id="late"),
        pytest.param("ab語".encode()[:-1], "offset 2 are not UTF-8", id="cut short"),
        pytest.param(b"\xff\xfea\0\0\xd8b\0", "offset 4 are not UTF-16LE", id="lone surrogate"),
    ],
)
def test_damaged_text_is_never_counted(data, message):
    assert f"standard input: the bytes at {message}" in refusal("count", "-t", "gpt2", stdin=data)


@pytest.mark.parametrize(("charset", "skipped"), [("iso-8859-16", 1), ("ucs-2", 0)])
def test_a_nul_marks_a_binary_file_in_every_charset_but_utf16(tmp_path, charset, skipped):
    make(tmp_path, {"a": b"a\0"})
    assert count("--json", "--charset", charset, ".", cwd=tmp_path).json["skipped_binary"] == skipped


def test_utf32_is_not_taken_for_utf16():
    assert "this is UTF-32" in refusal("count", "-t", "gpt2", stdin=codecs.BOM_UTF32_LE + "ab".encode("utf-32-le"))


def test_one_bad_file_does_not_hide_the_others_or_pass_for_success(tmp_path):
    make(tmp_path, {"bad.txt": b"caf\xe9 au lait", "good.txt": "one two"})
    result = count(".", "gone.txt", "--max", 100, cwd=tmp_path, status=2)
    assert result.out == "2 good.txt\n"
    assert "bad.txt: the bytes" in result.err and "gone.txt: No such file" in result.err


@pytest.mark.posix
def test_a_files_name_cannot_control_the_terminal(tmp_path):
    make(tmp_path, {"a\x1b[2J\n": "x", "b\x1b[2J": b"\xff"})
    result = count(".", cwd=tmp_path, status=2)
    assert result.out == "1 a⟨U+001B⟩[2J⟨U+000A⟩\n" and "b⟨U+001B⟩[2J: " in result.err


@pytest.mark.parametrize("family", families.FILES)
def test_a_streamed_file_gets_the_ids_of_one_call(family, tmp_path):
    # The middle is longer than a block, and has no place to cut.
    text = prose() + ". -" * 100_000 + "".join(tricky_texts(8000, seed=7))
    make(tmp_path, {"text": text})
    ids = families.load(family).encode_ordinary(text, add_special_tokens=True)
    arguments = "-t", name_of(family), "--add-special-tokens", "text"
    assert run("count", *arguments, cwd=tmp_path, TOKMILL_NUM_THREADS="3").out == f"{len(ids)} text\n"
    assert list(map(int, run("encode", *arguments, cwd=tmp_path).data.split())) == ids


@pytest.mark.parametrize("size", [(256 << 10) - 1, 256 << 10, (256 << 10) + 1, 1280 << 10])
def test_a_file_may_end_at_the_end_of_a_block(size):
    text = ("word " * (size // 5 + 1))[: size - 3] + "語"
    assert count(stdin=text).out == f"{tokmill.get_encoding('gpt2').count(text)}\n"


def peak_memory(path):
    """Measured by a small go-between, because a child's peak starts at its parent's size."""
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", code, *COMMAND, "count", "-t", "gpt2", path]
    return int(subprocess.check_output(command, env=os.environ | {"TOKMILL_NUM_THREADS": "2"}).split()[-1])


@pytest.mark.posix
def test_memory_does_not_grow_with_the_file(tmp_path):
    make(tmp_path, {"small": prose() * 10, "large": prose() * 100})
    assert peak_memory(tmp_path / "large") < 1.3 * peak_memory(tmp_path / "small")
