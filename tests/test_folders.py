"""A model's folder with its config, held to transformers' AutoTokenizer."""

import io
import json
import pickle
import shutil
import warnings
from pathlib import Path

import pytest
import sentencepiece
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

import tokmill
from families import fast_path, prose, tricky_texts
from fixtures import DATA
from tokmill import chat
from tokmill._loaders.classes import CLASSES

HELLO = [{"role": "user", "content": "Hi"}]
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
# The conversion of a .model by transformers departs from sentencepiece on other text.
PLAIN = ["Hello", "The class statement", "It costs 1234 euros, doesn't it?", "naïve 語語 text", ""]
# The vocabulary for the first name of each row in the table.
VOCABULARIES = {"CLIP": "clip", "Bert": "words", "Llama": "llama", "PreTrained": "llama"}
VOCABULARIES |= {"Gemma": "gemma", "T5": "t5", "XLMRoberta": "xlmr"}


@pytest.fixture(scope="module")
def vocabularies(tmp_path_factory):
    """A folder for each kind, with a small vocabulary that the references have trained."""
    root = tmp_path_factory.mktemp("vocabularies")
    lines = [line for line in prose()[:30_000].splitlines() if line.strip()] + ["1234 1234 1234", "a\u0301 b"] * 20

    def folder(name):
        (root / name).mkdir()
        return root / name

    alphabet = pre_tokenizers.ByteLevel.alphabet()
    for name, suffix in [("merges", {}), ("clip", {"end_of_word_suffix": "</w>"})]:
        bpe = Tokenizer(models.BPE(**suffix))
        bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        special = ["<|startoftext|>", "<|endoftext|>"] if suffix else ["<s>", "<pad>", "</s>", "<unk>"]
        bpe.train_from_iterator(
            lines, trainers.BpeTrainer(vocab_size=600, initial_alphabet=alphabet, special_tokens=special, **suffix)
        )
        bpe.model.save(str(folder(name)))
    bert = Tokenizer(models.WordPiece())
    bert.normalizer = normalizers.BertNormalizer(lowercase=False)
    bert.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    bert.train_from_iterator(lines, trainers.WordPieceTrainer(vocab_size=400, special_tokens=special))
    bert.model.save(str(folder("words")))

    llama = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    llama |= {"remove_extra_whitespaces": False, "vocab_size": 600}
    gemma = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "bos_piece": "<bos>", "eos_piece": "<eos>"}
    gemma |= {"add_dummy_prefix": False, "user_defined_symbols": ["<mask>", "<start_of_turn>"]}
    for name, file, options in [
        ("llama", "tokenizer.model", llama),
        ("gemma", "tokenizer.model", llama | gemma),
        ("t5", "spiece.model", {"vocab_size": 300, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}),
        ("xlmr", "sentencepiece.bpe.model", {"vocab_size": 300}),
    ]:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=model, minloglevel=2, num_threads=1, **options
        )
        (folder(name) / file).write_bytes(model.getvalue())
    small = Tokenizer(models.BPE.from_file(str(root / "merges/vocab.json"), str(root / "merges/merges.txt")))
    small.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    small.add_special_tokens(["<s>", "</s>", "<in file>"])
    small.add_tokens(["<plain>"])
    small.save(str(folder("json") / "tokenizer.json"))
    return root


