"""Which cases of a result did not pass. A suite can pass with many of them, since its rules are on means and drops."""

from collections.abc import Iterator, Mapping, Sequence

from evalbot.gate.rows import over_limit
from evalbot.records import Metric, Row, SuiteResult


def not_passed(suite: SuiteResult) -> dict[str, tuple[Row, list[str]]]:
    """By case: its first answer that errored or missed a mark, and the metrics that it missed.

    A case that a finding holds against the head is among them, whatever its scores.
    """
    found: dict[str, tuple[Row, list[str]]] = {}
    for row, missed in failing_rows(suite):
        found.setdefault(row.case, (row, missed))
    named = {case for finding in suite.findings if finding.counts for case in finding.cases} - found.keys()
    if named:
        found |= {row.case: (row, []) for row in suite.head.rows if row.case in named}
    return found


def failing_rows(suite: SuiteResult) -> Iterator[tuple[Row, list[str]]]:
    """The head's answers that errored or missed a mark, each with the metrics that it missed."""
    if not suite.suspect_rows:
        return
    limits = {case.id: case.at_most for case in suite.cases if case.at_most}
    for row in suite.suspect_rows:
        missed = _missed(row, suite.metrics, limits.get(row.case))
        if missed or row.error:
            yield row, missed


def _missed(row: Row, metrics: Sequence[Metric], at_most: Mapping[str, float] | None) -> list[str]:
    if at_most:
        return over_limit(row, at_most)
    return [each.name for each in metrics if each.name in row.scores and not each.passes(row.scores[each.name])]
