"""The changed cases, one card a case however many variants it moved in. Gives text not yet escaped."""

from collections import Counter
from textwrap import wrap
from typing import NamedTuple

from evalbot.errors import joined
from evalbot.records import EPSILON, TYPICAL, Case, Change, Row, Run, SuiteResult
from evalbot.report.escape import clip, visible
from evalbot.report.numbers import apart, score
from evalbot.report.values import NAME, WIDTH, brief, failure, from_difference, glimpse, name

_KINDS = ("errored", "worse", "better", "other")
_LISTED = 6
_LABEL = 10


class Card(NamedTuple):
    """One case, in the variant where it did worst."""

    case: Case
    changes: list[Change]
    head: Row | None
    base: Row | None

    @property
    def title(self) -> str:
        """Enough to choose which case to open."""
        change = self.changes[0]
        moves = _moves(change)
        what = (
            "errored"
            if self.head and self.head.error is not None
            else moves[0]
            if moves
            else "listed"
            if change.worse
            else "changed"
        )
        if change.variant is not None:
            others = len(self.changes) - 1
            what += f" in {name(change.variant)}" + (f" and {others:,} more" if others else "")
        asked = "" if self.case.input is None else glimpse(self.case.input, 48).replace("`", "'")
        return " · ".join(filter(None, [name(self.case.id), what, asked]))

    @property
    def request(self) -> str | None:
        return self.changes[0].request

    def body(self, most: int) -> str:
        """Labelled lines for a fixed-width font, with about `most` characters a value."""
        case, head, base = self.case, self.head, self.base
        given = {"category": case.category, "input": case.input, "expected": case.expected}
        fields = [(label, brief(value, most)) for label, value in given.items() if value is not None]
        outputs = from_difference(base and base.output, head and head.output, most)
        for label, row, output in zip(("base", "head"), (base, head), outputs, strict=True):
            if row and (output is not None or (row.error is None and any(each is not None for each in outputs))):
                fields.append((label, brief(output, most)))
            if row and row.error is not None:
                fields.append((label, f"error: {failure(row.error, most)}"))
        if moves := _moves(self.changes[0]):
            fields.append(("scores", joined([move.replace("`", "") for move in moves], _LISTED)))
        if head and head.notes:
            fields.append(("why", clip(_why(head.notes, self.changes[0], most), most)))
        if others := [clip(change.variant or "", NAME) for change in self.changes[1:]]:
            fields.append(("also in", joined(others, _LISTED)))
        return "\n".join(_hanging(label, value) for label, value in fields)


def cards(suite: SuiteResult, most: int) -> list[Card]:
    """The `most` worst cases. With repeats, a card holds the head's worst row and the base's best."""
    return _cards(suite, dict(list(_by_case(suite).items())[:most]))


def typical(suite: SuiteResult) -> list[Card]:
    """Of the answers that changed though their scores did not."""
    keys = suite.changed_answers.answers[:TYPICAL] if suite.changed_answers else []
    return _cards(suite, {case: [Change(case, variant, {}, False)] for case, variant in keys})


def _cards(suite: SuiteResult, groups: dict[str, list[Change]]) -> list[Card]:
    cases = {case.id: case for case in suite.cases if case.id in groups}
    signs = {metric.name: metric.sign for metric in suite.metrics}

    def worst_first(run: Run | None) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in run.rows if run and not run.blessed else []:
            if row.case in groups and row.variant == groups[row.case][0].variant:
                found.setdefault(row.case, []).append(row)
        return {case: sorted(rows, key=merit) for case, rows in found.items()}

    def merit(row: Row) -> tuple[bool, float]:
        moved = groups[row.case][0].scores
        return row.error is None, sum(signs.get(m, 1) * value for m, value in row.scores.items() if m in moved)

    head, base = worst_first(suite.head), worst_first(suite.base)
    return [
        Card(
            cases.get(case) or Case(case),
            changes,
            head[case][0] if case in head else None,
            base[case][-1] if case in base else None,
        )
        for case, changes in groups.items()
    ]


def kinds(suite: SuiteResult) -> dict[str, int]:
    """How many of the listed cases errored, got worse or got better; each counts once, as its worst."""
    errored = {row.case for row in suite.head.rows if row.error is not None}

    def kind(case: str, changes: list[Change]) -> str:
        if case in errored:
            return "errored"
        if not any(_differs(*pair) for change in changes for pair in change.scores.values()):
            return "other"
        return "worse" if any(change.worse for change in changes) else "better"

    counts = Counter(kind(case, changes) for case, changes in _by_case(suite).items())
    return {kind: counts[kind] for kind in _KINDS if counts[kind]}


def _by_case(suite: SuiteResult) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in suite.changes:
        groups.setdefault(change.case, []).append(change)
    return groups


def _differs(base: float | None, head: float | None) -> bool:
    return base is not None and head is not None and abs(head - base) > EPSILON


def _moves(change: Change) -> list[str]:
    """The scores that differ between the sides; if none does, the head's."""
    moved = [f"{name(m)} {' → '.join(apart(*pair, m))}" for m, pair in change.scores.items() if _differs(*pair)]
    return moved or [f"{name(m)} {score(head, metric=m)}" for m, (_, head) in change.scores.items() if head is not None]


def _why(notes: dict[str, str], change: Change, most: int) -> str:
    """The scorers' notes, each once, and first those on the scores that moved."""
    metrics: dict[str, str] = {}
    for metric in sorted(notes, key=lambda metric: not _differs(*change.scores.get(metric, (None, None)))):
        metrics.setdefault(notes[metric][:most], clip(metric, NAME))
    return "\n".join([f"{metric}: {note}" for note, metric in metrics.items()][:_LISTED])


def _hanging(label: str, value: str) -> str:
    lines = [
        piece
        for line in visible(value).split("\n")
        for piece in wrap(line, WIDTH, tabsize=4, break_on_hyphens=False) or [""]
    ]
    return "\n".join(f"{'' if at else label:<{_LABEL}}{line}".rstrip() for at, line in enumerate(lines))
