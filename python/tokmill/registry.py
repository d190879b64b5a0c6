"""Encodings by name: the built-in ones, and those of `tiktoken_ext` plugins."""

from __future__ import annotations

import os
import sys
from _thread import RLock

from ._vocabularies.openai import BUILT_IN, BuiltIn
from .core import Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Constructors = dict[str, Callable[[], dict[str, Any]]]

ENCODINGS: dict[str, Encoding] = {}
# As in tiktoken, this is None until a name is first looked up, and programs may change or replace it. A built-in name
# needs no search for plugins, so its lookup deletes the None, and `__getattr__` searches if a program reads the table.
ENCODING_CONSTRUCTORS: Constructors | None = None

# The class behind threading.RLock. Importing `threading` would slow every start.
_lock = RLock()


def _renew_lock() -> None:
    """A forked child does not have the thread that may have held the lock."""
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def _available_plugin_modules() -> list[str]:
    import pkgutil

    try:
        import tiktoken_ext
    except ImportError:
        return []
    # openai_public is tiktoken's own list of the built-in encodings.
    found = (module.name for module in pkgutil.iter_modules(tiktoken_ext.__path__))
    return [f"tiktoken_ext.{name}" for name in found if name != "openai_public"]


def _add_plugin(constructors: Constructors, plugin: str) -> None:
    import importlib

    added = getattr(importlib.import_module(plugin), "ENCODING_CONSTRUCTORS", None)
    if added is None:
        raise ValueError(f"the tiktoken plugin {plugin} does not define ENCODING_CONSTRUCTORS")
    if taken := constructors.keys() & added.keys():
        raise ValueError(f"Duplicate encoding name {min(taken)} in the tiktoken plugin {plugin}")
    constructors.update(added)


def _find_constructors() -> Constructors:
    global ENCODING_CONSTRUCTORS
    with _lock:
        constructors: Constructors | None = globals().get("ENCODING_CONSTRUCTORS")
        if constructors is not None:
            return constructors
        constructors = dict(BUILT_IN)
        # Set before the search, because a plugin may look a name up as it is imported.
        ENCODING_CONSTRUCTORS = constructors
        try:
            for plugin in _available_plugin_modules():
                _add_plugin(constructors, plugin)
        except BaseException:
            ENCODING_CONSTRUCTORS = None
            raise
        return constructors


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "ENCODING_CONSTRUCTORS":
            return _find_constructors()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _constructor_of(name: str) -> Callable[[], dict[str, Any]]:
    if name in BUILT_IN and globals().get("ENCODING_CONSTRUCTORS") is None:
        globals().pop("ENCODING_CONSTRUCTORS", None)
        return BUILT_IN[name]
    constructors = _find_constructors()
    if name not in constructors:
        raise ValueError(f"Unknown encoding {name}. These are known: {', '.join(constructors)}")
    return constructors[name]


def _build(name: str) -> Encoding:
    constructor = _constructor_of(name)
    if not isinstance(constructor, BuiltIn):
        return Encoding(**constructor())
    return Encoding._from_spec(constructor.name, constructor.spec())


def get_encoding(encoding_name: str) -> Encoding:
    """The encoding with this name, such as "o200k_base". It is loaded once, and then shared."""
    if not isinstance(encoding_name, str):
        raise ValueError(f"expected the name of an encoding as a str, and got {type(encoding_name).__name__}")
    if encoding := ENCODINGS.get(encoding_name):
        return encoding
    with _lock:
        if encoding_name not in ENCODINGS:
            ENCODINGS[encoding_name] = _build(encoding_name)
        return ENCODINGS[encoding_name]


def list_encoding_names() -> list[str]:
    return list(_find_constructors())


Encoding._registry = sys.modules[__name__]
