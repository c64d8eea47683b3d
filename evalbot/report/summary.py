"""The first line of a report: the verdict, with what a reader must know beside it. Gives text not yet escaped."""

from collections import Counter
from collections.abc import Sequence

from evalbot.errors import counted, joined
from evalbot.records import FindingKind, LargestDrop, Result, SuiteResult, Verdict, worst
from evalbot.report import coverage, expense, gain, new_cases, waiting
from evalbot.report.escape import clip, line
from evalbot.report.failing import failing_without_base, mostly_failing, scored_count
from evalbot.report.order import largest_drop, ranked, reasons
from evalbot.report.sentences import changed_answers
from evalbot.report.values import NAME, SENTENCE

STATUS_CHARS = 140
ICONS: dict[Verdict, str] = {"pass": "✅", "fail": "❌", "error": "⚠️"}
MOSTLY_FAILING = "🟡"
"""In place of the green tick, where no rule is broken though most cases fail."""
WORDS: dict[Verdict, str] = {"pass": "passed", "fail": "failed", "error": "not measured"}

_NAMED_SUITES = 3
_CAUSES: dict[FindingKind, str] = {
    "regression": "scores got worse",
    "bound": "a bound is not met",
    "invariant": "a requirement is broken",
    "yardstick": "the base's yardstick is not met",
    "unmeasured": "something was not measured",
}


def headline(result: Result) -> str:
    """The verdict in one line, fit for a commit status."""
    suites = ranked(result)
    words = _outcome(suites[0], alone=True) if len(suites) == 1 else tally(result)
    if suites and suites[0].verdict != "pass" and (found := reasons(suites[0])):
        drop = found[0].drop
        why = clip(_with_where(drop) if drop and drop.where not in found[0].message else found[0].message, SENTENCE)
        words = f"{_state(suites[0])}: {why}" if len(suites) == 1 else f"{words}. {clip(suites[0].name, 30)}: {why}"
    elif skipped := next((suite.skipped for suite in suites if suite.skipped), None):
        words = f"{words}. {clip(skipped, SENTENCE)}"
    return as_status(line(words[0].upper() + words[1:]).replace("`", ""))


def as_status(words: str) -> str:
    """One line that GitHub accepts for a status: short, and without 4-byte characters such as most emoji."""
    return clip(" ".join("".join(sign for sign in words if ord(sign) <= 0xFFFF).split()), STATUS_CHARS)


def icon(verdict: Verdict, suites: Sequence[SuiteResult]) -> str:
    """The sign before the first line on these suites."""
    if verdict == "pass" and any(map(mostly_failing, suites)):
        return MOSTLY_FAILING
    return ICONS[verdict]


def overall(result: Result) -> Verdict:
    """The result's verdict, which never reads better than that of a suite, nor as a pass with none."""
    return worst([result.verdict, *(suite.verdict for suite in result.suites)]) if result.suites else "error"


def tally(result: Result) -> str:
    """The verdict on several suites: 1 suite failed and 2 passed."""
    if not result.suites:
        return "Not measured: no suite was run"
    passed = [suite for suite in result.suites if suite.verdict == "pass"]
    (first, count), *others = Counter(map(_state, ranked(result))).items()
    words = joined([f"{counted(count, 'suite')} {first}", *(f"{n:,} {state}" for state, n in others)])
    if caveats := _caveats(passed):
        words += f", with {caveats}"
    if overall(result) == "pass":
        words += _worth_of_passes(result.suites)
    if failing := sum(map(failing_without_base, passed)):
        words += f"; {counted(failing, 'case')} did not pass"
    if better := [clip(suite.name, NAME) for suite in passed if gain.is_proven(suite)]:
        words += f"; {joined(better, _NAMED_SUITES)} {'is' if len(better) == 1 else 'are'} proven better"
    return _with_largest_expense(words + waiting.in_first_line(passed), result)


def title(suite: SuiteResult, *, alone: bool = True) -> str:
    """The verdict on one suite: Retrieval eval failed: recall@5 fell from 0.860 to 0.820.

    Unless it is `alone`, another suite may reach what it does not, so such lines are left to the `tally`.
    """
    verb = "was " if suite.verdict == "error" or suite.skipped else ""
    return f"{clip(suite.title or suite.name, NAME)} {verb}{_outcome(suite, alone=alone)}"


def _outcome(suite: SuiteResult, *, alone: bool) -> str:
    words = _with_expense(_on_scores(suite, alone), expense.ratios(suite), suite.verdict)
    return words + waiting.in_first_line([suite]) if suite.verdict == "pass" else words


def _worth_of_passes(suites: Sequence[SuiteResult]) -> str:
    """The clause that follows "2 suites passed", where that says less than it seems to."""
    ran = [suite for suite in suites if not suite.skipped]
    if doubts := _doubts(ran):
        return f", but {doubts}"
    if ran and all(map(coverage.has_no_part, ran)):
        return ": this change has no part in " + ("them" if len(ran) == len(suites) else "any that ran")
    return ""


