"""The cases that the gate proved worse, as tests of whether some other code is broken as the head is."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import log, sqrt
from statistics import fmean
from typing import NamedTuple

from evalbot.gate.columns import worst_score
from evalbot.gate.verdict import Judgement
from evalbot.records import EPSILON, Metric, Row

CLEAR_GAP = 0.65
CLEAR_Z = 2.8
"""One case tells the sides apart by itself if the head's failure rate is above the base's by `CLEAR_GAP`, and by
`CLEAR_Z` standard errors. So does a case that the head always failed and the base never did."""
LEAST_RATE = 0.05
"""A failure rate is kept this far from 0 and from 1, since a few runs cannot show that it is more extreme."""
MOST_CLEAR_CASES = 40
"""The most clear cases that are tried. Each is a probe of its own."""
MOST_FAINT_CASES = 12
"""Where clear cases hold under a quarter of the drop, up to this many cases make one probe together."""


class Failures(NamedTuple):
    """How many of a side's runs of a case failed."""

    failed: int
    runs: int

    @property
    def rate(self) -> float:
        return self.failed / self.runs

    @property
    def smoothed_rate(self) -> float:
        rate = (self.failed + 0.5) / (self.runs + 1)
        return min(max(rate, LEAST_RATE), 1 - LEAST_RATE)


@dataclass(frozen=True, eq=False)
class WorseCase:
    """One case in one variant, by the metric in which its fall is clearest."""

    case: str
    variant: str | None
    metric: Metric
    threshold: float
    """Halfway between the sides' mean scores. A run whose score is worse than this has failed."""
    base: Failures
    head: Failures
    crashes: bool = False
    """The head crashes on this case. A crash then signals the regression, not hunks that cannot run apart."""

    def log_odds(self, row: Row) -> float | None:
        """The log odds that a row comes from code like the head's, not the base's. None for an unrelated error."""
        score = row.scores.get(self.metric.name)
        if score is None:
            return self._log_odds(failed=True) if row.error and self.crashes else None
        return self._log_odds(failed=self.metric.sign * (score - self.threshold) < 0)

    @property
    def information(self) -> float:
        """The log odds that one run is expected to give, on whichever side gives less."""
        old, new = self.base.smoothed_rate, self.head.smoothed_rate
        failed, passed = self._log_odds(failed=True), self._log_odds(failed=False)
        return min(new * failed + (1 - new) * passed, -old * failed - (1 - old) * passed)

    @property
    def gap(self) -> float:
        return self.head.rate - self.base.rate

    @property
    def is_clear(self) -> bool:
        rate = _pooled([self.base, self.head]).rate
        stderr = sqrt(rate * (1 - rate) * (1 / self.base.runs + 1 / self.head.runs))
        return self.gap == 1 or self.gap >= max(CLEAR_GAP, CLEAR_Z * stderr)

    def _log_odds(self, failed: bool) -> float:
        old, new = self.base.smoothed_rate, self.head.smoothed_rate
        return log(new / old) if failed else log((1 - new) / (1 - old))


Probe = tuple[WorseCase, ...]
"""Cases that are run together to test some code, and whose log odds are added up."""


def probes_of(judgement: Judgement, cases: Collection[str]) -> list[Probe]:
    """The probes, most informative first. A drop spread thinly over many cases gets one probe, and so one cause."""
    found = sorted(_worse_cases(judgement, cases), key=lambda worse: -worse.information)
    clear = [worse for worse in found if worse.is_clear]
    if 4 * sum(worse.gap for worse in clear) < sum(worse.gap for worse in found):
        return [tuple(found[:MOST_FAINT_CASES])]
    if not clear:
        return []
    step = 1 + (len(clear) - 1) // MOST_CLEAR_CASES
    clear = clear[::step]
    # The few runs of each case, taken together, say how rarely such a case goes the other way.
    base = _pooled([worse.base for worse in clear])
    head = _pooled([worse.head for worse in clear])
    return [(replace(worse, base=base, head=head),) for worse in clear]


def _worse_cases(judgement: Judgement, cases: Collection[str]) -> Iterator[WorseCase]:
    evidence = judgement.evidence
    assert evidence and evidence.base
    base_rows = _by_case([*evidence.base.rows, *judgement.base_reruns], cases)
    head_rows = _by_case([*evidence.head.rows, *judgement.reruns], cases)
    fell = {(cell.variant, cell.metric) for cell in judgement.cells if cell.status == "regressed"}
    for (case, variant), rows in head_rows.items():
        metrics = [metric for metric in evidence.metrics if not fell or (variant, metric.name) in fell]
        by_metric = [_worse_case(metric, base_rows.get((case, variant), []), rows) for metric in metrics]
        best = max(filter(None, by_metric), key=lambda worse: worse.information, default=None)
        if best and best.information > EPSILON:
            yield best


def _by_case(rows: Iterable[Row], cases: Collection[str]) -> dict[tuple[str, str | None], list[Row]]:
    found = defaultdict(list)
    for row in rows:
        if row.case in cases and not row.fault:
            found[row.case, row.variant].append(row)
    return found


def _worse_case(metric: Metric, base: Sequence[Row], head: Sequence[Row]) -> WorseCase | None:
    """Compare the sides' rows of one case in one variant. None unless the head is worse in this metric."""
    floor = worst_score(metric, [*base, *head]) or 0.0

    def scores(rows: Sequence[Row]) -> list[float]:
        return [row.scores.get(metric.name, floor) for row in rows if metric.name in (*row.scores, *row.lost)]

    old, new = scores(base), scores(head)
    if not (old and new) or metric.sign * (fmean(old) - fmean(new)) <= EPSILON:
        return None
    threshold = (fmean(old) + fmean(new)) / 2

    def failures(values: Sequence[float]) -> Failures:
        return Failures(sum(metric.sign * (value - threshold) < 0 for value in values), len(values))

    crashes = 2 * sum(metric.name in row.lost for row in head) > len(head)
    worse = WorseCase(head[0].case, head[0].variant, metric, threshold, failures(old), failures(new), crashes)
    return worse if worse.gap > 0 else None


def _pooled(failures: Sequence[Failures]) -> Failures:
    return Failures(sum(each.failed for each in failures), sum(each.runs for each in failures))
