"""What passes between Python and the native pipeline, whose `Settings`, `Source` and `Batch` say more."""

from typing import NamedTuple


class Reading(NamedTuple):
    field: str
    markers: list[int]
    before: list[int]
    after: list[int]
    width: int
    skip_bad: bool
    keep_empty: bool


class Source(NamedTuple):
    """A path and a range of its bytes; or an Arrow array, its first row's number, and the bytes read with it."""

    input: int
    format: str
    content: object
    start: int
    stop: int


class Batch(NamedTuple):
    input: int
    offset: int | None
    progress: int
    rows: int
    # On a cluster, where the bytes are in a file.
    ids: bytes | range
    # An array of uint64.
    ends: bytes
    bad: list[tuple[int, str]]
