"""Records what a release saves and offers, for test_released.py to hold later versions to.

Run it once with the release on the path: `python tests/released.py`. A record is never made again or edited.
"""

import argparse
import inspect
import json
import pickle
from functools import partial
from importlib import import_module
from pathlib import Path

import tokmill
from tokmill._cli import COMMANDS

CORPUS = [
    "The miller mills the grain, and the mill turns all night.",
    "Lower wheels turn slower than the newest, widest ones.",
    "Ein Müller mahlt 120 Säcke Korn.",
]
TEXTS = ["The slowest miller  turns 12 wheels.\n", "Müller <tool> flour</s>語", ""]
MODULES = ["tokmill", *(f"tokmill.{name}" for name in ("chat", "core", "load", "model", "registry", "tiktoken"))]
SPECIAL = ["<s>", "</s>", "<pad>"]


def behaviour(enc):
    ids = [enc.encode(text, allowed_special="all", add_special_tokens=True) for text in TEXTS]
    return {
        "ids": ids,
        "ordinary": enc.encode_ordinary_batch(TEXTS),
        "decoded": enc.decode_batch(ids),
        "roles": [enc.bos_id, enc.eos_id, enc.pad_id, enc.unk_id],
        "special": sorted(enc.special_tokens_set),
        "n_vocab": enc.n_vocab,
    }


def parameters(function):
    """Each one's name, kind and default. None for what cannot be called."""
    if not callable(function):
        return None
    try:
        found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    except ValueError:
        return None
    return [f"{p.name} {p.kind.name} {'required' if p.default is p.empty else repr(p.default)}" for p in found]


def public_names():
    for module in map(import_module, MODULES):
        for name in getattr(module, "__all__", None) or dir(module):
            value = getattr(module, name)
            is_ours = name.isupper() or getattr(value, "__module__", None) == module.__name__
            if hasattr(module, "__all__") or (is_ours and not name.startswith("_") and name != "TYPE_CHECKING"):
                yield f"{module.__name__}:{name}", value
    for name in ("Encoding", "Chunk", "StreamDecoder"):
        members = inspect.getmembers(getattr(tokmill, name))
        yield from ((f"tokmill:{name}.{member}", value) for member, value in members if not member.startswith("_"))


def flags(command):
    """Each spelling of each option, and each positional argument's place, with what it takes."""
    parser = argparse.ArgumentParser()
    import_module(f"tokmill._cli.{command}").add_arguments(parser)
    found = {}
    for nth, action in enumerate(parser._get_positional_actions()):
        found[f"argument {nth}"] = {"nargs": action.nargs, "required": action.nargs in (None, "+")}
    for action in parser._get_optional_actions():
        for spelling in action.option_strings:
            found[spelling] = {"nargs": action.nargs, "required": action.required}
            if action.choices:
                found[spelling]["choices"] = list(action.choices)
    return found


def save_files(folder):
    """Gives the options that each file needs to load."""
    train = partial(tokmill.train, CORPUS)
    byte_bpe = train(vocab_size=280, pattern="gpt2", special_tokens=SPECIAL)
    wordpiece = train(vocab_size=90, model="wordpiece", lowercase=True)
    bpe = train(vocab_size=70, byte_level=False, special_tokens=SPECIAL)
    unigram = train(vocab_size=50, model="unigram", special_tokens=SPECIAL)
    saved = {
        "ranks.tiktoken": byte_bpe,
        "merges.txt": byte_bpe,
        "byte-bpe.json": byte_bpe.with_tokens(["flour"]),
        "vocab.txt": wordpiece,
        "wordpiece.json": wordpiece,
        "bpe.model": bpe.with_tokens(["flour"]),
        "bpe.json": bpe,
        "unigram.model": unigram.with_tokens(["<tool>"], special=True),
        "unigram.json": unigram,
    }
    for name, enc in saved.items():
        enc.save(folder / name)
    options = {"ranks.tiktoken": {"pattern": byte_bpe._pat_str}, "vocab.txt": {"lowercase": True}}
    return {name: options.get(name, {}) for name in saved}


def record(folder):
    options = save_files(folder)
    files = {name: tokmill.from_file(folder / name, **options[name]) for name in options}
    for name, enc in files.items():
        enc.name = name
    pickled = {name: files[name] for name in ("ranks.tiktoken", "wordpiece.json", "bpe.model", "unigram.json")}
    pickled |= {f"{name} with words": enc.with_tokens(["wheels"]) for name, enc in pickled.items()}
    pickled["ranks with special tokens"] = files["ranks.tiktoken"].with_tokens(["<tool>", "<pad>"], special=True)
    pickled["by name"] = gpt2 = tokmill.get_encoding("gpt2")
    chunks = gpt2.chunk("one two three", 2)
    others = {
        "chunks": chunks,
        "packed": tokmill.pack(chunks, gpt2, 2),
        "count": tokmill.chat.Count(3, True, {"framing": 3}),
        "shown": gpt2.show("one two"),
        "functions": [tokmill.from_file, tokmill.from_pretrained, tokmill.resolve, tokmill.pack, tokmill.cost],
    }
    (folder / "encodings.pickle").write_bytes(pickle.dumps(pickled))
    (folder / "others.pickle").write_bytes(pickle.dumps(others))
    facts = {
        "files": {name: {"options": options[name], "behaviour": behaviour(enc)} for name, enc in files.items()},
        "pickles": {name: behaviour(enc) for name, enc in pickled.items()},
        "names": {name: parameters(value) for name, value in public_names()},
        "commands": {command: flags(command) for command in COMMANDS},
    }
    for part, entries in facts.items():
        lines = [f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in entries.items()]
        (folder / f"{part}.record.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    new_folder = Path(__file__).with_name(f"saved-{tokmill.__version__}")
    new_folder.mkdir()
    record(new_folder)
