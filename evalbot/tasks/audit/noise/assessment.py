"""What several runs of the same code say of a suite: how its scores vary, and what its gate can detect."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Literal

from evalbot.gate import rows
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.checks import Check
from evalbot.gate.columns import Column, columns
from evalbot.gate.comparison import Comparison
from evalbot.gate.confirmation import Key
from evalbot.gate.evidence import Evidence
from evalbot.gate.required import required
from evalbot.gate.rules import DefaultRule, Gate
from evalbot.gate.spread import MIN_FLAKY_SPREAD
from evalbot.gate.unmeasured import NO_SCORE
from evalbot.records import EPSILON, Case, Finding, Row, Run, Usage
from evalbot.tasks.audit.noise.simulation import Rates, Simulation


@dataclass(frozen=True, slots=True)
class Spread:
    """One metric and variant, from run to run."""

    variant: str | None
    metric: str
    means: list[float]
    deviation: float
    tolerance: float | None
    """The tightest of the blocking rules that cover it."""
    drop: float | None
    """How far it moves when `Noise.smallest_share` of the answers go wrong."""


@dataclass(frozen=True, slots=True)
class Flaky:
    case: str
    variant: str | None
    metric: str
    scores: list[float]


@dataclass(slots=True, kw_only=True)
class Noise:
    name: str
    verdict: Literal["pass", "error"] = "pass"
    """Noise is no fault, so only a failure to measure it counts."""
    runs: int = 0
    cases: int = 0
    steady: bool | None = None
    """Every answer to a case got the same scores. Nothing is then simulated: the tolerance decides."""
    spreads: list[Spread] = field(default_factory=list)
    flaky: list[Flaky] = field(default_factory=list)
    """The widest first."""
    out_of_bounds: int = 0
    """The runs that broke a `min`, `max`, `must_pass` or `at_most`."""
    simulated_cases: int = 0
    unchanged: Rates | None = None
    smallest_share: float | None = None
    """Of all answers, the least that is detected when it goes wrong."""
    broken_past_tolerance: float | None = None
    """Of the steady cases that can get worse, the share whose breaking alone exceeds a tolerance."""
    broken: Rates | None = None
    """With one of that share broken."""
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spent: Usage = field(default_factory=Usage)


def assess(name: str, evidence: Evidence, runs: Sequence[Run], gate: Gate, repeats: int = 1) -> Noise:
    """`runs` are two or more scored runs of the same code. They take the place of the evidence's own."""
    every = Run(rows=[row for run in runs for row in run.rows])
    cases = [case for case in evidence.cases if not case.at_most]
    draws = _draws(every.rows, {case.id for case in cases})
    pooled = replace(evidence, cases=cases, head=every, base=None, baseline=None)
    noise = Noise(name=name, runs=len(runs), cases=len(cases), notes=[*rows.allowed_errors(rows.errors(every, None))])
    if not any(row.scores for some in draws.values() for row in some):
        return replace(noise, verdict="error", findings=[Finding("unmeasured", NO_SCORE)])

    comparisons = [Comparison(replace(evidence, head=run), gate) for run in runs]
    noise.out_of_bounds = sum(
        _out_of_bounds(comparison, evidence, run) for comparison, run in zip(comparisons, runs, strict=True)
    )
    checks = [check for check in comparisons[0].checks if check.rule.blocking and check.limit is not None]
    table = columns(evidence.variants, evidence.metrics, every, None, None)
    varied = list(_varied(table, draws))
    noise.steady = not varied
    noise.flaky = _flaky(varied)

    simulation = Simulation(pooled, gate, repeats, draws)
    shaky = {flaky.case for flaky in noise.flaky}
    steady = [case for case in cases if case.id not in shaky]
    noise.broken_past_tolerance, decisive = _decisive(steady, checks, simulation.floors)
    if varied and checks:
        noise.simulated_cases = len(simulation.cases)
        noise.unchanged = simulation.unchanged()
        noise.broken = simulation.one_broken(decisive) if decisive else None
        noise.smallest_share = simulation.smallest_share()
    noise.spreads = list(_spreads(pooled, runs, checks, simulation.floors, noise.smallest_share))
    return noise


