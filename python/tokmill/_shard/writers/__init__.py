"""The bytes of a shard in each format."""

from ..layout import Layout
from .binary import LlmcWriter, MegatronWriter, Writer

__all__ = ["Writer", "open_writer"]


def open_writer(layout: Layout, folder: str, stem: str) -> Writer:
    if layout.format == "parquet":
        from .parquet import ParquetWriter

        return ParquetWriter(layout, folder, stem)
    writers = {"nanogpt": Writer, "llmc": LlmcWriter, "megatron": MegatronWriter}
    return writers[layout.format](layout, folder, stem)
