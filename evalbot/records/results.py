"""A suite's result, and the parts that it is made of."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from evalbot.records.findings import Breach, Finding
from evalbot.records.runs import EPSILON, Case, Metric, Row, Run, Usage

Verdict = Literal["pass", "fail", "error"]
Status = Literal[
    "same", "improved", "regressed", "out_of_bounds", "tolerated", "noise", "inconclusive",
    "new", "removed", "skipped", "unmeasured",
]  # fmt: skip

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 3}
TYPICAL = 3
"""How many of the changed answers are picked as typical, and shown."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=EXIT_CODES.__getitem__, default="pass")


@dataclass(slots=True)
class Cell:
    """One metric, for one variant, overall or in one category, on both sides."""

    variant: str | None
    category: str | None
    metric: str
    n: int
    head: float | None
    base: float | None
    delta: float | None
    """Over the cases that both sides were scored on; `head` covers new cases too."""
    status: Status
    bound: tuple[Literal["min", "max"], float] | None = None
    """The bound that an `out_of_bounds` cell breaks."""
    interval: tuple[float, float] | None = None
    """For an overall cell: the 95% interval of `delta`, had the cases been others like them."""
    numerator: float | None = None
    denominator: float | None = None
    """For a rate: the counts behind `head`. With repeats, they are those of an average one."""
    upper: float | None = None
    """For a rate under a `max`: its one-sided 95% upper confidence bound."""
    detectable: float | None = None
    """For an overall cell under a tolerance: the least drop that this run would have caught four times in five.

    None where nothing shows how noisy the suite is.
    """


@dataclass(slots=True)
class Change:
    """A case whose scores differ between the sides, or that has an error or a finding against it."""

    case: str
    variant: str | None
    scores: dict[str, tuple[float | None, float | None]]
    """By metric: base, then head."""
    worse: bool
    request: str | None = None
    """The first model request in which the sides differ, as a short diff."""

    @property
    def moves(self) -> dict[str, tuple[float, float]]:
        """The `scores` that both sides have, and that differ."""
        return {
            metric: (base, head)
            for metric, (base, head) in self.scores.items()
            if base is not None and head is not None and abs(head - base) > EPSILON
        }


@dataclass(frozen=True, slots=True)
class Trade:
    """The cases that a change is proven to break, and those that it is proven to mend."""

    broke: list[str]
    mended: list[str]


@dataclass(frozen=True, slots=True)
class ChangedAnswers:
    """The answers that differ between the sides, by more than the base's own noise, though their scores do not."""

    answers: list[tuple[str, str | None]]
    """Each as its case and variant. The typical ones come first."""
    of: int
    """How many both sides gave."""


@dataclass(frozen=True, slots=True)
class Traffic:
    """What the proxy saw of a comparison."""

    touched: int | None
    """The cases whose model requests or outputs differ between the sides. None where that cannot be told."""
    requests: int = 0
    differing: int = 0
    first: str | None = None
    """Where calls cannot be tied to cases: the head's requests, those that the base did not send, and a diff."""


Reach = Literal["reached", "partly", "unreached", "unknown"]
UnseenPrompt = Literal["no call", "not watched"]


@dataclass(frozen=True, slots=True)
class CoveredHunk:
    """One hunk of a change, placed as a `Cause` is, and whether the cases reach it."""

    file: str
    start: int
    end: int
    status: Reach


@dataclass(frozen=True, slots=True)
class LabelResult:
    """How the answers to the cases that expect one label did, in one metric and variant."""

    variant: str | None
    metric: str
    label: str
    cases: list[str]
    answers: int
    head: int
    base: int | None
    """How many of those answers pass on each side. None where there is no base."""
    instead: list[tuple[str, int]]
    """The head's commonest wrong answers, each with its count."""


@dataclass(frozen=True, slots=True)
class Measurement:
    """What the base's yardstick saw of a change. Each field is like that of a `SuiteResult`."""

    cells: list[Cell]
    changes: list[Change]
    metrics: list[Metric]
    cases: list[Case]
    head: Run
    base: Run | None
    labels: list[LabelResult] = field(default_factory=list)


