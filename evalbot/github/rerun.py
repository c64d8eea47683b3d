"""Starts a pull request's own workflow run again, which keeps the rights that it first had."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from evalbot.github.client import Client
from evalbot.github.comment import memories
from evalbot.github.events import Command
from evalbot.github.memory import Memory
from evalbot.github.resources import Pull, WorkflowRun
from evalbot.github.retrying import GitHubError, persist, write_once
from evalbot.github.settings import Settings

# GitHub's limits, from "Re-running workflows and jobs".
MAX_AGE = timedelta(days=30)
MAX_RERUNS = 50

_PUSH = "Push a commit, or close and reopen the pull request, to start a new run."


class Refused(Exception):
    """A command will not be carried out. The message tells its author why, and what to do."""

    def __init__(self, message: str, findings: Collection[str] = ()) -> None:
        super().__init__(message)
        self.findings = findings
        """Listed below the message."""


@dataclass(frozen=True)
class Standing:
    """An open pull request, as a command finds it."""

    pull: Pull
    runs: list[WorkflowRun]
    """Those of its head, oldest first."""
    memories: dict[str, Memory]

    def newest(self, ids: Collection[int], *workflows: str) -> list[WorkflowRun]:
        """The newest run of each of these workflows, and of each that one of these runs belongs to."""
        wanted = {*workflows, *(_file(run) for run in self.runs if run.id in ids)}
        return list({_file(run): run for run in self.runs if _file(run) in wanted}.values())

    def eval_runs(self, settings: Settings) -> list[WorkflowRun]:
        """The newest run of this workflow, and of each other one that left a comment of ours."""
        reported = {each.run for memory in self.memories.values() for each in memory.attempts}
        if runs := self.newest(reported, settings.workflow):
            return runs
        commit = self.pull.head_sha[:7]
        raise Refused(f"No eval run was found for `{commit}`. None starts while there is a merge conflict. {_PUSH}")


def look_up(number: int, client: Client) -> Standing:
    def look() -> tuple[Pull, list[WorkflowRun]]:
        pull = client.pull(number)
        if pull.state != "open":
            raise Refused("This pull request is closed, so nothing was done. Reopening it starts a new run.")
        listed = client.each("actions/runs", "workflow_runs", event="pull_request", head_sha=pull.head_sha)
        runs = [run for run in map(WorkflowRun.model_validate, listed) if _belongs(run, pull)]
        return pull, sorted(runs, key=lambda run: run.id)

    try:
        # The comments last: whatever started one of these runs is then in them.
        return Standing(*persist(look), memories(number, client))
    except GitHubError as error:
        raise _failure("look up the run", error) from None


def still_due(runs: Iterable[WorkflowRun], command: Command) -> list[WorkflowRun]:
    """One that was restarted since the comment is this command's work: the job is being repeated, or has a twin."""
    return [run for run in runs if run.run_attempt == 1 or run.run_started_at < command.written_at]


def check_restartable(runs: Iterable[WorkflowRun], command: Command) -> None:
    for run in runs:
        commit = run.head_sha[:7]
        if run.conclusion == "action_required":
            raise Refused(f"The run for `{commit}` awaits approval. Approve it on the Actions tab.")
        if run.status != "completed":
            raise Refused(f"The run for `{commit}` is still in progress. Ask again when it has finished.")
        if command.written_at - run.created_at > MAX_AGE:
            raise Refused(f"The run for `{commit}` is over {MAX_AGE.days} days old, too old to re-run. {_PUSH}")
        if run.run_attempt > MAX_RERUNS:
            raise Refused(f"The run for `{commit}` has had the {MAX_RERUNS} re-runs that GitHub allows. {_PUSH}")


def restart(run: WorkflowRun, client: Client) -> None:
    def restarted() -> bool:
        return bool(client.call("GET", f"actions/runs/{run.id}")["run_attempt"] > run.run_attempt)

    try:
        write_once(lambda: client.call("POST", f"actions/runs/{run.id}/rerun"), restarted)
    except GitHubError as error:
        if "already running" in error.message:
            raise Refused("The run is in progress again already. Its verdict will be in the comment.") from None
        raise _failure("start the run again", error) from None


def _belongs(run: WorkflowRun, pull: Pull) -> bool:
    """One commit can be the head of several pull requests. A fork's run lists none."""
    numbers = [each["number"] for each in run.pull_requests or ()]
    same_branch = (run.head_repository, run.head_branch) == (pull.head_repository, pull.head_ref)
    return same_branch and (not numbers or pull.number in numbers)


def _file(run: WorkflowRun) -> str:
    return run.path.partition("@")[0]


def _failure(action: str, error: GitHubError) -> GitHubError:
    advice = "Check that the job for comments has `actions: write`." if error.denied else "Try again later."
    return GitHubError(f"evalbot could not {action}. {error.message} {advice}", denied=error.denied)
