"""How a run tells of its progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol


class Progress(Protocol):
    def begin(self, task: str, total: int | None) -> None: ...
    def advance(self, task: str, count: int) -> None: ...
    def end(self, task: str) -> None: ...
    def say(self, message: str) -> None: ...


class Silent:
    def begin(self, task: str, total: int | None) -> None: ...
    def advance(self, task: str, count: int) -> None: ...
    def end(self, task: str) -> None: ...
    def say(self, message: str) -> None: ...


@contextmanager
def task(progress: Progress, name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    progress.begin(name, total)
    try:
        yield lambda count: progress.advance(name, count)
    finally:
        progress.end(name)
