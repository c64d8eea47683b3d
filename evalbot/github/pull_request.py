"""The `pull_request` job: compare the checkout with the pull request's base, and set the check."""

import sys
import traceback

from evalbot.errors import EvalbotError, Invalid, Unmeasured
from evalbot.github import workspace
from evalbot.github.check import Check
from evalbot.github.client import Client
from evalbot.github.events import PullRequest
from evalbot.github.retrying import GitHubError
from evalbot.github.settings import Settings
from evalbot.pipeline.flow import compare, not_measured
from evalbot.pipeline.request import Request
from evalbot.records import Result
from evalbot.report.escape import log
from evalbot.report.progress import reporter


def judge(pull: PullRequest, settings: Settings, client: Client) -> int:
    check = Check(settings, client, pull.head_sha, pull.number)
    with check.pending():
        # A failure is published like any result, or an earlier green comment would outlive it.
        try:
            result = _measure(pull, settings, client)
            exit_code = result.exit_code
        except Exception as error:
            failure = error if isinstance(error, EvalbotError) else _crash(error)
            result, exit_code = not_measured(failure), failure.exit_code
        check.publish(result, exit_code)
    return exit_code


def _measure(pull: PullRequest, settings: Settings, client: Client) -> Result:
    base = _find_base(pull, settings, client)
    workspace.fetch(settings, base)
    with reporter() as progress:
        request = Request(settings.workspace, settings.suites, progress=progress, head_commit=pull.head_sha)
        return compare(request, base)


def _find_base(pull: PullRequest, settings: Settings, client: Client) -> str:
    """The commit that differs from the checkout by this pull request, and by nothing else."""
    commit, parents = workspace.checked_out(settings.workspace)
    if parents[1:] == [pull.head_sha]:
        return parents[0]
    if commit != pull.head_sha:
        raise Invalid(
            f"The checkout is at `{commit[:7]}`, which is neither this pull request's head, "
            f"`{pull.head_sha[:7]}`, nor its merge commit. Remove `ref` from the `actions/checkout` step, "
            "and commit nothing before evalbot runs."
        )
    try:
        base = client.merge_base(pull.base_ref, commit)
        # Once the pull request is merged its base branch holds the head, which would be compared with itself.
        return client.merge_base(pull.base_sha, commit) if base == commit else base
    except GitHubError as error:
        raise Unmeasured(
            f"The point where this pull request left `{pull.base_ref}` could not be looked up. "
            "Check that the job has `contents: read`, or remove `ref` from the `actions/checkout` step.",
            error.message,
        ) from None


def _crash(error: Exception) -> Unmeasured:
    # The log hides secrets and a comment does not, so only the log gets the exception's text.
    print(log("".join(traceback.format_exception(error))), file=sys.stderr)
    return Unmeasured(f"evalbot itself failed with `{type(error).__name__}`. The job's log has the traceback.")
