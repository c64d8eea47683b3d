"""One machine's share of the planned run, and the file that carries it to the merge."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic_core import to_json

from evalbot.errors import EvalbotError, Invalid, MissingSecret, Unmeasured, counted
from evalbot.files.stored import write_bytes
from evalbot.files.values import digest
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import (
    Against,
    Plan,
    base_of,
    gateway_for,
    in_tier,
    on_base,
    planned,
    sides_of,
    working_tree,
)
from evalbot.pipeline.yardstick import adopt_base, prepare_both, second_yardstick
from evalbot.process.git import ask
from evalbot.process.tasks import wait_for
from evalbot.records import Case, Row, Usage
from evalbot.redaction import redacted
from evalbot.running.observer import Observed
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.suite.model import Suite
from evalbot.targets.base import Call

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

    def path_in(self, folder: Path) -> Path:
        return folder / f"shard-{self.number}-of-{self.of}.json"


@dataclass(frozen=True)
class Failure:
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
    failure: Failure | None = None


@dataclass
class Part:
    """What one shard measured of one suite."""

    own: Graded = field(default_factory=Graded)
    by_base: Graded = field(default_factory=Graded)
    """Under the base's yardstick, where that applies too."""
    base_failure: Failure | None = None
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
    parts: list[Part]
    """In the order of the suites."""


def identity_of(plan: Plan) -> dict[str, str | None]:
    """Its keys are worded for the message on a mismatch. What may hold a secret is hashed."""
    request = plan.request
    tiered = [in_tier(request, suite, other) for suite, other in zip(plan.suites, plan.against, strict=True)]
    return {
        "head commit": plan.head.commit,
        "base commit": plan.base,
        "tier": request.tier,
        "overrides": digest(dict(request.overrides)),
        "filters": digest(request.only.model_dump(mode="json")),
        "list of suites": ", ".join(suite.name for suite in plan.suites),
        "cases, scorers and variants": digest(
            [[_content(suite), _content(other.suite), bool(other.skipped)] for suite, other in tiered]
        ),
        "targets": digest([[_target(suite), _target(other.suite)] for suite, other in tiered]),
        "uncommitted changes": digest(ask(plan.head.root, "diff-index", "--patch", "--full-index", "HEAD")),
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
    """One shard of `run`, or with a `base` of `compare`. Returns a sentence on what it wrote to `folder`."""
    shard.path_in(folder).unlink(missing_ok=True)  # an earlier file must not pass for this run's
    with working_tree(request) as head:
        if base:
            checkout = base_of(head, base)
            suites, _ = request.load_since(checkout.root)
            against = on_base(request, suites, checkout)
        else:
            suites = request.load()
            against = [Against() for _ in suites]
        return _write_shard(Plan(request, suites, against, head, base), shard, folder)


def _write_shard(plan: Plan, shard: Shard, folder: Path) -> str:
    """Measure the shard, write its file, and say so. If a blocking suite fails, the file tells the merge why."""
    identity, errors = identity_of(plan), list[Unmeasured]()

    async def in_turn() -> list[Part]:
        return [await _part(plan, shard, *pair, errors) for pair in zip(plan.suites, plan.against, strict=True)]

    parts = redacted(wait_for(in_turn()))
    path = shard.path_in(folder)
    write_bytes(path, to_json(ShardFile(shard=shard, run=identity, parts=parts)) + b"\n")
    if errors:
        message = f"Shard {shard} was not measured. {errors[0].message}"
        raise Unmeasured(redacted(message), redacted(errors[0].detail))
    cases = sum(len({row.case for row in part.own.head}) for part in parts)
    return (
        f"Shard {shard} has {counted(cases, 'case')}, in `{shard.path_in(folder).name}`. The merge gives the verdict."
    )


async def _part(plan: Plan, shard: Shard, suite: Suite, against: Against, errors: list[Unmeasured]) -> Part:
    request, part = plan.request, Part()
    suite, against = in_tier(request, suite, against)
    if against.skipped or suite.tool or not suite.cases:  # another tool's run cannot be divided: the merge does it
        return part
    gateway = gateway_for(request, suite)
    try:
        async with sides_of(request, suite, plan.head, against, gateway) as sides:
            await _grade_both(part, shard, sides, against)
            part.observed = sides.observed()
        part.head_seconds, part.base_seconds = sides.head.seconds, sides.base.seconds if sides.base else 0.0
        part.warnings = sides.warnings
        if sides.base and sides.base_failure:
            part.base_failure = Failure.of(sides.base_failure)
    except Unmeasured as error:
        part.own = Graded(failure=Failure.of(error))
        blocking = any(each.spec.blocking for each in (suite, against.suite) if each)
        if blocking and not (isinstance(error, MissingSecret) and request.secretless):
            errors.append(error)
    part.spent, part.charged, part.reused = gateway.spent, gateway.charged, gateway.reused
    part.warnings = [*part.warnings, *gateway.warnings]
    return part


async def _grade_both(part: Part, shard: Shard, sides: Sides, against: Against) -> None:
    head, base = sides.head, prepare_both(sides, against)

    def calls(*owners: Side) -> list[list[Call]]:
        return [
            [call for owner in owners for call in planned(owner.suite, side) if shard.holds(call.case)]
            for side in (head, sides.base)
        ]

    if base and sides.restarts:
        await sides.ask(*calls(head, base))
    part.own = await _grade(head, sides, calls(head))
    if base := second_yardstick(sides, against):
        try:
            adopt_base(base, sides)
            part.by_base = await _grade(base, sides, calls(base))
        except Unmeasured as error:
            part.by_base = Graded(failure=Failure.of(error))
    else:
        part.same_by_base = True


async def _grade(owner: Side, sides: Sides, calls: list[list[Call]]) -> Graded:
    if not any(calls):
        return Graded()
    head, base = await sides.ask(*calls)
    answered, rows, scoring = any(row.error is None for row in base), head + base, Scoring(owner)
    places = {id(row): place for place, row in enumerate(rows)}
    failed = {label: [places[id(row)] for row in some] for label, some in (await scoring.grade(rows)).items()}
    sides.check_scorers(owner)
    return Graded(head, base, answered, scoring.names, failed)
