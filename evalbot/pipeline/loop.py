"""The loop from a plan to a verdict. Every command that gates goes through `judge`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from evalbot.calls import BASE, HEAD
from evalbot.errors import Unmeasured
from evalbot.gate.comparison import Comparison
from evalbot.gate.flakes import risen_by_chance
from evalbot.gate.gains import Gains
from evalbot.gate.repeats import comparison_of
from evalbot.gate.reruns import Reruns
from evalbot.gate.rules import Allowance, Gate, Rule
from evalbot.gate.verdict import Judgement, Remark, verdict_of
from evalbot.pipeline.base_yardstick import differences_of, grade_by_base
from evalbot.pipeline.conclusion import Judgements, conclude, not_measured
from evalbot.pipeline.evidence import evidence_of, remarks_on
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.planned_run import PlannedRun
from evalbot.pipeline.reruns import answer_rounds
from evalbot.pipeline.unchanged import Unchanged, stop_if_unchanged
from evalbot.records import SuiteResult

if TYPE_CHECKING:
    from evalbot.pipeline.coverage import Coverage


async def decide(plan: Plan) -> tuple[Judgements, SuiteResult]:
    """Take a plan, whose experiment has been entered, to its result. Nothing of the user's is left running."""
    judged = await judge(plan)
    await plan.experiment.stop()  # before the conclusion, which tells of a `stop` that fails
    return judged, conclude(judged)


async def judge(plan: Plan) -> Judgements:
    """Judge the change by the head's yardstick and then, if that could hide something, by the base's."""
    judged = Judgements(plan, plan.differences)
    if plan.skipped:
        judged.by_yardstick[HEAD] = Judgement()
        return judged
    matchup = plan.own
    reruns: dict[str, Reruns] = {}
    try:
        plan = judged.plan = await plan.ready()
        for matchup in plan.matchups:
            name = matchup.yardstick.name
            judged.by_yardstick[name], reruns[name] = await _judgement(plan, matchup)
            judged.differences = differences_of(plan)
            if judged.own.is_final_error or not plan.needs_base_yardstick(judged.differences):
                break
        if all(judgement.verdict != "error" for judgement in judged.by_yardstick.values()):
            judged.coverage = _coverage(plan, judged.own)
            judged.advice = await _advice_on_fixtures(plan)
            if plan.blessing:
                judged.moved = await _moved_from_baseline(plan, judged.own)
            judged.by_yardstick[HEAD] = await _with_gains(judged, reruns[HEAD])
    except Unchanged as reason:
        judged.plan = replace(plan, skipped=str(reason))
        judged.by_yardstick[HEAD] = Judgement()
    except Unmeasured as error:
        judged.by_yardstick[matchup.yardstick.name] = not_measured(plan, matchup.yardstick, error)
    return judged


async def _judgement(plan: Plan, matchup: Matchup) -> tuple[Judgement, Reruns]:
    """Judge one matchup. If it may fail by a model's cached replies, get new ones and judge it once more."""
    matchup.yardstick.check()
    run = PlannedRun(plan, matchup)
    await run.score()
    if matchup is plan.own:
        await grade_by_base(plan)
    await run.settle()
    stop_if_unchanged(plan, run.rows.candidate)
    judgement, reruns = await _gate(plan, matchup, run)
    if await run.renew_for(judgement):
        return await _gate(plan, matchup, run)
    return judgement, reruns


async def _gate(plan: Plan, matchup: Matchup, run: PlannedRun) -> tuple[Judgement, Reruns]:
    yardstick = matchup.yardstick
    evidence = evidence_of(plan, matchup, run)
    comparison = comparison_of(evidence, yardstick.suite.gate, yardstick.keys, matchup.rerun_limits)
    await answer_rounds(comparison.reruns, plan, matchup)
    return comparison.judgement(remarks_on(plan, matchup, run.rows, comparison)), comparison.reruns


async def _with_gains(judged: Judgements, reruns: Reruns) -> Judgement:
    """Try to prove the head's gains. This comes last, so that it spends nothing that the verdict needs.

    A rise by the head's yardstick is no gain if the base's finds a drop, even one that is accepted.
    """
    plan, by_base = judged.plan, judged.by_yardstick.get(BASE, Judgement())
    if verdict_of(plan.findings) != "pass" or any(finding.blocking for finding in by_base.findings):
        return judged.own
    gains = Gains(reruns, judged.own)
    await answer_rounds(gains, plan, plan.own)
    return gains.judgement()


def _coverage(plan: Plan, judgement: Judgement) -> "Coverage | None":
    if not (plan.change and judgement.evidence and judgement.evidence.live_base):
        return None
    from evalbot.pipeline.coverage import coverage_of

    return coverage_of(plan, plan.change, judgement.evidence)


async def _advice_on_fixtures(plan: Plan) -> list[Remark]:
    if not (plan.edited and plan.own.yardstick.grader):
        return []
    from evalbot.pipeline.weakening import review_fixtures

    return await review_fixtures(plan)


async def _moved_from_baseline(plan: Plan, judgement: Judgement) -> bool | None:
    """Whether any change at all from the baseline holds up, for the worse or the better. None if that is not tested."""
    evidence = judgement.evidence
    if not (evidence and evidence.base and plan.suite.spec.confirm):
        return None
    if any(cell.status == "regressed" for cell in judgement.cells):
        return True
    scored = [metric for metric in evidence.metrics if metric.fingerprint]
    mirrored = [replace(metric, direction="lower" if metric.sign > 0 else "higher") for metric in scored]
    strict = Gate([Rule(metric=[metric.name for metric in scored], per=["overall", "case"], tolerance=0)], Allowance())
    lucky = risen_by_chance(evidence)
    rows = [row for row in evidence.head.rows if row.error is None and (row.case, row.variant) not in lucky]
    answered = replace(evidence.head, rows=rows)
    for metrics in (scored, mirrored):
        comparison = Comparison(replace(evidence, metrics=metrics, head=answered), strict, limits=plan.own.rerun_limits)
        await answer_rounds(comparison.reruns, plan, plan.own)
        if comparison.reruns.stopped or comparison.reruns.confirmation.regressed():
            return True
    return False
