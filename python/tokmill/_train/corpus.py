"""The texts and the files that `train` is given."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from .._corpus.charsets import Charset
from .._corpus.files import Advance, Documents, File, Files, without_repeats
from .._corpus.formats import DEFAULT_FIELD, Format, format_to_train_on
from .._shard import arguments
from .._shard.listing import REMEDY, Listing

# The frame that called `train`, counted from `find_files`.
_CALLER_OF_TRAIN = 3


def check_texts(texts: object) -> None:
    """Refuses what can be iterated over, but would not give its texts."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("texts must be several strings: put one text in a list, and give paths as files=")
    kind = type(texts).__name__
    if isinstance(texts, Mapping) or getattr(texts, "ndim", None) == 2:
        raise TypeError(f"texts must be several strings, not a {kind}: give its values or one of its columns")
    if not isinstance(texts, Iterable) and not hasattr(texts, "__getitem__"):
        raise TypeError(f"texts must be an iterable of str, not {kind}")


def find_files(files: object, field: str | None) -> Files:
    """A folder or a glob gives the files that `shard` would read. A missing file is found now, before the work."""
    if field is not None:
        arguments.string("field", field)
    found = []
    for path in arguments.paths("files", files, may_be_empty=True):
        if os.path.exists(path) and not os.path.isdir(path):
            found.append(File(path, format_to_train_on(path, field), is_named=True))
        else:
            found += _files_in(path)
    return Files(without_repeats(found, _CALLER_OF_TRAIN), DEFAULT_FIELD if field is None else field, Charset())


def _files_in(folder_or_glob: str) -> list[File]:
    try:
        listing = Listing([folder_or_glob], out=os.devnull, format=None)
    except ValueError as error:
        raise ValueError(str(error).replace(REMEDY, "to read other files, name each of them")) from None
    listing.check()
    for warning in listing.warnings():
        warnings.warn(warning, stacklevel=_CALLER_OF_TRAIN + 1)
    return [File(input.path, cast(Format, input.format), is_named=False) for input in listing.inputs]


def each_opened(files: Files, advance: Advance) -> Iterator[Documents]:
    """A file stays open until the next is asked for."""
    for file in files.files:
        with files.open_documents(file, advance) as documents:
            yield documents
