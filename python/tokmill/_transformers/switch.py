"""`install(transformers=True)`: wraps the ways to get a tokenizer, as soon as their modules have been imported."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import accelerate_constructed, accelerate_loaded

# What is still to be done, by module.
_WAITING = {
    "transformers.tokenization_utils_base": accelerate_loaded,
    "transformers.tokenization_utils_tokenizers": accelerate_constructed,
}


def _wrap(module: ModuleType) -> None:
    if action := _WAITING.pop(module.__name__, None):
        action(module)


class _WrappingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _wrap(module)


class _Finder:
    """It finds what the finders after it find."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _WAITING:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = _WrappingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


_FINDER = _Finder()


def switch_on() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    for name in _WAITING.keys() & sys.modules.keys():
        # Unlike a look at `sys.modules`, this waits for another thread that is still importing the module.
        __import__(name)
        _wrap(sys.modules[name])
