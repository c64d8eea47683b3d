"""Gives each regression of a result its causes. No finding is added or removed, so the verdict stays as it is."""

import time
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalbot.change.hunks import Hunk, in_commit, joined
from evalbot.errors import EvalbotError, gist
from evalbot.pipeline.blame.overlaps import without_overlaps
from evalbot.pipeline.blame.partial_change import PartialChanges
from evalbot.pipeline.blame.probes import Probe, WorseCase, probes_of
from evalbot.pipeline.blame.search import search
from evalbot.pipeline.blame.trials import Hunks, Trials
from evalbot.pipeline.conclusion import Judgements
from evalbot.records import Blame, Culprit, Finding, Row, SuiteResult
from evalbot.redaction import redacted
from evalbot.running.progress import task

FEWEST_CALLS = 300
"""The search asks for fewer answers than the planned run did, but may ask for this number in a small suite."""
MOST_MINUTES = 15
"""The time for the searches of all suites. The job, and so a required check, ends only after them."""


@dataclass(frozen=True)
class Search:
    """The search for the causes of one suite's regressions."""

    judged: Judgements
    experiment: AsyncExitStack
    """It holds the suite's experiment open, until the search ends it."""

    def announced(self, result: SuiteResult) -> SuiteResult:
        """The result, saying that the causes are being looked for."""
        waiting = Blame([], 0, searching=True)
        findings = [replace(each, blame=waiting) if each.is_regression else each for each in result.findings]
        return replace(result, findings=findings)

    async def explained(self, result: SuiteResult, deadline: float) -> SuiteResult:
        """The result with its causes, or with why there are none. No failure of the search costs the verdict."""
        judged, plan = self.judged, self.judged.plan
        cases = {case for finding in result.findings if finding.is_regression for case in finding.cases}
        probes: Sequence[Probe] = []
        culprits: list[Culprit] = []
        try:
            async with self.experiment:
                probes = probes_of(judged.own, cases)
                culprits, why_not_all = await _culprits(judged, probes, deadline)
        except (EvalbotError, OSError) as error:
            why_not_all = gist(error)
        except Exception as error:
            # The log hides secrets and a comment does not, so only the log gets the exception's text.
            plan.experiment.progress.say(redacted(traceback.format_exc()))
            why_not_all = f"evalbot itself failed with `{type(error).__name__}`. The log has the traceback."
        tried = [worse.case for probe in probes for worse in probe]
        findings = [
            _with_blame(finding, culprits, tried, why_not_all) if finding.is_regression else finding
            for finding in result.findings
        ]
        return replace(result, findings=findings, spent=plan.experiment.gateway.spent)


def deadlines(searches: int) -> Iterator[float]:
    """By `time.monotonic`. As each search begins, it gets an equal share of the time that is left."""
    end = time.monotonic() + MOST_MINUTES * 60
    for left in range(searches, 0, -1):
        now = time.monotonic()
        yield now + (end - now) / left


def _reached(judged: Judgements) -> set[Hunk]:
    """The hunks that the cases reach, with those in the same files that do not count, such as their imports."""
    if not (judged.coverage and judged.plan.change):
        return set()
    statuses = {each.hunk: each.status for each in judged.coverage.hunks}
    reached = set()
    for file in judged.plan.change.files:
        if any(statuses.get(hunk) in ("reached", "partly") for hunk in file.hunks):
            reached |= {hunk for hunk in file.hunks if statuses.get(hunk) not in ("unreached", "unknown")}
    return reached


async def _culprits(judged: Judgements, probes: Sequence[Probe], deadline: float) -> tuple[list[Culprit], str | None]:
    """The culprits that the search finds, and the reason if some cases are left unexplained."""
    if not probes:
        return [], "No case fell far enough to test parts of the change by."
    plan, evidence = judged.plan, judged.own.evidence
    assert evidence and evidence.base
    most_calls = max(len(evidence.head.rows) + len(evidence.base.rows) - 1, FEWEST_CALLS)
    with task(plan.experiment.progress, f"{plan.suite.name}: blame"):
        change = PartialChanges(plan, evidence, deadline)
        blaming = _Blaming(change, most_calls, plan.experiment.workspace.head_commit, plan.suite.spec.confirm)
        return await blaming.culprits(probes, _reached(judged))


