"""What another tool measured, in evalbot's records."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evalbot.errors import listing
from evalbot.records import Case, Metric, Row

WEIGHTED = "+weights"
"""Ends the fingerprint of a metric whose cases weigh differently, so that it meets no baseline that lacks weights."""


@dataclass(slots=True)
class Imported:
    tool: str
    cases: list[Case]
    """A case's id is its identity: the same in every run of the tool, whatever its position."""
    metrics: list[Metric]
    rows: list[Row]
    """Scored. A row with an `error` names the metrics that it `lost`, or is a `fault` of the tool's grader."""
    skipped: list[str] = field(default_factory=list)
    """The cases that the tool skipped. They have no row."""
    incomplete: str | None = None
    """Why these rows are not a whole measurement, as when the run was cancelled or nothing was checked."""
    notes: list[str] = field(default_factory=list)
    selectors: dict[str, str] = field(default_factory=dict)
    """By case, its `Sample.selector`."""
    models: set[str] = field(default_factory=set)
    """Those that tests recorded as theirs."""
    tested: list[str] = field(default_factory=list)
    """Each file's `Samples.tested`."""


def with_ranges(head: Sequence[Metric], base: Sequence[Metric]) -> list[Metric]:
    """A tool's ranges are inferred from its scores, and one stray score must not lift the rule off a metric."""
    ranged = {scorer_of(metric): metric for metric in base if metric.span}
    return [metric if metric.span else ranged.get(scorer_of(metric), metric) for metric in head]


def ungated(metrics: Sequence[Metric], named: Collection[str]) -> list[str]:
    """A note on the metrics that have no range, and that no rule has `named`."""
    free = [metric.name for metric in metrics if not metric.span and metric.name not in named]
    return [f"No range is known for {listing(free)}, so only a rule that names such a metric gates it."] if free else []


def scorer_of(metric: Metric) -> tuple[str, str]:
    """What two runs' metrics must share to be compared. A new case may bring the first weight."""
    return metric.name, metric.fingerprint.removesuffix(WEIGHTED)
