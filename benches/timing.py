"""Times one library at one job on one file, in this process, and prints JSON. compare.py runs it."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from libraries import Vocabulary, as_bytes, load, rows_of
from race import as_is, checksum, lap
from texts import read_documents, size, spells_special_token

WARM_UP = "Set up on first use."


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(library: str, vocabulary: Vocabulary, job: str, path: str, megabytes: float) -> dict[str, float]:
    """`checksum` is that of every result that was timed, in a form that is the same for all libraries."""
    if job != "batch":
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    documents = read_documents(path, megabytes * {"warm": 2, "short": 0.25, "load": 0.05}.get(job, 1))
    documents = [text for text in documents if not spells_special_token(text)]

    memory = resident_megabytes()
    start = time.perf_counter()
    calls = load(library, vocabulary)
    first = calls.to_list(WARM_UP)
    seconds = time.perf_counter() - start
    if job == "load":
        return {"seconds": seconds, "megabytes": resident_megabytes() - memory, "checksum": checksum(as_bytes(first))}

    def of_batch(batch: Any) -> list[int]:
        return [checksum(as_bytes(row)) for row in rows_of(library, batch)]

    to_array = calls.to_array or calls.to_list
    call, plain = {
        "list": (calls.to_list, as_bytes),
        "short": (calls.to_list, as_bytes),
        "array": (to_array, as_bytes),
        "warm": (to_array, as_bytes),
        "count": (calls.count or (lambda text: len(to_array(text))), as_is),
        "batch": (calls.batch, of_batch),
        "decode": (calls.decode, as_is),
    }[job]

    def inputs(texts: list[str]) -> list[Any]:
        if job == "decode":
            # With ints of their own, as if they came from JSON.
            return [json.loads(json.dumps(calls.to_list(text))) for text in texts]
        return [texts] if job == "batch" else texts

    if job == "short":
        documents = [line for text in documents for line in text.splitlines() if line]
    seen = documents[: len(documents) // 2] if job == "warm" else []
    documents = documents[len(seen) :]
    for item in inputs([*seen, *[WARM_UP * 400] * (500 if job == "batch" else 1)]):
        call(item)
    return {**lap(call, inputs(documents), plain)._asdict(), "bytes": size(documents)}


if __name__ == "__main__":
    library, folder, name, job, path, megabytes = sys.argv[1:]
    print(json.dumps(measure(library, Vocabulary(Path(folder), name), job, path, float(megabytes))))
