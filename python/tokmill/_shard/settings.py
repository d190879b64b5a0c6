"""All that decides the bytes of a job's shards, other than its inputs."""

from contextlib import suppress
from typing import Any, NamedTuple

from ..core import Encoding
from .batches import Reading
from .layout import Layout

# A job finishes under the rules that it was begun with. Rules 2 differ from rules 1 in two formats: llmc starts a
# Llama 3 document with `LLAMA3_START`, and megatron writes nothing for a document that has no tokens.
RULES = 2
FORMATS_WITH_RULES = ("llmc", "megatron")
LLAMA3_START = "<|begin_of_text|>"


class Settings(NamedTuple):
    encoding: Encoding
    markers: list[int]
    layout: Layout
    field: str
    eot: str | int | None
    skip_bad: bool
    rules: int = RULES

    def eot_id(self) -> int | None:
        if self.eot is None or self.eot == "none":
            return None
        if self.eot == "auto":
            return self._own_eot_id()
        return _id_of(self.encoding, self.eot)

    def reading(self) -> Reading:
        eot_id = self.eot_id()
        separator = [] if eot_id is None else [eot_id]
        return Reading(
            field=self.field,
            markers=self.markers,
            before=separator if self.layout.eot_side == "before" else [],
            after=separator if self.layout.eot_side == "after" else [],
            width=self.layout.width,
            skip_bad=self.skip_bad,
            keep_empty=self.layout.format != "megatron" or self.rules == 1,
        )

    def record(self) -> dict[str, Any]:
        """The manifest's `settings`, but for `skip_bad`, which may be turned on in the middle of a job."""
        record = {
            "format": self.layout.format,
            "dtype": self.layout.dtype,
            "field": self.field,
            "eot": self.eot_id(),
            "eot_side": self.layout.eot_side,
            "shard_tokens": self.layout.shard_tokens,
        }
        if self.rules > 1 and self.layout.format in FORMATS_WITH_RULES:
            record["rules"] = self.rules
        return record

    def _own_eot_id(self) -> int:
        encoding = self.encoding
        if self.layout.format == "llmc" and self.rules > 1 and LLAMA3_START in encoding.special_tokens_set:
            return encoding.encode_single_token(LLAMA3_START)
        with suppress(KeyError):
            return encoding.eot_token
        if encoding.eos_id is None:
            raise ValueError(f"{encoding.name} names no end-of-text token: pass --eot TOKEN, or --eot none (eot=)")
        return encoding.eos_id


def _id_of(encoding: Encoding, eot: str | int) -> int:
    with suppress(KeyError, UnicodeError):
        if isinstance(eot, str):
            id = encoding.token_to_id(eot)
            return encoding.encode_single_token(eot) if id is None else id
        if not isinstance(eot, bool) and 0 <= eot < encoding.n_vocab and encoding.id_to_token(eot) is not None:
            return int(eot)
    raise ValueError(f"{encoding.name} has no token {eot!r} to end a text with (--eot, eot=)")


def chat_markers(encoding: Encoding) -> list[int]:
    if not encoding._config:
        return []
    from ..chat._markers import markers

    return sorted(set(markers(encoding).values()))
