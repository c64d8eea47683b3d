"""The cases that were proven worse, as tests of whether some other code is broken as the head is."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import log, sqrt
from statistics import fmean

from evalbot.gate.columns import worst_score
from evalbot.gate.verdict import Judgement
from evalbot.records import EPSILON, Metric, Row

CLEAR, STRIKING = 0.65, 2.8
"""A case tells the sides apart by itself if the head fails it in this much more of its runs than the base does, and by
so many standard errors. So does one that has never slipped."""
SLIPS = 0.05
"""Any case is taken to slip at least this often, since a few runs cannot show that it does not."""
MOST_CLEAR, MOST_FAINT = 40, 12
"""So many cases are tried one by one, or together."""


@dataclass(frozen=True, eq=False)
class Witness:
    """One case in one variant, by the metric in which its fall is clearest."""

    case: str
    variant: str | None
    metric: Metric
    middle: float
    """Halfway between the sides' mean scores. A score beyond it looks broken."""
    base: tuple[int, int]
    head: tuple[int, int]
    """How many of a side's runs looked broken, of how many."""
    crashes: bool = False
    """The head does, so a crash is a sign of the fault, and not of hunks that do not run apart."""

    def weigh(self, row: Row) -> float | None:
        """The log odds that a row comes from code that is broken. None if its error is of another cause."""
        if (score := row.scores.get(self.metric.name)) is None:
            return self._odds(True) if row.error and self.crashes else None
        return self._odds(self.metric.sign * (score - self.middle) < 0)

    @property
    def strength(self) -> float:
        """The log odds that one run is expected to give, for whichever side gives less."""
        old, new = self._rates
        broken, fine = self._odds(True), self._odds(False)
        return min(new * broken + (1 - new) * fine, -old * broken - (1 - old) * fine)

    @property
    def gap(self) -> float:
        return self.head[0] / self.head[1] - self.base[0] / self.base[1]

    @property
    def is_clear(self) -> bool:
        share = (self.base[0] + self.head[0]) / (self.base[1] + self.head[1])
        error = sqrt(share * (1 - share) * (1 / self.base[1] + 1 / self.head[1]))
        return self.gap == 1 or self.gap >= max(CLEAR, STRIKING * error)

    @property
    def _rates(self) -> tuple[float, float]:
        shares = ((broken + 0.5) / (runs + 1) for broken, runs in (self.base, self.head))
        old, new = (min(max(share, SLIPS), 1 - SLIPS) for share in shares)
        return old, new

    def _odds(self, broken: bool) -> float:
        old, new = self._rates
        return log(new / old) if broken else log((1 - new) / (1 - old))


Probe = tuple[Witness, ...]
"""Cases whose evidence is added up."""


def probes_of(judgement: Judgement, cases: Collection[str]) -> list[Probe]:
    """The strongest first. A drop that is spread thinly over many cases has one probe, and so is taken as one cause."""
    found = sorted(_witnesses(judgement, cases), key=lambda witness: -witness.strength)
    clear = [witness for witness in found if witness.is_clear]
    if 4 * sum(witness.gap for witness in clear) < sum(witness.gap for witness in found):
        return [tuple(found[:MOST_FAINT])]
    return [(witness,) for witness in _pooled(clear[:: 1 + (len(clear) - 1) // MOST_CLEAR or 1])]


def _witnesses(judgement: Judgement, cases: Collection[str]) -> Iterable[Witness]:
    evidence = judgement.evidence
    assert evidence and evidence.base
    olds = _by_case([*evidence.base.rows, *judgement.base_reruns], cases)
    news = _by_case([*evidence.head.rows, *judgement.reruns], cases)
    fell = {(cell.variant, cell.metric) for cell in judgement.cells if cell.status == "regressed"}
    for key in (key for key in news if key in olds):
        metrics = (metric for metric in evidence.metrics if not fell or (key[1], metric.name) in fell)
        found = (_witness(key, metric, olds[key], news[key]) for metric in metrics)
        best = max(filter(None, found), key=lambda witness: witness.strength, default=None)
        if best and best.strength > EPSILON:
            yield best


def _by_case(rows: Iterable[Row], cases: Collection[str]) -> dict[tuple[str, str | None], list[Row]]:
    found = defaultdict(list)
    for row in rows:
        if row.case in cases and not row.fault:
            found[row.case, row.variant].append(row)
    return found


def _witness(key: tuple[str, str | None], metric: Metric, base: Sequence[Row], head: Sequence[Row]) -> Witness | None:
    name, floor = metric.name, worst_score(metric, [*base, *head]) or 0.0
    old, new = (
        [r.scores.get(name, floor) for r in rows if name in r.scores or name in r.lost] for rows in (base, head)
    )
    if not (old and new) or metric.sign * (fmean(old) - fmean(new)) <= EPSILON:
        return None
    middle = (fmean(old) + fmean(new)) / 2
    before, after = ((sum(metric.sign * (s - middle) < 0 for s in scores), len(scores)) for scores in (old, new))
    crashes = 2 * sum(name in row.lost for row in head) > len(head)
    witness = Witness(*key, metric, middle, before, after, crashes)
    return witness if witness.gap > 0 else None


def _pooled(clear: Sequence[Witness]) -> list[Witness]:
    """A few runs of each of several cases together say how rare a slip is."""
    old, new = (tuple(map(sum, zip(*(getattr(w, side) for w in clear), strict=True))) for side in ("base", "head"))
    return [replace(witness, base=(old[0], old[1]), head=(new[0], new[1])) for witness in clear]
