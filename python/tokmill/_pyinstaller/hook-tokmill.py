"""Tells PyInstaller what a frozen program needs of tokmill, and which libraries it can do without."""

from collections.abc import Iterator
from importlib.util import find_spec
from types import CodeType
from typing import Any

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

# What we import from large libraries, and the calls that need it. A function counts in a module that imports tokmill.
FUNCTIONS = {
    "genai_prices": {"cost"},
    "huggingface_hub.errors": {"from_pretrained"},
    "pyarrow.parquet": {"shard"},
}
# A method counts in any module, since an Encoding is passed around.
METHODS = {
    "numpy": {"count_arrow", "encode_arrow", "encode_batch_flat", "encode_padded", "encode_to_numpy"},
    "pyarrow.parquet": {"count_arrow", "encode_arrow"},
}

datas = collect_data_files("tokmill", includes=["vocab/*"])
# Commands, plugins and whatever the native module imports are all found by name at run time.
hiddenimports = [
    *collect_submodules("tokmill", lambda name: name != "tokmill._pyinstaller"),
    *collect_submodules("tiktoken_ext", lambda name: name != "tiktoken_ext.openai_public"),
]
# This holds only for tokmill's own imports: a program that imports one of these gets it.
excludedimports = ["blobfile", "ray", "tokenizers", "transformers"]
excludedimports += [module.partition(".")[0] for module in FUNCTIONS | METHODS]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _called(calls: dict[str, set[str]], modules: dict[str, CodeType]) -> set[str]:
    """The libraries whose calls are named in these modules, other than our own."""
    named = {name for module, code in modules.items() if module.split(".")[0] != "tokmill" for name in _names(code)}
    return {library for library, names in calls.items() if names & named}


def hook(api: Any) -> None:
    """Adds the libraries whose calls the program names, if they are installed."""
    graph = api.module_graph
    everything = {node.identifier: node.code for node in graph.iter_graph() if getattr(node, "code", None)}
    called = _called(FUNCTIONS, graph.get_code_using("tokmill")) | _called(METHODS, everything)
    needed = [module for module in sorted(called) if find_spec(module.partition(".")[0])]
    api.add_imports(*needed)
    if "genai_prices" in needed:
        # It reads its own version as it is imported.
        api.add_datas(copy_metadata("genai-prices"))
