"""Starts a pull request's own workflow run again, which keeps the rights that it first had."""

from datetime import timedelta

from github.PullRequest import PullRequest
from github.WorkflowRun import WorkflowRun

from evalbot.github.client import Client
from evalbot.github.comment import MARKER
from evalbot.github.events import Command
from evalbot.github.memory import Memory, recall
from evalbot.github.retrying import GitHubError, persist
from evalbot.github.settings import Settings

# GitHub's limits, from "Re-running workflows and jobs".
MAX_AGE = timedelta(days=30)
MAX_RERUNS = 50

_PUSH = "Push a commit, or close and reopen the pull request, to start a new run."


class Refused(Exception):
    """A command will not be carried out. The message tells its author why, and what to do."""


def find_runs(command: Command, settings: Settings, client: Client) -> list[WorkflowRun]:
    """The runs of the pull request's current head that the command has yet to start again."""
    try:
        commit, runs = persist(lambda: _latest_runs(command.number, settings, client))
    except GitHubError as error:
        raise _failure("look up the run", error) from None
    if not runs:
        raise Refused(f"No eval run was found for `{commit}`. None starts while there is a merge conflict. {_PUSH}")
    # One that was restarted since the comment is this command's work: the job is being repeated, or has a twin.
    runs = [run for run in runs if run.run_attempt == 1 or run.run_started_at < command.written_at]
    for run in runs:
        if run.conclusion == "action_required":
            raise Refused(f"The run for `{commit}` awaits approval. Approve it on the Actions tab.")
        if run.status != "completed":
            raise Refused(f"The run for `{commit}` is still in progress. Ask again when it has finished.")
        if command.written_at - run.created_at > MAX_AGE:
            raise Refused(f"The run for `{commit}` is over {MAX_AGE.days} days old, too old to re-run. {_PUSH}")
        if run.run_attempt > MAX_RERUNS:
            raise Refused(f"The run for `{commit}` has had the {MAX_RERUNS} re-runs that GitHub allows. {_PUSH}")
    return runs


def restart(run: WorkflowRun, client: Client) -> None:
    sent = False

    def send() -> None:
        nonlocal sent
        if not (sent and client.repo.get_workflow_run(run.id).run_attempt > run.run_attempt):
            sent = True
            # `run.rerun()` would lose the reason for a refusal.
            client.requester.requestJsonAndCheck("POST", f"{client.repo.url}/actions/runs/{run.id}/rerun")

    try:
        persist(send)
    except GitHubError as error:
        if "already running" in error.message:
            raise Refused("The run is in progress again already. Its verdict will be in the comment.") from None
        raise _failure("start the run again", error) from None


def _latest_runs(number: int, settings: Settings, client: Client) -> tuple[str, list[WorkflowRun]]:
    """The head commit, and its newest run of this workflow and of each other one that left a comment of ours."""
    pull = client.repo.get_pull(number)
    if pull.state != "open":
        raise Refused("This pull request is closed, so there is nothing to re-run. Reopening it starts a new run.")
    memories = [recall(each.body) or Memory() for each in client.own_comments(number) if each.body.startswith(MARKER)]
    reported = {each.run for memory in memories for each in memory.attempts}
    listed = client.repo.get_workflow_runs(event="pull_request", head_sha=pull.head.sha)
    runs = sorted((run for run in listed if _belongs(run, pull)), key=lambda run: run.id)
    ours = {settings.workflow, *(_file(run) for run in runs if run.id in reported)}
    return pull.head.sha[:7], list({_file(run): run for run in runs if _file(run) in ours}.values())


def _belongs(run: WorkflowRun, pull: PullRequest) -> bool:
    """One commit can be the head of several pull requests. A fork's run lists none."""
    numbers = [each.number for each in run.pull_requests]
    source, head = (repo and repo.full_name for repo in (run.head_repository, pull.head.repo))
    return (source, run.head_branch) == (head, pull.head.ref) and (not numbers or pull.number in numbers)


def _file(run: WorkflowRun) -> str:
    return run.path.partition("@")[0]


def _failure(action: str, error: GitHubError) -> GitHubError:
    advice = "Check that the job for comments has `actions: write`." if error.denied else "Try again later."
    return GitHubError(f"evalbot could not {action}. {error.message} {advice}", denied=error.denied)
