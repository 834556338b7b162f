"""Writing to the terminal: consoles, tables and progress."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.execution.watchdog import is_live


class Terminal(Console):
    """A rich console with the two kinds of message that commands print."""

    def say(self, message: str) -> None:
        """Print without breaking lines, so that a path can be copied whole."""
        self.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        """As `say`, in yellow."""
        self.print(message, style="yellow", soft_wrap=True)


def console(file: TextIO | None = None) -> Terminal:
    """A console on standard output, or on `file`.

    It reads no markup, since users' names may look like it. A pipe, as under mpirun, gets long, plain lines.
    """
    file = file or sys.stdout
    width, force = (None, None) if is_live(file) else (250, False)
    return Terminal(file=file, width=width, force_terminal=force, markup=False, highlight=False, emoji=False)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], left: int = 1) -> Table:
    """A table to print. The first `left` columns are words, aligned left, and the others are numbers."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = [[Text(entry) if isinstance(entry, str) else entry for entry in row] for row in rows]
    for number, heading in enumerate(headings):
        # On a narrow terminal the words give way, so that no number is cut in two.
        words = " ".join([heading, *(row[number].plain for row in cells)]).split()
        least = None if number < left else max(map(len, words), default=0)
        justify: Literal["left", "right"] = "left" if number < left else "right"
        drawn.add_column(Text(heading), justify=justify, overflow="fold", min_width=least)
    for row in cells:
        drawn.add_row(*row)
    return drawn


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """A file on standard output. From now on, all else that prints there goes to standard error."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace", buffering=1) as ours:
        os.dup2(2, 1)
        yield ours


class Progress:
    """The progress of a study: a bar on a terminal, and in a log a line at ever longer intervals."""

    def __init__(self) -> None:
        self._console = console(sys.stderr)
        self._began = self._shown = time.monotonic()
        self._last = ""
        self._bar = None
        if self._console.is_terminal:
            from rich import progress

            columns = progress.BarColumn(), "{task.description}", progress.TimeElapsedColumn()
            self._bar = progress.Progress(
                *columns, console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._task = self._bar.add_task("starting", total=None)
            self._bar.start()

    def notice(self, message: str) -> None:
        self._console.warn(message)

    def remark(self, message: str) -> None:
        self._console.say(message)

    def progress(self, cells_done: int, cells: int, runs: int, failed_runs: int) -> None:
        failed = f", {failed_runs:,} failed" if failed_runs else ""
        line, now = f"{cells_done:,}/{cells:,} cells, {runs:,} new runs{failed}", time.monotonic()
        if line == self._last:
            return
        if self._bar:
            # One cell's bar would stand at nothing until the end, so it pulses instead.
            total = cells if cells > 1 else None
            self._bar.update(self._task, description=line, completed=cells_done, total=total)
        elif now - self._shown > max(5, (now - self._began) / 10):
            self._console.print(f"{line} after {now - self._began:,.0f} s")
        else:
            return
        self._last, self._shown = line, now

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
