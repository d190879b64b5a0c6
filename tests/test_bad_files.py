"""What is wrong with a file, in each format, is an error that names the file and the cause."""

import base64
import json
import subprocess
import sys

import pytest

import tokmill
from fixtures import DATA
from tokmill.load import data_gym_to_mergeable_bpe_ranks, load_tiktoken_bpe

HUGE = 4_000_000_000
IMPOSTORS = {
    "the file is empty": b"",
    "HTML": b"\n<!DOCTYPE html>\n<html><body>403 Forbidden</body></html>\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
}
MERGES, VOCAB = DATA / "gpt2/merges.txt", DATA / "gpt2/vocab.json"
# Each way in that takes one file for a given format, with no look at its content first.
READERS = {
    "ranks": load_tiktoken_bpe,
    "merges": tokmill.from_merges,
    "vocab.json": lambda path: tokmill.from_merges(MERGES, path),
    "vocab.bpe": lambda path: data_gym_to_mergeable_bpe_ranks(path, VOCAB),
}
FORMATS = {
    "ranks": DATA / "openai/r50k_base.tiktoken",
    "merges": MERGES,
    "vocab.json": VOCAB,
    "tokenizer.json": DATA / "bert/tokenizer.json",
    "vocab.txt": DATA / "bert/vocab.txt",
    "sentencepiece": DATA / "t5/spiece.model",
}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def tokenizer_json(model=(), **parts):
    return {"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"], **dict(model)}, **parts}


def tekken(ranks=range(256), special=((0, "<s>"),), **config):
    return {
        "config": {"pattern": ".", "default_vocab_size": 258, "default_num_special_tokens": 2, **config},
        "vocab": [{"rank": rank, "token_bytes": base64.b64encode(bytes([rank])).decode()} for rank in ranks],
        "special_tokens": [{"rank": rank, "token_str": name} for rank, name in special],
    }


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def sentencepiece(*pieces, trainer=b"", charsmap=b""):
    """Each piece is its text and its type, where 1 is normal and 2 is unknown."""
    listed = b"".join(field(1, field(1, text) + bytes([3 << 3, kind])) for text, kind in [(b"<unk>", 2), *pieces])
    return listed + field(2, trainer) + field(3, field(2, charsmap))


@pytest.mark.parametrize("cause", IMPOSTORS)
@pytest.mark.parametrize(
    "name", ["tokenizer.json", "tekken.json", "spiece.model", "merges.txt", "vocab.txt", "x.tiktoken"]
)
def test_an_impostor_in_a_models_folder(name, cause, tmp_path):
    write(tmp_path / name, IMPOSTORS[cause])
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        tokmill.from_file(tmp_path)


@pytest.mark.parametrize("cause", IMPOSTORS)
@pytest.mark.parametrize("reader", READERS)
def test_an_impostor_given_to_one_formats_reader(reader, cause, tmp_path):
    with pytest.raises(ValueError, match=f"saved: .*{cause}"):
        READERS[reader](write(tmp_path / "saved", IMPOSTORS[cause]))


@pytest.mark.parametrize("reader", ["ranks", "merges", "vocab.json"])
def test_a_file_of_another_format_given_to_one_formats_reader(reader, tmp_path):
    for path in (path for kind, path in FORMATS.items() if kind != reader):
        with pytest.raises(ValueError, match=rf"{path.name}.*(expected|is not UTF-8|is not a byte)"):
            READERS[reader](path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("tokenizer_config.json", b'{"a', "not a JSON object"), ("chat_template.jinja", b"\xe9", "not UTF-8")],
)
def test_a_damaged_file_beside_the_tokenizer(name, content, cause, tmp_path):
    write(tmp_path / "tokenizer.json", tokenizer_json())
    write(tmp_path / name, content)
    with pytest.raises(ValueError, match=f"{name} is {cause}"):
        tokmill.from_file(tmp_path)


@pytest.mark.parametrize("file", [tokenizer_json(), tekken(range(2), default_vocab_size=4)])
def test_json_cut_anywhere(file, tmp_path):
    whole = json.dumps(file).encode()
    for size in range(2, len(whole)):
        with pytest.raises(ValueError, match="saved: the file is cut short"):
            tokmill.from_file(write(tmp_path / "saved", whole[:size]))


def test_a_vocab_json_cut_short(tmp_path):
    with pytest.raises(ValueError, match="saved: the file is cut short"):
        tokmill.from_merges(MERGES, write(tmp_path / "saved", VOCAB.read_bytes()[:1000]))


