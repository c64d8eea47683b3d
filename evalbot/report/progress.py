"""Progress on stderr: bars on a terminal, a few plain lines in a log."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalbot.report.escape import line, log
from evalbot.report.numbers import duration

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

QUIET_SECONDS = 30.0


@dataclass(slots=True)
class _Task:
    total: int | None
    done: int = 0
    began: float = field(default_factory=time.monotonic)

    def state(self, name: str) -> str:
        count = "" if self.total is None else f"{self.done:,} of {self.total:,}, "
        return f"{line(name)} ({count}{duration(time.monotonic() - self.began)})"


class Reporter:
    """Writes a line when a task ends. Several tasks may be open, and any thread may call."""

    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}
        self._lock = threading.RLock()

    def begin(self, task: str, total: int | None) -> None:
        """Open a task of `total` items, or with None a step that cannot be counted."""
        with self._lock:
            self._tasks[task] = _Task(total)

    def advance(self, task: str, count: int) -> None:
        """Count `count` more items as done."""
        with self._lock:
            if task in self._tasks:
                self._tasks[task].done += count

    def end(self, task: str) -> None:
        with self._lock:
            if ended := self._tasks.pop(task, None):
                self.say(ended.state(task))

    def say(self, message: str) -> None:
        with self._lock, suppress(OSError):  # nobody may be reading
            print(log(message), file=sys.stderr, flush=True)

    def _show_life(self, stopped: threading.Event) -> None:
        # A thread, because a hung target or a long set-up makes no call to hang this on.
        while not stopped.wait(QUIET_SECONDS):
            with self._lock:
                if self._tasks:
                    self.say("Still running: " + "; ".join(t.state(name) for name, t in self._tasks.items()))


class _Bars(Reporter):
    def __init__(self, bars: "Progress") -> None:
        super().__init__()
        self._bars = bars
        self._ids: dict[str, TaskID] = {}

    def begin(self, task: str, total: int | None) -> None:
        with self._lock:
            super().begin(task, total)
            self._remove(task)
            self._ids[task] = self._bars.add_task(log(line(task)), total=total)

    def advance(self, task: str, count: int) -> None:
        with self._lock:
            super().advance(task, count)
            if task in self._ids:
                self._bars.advance(self._ids[task], count)

    def end(self, task: str) -> None:
        with self._lock:
            self._remove(task)
            super().end(task)

    def say(self, message: str) -> None:
        self._bars.console.print(log(message), style="dim", soft_wrap=True)

    def _remove(self, task: str) -> None:
        if task in self._ids:
            self._bars.remove_task(self._ids.pop(task))


@contextmanager
def reporter() -> Iterator[Reporter]:
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
    with _bars() if live else _lines() as chosen:
        yield chosen


@contextmanager
def _lines() -> Iterator[Reporter]:
    lines, stopped = Reporter(), threading.Event()
    pulse = threading.Thread(target=lines._show_life, args=(stopped,), daemon=True)
    pulse.start()
    try:
        yield lines
    finally:
        stopped.set()
        pulse.join()


@contextmanager
def _bars() -> Iterator[Reporter]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn("{task.completed:,.0f} of {task.total:,.0f}"),
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    ) as bars:
        yield _Bars(bars)
