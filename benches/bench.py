"""What each case of calls.py is given: text that no library has seen, and the libraries that are installed."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from libraries import Calls, Vocabulary, load
from race import Call
from texts import each_document, parts, spells_special_token


class Bench:
    def __init__(self, folder: Path, paths: list[Path], scale: float) -> None:
        self.folder = folder
        self.paths = paths
        self.scale = scale
        self._unread: dict[Path, Iterator[str]] = {path: each_document(path) for path in paths}

    def documents(self, megabytes: float, path: Path | None = None) -> list[str]:
        """The next ones of a file, which is the first if none is named."""
        path = path or self.paths[0]
        documents = []
        room = megabytes * self.scale * 1e6
        for document in self._unread[path]:
            if spells_special_token(document):
                continue
            documents.append(document)
            room -= len(document.encode())
            if room <= 0:
                return documents
        sys.exit(f"{path} has too little text: lower --scale")

    def prompts(self, length: int, megabytes: float = 1.5, path: Path | None = None) -> list[str]:
        return parts("\n".join(self.documents(megabytes, path)), length)

    def some(self, count: int, length: int) -> list[str]:
        """So many prompts, at any scale."""
        prompts: list[str] = []
        while len(prompts) < count:
            prompts += self.prompts(length, (count - len(prompts) + 1) * length / self.scale / 1e6)
        return prompts[:count]

    def vocabulary(self, name: str) -> Vocabulary:
        """A name that ends in .json asks for the tokenizer.json, even beside a SentencePiece model."""
        return Vocabulary(self.folder, name.removesuffix(".json"), name.endswith(".json"))

    def libraries(self, name: str, peers: str) -> dict[str, Calls]:
        """tokmill, the vocabulary's reference, and those of the peers that can load it."""
        vocabulary = self.vocabulary(name)
        found = {library: _load(library, vocabulary) for library in ("tokmill", vocabulary.reference)}
        for peer in peers.split():
            try:
                found[peer] = _load(peer, vocabulary)
            except Exception as error:
                print(f"{peer} cannot run {name}: {error!r:.100}", file=sys.stderr)
        return found

    def encoders(self, name: str, peers: str) -> dict[str, Call]:
        return {library: calls.to_list for library, calls in self.libraries(name, peers).items()}

    def tokenizers(self, name: str, peers: str) -> dict[str, Any]:
        return {library: calls.tokenizer for library, calls in self.libraries(name, peers).items()}


_load = cache(load)


def bind(tokenizers: dict[str, Any], ways: dict[str, Any]) -> dict[str, Call]:
    """The call that each of `ways` makes from its library's tokenizer, if that is among `tokenizers`."""
    return {library: way(tokenizers[library]) for library, way in ways.items() if library in tokenizers}
