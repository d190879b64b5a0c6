"""The tokenizer classes of transformers, as data: what each builds around a vocabulary that is no `tokenizer.json`."""

from __future__ import annotations

from .._native import QWEN_PATTERN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MERGES = "merges.txt"
PIECES = "tokenizer.model"
WORDS = "vocab.txt"

_CLIP_PATTERN = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_END_OF_TEXT = "<|endoftext|>"
_FAIRSEQ_TOKENS = {
    "bos": "<s>",
    "eos": "</s>",
    "unk": "<unk>",
    "sep": "</s>",
    "pad": "<pad>",
    "cls": "<s>",
    "mask": "<mask>",
}


class TokenizerClass:
    """One row of the table.

    `names` are the classes that behave alike, less "Tokenizer". `model_types` have it if no config names a class.
    `file` is the usual name of the file that it reads. `tokens` are its special tokens, and `settings` the keys of
    `tokenizer_config.json` that it reads: the config overrules both.

    `framing` is that of a pair, in which `A` and `B` are the texts and each other word is a role. Type IDs are 1
    after a `|`. A single text is framed up to the first token after `A`. With no `framing`, `add_bos_token` and
    `add_eos_token` decide.

    For `merges.txt`, `normalizers`, `split` and `decoders` are stages of a `tokenizer.json`, around `ByteLevel`.
    `suffix` marks the end of a word. For a `.model`, the tokens with the roles in `first_pieces` replace its first
    three pieces, and those in `last_pieces` follow its last.
    """

    def __init__(
        self,
        names: str,
        *,
        model_types: str,
        file: str,
        tokens: dict[str, str],
        settings: dict[str, Any] | None = None,
        framing: str | None = None,
        is_roberta: bool = False,
        normalizers: tuple[dict[str, Any], ...] = (),
        split: dict[str, Any] | None = None,
        keeps_gpt2_split: bool = True,
        decoders: tuple[dict[str, Any], ...] = (),
        suffix: str = "",
        first_pieces: str = "",
        last_pieces: str = "",
    ) -> None:
        self.names = names.split()
        self.model_types = model_types.split()
        self.file = file
        self.tokens = {f"{role}_token": token for role, token in tokens.items()}
        self.settings = settings or {}
        self.framing = framing
        self.is_roberta = is_roberta
        self.normalizers = normalizers
        self.split = split
        self.keeps_gpt2_split = keeps_gpt2_split
        self.decoders = decoders
        self.suffix = suffix
        self.first_pieces = first_pieces.split()
        self.last_pieces = last_pieces.split()


CLASSES = (
    TokenizerClass(
        "GPT2",
        model_types="gpt2 gpt_neo gptj opt codegen phi starcoder2",
        file=MERGES,
        tokens=dict.fromkeys(["bos", "eos", "unk"], _END_OF_TEXT),
        settings={"add_prefix_space": False},
    ),
    TokenizerClass(
        "Roberta Bart Longformer LED",
        model_types="roberta bart longformer led",
        file=MERGES,
        tokens=_FAIRSEQ_TOKENS,
        settings={"add_prefix_space": False, "trim_offsets": True},
        framing="cls A sep sep B sep",
        is_roberta=True,
    ),
    TokenizerClass(
        "Qwen2",
        model_types="qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_vl qwen3_next",
        file=MERGES,
        tokens=dict.fromkeys(["eos", "unk", "pad"], _END_OF_TEXT),
        settings={"add_prefix_space": False},
        normalizers=({"type": "NFC"},),
        split={"type": "Split", "pattern": {"Regex": QWEN_PATTERN}},
        keeps_gpt2_split=False,
    ),
    TokenizerClass(
        "CLIP",
        model_types="clip",
        file=MERGES,
        tokens={"bos": "<|startoftext|>", "eos": _END_OF_TEXT, "unk": _END_OF_TEXT, "pad": _END_OF_TEXT},
        framing="bos A eos eos B eos",
        is_roberta=True,
        normalizers=(
            {"type": "NFC"},
            {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "},
            {"type": "Lowercase"},
        ),
        split={"type": "Split", "pattern": {"Regex": _CLIP_PATTERN}, "behavior": "Removed", "invert": True},
        decoders=(
            {"type": "Replace", "pattern": {"String": "</w>"}, "content": " "},
            {"type": "Strip", "content": " ", "start": 0, "stop": 1},
        ),
        suffix="</w>",
    ),
    TokenizerClass(
        "Llama",
        model_types="",
        file=PIECES,
        tokens={"bos": "<s>", "eos": "</s>", "unk": "<unk>"},
        settings={"add_prefix_space": None, "legacy": False},
    ),
    TokenizerClass(
        "Gemma",
        model_types="gemma gemma2 gemma3 gemma3_text",
        file=PIECES,
        tokens={"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
    ),
    TokenizerClass(
        "T5",
        model_types="t5 mt5",
        file="spiece.model",
        tokens={"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        settings={"extra_ids": 100},
        framing="A eos B eos",
    ),
    TokenizerClass(
        "XLMRoberta",
        model_types="xlm-roberta",
        file="sentencepiece.bpe.model",
        tokens=_FAIRSEQ_TOKENS,
        settings={"add_prefix_space": None},
        framing="bos A eos eos B eos",
        first_pieces="bos pad eos unk",
        last_pieces="mask",
    ),
    TokenizerClass(
        "Bert DistilBert Electra MobileBert",
        model_types="bert distilbert electra mobilebert",
        file=WORDS,
        tokens={"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"},
        settings={"do_lower_case": True},
        framing="cls A sep | B sep",
    ),
    TokenizerClass(
        "PreTrained TokenizersBackend",
        model_types="llama mistral mixtral phi3",
        file=PIECES,
        tokens={"bos": "<s>", "eos": "</s>", "unk": "<unk>"},
        settings={"legacy": True},
    ),
)

# Many of these name a wrong class, so transformers goes by the model's type.
OVERRULING_TYPES = ("mistral", "mixtral", "phi3", "qwen2", "qwen3_5", "qwen3_5_moe")


def class_named(name: str) -> TokenizerClass | None:
    short = name.removesuffix("Fast").removesuffix("Tokenizer")
    return next((row for row in CLASSES if short in row.names), None)


def class_of_model(model_type: str) -> TokenizerClass | None:
    return next((row for row in CLASSES if model_type in row.model_types), None)
