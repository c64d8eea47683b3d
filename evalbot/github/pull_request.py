"""The `pull_request` and `merge_group` jobs: compare the checkout with its base, and set the check."""

from dataclasses import replace

from evalbot.errors import Unmeasured
from evalbot.files.state import ignored_folder
from evalbot.github import comment, outcome, workspace
from evalbot.github.check import CommitCheck
from evalbot.github.client import Client
from evalbot.github.events import MergeGroup, PullRequest
from evalbot.github.memory import Memory
from evalbot.github.retrying import GitHubError, Unrelated
from evalbot.github.settings import Settings
from evalbot.pipeline.flow import compare
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards import Shard, run_shard
from evalbot.records import Result
from evalbot.report.progress import reporter
from evalbot.running.progress import Silent

Prepared = tuple[Request, str]
"""The request, and the base commit, which is fetched."""


def judge(pull: PullRequest, settings: Settings, client: Client) -> int:
    def prepared() -> Prepared:
        base, memory = _find_base(pull, settings, client), _memory(pull.number, settings, client)
        return _prepared(settings, pull.head_sha, base, memory, secretless=pull.outsider is not None)

    def measure() -> Result:
        result = _compare(prepared(), settings)
        return _without_secrets(result, pull.outsider) if pull.outsider else result

    if settings.shard:
        return _shard(prepared(), settings.shard, settings)
    check = CommitCheck(settings, client, pull.head_sha, pull.number, read_only=pull.outsider is not None)
    with check.pending():
        return check.publish(outcome.attempt(measure))


def judge_group(group: MergeGroup, settings: Settings, client: Client) -> int:
    def prepared() -> Prepared:
        commit, _ = workspace.checked_out(settings.workspace)
        if commit != group.head_sha:
            raise workspace.wrong_commit(commit, f"and not at the merge group's commit, `{group.head_sha[:7]}`")
        return _prepared(settings, commit, group.base_sha, _memory(group.number, settings, client))

    if settings.shard:
        return _shard(prepared(), settings.shard, settings)
    check = CommitCheck(settings, client, group.head_sha)
    with check.pending():
        return check.publish(outcome.attempt(lambda: _compare(prepared(), settings)))


def _memory(number: int | None, settings: Settings, client: Client) -> Memory:
    with outcome.or_warn(settings, "read what was accepted", needs="pull-requests: read"):
        if number is not None:
            return comment.memory_of(number, settings, client)
    return Memory()


def _prepared(settings: Settings, head: str, base: str, memory: Memory, *, secretless: bool = False) -> Prepared:
    workspace.fetch(settings, base)
    # The re-run after an acceptance asks for no second opinion, so it need not pay for one.
    previous = (settings.run_id, settings.run_attempt - 1)
    accepting = any((str(each.of.run), each.of.attempt) == previous for each in memory.accepted)
    request = settings.request(Silent(), head)
    return replace(request, fresh=request.fresh and not accepting, waivers=memory.waivers, secretless=secretless), base


def _compare(prepared: Prepared, settings: Settings) -> Result:
    request, base = prepared
    merge = settings.workspace / settings.merge if settings.merge else None
    if merge and merge.is_dir() and not (merge / ".git").exists():
        ignored_folder(merge)  # or `paths` would take the shards' files for a part of the change
    with reporter() as progress:
        return compare(replace(request, progress=progress, merge=merge), base)


def _shard(prepared: Prepared, shard: Shard, settings: Settings) -> int:
    """A shard has no verdict, so it leaves the comment and the status to the job that merges."""
    request, base = prepared
    folder = ignored_folder(settings.workspace / outcome.RESULTS / settings.slug)
    with reporter() as progress:
        said = run_shard(replace(request, progress=progress), base, shard, folder)
    outcome.say(settings, said)
    return 0


def _without_secrets(result: Result, outsider: str) -> Result:
    note = (
        f"A run for {outsider} gets none of the repository's Actions secrets. If this suite needs one, a maintainer "
        "can review the change and then run it from a branch of their own, or let it pass unmeasured with "
        "`/eval accept REASON`; see `docs/forks.md` in evalbot's manual."
    )
    suites = [replace(each, notes=[note, *each.notes]) if each.verdict == "error" else each for each in result.suites]
    return replace(result, suites=suites)


def _find_base(pull: PullRequest, settings: Settings, client: Client) -> str:
    """The commit that differs from the checkout by this pull request, and by nothing else."""
    commit, parents = workspace.checked_out(settings.workspace)
    if parents[1:] == [pull.head_sha]:
        return parents[0]
    if commit != pull.head_sha:
        but = f"which is neither this pull request's head, `{pull.head_sha[:7]}`, nor its merge commit"
        raise workspace.wrong_commit(commit, but)
    try:
        base = client.compare(pull.base_ref, commit).merge_base
        # Once the pull request is merged its base branch holds the head, which would be compared with itself.
        return client.compare(pull.base_sha, commit).merge_base if base == commit else base
    except Unrelated:
        raise Unmeasured(
            f"This pull request shares no history with `{pull.base_ref}`, so it has no base. Rebase it."
        ) from None
    except GitHubError as error:
        raise Unmeasured(
            f"The point where this pull request left `{pull.base_ref}` could not be looked up. "
            "Check that the job has `contents: read`, or remove `ref` from the `actions/checkout` step.",
            error.message,
        ) from None
