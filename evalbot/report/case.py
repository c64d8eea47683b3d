"""One case of a result in full, for a terminal."""

import json
from collections.abc import Iterator
from typing import Any

from evalbot.errors import Invalid, suggest
from evalbot.records import Case, Result, Row, SuiteResult
from evalbot.report.escape import line, log, visible
from evalbot.report.numbers import duration, score

_LABEL = 12


def text(result: Result, name: str) -> str:
    found = [(suite, case) for suite in result.suites for case in suite.cases if case.id == name]
    if not found:
        known = (case.id for suite in result.suites for case in suite.cases)
        raise Invalid(f"That result has no case `{name}`. {suggest(name, known)}")
    return log("\n\n".join("\n".join(_lines(suite, case)) for suite, case in found))


def _lines(suite: SuiteResult, case: Case) -> Iterator[str]:
    yield line(f"{case.id} in {suite.name}")
    for label, value in case.as_dict().items():
        if label != "id" and value is not None and value != [] and (label != "must_pass" or value):
            yield from _field(label, value)
    for finding in suite.findings:
        if case.id in finding.cases:
            yield from _field("finding", finding.message)
    if case.id in suite.flaky:
        yield from _field("flaky", "Its scores vary on one side.")
    sides = [("baseline" if suite.base.blessed else "base", suite.base)] if suite.base else []
    rows = [(side, row) for side, run in [*sides, ("head", suite.head)] for row in run.rows if row.case == case.id]
    variants = list(dict.fromkeys(row.variant for _, row in rows))
    repeated = any(row.repeat for _, row in rows)
    for side, row in sorted(rows, key=lambda each: variants.index(each[1].variant)):
        parts = [side, row.variant, repeated and f"repeat {row.repeat + 1}", row.seconds and duration(row.seconds)]
        yield from ("", line(" · ".join(str(part) for part in parts if part)), *_row(row, side))


def _row(row: Row, side: str) -> Iterator[str]:
    if side != "baseline" and (row.error is None or row.output is not None):
        yield from _field("output", row.output)
    if row.error:
        yield from _field("error", row.error)
    for metric, value in row.scores.items():
        yield from _field(metric, "  ".join(filter(None, [score(value, metric=metric), (row.notes or {}).get(metric)])))
        if detail := (row.details or {}).get(metric):
            yield from _field("", detail)


def _field(label: str, value: Any) -> Iterator[str]:
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str) and len(shown) > 100:
        shown = json.dumps(value, ensure_ascii=False, indent=2)
    for at, part in enumerate(visible(shown).split("\n")):
        yield f"  {'' if at else line(label):<{_LABEL - 1}} {part}".rstrip()
