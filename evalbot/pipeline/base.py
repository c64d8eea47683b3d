"""The base commit's checkout, and which of its suites stands for each of the head's."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalbot.errors import Unmeasured, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.pipeline.moves import Moves
from evalbot.records import Finding
from evalbot.running.checkout import Checkout
from evalbot.running.layout.tree import Layout
from evalbot.suite.folders import SUITE_FILES, suite_file


@dataclass
class Base:
    head: Checkout
    commit: str
    layout: Layout
    _checkouts: dict[Path, Checkout] = field(default_factory=dict)

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.layout.head.top, self.layout.top, self.commit)

    @cached_property
    def root(self) -> Path:
        """The folder that stands for the head's root, also where the change moves the project."""
        return self.moves.former_root(self.head.root)

    def checkout(self, root: Path) -> Checkout:
        if root not in self._checkouts:
            head = self.head
            self._checkouts[root] = Checkout(
                "base", root, self.layout.top, head.scratch, self.commit, head=head, venvs=head.venvs
            )
        return self._checkouts[root]

    def remove(self) -> None:
        """Free the disk before the run ends."""
        for folder in (self.layout.top, *(venv for each in self._checkouts.values() for venv in each.own_venvs)):
            shutil.rmtree(folder, ignore_errors=True)

    def counterpart(self, folder: Path, deleted: Sequence[Path]) -> tuple[Path, Path] | None:
        """The base's root and folder for the head's suite at `folder`. None if the suite is new.

        `deleted` are the base's suites whose loss is reported by itself.
        """
        same = self.root / folder.relative_to(self.head.root)
        if suite_file(same) and (same == self.in_place(folder) or not self.moves.stays(same)):
            return self.root, same
        lost = [each for each in self.moves.vanished if each not in deleted and not self._moved_along(each)]
        if not lost:
            return None
        if (former := self.moves.former_folder(folder)) in lost:
            return self.moves.root_for(self.head.root, folder, former), former
        raise Unmeasured(
            f"The base has no such suite, but this change removes {self._named(lost)}, and git cannot tell whether "
            "that was it. Move a suite in one pull request, and rewrite it in another."
        )

    def notes(self, folder: Path, former: Path) -> Iterator[str]:
        """What a reader should know of a comparison of the suite at `folder` with the base's at `former`."""
        if former != self.in_place(folder):
            yield f"This change moves the suite, so it is compared with {self._named([former])}."

    def unseen(self, keys: BreachKeys, counts: Callable[[str], bool]) -> list[Finding]:
        """The finding for what the change edits though neither side has its content."""
        if not (unseen := list(filter(counts, self.layout.unseen))):
            return []
        message = (
            f"This change edits {listing(unseen)}, which neither side ran with. Check out the submodules and the files "
            "in Git LFS, as `submodules: recursive` and `lfs: true` on `actions/checkout` do."
        )
        return [Finding("unmeasured", message, breaches=[keys.breach(f"not checked out: {path}") for path in unseen])]

    def is_deleted(self, folder: Path) -> bool:
        """Of a suite that is under the base's root, and not under the head's."""
        return not self.moves.stays(folder) and self.head.root / folder.relative_to(self.root) not in self.left_out

    @cached_property
    def left_out(self) -> list[Path]:
        """The head's suites in `evals/` that a sparse checkout does not have."""
        top, evals = self.layout.head.top, self.head.root / "evals"
        folders = {(top / path).parent for path in self.layout.head.absent if path.endswith(SUITE_FILES)}
        return sorted(folder for folder in folders if folder.parent == evals and not suite_file(folder))

    def in_place(self, folder: Path) -> Path:
        """Where the base would have this folder of the head's, had nothing moved."""
        return self.layout.top / folder.relative_to(self.layout.head.top)

    def _named(self, folders: Sequence[Path]) -> str:
        return listing(folder.relative_to(self.layout.top).as_posix() for folder in folders)

    def _moved_along(self, folder: Path) -> bool:
        return folder.is_relative_to(self.root) and bool(suite_file(self.head.root / folder.relative_to(self.root)))
