"""The loop from a plan to a verdict. Every command that gates goes through `decide`."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from evalbot.calls import BASE, HEAD, Call
from evalbot.errors import Unmeasured, gist
from evalbot.gate.comparison import Comparison
from evalbot.gate.repeats import comparison_of
from evalbot.gate.reruns import RerunLimits, Reruns, Round
from evalbot.gate.rules import Allowance, Gate, Rule
from evalbot.gate.verdict import Judgement, Remark
from evalbot.pipeline.base_yardstick import differences_of, is_needed
from evalbot.pipeline.conclusion import conclude, not_measured
from evalbot.pipeline.evidence import evidence_of, remarks_on
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planned_run import PlannedRun, scored
from evalbot.records import Row, SuiteResult
from evalbot.running.answers import Answers
from evalbot.running.progress import Silent, task
from evalbot.running.sides import MOST_RERUNS, Side
from evalbot.running.yardstick import Yardstick

_OTHER_CASES = 100
Explain = Callable[[Plan, Judgement], Awaitable[Judgement]]
"""Adds the causes to a judgement's findings, once the sides have stopped."""


async def decide(plan: Plan, answers: Answers, explain: Explain | None = None) -> SuiteResult:
    """Judge the change by the head's yardstick and then, if that could hide something, by the base's."""
    judgements: dict[str, Judgement] = {}
    yardstick, differences, advice, moved = plan.yardstick, plan.differences, list[Remark](), None
    if plan.skipped:
        return conclude(plan, {HEAD: Judgement()}, differences)
    try:
        async with answers:
            plan = await ready(plan, answers)
            for yardstick in plan.yardsticks:
                judged = (plan.with_base_copies if yardstick.name == BASE else None) or (plan, answers)
                judgements[yardstick.name] = await _judgement(yardstick, *judged)
                differences = differences_of(plan, answers)
                if judgements[HEAD].hopeless or not is_needed(plan, differences):
                    break
            if all(each.verdict != "error" for each in judgements.values()):
                advice = await _advice_on_fixtures(plan)
                moved = await _moved(plan, answers, judgements[HEAD]) if plan.blessing else None
    except Unmeasured as error:
        judgements[yardstick.name] = not_measured(plan, yardstick, error)
    if explain:
        judgements[HEAD] = await explain(plan, judgements[HEAD])
    return conclude(plan, judgements, differences, advice, moved)


async def ready(plan: Plan, answers: Answers) -> Plan:
    """Check the keys before anything runs. Then get the answers that must be had at the start."""
    if app := plan.head.app:
        app.check_keys()
    plan.yardstick.check()
    if app and plan.suite.tool:  # only a run of it tells its cases
        from evalbot.pipeline.tools import with_first_runs

        return await with_first_runs(plan, answers)
    if is_needed(plan, plan.differences) and not plan.yardsticks[-1].failure:
        # One start of each app answers the cases of both yardsticks, since one case may affect another.
        await answers.get(plan.calls(*plan.yardsticks))
    return plan


async def _judgement(yardstick: Yardstick, plan: Plan, answers: Answers) -> Judgement:
    """Nothing fails on the word of an earlier run, so a verdict that may rest on replays is reached once more."""
    yardstick.check()
    run = PlannedRun(plan, yardstick, answers)
    await run.measure()
    judgement = await _gated(run.rows, plan, yardstick, answers)
    if await run.renew_for(judgement):
        judgement = await _gated(run.rows, plan, yardstick, answers)
    return judgement


async def _gated(rows: Mapping[str, list[Row]], plan: Plan, yardstick: Yardstick, answers: Answers) -> Judgement:
    evidence = evidence_of(plan, yardstick, rows)
    comparison = comparison_of(evidence, yardstick.suite.gate, yardstick.keys, _drawing(plan))
    await _rerun(comparison.reruns, plan, yardstick, answers)
    return comparison.judgement(remarks_on(plan, yardstick, answers, rows, comparison))


