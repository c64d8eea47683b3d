"""A shard, and the file that carries its answers to the merge."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from evalbot.calls import Provenance
from evalbot.change.coverage.sightings import Sightings
from evalbot.errors import EvalbotError, Invalid
from evalbot.files.values import digest
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import Plans
from evalbot.pipeline.request import Request
from evalbot.process.git import ask
from evalbot.records import Case, Row, Usage
from evalbot.running.observed import Observed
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
    sightings: dict[str, Sightings] = field(default_factory=dict)
    """By side, what it did with the edited files."""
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
    head = plans.workspace.head
    suites = [(plan.suite, plan.by_base.yardstick.suite if plan.by_base else None, plan) for plan in plans.each]
    return {
        "head commit": head.commit,
        "base commit": plans.base.commit if plans.base else None,
        "tier": request.tier,
        "overrides": digest(dict(request.overrides)),
        "filters": digest(request.filters.only.model_dump(mode="json")),
        "list of suites": ", ".join(plan.suite.name for plan in plans.each),
        "cases, scorers and variants": digest(
            [[_content(new), _content(old), bool(p.skipped)] for new, old, p in suites]
        ),
        "targets": digest([[_target(new), _target(old)] for new, old, _ in suites]),
        "uncommitted changes": digest(ask(head.root, "diff-index", "--patch", "--full-index", "HEAD")),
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


def is_divided(plan: Plan) -> bool:
    """Whether shards share the suite's cases. Another tool's run cannot be divided, so the merge does it."""
    return bool(plan.own.yardstick.cases) and not plan.skipped
