"""Sets out what a request runs on: the checkouts, and each suite's sides."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from evalbot.errors import EvalbotError, Invalid, Unmeasured, counted, gist, listing
from evalbot.llm.gateway import Gateway
from evalbot.llm.spec import Judge
from evalbot.pipeline.base import Base
from evalbot.pipeline.baseline import Baseline, read_baseline
from evalbot.pipeline.edits import edits, guarded, unmatched
from evalbot.pipeline.paths import removed_files, skip_reason
from evalbot.pipeline.request import Request
from evalbot.process.git import top_of
from evalbot.process.scratch import scratch_folder
from evalbot.redaction import hide
from evalbot.running.checkout import BASE_FOLDER, Checkout
from evalbot.running.layout.tree import lay_out
from evalbot.running.revisions import head_of
from evalbot.running.side import Side, check_requirements
from evalbot.running.sides import Sides
from evalbot.suite.differences import Difference, differences, is_swap
from evalbot.suite.load import load
from evalbot.suite.model import PULL_TIER, WHOLE_TIER, Suite
from evalbot.suite.tiers import narrowed
from evalbot.targets.base import Call

_FIRST_RUN = (
    "The base has no such suite, so this is its first run, and only `min`, `max` and `must_pass` apply. "
    "Comparisons begin once it is merged."
)


@dataclass(frozen=True)
class Against:
    """What a suite is compared with."""

    checkout: Checkout | None = None
    suite: Suite | None = None
    failure: EvalbotError | None = None
    """Why the base's suite cannot be used, though it is there."""
    baseline: Baseline | None = None
    differences: Sequence[Difference] = ()
    """How the head's suite measures differently from `suite`."""
    scoring_files: Sequence[str] = ()
    """The edited files that the scorers are known to use before they run."""
    guarded: Mapping[str, str] = field(default_factory=dict)
    """The files of the `yardstick` that the change edits, each with a hash of its new content."""
    edited: bool = False
    """The change adds the suite, or edits how it measures."""
    notes: tuple[str, ...] = ()
    skipped: str | None = None
    """Why there is no need to compare at all."""
    blessing: bool = False
    """The run may become the baseline."""
    tier: str = WHOLE_TIER
    """The one that runs unless the request names another."""


class Plan(NamedTuple):
    """A whole run, which shards may divide."""

    request: Request
    suites: Sequence[Suite]
    against: Sequence[Against]
    head: Checkout
    base: str | None


@contextmanager
def working_tree(request: Request) -> Iterator[Checkout]:
    root = request.root.resolve()
    commit, dirty = (request.head_commit, False) if request.head_commit else head_of(root)
    with scratch_folder() as scratch:
        yield Checkout("head", root, top_of(root), scratch, commit, dirty)


def base_of(head: Checkout, commit: str) -> Base:
    return Base(head, commit, lay_out(head.top, commit, head.scratch / BASE_FOLDER))


def on_base(request: Request, suites: Sequence[Suite], base: Base) -> list[Against]:
    """What the base has for each suite."""
    root = base.head.root
    for suite in suites:
        if not suite.folder.is_relative_to(root):
            raise Invalid(f"The suite {suite.folder} is outside {root}, so it has no base. Use `evalbot run`.")
    deleted = request.missing_since(base.root)
    return [replace(_on_base(request, suite, base, deleted), tier=PULL_TIER) for suite in suites]


def in_tier(request: Request, suite: Suite, against: Against) -> tuple[Suite, Against]:
    """Each side's suite is narrowed by its own tier, so that a pull request cannot shrink the base's."""
    name = request.tier or against.tier

    def part(whole: Suite) -> Suite:
        return narrowed(whole, [tier for tier in (whole.spec.tiers.get(name), request.only) if tier is not None])

    own, notes = part(suite), against.notes
    if request.only.selects and suite.cases and not any(map(request.only.holds, suite.cases)):
        return own, Against(skipped="No case matches the filters.")
    if own.whole:
        unjudged = ", without the judge" if judges(suite) and not judges(own) else ""
        what = f"the tier `{name}`" if name in suite.spec.tiers else "a part of the suite"
        count = f"{len(own.cases):,} of {counted(len(suite.cases), 'case')}"
        notes += (f"This is {what}: {count}{unjudged}. The rest is skipped, not passed.",)
    return own, replace(against, suite=against.suite and part(against.suite), notes=notes)


