"""Runs the head's code with the base's copies of another tool's `yardstick` files, in a checkout of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from evalbot.calls import HEAD, Answered, Call
from evalbot.errors import Unmeasured, listing
from evalbot.importers.base import Imported
from evalbot.pipeline.blame import hunks
from evalbot.pipeline.edits import differing
from evalbot.pipeline.paths import pathspec
from evalbot.pipeline.undone import outputs
from evalbot.process.git import fields, git
from evalbot.records import Case, Row, Run, Variant
from evalbot.running import files
from evalbot.running.app import App
from evalbot.running.checkout import Checkout
from evalbot.running.layout.tree import lay_out
from evalbot.running.sides import Side
from evalbot.running.tool import run_tool
from evalbot.running.turns import Turns, Work
from evalbot.store.model_swap import find_swap

T = TypeVar("T")
_CHECKS = 3
"""Runs with each set of files. An answer that varies by chance passes them at most once in 64 times."""


@dataclass(frozen=True)
class BaseCopies:
    app: App
    """It has the head's `setup` and services, and the base's `target`."""
    _head: App
    _turns: Turns
    """Those of the head and the base."""

    @classmethod
    def lay_out(cls, head: App, base: App, edited: Sequence[str], turns: Turns) -> "BaseCopies":
        """`edited` are the files to take from the base. Raises `Unmeasured` if that cannot be done."""
        try:
            checkout = _checkout(head, base, edited)
        except OSError as error:
            raise Unmeasured(f"The files could not be copied: {error.strerror}.") from None
        suite = replace(head.suite.but(target=base.suite.spec.target), root=checkout.root)
        return cls(App(suite, checkout, head.timeout, head.progress, head.gateway, head), head, turns)

    async def first_run(self, head: Imported) -> Imported:
        """Raises `Unmeasured` unless it tells how the head's code does. `head` is the run with the head's own files."""
        run = await self.alone(partial(run_tool, self.app))
        if not any(row.scores for row in run.rows):
            raise Unmeasured(f"No case got a score. {next((row.error for row in run.rows if row.error), '')}")
        swapped = run.models != head.models or find_swap(run.cases, head.cases, run.models, head.models).ids
        if swapped or set(run.tested) != set(head.tested):
            raise Unmeasured("They also set the prompts, models or solvers, which this change edits.")
        return run

    async def steady(self, cases: Sequence[str], held: Imported, own: Imported) -> list[str]:
        """Those that answer again as they did, both with the base's copies and with the head's own files."""
        for _ in range(_CHECKS):
            if not cases:
                break
            held_again = await self.alone(partial(run_tool, self.app, cases))
            own_again = (await self._turns.run({self._head: partial(run_tool, self._head, cases)}))[self._head]
            for first, again in ((outputs(held), outputs(held_again)), (outputs(own), outputs(own_again))):
                cases = [case for case in cases if again.get(case) == first[case]]
        return list(cases)

    async def alone(self, work: Work[T], *, fresh: bool = False, renewed: bool = False) -> T:
        """It works while the other sides do not, and is checked for running its own code as a base is."""
        failures: dict[str, Unmeasured] = {}
        await self._head.down()
        turns = Turns(self._head, [self.app], failures)
        turns.follow(self._turns)
        try:
            done = await turns.run({self.app: work}, fresh=fresh, renewed=renewed)
        finally:
            await turns.close()
        if failures:
            raise failures[HEAD]
        return done[self.app]


@dataclass(frozen=True, eq=False)
class CopiesSide:
    """Takes the head's place under the base's yardstick. It takes its own turns, so to the store it has no app."""

    copies: BaseCopies
    tool: Side
    name: str = HEAD
    app: None = None

    @property
    def variants(self) -> Sequence[Variant]:
        return self.tool.variants

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        return self.tool.calls(cases, repeats)

    async def ask(self, calls: Sequence[Call]) -> Answered:
        if not calls:
            return []
        return await self.copies.alone(
            partial(self.tool.ask, calls), fresh=not calls[0].renewed, renewed=calls[0].renewed
        )

    def as_run(self, rows: list[Row]) -> Run:
        return self.tool.as_run(rows)


def _checkout(head: App, base: App, edited: Sequence[str]) -> Checkout:
    """The base's commit, with all of the change but the `edited` files."""
    tree, commit, globs = head.checkout, str(base.checkout.commit), base.suite.spec.yardstick
    within = head.root.relative_to(tree.top)
    if base.root != base.checkout.top / within:
        raise Unmeasured("This change also moves the project.")
    # Or a change could list its own code there, and have it replaced by the base's.
    if unlisted := sorted(set(edited) - differing(base.suite, head.suite, commit, globs)):
        raise Unmeasured(f"The base's `yardstick` does not list {listing(unlisted)}.")
    layout = lay_out(tree.top, commit, tree.temporary("copies"))
    if layout.failure:
        raise layout.failure
    top, kept = layout.top, {head.root / name for name in edited}
    checkout = Checkout(HEAD, top / within, top, tree.scratch, commit, head=tree, venvs=tree.venvs)
    changed = {new: old for new, old in files.edited(tree, checkout).items() if new not in kept}
    if linked := [str(old.relative_to(top)) for old in changed.values() if old.parent.resolve() != old.parent]:
        raise Unmeasured(f"The base has a link in place of the folder of {listing(linked)}.")
    hunks.apply((hunks.Hunk(new, old.relative_to(top), None) for new, old in changed.items()), top)
    # In the working tree, git does not see a file that is behind a link to a folder.
    for name in fields(git(checkout.root, "ls-files", "-z", "--others", "--", *map(pathspec, globs))):
        Path(checkout.root, name).unlink()
    return checkout