def _draws(every: Sequence[Row], cases: set[str]) -> dict[Key, list[Row]]:
    """A model's fault says nothing of the system. An error of its own stays, as the scores that it lost."""
    draws = defaultdict(list)
    for row in every:
        if row.case in cases and not row.fault:
            draws[row.case, row.variant].append(row if row.error is None else replace(row, error=None))
    return dict(draws)


def _out_of_bounds(comparison: Comparison, evidence: Evidence, run: Run) -> bool:
    return any(check.broken_bound and check.rule.blocking for check in comparison.checks) or bool(
        any(each.missed for each in required(evidence.cases, evidence.metrics, run, None))
        or rows.hard_negatives(evidence.cases, run, BreachKeys())
    )


def _flaky(varied: Sequence[tuple[float, Flaky]]) -> list[Flaky]:
    """The cases whose scores vary widely enough to name, the widest first."""
    return [flaky for width, flaky in sorted(varied, key=lambda each: -each[0]) if width >= MIN_FLAKY_SPREAD - EPSILON]


def _varied(table: Sequence[Column], draws: Mapping[Key, Sequence[Row]]) -> Iterator[tuple[float, Flaky]]:
    """Each case's scores that differ at all, and by what share of the metric's range: 0 where it has none."""
    for column in table:
        name = column.metric.name
        span = column.metric.span
        variant = column.variant.label
        for case in column.head.values:
            drawn = draws.get((case, variant), ())
            given = (row.scores.get(name, column.floor if name in row.lost else None) for row in drawn)
            scores = [score for score in given if score is not None]
            if scores and (width := max(scores) - min(scores)) > EPSILON:
                yield width / span if span else 0.0, Flaky(case, variant, name, scores)


def _decisive(
    cases: Sequence[Case], checks: Sequence[Check], floors: Mapping[str, float]
) -> tuple[float | None, list[Case]]:
    """The cases whose worst score would alone break a rule, and their share of those that can get worse."""
    can_fall = set()
    past = set()
    for check in checks:
        metric = check.scope.column.metric
        scores = check.scope.column.head
        covered = [case for case in check.scope.cases if case in scores.values] if metric.name in floors else []
        weight = scores.weight(covered)
        for case in covered:
            fall = metric.sign * (scores.values[case] - floors[metric.name]) * scores.weights.get(case, 1.0)
            if fall > EPSILON:
                can_fall.add(case)
                passes = metric.passes(scores.values[case]) and not metric.passes(floors[metric.name])
                if check.exceeded_by(fall / weight) or (passes and isinstance(check.rule, DefaultRule)):
                    past.add(case)
    decisive = [case for case in cases if case.id in past]
    candidates = sum(case.id in can_fall for case in cases)
    return len(decisive) / candidates if candidates else None, decisive


def _spreads(
    evidence: Evidence, runs: Sequence[Run], checks: Sequence[Check], floors: Mapping[str, float], share: float | None
) -> Iterator[Spread]:
    tables = [columns(evidence.variants, evidence.metrics, run, None, None) for run in runs]
    ids = [case.id for case in evidence.cases]
    for same in zip(*tables, strict=True):
        variant = same[0].variant.label
        metric = same[0].metric.name
        means = [mean for column in same if (mean := column.measure(ids).head) is not None]
        limits = [c.limit or 0.0 for c in checks if c.scope.name[:2] == (variant, metric)]
        if len(means) > 1:
            drop = share * abs(fmean(means) - floors[metric]) if share and metric in floors else None
            yield Spread(variant, metric, means, stdev(means), min(limits, default=None), drop)
