"""Tells PyInstaller what a frozen program needs of tokmill, and which extras it can do without."""

from collections.abc import Iterator
from importlib.util import find_spec
from types import CodeType
from typing import Any

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

# What we import from the large libraries behind our extras, and the calls that need it.
EXTRAS = {
    "genai_prices": {"cost"},
    "huggingface_hub.errors": {"from_pretrained"},
    "pyarrow.parquet": {"count_arrow", "encode_arrow", "shard"},
}

datas = collect_data_files("tokmill", includes=["vocab/*"])
# Commands, plugins and whatever the native module imports are all found by name at run time.
hiddenimports = [
    "numpy",
    *collect_submodules("tokmill", lambda name: name != "tokmill._pyinstaller"),
    *collect_submodules("tiktoken_ext", lambda name: name != "tiktoken_ext.openai_public"),
]
# This holds only for tokmill's own imports: a program that imports one of these gets it.
excludedimports = ["blobfile", "ray", *(module.partition(".")[0] for module in EXTRAS)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def hook(api: Any) -> None:
    """Adds the extras whose calls are named in the modules that import tokmill."""
    importers = api.module_graph.get_code_using("tokmill")
    named = {name for module, code in importers.items() if module.split(".")[0] != "tokmill" for name in _names(code)}
    needed = [module for module, calls in EXTRAS.items() if calls & named and find_spec(module.partition(".")[0])]
    api.add_imports(*needed)
    if "genai_prices" in needed:
        # It reads its own version as it is imported.
        api.add_datas(copy_metadata("genai-prices"))
