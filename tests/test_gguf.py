"""GGUF models, held to the IDs that llama.cpp records. `benches/gguf_ids.py` compares them with llama.cpp itself."""

import os
import pickle
import struct
import warnings
from functools import cache

import pytest
from tokenizers import Tokenizer, pre_tokenizers

import tokmill
from command_line import run
from families import fast_path, tricky_texts
from fixtures import GGUF
from gguf_files import BYTES, CONTROL, UNKNOWN, UNUSED, USER_DEFINED, field, gguf, string
from tokmill import chat

pytestmark = pytest.mark.filterwarnings("ignore:.*a byte with no token")

RECORDED = """bert-bge command-r deepseek-coder deepseek-llm falcon gemma-4 gpt-2 llama-bpe llama-spm mpt phi-3 qwen2
    qwen35 refact starcoder"""
BETWEEN_TEXTS = "\n__ggml_vocab_test__\n"
ONE_OF_EACH_KIND = ["bert-bge", "gpt-2", "nomic-bert-moe", "phi-3", "starcoder"]
LETTERS = sorted(pre_tokenizers.ByteLevel.alphabet())
HELLO = [{"role": "user", "content": "Hi <|end|>"}]


@cache
def real(name):
    return tokmill.from_file(GGUF / f"{name}.gguf")


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "model.gguf").write_bytes(content)
        return tokmill.from_file(tmp_path / "model.gguf")

    return load


def byte_level(kinds=None, merges=("a b",), letters=LETTERS, more=(), **fields):
    products = dict.fromkeys(merge.replace(" ", "") for merge in merges)
    return gguf("gpt2", [*letters, *products, *more], kinds, merges=[*merges], **{"pre": "gpt-2"} | fields)


def spelled(enc, text, **options):
    return [enc.id_to_token(id) for id in enc.encode(text, disallowed_special=(), **options)]


@pytest.mark.parametrize("name", RECORDED.split())
def test_the_ids_are_those_that_llama_cpp_records(name):
    texts = (GGUF / f"{name}.gguf.inp").read_bytes().decode().removesuffix(BETWEEN_TEXTS).split(BETWEEN_TEXTS)
    lines = (GGUF / f"{name}.gguf.out").read_text(encoding="utf-8").splitlines()
    assert len(texts) > 40
    assert real(name).encode_ordinary_batch(texts) == [[*map(int, line.split())] for line in lines]


@pytest.mark.parametrize("name", ["aquila", "baichuan", "gpt-neox", "nomic-bert-moe"])
def test_the_vocabularies_with_no_record_give_the_text_back(name):
    text = "Hello, world: 12345 слов 語"
    assert real(name).decode(real(name).encode(text)) == text


@pytest.mark.parametrize(
    ("name", "roles", "before", "after"),
    [
        ("llama-bpe", (128000, 128001, None, None), [128000], []),
        ("qwen2", (151643, 151643, 151643, None), [], []),
        ("baichuan", (1, 2, 0, 0), [1], []),
        ("gemma-4", (2, 1, 0, 3), [2], []),
        ("bert-bge", (101, None, 0, 100), [101], [102]),
        ("nomic-bert-moe", (0, 2, 1, 3), [0], [2]),
    ],
)
def test_roles_and_framing_come_from_the_header_or_from_the_kind_of_model(name, roles, before, after):
    enc = real(name)
    assert (enc.bos_id, enc.eos_id, enc.pad_id, enc.unk_id) == roles
    assert enc.encode("Hello", add_special_tokens=True) == [*before, *enc.encode("Hello"), *after]


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_the_fast_path_and_a_pickle_equal_the_plain_way(name):
    enc = real(name)
    copy = pickle.loads(pickle.dumps(enc))
    options = {"allowed_special": "all", "add_special_tokens": True}
    for text in tricky_texts(100, extra=[*sorted(enc.special_tokens_set)[:9], "\x04"]):
        plain = enc._encode_plainly(text, **options)
        assert fast_path(enc, text, **options) == plain
        assert copy.encode(text, **options) == plain[0]
        assert copy.decode(plain[0]) == enc.decode(plain[0])
    assert copy._roles() == enc._roles()


def test_a_vocabulary_is_saved_only_in_a_format_that_gives_its_ids(tmp_path):
    for name in ("llama-spm", "gpt-2"):
        real(name).save(tmp_path)
        saved = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
        for text in tricky_texts(50, extra=real(name).special_tokens_set):
            assert saved.encode(text).ids == real(name).encode(text, allowed_special="all", add_special_tokens=True)
    for name, file in [("bert-bge", "a.json"), ("phi-3", "a.json"), ("llama-spm", "a.model")]:
        with pytest.raises(ValueError, match=r"only llama\.cpp"):
            real(name).save(tmp_path / file)


