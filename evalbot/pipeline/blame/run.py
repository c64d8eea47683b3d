"""Gives each regression of a judgement its causes. It adds no finding and removes none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalbot.errors import EvalbotError, gist
from evalbot.gate.verdict import Judgement
from evalbot.pipeline.blame.hunks import Hunk, in_commit, joined
from evalbot.pipeline.blame.scratch import Scratch
from evalbot.pipeline.blame.search import search
from evalbot.pipeline.blame.trials import Trials
from evalbot.pipeline.blame.witnesses import Probe, Witness, probes_of
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.request import Request
from evalbot.records import Blame, Culprit, Finding
from evalbot.running.progress import task

FEWEST_CALLS = 300
"""The search asks for fewer answers than the planned run did. In a small suite it may ask for so many."""


async def blamed(request: Request, plan: Plan, judgement: Judgement) -> Judgement:
    evidence = judgement.evidence
    regressions = [each for each in judgement.findings if each.kind == "regression" and each.counts]
    if not (regressions and evidence and evidence.base and not evidence.base.blessed):
        return judgement
    probes = probes_of(judgement, {case for each in regressions for case in each.cases})
    culprits, why = list[Culprit](), None if probes else "No case fell far enough to test parts of the change by."
    most = max(len(evidence.head.rows) + len(evidence.base.rows) - 1, FEWEST_CALLS)
    if probes:
        try:
            with task(request.progress, f"{plan.suite.name}: blame"):
                culprits, why = await _Inquiry(Scratch(request, plan, evidence), most).culprits(
                    probes, request.head_commit
                )
        except (EvalbotError, OSError) as error:
            why = gist(error)
    tried = [witness.case for probe in probes for witness in probe]
    return replace(
        judgement,
        findings=[_with(each, culprits, tried, why) if each in regressions else each for each in judgement.findings],
    )


_Suspect = tuple[list[Hunk], list[Witness]]
"""Some hunks, and the cases that are fine again without them."""


@dataclass
class _Inquiry:
    """Searches among the hunks, and then among the lines of those that it found."""

    scratch: Scratch
    most_calls: int
    calls: int = 0

    async def culprits(self, probes: Sequence[Probe], head_commit: str | None) -> tuple[list[Culprit], str | None]:
        """With the reason, if some cases are left unexplained."""
        found, why = await self._among(self.scratch.hunks, [], probes)
        narrowed = [each for suspect in found for each in await self._narrowed(suspect, probes)]
        return [self._culprit(each, probes, head_commit) for each in narrowed], why

    def _culprit(self, suspect: _Suspect, probes: Sequence[Probe], head_commit: str | None) -> Culprit:
        (hunks, restored), top = suspect, self.scratch.head.top
        cases = list(dict.fromkeys(witness.case for witness in restored))
        partly = any(witness.case in cases and witness not in restored for probe in probes for witness in probe)
        return Culprit(
            [in_commit(hunk.place(top), top, head_commit) for hunk in hunks],
            [hunk.diff(self.scratch.base.layout.top) for hunk in hunks],
            cases,
            sorted({witness.variant for witness in restored if partly and witness.variant}),
        )

    async def _narrowed(self, suspect: _Suspect, probes: Sequence[Probe]) -> list[_Suspect]:
        """It stays whole unless single lines explain all its cases, and in no more places."""
        hunks, cases = suspect
        lines = [line for hunk in hunks for line in hunk.split(self.scratch.base.layout.top)]
        own = [probe for probe in probes if any(witness in cases for witness in probe)]
        # Half a statement crashes too, and could not be told from a cause that crashes.
        if len(lines) == len(hunks) or any(witness.crashes for probe in own for witness in probe):
            return [suspect]
        found, _ = await self._among(lines, [hunk for hunk in self.scratch.hunks if hunk not in hunks], own)
        explained = {case for _, some in found for case in some}
        return found if found and explained >= set(cases) and all(len(h) <= len(hunks) for h, _ in found) else [suspect]

    async def _among(
        self, hunks: Sequence[Hunk], given: Sequence[Hunk], probes: Sequence[Probe]
    ) -> tuple[list[_Suspect], str | None]:
        """The `given` hunks are applied in every run."""
        trials = Trials(
            lambda some, wanted: self.scratch.ask([*given, *(hunks[at] for at in some)], wanted),
            self.most_calls,
            self.calls,
        )
        found, why = list[_Suspect](), None
        try:
            async for each in search(trials, len(hunks), probes):
                found.append((joined(hunks[at] for at in sorted(each.hunks)), each.restores))
        except (EvalbotError, OSError) as error:
            why = gist(error)
        self.calls = trials.calls
        return found, why


def _with(finding: Finding, culprits: Sequence[Culprit], tried: Sequence[str], why: str | None) -> Finding:
    """With the part of the search's outcome that concerns its cases."""
    cases = set(finding.cases).intersection(tried)
    own = [replace(each, restores=some) for each in culprits if (some := [c for c in each.restores if c in cases])]
    explained = cases <= {case for each in own if not each.variants for case in each.restores}
    why = why or (None if own else "Its cases were not among those that were tried.")
    return replace(
        finding,
        causes=list(dict.fromkeys(cause for each in own for cause in each.causes)),
        blame=Blame(own, len(cases), None if own and explained else why),
    )
