"""tokmill beside tiktoken: pytest benches --text FILE.

Every round gets a new encoding and new `str` objects, so no cache has seen the text that is timed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import tiktoken
from libraries import as_bytes
from texts import read_documents

import tokmill

JOBS: dict[str, Callable[[Any, list[str]], list[Any]]] = {
    "encode": lambda enc, texts: [enc.encode(text, disallowed_special=()) for text in texts],
    "encode_to_numpy": lambda enc, texts: [enc.encode_to_numpy(text, disallowed_special=()) for text in texts],
    "encode_ordinary_batch": lambda enc, texts: enc.encode_ordinary_batch(texts),
}


@pytest.mark.parametrize("library", [tokmill, tiktoken], ids=lambda library: library.__name__)
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_speed(benchmark: Any, pytestconfig: pytest.Config, path: str, name: str, job: str, library: Any) -> None:
    def documents() -> list[str]:
        return read_documents(path, pytestconfig.getoption("megabytes"))

    expected = list(map(as_bytes, tiktoken.get_encoding(name).encode_ordinary_batch(documents())))
    results: list[Any] = []

    def fresh() -> tuple[tuple[Any, list[str]], dict[str, Any]]:
        library.registry.ENCODINGS.clear()
        enc = library.get_encoding(name)
        JOBS[job](enc, ["Set up on first use."])
        return (enc, documents()), {}

    def run(enc: Any, texts: list[str]) -> None:
        results.append(JOBS[job](enc, texts))

    def check(*_: Any) -> None:
        assert list(map(as_bytes, results.pop())) == expected

    benchmark.group = f"{name} {job} {Path(path).name}"
    benchmark.pedantic(run, setup=fresh, teardown=check, rounds=3)