def test_a_user_defined_token_always_matches_and_a_control_token_when_allowed(load):
    enc = load(byte_level({"<é>": USER_DEFINED, "<c>": CONTROL, "<u>": UNKNOWN, "<n>": UNUSED, "</s>": USER_DEFINED}))
    assert enc.special_tokens_set == {"<c>", "<u>", "</s>"}
    assert spelled(enc, "<é><c>") == ["<é>", *"<c>"]
    assert spelled(enc, "<c><u><n>", allowed_special="all") == ["<c>", "<u>", *"<n>"]
    assert enc.decode(enc.encode("é<é>")) == "é<é>"


def test_the_longest_added_token_matches_first_wherever_it_is(load):
    enc = load(byte_level({"xy": USER_DEFINED, "yzz": USER_DEFINED, "xyz": USER_DEFINED, "zzzz": USER_DEFINED}))
    assert spelled(enc, "xyzzzz") == ["xy", "zzzz"]
    enc = load(byte_level({"<xy>": CONTROL, "xy": USER_DEFINED}))
    assert spelled(enc, "<xy>") == ["<", "xy", ">"]
    assert spelled(enc, "<xy>", allowed_special="all") == ["<xy>"]


def test_a_llama_model_puts_a_space_after_each_added_token_and_phi3_strips_ascii_blanks():
    assert spelled(real("llama-spm"), "<s>a</s> a", allowed_special="all") == ["<s>", "▁a", "</s>", "▁", "▁a"]
    assert spelled(real("phi-3"), "<|end|> \na<s>\n", allowed_special="all") == ["<|end|>", "▁a", "<s>", "▁", "<0x0A>"]
    assert real("phi-3").encode("<|end|>\xa0", allowed_special="all")[1:] == real("phi-3").encode("\xa0")


def test_merges_are_read_as_llama_cpp_reads_them(load):
    assert spelled(load(byte_level(merges=["a b", "b c", "a b"])), "abc") == ["ab", "c"]
    assert spelled(load(byte_level(more=["xyz"], pre="llama-bpe")), "xyz") == ["xyz"]
    assert spelled(load(byte_level(more=["xyz"], pre="qwen2")), "xyz") == [*"xyz"]
    # "Ą" spells the byte 4.
    lacking = load(byte_level(merges=["! !"], letters=[letter for letter in LETTERS if letter != "Ą"]))
    assert spelled(lacking, "!\x04!") == ["!", "!"]


@pytest.mark.parametrize(
    ("pre", "words"),
    [
        (None, ["123", "4", "!'", "s"]),
        ("gpt-2", ["1234", "!'", "s"]),
        ("smollm", [*"1234", "!'", "s"]),
        ("llama3", ["123", "4", "!'", "s"]),
        ("deepseek-llm", ["a", "  \u3000", "\n", "b"]),
        ("gpt-4o", ["ab", "CdÉ", "F", " it's", "\u0301a"]),
        ("tekken", [*"12", " it", "'s"]),
        ("kimi-k2", ["abCd's", "語", "の"]),
    ],
)
def test_pre_names_the_split(pre, words, load):
    enc = load(byte_level(pre=pre))
    text = "".join(words)
    offsets, numbers = enc._encode_plainly(text)[1:]
    starts = [start for nth, (start, _) in enumerate(offsets) if nth == 0 or numbers[nth] != numbers[nth - 1]]
    assert [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)] == words


def test_bert_keeps_the_first_part_of_each_character_and_splits_a_word_of_any_length():
    enc = real("bert-bge")
    assert enc.pieces("Héllo,\x0b글 \u0301") == ["▁hello", "▁,", "▁\u1100", "[UNK]"]
    assert enc.unk_id not in enc.encode("a" * 200)


def test_bert_follows_the_keys_for_its_normalizer(load):
    def pieces(**keys):
        keys = {f"normalizer.{key}": value for key, value in keys.items()}
        ids = {"unknown_token_id": 0, "bos_token_id": 0, "seperator_token_id": 0}
        return load(gguf("bert", ["[UNK]", "▁e", "▁E", "▁É"], **ids, **keys)).pieces("É e\u0301")

    assert pieces() == ["▁e", "[UNK]"]
    assert pieces(lowercase=True) == ["▁e", "▁e"]
    assert pieces(lowercase=False) == ["▁É", "[UNK]"]
    assert pieces(lowercase=False, strip_accents=True) == ["▁E", "▁e"]