def _with_largest_expense(words: str, result: Result) -> str:
    """Adds the suite in which an answer's cost or time changed most."""
    by_suite = {clip(suite.name, NAME): found for suite in result.suites if (found := expense.ratios(suite))}
    if not by_suite:
        return words
    most = max(by_suite, key=lambda suite: expense.size(by_suite[suite]))
    more = f" ({counted(len(by_suite) - 1, 'other suite')} changed too)" if len(by_suite) > 1 else ""
    return _with_expense(words, by_suite[most], overall(result), f"in {most} ") + more


def _with_expense(words: str, found: Sequence[expense.Ratio], verdict: Verdict, place: str = "") -> str:
    if not found:
        return words
    contrary = verdict == "pass" and expense.rose(found) and ", but " not in words
    return f"{words}{', but' if contrary else ';'} {place}{expense.words(found)}"


def _on_scores(suite: SuiteResult, alone: bool) -> str:
    state = _state(suite)
    if suite.verdict == "error" or (suite.skipped and suite.verdict == "pass"):
        return state
    if suite.verdict == "fail":
        return f"{state}: {joined(causes)}" if (causes := _causes(suite)) else state
    caveats = _caveats([suite])
    if failing := failing_without_base(suite):
        words = f"{state}, but {failing:,} of {counted(scored_count(suite), 'case')} did not pass"
        return f"{words}, with {caveats}" if caveats else words
    doubts = _doubts([suite]) if alone else joined(_failures([suite]))
    but = f", but {doubts}" if doubts else ""
    if better := gain.words(suite):
        besides = joined([each for each in (caveats, doubts) if each])
        return f"{state}, and is {better}" + (f"; {besides}" if besides else "")
    if caveats:
        return f"{state}, with {caveats}{but}"
    if not _compared(suite):
        return f"{state}, with nothing to compare with{but}"
    if suite.against_baseline:
        return f"{state} against the baseline{but}"
    if doubts:
        news = _movement(suite) or changed_answers(suite)
        return f"{state}{but}; {news}" if news else f"{state}{but}"
    return f"{state}: {_movement(suite) or _steady(suite)}"


def _doubts(passed: list[SuiteResult]) -> str:
    """What a green first line must not leave out. An edited prompt that went to no model comes first."""
    return ", and ".join([*coverage.doubts(passed), *_failures(passed)])


def _failures(passed: list[SuiteResult]) -> list[str]:
    """The clauses on the cases that fail in a comparison, though they break no rule."""
    failing = {suite.name: count for suite in passed if suite.live_base and (count := mostly_failing(suite))}
    total = sum(scored_count(suite) for suite in passed if suite.name in failing)
    most = [f"{sum(failing.values()):,} of {counted(total, 'case')} fail"] if failing else []
    return [*most, *new_cases.doubts(passed)]


def _movement(suite: SuiteResult) -> str:
    """How the scores of a suite that passed moved from a live base's. Empty if none did."""
    statuses = {cell.status for cell in suite.cells}
    if suite.trade:
        return f"it breaks {counted(len(suite.trade.broke), 'case')} and mends {len(suite.trade.mended):,}"
    if "tolerated" in statuses:
        return "some scores fell, but no rule is broken"
    if "improved" in statuses:
        return "no regression, and some scores improved"
    if "noise" in statuses:
        return "no change stands out from the noise"
    return ""


def _steady(suite: SuiteResult) -> str:
    """What a pass with the base's scores says of the change."""
    if changed := changed_answers(suite):
        return f"no regression, but {changed}"
    if coverage.has_no_part(suite):
        return "this change has no part in this suite"
    if suite.coverage and coverage.saw_nothing(suite):
        return "none of its cases was seen to reach this change"
    return "no regression"


def _causes(suite: SuiteResult) -> list[str]:
    """One for each kind of finding, in their order. The largest drop stands for all the others."""
    counting = [finding for finding in reasons(suite) if finding.counts]
    drop = largest_drop(suite)
    causes = {finding.kind: _CAUSES[finding.kind] for finding in counting}
    if drop:
        kind = next(finding.kind for finding in counting if finding.drop is drop)
        by = " by the base's yardstick" if kind == "yardstick" else ""
        causes[kind] = _with_where(drop, by).replace("`", "")
    return list(causes.values())


def _with_where(drop: LargestDrop, by: str = "") -> str:
    return clip(drop.words, 3 * NAME) + by + (f", {clip(drop.where, 2 * NAME)}" if drop.where else "")


def _state(suite: SuiteResult) -> str:
    if suite.skipped and suite.verdict == "pass":
        return "skipped"
    if failing_without_base(suite):
        return "met the rules"
    return WORDS[suite.verdict] + ("" if suite.blocking or suite.verdict == "pass" else " (comment only)")


def _compared(suite: SuiteResult) -> bool:
    return suite.base is not None and any(cell.delta is not None for cell in suite.cells)


def _caveats(passed: list[SuiteResult]) -> str:
    counts = {
        "accepted finding": sum(bool(finding.accepted) for suite in passed for finding in suite.findings),
        "inconclusive drop": sum(cell.status == "inconclusive" for suite in passed for cell in suite.cells),
        "uncompared case": sum(suite.uncompared for suite in passed),
        "advisory finding": sum(not finding.blocking for suite in passed for finding in suite.findings),
    }
    return joined([counted(count, noun) for noun, count in counts.items() if count])
