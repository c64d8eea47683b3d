"""Builds plans: it lays out the base, finds each suite's counterpart there, and sees how the two differ."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalbot.calls import BASE
from evalbot.change.edits import edits, guarded, unmatched
from evalbot.change.paths import may_read, removed_files, skip_reason
from evalbot.errors import Invalid, Unmeasured, counted, gist, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.pipeline import base_yardstick
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.request import Request
from evalbot.process.git import GitError
from evalbot.records import Finding, Run, SuiteResult
from evalbot.running.counterpart import kinds_differ, share_one_server, with_heads_label
from evalbot.running.experiment import Experiment
from evalbot.running.revision import WORKING_TREE, Tree
from evalbot.running.workspace import Workspace
from evalbot.running.yardstick import Yardstick
from evalbot.store.baseline import read_baseline
from evalbot.store.branch import BRANCH, snapshot
from evalbot.suite.differences import differences
from evalbot.suite.folders import is_archon, suite_name
from evalbot.suite.model import PULL_TIER, WHOLE_TIER, Suite

if TYPE_CHECKING:
    from evalbot.change.coverage.change import CutChange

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

    workspace: Workspace
    base: Tree | None
    each: list[Plan]
    absent: list[SuiteResult]
    """The suites that the change deletes, or a sparse checkout leaves out."""


class BaseSuite(NamedTuple):
    """The base's counterpart of a suite, and where it is laid out."""

    suite: Suite
    tree: Tree


@contextmanager
def planned(request: Request, commit: str | None, suites: Sequence[Suite] | None = None) -> Iterator[Plans]:
    """The plans of `compare` with the base `commit`, or with none those of `run`. They hold while it is entered."""
    with request.workspace() as workspace:
        planner = _Planner(request, workspace)
        yield planner.to_compare(commit, suites) if commit else planner.to_run(suites)


def plan_of(request: Request, workspace: Workspace, suite: Suite, base: BaseSuite | None = None) -> Plan:
    """Every plan of live sides is made here. Nothing runs yet."""
    experiment = Experiment(workspace, suite, base.suite if base else None)
    head = experiment.side(WORKING_TREE)
    failure = Unmeasured(suite.why_empty) if suite.is_empty else None
    yardstick = replace(experiment.yardstick(head), keys=BreachKeys((suite.name,), request.waivers), failure=failure)
    matchups = [Matchup(yardstick, head)]
    base_failure = kinds_differ(base.suite, suite) if base else None
    if base:
        reference = None if base_failure else experiment.side_in(base.tree, base.suite)
        old = experiment.yardstick(reference) if reference else Yardstick(BASE, base.suite, base.suite.cases)
        timeout = base.suite.spec.timeout if base.suite.spec.timeout < suite.spec.timeout else inf
        old = replace(old, keys=base_yardstick.keys_of(suite.name, request.waivers), timeout=timeout)
        matchups = [Matchup(yardstick, head, reference), Matchup(old, head, reference)]
    return _kind_of_plan(suite)(
        experiment,
        matchups,
        accepted_since=request.accepted_since,
        base_failure=base_failure,
        notes=suite.notes,
        secretless=request.secretless,
    )


def _kind_of_plan(suite: Suite) -> type[Plan]:
    if not suite.tool:
        return Plan
    from evalbot.pipeline.tools.plan import ToolPlan

    return ToolPlan


