"""Where files are kept, and how they are written and downloaded."""

import io
import os

Path = str | os.PathLike[str]

MAX_FILE_SIZE = 1 << 30
BLOCK_SIZE = 1 << 20


def path_of(argument: str, value: object) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{argument} must be a str or a path, not {type(value).__name__}")
    return os.fsdecode(value)


def too_large(name: Path) -> ValueError:
    return ValueError(f"{name} is over 1 GiB, which no tokenizer file is")


def read_to_limit(stream: io.BufferedIOBase, name: str) -> bytes:
    """All of a stream whose length is not known beforehand."""
    content = io.BytesIO()
    while block := stream.read(BLOCK_SIZE):
        if content.tell() + len(block) > MAX_FILE_SIZE:
            raise too_large(name)
        content.write(block)
    return content.getvalue()
