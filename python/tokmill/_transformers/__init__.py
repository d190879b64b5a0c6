"""Speeds up transformers' tokenizers in place. Importing this package imports neither transformers nor tokenizers."""

import logging
import sys
import warnings
from functools import wraps
from types import ModuleType
from typing import Any, TypeVar

LOG = logging.getLogger("tokmill")
Tokenizer = TypeVar("Tokenizer")

# The releases whose interface and results we are tested against. Other releases of tokenizers give other results.
KNOWN_VERSIONS = {"transformers": "5.", "tokenizers": "0.23."}
# Where a tokenizer keeps its `Ticket`.
TICKET = "_tokmill"


class Ticket:
    """Pickle and deepcopy drop a backend's hooks. This travels with the tokenizer, and hooks the backend of the copy.

    It holds no engine, so a pickle, and the cache key that `datasets` makes of one, do not change with use.
    """

    def __init__(self, backend: Any) -> None:
        self.backend = backend

    def __reduce__(self) -> tuple[Any, ...]:
        return hook_backend, (self.backend,)


def _versions_are_known() -> bool:
    for name, known in KNOWN_VERSIONS.items():
        version = __import__(name).__version__
        if not version.startswith(known):
            message = f"tokmill speeds up {name} {known}x, and this is {version}: the tokenizer is left as it is"
            LOG.info(message)
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            return False
    return True


def hook_backend(backend: Any) -> Ticket:
    """Pickles name this function, so it must stay importable from here."""
    if _versions_are_known():
        from .hooks import hook

        hook(backend)
    return Ticket(backend)


def accelerate(tokenizer: Tokenizer) -> Tokenizer:
    """Make a transformers tokenizer faster, in place, and return it. Every call gives what it gave before.

    What tokmill cannot do exactly is still done by tokenizers. If that is everything, the `tokmill` logger says why.

    >>> tokenizer = tokmill.accelerate(AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"))
    """
    kind = type(tokenizer).__name__
    if not any(base.__name__ == "PreTrainedTokenizerBase" for base in type(tokenizer).__mro__):
        hint = ": pass its .tokenizer" if hasattr(tokenizer, "tokenizer") else ""
        raise TypeError(f"expected a transformers tokenizer, such as AutoTokenizer gives, and got {kind}{hint}")
    backend = vars(tokenizer).get("_tokenizer")
    if not isinstance(backend, getattr(sys.modules.get("tokenizers"), "Tokenizer", ())):
        LOG.warning("%s is not accelerated: it is not built on the tokenizers library", kind)
    elif _versions_are_known():
        from .hooks import hook

        vars(tokenizer)[TICKET] = Ticket(backend)
        # Built now, so that forked workers inherit it and a refusal is logged at once.
        hook(backend).engines.current()
    return tokenizer


def accelerate_loaded(module: ModuleType) -> None:
    """Takes `transformers.tokenization_utils_base`. From here on, `from_pretrained` ends with `accelerate`."""
    base = module.PreTrainedTokenizerBase
    load = base.from_pretrained.__func__

    @wraps(load)
    def from_pretrained(*args: Any, **kwargs: Any) -> Any:
        tokenizer = load(*args, **kwargs)
        return accelerate(tokenizer) if isinstance(tokenizer, base) else tokenizer

    base.from_pretrained = classmethod(from_pretrained)


def accelerate_constructed(module: ModuleType) -> None:
    """Takes `transformers.tokenization_utils_tokenizers`, for tokenizers that are made without `from_pretrained`."""
    construct = module.TokenizersBackend.__init__

    @wraps(construct)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        # A subclass may go on to change the stages, so the engine is left to the first call.
        if _versions_are_known():
            vars(self)[TICKET] = hook_backend(self._tokenizer)

    module.TokenizersBackend.__init__ = __init__
