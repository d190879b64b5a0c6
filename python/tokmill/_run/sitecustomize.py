"""`tokmill run` puts this folder on PYTHONPATH, so every Python that it leads to imports this as it starts.

That Python may be of any version, and need not have tokmill. Nothing is imported until the program asks for tiktoken or
transformers.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(FOLDER)


class OwnCopy:
    """The last finder. It lends the tokmill of `tokmill run` to an environment that has none."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "tokmill":
            return None
        from importlib.machinery import EXTENSION_SUFFIXES, PathFinder

        fits = any(os.path.exists(os.path.join(PACKAGE, "_native" + suffix)) for suffix in EXTENSION_SUFFIXES)
        return PathFinder.find_spec(name, [os.path.dirname(PACKAGE)]) if fits else None


class Switches:
    """The first finder, and the loader of `tiktoken`."""

    def __init__(self) -> None:
        self.awaited = {"tiktoken", "tiktoken_ext", "transformers"}
        self.own_spec: Any = None

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        # A search for a package may only be asking whether it is there. One for a submodule means that it is imported.
        package, dot, _ = name.partition(".")
        if package not in self.awaited or bool(dot) != (package == "transformers") or not self.has_tokmill():
            return None
        from importlib.machinery import ModuleSpec
        from importlib.util import find_spec

        if package == "tiktoken":
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        self.awaited.discard(package)
        if package == "transformers":
            __import__("tokmill._transformers.switch", fromlist=["switch_on"]).switch_on()
        else:
            __import__("tokmill").install()
        # The search that is under way may miss the finders that were just added.
        return find_spec(name)

    def has_tokmill(self) -> bool:
        from importlib.util import find_spec

        spec = find_spec("tokmill")
        folders = spec.submodule_search_locations if spec else None
        # A release from before `tokmill run` has no such folder.
        if any(os.path.isdir(os.path.join(folder, os.path.basename(FOLDER))) for folder in folders or ()):
            return True
        self.awaited.clear()
        print(f"tokmill: {sys.executable} runs as usual: install this release of tokmill for it", file=sys.stderr)
        return False

    def create_module(self, spec: "ModuleSpec") -> "Any":
        package = __import__("tokmill")
        self.own_spec = package.__spec__
        package.install()
        return package

    def exec_module(self, module: "Any") -> None:
        # The import has just overwritten it with tiktoken's.
        module.__spec__ = self.own_spec


def run_hidden_sitecustomize() -> None:
    """Python imports only the first module of this name, and the program may have one."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Switches())
    sys.meta_path.append(OwnCopy())
    run_hidden_sitecustomize()