@pytest.fixture
def model(vocabularies, tmp_path):
    """Makes a folder. Each of `files` is the name of a JSON file."""

    def make(vocabulary, settings, **files):
        folder = Path(shutil.copytree(vocabularies / vocabulary, tmp_path / f"model{len([*tmp_path.iterdir()])}"))
        for name, content in (files | {"tokenizer_config": settings}).items():
            (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
        return folder

    return make


def assert_as_transformers(folder):
    with warnings.catch_warnings(action="error"):
        ours = tokmill.from_file(folder)
    theirs = AutoTokenizer.from_pretrained(folder)
    is_converted = any(folder.glob("*.model"))
    added = sorted(theirs.get_added_vocab())
    texts = [*PLAIN, *(f"{token}A b{token}{token}c" for token in added[:9] + added[-9:])]
    if not is_converted:
        texts += tricky_texts(60, extra=[*added, *map(str.upper, added)])
    copy = pickle.loads(pickle.dumps(ours))
    options = {"allowed_special": "all", "add_special_tokens": True}
    for text in texts:
        assert ours.encode(text, **options) == copy.encode(text, **options) == theirs.encode(text), text
        assert ours.encode(text, allowed_special="all") == theirs.encode(text, add_special_tokens=False), text
        assert fast_path(ours, text, **options) == ours._encode_plainly(text, **options)
        if not is_converted:
            assert ours.encode_with_offsets(text, **options)[1] == theirs(text).encodings[0].offsets, text
    pair = ours.encode_padded(["Hello"], pairs=["you"], pad_id=0)
    wanted = theirs("Hello", "you", return_token_type_ids=True)
    assert {key: pair[key][0].tolist() for key in wanted} == dict(wanted)
    assert ours.n_vocab == len(theirs)
    assert ours.decode(ours.encode(PLAIN[1])) == theirs.decode(ours.encode(PLAIN[1]))
    return ours, theirs


def special_tokens_of(theirs):
    return {str(token) for token in theirs.added_tokens_decoder.values() if token.special}


def assert_roles_as_transformers(ours, theirs):
    roles = (theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id, theirs.unk_token_id)
    assert tuple(ours._roles()) == tuple(pickle.loads(pickle.dumps(ours))._roles()) == roles
    assert ours.special_tokens_set >= special_tokens_of(theirs)


def class_name(short):
    return {"PreTrained": "PreTrainedTokenizerFast", "TokenizersBackend": short}.get(short, f"{short}Tokenizer")


@pytest.mark.parametrize(("row", "name"), [(row.names[0], name) for row in CLASSES for name in row.names])
def test_each_class_equals_autotokenizer(row, name, model):
    folder = model(VOCABULARIES.get(row, "merges"), {"tokenizer_class": class_name(name)})
    assert_roles_as_transformers(*assert_as_transformers(folder))


@pytest.mark.parametrize("row", CLASSES, ids=lambda row: row.names[0])
def test_each_model_type_has_the_class_that_transformers_gives_it(row):
    names = {*map(class_name, row.names), *(["MistralCommonBackend"] if "PreTrained" in row.names else [])}
    assert {TOKENIZER_MAPPING_NAMES.get(kind, "TokenizersBackend") for kind in row.model_types} <= names


def special(content, **flags):
    return {"content": content, "special": True} | flags


@pytest.mark.parametrize(
    ("vocabulary", "name", "settings"),
    [
        ("merges", "GPT2", {"add_prefix_space": True, "add_bos_token": True, "pad_token": "[PAD]"}),
        ("merges", "GPT2", {"add_eos_token": True, "eos_token": "</s>", "bos_token": None, "add_bos_token": True}),
        ("merges", "Roberta", {"add_prefix_space": True, "add_bos_token": False}),
        ("merges", "Roberta", {"trim_offsets": False, "mask_token": special("<m>", lstrip=True, __type="AddedToken")}),
        ("merges", "Qwen2", {"add_prefix_space": True, "unk_token": None, "extra_special_tokens": {"a_token": "<a>"}}),
        ("clip", "CLIP", {"pad_token": "!", "add_prefix_space": True}),
        ("words", "Bert", {"do_lower_case": False, "additional_special_tokens": ["[E1]"], "cls_token": "[new]"}),
        ("words", "Bert", {"strip_accents": False, "tokenize_chinese_chars": False}),
        ("llama", "Llama", {"legacy": True, "add_bos_token": True, "add_eos_token": True}),
        ("llama", "Llama", {"legacy": False, "add_bos_token": True, "pad_token": "<pad>"}),
        ("llama", "Llama", {"add_prefix_space": False}),
        ("llama", "Llama", {"added_tokens_decoder": {"600": special("<|a|>", rstrip=True), "601": {"content": "<b>"}}}),
        ("llama", "PreTrained", {"legacy": False, "add_bos_token": True}),
        ("gemma", "Gemma", {"add_bos_token": True, "added_tokens_decoder": {"5": special("<start_of_turn>")}}),
        ("t5", "T5", {"extra_ids": 0, "legacy": False}),
        ("t5", "T5", {"extra_ids": 2, "added_tokens_decoder": {"302": special("<x>")}}),
        ("xlmr", "XLMRoberta", {"additional_special_tokens": ["<x>"], "add_bos_token": False}),
    ],
)
def test_settings_count_as_in_autotokenizer(vocabulary, name, settings, model):
    folder = model(vocabulary, settings | {"tokenizer_class": class_name(name)})
    assert_roles_as_transformers(*assert_as_transformers(folder))


@pytest.mark.parametrize(
    ("vocabulary", "settings", "config"),
    [
        ("xlmr", {}, {"model_type": "xlm-roberta"}),
        ("merges", {}, {"model_type": "gpt2", "tokenizer_class": "RobertaTokenizerFast"}),
        ("merges", {"tokenizer_class": "GPT2Tokenizer"}, {"model_type": "qwen2"}),
        ("llama", {"tokenizer_class": "LlamaTokenizer"}, {"model_type": "mistral"}),
    ],
)
def test_the_models_own_config_can_decide_the_class(vocabulary, settings, config, model):
    assert_as_transformers(model(vocabulary, settings, config=config))


@pytest.mark.parametrize(
    ("settings", "files"),
    [
        ({"added_tokens_decoder": {"603": {"content": "Word"}, "602": special("<b>", lstrip=True)}}, {}),
        ({"added_tokens_decoder": {"600": special("<in file>", rstrip=True)}, "add_bos_token": True}, {}),
        ({"eos_token": "<plain>", "image_token": "<image>", "additional_special_tokens": ["<a>", "the"]}, {}),
        ({"pad_token": "<a>"}, {"added_tokens": {"<b>": 603, "<a>": 602, "<in file>": 600}}),
        ({"eos_token": "</s>"}, {"special_tokens_map": {"eos_token": {"content": "<b>", "lstrip": True}}}),
        ({}, {"special_tokens_map": {"additional_special_tokens": ["<b>", "<a>"], "pad_token": "<c>"}}),
        (
            {"added_tokens_decoder": {}, "eos_token": "</s>"},
            {"special_tokens_map": {"eos_token": "<b>"}, "added_tokens": {"<a>": 602}},
        ),
    ],
)
def test_beside_tokenizer_json_the_config_adds_tokens_in_transformers_order(settings, files, model):
    ours, theirs = assert_as_transformers(model("json", settings | {"tokenizer_class": "TokenizersBackend"}, **files))
    assert ours.special_tokens_set == special_tokens_of(theirs)
    assert (ours.pad_id, ours.eos_id) == (theirs.pad_token_id, theirs.eos_token_id or ours.token_to_id("</s>"))


def test_tokenizer_json_decides_the_pipeline_whatever_the_class(model):
    folder = model("json", {"tokenizer_class": "Qwen2Tokenizer", "add_prefix_space": True})
    ours = tokmill.from_file(folder)
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert ours.n_vocab == reference.get_vocab_size()
    for text in tricky_texts(50, extra=["1234"]):
        assert ours.encode(text) == reference.encode(text).ids


def test_an_id_that_the_config_claims_in_vain_is_a_warning(model):
    folder = model("json", {"added_tokens_decoder": {"700": special("<a>")}, "tokenizer_class": "TokenizersBackend"})
    with pytest.warns(UserWarning, match="claims the ID 700"):
        assert tokmill.from_file(folder).token_to_id("<a>") == AutoTokenizer.from_pretrained(folder).encode("<a>")[0]


@pytest.mark.parametrize(("vocabulary", "name", "shift"), [("llama", "Llama", 0), ("xlmr", "XLMRoberta", 1)])
def test_a_model_file_cuts_ordinary_text_as_sentencepiece_does(vocabulary, name, shift, model):
    folder = model(vocabulary, {"tokenizer_class": class_name(name)})
    [file] = folder.glob("*.model")
    ours = tokmill.from_file(folder)
    alone = tokmill.from_file(file)
    reference = sentencepiece.SentencePieceProcessor(str(file))
    for text in [*tricky_texts(100), prose()]:
        assert alone.encode(text) == reference.encode(text)
        assert ours.encode(text) == [id + shift if id else ours.unk_id for id in reference.encode(text)]


def test_tokens_can_be_added_after_those_of_the_config(model):
    enc = tokmill.from_file(model("t5", {"tokenizer_class": "T5Tokenizer"})).with_tokens(["<new>"])
    assert enc.encode("<extra_id_0><new>", allowed_special="all") == [399, 400]
    assert enc.decode([399, 400]) == "<extra_id_0><new>"


def test_a_save_that_would_lose_what_the_config_adds_says_so(model, tmp_path):
    settings = {"tokenizer_class": "LlamaTokenizer", "pad_token": "<pad>"}
    with pytest.warns(UserWarning, match="only its config makes"):
        tokmill.from_file(model("llama", settings)).save(tmp_path / "a.model")
    with pytest.raises(ValueError, match="legacy=false"):
        tokmill.from_file(model("llama", settings)).save(tmp_path / "a.json")
    with pytest.raises(ValueError, match="sentencepiece would not find"):
        tokmill.from_file(model("llama", settings, added_tokens={"<a>": 600})).save(tmp_path / "a.model")


@pytest.mark.parametrize(
    ("settings", "config", "named"),
    [
        ({"tokenizer_class": "ChatGLMTokenizer"}, {}, "ChatGLMTokenizer"),
        ({"tokenizer_class": "BertTokenizer"}, {}, "BertTokenizer"),
        ({}, {"model_type": "albert"}, "albert"),
    ],
)
def test_a_class_that_we_do_not_know_is_a_warning_and_its_chat_is_not_exact(settings, config, named, model):
    folder = model("llama", settings | {"chat_template": CHATML}, config=config)
    with pytest.warns(UserWarning, match=named):
        enc = tokmill.from_file(folder)
    assert enc.encode(PLAIN[2]) == tokmill.from_file(folder / "tokenizer.model").encode(PLAIN[2])
    assert not chat.count(HELLO, pickle.loads(pickle.dumps(enc))).exact


def test_a_fairseq_model_whose_config_names_no_class_is_a_warning(model):
    with pytest.warns(UserWarning, match="which no config names"):
        tokmill.from_file(model("xlmr", {"model_max_length": 512}))


def test_one_file_does_not_get_its_configs_tokens_and_its_chat_is_not_exact(model):
    added = {"602": special("<|im_start|>"), "603": special("<|im_end|>")}
    folder = model("json", {"added_tokens_decoder": added, "chat_template": CHATML})
    assert tokmill.from_file(folder / "tokenizer.json").n_vocab == 602
    assert not chat.count(HELLO, folder / "tokenizer.json").exact
    assert chat.count(HELLO, folder).exact


def test_a_change_to_the_config_is_not_hidden_by_compiled_tables(tmp_path):
    for name in ("merges.txt", "vocab.json"):
        shutil.copy(DATA / "roberta" / name, tmp_path)
    for add_prefix_space, first in [(False, "Hello"), (True, "ĠHello"), (False, "Hello")]:
        settings = {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": add_prefix_space}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
        assert tokmill.from_pretrained(tmp_path).pieces("Hello") == [first]
    assert tokmill.from_pretrained(str(tmp_path)).encode("", add_special_tokens=True) == [0, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"added_tokens_decoder": []}, "an object for each ID"),
        ({"added_tokens_decoder": {"x": special("a")}}, "not a number"),
        ({"added_tokens_decoder": {"1": {}}}, "a token must be a string"),
        ({"added_tokens_decoder": {"1": special("a", lstrip="yes")}}, "lstrip must be true or false"),
        ({"additional_special_tokens": "a"}, "must be a list"),
        ({"extra_ids": 10**9}, "extra_ids must be"),
        ({"eos_token": None}, "needs eos_token"),
    ],
)
def test_a_damaged_config_is_an_error_that_names_it(settings, message, model):
    with pytest.raises(ValueError, match=rf"tokenizer_config\.json: .*{message}"):
        tokmill.from_file(model("t5", settings | {"tokenizer_class": "T5Tokenizer"}))
