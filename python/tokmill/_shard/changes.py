"""Compares a stored job with the one that is asked for. Names and folders do not count, so that a job can be moved."""

import os
from collections.abc import Iterator
from itertools import chain, pairwise

from .cutter import Entry
from .inputs import SAMPLE, Input, Inputs
from .manifest import Manifest


def in_settings(stored: Manifest, wanted: Manifest) -> str | None:
    """Why the two would not give the same shards from the same inputs."""
    for key in ("fingerprint", "markers"):
        if stored["tokenizer"][key] != wanted["tokenizer"][key]:
            return f"the tokenizer differs from the {stored['tokenizer']['name']} that it was begun with"
    for key, value in wanted["settings"].items():
        if stored["settings"][key] != value:
            return f"{key} was {stored['settings'][key]!r}, and is now {value!r}"
    return None


def first_changed(old: Inputs, new: Inputs) -> int | None:
    """The number of inputs that both start with, or None if they are the same throughout."""
    for number, (before, now) in enumerate(zip(old, new, strict=False)):
        if _in_input(before, now):
            return number
    return None if len(old) == len(new) else min(len(old), len(new))


def in_inputs(old: Inputs, new: Inputs, number: int) -> str | None:
    """What happened at the place that `first_changed` gave."""
    if number < min(len(old), len(new)):
        return _in_input(old[number], new[number])
    change = f"{old[number].path} is left out" if number < len(old) else f"{new[number].path} is new"
    return f"the input files were {len(old)}, and are now {len(new)}: {change}"


def in_held_inputs(old: Inputs, new: Inputs, changed: int, entries: list[Entry]) -> str | None:
    """What happened to an input that the shards of `entries` hold a part of. `changed` is from `first_changed`."""
    later = (new[number] for number in range(changed, len(new)))
    for number in _held(entries):
        if number == changed:
            return in_inputs(old, new, changed)
        # An input that gave nothing has changed, and the held ones after it may be in other places now.
        if number > changed and not _is_among(old[number], later):
            return f"the input {old[number].path} has changed or is left out"
    return None


def lasting(entries: list[Entry], changed: int, shard_tokens: int) -> int:
    """How many of the shards a new run would also make, now that the inputs from `changed` on are others.

    A shard ends when a token does not fit or the inputs run out, so it lasts if that token's input is unchanged.
    """
    for count, entry in enumerate(entries):
        # Version 0.1.0 does not write "last", but only a last shard can be short.
        is_last = entry.get("last") or entry["shard"]["tokens"] < shard_tokens
        if is_last or entry["mark"]["input"] >= changed:
            return count
    return len(entries)


def _held(entries: list[Entry]) -> Iterator[int]:
    """The numbers of the inputs that have a document or a token in the shards of `entries`."""
    starts = (start for entry in entries for start in entry["starts"])
    documents = sum(entry["shard"]["documents"] for entry in entries)
    tokens = sum(entry["shard"]["tokens"] for entry in entries)
    for number, (start, end) in enumerate(pairwise(chain(starts, [[documents, tokens]]))):
        if start != end:
            yield number


def _is_among(input: Input, later: Iterator[Input]) -> bool:
    """Advances `later` to just past the input."""
    return any(_in_input(input, other) is None for other in later)


def _in_input(old: Input, new: Input) -> str | None:
    is_same_name = old.path == new.path or os.path.basename(old.path) == os.path.basename(new.path)
    if old.bytes != new.bytes or old.sample_sha256 != new.sample_sha256:
        return f"the input {new.path} has changed" if is_same_name else f"the input {new.path} has replaced {old.path}"
    if old.format != new.format:
        return f"the input {old.path} was read as {old.format}"
    # The sample of a small file is all of it.
    if old.modified_us != new.modified_us and new.bytes > 2 * SAMPLE:
        return f"the input {new.path} may have changed, as its modification time has"
    return None
