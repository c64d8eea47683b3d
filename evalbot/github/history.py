"""The `history` input: a job fetches the default branch's recorded runs, and one on that branch adds its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from evalbot.github import outcome, workspace
from evalbot.github.settings import Settings
from evalbot.pipeline.request import Request
from evalbot.store import branch


@contextmanager
def fetched(settings: Settings) -> Iterator[None]:
    """Inside it, the checkout has the branch, and evalbot's own pushes may use the token."""
    if not (settings.history and (settings.workspace / ".git").exists()):
        yield
        return
    with workspace.with_token(settings):
        with outcome.or_warn(settings, f"fetch the history on `{branch.BRANCH}`, which takes `contents: read`"):
            branch.fetch(settings.workspace)
        yield


def recording(request: Request, settings: Settings, default_branch: str | None = None) -> Request:
    """Give `default_branch` where the job may be on another, whose runs are not recorded."""
    elsewhere = default_branch and settings.ref != f"refs/heads/{default_branch}"
    warn = partial(outcome.annotate, "warning", settings.name)
    return replace(request, record=settings.history and not elsewhere, warn=warn)