class _Planner:
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self._request = request
        self._workspace = workspace
        self._head = workspace.head
        self._change: CutChange | None = None
        """It is cut once for all the suites, before any of them runs."""

    def to_run(self, suites: Sequence[Suite] | None) -> Plans:
        if suites is None:
            suites = self._request.load()
        plans = [self._against_baseline(suite) for suite in suites]
        return Plans(self._workspace, None, self._with_histories(plans, self._head.commit), [])

    def to_compare(self, commit: str, suites: Sequence[Suite] | None) -> Plans:
        request, loader = self._request, self._workspace.loader
        base = self._workspace.lay_out_base(commit)
        gone = []
        if suites is None:
            suites = loader.suites_beside(base.root)
            gone = loader.gone_since(base.root)
            if not gone:  # or a filter may be meant for a suite that the change deletes
                request.check(suites)
        plans = [self._against_base(suite, base) for suite in suites]
        absent = [base_yardstick.deleted(request, folder, base) for folder in gone if base.is_deleted(folder)]
        if not suites and not absent:
            request.load()  # says which suite is not there
        if not request.suites:
            absent += map(self._left_out, base.left_out)
        return Plans(self._workspace, base, self._with_histories(plans, commit), absent)

    def _left_out(self, folder: Path) -> SuiteResult:
        return SuiteResult(suite_name(self._head.root, folder), "pass", skipped=_LEFT_OUT, head=Run(self._head.commit))

    def _against_baseline(self, suite: Suite) -> Plan:
        request = self._request
        plan = replace(self._in_tier(suite, WHOLE_TIER), recorded=request.record)
        relative = bool(suite.spec.scorers) and all(scorer.relative for scorer in suite.spec.scorers)
        if relative and (request.blessing or request.record):  # it has no score to keep
            return replace(plan, skipped=plan.skipped or _NEEDS_BASE)
        if request.blessing:
            return replace(_with_baseline(plan, suite), blessing=True)
        plan = replace(plan, baseline=read_baseline(suite))
        if plan.skipped or relative or plan.baseline or is_archon(suite.folder):
            return plan
        return plan.noting(_NO_BASELINE)

    def _against_base(self, suite: Suite, base: Tree) -> Plan:
        if not suite.folder.is_relative_to(self._head.root):
            raise Invalid(
                f"The suite {suite.folder} is outside {self._head.root}, so it has no base. Use `evalbot run`."
            )
        if skipped := self._request.filters.why_none(suite) or skip_reason(suite, base.commit, base.layout.head):
            return replace(self._in_tier(suite, PULL_TIER), skipped=skipped)
        if base.layout.failure:
            return replace(self._in_tier(suite, PULL_TIER), base_failure=base.layout.failure)
        try:
            found = base.counterpart(suite.folder)
        except Unmeasured as error:
            return replace(self._in_tier(suite, PULL_TIER), edited=True, base_failure=error)
        if not found:
            return replace(self._in_tier(suite, PULL_TIER), edited=True).noting(_FIRST_RUN)
        root, folder = found
        try:
            old = base.loader.load(root, folder)
        except Invalid as error:
            plan = replace(self._in_tier(suite, PULL_TIER), base_failure=error)
        else:
            plan = self._compared(suite, old, base)
        plan = _with_baseline(plan, replace(suite, root=root, folder=folder))
        if folder != base.in_place(suite.folder):
            return plan.noting(f"This change moves the suite, so it is compared with {base.named([folder])}.")
        return plan

    def _compared(self, suite: Suite, old: Suite, base: Tree) -> Plan:
        """The plan for a suite that both sides have."""
        waivers = self._request.waivers
        paired = with_heads_label(old, suite)
        plan = self._in_tier(suite, PULL_TIER, BaseSuite(self._request.in_tier(paired, PULL_TIER), base))
        edited_files = base_yardstick.edited_files(paired, suite, _yardstick_files(old, suite, base), waivers)
        findings = [edited_files.finding] if edited_files else []
        findings += base_yardstick.outright(paired, suite, waivers)
        findings += _not_checked_out(old, suite, base, plan.own.yardstick.keys)
        plan = replace(plan, findings=findings).noting(*_notes_on_suites(old, paired, suite))
        if plan.base_failure:
            return plan
        if self._head.commit == base.commit and not self._head.dirty:
            plan = plan.noting("Head and base are the same commit. To judge the last commit, give `--base HEAD~1`.")
        if share_one_server(old, suite):
            plan = plan.noting(
                "Both sides called one server, so no delta can show a change in its code. Run it with `start`."
            )
        changed = edits(old, suite, base.commit)
        found = differences(old, suite, changed)
        edited = any(difference.weakens for difference in found)
        if (suite.spec.coverage or plan.requires_coverage) and not self._request.dry:
            from evalbot.pipeline.coverage import cut_change, without_cases

            self._change = self._change or cut_change(base)
            plan = replace(plan, change=without_cases(self._change, suite, old))
        if self._request.blame:
            plan = replace(plan, files_to_blame=base.edited_files().keys())
        return replace(
            plan, differences=found, scoring_files=changed.scoring, edited=edited, edited_files=edited_files, base=base
        )

    def _in_tier(self, suite: Suite, default_tier: str, base: BaseSuite | None = None) -> Plan:
        """The plan for the part of the suite that the request asks for."""
        request = self._request
        part = request.in_tier(suite, default_tier)
        plan = plan_of(request, self._workspace, part, base)
        if why := request.filters.why_none(suite):
            return replace(plan, skipped=why)
        if not part.whole:
            return plan
        tier = request.tier or default_tier
        what = f"the tier `{tier}`" if tier in suite.spec.tiers else "a part of the suite"
        count = f"{len(part.cases):,} of {counted(len(suite.cases), 'case')}"
        unjudged = ", without the judge" if suite.judges and not part.judges else ""
        return plan.noting(f"This is {what}: {count}{unjudged}. The rest is skipped, not passed.")

    def _with_histories(self, plans: list[Plan], commit: str | None) -> list[Plan]:
        """A history that cannot be read is as good as none."""
        request = self._request
        if request.history is None or request.dry or not commit or not (branch := snapshot(request.root)):
            return plans
        from evalbot.store.runs import DEFAULT_NAME, files_of, history_of

        def with_history(plan: Plan) -> Plan:
            try:
                files = files_of(branch, plan.suite)
                name = request.history or (next(iter(files)) if len(files) == 1 else DEFAULT_NAME)
                return replace(plan, history=history_of(branch, files.get(name), commit))
            except Invalid as error:
                return plan.noting(f"The history was not used. {gist(error)}")
            except GitError:
                return plan.noting(f"The history was not used, since git could not read `{BRANCH}`. Fetch it again.")

        return [plan if plan.skipped else with_history(plan) for plan in plans]


