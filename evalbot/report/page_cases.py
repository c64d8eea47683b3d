"""The views of a suite's answers, cut to what a page can hold. `page.cases.js` reads them by position."""

from collections.abc import Sequence
from typing import Any, TypeVar

from evalbot.errors import counted
from evalbot.records import EPSILON, Change, SuiteResult
from evalbot.report.alignment import Piece
from evalbot.report.answers import CHARS, Shown
from evalbot.report.cases import telling_first
from evalbot.report.difference import Difference, Item, Line, Ranking
from evalbot.report.escape import clip
from evalbot.report.values import brief, failure
from evalbot.report.view import view

_ITEMS = 100
_LINES = 500
_LEAST = 200
"""What is kept of a piece though there is no room left."""

_Line = TypeVar("_Line", Line, Item)


def listed(suite: SuiteResult, answers: Sequence[Shown]) -> dict[str, Any]:
    """A case's fields stand once, however many answers it has."""
    ordered, added = telling_first(suite), set(suite.added_cases)
    leads = {(change.case, change.variant): _lead(ordered(change)) for change in suite.changes}
    blessed = bool(suite.base and suite.base.blessed)
    places, cases, rows = dict[str, int](), list[Any](), []
    for answer in answers:
        case, variant = answer.case, answer.variant
        shown = view(case, answer.base, answer.head, blessed=blessed)
        if case.id not in places:
            places[case.id] = len(cases)
            given = [(label, clip(brief(value, None), CHARS)) for label, value in shown.given]
            cases.append((case.id, case.category, case.tags, given))
        remark = _remark(answer, case.id in added, blessed)
        errors = [(side, failure(error, CHARS)) for side, error in shown.errors]
        about = places[case.id], variant, answer.repeat, answer.status, remark, leads.get((case.id, variant))
        rows.append((*about, list(map(_cut, shown.differences)), errors, shown.scores))
    return {"cases": cases, "answers": rows}


def _lead(change: Change) -> tuple[str, float, float] | None:
    for metric, (base, head) in change.scores.items():
        if base is not None and head is not None and abs(head - base) > EPSILON:
            return metric, base, head
    return None


def _remark(answer: Shown, added: bool, blessed: bool) -> str | None:
    if answer.head is None:
        return "Only the base has this answer." if answer.base else "The pull request removes this case."
    if added:
        return "The pull request adds this case."
    if answer.status == "new":
        return "The base has no score for it, so it is in no delta."
    return "The baseline keeps scores, but no outputs." if blessed else None


def _cut(difference: Difference) -> Difference:
    """What is folded, what is unchanged and each side's edits have room of their own, so none crowds out another."""
    room: dict[str, int] = {}

    def cut(line: _Line, owner: str | None) -> _Line:
        kept, whole = [], True
        for piece in line.pieces:
            share = "folded" if piece.kind == "folded" else owner or piece.kind
            left = room.get(share, CHARS)
            room[share] = left - len(piece.text)
            if len(piece.text) <= (left := max(left, _LEAST)):
                kept.append(piece)
            else:
                note = f"{counted(len(piece.text) - left, 'more character')} in result.json"
                kept += [piece._replace(text=piece.text[:left]), Piece("cut", note)]
                whole = False
        return line if whole else line._replace(pieces=kept)

    rankings = [
        Ranking(
            side,
            words + f" The first {_ITEMS} are shown." * (len(items) > _ITEMS),
            [cut(i, side) for i in items[:_ITEMS]],
        )
        for side, words, items in difference.rankings
    ]
    lines = [cut(line, "folded" if line.folded else line.side) for line in _fewer(difference.lines)]
    return Difference(difference.label, difference.words, difference.sides, lines, rankings)


def _fewer(lines: Sequence[Line]) -> Sequence[Line]:
    if len(lines) <= _LINES:
        return lines
    kept = [line for line in lines if not line.folded][:_LINES]
    return [*kept, Line("", [Piece("cut", f"{counted(len(lines) - len(kept), 'more line')} in result.json")])]
