"""A commit's files, written by the user's repository into a repository of evalbot's own."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from evalbot.process.git import Variables, fetching, fields, git, has_commit, options

GITLINK, SYMLINK = "160000", "120000"
_PLAIN = ("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.fsmonitor=false")


class TreeEntry(NamedTuple):
    mode: str
    id: str


class Head(NamedTuple):
    """What the working tree's index lists. It is empty for a submodule that the change removes."""

    top: Path
    entries: Mapping[str, TreeEntry]
    absent: frozenset[str]
    """The entries that a sparse checkout leaves out."""

    @classmethod
    def read(cls, top: Path) -> Self:
        entries = {}
        absent = set()
        for line in fields(fetching(top, "ls-files", "-z", "-t", "--stage")):
            facts, _, path = line.partition("\t")
            tag, mode, oid, _ = facts.split()
            entries[path] = TreeEntry(mode, oid)
            if tag == "S" and not os.path.lexists(top / path):
                absent.add(path)
        return cls(top, entries, frozenset(absent))


class Clone(NamedTuple):
    """A folder that is a repository of its own, and borrows the objects of `source`.

    A worktree would be recorded in the user's repository, and stay there if evalbot were killed.
    """

    top: Path
    source: Path
    """A git directory. It writes the files, so that its filters and its remotes apply."""

    @classmethod
    def create(cls, top: Path, source: Path, commit: str) -> Self:
        top.mkdir(parents=True, exist_ok=True)
        copy = cls(top, source)
        own = top / ".git"
        init(top, own, commit)
        objects, shallow = copy.git("rev-parse", "--git-path", "objects", "--git-path", "shallow").split("\n")
        (own / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        (own / "HEAD").write_text(f"{commit}\n")
        if Path(shallow).exists():
            shutil.copy(shallow, own)
        return copy

    def git(self, *args: str, env: Variables | None = None, stdin: Iterable[str] = ()) -> str:
        own = self.top / ".git"
        at = {"GIT_DIR": str(self.source), "GIT_WORK_TREE": str(self.top), "GIT_INDEX_FILE": str(own / "index")}
        plain = options(*_PLAIN, f"core.hooksPath={own / 'hooks'}")
        return fetching(self.top, *plain, *args, env={**at, **(env or {})}, stdin=stdin)

    def list_files(self, commit: str, absent: frozenset[str]) -> dict[str, TreeEntry]:
        """Fill the index, and return the entries that are to be written: all but the `absent`."""
        lines = fields(self.git("ls-tree", "-rz", commit))
        split = (line.partition("\t") for line in lines)
        entries = {path: TreeEntry(*facts.split()[::2]) for facts, _, path in split}
        # Not `read-tree`, for which a partial clone would fetch the absent files too.
        self.git("update-index", "-z", "--index-info", stdin=lines)
        if left_out := absent & entries.keys():
            self.git("update-index", "-z", "--skip-worktree", "--stdin", stdin=left_out)
        return {path: entry for path, entry in entries.items() if path not in absent}

    def write_files(self, commit: str, *settings: str, env: Variables | None = None) -> None:
        """Write those that are missing. A partial clone and Git LFS each fetch what they lack in one batch."""
        self.git(*options(*settings), "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, env=env)


def init(cwd: Path, git_dir: Path, commit: str) -> None:
    """Make an empty repository that can hold `commit`."""
    object_format = "sha256" if len(commit) == 64 else "sha1"
    git(cwd, "init", "--quiet", "--template=", f"--object-format={object_format}", env={"GIT_DIR": str(git_dir)})


def git_dir_of(top: Path) -> Path:
    return Path(git(top, "rev-parse", "--absolute-git-dir"))


def fetch_commit(git_dir: Path, commit: str, *, shallow: bool = False, env: Variables | None = None) -> None:
    """Fetch it from `origin` if it is missing. No ref moves, and a whole clone stays whole."""
    at = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir), **(env or {})}
    if not has_commit(git_dir, commit, at):
        depth = ["--depth=1"] if shallow or (git_dir / "shallow").exists() else []
        only = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
        fetching(git_dir, "fetch", "--quiet", *only, *depth, "origin", commit, env=at)
