"""Which of GitHub's failures are tried again, after how long, and how the rest are told."""

import time
from collections.abc import Callable
from typing import TypeVar

from github import GithubException, RateLimitExceededException
from requests import RequestException

from evalbot.errors import Unmeasured
from evalbot.retrying import backoff, retry

T = TypeVar("T")

ATTEMPTS = 5
PATIENCE = 150.0
"""The seconds that one call may take with its waits: enough to sit out a secondary rate limit twice."""


class GitHubError(Unmeasured):
    """A call to GitHub failed for good."""

    def __init__(self, message: str, *, denied: bool) -> None:
        super().__init__(message)
        self.denied = denied
        """The token may not do this, or may not see it."""


class Unrelated(GitHubError):
    """Two commits that were compared share no history."""


def persist(call: Callable[[], T], *, attempts: int = ATTEMPTS) -> T:
    """Call GitHub until it answers. A failed request may have taken effect, so `call` must bear repeating."""
    deadline = time.monotonic() + PATIENCE

    def pause(error: object, number: int) -> float | None:
        if not isinstance(error, Exception) or not _is_transient(error) or number == attempts:
            return None
        asked = asked_wait(error, time.time())
        seconds = backoff(0.5, number) if asked is None else asked
        return seconds if time.monotonic() + seconds < deadline else None

    try:
        return retry(call, pause)
    except GithubException as error:
        said = error.data.get("message") if isinstance(error.data, dict) else None
        if error.status == 404 and "no common ancestor" in str(said).lower():
            raise Unrelated(f"GitHub answered 404 ({said}).", denied=False) from error
        raise GitHubError(
            f"GitHub answered {error.status}{f' ({said})' if said else ''}.",
            denied=error.status in (403, 404) and not _is_transient(error),
        ) from error
    except RequestException as error:
        raise GitHubError(f"GitHub could not be reached ({type(error).__name__}).", denied=False) from error


def write_once(write: Callable[[], object], arrived: Callable[[], bool], *, attempts: int = ATTEMPTS) -> None:
    """Persist with a write that must not be repeated: each retry first asks whether an earlier try `arrived`."""
    sent = False

    def send() -> None:
        nonlocal sent
        if not (sent and arrived()):
            sent = True
            write()

    persist(send, attempts=attempts)


def asked_wait(error: BaseException | None, now: float) -> float | None:
    """The seconds that GitHub asks for, in the order of its "Rate limits for the REST API"; else None."""
    if not isinstance(error, GithubException):
        return None
    headers = error.headers or {}
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    if error.status not in (403, 429):
        return None
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - now, 0) + 1
    return 60.0 if error.status == 429 or isinstance(error, RateLimitExceededException) else None


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, GithubException):
        return error.status >= 500 or asked_wait(error, time.time()) is not None
    return isinstance(error, RequestException)
