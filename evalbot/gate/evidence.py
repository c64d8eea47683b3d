"""The gate's input: the runs that were measured."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from evalbot.gate.acceptance import Waivers
from evalbot.gate.reference import Reference, reference_of
from evalbot.records import Case, Metric, Run, Scoresheet, Variant, unscored_waiting


@dataclass(frozen=True, slots=True)
class Evidence:
    """The planned run, which is every case once on each side, and what is known from before."""

    cases: Sequence[Case]
    metrics: Sequence[Metric]
    variants: Sequence[Variant]
    head: Run
    base: Run | None = None
    """The rows of the reference: a live base or a stored baseline."""
    baseline: Run | None = None
    """The stored baseline, where `base` is a live one. Used to tell how far the base has already drifted."""
    skipped: Sequence[tuple[str, str | None]] = ()
    """The cells, by metric and category, that a tier or a filter leaves out. No rule applies to them."""
    due: Collection[str] | None = None
    """The cases that the reference is meant to have a score for. None leaves that to the kind of reference."""
    history: Sequence[Scoresheet] = ()
    """The default branch's recent runs, oldest first, less what was measured on other cases or by other scorers."""
    recorded: bool = False
    """The head is the default branch, so further whole runs of it will join the history."""
    picked: bool = False
    """A filter chose the cases, so a run in which all of them fail is no sign of a fault."""
    merged: Waivers = field(default_factory=dict)
    """What was accepted on the pull requests that have been merged since the baseline."""
    shared: Collection[tuple[str, str | None]] = ()
    """The cases, each with its variant, in which both sides may have got one reply of a model's. They show no noise."""
    reply_in: Callable[[Any], Any] = field(default=lambda output: output)
    """What the target said in an output. A conversation's holds the user's words too."""

    @property
    def reference(self) -> Reference:
        return reference_of(self.base)

    @property
    def live_base(self) -> Run | None:
        """The base if it was run for this comparison. None for a baseline, or where there is no base."""
        return self.base if self.reference.has_outputs else None

    @property
    def ordinary_cases(self) -> list[Case]:
        """The cases that means are taken over: all but the hard negatives."""
        return [case for case in self.cases if not case.at_most]

    @property
    def unscored_cases(self) -> set[str]:
        """The waiting cases that neither side has a score for."""
        return unscored_waiting(self.cases, chain(self.head.rows, self.base.rows if self.base else ()))

    @property
    def owed_cases(self) -> set[str]:
        """The ordinary cases that both sides should have a score for."""
        if self.base is None:
            return set()
        ordinary = {case.id for case in self.ordinary_cases} - self.unscored_cases
        if self.due is not None:
            return ordinary.intersection(self.due)
        return ordinary if self.reference.owes_every_case else set()
