"""One case of a result in full, for a terminal."""

from collections.abc import Iterator

from evalbot.errors import Invalid, suggest
from evalbot.records import Case, Result, Row, SuiteResult
from evalbot.report.answers import answers
from evalbot.report.escape import line, log
from evalbot.report.fixed_width import Entry, answered, given, laid_out
from evalbot.report.numbers import apart, duration, score
from evalbot.report.values import brief
from evalbot.report.view import View, ranks_in, view


def text(result: Result, name: str) -> str:
    found = [(suite, case) for suite in result.suites for case in suite.cases if case.id == name]
    if not found:
        known = (case.id for suite in result.suites for case in suite.cases)
        raise Invalid(f"That result has no case `{name}`. {suggest(name, known)}")
    return log("\n\n".join("\n".join(_lines(suite, case)) for suite, case in found))


def _lines(suite: SuiteResult, case: Case) -> Iterator[str]:
    yield line(f"{case.id} in {suite.name}")
    about = {"category": case.category, "tags": ", ".join(case.tags), "must_pass": case.must_pass}
    entries = [Entry(label, brief(value, None)) for label, value in about.items() if value]
    own = [answer for answer in answers(suite) if answer.case.id == case.id]
    entries += given(view(case, own[0].base, own[0].head) if own else view(case, None, None), None)
    entries += [Entry("finding", finding.message) for finding in suite.findings if case.id in finding.cases]
    if case.id in suite.flaky:
        entries.append(Entry("flaky", "Its scores vary on one side."))
    yield laid_out(entries, wrapped=False)
    repeated, blessed = any(answer.repeat for answer in own), bool(suite.base and suite.base.blessed)
    for _, variant, repeat, _, base, head in own:
        sides = [("baseline" if blessed else "base", base), ("head", head)]
        timed = [side + (f" {duration(row.seconds)}" if row.seconds else "") for side, row in sides if row]
        yield from ("", line(" · ".join(filter(None, [variant, f"repeat {repeat + 1}" * repeated, *timed]))))
        shown = view(case, base, head, blessed=blessed)
        folded, whole = (list(answered(shown, None, unfold=unfold)) for unfold in (False, True))
        yield laid_out([*folded, *_scores(shown, head)], wrapped=False)
        if whole != folded:
            yield from ("", "  In full:", laid_out(whole, wrapped=False))


def _scores(shown: View, row: Row | None) -> Iterator[Entry]:
    for metric, base, head, base_reason, head_reason in shown.scores:
        values = [score(value, metric=metric) for value in (base, head) if value is not None]
        yield Entry(metric, " → ".join(apart(base, head, metric) if len(values) == 2 else values))
        if base_reason and base_reason != head_reason:
            yield Entry(metric, base_reason, "base")
        if head_reason:
            yield Entry(metric, head_reason, "head" if base is not None and base_reason != head_reason else None)
        if row and (detail := (row.details or {}).get(metric)) and not ranks_in(detail):
            yield Entry(metric, brief(detail, None))
