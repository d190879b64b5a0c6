"""Text that is safe to put on a terminal, and its colours."""

import os
import sys


def printable(text: str) -> str:
    """The text, with each character that a terminal would obey or hide written as its code point."""
    return text if text.isprintable() else "".join(c if c.isprintable() else f"⟨U+{ord(c):04X}⟩" for c in text)


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = sys.stdout is not None and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))


def need_rich(task: str, other_way: str = "") -> None:
    """Comes before an import of Rich, which a light install lacks."""
    try:
        import rich  # noqa: F401
    except ImportError as error:
        raise ImportError(f"{task} needs Rich: pip install rich{other_way and f', or {other_way}'}") from error


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m"
