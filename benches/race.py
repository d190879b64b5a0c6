"""Times calls side by side in one process, and checks every result that it times."""

import gc
import pickle
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any, NamedTuple

from tables import print_head, print_row, times
from texts import parts

Call = Callable[[Any], Any]

ROUNDS = 5
# Results that are kept until the clock stops: enough to hide the clock's cost, and too few to need new memory.
GROUP = 16


class Lap(NamedTuple):
    seconds: float
    checksum: int


def checksum(value: Any, start: int = 0) -> int:
    """Of bytes, or of plain data."""
    return zlib.crc32(value if isinstance(value, bytes) else ascii(value).encode(), start)


def as_is(result: Any) -> Any:
    return result


def lap(call: Call, items: Sequence[Any], plain: Call = as_is, group: int = GROUP) -> Lap:
    """Times the calls and the freeing of their results. `plain` turns a result into what is checked, off the clock."""
    seconds = 0.0
    total = 0
    gc.disable()
    for at in range(0, len(items), group):
        some = items[at : at + group]
        start = time.perf_counter()
        results = list(map(call, some))
        seconds += time.perf_counter() - start
        for nth in range(len(results)):
            total = checksum(plain(results[nth]), total)
        start = time.perf_counter()
        del results
        seconds += time.perf_counter() - start
    gc.enable()
    return Lap(seconds, total)


def race(
    items: Sequence[Any], calls: dict[str, Call], reference: str, plain: Call = as_is, group: int = GROUP
) -> dict[str, list[float]]:
    """Each exact call's microseconds for an item, in each round. It exits if a call named "tokmill..." is not exact.

    The calls take turns on a slice of the items that none has seen. The first slice only warms them up.
    """
    if len(items) <= ROUNDS:
        sys.exit("there is too little text for this race")
    costs: dict[str, list[float]] = {name: [] for name in calls}
    for nth, some in enumerate(parts(items, len(items) // (ROUNDS + 1))[: ROUNDS + 1]):
        # A copy has no UTF-8 form cached in its strings, and has ints of its own, as if it came from JSON.
        frozen = pickle.dumps(some)
        order = list(costs)[:: -1 if nth % 2 else 1]
        laps = {name: lap(calls[name], pickle.loads(frozen), plain, group) for name in order}
        for name, (seconds, total) in laps.items():
            if total == laps[reference].checksum:
                costs[name].append(seconds / len(some) * 1e6)
            elif name.startswith("tokmill"):
                sys.exit(f"a result of {name} differs from that of {reference}")
            else:
                del costs[name]
    return {name: each[1:] for name, each in costs.items()}


def ratio(theirs: list[float], ours: list[float]) -> float:
    return median(a / b for a, b in zip(theirs, ours, strict=True))


def print_race_head() -> None:
    print_head("Call", "tokmill, µs", "Best exact peer", "Its µs", "Ratio", "Not exact")


def print_race(
    title: str, items: Sequence[Any], calls: dict[str, Call], reference: str, plain: Call = as_is, group: int = GROUP
) -> None:
    costs = race(items, calls, reference, plain, group)
    ours = costs.pop("tokmill")
    best = min(costs, key=lambda name: median(costs[name]))
    inexact = ", ".join(name for name in calls if name not in costs and name != "tokmill")
    print_row(title, median(ours), best, median(costs[best]), times(ratio(costs[best], ours)), inexact)
