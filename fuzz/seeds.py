"""Writes each target's first inputs to `corpus/`. They are tiny, so that most mutations hit something that matters."""

import base64
import json
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SEPARATOR = b"\n====\n"
TEXT = "<s>the theta  hat, é語 Ａﬁ e\u0301 12345 it's\r\n\n [MASK] teeth the heat, the hate that the tea ate</s>"
LETTERS = [*"theaé語1,"]
MERGES = [("t", "h"), ("th", "e"), ("e", "e"), ("a", "t"), ("h", "at"), ("e", "a"), ("1", "1")]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
SPECIAL = ["<unk>", "<s>", "</s>"]
PIECES = ["▁", *LETTERS, *map("".join, MERGES), "▁the", "▁▁"]
STAGES = {kind: examples for kind, _, examples in json.loads((HERE / "stages.json").read_bytes())}


def base64_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def charsmap(rules: dict[str, str]) -> bytes:
    """A double-array trie in one block of 256 units, then the replacements."""
    units, bases, replacements = {0: 0}, set(), bytearray()

    def place(node: int, keys: dict[bytes, str]) -> None:
        labels = sorted({key[0] if key else 0 for key in keys})
        free = (base for base in range(1, 256) if all(base ^ label not in units for label in labels))
        bases.add(base := next(base for base in free if base not in bases))
        units[node] |= (node ^ base) << 10 | (b"" in keys) << 8
        units.update({base ^ label: label or 1 << 31 | len(replacements) for label in labels})
        replacements.extend(keys[b""].encode() + b"\0" if b"" in keys else b"")
        for label in filter(None, labels):
            place(base ^ label, {key[1:]: new for key, new in keys.items() if key[:1] == bytes([label])})

    place(0, {old.encode(): new for old, new in rules.items()})
    return struct.pack("<257I", 1024, *(units.get(at, 0) for at in range(256))) + replacements


CHARSMAP = charsmap({"Ａ": "a", "ﬁ": "t h", "e\u0301": "é", "\n": " ", "\r": "", "\r\n": "  ", "12": "1"})


def message(fields: Iterable[tuple[int, bytes | int | float]]) -> bytes:
    def varint(number: int) -> bytes:
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def field(number: int, value: bytes | int | float) -> bytes:
        if isinstance(value, bytes):
            return varint(number << 3 | 2) + varint(len(value)) + value
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        return varint(number << 3) + varint(value)

    return b"".join(field(*entry) for entry in fields)


def sentencepiece(model_type: int, fallback: bool, mapped: bool) -> bytes:
    kinds = dict.fromkeys(PIECES, 1) | {"<unk>": 2, "<s>": 3, "</s>": 3, "[MASK]": 4, "ee": 5}
    kinds |= dict.fromkeys(BYTES if fallback else [], 6)
    pieces = ([(1, piece.encode()), (2, -1 - nth / 7), (3, kind)] for nth, (piece, kind) in enumerate(kinds.items()))
    trainer = message([(3, model_type), (24, 0), (35, fallback), (44, b" ? "), (46, b"<s>")])
    rules = message([(2, CHARSMAP if mapped else b""), (3, 1), (4, mapped), (5, 1)])
    denormalizer = [(5, rules)] if mapped and not fallback and model_type == 2 else []
    return message([*((1, message(piece)) for piece in pieces), (2, trainer), (3, rules), *denormalizer])


def bpe(letters: list[str], merges: list[tuple[str, str]], **options: Any) -> dict[str, Any]:
    vocab = numbered([*SPECIAL, *letters, *(left + right.removeprefix("##") for left, right in merges)])
    flags = dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], False)
    texts = dict.fromkeys(["unk_token", "continuing_subword_prefix", "end_of_word_suffix"])
    return {"type": "BPE", "vocab": vocab, "merges": merges, **flags, **texts, **options}


