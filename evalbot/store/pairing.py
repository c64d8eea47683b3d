"""Compares like with like, where the base's scores were stored and not made by the head's yardstick."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalbot.errors import counted, listing
from evalbot.files.values import digest
from evalbot.gate.acceptance import BreachKeys
from evalbot.records import PASS, ROW_METRICS, Finding, Row


class Measured(NamedTuple):
    """What a run measured."""

    cases: Mapping[str, object]
    """By id, what must be equal for two runs to have asked the same."""
    scorers: Mapping[str, str]
    """By metric, its scorer's fingerprint."""
    rows: Sequence[Row] = ()
    tests: Collection[str] = ()
    """The cases that are tests, which may stop before they record a score."""


def alike(base: Measured, head: Measured) -> list[Row]:
    """The base's rows, less what was measured on other cases or by other scorers. Empty if no score is left."""
    same = {name for name, scorer in base.scorers.items() if head.scorers.get(name) == scorer}
    rows = [
        replace(row, scores={name: score for name, score in row.scores.items() if name in same})
        for row in base.rows
        if row.case in head.cases and head.cases[row.case] == base.cases.get(row.case)
    ]
    return rows if any(row.scores for row in rows) else []


def losses(base: Measured, head: Measured, keys: BreachKeys, blocking: bool = True) -> Iterator[Finding]:
    """What the base measures and the head does not, or not alike. Any of it could hide a drop."""
    labels, answered = {row.variant for row in head.rows}, {(row.case, row.variant): row for row in head.rows}
    scored = {(row.case, row.variant, name) for row in head.rows for name in row.scores}
    stopped = _stopped(base, head)
    finished = [row for row in base.rows if (row.case, row.variant) not in stopped]
    names = {name for row in finished for name in row.scores}
    names -= {m.name for m in ROW_METRICS if not base.scorers.get(m.name)}
    same = {name for name in names & head.scorers.keys() if base.scorers.get(name) in (None, head.scorers[name])}
    kept = [row for row in finished if row.variant in labels]
    unharmed = [old for old in kept if (new := answered.get((old.case, old.variant))) and not new.error]
    # These words are part of the keys of accepted findings.
    lost = {
        ("lack or skip", "case"): [row.case for row in kept if (row.case, row.variant) not in answered],
        ("change the input, expected answer or category of", "case"): [
            case for case, asked in base.cases.items() if head.cases.get(case, asked) != asked
        ],
        ("lack a score of", "case"): [
            old.case
            for old in unharmed
            for name in same & old.scores.keys()
            if (old.case, old.variant, name) not in scored
        ],
        ("lack", "metric"): list(names - head.scorers.keys()),
        ("change the scorer of", "metric"): list(names & head.scorers.keys() - same),
        ("lack", "variant"): [row.variant or "(unnamed)" for row in base.rows if row.variant not in labels],
    }
    for (verb, noun), some in lost.items():
        if ids := sorted(set(some)):
            message = f"The head's results {verb} {counted(len(ids), noun)} of the base's: {listing(ids)}."
            breach = keys.breach(verb, noun, digest(ids))
            yield Finding("yardstick", message, ids if noun == "case" else [], blocking, breaches=[breach])


def _stopped(base: Measured, head: Measured) -> set[tuple[str, str | None]]:
    """The tests that crashed, or passed and now fail. That is judged itself, so their missing scores are no loss."""
    passed = {(row.case, row.variant) for row in base.rows if row.scores.get(PASS)}
    failed = [row for row in head.rows if row.case in head.tests and not row.scores.get(PASS)]
    return {(row.case, row.variant) for row in failed if row.error or (row.case, row.variant) in passed}
