"""Writes small GGUF files."""

import struct

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(2, 7)


def string(text):
    data = text.encode(errors="surrogateescape")
    return struct.pack("<Q", len(data)) + data


def typed(value):
    """Its type and its bytes. An int is unsigned, and signed in a list."""
    if isinstance(value, str):
        return 8, string(value)
    if isinstance(value, list):
        kinds, items = zip(*map(typed, value), strict=True)
        return 9, struct.pack("<IQ", 5 if kinds[0] == 4 else kinds[0], len(value)) + b"".join(items)
    kind, code = {bool: (7, "?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(code, value)


def field(key, value):
    kind, data = typed(value)
    return string(key) + struct.pack("<I", kind) + data


def gguf(model, tokens, kinds=None, *, others=None, **fields):
    """`kinds` has the tokens that are not normal. Each of `fields` is a key after "tokenizer.ggml."."""
    kinds = kinds or {}
    tokens = [*tokens, *(token for token in kinds if token not in tokens)]
    types = [kinds.get(token, BYTE if token in BYTES else 1) for token in tokens]
    fields = {"model": model, "tokens": tokens, "token_type": types} | fields
    header = {"general.architecture": "llama"} | (others or {})
    header |= {f"tokenizer.ggml.{key}": value for key, value in fields.items() if value is not None}
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(header)) + b"".join(map(field, header, header.values()))
