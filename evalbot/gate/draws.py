"""Every score that each case of one column has had: in the planned run, in re-runs, and on the default branch.

A draw is one score of one case on one side. With `repeats`, it is the mean of that many answers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from math import fsum
from typing import Self

from evalbot.gate.columns import Column, Scores, tally
from evalbot.records import EPSILON, Row, Scoresheet

MIN_HISTORY_RUNS = 4
"""Fewer runs of the default branch say too little about how a case varies."""


def sign(value: float) -> int:
    """1 or -1, or 0 within rounding error."""
    return (value > EPSILON) - (value < -EPSILON)


def mean(scores: Sequence[float]) -> float:
    return sum(scores) / len(scores)


def variance(*groups: Sequence[float]) -> float:
    """The pooled variance within the groups. It is 0 where no group has two scores."""
    squares = freedom = 0.0
    for scores in groups:
        if len(scores) > 1 and min(scores) != max(scores):
            centre = mean(scores)
            squares += sum([(score - centre) ** 2 for score in scores])
        freedom += max(0, len(scores) - 1)
    return squares / freedom if freedom else 0.0


@dataclass(slots=True)
class SideDraws:
    """One side's draws of a case, the planned one first."""

    scores: list[float]
    rounds: list[int] = field(default_factory=lambda: [0])
    """The round of each draw. The draws of one round came from the same processes."""

    def copy(self) -> "SideDraws":
        return SideDraws(self.scores.copy(), self.rounds.copy())


@dataclass(slots=True, eq=False)
class CaseDraws:
    """One case's draws, centred and scaled so that more is better and a cell's sum tells its weighted mean."""

    case: str
    base: SideDraws
    head: SideDraws
    past: Sequence[float] = ()
    """The case's scores in the default branch's recorded runs. Empty if there are too few."""
    relative: bool = False
    """The metric scores the head against the base, whose own score is fixed. All noise is in the head's score."""

    def null_variance(self, draws: slice) -> float:
        """The variance of one draw if the sides do not differ. With it, a relative score gets the sign test."""
        base, head = self.base.scores[draws], self.head.scores[draws]
        if self.relative:
            return mean([(old - new) ** 2 for old, new in zip(base, head, strict=True)]) / 2
        return variance(base + head)

    @property
    def drop(self) -> float:
        """The drop in the planned run; negative for a rise."""
        return self.base.scores[0] - self.head.scores[0]

    @property
    def fresh_drops(self) -> list[float]:
        """The drop in each re-run. Where the base was not drawn again, the head is held against its planned score."""
        base, head = self.base.scores[1:], self.head.scores[1:]
        if not base:
            return [self.base.scores[0] - new for new in head]
        return [old - new for old, new in zip(base, head, strict=False)]

    @property
    def mean_drop(self) -> float:
        return mean(self.base.scores) - mean(self.head.scores)


def design_effect(*sides: Iterable[tuple[SideDraws, int]]) -> float:
    """By what factor the variance of a sum grows, since cases of one round move together (Kish, 1965). At least 1.

    Chance at start-up, such as hash order, does that. A side is its cases' draws, each with how many of them count.
    """
    if_independent = 0.0
    by_round: defaultdict[tuple[int, int], float] = defaultdict(float)
    for side, samples in enumerate(sides):
        for series, count in samples:
            scores = series.scores[:count]
            if min(scores) == max(scores):
                continue
            centre = mean(scores)
            for score, round_number in zip(scores, series.rounds, strict=False):
                if_independent += (score - centre) ** 2
                by_round[side, round_number] += score - centre
    if not if_independent:
        return 1.0
    return max(1.0, fsum(total**2 for total in by_round.values()) / if_independent)


def recorded_scores(column: Column, history: Sequence[Scoresheet]) -> list[Mapping[str, float]]:
    """Each case's score, in each of the recorded runs that has the column."""
    key = column.variant.label, column.metric.name
    return [run[key] for run in history if key in run]


