"""The structure of the Python package, read from its source."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import tokmill

PACKAGE = Path(tokmill.__file__).parent


def name_of(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    """Those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), name_of(path.with_name("__init__.py")))
            for alias in node.names:
                submodule = f"{source}.{alias.name}"
                yield submodule if submodule in {*MODULES, "tokmill._native"} else source


def test_no_import_runs_in_a_circle():
    graph = {name: MODULES.keys() & imports_of(path) for name, path in MODULES.items()}
    assert {"tokmill._save", "tokmill._show"} <= graph["tokmill.core"]
    # This raises an error that lists the circle.
    TopologicalSorter(graph).prepare()


def test_only_tiktokens_public_modules_are_outside_a_package():
    loose = {path.stem for path in PACKAGE.glob("*.py")} - {"__init__", "__main__"}
    assert loose == {"core", "load", "model", "registry", "tiktoken"}
