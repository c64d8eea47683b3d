"""Every answer of a suite beside the base's, as the page, the spreadsheet and the JUnit file list them."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from evalbot.records import Case, Change, Row, SuiteResult

CHARS = 16_000
"""The most of one value. Excel's cell holds 32,767 UTF-16 units, and a character may take two."""

State = Literal["errored", "worse", "flagged", "better", "new", "removed", "waiting", "same", "scored"]


class AnswerPair(NamedTuple):
    case: Case
    variant: str | None
    repeat: int
    status: State
    """That of the case in this variant, over all repeats; only `errored` is the answer's own."""
    base: Row | None
    head: Row | None


def answers(suite: SuiteResult) -> list[AnswerPair]:
    """In the order of the head's rows, then those that only the base has."""
    cases = {case.id: case for case in suite.cases}
    status_of = _statuses(suite)
    found = []
    for row, base, head in _paired(suite):
        case = cases.get(row.case) or Case(row.case)
        found.append(AnswerPair(case, row.variant, row.repeat, status_of(head) if head else "removed", base, head))
    listed = {answer.case.id for answer in found} if suite.removed_cases else ()
    unlisted = (case for case in suite.removed_cases if case not in listed)
    return found + [AnswerPair(Case(case), None, 0, "removed", None, None) for case in unlisted]


def _statuses(suite: SuiteResult) -> Callable[[Row], State]:
    """Gives the status of a row of the head."""
    added = set(suite.added_cases)
    waiting = {case.id for case in suite.cases if case.waiting}
    moved = {(change.case, change.variant): _state(change) for change in suite.changes}
    base_rows = suite.base.rows if suite.base else []
    scored_on_base = {(row.case, row.variant) for row in base_rows if row.scores or row.error is None}

    def status_of(row: Row) -> State:
        if row.error is not None:
            return "errored"
        key = row.case, row.variant
        state = moved.get(key)
        if state and (state != "better" or row.case not in added):
            return state
        if row.case in waiting:
            return "waiting"
        if suite.base is None:
            return "scored"
        return "same" if key in scored_on_base and row.case not in added else "new"

    return status_of


def _paired(suite: SuiteResult) -> Iterator[tuple[Row, Row | None, Row | None]]:
    """The head's rows, then those that only the base has. Each comes with the base's and the head's."""
    if not suite.base:
        yield from ((row, None, row) for row in suite.head.rows)
        return
    before = {row.key: row for row in suite.base.rows}
    for row in suite.head.rows:
        # A baseline has one row a case, however many repeats there are.
        yield row, before.get(row.key) or before.get((row.case, row.variant, 0)), row
    asked = {(row.case, row.variant) for row in suite.head.rows}
    yield from ((row, row, None) for key, row in before.items() if key[:2] not in asked)


def as_json(value: Any, indent: int | None = None) -> bytes:
    """JSON that a browser reads: what is not a number is null, and half a character is a question mark."""
    try:
        return to_json(value, indent=indent, inf_nan_mode="null", fallback=str)
    except (PydanticSerializationError, UnicodeError):
        return to_json(_encodable(value), indent=indent, inf_nan_mode="null", fallback=str)


def _state(change: Change) -> State:
    if change.moves:
        return "worse" if change.worse else "better"
    return "flagged"


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
