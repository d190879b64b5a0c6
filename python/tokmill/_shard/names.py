"""The names of what a job writes in its folder."""

import os
import re

MANIFEST = "manifest.json"
JOURNAL = "unfinished.journal"
# Names have six digits, so that they sort.
MAX_SHARDS = 10**6
SHARD = re.compile(r"shard-\d{6}\.(bin|idx|parquet)")
SCRATCH = re.compile(r"\.partial-[0-9a-f]{12}")


def shard_stem(number: int) -> str:
    if number >= MAX_SHARDS:
        raise ValueError(f"the corpus makes over {MAX_SHARDS:,} shards: start again with larger ones")
    return f"shard-{number:06}"


def new_scratch() -> str:
    """Each run has its own, because a cluster may still be working for one that was killed."""
    return f".partial-{os.urandom(6).hex()}"


def is_ours(name: str) -> bool:
    """Whether a job may replace or remove what has this name."""
    return name in (MANIFEST, JOURNAL) or bool(SHARD.fullmatch(name) or SCRATCH.fullmatch(name))
