"""Checks the types of the arguments of `shard` and `train`. Each error names the argument."""

import io
import operator
import os
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from .._loaders import resolve
from ..core import Encoding

_PATH = (str, bytes, os.PathLike)


def _wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def path(name: str, value: object) -> str:
    if not isinstance(value, _PATH):
        raise _wrong_type(name, "a path", value)
    decoded = os.fsdecode(value)
    if not decoded or "\0" in decoded:
        raise ValueError(f"{name} must be a path, not {decoded!r}")
    return decoded


def paths(name: str, value: object, *, may_be_empty: bool = False) -> list[str]:
    """Reads an iterator once. A set is sorted, because its own order differs from one run to the next."""
    if isinstance(value, _PATH):
        return [path(name, value)]
    if not isinstance(value, Iterable) or isinstance(value, Mapping | io.IOBase):
        raise _wrong_type(name, "a path or a list of paths", value)
    found = [path(f"{name}[{nth}]", item) for nth, item in enumerate(value)]
    if not found and not may_be_empty:
        raise ValueError("no input was given")
    return sorted(found) if isinstance(value, set | frozenset) else found


def encoding(value: object) -> Encoding:
    if isinstance(value, bytes):
        return resolve(os.fsdecode(value))
    if not isinstance(value, Encoding | str | os.PathLike):
        raise _wrong_type("encoding", "a tokmill.Encoding, a name or a path", value)
    return resolve(value)


def string(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, "a str", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name} must be valid Unicode, not {value!r}") from None
    return value


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    chosen = string(name, value)
    if chosen not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {chosen!r}")
    return chosen


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool):
        raise _wrong_type(name, "an int", value)
    try:
        return operator.index(value)
    except TypeError:
        raise _wrong_type(name, "an int", value) from None


def flag(name: str, value: object) -> bool:
    """Also takes 0, 1, None and NumPy's booleans. A string such as "false" would count as true."""
    if not isinstance(value, Hashable) or value not in (True, False, None):
        raise _wrong_type(name, "True or False", value)
    return bool(value)


def token(name: str, value: Any) -> str | int | None:
    if value is None or isinstance(value, str | int):
        return value
    try:
        return operator.index(value)
    except TypeError:
        raise _wrong_type(name, "a str, an int or None", value) from None


def thread_count(value: object) -> int | None:
    if value is None:
        return None
    count = integer("num_threads", value)
    if count < 1:
        raise ValueError("num_threads must be greater than 0")
    return min(count, sys.maxsize)
