"""manifest.json, which users store, so every later release must read it.

Keys may be added, and a reader ignores those that it does not know. No key may be removed or change its meaning, and
a new setting needs a default for the manifests that lack it. Anything else needs a new `VERSION`, and code that still
reads the old ones. docs/corpora.md describes each key, and tests/test_shard_manifest.py holds a stored folder.
"""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import _native
from . import json_stream
from .inputs import Inputs
from .names import JOURNAL, MANIFEST
from .settings import RULES, Settings

KIND = "tokmill-shards"
VERSION = 1

# As in the file, except that "inputs" is an `Inputs`. A *plan* is the part that is known before any work is done.
Manifest = dict[str, Any]


def plan(settings: Settings, inputs: Inputs) -> Manifest:
    encoding = settings.encoding
    return {
        "kind": KIND,
        "version": VERSION,
        "tokmill": _native.VERSION,
        "tokenizer": {
            "name": encoding.name,
            "fingerprint": _native.sha256(encoding._canonical_form()),
            "n_vocab": encoding.n_vocab,
            "markers": settings.markers,
        },
        "settings": settings.record(),
        "inputs": inputs,
    }


def rules(stored: Manifest) -> Any:
    return stored["settings"].get("rules", 1)


def dump_plan(plan: Manifest) -> Iterator[bytes]:
    """On one line."""
    records = (input.record() for input in plan["inputs"])
    return json_stream.dump(plan, "inputs", records, len(plan["inputs"]), indent=None)


def dump(manifest: Manifest, counts: Iterable[dict[str, int]]) -> Iterator[bytes]:
    """`counts` has the documents and tokens of each input."""
    records = (input.record() | count for input, count in zip(manifest["inputs"], counts, strict=True))
    return json_stream.dump(manifest, "inputs", records, len(manifest["inputs"]), indent=1)


def pack_inputs(records: Iterator[Any]) -> Inputs:
    inputs = Inputs()
    for record in records:
        inputs.add_record(record)
    return inputs


def _list_inputs(records: Iterator[Any]) -> list[Any]:
    return [record | {"format": sys.intern(record["format"])} for record in records]


def read(path: str) -> Manifest:
    return _read(path, pack_inputs)


def load(path: str) -> dict[str, Any]:
    """Just what the file holds, for the user."""
    return _read(path, _list_inputs)


def _read(path: str, collect: Callable[[Iterator[Any]], Any]) -> dict[str, Any]:
    with open(path, "rb") as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))
        try:
            stored: dict[str, Any] = json_stream.load(iter(lambda: text.read(json_stream.BLOCK), ""), "inputs", collect)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged, or was not written by tokmill: {error}") from error
    check_kind(path, stored)
    return stored


def check_kind(path: str, stored: Any) -> None:
    """Refuses what is not a manifest or plan that this release knows."""
    if not isinstance(stored, dict) or stored.get("kind") != KIND:
        raise ValueError(f"{path} was not written by tokmill: choose an empty folder")
    if stored.get("version") != VERSION:
        raise ValueError(f"{path} has version {stored.get('version')!r}, and we know {VERSION}: upgrade tokmill")
    with expecting_keys(path):
        if rules(stored) not in range(1, RULES + 1):
            raise ValueError(f"{path} has rules {rules(stored)!r}, and we know up to {RULES}: upgrade tokmill")


@contextmanager
def expecting_keys(path: str) -> Iterator[None]:
    """For code that looks into what was read from `path`."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error


def holds_job(folder: str) -> bool:
    """Whether the folder has a manifest or a journal of ours, by their first bytes."""
    for name in (MANIFEST, JOURNAL):
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                if f'"{KIND}"'.encode() in file.read(100):
                    return True
    return False
