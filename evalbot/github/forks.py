"""The `workflow_run` job: posts the result of a run whose own token could not. It runs none of that run's code."""

from dataclasses import replace

from evalbot.errors import Unmeasured
from evalbot.github import artifact, comment, outcome
from evalbot.github.check import STATES
from evalbot.github.client import Client, Status
from evalbot.github.events import FinishedRun
from evalbot.github.memory import Attempt
from evalbot.github.resources import Artifact, Pull
from evalbot.github.retrying import GitHubError, persist
from evalbot.github.settings import Settings
from evalbot.pipeline.flow import not_measured
from evalbot.records import Result
from evalbot.report.summary import headline


def relay(run: FinishedRun, settings: Settings, client: Client) -> int:
    """Exits with 0 whatever the verdict, since this job's own check lands on the default branch."""
    try:
        pull = _find_pull(run, client)
        found = artifact.newest(run.run_id, {settings.name, settings.slug}, client)
        if found and found.created_at < run.started_at:
            raise comment.Outdated("this attempt of the run left no new result")
        result = _result(found, pull, run, settings, client)
        attempt = Attempt(commit=run.head_sha, run=run.run_id, attempt=run.attempt, verdict=result.verdict)
        url = comment.post(result, attempt, pull.number, settings, client, reporter=run.outsider)
    except comment.Outdated as why:
        outcome.say(settings, f"Nothing was posted: {why}.")
        return 0
    except GitHubError as error:
        advice = " The job needs `actions: read` and `pull-requests: write`." if error.denied else ""
        raise Unmeasured(f"The run's result could not be posted. {error.message}{advice}") from None
    line = f"Reported by {run.outsider}: {headline(result)}"
    outcome.say(settings, line)
    outcome.set_output(settings, "verdict", result.verdict)
    outcome.set_output(settings, "comment-url", url)
    with outcome.or_warn(settings, "set the status", needs="statuses: write"):
        client.set_status(run.head_sha, Status(settings.name, STATES.get(result.exit_code, "error"), line, url))
    return 0


def _find_pull(run: FinishedRun, client: Client) -> Pull:
    """From GitHub's facts alone: the artifact has no say, and a fork's event lists no pull request."""
    owner = str(run.head_repository).partition("/")[0]
    listed = persist(lambda: list(client.each("pulls", state="open", head=f"{owner}:{run.head_branch}")))
    head = run.head_sha, run.head_repository
    pulls = [pull for pull in map(Pull.model_validate, listed) if (pull.head_sha, pull.head_repository) == head]
    if not pulls:
        raise comment.Outdated(f"no open pull request of that branch is at `{run.head_sha[:7]}`")
    if len(pulls) > 1:
        raise comment.Outdated("several pull requests share that branch, and the run does not say which it was for")
    return pulls[0]


def _result(found: Artifact | None, pull: Pull, run: FinishedRun, settings: Settings, client: Client) -> Result:
    """A result that cannot be used is posted as not measured, or an earlier green comment would outlive it."""
    waivers = comment.memory_of(pull.number, settings, client).waivers
    try:
        if found is None:
            raise Unmeasured(
                f"The run left no artifact named `{settings.slug}`. See its log, and check that the workflow "
                "uploads the evalbot step's `result` output under that name."
            )
        result = artifact.read(artifact.download(found, client), run.head_sha, waivers)
    except Unmeasured as error:
        return not_measured(error)
    # A maintainer may paste this line into a shell.
    return replace(result, command=f"evalbot compare --base {pull.base_sha[:12]}")
