"""The git branch `evalbot-data`: a few files in one commit, which every write replaces.

Only git's plumbing is used, so the user's index, working tree and other branches stay as they are.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from evalbot.errors import Unmeasured
from evalbot.process.git import OFFLINE, GitError, ask, commit_of, fetching, fields, git

BRANCH = "evalbot-data"
_LOCAL, _TRACKING = f"refs/heads/{BRANCH}", f"refs/remotes/origin/{BRANCH}"
_SUBJECT = "Keep the scores of recent eval runs [skip ci]"
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "evalbot"), ("EMAIL", "evalbot@users.noreply.invalid"))
}
_FAILURES, _TRIES = 3, 50
"""A write gives up after this many tries in which no other writer got through, or after this many in all."""

Files = Mapping[str, str | None]
"""By name, each file's new text, or None to remove it."""


class Snapshot(NamedTuple):
    """The branch at one commit."""

    root: Path
    commit: str
    online: bool = False
    """A partial clone may fetch a file that it lacks."""

    def names(self) -> list[str]:
        return list(self.entries())

    def entries(self) -> dict[str, str]:
        """By name, each line of the tree."""
        return {
            line.partition("\t")[2]: line for line in fields(self._git("ls-tree", "-z", "--full-tree", self.commit))
        }

    def size(self, name: str) -> int:
        return int(self._git("cat-file", "-s", f"{self.commit}:{name}"))

    def text(self, name: str) -> str:
        return self._git("cat-file", "-p", f"{self.commit}:{name}")

    def _git(self, *args: str) -> str:
        return fetching(self.root, *args) if self.online else git(self.root, *args, env=OFFLINE)


def snapshot(root: Path) -> Snapshot | None:
    """The branch as it was last fetched, or else the local one. This is one call of git, and none to the network."""
    found = ask(root, "for-each-ref", "--sort=-refname", "--format=%(objectname) %(refname)", _TRACKING, _LOCAL) or ""
    tips = (line.split(" ") for line in found.splitlines())
    return next((Snapshot(root, sha) for sha, ref in tips if ref in (_TRACKING, _LOCAL)), None)


def fetch(root: Path) -> str | None:
    """The tip on `origin`, which `snapshot` then finds. It has no parent, so no depth is needed, and none changes."""
    if f"\t{_LOCAL}\n" not in fetching(root, "ls-remote", "origin", _LOCAL) + "\n":
        git(root, "update-ref", "-d", _TRACKING)
        return None
    quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
    fetching(root, "fetch", *quietly, "--no-filter", "origin", f"+{_LOCAL}:{_TRACKING}")
    return commit_of(root, _TRACKING)


def rewrite(root: Path, change: Callable[[Snapshot | None], Files]) -> str:
    """Write the files that `change` makes, on `origin` or with no such remote here. Returns the branch's name.

    The branch moves only if it is still where it was read. If another writer came first, all is done again.
    """
    from evalbot.retrying import backoff, retry

    remote = "origin" in git(root, "remote").splitlines()
    if not remote and f"branch {_LOCAL}" in git(root, "worktree", "list", "--porcelain").splitlines():
        raise Unmeasured(f"`{BRANCH}` is checked out. Switch that working tree to another branch.")
    tips: set[str | None] = set()

    def attempt() -> None:
        tips.add(tip := fetch(root) if remote else commit_of(root, _LOCAL))
        old = Snapshot(root, tip, online=True) if tip else None
        new = _commit(root, old, change(old))
        if remote:
            alone = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
            fetching(root, "push", *alone, f"--force-with-lease={_LOCAL}:{tip or ''}", "origin", f"{new}:{_LOCAL}")
            ask(root, "update-ref", _TRACKING, new)  # a clone of a single branch does not do this itself
        else:
            git(root, "update-ref", _LOCAL, new, tip or "")

    def pause(error: object, number: int) -> float | None:
        again = isinstance(error, GitError) and number < min(_TRIES, _FAILURES + max(len(tips) - 1, 0))
        return backoff(0.2, min(number, 4)) if again else None

    retry(attempt, pause)
    return f"origin/{BRANCH}" if remote else BRANCH


def _commit(root: Path, old: Snapshot | None, files: Files) -> str:
    subjects = git(root, "rev-list", "--format=%s", old.commit, "--").split("\n")[1::2] if old else []
    if subjects[1:] and subjects[-1] != _SUBJECT:
        raise Unmeasured(f"`{BRANCH}` has commits that evalbot did not make, and would lose them. Rename that branch.")
    entries = old.entries() if old else {}
    for name, text in files.items():
        if text is None:
            del entries[name]
        else:
            entries[name] = f"100644 blob {git(root, 'hash-object', '-w', '--stdin', text=text)}\t{name}"
    tree = git(root, "mktree", "-z", "--missing", stdin=entries.values())
    return git(root, "commit-tree", "--no-gpg-sign", "-m", _SUBJECT, tree, env=_AUTHOR)
