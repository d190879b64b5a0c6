"""Corpora to training shards.

A `job` checks its `arguments`, and has `settings` and a `listing` of `inputs`. The native side reads and encodes their
`sources`, and hands over `batches` of IDs in order. The `cutter` decides where shards end, and `writers` lays them out.
The `folder` takes in each whole shard, keeps a `journal`, and ends with a `manifest`. `resume` decides what a later
run keeps, from the `changes` that it finds. `local` does the work here, and `cluster` on Ray.
"""

import os
from collections.abc import Iterable
from typing import Any, Literal

from .._storage import Path
from ..core import Encoding
from . import manifest
from .job import DEFAULT_FORMAT, DEFAULT_SHARD_TOKENS, Job
from .names import MANIFEST

__all__ = ["shard"]


def shard(
    inputs: Path | Iterable[Path],
    *,
    out: Path,
    encoding: Encoding | Path,
    format: Literal["nanogpt", "llmc", "megatron", "parquet"] = DEFAULT_FORMAT,
    field: str = "text",
    eot: str | int | None = "auto",
    shard_tokens: int = DEFAULT_SHARD_TOKENS,
    skip_bad: bool = False,
    input_format: Literal["text", "jsonl", "parquet"] | None = None,
    num_threads: int | None = None,
    ray: str | None = None,
    verify: bool = False,
) -> dict[str, Any]:
    """Tokenize files, folders or globs into shards in the folder `out`, and return what its manifest.json holds.

    A text file is one document, and so is the `field` of each row of JSONL or Parquet. `eot` is the token or ID that
    separates documents: by default the tokenizer's own, and None for none. A bad row raises ValueError, unless
    `skip_bad`. `ray` is the address of a Ray cluster to run on. If a run is stopped, the same call resumes it.
    `verify` reads every shard and checks its SHA-256, whatever its date.
    """
    job = Job(inputs, out, encoding, format, field, eot, shard_tokens, skip_bad, input_format, verify)
    job.run(num_threads, ray)
    # With many inputs, the job and the result are both large, so they are not held together.
    del job
    return manifest.load(os.path.join(os.fsdecode(out), MANIFEST))
