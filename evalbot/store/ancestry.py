"""Which commits lead up to another, also where a shallow checkout cannot tell all of it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from evalbot.process.git import OFFLINE, GitError, ask, fields, git

_DEPTH = 2000
"""The commits that git is asked for. Older ones are placed as those of a shallow checkout are."""


class CommitHeader(NamedTuple):
    parents: tuple[str, ...]
    time: int
    """When it was committed, in seconds since 1970."""


def commits_to(root: Path, tip: str, most: int = _DEPTH) -> dict[str, CommitHeader]:
    """`tip` and its ancestors, as far as this checkout has them. A header names the parents even where it ends."""
    listed = ask(root, "rev-list", "--header", f"--max-count={most}", tip, "--", env=OFFLINE)
    commits = {}
    for text in fields(listed or ""):
        sha, *header = text.partition("\n\n")[0].split("\n")
        parents = tuple(line.removeprefix("parent ") for line in header if line.startswith("parent "))
        times = (line.split()[-2] for line in header if line.startswith("committer "))
        commits[sha] = CommitHeader(parents, next((int(time) for time in times if time.isdecimal()), 0))
    return commits


def elsewhere(root: Path, tip: str, commits: Iterable[str]) -> set[str]:
    """Holds those of `commits` that are known not to lead up to `tip`."""
    asked = "".join(f"{sha}\n" for sha in commits if re.fullmatch("[0-9a-f]{40,64}", sha))
    try:
        found = git(root, "rev-list", "--ignore-missing", "--stdin", f"^{tip}", "--", env=OFFLINE, text=asked).split()
        return set() if found and git(root, "rev-parse", "--is-shallow-repository") == "true" else set(found)
    except GitError:
        return set()


def lineage(tip: str, seen: Mapping[str, CommitHeader], recorded: Mapping[str, CommitHeader]) -> list[str]:
    """The commits that lead up to `tip`, each after its parents. `seen` are git's, and `recorded` are on one branch.

    Where the line of first parents breaks off, a recorded commit is taken to lie beyond the break if it is no
    younger than the last commit before the break, and is not known to come after it.
    """
    known = {**recorded, **seen}
    line: dict[str, CommitHeader] = {}
    end = tip
    while end in known and end not in line:
        line[end] = known[end]
        end = next(iter(known[end].parents), end)
    if end in known or not line:
        return _parents_first([tip], known)
    later = {end, *line}
    time = next(reversed(line.values())).time
    for sha in _parents_first(recorded, known):
        if sha in known and (known[sha].time > time or later.intersection(known[sha].parents)):
            later.add(sha)
    beyond = sorted((sha for sha in recorded if sha not in later), key=lambda sha: known[sha].time)
    return _parents_first([*beyond, tip], known)


def _parents_first(tips: Iterable[str], known: Mapping[str, CommitHeader]) -> list[str]:
    order = []
    met = set()
    stack = [(sha, False) for sha in tips][::-1]
    while stack:
        sha, done = stack.pop()
        if done:
            order.append(sha)
        elif sha not in met:
            met.add(sha)
            stack.append((sha, True))
            if sha in known:
                stack += [(parent, False) for parent in reversed(known[sha].parents)]
    return order
