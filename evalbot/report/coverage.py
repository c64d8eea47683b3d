"""How much of the change the cases reach, in words. Gives text not yet escaped, with names between backticks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from evalbot.errors import counted, joined
from evalbot.gate.rows import paired
from evalbot.records import EPSILON, Cause, CoveredHunk, SuiteResult, UnseenPrompt, joined_coverage
from evalbot.report import blame
from evalbot.report.numbers import MARKS
from evalbot.report.values import name

_ADVICE = "To measure those lines, add a case that takes that path, or run `evalbot cases suggest`."
_LISTED, _NAMED = 10, 3
_NEAR = 3
"""Two hunks with at most this many lines between them are listed as one."""
_LONGEST_PATH = 300
_RENDERED = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".org", ".csv", ".tsv", ".ipynb")
"""GitHub shows these files without line numbers, unless it is asked for the plain text."""
_UNSEEN_PROMPT: dict[UnseenPrompt, str] = {
    "no call": "This change edits a prompt, but no case made the app call a model, so the scores say nothing about it.",
    "not watched": (
        "This change edits a prompt, but no model call was seen. With `proxy: true`, evalbot sees what the app sends."
    ),
}


class ListedLines(NamedTuple):
    """An item of the list of lines that no case reaches."""

    name: str
    url: str | None = None
    remark: str = ""

    @property
    def words(self) -> str:
        return self.name + self.remark


class CoverageNotes(NamedTuple):
    """What the cases of all suites were not seen to reach."""

    prompt: str = ""
    """A sentence on an edited prompt, where no model call was seen."""
    unreached: Sequence[ListedLines] = ()
    """It ends with a count, if there are too many to list."""
    advice: str = ""
    unknown: str = ""
    """A sentence on the files of which evalbot cannot tell."""
    measured: bool = False
    """Some suite showed a sign of the change, so `unknown` is only a footnote."""

    @property
    def sentences(self) -> list[str]:
        """For a report that has no lists or links."""
        unreached = f"{in_brief(place.words for place in self.unreached)} {self.advice}".strip()
        return [sentence for sentence in (self.prompt, unreached, self.unknown) if sentence]


def gaps(suites: Sequence[SuiteResult], *, green: bool, files_url: str | None = None) -> CoverageNotes:
    """A result that is not `green` has more pressing news, and gets less. `files_url` is that of the head's files."""
    hunks = joined_coverage(suites)
    missed = _missed(hunks)
    most = _LISTED if green else _NAMED
    places = [_place(hunk, files_url) for hunk in missed[:most]]
    if missed[most:]:
        places.append(ListedLines(counted(len(missed) - most, "more place")))
    unseen = _unseen_prompt(suites)
    prompt = _UNSEEN_PROMPT[unseen] if unseen else ""
    if not green:
        return CoverageNotes(prompt, places)
    return CoverageNotes(
        prompt, places, _ADVICE if places else "", _unknown(hunks), any(map(_shows_the_change, suites))
    )


def in_brief(places: Iterable[str]) -> str:
    """The list as one sentence."""
    listed = joined(list(places))
    return f"No case reaches the change at {listed}." if listed else ""


def doubts(suites: Sequence[SuiteResult]) -> list[str]:
    """The clauses that follow "passed, but" in the first line."""
    statuses = {hunk.status for hunk in joined_coverage(suites)}
    clauses = []
    if _unseen_prompt(suites) == "no call":
        clauses.append("a prompt changed and no model was called")
    if statuses == {"unreached"}:
        clauses.append("no case reaches this change")
    elif statuses and not clauses and not any(map(_shows_the_change, suites)):
        clauses.append("no case was seen to reach this change")
    elif statuses & {"unreached", "partly"}:
        clauses.append("no case reaches part of this change")
    return clauses


def has_no_part(suite: SuiteResult) -> bool:
    """Whether there is a change, and nothing ties it to the suite."""
    if suite.coverage != [] or _is_one_commit(suite):
        return False
    return not (_differs(suite) or suite.yardstick or suite.findings)