def tokenizer_json(model: dict[str, Any], *types: str, **fields: Any) -> bytes:
    """`types` names the normalizer, pre-tokenizer, post-processor and decoder, among the examples."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": 1, "content": token, "special": token != "hat,", **flags} for token in ("<s>", "[MASK]", "hat,")]
    stages = {
        kind: next((example for example in STAGES[kind] if example["type"] == chosen), None)
        for kind, chosen in zip(STAGES, types, strict=True)
    }
    return json.dumps({"version": "1.0", "model": model, "added_tokens": added, **stages, **fields}).encode()


SPELLED = [*"theaĠÃ©èªŀ"]
SPELLED_MERGES = [*MERGES[:-1], ("Ġ", "the"), ("Ã", "©"), ("è", "ª"), ("èª", "ŀ"), ("©", "è")]
RANKS = [
    *(bytes([byte]) for byte in sorted(set(TEXT.encode()))),
    b"th",
    b"the",
    b" the",
    b"\xc3\xa9",
    b"\xe8\xaa",
    b"hat",
]
WORDS = ["[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, "the", "##t", "##a", "##e", "##eth"]


def json_files() -> list[bytes]:
    byte_level = bpe(SPELLED, SPELLED_MERGES)
    marked = [*MERGES, ("▁", "the"), ("▁", "▁")]
    fallback = bpe([*BYTES, *PIECES], marked, byte_fallback=True, fuse_unk=True, unk_token="<unk>")
    suffixed = bpe([*LETTERS, "e</w>", "t</w>"], [("t", "h"), ("th", "e</w>")], end_of_word_suffix="</w>")
    prefixed = bpe([*LETTERS, "##h", "##e"], [("t", "##h")], continuing_subword_prefix="##", unk_token="<unk>")
    wordpiece = {"type": "WordPiece", "vocab": numbered(WORDS), "unk_token": "[UNK]", "max_input_chars_per_word": 9}
    scores = [(piece, -1 - nth / 7) for nth, piece in enumerate([*SPECIAL, *PIECES, "<0x2C>", "<0x32>"])]
    unigram = {"type": "Unigram", "vocab": scores, "unk_id": 0, "byte_fallback": False}
    precompiled = {"type": "Precompiled", "precompiled_charsmap": base64_text(CHARSMAP)}
    llama = {"type": "Sequence", "decoders": [STAGES["decoder"][nth] for nth in (6, 1, 2, 8)]}
    marks = {"type": "Metaspace", "replacement": "▁", "prepend": "always", "whitespace_match": "any_unicode"}
    at_marks = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"}
    tekken = {
        "config": {
            "pattern": r" ?[a-z]+|\s+(?!\S)|\s+",
            "default_vocab_size": len(RANKS) + 3,
            "default_num_special_tokens": 3,
        },
        "vocab": [{"rank": rank, "token_bytes": base64_text(token)} for rank, token in enumerate(RANKS)],
        "special_tokens": [{"rank": 1, "token_str": "<s>"}],
    }
    return [
        tokenizer_json(byte_level, "NFC", "ByteLevel", "RobertaProcessing", "ByteLevel"),
        tokenizer_json(byte_level | {"ignore_merges": True, "merges": ["t h"]}, "", "ByteLevel", "", "ByteLevel"),
        tokenizer_json(fallback, "Replace", "", "TemplateProcessing", "", decoder=llama),
        tokenizer_json(suffixed, "Lowercase", "Whitespace", "", "BPEDecoder", padding={"pad_token": "<unk>"}),
        tokenizer_json(prefixed, "NFKD", "WhitespaceSplit", "", ""),
        tokenizer_json(wordpiece, "BertNormalizer", "BertPreTokenizer", "BertProcessing", "WordPiece"),
        tokenizer_json(unigram, "", "Metaspace", "", "Metaspace", normalizer=precompiled),
        tokenizer_json(unigram, "", "", "", "Fuse", version="2.0", piece_normalizer=marks, pre_tokenizer=at_marks),
        tokenizer_json(
            byte_level | {"byte_level": True}, "", "", "", "", version="2.0", piece_normalizer={"type": "PrefixSpace"}
        ),
        json.dumps(tekken).encode(),
    ]


def line_files() -> list[bytes]:
    ranks = "".join(f"{base64_text(token)} {rank}\n" for rank, token in enumerate(RANKS))
    merges = "".join(f"{left} {right}\n" for left, right in SPELLED_MERGES)
    return [file.encode() for file in (ranks, ranks + "= 4000000000\n", "#version: 0.2\n" + merges, "\n".join(WORDS))]


PATTERNS = [
    r"'s| ?[a-z]+|[0-9]{1,3}|\s+(?!\S)|\s+",
    r"(?i:'s|t)|[^\r\n\p{Lt}]?+e++|\s++$|\s",
    r"^t|\bh\w|(?<=a)t|(?>e+)|\d{2}?|\x41\u00e9{,2}",
    r"[a-h&&[^e]]{1,2}+|(a|t)*?e|\.|\n$|\z",
    # One of each family that has a splitter. An edit of these must not be mistaken for them.
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]
ROWS = [
    rb'{"id": -1.5e3, "text": "a\n\"b\" \u00e9 \ud83d\ude00 eight ch", "meta": {"text": [null, true, {}]}}',
    rb'{"t\u0065xt": null, "a": NaN, "text": "\ud83d"}' + b"\r\n[]\n\n" + '{"text":"é語"}'.encode(),
]
# Llama, T5, BERT, BPEDecoder, and ByteLevel with Strip, as `targets/decode.rs` numbers them.
DECODER_CHOICES = [[7, 1, 0, 38], [11], [4], [5], [2, 38]]


def gguf(model: str, tokens: list[str], **fields: Any) -> bytes:
    """Version 3, with a field that is not the tokenizer's, and what stands for tensors after the fields."""

    def typed(value: Any) -> tuple[int, bytes]:
        if isinstance(value, str):
            return 8, struct.pack("<Q", len(value.encode())) + value.encode()
        if isinstance(value, bytes):
            return 9, struct.pack("<IQ", 0, len(value)) + value
        if isinstance(value, list):
            kinds, items = zip(*map(typed, value), strict=True)
            return 9, struct.pack("<IQ", kinds[0], len(value)) + b"".join(items)
        kind, code = {bool: (7, "?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
        return kind, struct.pack(code, value)

    kinds = {"<unk>": 2, "<s>": 3, "</s>": 3, "hat,": 4, ", é": 4, "ee": 5}
    tokens = list(numbered([*SPECIAL, *tokens, "hat,", ", é"]))
    fields |= {"model": model, "tokens": tokens, "token_type": [kinds.get(token, 1) for token in tokens]}
    fields |= {"unknown_token_id": 0, "bos_token_id": 1, "seperator_token_id": 2, "add_space_prefix": True}
    if model in ("llama", "t5"):
        fields["scores"] = [-1 - nth / 7 for nth in range(len(tokens))]
    header = {"general.name": "phi3" if model == "llama" else "a", "other": [1.0], "tokenizer.chat_template": "{{ a }}"}
    header |= {f"tokenizer.ggml.{key}": value for key, value in fields.items()}
    pairs = (typed(key)[1] + struct.pack("<I", typed(value)[0]) + typed(value)[1] for key, value in header.items())
    return b"GGUF" + struct.pack("<IQQ", 3, 1, len(header)) + b"".join(pairs) + b"tensors"


def gguf_files() -> list[bytes]:
    spelled = [*SPELLED, *map("".join, SPELLED_MERGES)]
    merges = [*map(" ".join, SPELLED_MERGES)]
    return [
        *(gguf("gpt2", spelled, merges=merges, pre=name) for name in ("gpt-2", "llama-bpe", "gpt-4o", "falcon")),
        gguf("gemma4", [*BYTES, *PIECES, "\n", "\n\n"], merges=[*map(" ".join, MERGES), "\n \n"]),
        gguf("llama", [*BYTES, *PIECES]),
        gguf("llama", PIECES),
        gguf("t5", PIECES, precompiled_charsmap=CHARSMAP, remove_extra_whitespaces=True),
        gguf("t5", PIECES),
        gguf("bert", [*PIECES, *(f"▁{letter}" for letter in LETTERS)]),
    ]


def write(folder: str, inputs: Iterable[bytes]) -> None:
    (HERE / "corpus" / folder).mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (HERE / "corpus" / folder / f"seed-{number}").write_bytes(data)


def main() -> None:
    text = SEPARATOR + TEXT.encode()
    models = [sentencepiece(kind, *flags) for kind in (1, 2) for flags in ((False, True), (False, False), (True, True))]
    vocab_json = json.dumps(bpe(SPELLED, SPELLED_MERGES)["vocab"]).encode()
    write("lines", [*(file + text for file in line_files()), line_files()[2] + text + SEPARATOR + vocab_json])
    write("json", (file + text for file in json_files()))
    write("sentencepiece", (file + text for file in models))
    write("gguf", (file + text for file in gguf_files()))
    write("image", [b"", bytes(range(16))])
    write("pattern", ((check + pattern).encode() + text for check in "fos" for pattern in PATTERNS))
    write("probe", [TEXT.replace(" ", "| ").encode(), b"|".join(b"a" * size for size in range(12, 20))])
    write("decode", (bytes([len(chain), *chain, *range(43)]) for chain in DECODER_CHOICES))
    write("jsonl", ROWS)
    write("text", (bytes([check, choice]) + TEXT.encode() for check in range(8) for choice in range(32)))
    write("tokenizers", [*json_files(), *models, *gguf_files()])


if __name__ == "__main__":
    main()
