"""Runs the working tree against itself."""

from dataclasses import replace

from evalbot.audit.noise import Noise, assess
from evalbot.errors import EvalbotError, Unmeasured, counted
from evalbot.files.values import canonical
from evalbot.gate import rows
from evalbot.gate.verdict import Evidence
from evalbot.llm.base import OverBudget
from evalbot.pipeline.measure import no_cases, unmeasured
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, planned, sides_of, working_tree
from evalbot.process.tasks import wait_for
from evalbot.records import Run
from evalbot.redaction import redacted
from evalbot.running.scoring import Scoring
from evalbot.running.sides import Sides
from evalbot.suite.model import Suite

RUNS, RUNS_IF_EXACT = 5, 3


def noise_of(request: Request, suite: Suite, runs: int | None = None) -> Noise:
    """Without a number of `runs`, a system that repeats itself exactly gets fewer."""
    request = replace(request, fresh=True)  # a replayed answer is no evidence
    gateway = gateway_for(request, suite)
    warnings: list[str] = []

    async def work() -> tuple[Evidence, list[Run]]:
        async with sides_of(request, suite, head, Against(), gateway) as sides:
            scoring = Scoring(sides.head)
            done = await _repeat(sides, scoring, runs, warnings)
        warnings.extend(sides.warnings)
        return Evidence(suite.cases, scoring.metrics, suite.variants, done[0]), done

    try:
        if not suite.cases:
            raise Unmeasured(no_cases(suite))
        with working_tree(request) as head:
            evidence, done = wait_for(work())
        noise = assess(suite.name, evidence, done, suite.gate, suite.spec.repeats)
    except Unmeasured as error:
        noise = not_measured(suite.name, error)
    noise = replace(noise, notes=[*noise.notes, *warnings, *gateway.warnings], spent=gateway.spent)
    return redacted(noise)


def not_measured(name: str, error: EvalbotError) -> Noise:
    return redacted(Noise(name=name, verdict="error", findings=unmeasured(name, error).findings))


async def _repeat(sides: Sides, scoring: Scoring, wanted: int | None, notes: list[str]) -> list[Run]:
    suite, runs = sides.head.suite, list[Run]()
    calls = planned(suite, sides.head)
    for number in range(wanted or RUNS):
        first = number * suite.spec.repeats  # each run is a draw of its own to the models
        try:
            sides.renew()
            answers, _ = await sides.ask([call._replace(repeat=first + call.repeat) for call in calls], [])
            run = Run(rows=answers)
            await scoring.score(run.rows)
        except OverBudget as error:
            if len(runs) < 2:
                raise Unmeasured(f"Noise takes at least 2 whole runs. {error.message}") from None
            notes.append(f"It stopped after {counted(len(runs), 'run')}. {error.message}")
            break
        if errors := rows.too_many_errors(rows.errors(run, None), run, None, suite.gate.max_errors):
            raise Unmeasured(f"Run {number + 1}: {errors.message}", errors.detail)
        runs.append(run)
        if wanted is None and len(runs) == RUNS_IF_EXACT and len(set(map(_content, runs))) == 1:
            break
    return runs


def _content(run: Run) -> object:
    return canonical([[row.output, row.scores] for row in run.rows])
