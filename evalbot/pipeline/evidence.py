"""What the gate is given for one yardstick, and what else a reader should know of it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evalbot.calls import BASE, BothSides
from evalbot.errors import Unmeasured, counted, gist, listing
from evalbot.files.values import canonical
from evalbot.gate.acceptance import BreachKeys, Waivers
from evalbot.gate.columns import columns
from evalbot.gate.comparison import Comparison
from evalbot.gate.evidence import Evidence
from evalbot.gate.verdict import Remark
from evalbot.messages.transcript import is_whole, sole_reply
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.planned_run import PlannedRun
from evalbot.pipeline.shared_replies import sharing_replies
from evalbot.records import Finding, Row, Run, Scoresheet
from evalbot.running.observed import Observed
from evalbot.running.yardstick import Yardstick
from evalbot.store.baseline import Baseline
from evalbot.suite.tiers import skipped, waiting_cells

_NAMED = 5
_RECENT_RUNS = 20


def evidence_of(plan: Plan, matchup: Matchup, run: PlannedRun) -> Evidence:
    """Where the reference gave no score, the baseline takes its place."""
    yardstick, rows = matchup.yardstick, run.rows
    cases, metrics = yardstick.cases, yardstick.metrics
    head = matchup.candidate.as_run(rows.candidate)
    base = None
    if matchup.reference and any(row.scores or row.fault for row in rows.reference):
        base = matchup.reference.as_run(rows.reference)
    baseline = plan.baseline.run(cases, metrics) if plan.baseline else None
    evidence = Evidence(
        cases,
        metrics,
        matchup.variants,
        head,
        base or baseline,
        baseline if base else None,
        _skipped(yardstick),
        _due(plan, matchup),
        history=_history(plan, matchup),
        recorded=plan.recorded,
        picked=yardstick.suite.picked,
        merged=_accepted_since(plan, matchup, baseline, base or head),
        reply_in=sole_reply,
    )
    return replace(evidence, shared=sharing_replies(evidence, run.answers))


def remarks_on(plan: Plan, matchup: Matchup, rows: BothSides[Row], comparison: Comparison) -> Iterator[Remark]:
    """What the gate cannot see in the scores."""
    evidence, yardstick = comparison.evidence, matchup.yardstick
    yield from yardstick.findings
    yield from yardstick.review(evidence.head.rows)
    if base := evidence.live_base:
        if not {row.variant for row in base.rows} & {variant.label for variant in evidence.variants}:
            message = "No comparison was made: the sides share no variant. Keep one."
            yield Finding("unmeasured", message, breaches=[yardstick.keys.breach("no shared variant")])
        yield from _unshared(plan.experiment.observed(), comparison, yardstick.keys)
    else:
        yield from _no_base(plan, matchup, rows.reference, evidence)
        if plan.baseline:
            yield from _new_since_baseline(evidence)
            if not yardstick.suite.whole:  # a part of the suite does not tell what is gone
                yield from _gone_since_baseline(evidence, plan.baseline)
    yield from yardstick.inspect(evidence.head.rows, comparison.reruns.rows[0])


def _skipped(yardstick: Yardstick) -> list[tuple[str, str | None]]:
    """A rule that only waiting cases fall under cannot hold, but the base's must not block the change that mends it."""
    cells = skipped(yardstick.suite, yardstick.metrics)
    return list(dict.fromkeys(cells + waiting_cells(yardstick.suite))) if yardstick.name == BASE else cells


def _history(plan: Plan, matchup: Matchup) -> list[Scoresheet]:
    """The history tells how the base behaves, so it is the base's variants that must be as they were."""
    if not plan.history:
        return []
    yardstick, variants = matchup.yardstick, (matchup.reference or matchup.candidate).variants
    return [run.scores for run in plan.history.counting(yardstick.cases, yardstick.metrics, variants, _RECENT_RUNS)]


def _due(plan: Plan, matchup: Matchup) -> set[str]:
    """The cases for which the base owes a score: those that it has too, as far as that is known."""
    cases = matchup.yardstick.cases
    if not (matchup.reference or plan.base_failure):
        return set()
    if not (matchup.reference and plan.by_base and plan.by_base.yardstick.grader):
        return {case.id for case in cases}
    unscored = {case.id for case in plan.by_base.yardstick.suite.unscored_cases}
    inputs = {case.id: case.input for case in plan.by_base.yardstick.cases if case.id not in unscored}
    return {case.id for case in cases if case.id in inputs and inputs[case.id] == case.input}


