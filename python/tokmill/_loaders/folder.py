"""The files of a model's folder."""

from __future__ import annotations

import io
import os

from .. import _native
from .._storage import MAX_FILE_SIZE, read_to_limit, too_large

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These hold a whole tokenizer, and need no class of transformers around them.
SELF_CONTAINED_FILES = ("tokenizer.json", "tekken.json")
# In order of preference: a model's files can disagree, and tokenizer.json is the one that transformers uses.
TOKENIZER_FILES = (
    *SELF_CONTAINED_FILES,
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "merges.txt",
    "vocab.bpe",
    "vocab.txt",
)
VOCAB_BESIDE = {"merges.txt": "vocab.json", "vocab.bpe": "encoder.json"}


class Folder:
    """Finds and reads the files, and remembers which it has read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.files_read: list[str] = []

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_FILE_SIZE:
                raise too_large(path)
            # A pipe or a device has no size to check beforehand.
            data = file.read() if size else read_to_limit(file, path)
        self.files_read.append(path)
        return data

    def tokenizer(self, path: str, *, may_have_image: bool) -> bytes | _native.Scanned:
        """`read`, but of a GGUF model only the header is read, and a file that may have an image is only hashed."""
        found: bytes | _native.Scanned | None = _native.gguf_tokenizer(path)
        if found is None and may_have_image and os.path.getsize(path) <= MAX_FILE_SIZE:
            found = _native.scan(path)
        if found is None:
            return self.read(path)
        self.files_read.append(path)
        return found

    def find(self, *names: str) -> str | None:
        """The path of the first of these files that is there, in whatever letter case it was saved."""
        for name in names:
            exact = os.path.join(self.path, name)
            # A link that leads nowhere is an error to report, and no reason to load another file.
            if os.path.lexists(exact) and not os.path.isdir(exact):
                return exact
            try:
                others = os.listdir(self.path or ".")
            except OSError:
                continue
            for other in others:
                if other.lower() == name:
                    return os.path.join(self.path, other)
        return None

    def tokenizer_file(self) -> str:
        """A file with one of the usual names, or else the only one with a usual ending."""
        if path := self.find(*TOKENIZER_FILES):
            return path
        files = sorted(os.listdir(self.path))
        others = [file for file in files if file.lower().endswith((".tiktoken", ".model"))]
        models = [file for file in files if _is_gguf_with_tokenizer(file.lower())]
        if len(others or models) == 1:
            return os.path.join(self.path, (others or models)[0])
        if models:
            raise FileNotFoundError(f"the folder {self.path} has several GGUF models: name one, such as {models[0]}")
        raise FileNotFoundError(f"the folder {self.path} has none of {', '.join(TOKENIZER_FILES)}")

    def read_object(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path = self.find(name)
        if path is None:
            return {}
        import json

        try:
            return dict(json.loads(self.read(path)))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a JSON object: {error}") from error

    def read_text(self, path: str) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.read(path)), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8: {error}") from error


def _is_gguf_with_tokenizer(name: str) -> bool:
    """A model's projector for images has none, and of its parts, such as "-00002-of-00003", only the first has."""
    start, _, count = name.removesuffix(".gguf").rpartition("-of-")
    is_later_part = count.isdigit() and not start.endswith("-00001")
    return name.endswith(".gguf") and "mmproj" not in name and not is_later_part and not name.startswith(".")