def saw_nothing(suite: SuiteResult) -> bool:
    """Whether evalbot looked for the change in the suite's run, and found no sign of it."""
    return suite.coverage is not None and not _shows_the_change(suite)


def _shows_the_change(suite: SuiteResult) -> bool:
    return any(hunk.status in ("reached", "partly") for hunk in suite.coverage or ()) or _differs(suite)


def _reports_other_usage(suite: SuiteResult) -> bool:
    """An output that differs only in the usage that it reports is no changed answer, but is a sign of the change."""
    old = [row for row in suite.live_base.rows if row.usage] if suite.live_base else []
    pairs = paired(old, (row for row in suite.head.rows if row.usage))
    return any(base.usage != head.usage and base.output != head.output for base, head in pairs)


def _differs(suite: SuiteResult) -> bool:
    """Whether any request, answer or score differs between the sides."""
    if _reports_other_usage(suite):
        return True
    if suite.changed_answers or (suite.traffic and (suite.traffic.touched or suite.traffic.differing)):
        return True
    if any(cell.status in MARKS for cell in suite.cells):
        return True
    scores = (pair for change in suite.changes for pair in change.scores.values())
    return any(base is not None and (head is None or abs(head - base) > EPSILON) for base, head in scores)


def _is_one_commit(suite: SuiteResult) -> bool:
    return suite.base is not None and suite.base.commit == suite.head.commit and not suite.head.dirty


def _unseen_prompt(suites: Sequence[SuiteResult]) -> UnseenPrompt | None:
    """None if any suite that has a part in the change saw a model call."""
    found = {suite.unseen_prompt for suite in suites if suite.coverage or suite.unseen_prompt}
    if not found or None in found:
        return None
    return "not watched" if "not watched" in found else "no call"


def _missed(hunks: Iterable[CoveredHunk]) -> list[CoveredHunk]:
    """Those that are not wholly reached. Neighbours are joined, but never across a hunk of another status."""
    runs: list[CoveredHunk] = []
    for hunk in sorted(hunks, key=lambda each: (each.file, each.start)):
        last = runs[-1] if runs else None
        if last and (last.file, last.status) == (hunk.file, hunk.status) and hunk.start - last.end - 1 <= _NEAR:
            runs[-1] = replace(last, end=max(last.end, hunk.end))
        else:
            runs.append(hunk)
    return [run for run in runs if run.status in ("unreached", "partly")]


def _place(hunk: CoveredHunk, files_url: str | None) -> ListedLines:
    url = f"{files_url}/{_address(hunk)}" if files_url and _is_plain_path(hunk.file) else None
    remark = " (reached only in part)" if hunk.status == "partly" else ""
    return ListedLines(blame.place(Cause(hunk.file, hunk.start, hunk.end)), url, remark)


def _is_plain_path(file: str) -> bool:
    """A fork writes its own result, so a path could lead out of the repository, or turn a link into a definition."""
    if len(file) > _LONGEST_PATH or not file.isprintable() or "]:" in f"{file}:":
        return False
    return {"", ".", ".."}.isdisjoint(file.split("/"))


def _address(hunk: CoveredHunk) -> str:
    plain = "?plain=1" if hunk.file.lower().endswith(_RENDERED) else ""
    lines = f"L{hunk.start}" if hunk.start == hunk.end else f"L{hunk.start}-L{hunk.end}"
    return f"{quote(hunk.file)}{plain}#{lines}"


def _unknown(hunks: Iterable[CoveredHunk]) -> str:
    files = [name(hunk.file) for hunk in hunks if hunk.status == "unknown"]
    if not files:
        return ""
    where = joined(list(dict.fromkeys(files)), _NAMED)
    return f"evalbot could not tell whether a case reaches {counted(len(files), 'edit')} in {where}."
