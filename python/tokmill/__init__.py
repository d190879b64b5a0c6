"""The fastest exact tokenizer for language models.

>>> import tokmill as tiktoken
>>> tiktoken.get_encoding("gpt2").encode("hello world")
[31373, 995]
"""

from . import core, registry
from ._native import VERSION as __version__
from ._native import Chunk, StreamDecoder
from .core import Encoding
from .registry import get_encoding, list_encoding_names

__all__ = [
    "Chunk",
    "Encoding",
    "Packed",
    "StreamDecoder",
    "__version__",
    "accelerate",
    "chat",
    "core",
    "cost",
    "encoding_for_model",
    "encoding_name_for_model",
    "from_file",
    "from_merges",
    "from_pretrained",
    "get_encoding",
    "install",
    "list_encoding_names",
    "load",
    "model",
    "pack",
    "registry",
    "resolve",
    "shard",
    "train",
]

# Importing `typing` takes longer than loading a tokenizer, so no module that a start needs does so.
TYPE_CHECKING = False

# These are imported on first use, to keep `import tokmill` quick.
if TYPE_CHECKING:
    from . import chat, load, model
    from ._cost import cost
    from ._loaders import from_file, from_merges, from_pretrained, resolve
    from ._pack import Packed, pack
    from ._shard import shard
    from ._train import train
    from ._transformers import accelerate
    from .model import encoding_for_model, encoding_name_for_model
    from .tiktoken import install
else:
    _HOMES = {
        "Packed": "._pack",
        "accelerate": "._transformers",
        "cost": "._cost",
        "encoding_for_model": ".model",
        "encoding_name_for_model": ".model",
        "from_file": "._loaders",
        "from_merges": "._loaders",
        "from_pretrained": "._loaders",
        "install": ".tiktoken",
        "pack": "._pack",
        "resolve": "._loaders",
        "shard": "._shard",
        "train": "._train",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("chat", "load", "model", "tiktoken"):
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(import_module(_HOMES[name], __name__), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
