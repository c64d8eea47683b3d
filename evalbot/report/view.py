"""The one view of a case, which the comment, the terminal and the page all show. Its texts are not yet escaped."""

from typing import Any, NamedTuple

from evalbot.files.values import MISSING
from evalbot.records import Case, Ranks, Row
from evalbot.report.difference import SIDES, Difference, Side, compared

_FIXTURES = ("output", "good_output", "bad_outputs", "labels")
"""These fields of a case are about other outputs than the target's."""


class Scored(NamedTuple):
    """The page reads the fields of this and of `View` by position."""

    metric: str
    base: float | None
    head: float | None
    base_reason: str | None
    head_reason: str | None


class View(NamedTuple):
    given: list[tuple[str, Any]]
    """The case's fields: what the target is given, and what is expected of it."""
    differences: list[Difference]
    errors: list[tuple[Side, str]]
    scores: list[Scored]


def view(case: Case, base: Row | None, head: Row | None, *, blessed: bool = False) -> View:
    """`blessed` says that the base's row is a baseline's, which has no output."""
    rows = {side: row for side, row in zip(SIDES, (base, head), strict=True) if row}
    answered = {side: row for side, row in rows.items() if not (blessed and side == "base")}
    outputs = {side: row.output for side, row in answered.items() if row.error is None or row.output is not None}
    ranks = {side: found for side, row in answered.items() if row.details and (found := _ranks(row.details))}
    differences = compared("output", outputs.get("base", MISSING), outputs.get("head", MISSING), ranks)
    if any(row.context is not None for row in answered.values()):
        contexts = [answered[side].context if side in outputs else MISSING for side in SIDES]
        differences += compared("context", contexts[0], contexts[1], {})
    errors = [(side, row.error) for side, row in rows.items() if row.error is not None]
    return View(_given(case), differences, errors, _scores(base or Row(""), head or Row("")))


def _given(case: Case) -> list[tuple[str, Any]]:
    """A target's `with` and a scorer's `against` may name any field, and a `python` scorer reads them all."""
    own = [(key, value) for key, value in case.extra.items() if key not in _FIXTURES]
    fields = [("input", case.input), ("expected", case.expected), *own, ("at_most", case.at_most)]
    return [(label, value) for label, value in fields if value is not None]


def ranks_in(detail: Any) -> Ranks | None:
    match detail:
        case {"ranks": list(ranks), "of": int(due)}:
            return Ranks(ranks=ranks, of=due, field=detail.get("field"))
    return None


def _ranks(details: dict[str, Any]) -> Ranks | None:
    return next(filter(None, map(ranks_in, details.values())), None)


def _scores(base: Row, head: Row) -> list[Scored]:
    old, new = base.notes or {}, head.notes or {}
    metrics = {**head.scores, **base.scores, **new, **old}
    return [Scored(m, base.scores.get(m), head.scores.get(m), old.get(m), new.get(m)) for m in metrics]
