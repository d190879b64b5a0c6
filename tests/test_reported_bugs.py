"""Trouble that people have publicly reported with other tokenizers. Each test names its report."""

import json
import random
import shutil
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import sentencepiece
import tiktoken
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

import families
import tokmill
from fixtures import DATA


def run(program):
    """What a program prints. It must warn of nothing, and a hang shows as the timeout."""
    done = subprocess.run([sys.executable, "-W", "default", "-c", program], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_a_vast_run_of_blanks_is_tokens_in_every_call():
    """https://github.com/openai/tiktoken/issues/245"""
    enc, text = tokmill.get_encoding("o200k_base"), "\t" * 1_600_000
    ids = tiktoken.get_encoding("o200k_base").encode("\t" * 1600) * 1000
    assert enc.encode(text) == enc.encode_ordinary(text) == enc.encode_to_numpy(text).tolist() == ids
    assert enc.encode_batch([text]) == enc.encode_ordinary_batch([text]) == [ids]


def test_a_piece_too_long_for_quadratic_merging_is_encoded(theirs):
    """https://github.com/openai/tiktoken/issues/195. A scan for each merge would take over 10^13 steps here."""
    [token] = set(ids := theirs.encode("y" * 1024))
    program = """
import collections, json, tokmill
print(json.dumps(collections.Counter(tokmill.get_encoding("cl100k_base").encode("y" * 1024 * 8000))))"""
    assert run(program) == {str(token): len(ids) * 8000}


@pytest.mark.parametrize("name", ["openai/gpt-4.1-mini", "azure/gpt-4.1-mini", "openrouter/openai/gpt-4.1-mini"])
def test_a_providers_prefix_is_a_key_error_as_in_tiktoken_and_resolve_strips_it(name):
    """https://github.com/openai/tiktoken/issues/464"""
    for library in (tokmill, tiktoken):
        with pytest.raises(KeyError):
            library.encoding_for_model(name)
    assert tokmill.resolve(name).name == tiktoken.encoding_name_for_model("gpt-4.1-mini")


def test_an_id_in_a_gap_of_the_vocabulary_is_a_key_error_or_is_skipped(ours, theirs):
    """https://github.com/openai/tiktoken/issues/47"""
    ids = [*theirs.encode("mind"), 100_270, *theirs.encode(" the gap")]
    assert max(ids) < ours.n_vocab
    for enc in (ours, theirs):
        with pytest.raises(KeyError):
            enc.decode(ids)
    assert ours.decode(ids, skip_unknown=True) == "mind the gap"


def test_budgets_read_a_special_token_in_a_document_as_text(ours, theirs):
    """https://github.com/run-llama/llama_index/issues/1206"""
    text = "Models stop at <|endoftext|> and fill in after <|fim_middle|> too"
    ids = theirs.encode_ordinary(text)
    assert ours.count(text) == len(ids)
    assert ours.truncate(text, len(ids) - 1) == text.removesuffix(" too")
    assert ours.chunk(text, 100) == [tokmill.Chunk(text, 0, len(text), len(ids))]


def test_a_chunk_never_cuts_a_character_of_several_tokens(ours, theirs):
    """https://github.com/langchain-ai/langchain/pull/18997"""
    assert len(theirs.encode("🦩")) == 3
    assert [chunk.text for chunk in ours.chunk("🦩" * 300, 10)] == ["🦩🦩🦩"] * 100


def test_chunks_that_all_read_alike_each_have_their_own_offsets(ours, theirs):
    """https://github.com/langchain-ai/langchain/issues/29884. A search for the text would find the first each time."""
    assert len(theirs.encode("row row row row row")) == 5
    text = " ".join(["row"] * 32)
    chunks = ours.chunk(text, 5, overlap=2)
    # Each chunk brings three new words of four characters.
    assert [chunk.start for chunk in chunks] == list(range(0, 120, 12))
    assert {chunk.text for chunk in chunks} == {text[chunk.start : chunk.end] for chunk in chunks} == {text[:19]}


def test_each_chunk_of_one_endless_sentence_fits_when_encoded_alone(ours, theirs):
    """https://github.com/run-llama/llama_index/pull/20147"""
    # Most of these words cost more at the start of a chunk, with no space before them.
    text = " ".join(random.Random(0).choices(["nevertheless", "unbelievable", "parliament", "and", "whereas"], k=3000))
    chunks = ours.chunk(text, 20, overlap=4)
    assert (chunks[0].start, chunks[-1].end) == (0, len(text))
    assert all(right.start < left.end for left, right in pairwise(chunks))
    assert max(len(theirs.encode(chunk.text)) for chunk in chunks) == 20


def test_packing_pays_for_the_separators(ours, theirs):
    """https://github.com/HKUDS/LightRAG/pull/3565"""
    passages = [f"Platform {number} is closed" for number in range(60)]
    budget = sum(len(theirs.encode(passage)) for passage in passages)
    packed = tokmill.pack(passages, ours, budget, separator="\n---\n")
    assert packed.n_tokens == len(theirs.encode(packed.text)) <= budget
    assert len(theirs.encode(f"{packed.text}\n---\n{packed.dropped[0]}")) > budget


def test_padding_and_truncation_stored_in_a_file_change_no_count():
    """https://github.com/benbrandt/text-splitter/issues/129"""
    path = DATA / "minilm/tokenizer.json"
    enc, reference, texts = tokmill.from_file(path), Tokenizer.from_file(str(path)), ["yes", "tree " * 700]
    assert [len(reference.encode(text)) for text in texts] == [128, 128]
    assert list(map(enc.count, texts)) == [len(enc.encode(text)) for text in texts] == [1, 700]


def test_threads_that_truncate_to_different_lengths_do_not_disturb_each_other():
    """https://github.com/huggingface/tokenizers/issues/537"""
    bert, texts, lengths = families.load("wordpiece"), ["tree " * 2000] * 4, range(3, 300)
    start, tree, end = map(bert.token_to_id, ["[CLS]", "tree", "[SEP]"])
    with ThreadPoolExecutor(8) as pool:
        batches = pool.map(lambda length: bert.encode_padded(texts, max_length=length), lengths)
        for length, batch in zip(lengths, batches, strict=True):
            assert batch["input_ids"].tolist() == [[start, *[tree] * (length - 2), end]] * 4


def test_a_stream_of_stray_fallback_bytes_joins_to_what_the_reference_decodes(tmp_path):
    """https://github.com/vllm-project/vllm/pull/19449"""
    model = families.load("bpe-model")
    model.save(tmp_path)
    ids = list(map(model.token_to_id, ["▁go", "<0x20>", "<0xBF>", "<0x9A>", "<0xBF>", "▁on", "<0xE2>"]))
    for enc, reference in [
        (model, sentencepiece.SentencePieceProcessor(str(DATA / families.FILES["bpe-model"]))),
        (tokmill.from_file(tmp_path), Tokenizer.from_file(str(tmp_path / "tokenizer.json"))),
    ]:
        decoder = enc.stream_decoder()
        assert "".join([*map(decoder.push, ids), decoder.flush()]) == enc.decode(ids) == reference.decode(ids)


def test_a_template_that_writes_the_start_token_gets_no_second_one():
    """https://github.com/vllm-project/vllm/issues/9519"""
    enc, messages = families.load("byte-level-json"), [{"role": "user", "content": "Once is enough"}]
    request = {"encoding": enc, "chat_template": "<s>{{ messages[0].content }}"}
    reference = Tokenizer.from_file(str(DATA / families.FILES["byte-level-json"]))
    doubled = reference.encode(tokmill.chat.render(messages, **request)).ids
    assert doubled[:2] == [enc.bos_id] * 2
    assert tokmill.chat.encode(messages, **request) == doubled[1:-1]


def test_a_model_and_its_json_disagree_and_each_equals_its_own_library():
    """https://github.com/huggingface/tokenizers/issues/1613"""
    text = "left</s>right"
    by_model = sentencepiece.SentencePieceProcessor(str(DATA / "t5/spiece.model")).encode(text)
    by_json = Tokenizer.from_file(str(DATA / "t5/tokenizer.json")).encode(text, add_special_tokens=False).ids
    assert by_model != by_json
    assert families.load("unigram-model").encode_ordinary(text) == by_model
    assert families.load("unigram-json").encode(text, allowed_special="all") == by_json


def test_a_bare_rank_file_gets_its_pattern_from_its_content_and_never_from_its_name(theirs, tmp_path):
    """https://github.com/marcelroed/gigatoken/issues/40"""
    path, text = shutil.copy(DATA / "openai/cl100k_base.tiktoken", tmp_path / "r50k_base.tiktoken"), "row.length 12345"
    guessed = tokmill.from_file(path, pattern=tiktoken.get_encoding("r50k_base")._pat_str)
    assert tokmill.from_file(path).encode(text) == theirs.encode(text) != guessed.encode(text)
    (other := tmp_path / "cl100k_base.tiktoken").write_bytes(b"".join(path.read_bytes().splitlines(True)[:-1]))
    with pytest.raises(ValueError, match="pass pattern="):
        tokmill.from_file(other)


def test_runs_of_rare_combining_marks_are_ordered_and_split_as_in_tokenizers(tmp_path):
    """https://github.com/marcelroed/gigatoken/issues/35. The stages are Qwen's."""
    reference = Tokenizer.from_file(str(DATA / "gpt2/tokenizer.json"))
    reference.normalizer = normalizers.NFC()
    split = pre_tokenizers.Split(Regex(tokmill.from_file(DATA / "qwen")._pat_str), "isolated")
    reference.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    reference.save(str(tmp_path / "tokenizer.json"))
    enc, rng = tokmill.from_file(tmp_path), random.Random(0)
    marks = [c for c in map(chr, range(0x20000)) if unicodedata.category(c).startswith("M")]
    for _ in range(2000):
        text = "".join(rng.choice("aoκ한 7") + "".join(rng.choices(marks, k=rng.randint(1, 12))) for _ in range(3))
        assert enc.encode(text) == reference.encode(text).ids


@pytest.mark.posix("linux")
@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_the_trainers_memory_does_not_grow_with_more_of_the_same_unspaced_text(model):
    """https://github.com/huggingface/tokenizers/issues/1681 and https://github.com/google/sentencepiece/issues/704"""
    program = """
import pathlib, random, re, tokmill
rng, letters = random.Random(0), [chr(0x4E00 + nth) for nth in range(50)]
phrases = ["".join(rng.choices(letters, k=30)) for _ in range(300)]
pages = ("。".join(rng.choices(phrases, k=1000)) for _ in range({pages}))
tokmill.train(pages, model={model!r}, vocab_size=400, num_threads=2)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])"""
    # 9 MB and 90 MB.
    small, large = (run(program.format(model=model, pages=pages)) for pages in (100, 1000))
    assert large < 1.3 * small