async def _rerun(reruns: Reruns, plan: Plan, yardstick: Yardstick, answers: Answers) -> None:
    """Answer each round that the gate asks for, until there is no more or it cannot be done."""
    if not reruns.round:
        return
    drawn, most = Counter[object](), plan.max_reruns * sum(map(len, plan.calls(yardstick).values()))
    try:
        with task(plan.head.app.progress if plan.head.app else Silent(), f"{plan.suite.name}: re-runs"):
            while wanted := reruns.round:
                calls = _calls_of(wanted, plan, yardstick, drawn)
                if (more := answers.lacking(calls)) and answers.reruns + more > most:
                    raise Unmeasured(f"More re-runs would pass `max_reruns`, which is {plan.max_reruns:g}.")
                rows = await scored(yardstick, answers, calls)
                if wanted.base and BASE not in rows:
                    raise Unmeasured(f"The base could not be run again: {answers.failures[BASE].message}")
                reruns.add(rows[HEAD], rows.get(BASE, []))
    except Unmeasured as error:
        reruns.stop(gist(error))


def _calls_of(wanted: Round, plan: Plan, yardstick: Yardstick, drawn: Counter[object]) -> dict[Side, list[Call]]:
    """Numbered on from those `drawn` before. The second yardstick so meets the first one's re-runs in the store."""
    cases, series = {case.id: case for case in yardstick.cases}, wanted.series
    if wanted.whole and cases.keys() != {case.id for case in plan.yardstick.cases}:
        series += _OTHER_CASES  # a whole run cannot be pieced together from two
    calls: dict[Side, list[Call]] = {}
    for side, counts in zip(plan.sides, (wanted.head, wanted.base) if wanted.base else [wanted.head], strict=False):
        variants, calls[side] = {variant.label: variant for variant in side.variants}, []
        for (case, label), count in counts.items():
            numbers = range(drawn[key := (side.name, case, label, series)], drawn[key] + count)
            drawn[key] += count
            fresh = (case, label) not in wanted.replayed
            reruns = (Call.rerun(cases[case], variants[label], series, number, fresh) for number in numbers)
            calls[side] += (call._replace(yardstick=yardstick.name) for call in reruns)
    return calls


def _drawing(plan: Plan) -> RerunLimits | None:
    """None where the sides cannot answer again."""
    suites = [side.app.suite for side in plan.sides if side.app]
    services = any(suite.spec.start for suite in suites)
    stateful = services or any(suite.target.runs_code for suite in suites)
    most = MOST_RERUNS - 2 if plan.suite.tool else None  # with room for a whole run
    return RerunLimits(stateful, services and not most, most, bool(plan.suite.tool)) if suites else None


async def _advice_on_fixtures(plan: Plan) -> list[Remark]:
    if not (plan.edited and plan.yardstick.grader):
        return []
    from evalbot.pipeline.weakening import review_fixtures

    return await review_fixtures(plan)


async def _moved(plan: Plan, answers: Answers, judgement: Judgement) -> bool | None:
    """Whether any change at all from the baseline holds up, for the worse or the better. None if it is not asked."""
    evidence = judgement.evidence
    if not (evidence and evidence.base and plan.suite.spec.confirm):
        return None
    if any(cell.status == "regressed" for cell in judgement.cells):
        return True
    scored = [metric for metric in evidence.metrics if metric.fingerprint]
    mirrored = [replace(metric, direction="lower" if metric.sign > 0 else "higher") for metric in scored]
    strict = Gate([Rule(metric=[metric.name for metric in scored], per=["overall", "case"], tolerance=0)], Allowance())
    answered = replace(evidence.head, rows=[row for row in evidence.head.rows if row.error is None])
    for metrics in (scored, mirrored):
        reruns = Comparison(replace(evidence, metrics=metrics, head=answered), strict, limits=_drawing(plan)).reruns
        await _rerun(reruns, plan, plan.yardstick, answers)
        if reruns.stopped or reruns.confirmation.regressed():
            return True
    return False
