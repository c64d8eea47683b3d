"""What the re-runs say about the checks of one column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from evalbot.gate.checks import Check
from evalbot.gate.draws import CaseDraws, sign
from evalbot.gate.sequential import SampleSize


class Decision(NamedTuple):
    """What became of one check whose tolerance looked exceeded."""

    status: Literal["regressed", "traded", "noise", "inconclusive", "unconfirmed"]
    """An `inconclusive` drop had all its re-runs, and passes. An `unconfirmed` one was cut short, and is an error."""
    drop: float = 0.0
    """The best estimate of the drop in the check's mean."""
    cases: Sequence[str] = ()
    """The cases to blame, where re-runs single them out."""
    worse_in: tuple[int, int] | None = None
    """For a drop in single cases: in how many of how many re-runs they were worse."""
    rounds: int | None = None
    """For a drop that is spread over the cell: the rounds of re-runs that proved it."""
    no_trade: Literal["halved", "lopsided"] | None = None
    """Why gains do not excuse the drop: the cell lost half of its score, or fails the permutation test of a trade."""

    @classmethod
    def blaming(cls, cases: Sequence[CaseDraws], drop: float) -> Self:
        """A regression that these broken cases explain."""
        worst_first = sorted(cases, key=lambda case: -case.mean_drop)
        fresh = [each for case in cases for each in case.fresh_drops]
        worse_in = (sum(sign(each) > 0 for each in fresh), len(fresh)) if fresh else None
        return cls("regressed", drop, [case.case for case in worst_first], worse_in)


@dataclass(slots=True)
class ColumnState:
    """Where one column stands after a round: what is decided, and what to draw next."""

    decisions: dict[Check, Decision] = field(default_factory=dict)
    broke: list[CaseDraws] = field(default_factory=list)
    """The cases that are proven worse."""
    gained: list[CaseDraws] = field(default_factory=list)
    """The cases that are proven better, singly or as a group."""
    undecided: set[Check] = field(default_factory=set)
    """The checks that look broken, and need more draws."""
    wanted: list[SampleSize] = field(default_factory=list)
    wanted_if_red: list[SampleSize] = field(default_factory=list)
    """The part of `wanted` that is still worth drawing once the verdict is red, so as to name the broken cases."""
