"""What a job records of each input file, by which it notices when one changes."""

import os
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._native import sha256

INPUT_FORMATS = ("text", "jsonl", "parquet")
# Bytes at each end of a file that are hashed. Stored manifests depend on it.
SAMPLE = 64 << 10
END = 2**64 - 1


class Input(NamedTuple):
    """`location` is absolute, and the rest is as the manifest has it: `path` has forward slashes on every system."""

    location: str
    path: str
    format: str
    bytes: int
    modified_us: int
    sample_sha256: str

    def record(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["location"]
        return fields

    def has_changed(self) -> bool:
        status = os.stat(self.location)
        return status.st_size != self.bytes or status.st_mtime_ns // 1000 != self.modified_us


class Span(NamedTuple):
    """Part of an input, in bytes of JSONL or rows of Parquet. A text file is always read whole."""

    number: int
    input: Input
    start: int = 0
    stop: int = END


class Inputs:
    """A list of `Input`. A corpus may have millions of files, so each is packed into one bytes object."""

    # The format, size, modification time and sample. The file's name follows them.
    _FIELDS = struct.Struct("<BQq32s")

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        # The rest of each path. Neighbours in one folder share the string.
        self._folders: list[str] = []
        self._working_folder = os.getcwd()
        self.total_bytes = 0

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, number: int) -> Input:
        packed = self._packed[number]
        format, size, modified_us, sample = self._FIELDS.unpack_from(packed)
        path = self._folders[number] + packed[self._FIELDS.size :].decode(errors="surrogatepass")
        location = os.path.join(self._working_folder, path)
        return Input(location, path.replace(os.sep, "/"), INPUT_FORMATS[format], size, modified_us, sample.hex())

    def __iter__(self) -> Iterator[Input]:
        for number in range(len(self)):
            yield self[number]

    def add_file(self, path: str, format: str) -> None:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            sample = file.read(SAMPLE)
            file.seek(max(SAMPLE, status.st_size - SAMPLE))
            sample += file.read(SAMPLE)
        self._add(path, format, status.st_size, status.st_mtime_ns // 1000, sha256(sample))

    def add_record(self, record: dict[str, Any]) -> None:
        """Takes what `Input.record` gave."""
        try:
            self._add(record["path"], record["format"], record["bytes"], record["modified_us"], record["sample_sha256"])
        except (LookupError, TypeError, AttributeError, ValueError, struct.error) as error:
            raise ValueError(f"the record of input {len(self) + 1} has a bad value ({error!r})") from error

    def _add(self, path: str, format: str, size: int, modified_us: int, sample_sha256: str) -> None:
        fields = self._FIELDS.pack(INPUT_FORMATS.index(format), size, modified_us, bytes.fromhex(sample_sha256))
        name = path.rpartition(os.sep)[2]
        folder = path.removesuffix(name)
        if self._folders and self._folders[-1] == folder:
            folder = self._folders[-1]
        self._folders.append(folder)
        self._packed.append(fields + name.encode(errors="surrogatepass"))
        self.total_bytes += size
