"""The progress bar of training and of the command line."""

import sys
import time
from typing import TYPE_CHECKING, Self

from . import need_rich

if TYPE_CHECKING:
    from rich.progress import Progress as Bar


class Progress:
    """One line on standard error, once the work has lasted `patience` seconds. By default, only on a terminal,
    and only if Rich is installed.
    """

    def __init__(
        self,
        description: str,
        total: int | None,
        *,
        shown: bool | None = None,
        patience: float = 0.5,
        in_bytes: bool = True,
    ) -> None:
        if shown:
            need_rich("a progress bar")
        if shown is None:
            shown = sys.stderr is not None and sys.stderr.isatty()
        self.description = description
        self.total = total
        self.in_bytes = in_bytes
        self.due = time.monotonic() + patience if shown else float("inf")
        self.done: float = 0
        self.bar: Bar | None = None

    def __enter__(self) -> Self:
        self.move_to(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()

    def advance(self, amount: int) -> None:
        self.move_to(self.done + amount)

    def move_to(self, done: float) -> None:
        self.done = done
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=done)
        elif time.monotonic() >= self.due:
            self._appear()

    def _appear(self) -> None:
        try:
            from rich import console, progress
        except ImportError:
            self.due = float("inf")
            return

        amount = progress.DownloadColumn() if self.in_bytes else progress.TaskProgressColumn()
        columns = self.description, progress.BarColumn(), amount, progress.TimeRemainingColumn()
        screen = console.Console(stderr=True, force_terminal=True)
        self.bar = progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False)
        self.bar.add_task("", total=self.total, completed=int(self.done))
        self.bar.start()
        # Ctrl-C may end the process at once, which would leave the cursor hidden.
        screen.show_cursor(True)
