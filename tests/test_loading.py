"""Files as people save them, damaged files, folders and names."""

import base64
import json
import pickle
import shutil

import pytest
import tiktoken

import tokmill
from families import load, prose, tricky_texts
from fixtures import DATA

TEXT = "Héllo, tokenization's 2024!\n"
FILES = {
    "openai/r50k_base.tiktoken": {},
    "gpt2/merges.txt": {},
    "bert/vocab.txt": {"lowercase": True},
    "bert/tokenizer.json": {},
}
SAVED = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: data + b"\n \n\n",
    "no last newline": lambda data: data.rstrip(b"\n"),
    "no version line": lambda data: data.removeprefix(b"#version: 0.2\n"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
}


def write(folder, data, name="saved"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def edited(folder, name, edit):
    file = json.loads((DATA / name / "tokenizer.json").read_bytes())
    edit(file)
    return write(folder, json.dumps(file))


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("way", SAVED)
@pytest.mark.filterwarnings("error")
def test_a_file_as_people_save_it_loads_like_a_clean_one(file, way, tmp_path):
    clean = tokmill.from_file(DATA / file)
    saved = tokmill.from_file(write(tmp_path, SAVED[way]((DATA / file).read_bytes())), **FILES[file])
    assert (saved.encode(TEXT), saved.n_vocab, saved.id_to_token(0)) == (
        clean.encode(TEXT),
        clean.n_vocab,
        clean.id_to_token(0),
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "saved: the file is empty"),
        ("\n\n", "saved: the file is empty"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "saved: .*Git LFS pointer"),
        ("<!DOCTYPE html>\n<html>", "saved: .*HTML"),
        ("Just some notes on the model.\n", "saved: this is not a tokenizer.json"),
        ('{"a": 0}', "saved: .*from_merges"),
        ('{"model": {"vocab": {"a"', "saved: .*cut short"),
        ("#version: 0.2\n", "saved: .*no merges"),
        ("t h\nth e r\nh e\n", 'saved, line 2: expected two symbols separated by a space, found "th e r"'),
        ("t h\nh e\nthe r\n", 'saved, line 3: "the" is not a byte and no merge makes it'),
        ("t h\nh e\nt h\n", "saved, line 3: line 1 already makes"),
        (b"t h\nh e\n\xe9 a\n", "saved, line 3: this is not UTF-8"),
        ("YQ== 0\nYg== 1\nYw=", "saved, line 3: expected a token in base64"),
        ("YQ== 0\nYg== 1\nYQ== 2\n", 'saved, line 3: the token "a" is already on line 1'),
        ("YQ== 0\nYg== 1\nYw== 1\n", "saved, line 3: the ID 1 is given to both"),
        ("YQ== 0\nYg== 1\nYw== 5000000000\n", r"saved, line 3: .*under 2\^32"),
        ("[UNK]\nhello\n", "saved: .*pass lowercase="),
        ("hello\nworld\n", r"saved: .*lacks the unknown token \[UNK\]"),
    ],
)
def test_a_bad_file_is_an_error_that_names_it_and_the_cause(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tokmill.from_file(write(tmp_path, content))


def test_a_sentencepiece_model_cut_anywhere_is_an_error(tmp_path):
    whole = (DATA / "t5/spiece.model").read_bytes()
    # Among them are cuts at the end of a piece, which leave a well-formed protocol buffer.
    for size in [*range(1000, 1040), len(whole) // 2, len(whole) - 1]:
        with pytest.raises(ValueError, match="cut short"):
            tokmill.from_file(write(tmp_path, whole[:size]))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("[UNK]\na\n\nb\n", {"lowercase": False}, "saved, line 3: it is blank"),
        ("[UNK]\na\nb\na\n", {"lowercase": False}, 'saved, line 4: "a" is already on line 2'),
        ("YQ== 0\nYg== 1\n", {"pattern": "."}, "saved: a byte with no token cannot be encoded"),
    ],
)
def test_a_doubtful_file_loads_with_a_warning(content, options, message, tmp_path):
    with pytest.warns(UserWarning, match=message):
        tokmill.from_file(write(tmp_path, content), **options)


def test_merges_that_end_before_their_vocabulary_warn(tmp_path):
    merges = write(tmp_path, b"".join((DATA / "gpt2/merges.txt").read_bytes().splitlines(keepends=True)[:1000]))
    with pytest.warns(UserWarning, match="line 1000: .*cut short"):
        tokmill.from_merges(merges, DATA / "gpt2/vocab.json")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file.update(version="3.0"), '"3.0"'),
        (
            lambda file: file.update(pre_tokenizer={"type": "UnicodeScripts"}),
            'pre_tokenizer: we do not run "UnicodeScripts"',
        ),
        (lambda file: file.update(decoder={"type": "CTC"}), 'decoder: we do not run "CTC"'),
        (
            lambda file: file.update(normalizer={"type": "Replace", "pattern": {"Regex": r"\R"}, "content": ""}),
            r"uses \\R",
        ),
        (lambda file: file["model"].update(type="Char"), '"Char"'),
        (lambda file: file["model"].update(type="WordLevel"), 'the unknown token "<unk>" is not in'),
        (lambda file: file["model"].update(dropout=0.1), "dropout"),
        (lambda file: file["model"]["merges"].append("Ġthe Ġthe"), 'merge 50001: "ĠtheĠthe" is not in the vocabulary'),
        (lambda file: file["model"]["vocab"].update(twin=5), "the ID 5 is given to both"),
    ],
)
def test_a_part_that_is_wrong_or_that_we_do_not_run_is_refused_by_name(edit, message, tmp_path):
    with pytest.raises(ValueError, match=f"saved: .*{message}"):
        tokmill.from_file(edited(tmp_path, "gpt2", edit))


