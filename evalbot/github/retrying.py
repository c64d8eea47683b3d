"""Which of GitHub's failures are tried again, after how long, and how the rest are told."""

import time
from collections.abc import Callable
from typing import TypeVar

from github import GithubException, RateLimitExceededException
from requests import RequestException
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
    wait_exponential,
)

from evalbot.errors import Unmeasured

T = TypeVar("T")

ATTEMPTS = 5
PATIENCE = 150.0
"""The seconds that one call may take with its waits: enough to sit out a secondary rate limit twice."""

_backoff = wait_exponential(multiplier=0.5)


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
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        wait=_wait,
        stop=stop_after_attempt(attempts) | stop_before_delay(PATIENCE),
        reraise=True,
    )
    try:
        return retrying(call)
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


def _wait(state: RetryCallState) -> float:
    asked = asked_wait(state.outcome.exception() if state.outcome else None, time.time())
    return _backoff(state) if asked is None else asked
