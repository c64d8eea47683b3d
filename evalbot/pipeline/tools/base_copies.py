"""The head's code with the base's copies of another tool's `yardstick` files, as a side of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalbot.calls import HEAD
from evalbot.change.edits import differing
from evalbot.change.hunks import Hunk
from evalbot.change.paths import pathspec
from evalbot.errors import Unmeasured, counted, listing
from evalbot.files.disk import content
from evalbot.importers.base import Imported
from evalbot.pipeline.model_swap import find_swap
from evalbot.pipeline.tools import undone
from evalbot.pipeline.tools.first_runs import pairing_of, tool_side
from evalbot.process.git import fields, git
from evalbot.running.experiment import Experiment
from evalbot.running.revision import Revision, Tree
from evalbot.running.sides.side import Side

_CHECKS = 3
"""Runs with each set of files. An answer that varies by chance passes them at most once in 64 times."""


class BaseCopies:
    def __init__(self, experiment: Experiment, head: Side, base: Side, base_tree: Tree, edited: Sequence[str]) -> None:
        """`edited` are the files to take from the base. Raises `Unmeasured` if that cannot be done."""
        self._experiment = experiment
        self._head = head
        self._base = base
        self._edited = edited
        try:
            tree = self._lay_out(base_tree)
        except OSError as error:
            raise Unmeasured(f"The files could not be copied: {error.strerror}.") from None
        suite = replace(head.suite, root=tree.in_place(head.suite.root))
        self.side = experiment.side_in(tree, suite, role=HEAD)
        """It has the head's command, `setup` and services."""

    async def first_run(self, head_run: Imported) -> Imported:
        """Raises `Unmeasured` unless the run tells how the head's code does."""
        run = await self._run(self.side)
        if not any(row.scores for row in run.rows):
            raise Unmeasured(f"No case got a score. {next((row.error for row in run.rows if row.error), '')}")
        swapped = run.models != head_run.models or find_swap(run.cases, head_run.cases, run.models, head_run.models).ids
        if swapped or set(run.tested) != set(head_run.tested):
            raise Unmeasured("They also set the prompts, models or solvers, which this change edits.")
        return run

    async def undone_change(self, base_run: Imported, copies_run: Imported, head_run: Imported) -> str | None:
        """Why the copies may have undone a change to the app, and not only to its tests."""
        if self._only_moved():
            return None
        pairing = pairing_of(copies_run, head_run)
        if any(row.scores for row in head_run.rows) and not pairing.shares_a_score():
            return "None of its own cases has a score that can be compared with the base's."
        named = {name for rule in self._base.suite.spec.gate for name in rule.metric}
        gated = [metric for metric in copies_run.metrics if metric.span or metric.name in named]
        if worse := undone.worse_replacements(copies_run, head_run, pairing.same_cases, gated):
            return worse
        if cases := await self._steady(undone.other_answers(base_run, copies_run, head_run), copies_run, head_run):
            return f"Its own files change the answers to {counted(len(cases), 'case')}: {listing(cases)}."
        return None

    async def _steady(self, cases: Sequence[str], copies_run: Imported, head_run: Imported) -> Sequence[str]:
        """The cases that answer again as they did, both with the base's copies and with the head's own files."""
        for _ in range(_CHECKS):
            if not cases:
                break
            asked = cases
            for side, first_run in ((self.side, copies_run), (self._head, head_run)):
                first = undone.outputs(first_run)
                again = undone.outputs(await self._run(side, asked))
                cases = [case for case in cases if again.get(case) == first[case]]
        return cases

    async def _run(self, side: Side, cases: Sequence[str] = ()) -> Imported:
        runs = await self._experiment.run({side: partial(tool_side(side).run, cases)})
        return runs[side]

    def _only_moved(self) -> bool:
        """Whether the edited files have the contents that they had, under other names."""
        new = self._contents(self._head.suite.root)
        old = self._contents(self._base.suite.root)
        return new.keys().isdisjoint(old) and sorted(new.values()) == sorted(old.values())

    def _contents(self, root: Path) -> dict[str, bytes]:
        return {name: text for name in self._edited if (text := content(root / name)) is not None}

    def _lay_out(self, base_tree: Tree) -> Tree:
        """The base's commit, with all of the change but the edited files."""
        head, base = self._head.suite, self._base.suite
        if base.root != base_tree.in_place(head.root):
            raise Unmeasured("This change also moves the project.")
        # Or a change could list its own code there, and have it replaced by the base's.
        if unlisted := sorted(set(self._edited) - differing(base, head, base_tree.commit, base.spec.yardstick)):
            raise Unmeasured(f"The base's `yardstick` does not list {listing(unlisted)}.")
        kept = {head.root / name for name in self._edited}
        changed = {new: old for new, old in base_tree.edited_files().items() if new not in kept}
        if linked := [old for old in changed.values() if old.parent.resolve() != old.parent]:
            raise Unmeasured(f"The base has a link in place of the folder of {base_tree.named(linked)}.")
        hunks = [Hunk(new, old.relative_to(base_tree.top), None) for new, old in changed.items()]
        tree = self._experiment.workspace.lay_out(Revision(base_tree.commit, hunks))
        if tree.layout.failure:
            raise tree.layout.failure
        # In the working tree, git does not see a file that is behind a link to a folder.
        root = tree.in_place(head.root)
        for name in fields(git(root, "ls-files", "-z", "--others", "--", *map(pathspec, base.spec.yardstick))):
            Path(root, name).unlink()
        return tree
