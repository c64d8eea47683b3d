"""Runs the working tree against itself."""

from dataclasses import replace

from evalbot.errors import Unmeasured, counted
from evalbot.files.values import canonical
from evalbot.gate import rows
from evalbot.gate.evidence import Evidence
from evalbot.llm.base import OverBudget
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import plan_of
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Finding, Run
from evalbot.redaction import redacted
from evalbot.suite.model import Suite
from evalbot.tasks.audit.noise.assessment import Noise, assess

RUNS, RUNS_IF_EXACT = 5, 3


def noise_of(request: Request, suite: Suite, runs: int | None) -> Noise:
    """Without a number of `runs`, a system that repeats itself exactly gets fewer."""
    notes: list[str] = []
    with request.workspace() as workspace:
        plan = plan_of(request, workspace, suite)
        try:
            done = wait_for(_repeat(plan, runs, notes))
            metrics = [metric for metric in plan.own.yardstick.metrics if not metric.relative]
            evidence = Evidence(suite.cases, metrics, suite.variants, done[0])
            noise = assess(suite.name, evidence, done, suite.gate, suite.spec.repeats)
        except Unmeasured as error:
            noise = Noise(name=suite.name, verdict="error", findings=[Finding.unmeasured(error)])
    return redacted(replace(noise, notes=[*noise.notes, *notes, *plan.warnings], spent=plan.experiment.gateway.spent))


async def _repeat(plan: Plan, wanted: int | None, notes: list[str]) -> list[Run]:
    suite = plan.suite
    head = plan.own.candidate
    calls = plan.own.calls()[head]
    runs: list[Run] = []
    async with plan.experiment:
        await plan.ready()
        for number in range(wanted or RUNS):
            first = number * suite.spec.repeats  # each run is a draw of its own to the models
            fresh = [call._replace(repeat=first + call.repeat, fresh=True) for call in calls]
            try:
                run = Run(rows=(await plan.rows(plan.own, {head: fresh})).candidate)
            except OverBudget as error:
                if len(runs) < 2:
                    raise Unmeasured(f"Noise takes at least 2 whole runs. {error.message}") from None
                notes.append(f"It stopped after {counted(len(runs), 'run')}. {error.message}")
                break
            if errors := rows.too_many_errors(rows.errors(run, None), run, None, suite.gate.max_errors):
                raise Unmeasured(f"Run {number + 1}: {errors.message}", errors.detail)
            runs.append(run)
            if wanted is None and len(runs) == RUNS_IF_EXACT and _all_alike(runs):
                break
    return runs


def _all_alike(runs: list[Run]) -> bool:
    return len({canonical([[row.output, row.scores] for row in run.rows]) for run in runs}) == 1
