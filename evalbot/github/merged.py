"""What was accepted on pull requests that are now merged. Their comments remain the only record of it."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import takewhile

from evalbot.gate.acceptance import Waiver, Waivers
from evalbot.github import comment, outcome
from evalbot.github.baseline_branch import branch_name
from evalbot.github.baseline_words import matched_at
from evalbot.github.repository import Repository
from evalbot.github.resources import Pull
from evalbot.github.settings import Settings

MOST_PULLS = 50
"""The latest merges that are looked at. Each costs a request."""


def accepted_in(commits: Collection[str], settings: Settings, repository: Repository) -> list[tuple[Pull, Waivers]]:
    """The pull requests that these commits merged with something accepted."""
    with outcome.or_warn(settings, "read what was accepted before a merge", needs="pull-requests: read"):
        return _accepted(repository.latest_closed(), commits, settings, repository)
    return []


def accepted_since(tip: str, settings: Settings, repository: Repository) -> Callable[[str, str], Waivers]:
    """A function that gives all that was accepted after a baseline's commit, up to `tip`."""

    @cache
    def after(commit: str) -> list[tuple[Pull, Waivers]]:
        since = repository.compare_if_known(commit, tip)
        if not (since and since.commits):
            return []
        commits = [each.sha for each in since.commits]
        closed = repository.latest_closed()
        # A drop that was mended since then excuses no later one.
        mended = {matched_at(pull) for pull in closed if pull.head_ref == branch_name(settings.name)}
        unmended = set(takewhile(lambda sha: sha not in mended, reversed(commits)))
        return _accepted(closed, unmended, settings, repository)

    def renews(pull: Pull, path: str) -> bool:
        """Its drop is then part of the baseline, and must not be allowed for twice."""
        own = repository.compare_if_known(pull.base_sha, pull.head_sha)
        return own is None or any(file.path == path for file in own.files)

    @cache
    def for_baseline(commit: str, path: str) -> Waivers:
        with outcome.or_warn(settings, "read what was accepted before a merge", needs="pull-requests: read"):
            return _added_up(waivers for pull, waivers in after(commit) if not renews(pull, path))
        return {}

    return for_baseline


def _accepted(
    closed: Iterable[Pull], commits: Collection[str], settings: Settings, repository: Repository
) -> list[tuple[Pull, Waivers]]:
    pulls = [pull for pull in closed if pull.merged_at and pull.merge_commit in commits][:MOST_PULLS]
    found = ((pull, comment.merged_memory(pull.number, settings, repository.client)) for pull in pulls)
    return [(pull, memory.standing) for pull, memory in found if memory.standing]


def _added_up(each: Iterable[Waivers]) -> Waivers:
    total: dict[str, Waiver] = {}
    for waivers in each:
        for key, waiver in waivers.items():
            total[key] = total[key]._replace(size=total[key].size + waiver.size) if key in total else waiver
    return total
