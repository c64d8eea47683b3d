"""Answers and grades one machine's share of the planned run. It gives no verdict."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from pydantic_core import to_json

from evalbot.calls import EARLIER_RUN, Answered, Grade, Provenance, row_of
from evalbot.errors import MissingSecret, Unmeasured, counted
from evalbot.files.stored import write_bytes
from evalbot.pipeline.base_yardstick import differences_of
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.planning import planned
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards.file import Graded, Shard, ShardFile, ShardRun, StoredError, identity_of, is_divided
from evalbot.process.tasks import wait_for
from evalbot.records import Row
from evalbot.redaction import redacted


def run_shard(request: Request, base: str | None, shard: Shard, folder: Path) -> str:
    """One shard of `run`, or with a `base` of `compare`. Returns a sentence on what it wrote to `folder`.

    If a blocking suite fails, this raises, and the file tells the merge why.
    """
    path = shard.path_in(folder)
    path.unlink(missing_ok=True)  # an earlier file must not pass for this run's
    errors: list[Unmeasured] = []
    with planned(request, base) as plans:
        identity = identity_of(request, plans)

        async def in_turn() -> list[ShardRun]:
            return [await _part(_share(plan, shard), errors) if is_divided(plan) else ShardRun() for plan in plans.each]

        parts = redacted(wait_for(in_turn()))
    write_bytes(path, to_json(ShardFile(shard=shard, run=identity, parts=parts)) + b"\n")
    if errors:
        raise Unmeasured(redacted(f"Shard {shard} was not measured. {errors[0].message}"), redacted(errors[0].detail))
    cases = sum(len({row.case for row in part.own.head}) for part in parts)
    return f"Shard {shard} has {counted(cases, 'case')}, in `{path.name}`. The merge gives the verdict."


def _share(plan: Plan, shard: Shard) -> Plan:
    """The shard's cases, and as large a share of the budget. The merge gets what the shards leave."""
    share = plan.with_yardsticks(shard.share_of)
    plan.experiment.gateway.divide_budget(Fraction(_count_cases(share), _count_cases(plan)))
    return share


def _count_cases(plan: Plan) -> int:
    return len({case.id for matchup in plan.matchups for case in matchup.yardstick.cases})


async def _part(plan: Plan, errors: list[Unmeasured]) -> ShardRun:
    part = ShardRun()
    try:
        async with plan.experiment as experiment:
            await plan.ready()
            part.own = await _graded(plan, plan.own)
            if plan.by_base and plan.needs_base_yardstick(differences_of(plan)):
                part.by_base = await _graded_by_base(plan, plan.by_base)
            else:
                part.same_by_base = True
            part.observed = experiment.observed()
            part.sightings = experiment.sightings()
    except Unmeasured as error:
        part.own = Graded(failure=StoredError.of(error))
        if plan.blocking and not (isinstance(error, MissingSecret) and plan.secretless):
            errors.append(error)
    part.head_seconds = plan.own.candidate.as_run([]).seconds
    if base := plan.own.reference:
        part.base_seconds = base.as_run([]).seconds
        part.base_failure = StoredError.of(base.failure) if base.failure else None
    gateway = plan.experiment.gateway
    return replace(part, spent=gateway.spent, charged=gateway.charged, reused=gateway.reused, warnings=plan.warnings)


async def _graded_by_base(plan: Plan, matchup: Matchup) -> Graded:
    """That the base's yardstick cannot be applied is for the merge to weigh."""
    try:
        matchup.yardstick.check()
        return await _graded(plan, matchup)
    except Unmeasured as error:
        return Graded(failure=StoredError.of(error))


async def _graded(plan: Plan, matchup: Matchup) -> Graded:
    grader = matchup.yardstick.grader
    assert grader
    answers = await plan.answers(matchup, matchup.calls())
    grades = await matchup.yardstick.grade(*answers)
    plan.experiment.check_scorers(matchup.yardstick)
    failed: dict[str, list[int]] = {label: [] for label in grader.metrics}
    for place, grade in enumerate([*grades.candidate, *grades.reference]):
        for label in grade.unscored:
            failed[label].append(place)
    judged = {case for cases in grader.replayed.values() for case in cases}
    return Graded(
        head=_rows(answers.candidate, grades.candidate),
        base=_rows(answers.reference, grades.reference),
        base_answered=any(answer.error is None for _, answer in answers.reference),
        metrics={label: list(own) for label, own in grader.metrics.items()},
        failed=failed,
        provenance=_provenance([*answers.candidate, *answers.reference], judged),
    )


def _rows(answers: Answered, grades: Sequence[Grade]) -> list[Row]:
    return [row_of(call, answer, grade) for (call, answer), grade in zip(answers, grades, strict=True)]


def _provenance(answered: Answered, judged: Collection[str]) -> list[Provenance]:
    """The merge cannot judge an answer anew without asking for it. So one with a replayed ruling counts as replayed."""
    each = [
        Provenance(runs=frozenset([EARLIER_RUN]))
        if call.case.id in judged and not answer.provenance.runs
        else answer.provenance
        for call, answer in answered
    ]
    return each if any(provenance.replayed for provenance in each) else []
