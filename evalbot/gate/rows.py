"""What the gate asks of single rows: few enough errors, and the cases that must pass."""

from collections.abc import Iterator, Sequence

from evalbot.errors import counted, listing
from evalbot.gate.rules import Allowance
from evalbot.records import Case, Finding, Metric, Row, Run


def too_many_errors(head: Run, allowance: Allowance) -> Finding | None:
    errors = [row for row in head.rows if row.error is not None]
    everything = len(errors) == len(head.rows)
    if not errors or (len(errors) <= allowance.of(len(head.rows)) and not everything):
        return None
    summary, _, printed = str(errors[0].error).partition("\n")
    count = f"{len(errors):,} of {counted(len(head.rows), 'answer')} failed, and `max_errors` is {allowance}"
    message = f"{'Every answer failed' if everything else count}. On `{errors[0].case}`: {summary.rstrip('.')}."
    return Finding("unmeasured", message, _cases(errors), detail=printed or None)


def allowed_errors(head: Run) -> Iterator[str]:
    if errors := [row for row in head.rows if row.error is not None]:
        yield (
            f"{counted(len(errors), 'answer')} failed, which `max_errors` allows. "
            f"Each counts as the worst score: {listing(_cases(errors))}."
        )


def unanswered(base: Run | None) -> list[Row]:
    """The rows of the cases that the base never answered."""
    rows = base.rows if base else []
    answered = {(row.case, row.variant) for row in rows if row.error is None}
    return [row for row in rows if (row.case, row.variant) not in answered]


def must_pass(cases: Sequence[Case], metrics: Sequence[Metric], head: Run, base: Run | None) -> Finding | None:
    required = {case.id for case in cases if case.must_pass}

    def failing(run: Run | None) -> list[Row]:
        return [row for row in (run.rows if run else ()) if row.case in required and not passes(row, metrics)]

    if not (failed := _cases(failing(head))):
        return None
    message = f"{counted(len(failed), 'case')} marked `must_pass` did not pass."
    if already := [case for case in _cases(failing(base)) if case in failed]:
        message += f" The base fails {listing(already, 3)} too."
    return Finding("invariant", message, failed)


def passes(row: Row, metrics: Sequence[Metric]) -> bool:
    marks = [metric.passes(row.scores[metric.name]) for metric in metrics if metric.name in row.scores]
    return row.error is None and bool(marks) and all(marks)


def _cases(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row.case for row in rows))
