"""The limits on input. Each is set well above real use; `docs/limits.md` lists them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

FILE_BYTES = 256 * 2**20
UNPACKED_LOG_BYTES = 4 * 2**30
CASES = 1_000_000
WORKBOOK_CELLS = 20_000_000
VARIANTS = 256
SWEEP_POINTS = 500
OUTPUT_BYTES = 16 * 2**20
NESTING = 100
SCORE = 1e100
YAML_ALIAS_VALUES = 1_000_000
PATTERN_SECONDS = 2.0
BUILD_SECONDS = 120.0
TEMPLATE_SECONDS = 2.0
PROMPT_CHARS = 16_000_000

TOO_DEEP = f"nested over the limit of {NESTING} levels"
FLATTEN = f"values are {TOO_DEEP}. Flatten them."
_NESTED = (dict, list)


def too_deep(value: object) -> bool:
    """Whether lists and mappings lie over `NESTING` deep in a value, where code that recurses would overflow."""
    if not isinstance(value, _NESTED):
        return False
    level = [value]
    for _ in range(NESTING):
        if not level:
            return False
        level = [
            part
            for holder in level
            for part in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(part, _NESTED)
        ]
    return bool(level)


def is_overflow(error: Exception) -> bool:
    """Whether the JSON parser gave up at its own depth, which is twice `NESTING`."""
    return str(error).startswith("recursion limit exceeded")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` in a computation that takes more CPU time, such as a regex that backtracks.

    Only the main thread gets signals, so elsewhere there is no limit.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
