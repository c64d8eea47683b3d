"""Puts made-up pull requests through the gate. Each answer is drawn from those that its case really gave."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from evalbot.gate.columns import worst_score
from evalbot.gate.comparison import Comparison
from evalbot.gate.confirmation import Key
from evalbot.gate.evidence import Evidence
from evalbot.gate.rules import Gate
from evalbot.records import ROW_METRICS, Case, Row, Run

POWER = 0.8
"""How often a drop must be caught to count as detected."""
_SHARES = (0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)
# Effort is counted in scores handled, not in seconds, so that the same draws give the same figures on any machine.
_EFFORT = 80_000
_FEWEST_PULLS, _MOST_PULLS = 10, 200
_FEWEST_CASES, _MOST_SCORES = 30, 1000


@dataclass(frozen=True, slots=True)
class Rates:
    """Of some simulated pull requests: the shares that each gate fails for a drop."""

    pulls: int
    plain: float
    gate: float
    calls: float
    """As a multiple of the planned run's."""


class Simulation:
    def __init__(self, evidence: Evidence, gate: Gate, repeats: int, draws: Mapping[Key, Sequence[Row]]) -> None:
        self._evidence = evidence
        self._gate = gate
        self._repeats = repeats
        self._draws = draws
        self._random = Random(0)
        scored = [metric for metric in evidence.metrics if metric not in ROW_METRICS]
        floors = {metric.name: worst_score(metric, evidence.head.rows) for metric in scored}
        self.floors = {name: floor for name, floor in floors.items() if floor is not None}
        """By metric, the score of an answer that goes wrong."""
        most = max(_FEWEST_CASES, _MOST_SCORES // (len(evidence.variants) * len(evidence.metrics) * repeats))
        self.cases = self._random.sample(evidence.cases, min(most, len(evidence.cases)))

    def unchanged(self) -> Rates:
        return self._rates(lambda: self._pull(self.cases, lambda _: False))

    def one_broken(self, candidates: Sequence[Case]) -> Rates:
        def pull() -> tuple[bool, bool, float, int]:
            broken = self._random.choice(candidates)
            return self._pull([broken, *(c for c in self.cases if c is not broken)], lambda case: case == broken.id)

        return self._rates(pull)

    def smallest_share(self) -> float | None:
        """The least share of all answers that must go wrong for the gate to detect it."""

        def detected(share: float) -> bool:
            return self._rates(lambda: self._pull(self.cases, lambda _: self._random.random() < share)).gate >= POWER

        at = bisect_left(_SHARES, True, key=detected)
        return _SHARES[at] if at < len(_SHARES) else None

    def _rates(self, pull: Callable[[], tuple[bool, bool, float, int]]) -> Rates:
        outcomes: list[list[float]] = []
        effort = 0.0
        while len(outcomes) < _FEWEST_PULLS or (len(outcomes) < _MOST_PULLS and effort < _EFFORT):
            *outcome, handled = pull()
            outcomes.append(outcome)
            effort += handled
        return Rates(len(outcomes), *map(fmean, zip(*outcomes, strict=True)))

    def _pull(self, cases: Sequence[Case], goes_wrong: Callable[[str], bool]) -> tuple[bool, bool, float, int]:
        """Whether the plain threshold fails it, whether the gate does, the multiple of calls, and the effort."""

        def sides(new: Sequence[Key], old: Sequence[Key]) -> tuple[list[Row], list[Row]]:
            return [self._spoilt(row) if goes_wrong(row.case) else row for row in self._drawn(new)], self._drawn(old)

        keys = [(case.id, variant.label) for variant in self._evidence.variants for case in cases]
        planned = [key for key in keys if key in self._draws] * self._repeats
        head, base = sides(planned, planned)
        evidence = replace(self._evidence, cases=cases, head=Run(rows=head), base=Run(rows=base))
        comparison = Comparison(evidence, self._gate)
        reruns = comparison.reruns
        rounds = 0
        while wanted := reruns.round:
            reruns.add(*sides(*wanted.listed()))
            rounds += 1
        plain = any(check.broken and check.rule.blocking for check in comparison.checks)
        held = any(check.rule.blocking and each.status == "regressed" for check, each in reruns.decisions().items())
        calls = len(head) + len(reruns.rows[0])
        effort = (calls + rounds * len(keys) // 4) * len(self._evidence.metrics)
        return plain, held if self._gate.confirm else plain, calls / max(len(head), 1), effort

    def _drawn(self, keys: Iterable[Key]) -> list[Row]:
        return [self._random.choice(self._draws[key]) for key in keys]

    def _spoilt(self, row: Row) -> Row:
        scores = {name: self.floors.get(name, score) for name, score in row.scores.items()}
        return Row(row.case, row.variant, scores=scores, lost=row.lost, weights=row.weights)
