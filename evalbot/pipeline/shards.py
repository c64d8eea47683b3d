"""One machine's share of the planned run, and the file that carries it to the merge."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal, Self

from pydantic_core import to_json

from evalbot.calls import BASE, EARLIER_RUN, HEAD, Answered, Provenance, row_of
from evalbot.errors import EvalbotError, Invalid, MissingSecret, Unmeasured, counted
from evalbot.files.stored import write_bytes
from evalbot.files.values import digest
from evalbot.pipeline.base_yardstick import differences_of, is_needed
from evalbot.pipeline.loop import ready
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import Plans, planned
from evalbot.pipeline.request import Request
from evalbot.process.git import ask
from evalbot.process.tasks import wait_for
from evalbot.records import Case, Row, Usage
from evalbot.redaction import redacted
from evalbot.running.answers import Answers
from evalbot.running.observer import Observed
from evalbot.running.yardstick import Yardstick
from evalbot.suite.model import Suite

MOST_SHARDS = 256
"""As many as a matrix of GitHub Actions has jobs."""
FILES = "shard-*-of-*.json"


@dataclass(frozen=True)
class Shard:
    number: int
    of: int

    def __post_init__(self) -> None:
        if not 1 <= self.number <= self.of <= MOST_SHARDS:
            raise ValueError(f"there is no shard {self}")

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    @classmethod
    def parse(cls, text: str) -> Self:
        number, _, of = text.partition("/")
        try:
            return cls(int(number), int(of))
        except ValueError:
            advice = f"Write I/N, such as `3/8`, with I from 1 to N and N at most {MOST_SHARDS}."
            raise Invalid(f"`{text}` is not a shard. {advice}") from None

    @classmethod
    def holding(cls, case: Case, of: int) -> Self:
        return cls(int(digest(case.source or case.id), 16) % of + 1, of)

    def holds(self, case: Case) -> bool:
        return self == self.holding(case, self.of)

    def share_of(self, yardstick: Yardstick) -> Yardstick:
        return replace(yardstick, cases=list(filter(self.holds, yardstick.cases)))

    def part_of(self, plan: Plan) -> Plan:
        """Its cases, and as large a share of the budget. The merge gets what the shards leave."""
        part = plan.with_yardsticks(self.share_of)
        own, all_ = (len({case.id for each in one.yardsticks for case in each.cases}) for one in (part, plan))
        if plan.gateway:
            plan.gateway.divide_budget(Fraction(own, all_))
        return part

    def path_in(self, folder: Path) -> Path:
        return folder / f"shard-{self.number}-of-{self.of}.json"


@dataclass(frozen=True)
class StoredError:
    message: str
    detail: str | None = None

    @classmethod
    def of(cls, error: EvalbotError) -> Self:
        return cls(error.message, error.detail)


@dataclass
class Graded:
    """A shard's rows under one yardstick. What they lose to an error depends on all rows, so the merge settles it."""

    head: list[Row] = field(default_factory=list)
    base: list[Row] = field(default_factory=list)
    base_answered: bool = False
    metrics: dict[str, list[str]] = field(default_factory=dict)
    """By scorer, the names that it gave."""
    failed: dict[str, list[int]] = field(default_factory=dict)
    """By scorer, the rows that it has no score for, as places in `head + base`."""
    failure: StoredError | None = None
    provenance: list[Provenance] = field(default_factory=list)
    """For each of `head + base`, unless none of them rests on a reply from an earlier run."""


@dataclass
class ShardRun:
    """What one shard measured of one suite."""

    own: Graded = field(default_factory=Graded)
    by_base: Graded = field(default_factory=Graded)
    """Under the base's yardstick, where that applies too."""
    base_failure: StoredError | None = None
    head_seconds: float = 0.0
    base_seconds: float = 0.0
    spent: Usage = field(default_factory=Usage)
    charged: Usage = field(default_factory=Usage)
    reused: int = 0
    warnings: list[str] = field(default_factory=list)
    observed: Observed = field(default_factory=Observed)
    same_by_base: bool = False
    """The yardsticks did not differ in anything that this shard used. Another shard's scorers may have read more."""


@dataclass(kw_only=True)
class ShardFile:
    format: Literal[1] = 1
    shard: Shard
    run: dict[str, str | None]
    """What every shard and the merge must agree on."""
    parts: list[ShardRun]
    """In the order of the suites."""


def identity_of(request: Request, plans: Plans) -> dict[str, str | None]:
    """Its keys are worded for the message on a mismatch. What may hold a secret is hashed."""
    suites = [(plan.suite, plan.base_yardstick.suite if plan.base_yardstick else None, plan) for plan in plans.each]
    return {
        "head commit": plans.head.commit,
        "base commit": plans.base,
        "tier": request.tier,
        "overrides": digest(dict(request.overrides)),
        "filters": digest(request.only.model_dump(mode="json")),
        "list of suites": ", ".join(plan.suite.name for plan in plans.each),
        "cases, scorers and variants": digest(
            [[_content(new), _content(old), bool(p.skipped)] for new, old, p in suites]
        ),
        "targets": digest([[_target(new), _target(old)] for new, old, _ in suites]),
        "uncommitted changes": digest(ask(plans.head.root, "diff-index", "--patch", "--full-index", "HEAD")),
    }


