"""Builds plans: it checks out the base, finds each suite's counterpart there, and sees how the two differ."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

from evalbot.calls import HEAD
from evalbot.conversation.spec import ID_PATTERN
from evalbot.errors import Invalid, Unmeasured, counted, gist, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.llm.gateway import Gateway
from evalbot.llm.spec import ProxySpec
from evalbot.pipeline import base_yardstick
from evalbot.pipeline.base import Base
from evalbot.pipeline.edits import edits, guarded, unmatched
from evalbot.pipeline.paths import may_read, removed_files, skip_reason
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.request import Request
from evalbot.process.git import GitError, top_of
from evalbot.process.scratch import scratch_folder
from evalbot.records import Run, SuiteResult
from evalbot.redaction import hide
from evalbot.running.app import App
from evalbot.running.checkout import BASE_FOLDER, Checkout
from evalbot.running.layout.tree import lay_out
from evalbot.running.revisions import head_of
from evalbot.running.sides import LiveSide
from evalbot.running.yardstick import Yardstick
from evalbot.store.baseline import read_baseline
from evalbot.store.branch import BRANCH, snapshot
from evalbot.suite.differences import differences, is_swap
from evalbot.suite.folders import is_archon, suite_name
from evalbot.suite.load import load
from evalbot.suite.model import PULL_TIER, WHOLE_TIER, Suite
from evalbot.suite.spec import Tier
from evalbot.suite.tiers import narrowed

_FIRST_RUN = (
    "The base has no such suite, so this is its first run, and only `min`, `max` and `must_pass` apply. "
    "Comparisons begin once it is merged."
)
_NO_BASELINE = (
    "There is no baseline, so only `min`, `max` and `must_pass` apply. "
    "Make one with `evalbot baseline`, or use `evalbot compare`."
)
_NEEDS_BASE = "Its scorers judge one side's answers against the other's. Use `evalbot compare`."
_LEFT_OUT = "It is outside this sparse checkout."


class Plans(NamedTuple):
    """A whole run."""

    head: Checkout
    base: str | None
    each: list[Plan]
    absent: list[SuiteResult]
    """The suites that the change deletes, or a sparse checkout leaves out."""


@contextmanager
def working_tree(request: Request) -> Iterator[Checkout]:
    root = request.root.resolve()
    commit, dirty = (request.head_commit, False) if request.head_commit else head_of(root)
    with scratch_folder() as scratch:
        yield Checkout(HEAD, root, top_of(root), scratch, commit, dirty)


@contextmanager
def planned(request: Request, commit: str | None, suites: Sequence[Suite] | None = None) -> Iterator[Plans]:
    """The plans of `compare` with the base `commit`, or with none those of `run`. They hold while it is entered."""
    with working_tree(request) as head:
        if commit is None:
            suites = request.load() if suites is None else suites
            each = [_against_baseline(request, suite, head) for suite in suites]
            yield Plans(head, None, _with_histories(request, each, head.commit), [])
            return
        base = Base(head, commit, lay_out(head.top, commit, head.scratch / BASE_FOLDER))
        suites, gone = request.load_since(base.root) if suites is None else (suites, [])
        each = [against_base(request, suite, base) for suite in suites]
        absent = [base_yardstick.deleted(request, folder, base) for folder in filter(base.is_deleted, gone)]
        if not suites and not absent:
            request.load()  # says which suite is not there
        for folder in [] if request.suites else base.left_out:
            absent.append(SuiteResult(suite_name(head.root, folder), "pass", skipped=_LEFT_OUT, head=Run(head.commit)))
        yield Plans(head, commit, _with_histories(request, each, commit), absent)


def plan_of(request: Request, suite: Suite, head: Checkout, base: tuple[Suite, Checkout] | None = None) -> Plan:
    """Every plan of live sides is made here. Nothing runs yet."""
    hide(os.environ, suite.spec.requires)  # a program may have set a variable since it loaded the suite
    gateway = Gateway(
        suite.root,
        suite.spec.prices,
        suite.spec.budget,
        fresh=request.fresh or request.record,
        dry=request.dry,
        proxy=_proxy_of(suite, base[0] if base else suite),
    )
    app = App(suite, head, suite.spec.timeout, request.progress, gateway)
    failure = None if suite.cases or suite.tool else Unmeasured(suite.why_empty)
    yardstick = replace(Yardstick.of(suite, app), keys=BreachKeys((suite.name,), request.waivers), failure=failure)
    plan = Plan(LiveSide(app, suite.variants), yardstick, notes=suite.notes, secretless=request.secretless)
    plan = replace(plan, accepted_since=request.accepted_since)
    if base is None:
        return plan
    old, checkout = base
    app = App(old, checkout, max(suite.spec.timeout, old.spec.timeout), request.progress, gateway, head=app)
    timeout = old.spec.timeout if old.spec.timeout < suite.spec.timeout else inf
    yardstick = replace(
        Yardstick.of(old, app), keys=base_yardstick.keys_of(suite.name, request.waivers), timeout=timeout
    )
    return replace(plan, base=LiveSide(app, old.variants), base_yardstick=yardstick)


def in_tier(request: Request, suite: Suite, default: str = WHOLE_TIER) -> Suite:
    """Each side's suite is narrowed by its own tier, so that a pull request cannot shrink the base's."""
    tiers = (suite.spec.tiers.get(request.tier or default), Tier(judge=request.only.judge))
    return narrowed(suite, [tier for tier in tiers if tier is not None], request.picked(suite))


def _proxy_of(head: Suite, base: Suite) -> ProxySpec | None:
    """A pattern that only the head ignores could hide the very change that is being judged."""
    proxy, agreed = head.spec.proxy, base.spec.proxy.ignore if base.spec.proxy else []
    ids = [ID_PATTERN] if head.spec.conversation else []
    return proxy and proxy.model_copy(update={"ignore": [*(each for each in proxy.ignore if each in agreed), *ids]})


def _against_baseline(request: Request, suite: Suite, head: Checkout) -> Plan:
    plan = _narrowed(request, suite, head, WHOLE_TIER)
    relative = bool(suite.spec.scorers) and all(scorer.relative for scorer in suite.spec.scorers)
    if relative and (request.blessing or request.record):  # it has no score to keep
        return replace(plan, skipped=plan.skipped or _NEEDS_BASE)
    if request.blessing:
        return replace(_with_baseline(plan, suite), blessing=True)
    plan = replace(plan, baseline=read_baseline(suite))
    if plan.skipped or relative:
        return plan
    return plan if plan.baseline or is_archon(suite.folder) else _noted(plan, _NO_BASELINE)


def against_base(request: Request, suite: Suite, base: Base) -> Plan:
    """The plan that compares `suite` with its counterpart in a commit that is laid out."""
    head = base.head
    if not suite.folder.is_relative_to(head.root):
        raise Invalid(f"The suite {suite.folder} is outside {head.root}, so it has no base. Use `evalbot run`.")
    alone = _narrowed(request, suite, head, PULL_TIER)
    if skipped := alone.skipped or skip_reason(suite, base.commit, base.layout.head):
        return replace(alone, skipped=skipped)
    if base.layout.failure:
        return replace(alone, base_failure=base.layout.failure)
    try:
        found = base.counterpart(suite.folder, request.missing_since(base.root))
    except Unmeasured as error:
        return replace(alone, edited=True, base_failure=error)
    if not found:
        return _noted(replace(alone, edited=True), _FIRST_RUN)
    root, folder = found
    try:
        old = load(root, folder, request.overrides, request.cases_read)
    except Invalid as error:
        plan = replace(alone, base_failure=error)
    else:
        plan = _compared(request, suite, old, base, root)
        unseen = base.unseen(plan.yardstick.keys, lambda path: may_read(suite, old, path, base.layout.head))
        plan = replace(plan, findings=[*plan.findings, *unseen])
    return _noted(_with_baseline(plan, replace(suite, root=root, folder=folder)), *base.notes(suite.folder, folder))


def _compared(request: Request, suite: Suite, old: Suite, base: Base, root: Path) -> Plan:
    """The plan for a suite that both sides have."""
    removed = removed_files(old, suite) if root != base.in_place(suite.root) else []
    files = guarded(old, suite, base.commit) | dict.fromkeys(removed, "")
    paired, notes = _paired(old, suite)
    plan = _narrowed(request, suite, base.head, PULL_TIER, (in_tier(request, paired, PULL_TIER), base.checkout(root)))
    edited_files = base_yardstick.edited_files(paired, suite, files, request.waivers)
    outright = base_yardstick.outright(paired, suite, request.waivers)
    plan = replace(plan, findings=[edited_files.finding, *outright] if edited_files else outright)
    if idle := unmatched(suite):
        notes.append(f"In `yardstick`, no file matches {listing(idle)}.")
    if bool(old.tool) != bool(suite.tool):
        return _noted(
            replace(plan, base=None, base_failure=Unmeasured("Only one side has a `results` target.")), *notes
        )
    if (base.head.commit, base.head.dirty) == (base.commit, False):
        notes.append("Head and base are the same commit. To judge the last commit, give `--base HEAD~1`.")
    if one_server(suite, old):
        notes.append("Both sides called one server, so no delta can show a change in its code. Run it with `start`.")
    changed = edits(old, suite, base.commit)
    found = differences(old, suite, changed)
    edited = any(each.weakens for each in found)
    return _noted(
        replace(plan, differences=found, scoring_files=changed.scoring, edited=edited, edited_files=edited_files),
        *notes,
    )


def one_server(head: Suite, base: Suite) -> bool:
    """Whether both sides call the same server, and so the same code."""
    return not (head.spec.start or base.spec.start) and head.target.shares_server(base.target)


def _paired(base: Suite, head: Suite) -> tuple[Suite, list[str]]:
    """Where each side has one variant, as when a model is swapped, the two are compared."""
    if head.tool or base.tool or not is_swap(base, head):
        return base, []
    [old], [new] = base.variants, head.variants
    notes = [f"The base ran its own variant, `{old.label}`."] if old.label and old.label != new.label else []
    # The base's rules on its one variant hold for the one that takes its place.
    gate = [rule.model_copy(update={"variant": []}) for rule in base.spec.gate]
    return replace(base.but(gate=gate), variants=[replace(old, label=new.label)]), notes


def _narrowed(
    request: Request, suite: Suite, head: Checkout, tier: str, base: tuple[Suite, Checkout] | None = None
) -> Plan:
    part = in_tier(request, suite, tier)
    plan = plan_of(request, part, head, base)
    if why := request.why_unpicked(suite):
        return replace(plan, skipped=why)
    if not part.whole:
        return plan
    name, unjudged = request.tier or tier, ", without the judge" if suite.judges and not part.judges else ""
    what = f"the tier `{name}`" if name in suite.spec.tiers else "a part of the suite"
    count = f"{len(part.cases):,} of {counted(len(suite.cases), 'case')}"
    return _noted(plan, f"This is {what}: {count}{unjudged}. The rest is skipped, not passed.")


def _with_baseline(plan: Plan, owner: Suite) -> Plan:
    """A damaged baseline must not stop the run that would mend it."""
    try:
        return replace(plan, baseline=read_baseline(owner))
    except Invalid as error:
        return _noted(plan, f"The baseline was not used. {gist(error)}")


def _with_histories(request: Request, plans: list[Plan], commit: str | None) -> list[Plan]:
    """A history that cannot be read is as good as none."""
    if request.history is None or request.dry or not commit or not (branch := snapshot(request.root)):
        return plans
    from evalbot.store.runs import DEFAULT_NAME, files_of, history_of

    def with_history(plan: Plan) -> Plan:
        try:
            files = files_of(branch, plan.suite)
            name = request.history or (next(iter(files)) if len(files) == 1 else DEFAULT_NAME)
            return replace(plan, history=history_of(branch, files.get(name), commit))
        except Invalid as error:
            return _noted(plan, f"The history was not used. {gist(error)}")
        except GitError:
            return _noted(plan, f"The history was not used, since git could not read `{BRANCH}`. Fetch it again.")

    return [plan if plan.skipped else with_history(plan) for plan in plans]


def _noted(plan: Plan, *notes: str) -> Plan:
    return replace(plan, notes=(*plan.notes, *notes))
