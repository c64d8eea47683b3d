"""Every answer of a suite beside the base's, as the page, the spreadsheet and the JUnit file list them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from evalbot.records import EPSILON, Case, Change, Row, SuiteResult

CHARS = 16_000
"""The most of one value. Excel's cell holds 32,767 UTF-16 units, and a character may take two."""

State = Literal["errored", "worse", "flagged", "better", "new", "removed", "same", "scored"]

_ABSENT = Row("")


class Shown(NamedTuple):
    """Its texts are not escaped. The page reads the fields by position."""

    case: str
    category: str | None
    variant: str | None
    repeat: int
    status: State
    """That of the case in this variant, over all repeats; only `errored` is the answer's own."""
    tags: tuple[str, ...]
    input: str | None
    expected: str | None
    base_output: str | None
    head_output: str | None
    base_error: str | None
    head_error: str | None
    base_scores: dict[str, float]
    head_scores: dict[str, float]
    base_notes: dict[str, str] | None
    head_notes: dict[str, str] | None
    base_context: str | None
    head_context: str | None


def answers(suite: SuiteResult) -> list[Shown]:
    """In the order of the head's rows, then those that only the base has."""
    cases = {case.id: case for case in suite.cases}
    moved = {(change.case, change.variant): _state(change) for change in suite.changes}
    before = {(row.case, row.variant, row.repeat): row for row in suite.base.rows} if suite.base else {}
    unmoved: State = "new" if suite.base else "scored"

    def answer(row: Row, status: State, base: Row, head: Row) -> Shown:
        case = cases.get(row.case) or Case(row.case)
        return Shown(
            row.case, case.category, row.variant, row.repeat, status, case.tags,
            _text(case.input), _text(case.expected), _text(base.output), _text(head.output),
            base.error and _text(base.error), head.error and _text(head.error), base.scores, head.scores,
            base.notes, head.notes, _text(base.context), _text(head.context),
        )  # fmt: skip

    found, asked = [], set()
    for row in suite.head.rows:
        asked.add(key := (row.case, row.variant))
        # A baseline has one row a case, however many repeats there are.
        base = before.get((row.case, row.variant, row.repeat)) or before.get((*key, 0))
        status = "errored" if row.error is not None else moved.get(key) or ("same" if base else unmoved)
        found.append(answer(row, status, base or _ABSENT, row))
    return found + [answer(row, "removed", row, _ABSENT) for key, row in before.items() if key[:2] not in asked]


def paired(suite: SuiteResult) -> Iterator[tuple[Row, Row | None, Row | None]]:
    """The head's rows, then those that only the base has. Each comes with the base's and the head's."""
    before = {(row.case, row.variant, row.repeat): row for row in suite.base.rows} if suite.base else {}
    for row in suite.head.rows:
        # A baseline has one row a case, however many repeats there are.
        yield row, before.get((row.case, row.variant, row.repeat)) or before.get((row.case, row.variant, 0)), row
    asked = {(row.case, row.variant) for row in suite.head.rows}
    yield from ((row, row, None) for key, row in before.items() if key[:2] not in asked)


def as_json(value: Any) -> bytes:
    """JSON that a browser reads: what is not a number is null, and half a character is a question mark."""
    try:
        return to_json(value, inf_nan_mode="null", fallback=str)
    except (PydanticSerializationError, UnicodeError):
        return to_json(_encodable(value), inf_nan_mode="null", fallback=str)


def _state(change: Change) -> State:
    if any(None not in (a, b) and abs((a or 0) - (b or 0)) > EPSILON for a, b in change.scores.values()):
        return "worse" if change.worse else "better"
    return "flagged"


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else as_json(value).decode()
    return text if len(text) <= CHARS else text[: CHARS - 1] + "…"


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