class Draws:
    """The draws of one column, by case."""

    def __init__(
        self, column: Column, history: Sequence[Scoresheet], untouched: Collection[str], centre: float | None = None
    ) -> None:
        """`untouched` cases cannot differ between the sides. Scores are measured from `centre`, or the base's mean."""
        self.column = column
        self.untouched = untouched
        self.steady = True
        """Every re-run so far repeats its planned score exactly."""
        self.base_steady = True
        """Every re-run of the base repeats its planned score, and no relative score has varied on either side."""
        self.redrawn = False
        """There has been a re-run."""
        if centre is None:
            centre = column.base.mean(list(column.base.values)) or 0.0
        self._centre = centre
        self.history = recorded_scores(column, history)
        self._cases: dict[str, CaseDraws] = {}

    def __getitem__(self, case: str) -> CaseDraws:
        if case not in self._cases:
            base, head = self.column.base, self.column.head
            scale = self.column.metric.sign * base.weights.get(case, 1.0)
            past = [scale * (run[case] - self._centre) for run in self.history if case in run]
            sides = SideDraws([self._scaled(base, case)]), SideDraws([self._scaled(head, case)])
            usable = past if len(past) >= MIN_HISTORY_RUNS else ()
            self._cases[case] = CaseDraws(case, *sides, usable, self.column.metric.relative)
        return self._cases[case]

    def copy(self, with_reruns: bool) -> Self:
        """Draws that can be added to without changing these. Either way they know whether the column is steady."""
        other = copy(self)
        other._cases = {
            name: replace(case, base=case.base.copy(), head=case.head.copy())
            for name, case in self._cases.items()
            if with_reruns
        }
        return other

    def paired(self, cases: Iterable[str]) -> list[CaseDraws]:
        """Of these cases, the ones that a delta covers and that could differ between the sides."""
        head, base = self.column.head, self.column.base
        covered = (c for c in cases if (c in head.values and base.knows(c)) or (c in base.values and head.knows(c)))
        return [self[case] for case in covered if case not in self.untouched]

    def moved(self, cases: Iterable[str]) -> list[CaseDraws]:
        """Of these cases, the ones that differ between the sides in the planned run."""
        old, new = self.column.base, self.column.head
        unequal = (c for c in cases if old.values.get(c) != new.values.get(c) or c in old.weights or c in new.weights)
        return [each for each in self.paired(unequal) if sign(each.drop)]

    def add(self, rows: Sequence[Row], on_base: bool, round_number: int) -> None:
        """Add one draw, from the rows of one case's repeats.

        An error is the worst score on either side, or a flaky crash would look like a drop.
        """
        case = self[rows[0].case]
        series = case.base if on_base else case.head
        scores = tally(rows, self.column.metric.name, self.column.floor)
        series.scores.append(self._scaled(scores, case.case))
        series.rounds.append(round_number)
        self.redrawn = True
        if sign(series.scores[-1] - series.scores[0]):
            self.steady = False
            if on_base or case.relative:
                self.base_steady = False

    def drop_of(self, head: Sequence[Row], cases: Iterable[str]) -> float:
        """By how much some cases of another run of the head are worse, in all, than on the base's planned run."""
        column = self.column
        paired = self.paired(cases)
        own = [row for row in head if row.variant == column.variant.label]
        scores = tally(own, column.metric.name, column.floor)
        lost = {each.case: column.floor or 0.0 for each in paired if each.case not in scores.values}
        scores.values |= {row.case: lost[row.case] for row in own if row.error and row.case in lost}
        return fsum(each.base.scores[0] - self._scaled(scores, each.case) for each in paired)

    def _scaled(self, scores: Scores, case: str) -> float:
        """A case's pull on a weighted mean, so that a change of its weight alone also counts as a move."""
        if case not in scores.values:
            return 0.0
        return self.column.metric.sign * scores.weights.get(case, 1.0) * (scores.values[case] - self._centre)
