"""Results for standard output; messages for standard error."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .._terminal import need_rich, printable, wants_colour

if TYPE_CHECKING:
    from decimal import Decimal

OVER_LIMIT, FAILED = 1, 2
# JSON allows these raw, but terminals obey some, and some readers take others for the end of a line.
_AWKWARD = "[\x7f-\x9f\u2028\u2029]"


def note(message: str) -> None:
    # Where both streams go to one log, this keeps their order.
    with suppress(OSError):
        sys.stdout.flush()
    # With nowhere to write the message, the exit status must still tell what happened.
    with suppress(OSError):
        print("tokmill:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def describe(error: BaseException) -> str:
    return ", ".join([_message(error), *getattr(error, "__notes__", [])])


def _message(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    if type(error) is UnicodeError:
        return f"{error}. If it is text, name its charset, as in --charset latin1"
    return str(error.args[0] if isinstance(error, KeyError) else error)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def dollars(price: "Decimal") -> str:
    return f"${price:,.{max(2, -int(price.normalize().as_tuple().exponent))}f}"


def check_limit(total: int, limit: int | None) -> int:
    """The exit status for --max."""
    if limit is None or total <= limit:
        return 0
    note(f"{plural(total, 'token')} is {total - limit:,} over the limit of {limit:,}")
    return OVER_LIMIT


def print_json(value: object) -> None:
    import json

    print(re.sub(_AWKWARD, lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False)))


def check_tables() -> None:
    need_rich("a table", "give --json")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[str]) -> None:
    """The columns in `left` hold words, and the others numbers. In a pipe, no row is folded."""
    check_tables()
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="left" if heading in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell), style="cyan" if cell.startswith("█") else "") for cell in row))
    console = Console(color_system="standard" if wants_colour() else None, width=None if sys.stdout.isatty() else 9999)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