def test_a_repeated_merge_warns(tmp_path):
    with pytest.warns(UserWarning, match="merge 50001: .* twice"):
        tokmill.from_file(edited(tmp_path, "gpt2", lambda file: file["model"]["merges"].append("h e")))


def test_a_huge_id_sizes_no_table(tmp_path):
    enc = tokmill.from_file(edited(tmp_path, "gpt2", lambda file: file["model"]["vocab"].update(hello=4_000_000_000)))
    assert enc.encode("hello world") == [4_000_000_000, 995]
    assert enc.decode([4_000_000_000, 995]) == "hello world"


def test_an_unknown_rank_file_needs_a_pattern(tmp_path):
    path = write(
        tmp_path, b"".join((DATA / "openai/cl100k_base.tiktoken").read_bytes().splitlines(keepends=True)[:300])
    )
    with pytest.raises(ValueError, match="pass pattern="):
        tokmill.from_file(path)
    assert tokmill.from_file(path, pattern="..?", special_tokens={"<s>": 300}).encode(
        "in<s>", allowed_special="all"
    ) == [258, 300]


def test_a_pattern_is_a_regex_or_a_name_and_no_other_word(tmp_path):
    lines = (DATA / "openai/cl100k_base.tiktoken").read_bytes().splitlines(keepends=True)
    path = write(tmp_path, b"".join(lines[:300]))
    for name in ("cl100k_base", "gpt2"):
        assert tokmill.from_file(path, pattern=name)._pat_str == tiktoken.get_encoding(name)._pat_str
    for word in ("cl100k", "CL100K_BASE", "cl100k_base ", "gpt-4.1", "openai/gpt-4o"):
        with pytest.raises(ValueError, match=f"pattern '{word}' .* cl100k_base, o200k_base"):
            tokmill.from_file(path, pattern=word)
        with pytest.raises(ValueError, match=f"pattern '{word}'"):
            tokmill.train(["a"], vocab_size=256, pattern=word)


def test_tekken_is_its_ranks_after_the_special_tokens():
    file, ours = json.loads((DATA / "tekken/tekken.json").read_bytes()), tokmill.from_file(DATA / "tekken")
    ranks = {base64.b64decode(token["token_bytes"]): token["rank"] for token in file["vocab"][: 2**17 - 1000]}
    theirs = tiktoken.Encoding("tekken", pat_str=file["config"]["pattern"], mergeable_ranks=ranks, special_tokens={})
    for text in tricky_texts(500):
        assert ours.encode(text) == [rank + 1000 for rank in theirs.encode(text)]
    assert (ours.encode("<s>[INST]", allowed_special="all"), ours.eos_id, ours.n_vocab) == ([1, 3], 2, 2**17)


def test_in_a_folder_tokenizer_json_wins_and_casing_comes_from_the_config(tmp_path):
    assert tokmill.from_file(DATA / "t5").n_vocab == 32_100
    shutil.copy(DATA / "bert/vocab.txt", tmp_path / "VOCAB.TXT")
    for lowercase, ids in ((True, [7592]), (False, [100])):
        write(tmp_path, "\ufeff" + json.dumps({"do_lower_case": lowercase}), "tokenizer_config.json")
        assert tokmill.from_file(tmp_path).encode("Hello") == ids
    with pytest.raises(ValueError, match="contradicts"):
        tokmill.from_file(tmp_path, lowercase=True)


def test_resolve_takes_every_kind_of_name():
    o200k = tokmill.get_encoding("o200k_base")
    assert all(tokmill.resolve(name) is o200k for name in ("o200k_base", "gpt-4o", "openai/gpt-4o", o200k))
    for name in (DATA / "t5", str(DATA / "t5/tokenizer.json"), "google-t5/t5-small"):
        assert tokmill.resolve(name).encode(TEXT) == load("unigram-json").encode(TEXT)
    with pytest.raises(ValueError, match="did you mean 'o200k_base'"):
        tokmill.resolve("o200k-base")
    with pytest.raises(FileNotFoundError):
        tokmill.resolve("models/tokenizer.json")


@pytest.mark.parametrize(
    ("path", "roles"),
    [
        ("roberta", [0, 2, 1, 3]),
        ("bert", [None, None, 0, 100]),
        ("t5", [None, 1, 0, 2]),
        ("smollm2", [1, 2, 2, 0]),
        ("llama3", [128000, 128001, 128004, None]),
    ],
)
def test_roles_come_from_the_config_or_from_well_known_names(path, roles):
    enc = tokmill.from_file(DATA / path)
    for same in (enc, pickle.loads(pickle.dumps(enc))):
        assert [same.bos_id, same.eos_id, same.pad_id, same.unk_id] == roles


def test_every_family_pickles(enc):
    assert pickle.loads(pickle.dumps(enc)).encode_ordinary(prose()) == enc.encode_ordinary(prose())