def _yardstick_files(old: Suite, suite: Suite, base: Tree) -> dict[str, str]:
    """The files of the suite's `yardstick` that the change touches, each with a hash of its new content."""
    moved = old.root != base.in_place(suite.root)
    return guarded(old, suite, base.commit) | dict.fromkeys(removed_files(old, suite) if moved else (), "")


def _notes_on_suites(old: Suite, paired: Suite, suite: Suite) -> Iterator[str]:
    for own, relabelled in zip(old.variants, paired.variants, strict=True):
        if own.label and own.label != relabelled.label:
            yield f"The base ran its own variant, `{own.label}`."
    if idle := unmatched(suite):
        yield f"In `yardstick`, no file matches {listing(idle)}."


def _not_checked_out(old: Suite, suite: Suite, base: Tree, keys: BreachKeys) -> list[Finding]:
    """The finding for what the change edits though neither side has its content."""
    unseen = [path for path in base.layout.unseen if may_read(suite, old, path, base.layout.head)]
    if not unseen:
        return []
    message = (
        f"This change edits {listing(unseen)}, which neither side ran with. Check out the submodules and the files "
        "in Git LFS, as `submodules: recursive` and `lfs: true` on `actions/checkout` do."
    )
    return [Finding("unmeasured", message, breaches=[keys.breach(f"not checked out: {path}") for path in unseen])]


def _with_baseline(plan: Plan, owner: Suite) -> Plan:
    """A damaged baseline must not stop the run that would mend it."""
    try:
        return replace(plan, baseline=read_baseline(owner))
    except Invalid as error:
        return plan.noting(f"The baseline was not used. {gist(error)}")
