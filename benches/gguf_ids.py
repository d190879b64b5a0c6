"""Compares the IDs of GGUF files with those of llama.cpp itself, and exits with 1 if any differ.

    python benches/gguf_ids.py LIBLLAMA MODEL.gguf... [--corpus FILE...] [--scalars]

LIBLLAMA is llama.cpp's shared library, such as lib/libllama.so of conda-forge's llama.cpp 9222. The texts are awkward
mixtures with each model's added tokens among them, and the start of each corpus. `--scalars` tries each character.
"""

import argparse
import random
import sys
from pathlib import Path

from llama import Llama
from tables import print_head, print_row
from texts import read_documents

import tokmill

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families import tricky_texts


def mixed_texts(encoding: tokmill.Encoding, count: int) -> list[str]:
    rng = random.Random(0)
    special = sorted(encoding.special_tokens_set)
    others = [token for token, _ in encoding._unflagged_tokens()]
    tokens = [token for kind in (special, others) for token in kind[:20] + rng.sample(kind, min(20, len(kind)))]
    extra = [*tokens, *(token[: len(token) // 2] for token in tokens[::4]), "~", "$", "`", "ло….", "1234567", "ÉCole"]
    return list(tricky_texts(count, extra=extra))


def differs(ours: tokmill.Encoding, theirs: Llama, text: str) -> bool:
    framed = ours.encode(text, allowed_special="all", add_special_tokens=True)
    if framed != theirs.encode(text, add_special=True, parse_special=True):
        return True
    return ours.encode_ordinary(text) != theirs.encode(text)


def shrunk(ours: tokmill.Encoding, theirs: Llama, text: str) -> str:
    """A short text that still differs."""
    size = len(text)
    while size := size // 2:
        for at in reversed(range(0, len(text), size)):
            if differs(ours, theirs, shorter := text[:at] + text[at + size :]):
                text = shorter
    return text


def differing_scalars(ours: tokmill.Encoding, theirs: Llama, codes: range) -> list[int]:
    text = "".join(f"a{chr(code)}'s A{chr(code)}1 " for code in codes if not 0xD800 <= code < 0xE000)
    if len(codes) <= 0x100 and ours.encode_ordinary(text) == theirs.encode(text):
        return []
    if len(codes) == 1:
        return [*codes]
    half = len(codes) // 2
    return differing_scalars(ours, theirs, codes[:half]) + differing_scalars(ours, theirs, codes[half:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--corpus", nargs="*", default=[])
    parser.add_argument("--megabytes", type=float, default=0.1, help="of each corpus")
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--scalars", action="store_true")
    args = parser.parse_args()
    documents = [text for path in args.corpus for text in read_documents(path, args.megabytes)]
    print_head("Model", "Roles", "Texts", "Differing", "Examples")
    has_failed = False
    for path in args.models:
        ours = tokmill.from_file(path)
        theirs = Llama(args.library, path)
        texts = mixed_texts(ours, args.texts) + documents
        wrong = [text for text in texts if differs(ours, theirs, text)]
        examples = sorted({shrunk(ours, theirs, text) for text in wrong[:5]})
        if args.scalars:
            blocks = (range(0x32400), range(0xE0000, 0xE0200))
            codes = [code for block in blocks for code in differing_scalars(ours, theirs, block)]
            examples += [f"{len(codes)} characters", *(f"U+{code:04X}" for code in codes[:12])] if codes else []
        has_same_roles = [ours.bos_id, ours.eos_id, ours.pad_id] == theirs.roles()
        print_row(path.name, "same" if has_same_roles else "other", len(texts), len(wrong), ascii(examples))
        has_failed |= bool(examples) or not has_same_roles
        theirs.close()
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
