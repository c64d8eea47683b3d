"""Cases that must pass, always or so often, and how often each side fails them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import NamedTuple

from evalbot.errors import counted, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.checks import Check
from evalbot.gate.rows import passes
from evalbot.gate.rules import Limit
from evalbot.records import EPSILON, Case, Finding, Metric, Row, Run

SHOWN_DRAWS, SHOWN_CASES = 4, 5
"""A strict case that fails is run so many more times on each side. That tells a break from a slip, and excuses none."""
MOST_DRAWS, _A_ROUND = 60, 6
_MET, _LEANING, _MISSED = -log(20), log(10), log(100)
"""Wald's bounds for the odds that a case fails twice as often as it may, against half as often."""


class Count(NamedTuple):
    failed: int = 0
    runs: int = 0
    asked: int = 0
    """The runs, and those that met a model's fault."""

    def plus(self, rows: Sequence[Row], metrics: Sequence[Metric]) -> "Count":
        judged = [row for row in rows if not row.fault]
        failed = sum(not passes(row, metrics) for row in judged)
        return Count(self.failed + failed, self.runs + len(judged), self.asked + len(rows))


_NONE = Count()


@dataclass(frozen=True, slots=True)
class Required:
    """One case and variant that must pass this `share` of the time."""

    case: str
    variant: str | None
    share: float
    metrics: Sequence[Metric]
    head: Count = _NONE
    base: Count = _NONE
    untouched: bool = False

    def wanted(self, repeats: int) -> tuple[int, int]:
        """How many more draws of the head and of the base."""
        more = [max(0, SHOWN_DRAWS + 1 - side.asked // repeats) if side.runs else 0 for side in (self.head, self.base)]
        if self.share == 1:
            return more[0], more[1]
        if self._odds >= _MISSED:
            return 0, more[1]
        return max(1, _A_ROUND // repeats) if self.open else 0, 0

    @property
    def open(self) -> bool:
        """Whether a share needs more draws. One that the change does not touch needs none while it passes."""
        unclear = self.share < 1 and _MET < self._odds < _MISSED and self.head.asked < MOST_DRAWS
        return unclear and not (self.untouched and not self.head.failed)

    @property
    def missed(self) -> bool:
        """A share that has had all its draws must be missed by more than chance would often give."""
        short = self.head.failed > (1 - self.share) * self.head.runs + EPSILON
        return short and (self.share == 1 or self.head.asked < MOST_DRAWS or self._odds >= _LEANING)

    @property
    def _odds(self) -> float:
        allowed = (1 - self.share) / self.share
        return self.head.failed * log(4) - self.head.runs * log((1 + 2 * allowed) / (1 + allowed / 2))


def required(cases: Sequence[Case], metrics: Sequence[Metric], head: Run, base: Run | None) -> list[Required]:
    """The `must_pass` cases that are in question: those with a share, and the strict ones that failed."""
    found = _planned({case.id: (float(case.must_pass), metrics) for case in cases if case.must_pass}, head, base)
    return [each for each in found if each.share < 1 or each.missed]


def invariants(checks: Iterable[Check], head: Run, base: Run | None) -> list[Required]:
    """The cases that break a scorer's own limit of zero, as a leak does."""
    columns = {c.scope.column for c in checks if isinstance(c.rule, Limit) and not c.rule.max and c.bound}
    broken = {case: (1.0, [c.metric]) for c in columns for case, score in c.head.values.items() if score > EPSILON}
    return [each for each in _planned(broken, head, base) if each.missed]


def unsettled(counts: Sequence[Required], why: str, keys: BreachKeys) -> Iterator[Finding]:
    """The shares that re-runs were cut short on are neither met nor missed."""
    if cases := list(dict.fromkeys(each.case for each in counts if each.open)):
        message = f"{counted(len(cases), 'case')} with a `must_pass` share could not be run often enough to tell. {why}"
        yield Finding("unmeasured", message, cases, breaches=[keys.breach("must_pass", case) for case in cases])


def counted_on(counts: Sequence[Required], head: Iterable[Row], base: Iterable[Row]) -> list[Required]:
    """The counts, with these further rows of each side."""
    rows: defaultdict[tuple[str, str | None], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, some in enumerate((head, base) if counts else ()):
        for row in some:
            rows[row.case, row.variant][side].append(row)
    both = ((each, *rows[each.case, each.variant]) for each in counts)
    return [replace(c, head=c.head.plus(new, c.metrics), base=c.base.plus(old, c.metrics)) for c, new, old in both]


def _planned(wanted: Mapping[str, tuple[float, Sequence[Metric]]], head: Run, base: Run | None) -> list[Required]:
    """`wanted` has each case's share, and the metrics that it must pass."""
    keys = dict.fromkeys((row.case, row.variant) for row in (head.rows if wanted else ()) if row.case in wanted)
    return counted_on([Required(*key, *wanted[key[0]]) for key in keys], head.rows, base.rows if base else ())


def how_often(counts: Iterable[Required], cases: Collection[str], against: str) -> str:
    """A sentence on each of the first of these cases that was run more than once."""
    said = ""
    for each in [each for each in counts if each.case in cases and each.missed and each.head.runs > 1][:3]:
        needed = f", and must pass {each.share * 100:g}% of the time" if each.share < 1 else ""
        base = f" The {against} failed it in {each.base.failed} of {each.base.runs}." if each.base.runs else ""
        said += f" `{each.case}` failed in {each.head.failed} of {each.head.runs} runs{needed}.{base}"
    return said


def must_pass(
    counts: Sequence[Required], cases: Sequence[Case], head: Run, keys: BreachKeys, against: str
) -> Iterator[Finding]:
    missed = [each for each in counts if each.missed]
    if failed := dict.fromkeys(each.case for each in missed):
        # A crash of the head's own code is never acceptable.
        crashed = any(row.error and not row.fault and row.case in failed for row in head.rows)
        breaches = [] if crashed else [keys.breach("must_pass", case) for case in failed]
        message = f"{counted(len(failed), 'case')} marked `must_pass` did not pass."
        if often := how_often(missed, failed, against):
            message += often
        elif already := dict.fromkeys(each.case for each in missed if each.base.failed):
            message += f" The base fails {listing(already, 3)} too."
        yield Finding("invariant", message, list(failed), breaches=breaches)
    strict = {case.id for case in cases if case.must_pass == 1}
    strict |= {each.case for each in counts if not each.head.runs}
    if faults := [row for row in head.rows if row.fault and row.case in strict] if strict else []:
        ids = list(dict.fromkeys(row.case for row in faults))
        lead = f"{counted(len(ids), 'case')} marked `must_pass` could not be judged. On `{faults[0].case}`:"
        yield Finding.unmeasured(faults[0].error, lead, ids)