def blessed(suite: Suite) -> Against:
    """The suite's baseline, where a damaged one must not stop the run that would mend it."""
    try:
        return Against(baseline=read_baseline(suite))
    except Invalid as error:
        return Against(notes=(f"The baseline was not used. {gist(error)}",))


def gateway_for(request: Request, suite: Suite, *, dry: bool = False) -> Gateway:
    hide(os.environ, suite.spec.requires)  # a program may have set a variable since it loaded the suite
    return Gateway(suite.root, suite.spec.prices, suite.spec.budget, fresh=request.fresh, dry=dry)


def judges(suite: Suite) -> list[Judge]:
    return suite.spec.judge if any(scorer.judged for scorer in suite.spec.scorers) else []


@asynccontextmanager
async def sides_of(
    request: Request, suite: Suite, head: Checkout, against: Against, gateway: Gateway, *, answering: bool = True
) -> AsyncIterator[Sides]:
    """A missing key is found here, before anything runs. Without `answering`, the target needs none."""
    try:
        if answering:
            check_requirements(suite)
        for model in [*judges(suite), *(suite.target.models(suite.variants) if answering else ())]:
            gateway.check(model)
        base = None
        if against.suite and against.checkout:
            timeout = max(suite.spec.timeout, against.suite.spec.timeout)
            base = Side(against.suite, against.checkout, timeout, request.progress, gateway)
        async with Sides(
            Side(suite, head, suite.spec.timeout, request.progress, gateway), base, against.failure
        ) as both:
            yield both
    finally:
        await gateway.close()


def planned(yardstick: Suite, side: Side | None) -> list[Call]:
    """The yardstick's cases, in each of the side's own variants."""
    repeats = range(yardstick.spec.repeats)
    variants = side.suite.variants if side else []
    return [Call(case, variant, n) for variant in variants for case in yardstick.cases for n in repeats]


def _on_base(request: Request, suite: Suite, base: Base, deleted: Sequence[Path]) -> Against:
    if reason := skip_reason(suite, base.commit, base.layout.head):
        return Against(skipped=reason)
    if base.layout.failure:
        return Against(failure=base.layout.failure)
    try:
        found = base.counterpart(suite.folder, deleted)
    except Unmeasured as error:
        return Against(edited=True, failure=error)
    if not found:
        return Against(edited=True, notes=(_FIRST_RUN,))
    root, folder = found
    against = _compared(request, suite, base.checkout(root), folder, moved=root != base.in_place(suite.root))
    return replace(against, notes=(*against.notes, *base.notes(suite.folder, folder)))


def _compared(request: Request, suite: Suite, checkout: Checkout, folder: Path, *, moved: bool) -> Against:
    base = str(checkout.commit)
    stored = blessed(replace(suite, root=checkout.root, folder=folder))
    try:
        old = load(checkout.root, folder, request.overrides, request.cases_read)
    except Invalid as error:
        return replace(stored, failure=error)
    removed = removed_files(old, suite) if moved else []
    stored = replace(stored, guarded=guarded(old, suite, base) | dict.fromkeys(removed, ""))
    if idle := unmatched(suite):
        stored = replace(stored, notes=(*stored.notes, f"In `yardstick`, no file matches {listing(idle)}."))
    if bool(old.tool) != bool(suite.tool):
        return replace(stored, suite=old, failure=Unmeasured("Only one side has a `results` target."))
    changed = edits(old, suite, base)
    found = differences(old, suite, changed)
    stored = replace(stored, scoring_files=changed.scoring)
    return _paired(
        replace(stored, checkout=checkout, differences=found, edited=any(each.hides for each in found)), old, suite
    )


def _paired(against: Against, base: Suite, head: Suite) -> Against:
    """Where each side has one variant, as when a model is swapped, the two are compared."""
    if head.tool or not is_swap(base, head):
        return replace(against, suite=base)
    [old], [new] = base.variants, head.variants
    notes = (f"The base ran its own variant, `{old.label}`.",) if old.label and old.label != new.label else ()
    # The base's rules on its one variant hold for the one that takes its place.
    gate = [rule.model_copy(update={"variant": []}) for rule in base.spec.gate]
    paired = replace(base.but(gate=gate), variants=[replace(old, label=new.label)])
    return replace(against, suite=paired, notes=against.notes + notes)
