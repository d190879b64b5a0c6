"""The files of a model's folder."""

from __future__ import annotations

import io
import os

from .. import _native
from .._storage import MAX_FILE_SIZE, read_to_limit, too_large

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# In order of preference: a model's files can disagree, and tokenizer.json is the one that transformers uses.
TOKENIZER_FILES = (
    "tokenizer.json",
    "tekken.json",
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
CONFIG_FILE = "tokenizer_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"


def spelling(token: Any) -> Any:
    """A config gives a token as a str, or as an object with that as its content."""
    return token.get("content") if isinstance(token, dict) else token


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

    def scan(self, path: str) -> bytes | _native.Scanned:
        """`read`, but a file that may have an image is only hashed."""
        scanned = _native.scan(path) if os.path.getsize(path) <= MAX_FILE_SIZE else None
        if scanned is None:
            return self.read(path)
        self.files_read.append(path)
        return scanned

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
        others = [file for file in os.listdir(self.path) if file.lower().endswith((".tiktoken", ".model"))]
        if len(others) != 1:
            raise FileNotFoundError(f"the folder {self.path} has none of {', '.join(TOKENIZER_FILES)}")
        return os.path.join(self.path, others[0])

    def config(self) -> dict[str, Any]:
        """The settings that transformers saves beside a tokenizer, with its chat template."""
        config: dict[str, Any] = {}
        # The later one wins.
        for name in (SPECIAL_TOKENS_FILE, CONFIG_FILE):
            if path := self.find(name):
                config |= self._read_object(path)
        if path := self.find(CHAT_TEMPLATE_FILE):
            config["chat_template"] = self._read_text(path)
        # The tokenizer's own file has these, and there may be thousands.
        config.pop("added_tokens_decoder", None)
        return config

    def _read_object(self, path: str) -> dict[str, Any]:
        import json

        try:
            return dict(json.loads(self.read(path)))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a JSON object: {error}") from error

    def _read_text(self, path: str) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.read(path)), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8: {error}") from error