@dataclass
class SuiteResult:
    """All that one suite found. Reports keep what they derive from it, so to change it, `replace` it."""

    name: str
    verdict: Verdict
    title: str | None = None
    blocking: bool = True
    """False for a comment-only suite, whose verdict leaves the exit code alone."""
    skipped: str | None = None
    """Why the suite did not need to run. Its verdict is then `pass`."""
    cells: list[Cell] = field(default_factory=list)
    """In the suite's order of variants and metrics."""
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a reader should know about the comparison, though no rule is broken."""
    uncompared: int = 0
    """The cases that are left out of a delta, since only one side has a score for them."""
    changes: list[Change] = field(default_factory=list)
    """The worst first."""
    metrics: list[Metric] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    head: Run = field(default_factory=Run)
    base: Run | None = None
    """None when there was nothing to compare with."""
    spent: Usage = field(default_factory=Usage)
    """What this run paid for."""
    reused: int = 0
    """The models' replies that came from the cache."""
    judge: str | None = None
    """The judge's model and votes, in words, if a scorer asks it."""
    reruns: int = 0
    """The fresh answers that the head gave to confirm drops and gains. They are in no cell's value."""
    flaky: list[str] = field(default_factory=list)
    """The cases whose scores varied on one side, the most first."""
    yardstick: list[str] = field(default_factory=list)
    """What the pull request changes about the way that it is measured, in sentences."""
    unsettled: list[Breach] = field(default_factory=list)
    """The findings' drops in cells where they were not confirmed. Accepting the findings covers these too."""
    moved: bool | None = None
    """In a run that may become the baseline: whether re-runs bear out any difference from the old one."""
    self_accept: bool = True
    """Whether the pull request's author may accept the findings."""
    traffic: Traffic | None = None
    trade: Trade | None = None
    changed_answers: ChangedAnswers | None = None
    partial: bool = False
    """A tier or a filter left out some of its cases or scorers."""
    added_cases: list[str] = field(default_factory=list)
    """Those that the base's suite lacks, or has as waiting for their `expected`. The base's code answers them too."""
    removed_cases: list[str] = field(default_factory=list)
    coverage: list[CoveredHunk] | None = None
    """Each hunk that counts. Empty if the change has no part in the suite, and None if that was not looked at."""
    unseen_prompt: UnseenPrompt | None = None
    """The change edits a prompt, and no model call was seen: the head made none, or was not behind the proxy."""
    labels: list[LabelResult] = field(default_factory=list)
    """Empty unless the cases expect a few labels."""
    by_base: Measurement | None = None
    """Kept where a finding is `by_base`. The other fields are always by the pull request's own yardstick."""

    def under_base_yardstick(self) -> "SuiteResult":
        """The result with the cases, rows and cells that its `by_base` findings judged."""
        if not (seen := self.by_base):
            return self
        return replace(
            self,
            cells=seen.cells,
            changes=seen.changes,
            metrics=seen.metrics,
            cases=seen.cases,
            head=seen.head,
            base=seen.base,
            labels=seen.labels,
            added_cases=[],
            flaky=[],
            trade=None,
            changed_answers=None,
        )

    @cached_property
    def suspect_rows(self) -> list[Row]:
        """The head's rows that errored or miss a pass mark, and those of hard negatives, which have other marks."""
        rows = self.head.rows
        negatives = {case.id for case in self.cases if case.at_most}
        found = {at for at, row in enumerate(rows) if row.error or row.case in negatives}
        for metric in self.metrics:
            scores = [row.scores.get(metric.name) for row in rows]
            if failing := {score for score in set(scores) if score is not None and not metric.passes(score)}:
                found.update(at for at, score in enumerate(scores) if score in failing)
        return [rows[at] for at in sorted(found)]

    @property
    def live_base(self) -> Run | None:
        """The base if it was run for this comparison. None for a baseline, or where there is no base."""
        return None if self.against_baseline else self.base

    @property
    def against_baseline(self) -> bool:
        return self.base is not None and self.base.blessed


def joined_coverage(suites: Iterable[SuiteResult]) -> list[CoveredHunk]:
    """Each hunk once. It is reached if any suite reaches it, and unreached only if no suite may have."""
    order = ["reached", "unknown", "partly", "unreached"]
    best: dict[tuple[str, int, int], CoveredHunk] = {}
    for suite in suites:
        for hunk in suite.coverage or ():
            place = hunk.file, hunk.start, hunk.end
            best[place] = min(hunk, best.get(place, hunk), key=lambda each: order.index(each.status))
    return list(best.values())


@dataclass(kw_only=True)
class Result:
    """All that one command found. As JSON, it is `result.json`."""

    format: Literal[1] = 1
    verdict: Verdict
    command: str | None = None
    """The shell line that gives this result again."""
    suites: list[SuiteResult]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[worst(suite.verdict for suite in self.suites if suite.blocking)]

    @cached_property
    def dumped(self) -> bytes:
        """Its JSON, made once for the search for secrets and for each file. To change a result, `replace` it."""
        from pydantic_core import to_json

        return to_json(self, inf_nan_mode="null") + b"\n"
