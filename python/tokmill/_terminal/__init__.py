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
    return (is_terminal and _turn_on_escapes()) or bool(os.environ.get("FORCE_COLOR"))


def _turn_on_escapes() -> bool:
    """A console of Windows prints escape codes as text until it is asked to obey them. NUL passes for a terminal."""
    if sys.platform != "win32":
        return True
    import ctypes
    from ctypes import wintypes

    standard_output, virtual_terminal_processing = -11, 4
    kernel = ctypes.WinDLL("kernel32")
    kernel.GetStdHandle.restype = wintypes.HANDLE
    console = wintypes.HANDLE(kernel.GetStdHandle(standard_output))
    mode = wintypes.DWORD()
    if not kernel.GetConsoleMode(console, ctypes.byref(mode)):
        return False
    return bool(kernel.SetConsoleMode(console, mode.value | virtual_terminal_processing))


def need_rich(task: str, other_way: str = "") -> None:
    """Comes before an import of Rich, which a light install lacks."""
    try:
        import rich  # noqa: F401
    except ImportError as error:
        raise ImportError(f"{task} needs Rich: pip install rich{other_way and f', or {other_way}'}") from error


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m"
