"""Gives each regression of a judgement its causes. It adds no finding and removes none."""

from collections.abc import Sequence
from dataclasses import replace

from evalbot.errors import EvalbotError, gist
from evalbot.gate.verdict import Judgement
from evalbot.pipeline.blame.hunks import in_commit
from evalbot.pipeline.blame.scratch import Scratch
from evalbot.pipeline.blame.search import search
from evalbot.pipeline.blame.trials import Trials
from evalbot.pipeline.blame.witnesses import probes_of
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
    try:
        with task(request.progress, f"{plan.suite.name}: blame"):
            scratch = Scratch(request, plan, evidence)
            trials = Trials(scratch.ask, max(len(evidence.head.rows) + len(evidence.base.rows) - 1, FEWEST_CALLS))
            async for found in search(trials, len(scratch.hunks), probes):
                hunks, top = [scratch.hunks[at] for at in sorted(found.hunks)], scratch.head.top
                places = [in_commit(hunk.place(top), top, request.head_commit) for hunk in hunks]
                culprits.append(Culprit(places, [hunk.diff(scratch.base.layout.top) for hunk in hunks], found.restores))
    except (EvalbotError, OSError) as error:
        why = gist(error)
    tried = [witness.case for probe in probes for witness in probe]
    return replace(
        judgement,
        findings=[_with(each, culprits, tried, why) if each in regressions else each for each in judgement.findings],
    )


def _with(finding: Finding, culprits: Sequence[Culprit], tried: Sequence[str], why: str | None) -> Finding:
    """With the part of the search's outcome that concerns its cases."""
    cases = set(finding.cases).intersection(tried)
    own = [replace(each, restores=some) for each in culprits if (some := [c for c in each.restores if c in cases])]
    explained = cases <= {case for each in own for case in each.restores}
    why = why or (None if own else "Its cases were not among those that were tried.")
    return replace(
        finding,
        causes=list(dict.fromkeys(cause for each in own for cause in each.causes)),
        blame=Blame(own, len(cases), None if own and explained else why),
    )