class _Suspect(NamedTuple):
    hunks: list[Hunk]
    restores: list[WorseCase]
    """The cases that are fine again once `hunks` are reverted from the head."""


class _Blaming:
    """Searches among the hunks, and then among the lines of each hunk that it found."""

    def __init__(self, change: PartialChanges, most_calls: int, head_commit: str | None, confirmed: bool) -> None:
        self._confirmed = confirmed
        self._change = change
        self._most_calls = most_calls
        self._head_commit = head_commit
        self._calls = 0

    async def culprits(self, probes: Sequence[Probe], reached: Collection[Hunk]) -> tuple[list[Culprit], str | None]:
        suspects, why_not_all = await self._search(self._change.hunks, [], probes, reached)
        culprits = []
        for suspect in suspects:
            culprits += [self._culprit(part, probes) for part in await self._narrowed(suspect, probes)]
        return without_overlaps(culprits), why_not_all

    async def _search(
        self, hunks: Sequence[Hunk], always: Sequence[Hunk], probes: Sequence[Probe], first: Collection[Hunk] = ()
    ) -> tuple[list[_Suspect], str | None]:
        """The suspects among `hunks`, and why any case is left unexplained.

        The hunks in `always` are applied in every run. Those in `first` are tried before the others.
        """

        async def run(chosen: Hunks, wanted: Mapping[WorseCase, int]) -> Sequence[Row] | None:
            return await self._change.run([*always, *(hunks[index] for index in chosen)], wanted)

        likely = frozenset(index for index, hunk in enumerate(hunks) if hunk in first)
        trials = Trials(run, self._most_calls, self._calls, self._confirmed)
        suspects, why_not_all = [], None
        try:
            async for found in search(trials, len(hunks), probes, likely):
                suspects.append(_Suspect(joined(hunks[index] for index in sorted(found.hunks)), found.restores))
        except (EvalbotError, OSError) as error:
            why_not_all = gist(error)
        self._calls = trials.calls
        return suspects, why_not_all

    async def _narrowed(self, suspect: _Suspect, probes: Sequence[Probe]) -> list[_Suspect]:
        """Narrow a suspect to single lines, if those explain all its cases and are in no more places than its hunks."""
        lines = [line for hunk in suspect.hunks for line in hunk.split(self._change.base.top)]
        own = [probe for probe in probes if any(worse in suspect.restores for worse in probe)]
        # Half a statement crashes too, and could not be told from a cause that crashes.
        if len(lines) == len(suspect.hunks) or any(worse.crashes for probe in own for worse in probe):
            return [suspect]
        others = [hunk for hunk in self._change.hunks if hunk not in suspect.hunks]
        parts, _ = await self._search(lines, others, own)
        explains_all = {worse for part in parts for worse in part.restores} >= set(suspect.restores)
        no_wider = all(len(part.hunks) <= len(suspect.hunks) for part in parts)
        return parts if parts and explains_all and no_wider else [suspect]

    def _culprit(self, suspect: _Suspect, probes: Sequence[Probe]) -> Culprit:
        base = self._change.base
        top = base.head.top
        cases = list(dict.fromkeys(worse.case for worse in suspect.restores))
        still_worse = {worse.case for probe in probes for worse in probe if worse not in suspect.restores}
        variants = set()
        if still_worse.intersection(cases):  # so it explains those cases only in some variants
            variants = {worse.variant for worse in suspect.restores if worse.variant}
        return Culprit(
            [in_commit(hunk.place(top), top, self._head_commit) for hunk in suspect.hunks],
            [hunk.diff(base.top) for hunk in suspect.hunks],
            cases,
            sorted(variants),
        )


def _with_blame(finding: Finding, culprits: Sequence[Culprit], tried: Sequence[str], why: str | None) -> Finding:
    """The finding, with the part of the search's outcome that concerns its cases."""
    cases = set(finding.cases).intersection(tried)
    own = []
    for culprit in culprits:
        if restores := [case for case in culprit.restores if case in cases]:
            own.append(replace(culprit, restores=restores))
    if not own:
        why = why or "Its cases were not among those that were tried."
    elif cases <= {case for culprit in own if not culprit.variants for case in culprit.restores}:
        why = None
    causes = list(dict.fromkeys(cause for culprit in own for cause in culprit.causes))
    return replace(finding, causes=causes, blame=Blame(own, len(cases), why))
