"""Stands in for tiktoken inside other libraries.

`Encoding` gives this as its module, because some of them look for "tiktoken" in the name of its type. Pickles name it
too, so it must stay importable from here.
"""

import sys

from . import core, load, model, registry
from ._drop_in.missing import MISSING_MODULES
from .core import Encoding

__all__ = ["Encoding", "install"]


def install(*, transformers: bool = False) -> None:
    """Make `import tiktoken` give tokmill from here on, in this process. Call it before importing what uses it.

    With `transformers`, also `accelerate` every tokenizer that transformers loads from here on.
    """
    package = sys.modules["tokmill"]
    if sys.modules.get("tiktoken") not in (None, package):
        import warnings

        message = "tiktoken is already imported, and the modules that imported it keep it: call install() earlier"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    sys.modules["tiktoken"] = package
    for module in (core, load, model, registry):
        sys.modules[module.__name__.replace("tokmill", "tiktoken")] = module
    if MISSING_MODULES not in sys.meta_path:
        sys.meta_path.append(MISSING_MODULES)
    if transformers:
        from ._transformers.switch import switch_on

        switch_on()
