"""Supplies the modules of tiktoken that lie outside its package, if no other finder has them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class MissingModules:
    """A finder for the end of `sys.meta_path`, and the loader of what it finds."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in ("tiktoken_ext", "tiktoken_ext.openai_public"):
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, is_package=name == "tiktoken_ext")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "tiktoken_ext.openai_public":
            from . import openai_public

            public = {name: value for name, value in vars(openai_public).items() if not name.startswith("_")}
            vars(module).update(public)


MISSING_MODULES = MissingModules()