def test_unigram_breaks_a_tie_as_llama_cpp_does():
    assert real("nomic-bert-moe").encode("ло….")[-2:] == [5, 27]


def test_the_chat_templates_are_the_headers():
    phi = real("phi-3")
    assert chat.render(HELLO, phi) == "<s><|user|>\nHi <|end|><|end|>\n<|assistant|>\n"
    assert chat.encode(HELLO, phi).count(phi.token_to_id("<|end|>")) == 1
    assert chat.count(HELLO, GGUF / "phi-3.gguf").exact
    tool = {"name": "look_up", "description": "", "parameter_definitions": {}}
    assert "def look_up(" in chat.render(HELLO, real("command-r"), [tool])
    with pytest.raises(ValueError, match="needs a chat template"):
        chat.render(HELLO, real("gpt-2"))


def test_only_the_header_is_read_and_all_quantizations_share_an_image(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKMILL_CACHE_DIR", str(tmp_path / "cache"))
    header = (GGUF / "llama-spm.gguf").read_bytes()
    [fields] = struct.unpack_from("<Q", header, 16)
    for bits in (4, 8):
        path = tmp_path / f"q{bits}.gguf"
        path.write_bytes(header[:8] + struct.pack("<QQ", bits, fields + 1) + field("bits", bits) + header[24:])
        # Over the limit for a file. Windows would write it all.
        os.truncate(path, 40 << 30 if os.name == "posix" else 1 << 20)
        assert tokmill.resolve(str(path)).encode("Hello") == [15043]
        path.unlink()
    assert len([*(tmp_path / "cache").glob("*.tables")]) == 1


def test_a_folder_with_one_model_loads_it_and_no_config_beside_it_counts(tmp_path):
    for name in ("a-00001-of-00002.gguf", "a-00002-of-00002.gguf", "mmproj-a.gguf"):
        (tmp_path / name).write_bytes(byte_level(eos_token_id=5) if "01-of" in name else b"GGUF")
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "ab", "tokenizer_class": "Other"}')
    with warnings.catch_warnings(action="error"):
        assert tokmill.from_file(tmp_path).eos_id == 5
    (tmp_path / "b.gguf").write_bytes(byte_level())
    with pytest.raises(FileNotFoundError, match="several GGUF models"):
        tokmill.from_file(tmp_path)


def start(fields, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, 0, fields)


REFUSED = {
    'pre-tokenizer "superbpe"': byte_level(pre="superbpe"),
    'tokenizer model "rwkv"': gguf("rwkv", ["a"]),
    "has no tokenizer": start(0),
    "versions 2 and 3": start(0, version=1),
    "big-endian": start(0, version=3 << 24),
    "cut short": byte_level()[:-3],
    "fields are over the limit": start(1 << 60),
    "limit of 256 MiB": start(1) + struct.pack("<Q", (1 << 64) - 1),
    '"a": the GGUF header is damaged, or over': start(1) + string("a") + struct.pack("<IIQ", 9, 8, 1 << 40),
    "the type 9": start(1) + string("a") + struct.pack("<IIQ", 9, 9, 1),
    "twice": start(2) + field("tokenizer.ggml.model", "gpt2") * 2,
    "tokens must be a list of strings": start(2)
    + field("tokenizer.ggml.model", "gpt2")
    + field("tokenizer.ggml.tokens", [1]),
    "is not UTF-8": gguf("llama", ["\udcff"]),
    'are both "a"': gguf("llama", ["a", "a"]),
    "limit of 7999 bytes": gguf("llama", ["a" * 8000]),
    "only 1 scores": gguf("llama", BYTES, scores=[0.0]),
    "only 1 types": gguf("llama", BYTES, token_type=[1]),
    "is NaN": gguf("llama", ["a"], scores=[float("nan")]),
    "the score -1e20": gguf("t5", [*"abc"], scores=[-1e20, 0.0, 0.0]),
    "lacks tokenizer.ggml.merges": gguf("gpt2", LETTERS),
    '"ab" is not in the vocabulary': gguf("gpt2", LETTERS, merges=["a b"]),
    "keep newlines apart": gguf("gemma4", [*BYTES, "a", "\n", "a\n"], merges=["a \n"]),
    "adds a BOS token, and names none": gguf("t5", [*"abc"], add_bos_token=True),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_damaged_or_not_run_is_refused_by_name(message, load):
    with pytest.raises(ValueError, match=rf"model\.gguf: .*{message}"):
        load(REFUSED[message])


def test_the_command_takes_a_model():
    assert run("encode", "-t", GGUF / "llama-spm.gguf", stdin="Hello world").out.split() == ["15043", "3186"]