def _accepted_since(plan: Plan, matchup: Matchup, baseline: Run | None, default_branch: Run) -> Waivers:
    """What was accepted since the baseline. Looking that up takes requests, so it is only done after a fall."""
    if not (plan.accepted_since and baseline and baseline.commit):
        return {}
    table = columns(matchup.variants, matchup.yardstick.metrics, default_branch, baseline, None)
    if not any(column.drop(case) > 0 for column in table for case in column.head.values):
        return {}
    path = Path(os.path.relpath(plan.suite.baseline_path, plan.suite.root))
    return plan.accepted_since(baseline.commit, path.as_posix())


def _no_base(plan: Plan, matchup: Matchup, rows: Sequence[Row], evidence: Evidence) -> Iterator[Remark]:
    first_error = next((Unmeasured.of(row.error) for row in rows if row.error), None)
    failure = plan.base_failure or (matchup.reference and matchup.reference.failure) or first_error
    if not failure:
        return
    answered = matchup.yardstick.grader and any(is_whole(row.output) for row in rows)
    what = "outputs do not fit these scorers" if answered else "code could not be run"
    if evidence.base:
        yield f"The base's {what}, so this compares with its `baseline.json`. {gist(failure)}"
    elif any(row.scores or row.error is None for row in evidence.head.rows):
        message = f"No comparison was made: the base's {what}, and it has no usable baseline. {gist(failure)}"
        yield Finding("unmeasured", message, detail=failure.detail, breaches=[matchup.yardstick.keys.breach("no base")])


def _new_since_baseline(evidence: Evidence) -> Iterator[str]:
    rows = evidence.base.rows if evidence.base else []
    if not rows:
        yield "The baseline is of other cases or scorers, so nothing was compared. Renew it with `evalbot baseline`."
        return
    new = []
    scored_cases = {case.id for case in evidence.ordinary_cases} - evidence.unscored_cases
    if cases := scored_cases - {row.case for row in rows}:
        new.append(counted(len(cases), "case"))
    stored = {name for row in rows for name in row.scores}
    scored = [metric.name for metric in evidence.metrics if metric.fingerprint and not metric.relative]
    if metrics := [name for name in scored if name not in stored]:
        new.append(listing(metrics))
    if new:
        yield f"New or changed since the baseline, and so not compared: {' and '.join(new)}."


def _gone_since_baseline(evidence: Evidence, baseline: Baseline) -> Iterator[str]:
    cases = {old.id for old in baseline.cases} - {case.id for case in evidence.cases}
    metrics = baseline.scorers.keys() - {metric.name for metric in evidence.metrics}
    if cases or metrics:
        yield f"In the baseline, but no longer in the suite: {listing([*sorted(metrics), *sorted(cases)])}."


def _unshared(seen: Observed, comparison: Comparison, keys: BreachKeys) -> Iterator[Remark]:
    """Where the sides did not each have files of their own: a finding if that could hide a drop, or else a note."""
    if seen.lacking:
        message = f"The head read {listing(seen.lacking, _NAMED)}, which git ignores, so the base does not have it."
        if (seen.edits_used or _differ(comparison.evidence)) and comparison.better_base_could_fail():
            fix = "That could hide a drop. Commit it, or make it in the suite's `setup` or `start`."
            yield Finding("unmeasured", f"{message} {fix}", breaches=[keys.breach("ignored files")])
        else:
            yield message
    if seen.leftover and seen.edits_used:
        message = (
            f"The head read {listing(seen.leftover, _NAMED)}, which git ignores and an earlier run left behind, while "
            "the base made its own. If that is a cache, the head's answers may be old ones. Remove it in `start`."
        )
        yield Finding("unmeasured", message, breaches=[keys.breach("leftover files")])
    if seen.outside and seen.edits_used:
        message = (
            f"One side opened {listing(seen.outside, _NAMED)}, outside the repository, after the other side or an "
            "earlier run had written it. That could hide this change. Remove it in `start`, or have `start` point the "
            "app at a new file. If it never depends on the code, delete it and make it in `setup`."
        )
        yield Finding("unmeasured", message, breaches=[keys.breach("outside files")])
    if seen.shared:
        yield f"Both sides used the working tree's {listing(seen.shared, _NAMED)}, so no delta shows a change in it."
    if seen.dependencies:
        yield (
            f"This change edits {listing(seen.dependencies, _NAMED)}, but both sides ran with the same installed "
            "packages. To measure a change of dependencies, install them in the suite's `setup`."
        )


def _differ(evidence: Evidence) -> bool:
    runs = (run for run in (evidence.head, evidence.base) if run)
    return len({frozenset(canonical([r.case, r.variant, r.output, r.scores]) for r in run.rows) for run in runs}) > 1
