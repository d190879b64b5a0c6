"""What each format asks of a shard."""

from typing import NamedTuple

FORMATS = ("nanogpt", "llmc", "megatron", "parquet")

# The types that each format's readers take, narrowest first, with the largest vocabulary for each.
_TYPES = {
    "nanogpt": {"uint16": 2**16},
    "llmc": {"uint16": 2**16, "uint32": 2**32},
    "megatron": {"uint16": 65_499, "int32": 2**31},
    "parquet": {"uint16": 2**16, "uint32": 2**32},
}
_ENDINGS = {"nanogpt": (".bin",), "llmc": (".bin",), "megatron": (".bin", ".idx"), "parquet": (".parquet",)}


class Layout(NamedTuple):
    format: str
    dtype: str
    shard_tokens: int

    @property
    def width(self) -> int:
        return 2 if self.dtype == "uint16" else 4

    @property
    def keeps_documents_whole(self) -> bool:
        return self.format in ("megatron", "parquet")

    @property
    def eot_side(self) -> str:
        return "before" if self.format == "llmc" else "after"

    @property
    def endings(self) -> tuple[str, ...]:
        return _ENDINGS[self.format]


def choose_layout(format: str, n_vocab: int, shard_tokens: int) -> Layout:
    if shard_tokens < 1:
        raise ValueError(f"shard_tokens is {shard_tokens}, and a shard must have at least 1 token")
    if format == "llmc" and shard_tokens >= 2**31:
        raise ValueError(f"shard_tokens is {shard_tokens}, and a shard in llmc must have fewer than 2^31 tokens")
    for dtype, limit in _TYPES[format].items():
        if n_vocab <= limit:
            return Layout(format, dtype, shard_tokens)
    others = "llmc, megatron or parquet" if format == "nanogpt" else "llmc or parquet"
    raise ValueError(f"the {format} format holds {dtype}, and this tokenizer has IDs up to {n_vocab - 1}: use {others}")
