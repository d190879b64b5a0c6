"""Markdown tables."""

from collections.abc import Mapping


def print_row(*cells: object) -> None:
    """A float has one decimal."""
    texts = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_head(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_table(rows: Mapping[str, Mapping[str, object]]) -> None:
    columns = next(iter(rows.values()))
    print_head("", *columns)
    for name, cells in rows.items():
        print_row(name, *cells.values())


def times(ratio: float) -> str:
    """How many times as fast tokmill is. A loss is bold, even if it rounds to 1.0."""
    return f"{ratio:.1f}×" if ratio >= 1 else f"**{ratio:.1f}×**"
