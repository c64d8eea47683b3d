"""Finds which single cases of a noisy column broke, and which got better."""

from collections.abc import Iterable, Sequence
from math import fsum
from typing import NamedTuple

from evalbot.gate.against_base import CaseTest, GainTest
from evalbot.gate.against_baseline import BaselineCaseTest, BaselineCellTest
from evalbot.gate.checks import Check
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.draws import CaseDraws, mean, sign
from evalbot.gate.sequential import Criterion, SampleSize, SequentialTest, critical_z

CASE_ALPHA = 0.003
"""The chance of a false proof that a case broke, and likewise that one was mended. All cases and columns share it."""
NOTABLE_MOVE = 0.25
"""A case is tested if it moved by this share of the metric's range, or by enough to break a rule by itself."""
RELIABLE_SHARE = 0.75
"""A case's move is measured from its mean in the history if the move so measured is at least this share of the move
from the base's planned score, and at least this share squared of the metric's range."""
OFFSET_SHARE = 0.75
"""Once single mends make up this share of the breaks, no further gains are looked for."""
ROUNDS_BEFORE_MENDS = 3
"""The search for mends starts once a break has held in each of this many paired rounds."""


class _Move(NamedTuple):
    case: CaseDraws
    fall: float
    """Negative for a rise."""
    from_history: bool
    """`fall` is measured from the case's history, and not from the base's planned score."""


class CaseTests:
    """A test for each case that moved notably. After each round, `assess` sets the attributes."""

    def __init__(self, column: ColumnChecks) -> None:
        self.broke: list[CaseDraws] = []
        self.mended: list[CaseDraws] = []
        """The cases that are each proven better."""
        self.gained: list[CaseDraws] = []
        """The `mended` cases, and the cases that are proven better only as a group."""
        self.gains_settled = True
        """No more cases can turn out to be better."""
        self.suspected: list[Check] = []
        """The checks that would break if the tests that are still open all ended in a proof."""
        self.break_likely = False
        """The cases that have been worse in every re-run would break a check, and more draws are wanted."""
        self.wanted: list[SampleSize] = []
        self.wanted_if_red: list[SampleSize] = []
        """The draws still wanted once the verdict is red: of the cases that have been worse in every re-run."""

        self._column = column
        draws = column.draws
        # With a history, a case can be seen to have moved though the base failed it too in the planned run.
        cases = draws.paired(column.overall.cases) if draws.history else column.moved
        moves = [_move_of(case, draws.column.metric.span) for case in cases]
        notable = [move for move in moves if self._is_notable(move)]
        self._falls = {move.case: move.fall for move in notable}
        self._break_tests = self._tests_of([move for move in notable if move.fall > 0])
        self._mend_tests = self._tests_of([move for move in notable if move.fall < 0])
        self._group_tests = self._group_tests_of(cases)

    def assess(self, cell_rose: bool) -> None:
        """`cell_rose` says that some cell rose so far that the table would mark it as better."""
        breaks = _advanced(self._break_tests)
        mends, groups = self._advanced_gains(breaks, cell_rose)
        gains = mends + groups
        self.broke = _proven_cases(breaks)
        self.mended = _proven_cases(mends)
        self.gained = _proven_cases(gains)
        self.gains_settled = all(test.proven for test in gains)

        always_worse = [test for test in breaks if _always_worse(test)]
        suspected = self._broken_if_proven(breaks)
        self.wanted = _wanted_by(breaks + gains if suspected else gains)
        self.wanted_if_red = _wanted_by(always_worse) if suspected else []
        self.suspected = suspected if self.wanted else []
        self.break_likely = bool(self.wanted and self._broken_if_proven(always_worse))

    def _advanced_gains(
        self, breaks: Sequence[SequentialTest], cell_rose: bool
    ) -> tuple[list[SequentialTest], list[SequentialTest]]:
        """Advance the tests of single mends and of the group, if a gain could excuse a break or show in the table."""
        likely_broken = [test.cases[0] for test in breaks if _is_promising(test)]
        mends: list[SequentialTest] = []
        needs_more_gains = False
        if self._column.broken_by((case, case.mean_drop) for case in likely_broken):
            mends = _advanced(self._mend_tests)
            won = -total_fresh_drop(_proven_cases(mends))
            needs_more_gains = won < total_fresh_drop(likely_broken) * OFFSET_SHARE
        groups = _advanced(self._group_tests) if cell_rose or needs_more_gains else []
        return mends, groups

    def _broken_if_proven(self, tests: Iterable[SequentialTest]) -> list[Check]:
        cases = (test.cases[0] for test in tests)
        return self._column.broken_by((case, self._falls[case]) for case in cases)

    def _is_notable(self, move: _Move) -> bool:
        if not sign(move.fall):
            return False
        span = self._column.draws.column.metric.span
        if span and abs(move.fall) >= NOTABLE_MOVE * span:
            return True
        return bool(self._column.broken_by([(move.case, abs(move.fall))]))

    def _tests_of(self, moves: Sequence[_Move]) -> list[SequentialTest]:
        design = self._column.design
        if not design.paired:
            return [BaselineCaseTest(move.case, design) for move in moves]
        z = critical_z(CASE_ALPHA / design.columns / max(1, len(moves)))
        return [CaseTest(move.case, move.fall, z, design, move.from_history) for move in moves]

    def _group_tests_of(self, cases: Sequence[CaseDraws]) -> list[SequentialTest]:
        """The one test of a gain that is spread over many cases, or none if no case rose."""
        design = self._column.design
        risen = [case for case in cases if sign(case.drop) < 0]
        if not risen:
            return []
        z = critical_z(CASE_ALPHA / design.columns)
        if design.paired:
            return [GainTest(risen, z, design)]
        return [BaselineCellTest(cases, Criterion(z, direction=-1), design)]


def total_fresh_drop(cases: Iterable[CaseDraws]) -> float:
    """The sum over these cases of their mean drop in the re-runs."""
    return fsum(mean(case.fresh_drops) for case in cases)


def _move_of(case: CaseDraws, span: float | None) -> _Move:
    from_history = mean(case.past) - case.head.scores[0] if case.past else 0.0
    if span and abs(from_history) >= RELIABLE_SHARE * max(abs(case.drop), RELIABLE_SHARE * span):
        return _Move(case, from_history, from_history=True)
    return _Move(case, case.drop, from_history=False)


def _advanced(tests: Sequence[SequentialTest]) -> list[SequentialTest]:
    """Advance the tests, and return those that are proven or may yet be."""
    for test in tests:
        test.advance()
    return [test for test in tests if test.proven or test.is_open]


def _always_worse(test: SequentialTest) -> bool:
    return all(drop > 0 for drop in test.cases[0].fresh_drops)


def _is_promising(test: SequentialTest) -> bool:
    return test.proven or (test.paired_rounds >= ROUNDS_BEFORE_MENDS and _always_worse(test))


def _proven_cases(tests: Iterable[SequentialTest]) -> list[CaseDraws]:
    return list(dict.fromkeys(case for test in tests if test.proven for case in test.cases))


def _wanted_by(tests: Iterable[SequentialTest]) -> list[SampleSize]:
    return [size for test in tests for size in test.wanted()]