def _target(suite: Suite | None) -> object:
    """With what the environment filled in, less where its server is, which may differ from job to job."""
    target = suite and suite.spec.target
    return target and target.model_dump(mode="json", exclude={"http", "headers", "base_url"})


def _content(suite: Suite | None) -> object:
    return suite and [
        [[case.id, *case.content()] for case in suite.cases],
        [[scorer.label, suite.fingerprints[scorer.label]] for scorer in suite.spec.scorers],
        [[variant.label, variant.settings] for variant in suite.variants],
        suite.spec.repeats,
    ]


def run_shard(request: Request, base: str | None, shard: Shard, folder: Path) -> str:
    """One shard of `run`, or with a `base` of `compare`. Returns a sentence on what it wrote to `folder`.

    If a blocking suite fails, this raises, and the file tells the merge why.
    """
    path, errors = shard.path_in(folder), list[Unmeasured]()
    path.unlink(missing_ok=True)  # an earlier file must not pass for this run's
    with planned(request, base) as plans:
        identity = identity_of(request, plans)

        async def in_turn() -> list[ShardRun]:
            return [await _part(shard.part_of(plan), errors) if is_divided(plan) else ShardRun() for plan in plans.each]

        parts = redacted(wait_for(in_turn()))
    write_bytes(path, to_json(ShardFile(shard=shard, run=identity, parts=parts)) + b"\n")
    if errors:
        raise Unmeasured(redacted(f"Shard {shard} was not measured. {errors[0].message}"), redacted(errors[0].detail))
    cases = sum(len({row.case for row in part.own.head}) for part in parts)
    return f"Shard {shard} has {counted(cases, 'case')}, in `{path.name}`. The merge gives the verdict."


def is_divided(plan: Plan) -> bool:
    """Another tool's run cannot be, so the merge does it."""
    return bool(plan.yardstick.cases) and not plan.skipped


async def _part(plan: Plan, errors: list[Unmeasured]) -> ShardRun:
    part, answers = ShardRun(), Answers(plan.sides)
    try:
        async with answers:
            await ready(plan, answers)
            part.own = await _graded(plan, plan.yardstick, answers)
            if plan.base_yardstick and is_needed(plan, differences_of(plan, answers)):
                try:
                    plan.base_yardstick.check()
                    part.by_base = await _graded(plan, plan.base_yardstick, answers)
                except Unmeasured as error:
                    part.by_base = Graded(failure=StoredError.of(error))
            else:
                part.same_by_base = True
            part.observed = answers.observed()
    except Unmeasured as error:
        part.own = Graded(failure=StoredError.of(error))
        if plan.blocking and not (isinstance(error, MissingSecret) and plan.secretless):
            errors.append(error)
    if failure := answers.failures.get(BASE):
        part.base_failure = StoredError.of(failure)
    part.head_seconds, part.base_seconds = (side.as_run([]).seconds if side else 0.0 for side in (plan.head, plan.base))
    if gateway := plan.gateway:
        part.spent, part.charged, part.reused = gateway.spent, gateway.charged, gateway.reused
    part.warnings = plan.warnings
    return part


async def _graded(plan: Plan, yardstick: Yardstick, answers: Answers) -> Graded:
    assert yardstick.grader
    answered = await answers.get(plan.calls(yardstick))
    grades = await yardstick.grade(answered)
    answers.check_scorers(yardstick.name)
    head, base = (
        [row_of(*pair, grade) for pair, grade in zip(answered.get(side, ()), grades.get(side, ()), strict=True)]
        for side in (HEAD, BASE)
    )
    failed: dict[str, list[int]] = {label: [] for label in yardstick.grader.metrics}
    for place, grade in enumerate([*grades[HEAD], *grades.get(BASE, ())]):
        for label in grade.unscored:
            failed[label].append(place)
    base_answered = any(answer.error is None for _, answer in answered.get(BASE, ()))
    metrics = {label: [*own] for label, own in yardstick.grader.metrics.items()}
    judged = set[str]().union(*yardstick.grader.replayed.values())
    provenance = _provenance([*answered[HEAD], *answered.get(BASE, ())], judged)
    return Graded(head, base, base_answered, metrics, failed, provenance=provenance)


def _provenance(answered: Answered, judged: Collection[str]) -> list[Provenance]:
    """The merge cannot judge an answer anew without asking for it. So one with a replayed ruling counts as replayed."""
    each = [
        Provenance(runs=frozenset([EARLIER_RUN]))
        if call.case.id in judged and not answer.provenance.runs
        else answer.provenance
        for call, answer in answered
    ]
    return each if any(provenance.replayed for provenance in each) else []
