"""The `schedule` and `workflow_dispatch` job: run the whole suite, and keep one issue open while it is red."""

import re
from dataclasses import replace

from evalbot.github import history, outcome, workspace
from evalbot.github.client import Client
from evalbot.github.events import Scheduled
from evalbot.github.outcome import Outcome
from evalbot.github.repository import Repository
from evalbot.github.resources import Issue
from evalbot.github.settings import Settings
from evalbot.pipeline import flow
from evalbot.records import Result
from evalbot.report import markdown
from evalbot.report.progress import reporter

_ROOM = 1_000
"""The bytes that the issue needs for its own words, around the report."""


def run(job: Scheduled, settings: Settings, client: Client) -> int:
    done = outcome.attempt(lambda: _measure(job, settings))
    outcome.report(done, settings)
    if job.default_branch and settings.ref != f"refs/heads/{job.default_branch}":
        outcome.say(settings, f"The tracking issue follows `{job.default_branch}`, so this run leaves it alone.")
    else:
        with outcome.or_warn(settings, "update the tracking issue", needs="issues: write"):
            _track(done, settings, Repository(client))
    return done.exit_code


def _measure(job: Scheduled, settings: Settings) -> Result:
    workspace.checked_out(settings.workspace)
    with reporter() as progress:
        request = history.recording(settings.request(progress), settings, job.default_branch)
        return flow.run(replace(request, fresh=True))  # a cached reply would hide a changed model


def _track(done: Outcome, settings: Settings, repository: Repository) -> None:
    marker = f"<!-- evalbot tracking: {settings.slug} -->"
    last = repository.last_issue(marker)
    if last and _is_newer(last, settings.sha, repository):
        outcome.say(settings, "The tracking issue is about a newer commit, so this run leaves it alone:", last.url)
        return
    report = markdown.comment(done.result, limit=markdown.COMMENT_BYTES - _ROOM, report_url=settings.run_url)
    body = markdown.render("tracking.md.j2", marker=marker, sha=settings.sha, red=bool(done.exit_code), report=report)
    if done.exit_code:
        subject = "Evals" if settings.name == "evalbot" else f"Evals ({settings.name})"
        state = "are failing" if done.exit_code == 1 else "could not be measured"
        issue = repository.put_issue(marker, f"{subject} {state} on {settings.ref.removeprefix('refs/heads/')}", body)
        outcome.say(settings, "The tracking issue is up to date:", issue.url)
    elif last:
        repository.close_issue(last, body)  # also a closed one, whose commit keeps older runs from opening another
        outcome.say(settings, "The evals pass, so the tracking issue is closed:", last.url)


def _is_newer(issue: Issue, sha: str, repository: Repository) -> bool:
    """Whether the issue reports on a descendant of `sha`, as it may when an old run is run again."""
    found = re.search(r"<!-- commit: ([0-9a-f]{40,64}) -->", issue.body or "")
    if not found or not sha or found[1] == sha:
        return False
    divergence = repository.compare_if_known(found[1], sha)
    return divergence is not None and not divergence.commits
