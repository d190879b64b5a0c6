"""Parquet shards, through PyArrow."""

from contextlib import suppress

from ..._arrow import np, numbers, pa
from ..files import File
from .binary import Writer

# isort: split
import pyarrow.parquet as pq

GROUP_TOKENS = 1 << 20


class ParquetWriter(Writer):
    """A row for each document. Row groups depend on the documents alone, and not on how they came in batches."""

    def start(self) -> None:
        self.dtype = np.dtype(self.layout.dtype).newbyteorder("<")
        self.schema = pa.schema([("input_ids", pa.list_(pa.from_numpy_dtype(self.dtype)))])
        self.writer = pq.ParquetWriter(self.file, self.schema, compression="snappy", write_statistics=False)
        # The tokens in finished row groups.
        self.written = 0
        # The open row group: its IDs, and its start followed by the end of each document.
        self.ids = bytearray()
        self.ends = [np.zeros(1, np.int64)]

    def append(self, ids: bytes, ends: bytes, shift: int) -> None:
        self.ids += ids
        rest = np.frombuffer(ends, np.int64) + shift
        while len(rest) and rest[-1] >= self.written + GROUP_TOKENS:
            count = int(rest.searchsorted(self.written + GROUP_TOKENS)) + 1
            self.ends.append(rest[:count])
            self._write_group()
            rest = rest[count:]
        self.ends.append(rest)

    def _write_group(self) -> None:
        ends = np.concatenate(self.ends)
        tokens = int(ends[-1]) - self.written
        if tokens >= 2**31:
            raise ValueError("a document has about 2^31 tokens or more, which a row of Parquet cannot hold")
        offsets = numbers((ends - self.written).astype(np.int32))
        ids = numbers(np.frombuffer(self.ids, self.dtype, tokens))
        column = pa.ListArray.from_arrays(offsets, ids)
        self.writer.write_table(pa.Table.from_arrays([column], schema=self.schema))
        self.ids = self.ids[tokens * self.layout.width :]
        self.ends = [ends[-1:]]
        self.written += tokens

    def finish(self) -> list[File]:
        if sum(map(len, self.ends)) > 1:
            self._write_group()
        self.writer.close()
        return super().finish()

    def abandon(self) -> None:
        # Left open, it would write its footer when it is collected.
        with suppress(OSError, pa.ArrowException):
            self.writer.close()
        self.writer.is_open = False
        super().abandon()