BYTE_FALLBACK = varint(35 << 3) + b"\1"
NAMES_NO_ID = {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}], "pair": []}
CONTRADICTIONS = {
    "vocab entry 1 is out of order": tekken([0, 2, 1, *range(3, 256)]),
    "claims 300 tokens, 2 of them special, but lists 256": tekken(default_vocab_size=300),
    "special token 2 is past the 2": tekken(special=[(2, "<s>")]),
    '"</s>" or its rank 0 is there twice': tekken(special=[(0, "<s>"), (0, "</s>")]),
    '"<s>" or its rank 1 is there twice': tekken(special=[(0, "<s>"), (1, "<s>")]),
    'unknown token "c" is not in the vocabulary': tokenizer_json({"type": "WordPiece", "unk_token": "c"}),
    "unk_id is 1, but there are only 1": tokenizer_json({"type": "Unigram", "vocab": [["a", 0]], "unk_id": 1}),
    'names "<s>", and gives it no ID': tokenizer_json(post_processor=NAMES_NO_ID),
    'pieces 1 and 2 are both "a"': sentencepiece((b"a", 1), (b"a", 1)),
    "one unknown piece, and has 2": sentencepiece((b"a", 2)),
    "byte_fallback is true, but the model has 0": sentencepiece((b"a", 1), trainer=BYTE_FALLBACK),
}
OVER_A_LIMIT = {
    "claims 4000000000 tokens": tekken(default_vocab_size=HUGE),
    "claims 4000000000 special tokens": tekken(default_vocab_size=HUGE + 256, default_num_special_tokens=HUGE),
    "expected u32": tokenizer_json({"vocab": {"a": 2**32}}),
    "unk_id is 4000000000": tokenizer_json({"type": "Unigram", "vocab": [["a", 0]], "unk_id": HUGE}),
    "100000 pre-tokenizers": tokenizer_json(
        pre_tokenizer={"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}] * 100_000}
    ),
    "cut short": sentencepiece((b"a", 1)) + b"\n" + varint(HUGE),
    "character map is damaged": sentencepiece((b"a", 1), charsmap=HUGE.to_bytes(4, "little") + b"\0" * 8),
    "over the limit of 7999 bytes": sentencepiece((b"a" * 8000, 1)),
}


@pytest.mark.parametrize("cause", CONTRADICTIONS)
def test_a_file_that_contradicts_itself(cause, tmp_path):
    with pytest.raises(ValueError, match=f"saved: .*{cause}"):
        tokmill.from_file(write(tmp_path / "saved", CONTRADICTIONS[cause]))


IN_LITTLE_MEMORY = """
import resource, sys, tokmill
resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
for path in sys.argv[1:]:
    try:
        enc = tokmill.from_file(path, **{"pattern": ".+"} if path.endswith(".tiktoken") else {})
        print(ids := enc.encode("ab", add_special_tokens=True), enc.decode(ids, skip_unknown=True))
    except ValueError as error:
        print(error)
"""


def load_in_little_memory(paths):
    """Only Linux enforces a limit on address space."""
    return subprocess.check_output([sys.executable, "-c", IN_LITTLE_MEMORY, *paths], text=True).splitlines()


@pytest.mark.posix("linux")
def test_a_huge_size_is_refused_before_it_is_allocated(tmp_path):
    paths = {cause: write(tmp_path / str(nth), file) for nth, (cause, file) in enumerate(OVER_A_LIMIT.items())}
    with open(paths.setdefault("over 1 GiB", tmp_path / "sparse"), "wb") as file:
        file.truncate(2**30 + 1)
    for (cause, path), line in zip(paths.items(), load_in_little_memory(paths.values()), strict=True):
        assert line.startswith(str(path)) and cause in line


@pytest.mark.posix("linux")
def test_a_huge_id_or_setting_that_is_legal_sizes_no_table(tmp_path):
    vocab, mask = {"a": 0, "b": 1, "ab": HUGE}, {"id": HUGE, "content": "ab"}
    wordpiece = {"type": "WordPiece", "vocab": vocab, "unk_token": "a", "max_input_chars_per_word": HUGE}
    framing = {"type": "BertProcessing", "cls": ["<s>", HUGE], "sep": ["</s>", HUGE]}
    strip = {"type": "Strip", "content": "a", "start": HUGE, "stop": HUGE}
    write(tmp_path / "vocab.json", vocab)
    files = {
        "x.tiktoken": (b"YQ== 0\nYg== 1\nYWI= 4000000000\n", f"[{HUGE}] ab"),
        "merges.txt": (b"#version: 0.2\na b\n", f"[{HUGE}] ab"),
        "bpe": (tokenizer_json({"vocab": vocab}), f"[{HUGE}] ab"),
        "wordpiece": (tokenizer_json(wordpiece), f"[{HUGE}] ab"),
        "added": (tokenizer_json(added_tokens=[mask]), "[2] ab"),
        "framing": (tokenizer_json(post_processor=framing), f"[{HUGE}, 2, {HUGE}] ab"),
        "stages": (tokenizer_json(pre_tokenizer={"type": "FixedLength", "length": HUGE}, decoder=strip), "[2] b"),
    }
    lines = load_in_little_memory(write(tmp_path / name, content) for name, (content, _) in files.items())
    assert lines == [expected for _, expected in files.values()]


def with_pattern(pattern, way, folder):
    if way == "pat_str":
        return tokmill.Encoding("toy", pat_str=pattern, mergeable_ranks={b"a": 0}, special_tokens={})
    regex = {"Regex": pattern}
    replace = {"type": "Replace", "pattern": regex, "content": ""}
    file = {
        "tekken": tekken(pattern=pattern),
        "split": tokenizer_json(pre_tokenizer={"type": "Split", "pattern": regex}),
        "replace": tokenizer_json(normalizer=replace),
    }
    return tokmill.from_file(write(folder / "saved", file[way]))


@pytest.mark.parametrize("way", ["pat_str", "tekken", "split", "replace"])
@pytest.mark.parametrize(
    ("pattern", "cause"),
    [(r"(?:a(?=a)|a)*(?=b)", "backtrack"), (r"(?:(?>a?){10000}){10000}", "repeats a part over 1000000 times")],
)
def test_a_pattern_that_would_never_end_is_an_error(pattern, cause, way, tmp_path):
    with pytest.raises(ValueError, match=f"the pattern .*{cause}"):
        with_pattern(pattern, way, tmp_path).encode("a" * 100)


def test_a_pattern_whose_matches_overlap_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="overlap"):
        with_pattern(r"(?<=\Ka)a", "pat_str", tmp_path).encode("aaa")
