"""Runs users' patterns under their time limit, in any thread.

Only a signal stops `re`, and only the main thread gets signals. So any other thread, such as the one that serves a
notebook, has a helper process do the work.
"""

import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

from evalbot.errors import Unmeasured
from evalbot.files import limits

T = TypeVar("T")

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_thread = threading.local()


def bounded(function: Callable[..., T], *arguments: Any) -> T:
    """Raises `TimeoutError` after `PATTERN_SECONDS`. The function, its arguments and its result must pickle."""
    if threading.current_thread() is threading.main_thread():
        with limits.time_limit(limits.PATTERN_SECONDS):
            return function(*arguments)
    if not hasattr(_thread, "helper"):
        _thread.helper = _Helper()
    result, error = _thread.helper.ask((limits.PATTERN_SECONDS, function, arguments))
    if error:
        raise error
    return cast(T, result)


class _Helper:
    """It ends with its thread."""

    def __init__(self) -> None:
        command = [sys.executable, "-c", _SERVE, *sys.path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        weakref.finalize(self, _end, self._process)

    def ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError):
            del _thread.helper
            raise Unmeasured("The process that checks patterns has ended. Run the suite again.") from None


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


def serve() -> None:
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        seconds, function, arguments = pickle.load(sys.stdin.buffer)
        reply: tuple[Any, Exception | None]
        try:
            with limits.time_limit(seconds):
                reply = function(*arguments), None
        except Exception as error:
            reply = None, error
        sys.stdout.buffer.write(pickle.dumps(reply))
        sys.stdout.buffer.flush()
