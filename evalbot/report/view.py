"""The one view of a case, which the comment, the terminal and the page all show. Its texts are not yet escaped."""

from typing import Any, NamedTuple

from evalbot.conversation.spec import Goal, ScriptedTurn, script_of
from evalbot.errors import Invalid
from evalbot.files.values import MISSING, as_text
from evalbot.messages.transcript import messages_of
from evalbot.records import Case, Ranks, Row
from evalbot.report.difference.parts import SIDES, Side, ValueDiff

_ABSENT = Row("")
_FIXTURES = ("output", "good_output", "bad_outputs", "labels")
"""These fields of a case are about other outputs than the target's."""


class Scored(NamedTuple):
    metric: str
    base: float | None
    head: float | None
    base_reason: str | None
    head_reason: str | None


class View(NamedTuple):
    given: list[tuple[str, Any]]
    """The case's fields: what the target is given, and what is expected of it."""
    differences: list[ValueDiff]
    errors: list[tuple[Side, str]]
    scores: list[Scored]


def view(case: Case, base: Row | None, head: Row | None, *, against_baseline: bool = False) -> View:
    """A baseline's row has scores, and no output to compare with."""
    errors = [(side, row.error) for side, row in zip(SIDES, (base, head), strict=True) if row and row.error is not None]
    compared_values = differences(case, None if against_baseline else base, head)
    return View(fields(case, base, head), compared_values, errors, _scores(base or _ABSENT, head or _ABSENT))


def differences(case: Case, base: Row | None, head: Row | None) -> list[ValueDiff]:
    """How the two outputs differ, and the contexts that came with them."""
    from evalbot.report.difference.compare import compared

    ranks: dict[Side, Ranks] = {}
    for side, row in ((SIDES[0], base), (SIDES[1], head)):
        if row and row.details and (ranked := _ranks(row.details)):
            ranks[side] = ranked
    old, new = _output(base), _output(head)
    unrecorded = case.from_test and all(output is None or output is MISSING for output in (old, new))
    found = [] if unrecorded else compared("output", old, new, ranks)
    if (base and base.context is not None) or (head and head.context is not None):
        found += compared("context", _context(base), _context(head), {})
    return found


def _context(row: Row | None) -> Any:
    return row.context if row and _output(row) is not MISSING else MISSING


def _output(row: Row | None) -> Any:
    """A row that errored gave no output, which is not the same as null."""
    return row.output if row and (row.error is None or row.output is not None) else MISSING


def opening(case: Case, base: Row | None, head: Row | None) -> Any:
    """The input, or of a conversation its goal or the user's first turn."""
    script = _script(case, base, head)
    if script is None:
        return case.input
    return script.goal if isinstance(script, Goal) else script[0].text


def _script(case: Case, base: Row | None, head: Row | None) -> list[ScriptedTurn] | Goal | None:
    """Only an output tells a list of turns from any other list."""
    if not ((base and messages_of(base.output) is not None) or (head and messages_of(head.output) is not None)):
        return None
    try:
        return script_of(case.input)
    except Invalid:
        return None


def _written_out(script: list[ScriptedTurn] | Goal) -> str:
    if isinstance(script, Goal):
        return "\n".join(f"{key}: {text}" for key, text in script._asdict().items() if text)
    lines = []
    for number, (text, own) in enumerate(script, 1):
        lines.append(f"{number}. {text}" if len(script) > 1 else text)
        lines += [f"   {key}: {as_text(value)}" for key, value in own.items()]
    return "\n".join(lines)


def fields(case: Case, base: Row | None, head: Row | None) -> list[tuple[str, Any]]:
    """A target's `with` and a scorer's `against` may name any field, and a `python` scorer reads them all."""
    script = _script(case, base, head)
    asked = case.input if script is None else _written_out(script)
    given = {"input": asked, "expected": case.expected, **case.extra, "at_most": case.at_most}
    return [field for field in given.items() if field[1] is not None and field[0] not in _FIXTURES]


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
