"""The cases of calls.py that turn text into IDs on one core."""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import tiktoken
from bench import Bench, bind
from race import ROUNDS, print_race
from texts import novel_pages, parts, random_text

import tokmill

O200K = "o200k_base"
PEERS = "fastokens gigatoken toktok"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERNS = {
    "Kimi": (
        rf"[\p{{Han}}]+|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}"
        rf"|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "nanochat": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
    ),
}


def prompts(bench: Bench) -> None:
    """One text to a list, with o200k_base."""
    calls = bench.encoders(O200K, PEERS)
    for length in (50, 1000, 5000, 20_000):
        print_race(f"A prompt of {length:,} characters", bench.prompts(length), calls, "tiktoken")


def unusual(bench: Bench) -> None:
    """Text that is not prose, with o200k_base."""
    calls = bench.encoders(O200K, PEERS)
    rng = random.Random(0)
    kinds = {
        "base64": lambda: base64.b64encode(rng.randbytes(3000)).decode(),
        "UUIDs": lambda: ",".join(str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(108)),
        "floats": lambda: json.dumps([rng.gauss(0, 1) for _ in range(190)]),
        "DNA": lambda: "".join(rng.choices("ACGT", k=4000)),
        "emoji": lambda: random_text("😀", 80, 1000, rng.getrandbits(32)),
        "Thai letters": lambda: random_text("ก", 46, 1333, rng.getrandbits(32), word=40),
    }
    count = ROUNDS + 1 + int(120 * bench.scale)
    for kind, make in kinds.items():
        print_race(f"4 kB of {kind}", [make() for _ in range(count)], calls, "tiktoken")
    print_race("50 kB of words that never repeat", list(novel_pages(0, count // 2 + 3)), calls, "tiktoken")
    size = int(500_000 * bench.scale)
    pieces = {"random letters": ("a", 26, size), "CJK": ("一", 3000, size // 3)}
    for kind, (first, choices, length) in pieces.items():
        texts = [random_text(first, choices, length, seed) for seed in range(ROUNDS + 1)]
        print_race(f"One piece of {size // 1000} kB, {kind}", texts, calls, "tiktoken")


def batches(bench: Bench) -> None:
    """Small batches to lists, with o200k_base."""
    ways = {
        "tokmill": lambda t: t.encode_ordinary_batch,
        "tiktoken": lambda t: lambda texts: list(map(t.encode_ordinary, texts)),
        "toktok": lambda t: lambda texts: list(map(t.encode_ordinary, texts)),
        "fastokens": lambda t: lambda texts: [row.ids for row in t.encode_batch(texts)],
        "gigatoken": lambda t: t.encode_batch_list,
    }
    calls = bind(bench.tokenizers(O200K, PEERS), ways)
    for count, length in ((1, 100), (4, 100), (32, 100), (32, 2000)):
        print_race(f"A batch of {count} × {length:,}", parts(bench.prompts(length, 2), count), calls, "tiktoken")


def as_chatml(turns: list[str]) -> str:
    roles = ("user", "assistant")
    return "".join(f"<|im_start|>{roles[nth % 2]}\n{text}<|im_end|>\n" for nth, text in enumerate(turns))


def specials(bench: Bench) -> None:
    """Text with special tokens, and the check for them."""
    calls = bind(bench.tokenizers(O200K, ""), dict.fromkeys(("tokmill", "tiktoken"), lambda t: t.encode))
    print_race("`encode`, which checks for them, 5,000 characters", bench.prompts(5000), calls, "tiktoken")

    harmony = {library.__name__: library.get_encoding("o200k_harmony") for library in (tokmill, tiktoken)}
    every = harmony["tiktoken"].special_tokens_set
    calls = {name: partial(enc.encode, allowed_special=every) for name, enc in harmony.items()}
    texts = [f"<|start|>user<|message|>{text}<|end|>" for text in bench.prompts(200, 0.2)]
    print_race(f"Harmony, 200 characters, with a set of {len(every):,} allowed", texts, calls, "tiktoken")

    qwen = tokmill.from_file(bench.vocabulary("qwen").json).with_tokens(["<|im_start|>", "<|im_end|>"], special=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "chatml").mkdir()
        qwen.save(Path(folder, "chatml"))
        calls = Bench(Path(folder), [], 1).encoders("chatml", "fastokens gigatoken")
    calls["tokmill"] = partial(qwen.encode, allowed_special="all")
    print_race("Qwen, 20 turns of 100", list(map(as_chatml, parts(bench.prompts(100), 20))), calls, "tokenizers")
    turns = bench.some(62, 2000)
    growing = [as_chatml(turns[:count]) for count in range(50, 62)]
    print_race("Qwen, a chat of 110 kB that is sent again each turn", growing, calls, "tokenizers")


def padded(bench: Bench) -> None:
    """A model's input IDs for 32 texts, with BERT."""
    tokenizers = bench.tokenizers("bert", "nanotoken tokie")

    def by_settings(t: Any, width: int) -> Any:
        t.enable_truncation(width)
        t.enable_padding()
        return lambda texts: [row.ids for row in t.encode_batch(texts)]

    def as_lists(rows: Any) -> list[list[int]]:
        return rows if isinstance(rows, list) else rows.tolist()

    def ways(width: int) -> dict[str, Any]:
        return {
            "tokmill": lambda t: lambda texts: t.encode_padded(texts, max_length=width)["input_ids"],
            "nanotoken": lambda t: lambda texts: t.encode_batch_padded(texts, max_length=width)["input_ids"],
            "tokenizers": partial(by_settings, width=width),
            "tokie": partial(by_settings, width=width),
        }

    for length, width, count in ((100, 128, 60), (2000, 512, 18), (10_000, 256, 12)):
        texts = bench.some(32 * max(ROUNDS + 1, int(count * bench.scale)), length)
        title = f"32 × {length:,} characters, cut to {width} tokens"
        print_race(title, parts(texts, 32), bind(tokenizers, ways(width)), "tokenizers", as_lists)


def patterns(bench: Bench) -> None:
    """Other models' split patterns, on the ranks of cl100k_base, for 5,000 characters."""
    file = str(bench.folder / "cl100k_base.tiktoken")
    peers = bench.tokenizers("cl100k_base", "fastokens gigatoken")
    ranks = peers["tiktoken"]._mergeable_ranks
    for name, pattern in PATTERNS.items():
        reference = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        ours = tokmill.from_file(file, pattern=pattern)
        calls = {"tokmill": ours.encode_ordinary, "tiktoken": reference.encode_ordinary}
        if "fastokens" in peers:
            fast = type(peers["fastokens"]).from_tiktoken(file, pattern, {})
            calls["fastokens"] = lambda text, t=fast: t.encode(text).ids
        # It takes only patterns that it has a name for.
        if "gigatoken" in peers and name == "Kimi":
            giga = type(peers["gigatoken"]).from_tiktoken(file, "kimi")
            calls["gigatoken"] = lambda text, t=giga: t.encode(text).tolist()
        print_race(f"{name}'s pattern", bench.prompts(5000, 3), calls, "tiktoken")


def formats(bench: Bench) -> None:
    """Each tokenizer.json that compare.py leaves out, for 3,000 characters of each file."""
    bpe = "fastokens gigatoken tokenizers-1"
    unigram = "splintr tokie tokenizers-1"
    for name, peers in {"qwen": bpe, "smollm2": bpe, "llama-style": bpe, "t5": unigram, "xlmr": unigram}.items():
        calls = bench.encoders(f"{name}.json", peers)
        for path in bench.paths:
            print_race(f"{name}, {path.stem}", bench.prompts(3000, 1.5, path), calls, "tokenizers")


def portable(bench: Bench) -> None:
    """With no vector code."""
    # The level is chosen at import.
    if os.environ.get("TOKMILL_SIMD") != "portable":
        subprocess.run([sys.executable, *sys.argv], env=os.environ | {"TOKMILL_SIMD": "portable"}, check=True)
        return
    calls = bench.encoders(O200K, "")
    print_race("A prompt of 5,000 characters, o200k_base", bench.prompts(5000, 4), calls, "tiktoken")
