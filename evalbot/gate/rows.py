"""What the gate asks of single rows: few enough errors, the cases that must pass, and those that must not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf

from evalbot.errors import counted, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.rules import Allowance
from evalbot.records import EPSILON, Case, Finding, Metric, Row, Run


def errors(head: Run, base: Run | None) -> list[Row]:
    """The rows that count toward `max_errors`: the head's errors, and the faults on the base alone."""
    own = [row for row in head.rows if row.error is not None]
    if base is None:
        return own
    seen = {row.key for row in own}
    return own + [row for row in base.rows if row.fault and row.key not in seen]


def too_many_errors(failed: Sequence[Row], head: Run, base: Run | None, allowance: Allowance) -> Finding | None:
    everything = any(all(row.error is not None for row in run.rows) for run in (head, base) if run and run.rows)
    if not failed or (len(failed) <= allowance.of(len(head.rows)) and not everything):
        return None
    verb = "met a model's fault" if all(row.fault for row in failed) else "failed"
    if everything:
        count = f"Every answer {verb}"
    else:
        count = f"{len(failed):,} of {counted(len(head.rows), 'answer')} {verb}, and `max_errors` is {allowance}"
    return Finding.unmeasured(failed[0].error, f"{count}. On `{failed[0].case}`:", _cases(failed))


def allowed_errors(failed: Sequence[Row]) -> Iterator[str]:
    for fault, verb, effect in (
        (False, "failed", "Each counts as the worst score"),
        (True, "met a model's fault", "A score that is missing for that reason is left out on both sides"),
    ):
        if rows := [row for row in failed if row.fault == fault]:
            count = counted(len(rows), "answer")
            yield f"{count} {verb}, which `max_errors` allows. {effect}: {listing(_cases(rows))}."


def paired(base: Iterable[Row], head: Iterable[Row]) -> list[tuple[Row, Row]]:
    """The base's row and the head's for each call that both answered, in the head's order."""
    before = {row.key: row for row in base}
    return [(before[row.key], row) for row in head if row.key in before]


def unanswered(base: Run | None) -> list[Row]:
    """The rows of the cases that the base never answered."""
    rows = base.rows if base else []
    answered = {(row.case, row.variant) for row in rows if row.error is None or row.fault}
    return [row for row in rows if (row.case, row.variant) not in answered]


def over_limit(row: Row, at_most: Mapping[str, float]) -> list[str]:
    """The metrics in which a hard negative scored too well, or got no score."""
    return [metric for metric, limit in at_most.items() if row.scores.get(metric, inf) > limit + EPSILON]


def hard_negatives(cases: Sequence[Case], head: Run, keys: BreachKeys) -> Finding | None:
    """A hard negative is a bad answer that is planted to test the judge, which must not score it well."""
    limits = {case.id: case.at_most for case in cases if case.at_most}
    missed = [
        (row, metric, limits[row.case][metric])
        for row in head.rows
        if row.case in limits
        for metric in over_limit(row, limits[row.case])
    ]
    if not missed:
        return None
    if not (scored := [(row, metric, limit) for row, metric, limit in missed if metric in row.scores]):
        row, metric, _ = missed[0]
        ids = _cases([row for row, *_ in missed])
        message = f"{counted(len(ids), 'hard negative')} could not be judged: `{row.case}` has no score for `{metric}`."
        return Finding("unmeasured", message, ids, detail=row.error)
    row, metric, limit = scored[0]
    ids = _cases([row for row, *_ in scored])
    given = f"{row.scores[metric]:g}"
    message = (
        f"The planted defect was missed in {counted(len(ids), 'hard negative')}: `{row.case}` got {given} for "
        f"`{metric}`, where `at_most` is {limit:g}. The other scores may be too kind as well. Check the judge."
    )
    return Finding("invariant", message, ids, breaches=[keys.breach("at_most", case) for case in ids])


def passes(row: Row, metrics: Sequence[Metric]) -> bool:
    marks = [metric.passes(row.scores[metric.name]) for metric in metrics if metric.name in row.scores]
    return row.error is None and bool(marks) and all(marks)


def _cases(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row.case for row in rows))


def alike_cases(
    base: Iterable[Row], head: Iterable[Row], trait: Callable[[Row], object]
) -> set[tuple[str, str | None]]:
    """The cases, each with its variant, whose repeats have the same traits on both sides, in any order."""
    old: defaultdict[tuple[str, str | None], list[object]] = defaultdict(list)
    new = old.copy()
    for traits, rows in ((old, base), (new, head)):
        for row in rows:
            traits[row.case, row.variant].append(trait(row))
    return {key for key, own in new.items() if all(own.count(each) == old[key].count(each) for each in own)}
