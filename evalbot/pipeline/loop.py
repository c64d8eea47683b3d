"""The loop from a plan to a verdict. Every command that gates goes through `judge`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalbot.calls import BASE, HEAD, Call
from evalbot.errors import Unmeasured, gist
from evalbot.gate.repeats import comparison_of
from evalbot.gate.reruns import Drawing, Reruns
from evalbot.gate.rules import Allowance, Rule
from evalbot.gate.verdict import Comparison, Gate, Judgement
from evalbot.pipeline.base_yardstick import differences_of, is_needed
from evalbot.pipeline.conclusion import conclude
from evalbot.pipeline.evidence import evidence_of, remarks_on
from evalbot.pipeline.plan import Plan
from evalbot.records import Row, SuiteResult
from evalbot.running.answers import Answers
from evalbot.running.progress import Silent, task
from evalbot.running.sides import Side
from evalbot.running.yardstick import Yardstick


async def judge(plan: Plan, answers: Answers) -> SuiteResult:
    """Judge the change by the head's yardstick and then, if that could hide something, by the base's."""
    judgements: list[Judgement] = []
    differences, advice, moved = plan.differences, Judgement(), None
    try:
        async with answers:
            plan = plan if plan.skipped else await ready(plan, answers)
            while yardstick := _next_yardstick(plan, answers, judgements):
                rows = await _scored(yardstick, answers, plan.calls(yardstick))
                evidence = evidence_of(plan, yardstick, rows)
                comparison = comparison_of(evidence, yardstick.suite.gate, yardstick.keys, _drawing(plan))
                await _rerun(comparison.reruns, plan, yardstick, answers)
                judgements.append(comparison.judgement(remarks_on(plan, yardstick, answers, rows, comparison)))
            if judgements:
                differences = differences_of(plan, answers)
            if judgements and all(each.verdict != "error" for each in judgements):
                advice = await _fixtures_advice(plan)
                moved = await _moved(plan, answers, judgements[0]) if plan.blessing else None
    except Unmeasured as error:
        return conclude(plan, judgements, differences, failure=error)
    return conclude(plan, judgements, differences, advice, moved)


async def ready(plan: Plan, answers: Answers) -> Plan:
    """A missing key is found here, before anything runs. Another tool runs here, since only that tells its cases."""
    if app := plan.head.app:
        app.check_keys()
    plan.yardstick.check_keys()
    if plan.failure:
        raise plan.failure
    if app and plan.suite.tool:
        from evalbot.pipeline.tools import with_first_runs

        return await with_first_runs(plan, answers)
    if answers.turns and answers.turns.serial and is_needed(plan, answers):
        await answers.get(plan.calls(*plan.yardsticks))  # so that the services start once for both
    return plan


def _next_yardstick(plan: Plan, answers: Answers, judgements: Sequence[Judgement]) -> Yardstick | None:
    if not judgements:
        return None if plan.skipped else plan.yardstick
    hopeless = any(finding.kind == "unmeasured" and not finding.breaches for finding in judgements[0].findings)
    if judgements[1:] or hopeless or not plan.base_yardstick or not is_needed(plan, answers):
        return None
    plan.base_yardstick.check_keys()
    return plan.base_yardstick


async def _scored(yardstick: Yardstick, answers: Answers, calls: Mapping[Side, Sequence[Call]]) -> dict[str, list[Row]]:
    rows = await yardstick.score(await answers.get(calls))
    answers.check_scorers(yardstick.name)
    return rows


async def _rerun(reruns: Reruns, plan: Plan, yardstick: Yardstick, answers: Answers) -> None:
    """Answer each round that the gate asks for, until there is no more or it cannot be done."""
    if not reruns.round:
        return
    cases, drawn = {case.id: case for case in yardstick.cases}, Counter[object]()
    try:
        with task(plan.head.app.progress if plan.head.app else Silent(), f"{plan.suite.name}: re-runs"):
            while wanted := reruns.round:
                calls: dict[Side, list[Call]] = {side: [] for side in (plan.sides if wanted.on_base else [plan.head])}
                for (case, label), count in wanted.answers.items():
                    drawn[key := (case, label, wanted.series)] += count
                    for side, own in calls.items():
                        variant = next(variant for variant in side.variants if variant.label == label)
                        own += (
                            Call.rerun(cases[case], variant, wanted.series, n)
                            for n in range(drawn[key] - count, drawn[key])
                        )
                rows = await _scored(yardstick, answers, calls)
                if wanted.on_base and BASE not in rows:
                    raise Unmeasured(f"The base could not be run again: {answers.failures[BASE].message}")
                reruns.add(rows[HEAD], rows.get(BASE, []))
    except Unmeasured as error:
        reruns.stop(gist(error))


def _drawing(plan: Plan) -> Drawing | None:
    """None where the sides cannot answer again."""
    suites = [side.app.suite for side in plan.sides if side.app]
    services = any(suite.spec.start for suite in suites)
    stateful = services or any(suite.target.runs_code for suite in suites)
    return Drawing(stateful, slow_start=services) if suites else None


async def _fixtures_advice(plan: Plan) -> Judgement:
    if not (plan.edited and plan.yardstick.grader):
        return Judgement()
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
        reruns = Comparison(replace(evidence, metrics=metrics, head=answered), strict, drawing=_drawing(plan)).reruns
        await _rerun(reruns, plan, plan.yardstick, answers)
        if reruns.stopped or reruns.confirmation.regressed():
            return True
    return False
