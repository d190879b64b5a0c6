"""The lines of `show --steps`."""

from collections.abc import Iterator
from itertools import accumulate

from .._show import visible
from .._terminal import paint
from ..core import Encoding

Row = tuple[str, str]


def _merge_rows(enc: Encoding, symbols: list[bytes], merges: list[tuple[int, int]]) -> Iterator[Row]:
    """Changes `symbols` as it goes."""
    yield " ".join(map(visible, symbols)), ""
    for at, product in merges:
        pair = f"{visible(symbols[at])} + {visible(symbols[at + 1])}"
        symbols[at : at + 2] = [enc.decode_single_token_bytes(product)]
        yield " ".join(map(visible, symbols)), f"{pair} = {product}"


def _token_rows(enc: Encoding, tokens: list[tuple[int, float | None]]) -> Iterator[Row]:
    totals = accumulate(score or 0 for _, score in tokens)
    for (token, score), total in zip(tokens, totals, strict=True):
        scores = "" if score is None else f"  score {score:8.3f}  total {total:8.3f}"
        yield visible(enc.decode_single_token_bytes(token)), f"{token:6}{scores}"


def lines(enc: Encoding, text: str, allow_special: bool, colour: bool) -> Iterator[str]:
    from rich.cells import cell_len

    for word, symbols, merges, tokens in enc._explain(text, allow_special):
        result = [enc.decode_single_token_bytes(token) for token, _ in tokens]
        rows = list(_merge_rows(enc, symbols, merges) if symbols else _token_rows(enc, tokens))
        if symbols and symbols != result:
            reason = "the whole word is a token" if len(result) == 1 else "spelled with the tokens that there are"
            rows.append((" ".join(map(visible, result)), reason))
        yield ""
        yield f"{paint(visible(word), '1') if colour else visible(word)}  {[token for token, _ in tokens]}"
        width = max(cell_len(left) for left, _ in rows)
        for left, right in rows:
            padding = " " * (width - cell_len(left) + 3)
            yield f"  {left}{padding}{paint(right, '2') if colour and right else right}".rstrip()
