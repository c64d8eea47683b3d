"""Re-runs a noisy cell on the head until its mean is clearly above or below the rule's `min` or `max`."""

from collections.abc import Iterable, Mapping
from math import ceil, sqrt
from typing import NamedTuple

from evalbot.gate.checks import Bound, Check
from evalbot.gate.draws import Draws, design_effect, mean, sign, variance
from evalbot.gate.sequential import Design, DropEstimate, SampleSize

BOUND_Z = 2.6
"""How many standard errors from its bound a mean must be. A cell whose true mean is 0.6 standard errors of one run
from its bound is then misjudged under once in 100."""
MIN_BAD_DRAWS = 8
"""The draws on the wrong side that it takes to break a bound. A fair coin gives 8 in a row once in 256."""


class Level(NamedTuple):
    """A cell's mean on the head, and the number of runs that it is taken over."""

    value: float
    runs: int = 1


def out_of_bounds(checks: Iterable[Check], levels: Mapping[Check, Level]) -> dict[Check, Level]:
    """The checks whose bound is broken: by the level that re-runs found, or else by the planned run."""
    broken = {}
    for check in checks:
        planned = check.scope.measure.head
        if planned is None:
            continue
        level = levels.get(check, Level(planned))
        if check.rule.broken_bound(level.value):
            broken[check] = level
    return broken


class BoundTest:
    """A sequential z test of the head's mean against one bound. If the last run leaves it unclear, the mean decides."""

    def __init__(self, check: Check, bound: Bound, draws: Draws, design: Design, case_variance: float) -> None:
        """`draws` are measured from the bound. `case_variance`, the variance between cases, caps the noise."""
        column = check.scope.column
        self.check = check
        self.draws = draws
        self.level = Level(check.scope.measure.head or 0.0)
        self.broken = False
        self.unclear = False
        """The mean is within the noise that has been seen, so the runs so far do not tell."""
        self.wanted: list[SampleSize] = []
        kind, self._bound = bound
        self._safe_direction = column.metric.sign * (1 if kind == "min" else -1)
        self._case_variance = case_variance
        self._all_cases = [draws[case] for case in check.scope.cases if case in column.head.values]
        self._drawn_cases = [case for case in self._all_cases if case.case not in draws.untouched]
        """The cases to re-run. While the bound is met, cases that the change does not touch are left out."""
        self._weight = column.head.weight([case.case for case in self._all_cases])
        bad_cases = sum(self._safe_direction * case.head.scores[0] < 0 for case in self._all_cases)
        needed_reruns = ceil(MIN_BAD_DRAWS / max(bad_cases, 1)) - 1
        self._max_reruns = design.max_rounds_per_test
        self._min_reruns = min(self._max_reruns, max(design.min_rounds, needed_reruns))
        self._ended = False
        self._judge()

    def assess(self) -> None:
        """Take in the runs that have been drawn, one at a time."""
        while not self._ended and all(len(case.head.scores) > self.level.runs for case in self._drawn_cases):
            self.level = self.level._replace(runs=self.level.runs + 1)
            self._judge()

    def _judge(self) -> None:
        runs = self.level.runs
        total = self._total(runs)
        shortfall = DropEstimate(-self._safe_direction * total, self._stderr(runs))
        if runs > 1:
            self.level = Level(self._bound + self.draws.column.metric.sign * total / self._weight, runs)
        self.broken = self.check.rule.broken_bound(self.level.value) is not None and sign(shortfall.drop) > 0
        if self.broken and len(self._drawn_cases) < len(self._all_cases):
            self._restart_with_all_cases()
            return
        self._ended = self._is_clear(shortfall) or runs > self._max_reruns
        if self._ended:
            self.unclear = False
            self.wanted = []
        else:
            self.unclear = self._has_seen_noise() and abs(shortfall.z) < BOUND_Z
            self.wanted = [SampleSize(case.case, head=runs + 1, base=1) for case in self._drawn_cases]

    def _restart_with_all_cases(self) -> None:
        """A bound must not be called broken on old scores, so the untouched cases are drawn too."""
        self._drawn_cases = self._all_cases
        self.level = Level(self.check.scope.measure.head or 0.0)
        self._judge()

    def _is_clear(self, shortfall: DropEstimate) -> bool:
        if self.broken:
            return self.level.runs > self._min_reruns and shortfall.z >= BOUND_Z
        return not shortfall.stderr or shortfall.z <= -BOUND_Z

    def _has_seen_noise(self) -> bool:
        """Whether the standard error rests on a second draw of any case: a re-run, the history or the base."""
        on_base = self.draws.column.base.values
        return self.level.runs > 1 or any(case.past or case.case in on_base for case in self._drawn_cases)

    def _total(self, runs: int) -> float:
        """The sum over all cases of their mean distance from the bound."""
        planned = sum(case.head.scores[0] for case in self._all_cases)
        return planned + sum(mean(case.head.scores[:runs]) - case.head.scores[0] for case in self._drawn_cases)

    def _stderr(self, runs: int) -> float:
        effect = design_effect((case.head, runs) for case in self._drawn_cases)
        return sqrt(self._run_variance(runs) * effect / runs)

    def _run_variance(self, runs: int) -> float:
        """The variance of one run's sum: the largest that any source suggests.

        A few draws often miss a rare failure, so each source is given one more case like its noisiest.
        """
        cases = self._drawn_cases
        sources = [
            [variance(case.head.scores[:runs]) for case in cases],
            [variance(case.past) for case in cases],
        ]
        if runs == 1:
            sources += self._variances_before_reruns()
        return max(sum(variances) + max(variances, default=0.0) for variances in sources)

    def _variances_before_reruns(self) -> list[list[float]]:
        cases, column = self._drawn_cases, self.draws.column
        from_pairs = [case.drop**2 / 2 for case in cases if case.case in column.base.values]
        unknown = sum(case.case not in column.base.values and not case.past for case in cases)
        sources = [from_pairs, [self._case_variance] * unknown]
        if 2 * unknown > len(cases):  # even if all are at the top, one may fail
            sources.append([(column.metric.span or 0.0) ** 2 / 2])
        return sources
