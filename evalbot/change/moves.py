"""Where the base has a suite that the change moves, alone or with its whole project."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalbot.errors import Invalid
from evalbot.process.git import fetching, fields, git, options
from evalbot.suite.folders import all_suites, default_suites, find_root, suite_file
from evalbot.suite.load import load


@dataclass
class Moves:
    """`head` and `base` are the tops of the two checkouts, and `commit` is the base's."""

    head: Path
    base: Path
    commit: str

    def former_root(self, root: Path) -> Path:
        """The base's folder for the project at `root`."""
        same = self.base / root.relative_to(self.head)
        if default_suites(same):
            return same
        found = ((folder, self.former_folder(folder)) for folder in default_suites(root))
        return next((self.root_for(root, folder, former) for folder, former in found if former), same)

    def former_folder(self, folder: Path) -> Path | None:
        """Of the suites that have vanished, the one from which most files moved as it would have to `folder`."""
        new = folder.relative_to(self.head)
        votes = {old: self._votes(old.relative_to(self.base), new) for old in self.vanished}
        most = max(votes.values(), default=0)
        best = [old for old in votes if votes[old] == most]
        return best[0] if most and len(best) == 1 else None

    def root_for(self, root: Path, folder: Path, former: Path) -> Path:
        """Where the base runs the suite at `former`, which the head has at `folder` and runs from `root`."""
        roots = [find_root(former) or self.base, self.base / root.relative_to(self.head), self.base]
        if find_root(folder) != root:  # it is run from above its own project, as the action does
            roots.append(roots.pop(0))
        roots = [each for each in roots if former.is_relative_to(each)]
        return next((each for each in roots if _loads(each, former)), roots[0])

    def stays(self, former: Path) -> bool:
        """Whether the head has a suite in the very place of this one of the base's."""
        return suite_file(self.head / former.relative_to(self.base)) is not None

    @cached_property
    def vanished(self) -> list[Path]:
        return [folder for folder in all_suites(self.base) if not self.stays(folder)]

    def _votes(self, old: Path, new: Path) -> int:
        before, after = old, new
        while before.name and before.name == after.name:
            before, after = before.parent, after.parent
        return sum(
            (source.is_relative_to(old) and target.is_relative_to(new))
            or (source.is_relative_to(before) and after / source.relative_to(before) == target)
            for source, target in self.renames
        )

    @cached_property
    def renames(self) -> list[tuple[Path, Path]]:
        """git sees a move only among the files of an index, so a copy of the user's is told of the untracked ones."""
        index, own = self.base / ".git/head-index", self.base / ".git/objects"
        with_untracked = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(own)}
        plain = options("core.splitIndex=false", f"core.hooksPath={os.devnull}")
        shutil.copy2(self.head / git(self.head, "rev-parse", "--git-path", "index"), index)
        untracked = _files(fields(git(self.head, "ls-files", "-z", "--others", "--exclude-standard")))
        add = ("add", "--intent-to-add", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
        if untracked:
            fetching(self.head, *plain, *add, env=with_untracked, stdin=untracked)
        diff = ("diff-index", "-z", "--find-renames", "-l0", "--diff-filter=R", "--name-status", self.commit)
        said = fields(fetching(self.head, *plain, *diff, env={"GIT_INDEX_FILE": str(index)}))
        return [(Path(source), Path(target)) for source, target in zip(said[1::3], said[2::3], strict=True)]


def _files(paths: Iterable[str]) -> list[str]:
    """As pathspecs, and without the repositories among them."""
    return [f":(literal){path}" for path in paths if not path.endswith("/")]


def _loads(root: Path, folder: Path) -> bool:
    try:
        load(root, folder, {})
    except Invalid:
        return False
    return True
