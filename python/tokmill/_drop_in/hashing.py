"""After `install()`, `datasets` keys its cache on a pickle of the four attributes that define a tiktoken Encoding."""

import sys


def is_hashed_by_datasets() -> bool:
    return sys.modules.get("tiktoken") is sys.modules["tokmill"] and "datasets" in sys.modules


class RanksAndMore(dict[bytes, int]):
    """Ranks whose pickle also holds the state that tiktoken has no attribute for."""

    def __init__(self, ranks: dict[bytes, int], more: object) -> None:
        super().__init__(ranks)
        self.more = more


class NoRanks:
    """Stands for the ranks or the pattern of a tokenizer that has neither. It is good only for being pickled."""

    def __init__(self, state: object) -> None:
        self.state = state
