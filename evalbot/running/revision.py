"""A version of the project's code, and its files once they are laid out beside the working tree."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalbot.calls import BASE
from evalbot.errors import Unmeasured, listing
from evalbot.running import files
from evalbot.running.checkout import Checkout
from evalbot.running.loader import SuiteLoader
from evalbot.suite.folders import SUITE_FILES, suite_file

if TYPE_CHECKING:
    from evalbot.change.hunks import Hunk
    from evalbot.change.moves import Moves
    from evalbot.process.layout.tree import Layout


class Revision(NamedTuple):
    """The working tree, a commit, or a commit with some of the working tree's edits."""

    commit: str | None
    hunks: Sequence["Hunk"] = ()


WORKING_TREE = Revision(None)


@dataclass
class Tree:
    """A revision's files, in the scratch folder. The head may have moved a suite, or the project, since then."""

    head: Checkout
    commit: str
    layout: "Layout"
    loader: SuiteLoader
    dirty: bool = False
    """It has edits beside the commit's files."""
    _checkouts: dict[tuple[Path, str], Checkout] = field(default_factory=dict)

    @property
    def top(self) -> Path:
        return self.layout.top

    @cached_property
    def root(self) -> Path:
        """The folder that stands for the head's root, also where the change moves the project."""
        return self._moves.former_root(self.head.root)

    def checkout(self, root: Path, role: str = BASE) -> Checkout:
        """Suites that run from the same `root` share a checkout, and so what their `setup` installs."""
        if (root, role) not in self._checkouts:
            head = self.head
            checkout = Checkout(role, root, self.top, head.scratch, self.commit, self.dirty, head)
            self._checkouts[root, role] = checkout
        return self._checkouts[root, role]

    def remove(self) -> None:
        """Free the disk before the command ends."""
        venvs = [each.venv for checkout in self._checkouts.values() for each in checkout.installed.values()]
        for folder in (self.top, *venvs):
            shutil.rmtree(folder, ignore_errors=True)

    def edited_files(self) -> dict[Path, Path]:
        """Each file that the working tree adds, edits or deletes, with its place in this tree."""
        return files.edited(self.head, self.checkout(self.root))

    def hunks(self) -> Iterable["Hunk"]:
        """The working tree's edits, as a diff against this tree's files. Call this before any `setup` runs here."""
        from evalbot.change.hunks import hunks_in

        head, own = self.head, self.checkout(self.root)
        # A project that moves as a whole stays in its old place, so its files are not deleted there.
        edited = {new: old for new, old in self.edited_files().items() if head.own(old, own) == new}
        renames = {}
        if not all(map(os.path.lexists, edited)):  # only a file that is gone can have been renamed
            renames = {head.top / new: head.own(self.top / old, own) for old, new in self._moves.renames}
        return hunks_in(edited, renames, self.top)

    def counterpart(self, folder: Path) -> tuple[Path, Path] | None:
        """This tree's root and folder for the head's suite at `folder`. None if the suite is new."""
        moves = self._moves
        same = self.root / folder.relative_to(self.head.root)
        if suite_file(same) and (same == self.in_place(folder) or not moves.stays(same)):
            return self.root, same
        reported = self.loader.gone_since(self.root)  # each of these gets a result of its own
        lost = [each for each in moves.vanished if each not in reported and not self._moved_along(each)]
        if not lost:
            return None
        if (former := moves.former_folder(folder)) in lost:
            return moves.root_for(self.head.root, folder, former), former
        raise Unmeasured(
            f"The base has no such suite, but this change removes {self.named(lost)}, and git cannot tell whether "
            "that was it. Move a suite in one pull request, and rewrite it in another."
        )

    def is_deleted(self, folder: Path) -> bool:
        """Whether the change deletes the suite that this tree has at `folder`, and that the head has not."""
        return not self._moves.stays(folder) and self.head.root / folder.relative_to(self.root) not in self.left_out

    @cached_property
    def left_out(self) -> list[Path]:
        """The head's suites in `evals/` that a sparse checkout does not have."""
        top, evals = self.layout.head.top, self.head.root / "evals"
        folders = {(top / path).parent for path in self.layout.head.absent if path.endswith(SUITE_FILES)}
        return sorted(folder for folder in folders if folder.parent == evals and not suite_file(folder))

    def in_place(self, folder: Path) -> Path:
        """Where this tree would have a folder of the head's, had nothing moved."""
        return self.top / folder.relative_to(self.layout.head.top)

    def named(self, folders: Sequence[Path]) -> str:
        return listing(folder.relative_to(self.top).as_posix() for folder in folders)

    @cached_property
    def _moves(self) -> "Moves":
        from evalbot.change.moves import Moves

        return Moves(self.layout.head.top, self.top, self.commit)

    def _moved_along(self, folder: Path) -> bool:
        return folder.is_relative_to(self.root) and bool(suite_file(self.head.root / folder.relative_to(self.root)))
