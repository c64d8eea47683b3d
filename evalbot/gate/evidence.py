"""The gate's input: the runs that were measured."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evalbot.gate.acceptance import Waivers
from evalbot.records import (
    Case,
    Metric,
    Run,
    Scoresheet,
    Variant,
)


@dataclass(frozen=True, slots=True)
class Evidence:
    """What was measured."""

    cases: Sequence[Case]
    metrics: Sequence[Metric]
    variants: Sequence[Variant]
    head: Run
    base: Run | None = None
    baseline: Run | None = None
    """The last blessed run, where `base` is not already that."""
    skipped: Sequence[tuple[str, str | None]] = ()
    """The cells, by metric and category, that a tier or a filter leaves out. No rule applies to them."""
    due: Collection[str] | None = None
    """The cases that the base is meant to have a score for. By default all, or with a baseline for a base, none."""
    history: Sequence[Scoresheet] = ()
    """The default branch's recent runs, oldest first, less what was measured on other cases or by other scorers."""
    picked: bool = False
    """A filter chose the cases, so it is no sign of a fault if all of them fail."""
    merged: Waivers = field(default_factory=dict)
    """What was accepted on the pull requests that have been merged since the baseline."""

    @property
    def live_base(self) -> Run | None:
        """The base if it was run for this comparison. None for a baseline, or where there is no base."""
        return self.base if self.base and not self.base.blessed else None
