"""Makes a suite's result. Its verdict is set here, once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from textwrap import shorten

from evalbot.calls import BASE, HEAD
from evalbot.errors import EvalbotError, MissingSecret
from evalbot.files.values import as_text
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.verdict import Judgement, Remark, verdict_of
from evalbot.pipeline.changed import changed_answers
from evalbot.pipeline.plan import Plan
from evalbot.records import Finding, SuiteResult, Usage
from evalbot.running.yardstick import Yardstick
from evalbot.suite.differences import Difference


def conclude(
    plan: Plan,
    judgements: Mapping[str, Judgement],
    differences: Sequence[Difference],
    advice: Sequence[Remark] = (),
    moved: bool | None = None,
) -> SuiteResult:
    """`judgements` are by yardstick: the head's, and perhaps the base's."""
    suite, gateway, own = plan.suite, plan.gateway, judgements[HEAD]
    findings = own.findings
    if plan.base_yardstick and BASE in judgements:
        findings = _with_bases(findings, plan.yardstick, plan.base_yardstick, judgements[BASE])
    findings = [*plan.findings, *findings, *(each for each in advice if isinstance(each, Finding))]
    notes = [*(plan.notes if own.evidence else suite.notes), *own.notes, *(n for n in advice if isinstance(n, str))]
    evidence, traffic, changes, told = own.evidence, None, own.changes, list[str]()
    changed = None
    if evidence and evidence.base and not evidence.base.blessed:
        listed = [change for each in judgements.values() for change in each.changes]
        changed = changed_answers(evidence.head.rows, evidence.base.rows, listed, own.base_reruns)
    if gateway and gateway.sharing:
        from evalbot.pipeline.traffic import seen_by

        traffic, changes, told = seen_by(gateway.proxy, plan, own)
    return SuiteResult(
        name=suite.name,
        verdict=verdict_of(findings),
        title=suite.spec.title,
        blocking=plan.blocking,
        skipped=plan.skipped,
        cells=own.cells,
        findings=findings,
        notes=[*notes, *told, *plan.warnings],
        uncompared=own.uncompared,
        changes=changes,
        metrics=list(evidence.metrics) if evidence else [],
        cases=list(evidence.cases) if evidence else [],
        head=evidence.head if evidence else plan.head.as_run([]),
        base=evidence.base if evidence else None,
        spent=gateway.spent if gateway else Usage(),
        reused=gateway.reused if gateway else 0,
        judge=plan.judge or suite.judge_in_words,
        reruns=len({row.key for each in judgements.values() for row in each.reruns}),
        flaky=own.flaky,
        yardstick=[difference.sentence for difference in differences],
        unsettled=[breach for each in judgements.values() for breach in each.unsettled],
        moved=moved,
        self_accept=all(each.suite.spec.self_accept for each in plan.yardsticks),
        traffic=traffic,
        trade=own.trade,
        changed_answers=changed,
        partial=suite.whole is not None,
        added_cases=[case for difference in differences for case in difference.added],
        removed_cases=[case for difference in differences for case in difference.removed],
    )


def unmeasured(name: str, error: EvalbotError) -> SuiteResult:
    """For a failure that came before there was a plan."""
    return SuiteResult(name, "error", findings=[Finding.unmeasured(error)])


def not_measured(plan: Plan, yardstick: Yardstick, error: EvalbotError) -> Judgement:
    """That the base's yardstick cannot be applied can be accepted. So can a fork's lack of a secret."""
    keys, finding = yardstick.keys, Finding.unmeasured(error)
    if yardstick.name == BASE:
        finding = replace(Finding.unmeasured(error, "Nothing was measured."), breaches=[keys.breach("not applied")])
    elif isinstance(error, MissingSecret) and plan.secretless:
        finding = replace(finding, breaches=[keys.breach("no secret")])
    return Judgement(with_accepted([finding], keys.waivers))


def _with_bases(findings: list[Finding], head: Yardstick, base: Yardstick, judged: Judgement) -> list[Finding]:
    """The head's findings, with what the base's yardstick finds besides."""
    found = [_with_rows(finding, judged) for finding in judged.findings if finding.blocking]
    if base.suite.spec.blocking and not head.suite.spec.blocking:
        # The suite still blocks, but only for what the base's yardstick finds and for what was not measured.
        kept = ("unmeasured", "yardstick")
        findings = [replace(f, blocking=False) if f.breaches and f.kind not in kept else f for f in findings]
    for finding in with_accepted(_acceptable(found, base.keys), base.keys.waivers):
        findings = _joined(findings, replace(finding, blocking=base.suite.spec.blocking))
    return findings


def _with_rows(finding: Finding, judgement: Judgement) -> Finding:
    """The comment's changed cases are the pull request's own, so the base's version of one is shown here."""
    evidence = judgement.evidence
    if finding.detail or not finding.cases or not evidence:
        return finding
    case = next(case for case in evidence.cases if case.id == finding.cases[0])
    variant = next((change.variant for change in judgement.changes if change.case == case.id), None)
    shown = {"case": case.id, "input": case.input, "expected": case.expected}
    for side, run in (("base", evidence.base), ("head", evidence.head)):
        rows = run.rows if run else []
        shown[side] = next((row.output for row in rows if (row.case, row.variant) == (case.id, variant)), None)
    lines = (f"{key:<10}{shorten(as_text(value)[:999], 200)}" for key, value in shown.items() if value is not None)
    return replace(finding, detail="\n".join(lines))


def _acceptable(found: Sequence[Finding], keys: BreachKeys) -> Iterator[Finding]:
    """The pull request may have good reason to leave the base's yardstick behind, even where that cannot score it."""
    seen: Counter[str] = Counter()
    for finding in found:
        if not finding.breaches:
            seen[cause := finding.kind if finding.cases else finding.message] += 1
            finding = replace(finding, breaches=[keys.breach(cause, seen[cause], size=len(finding.cases))])
        yield finding


def _joined(findings: list[Finding], new: Finding) -> list[Finding]:
    """One cause is shown once. It keeps the breaches of both yardsticks, since padding shrinks the head's."""
    shown = replace(new, kind="yardstick", message=f"By the base's yardstick: {new.message}")
    for index, own in enumerate(findings):
        if own.kind != new.kind or not (set(new.cases) <= set(own.cases) if new.cases else new.message == own.message):
            continue
        if new.blocking and not own.blocking:
            if set(new.cases) != set(own.cases):
                continue
            merged = shown
        elif not new.blocking or not own.breaches:  # what cannot be accepted must stay so
            merged = own
        elif own.accepted and not new.accepted:
            continue
        else:
            merged = replace(own, breaches=[*own.breaches, *new.breaches])
        return [*findings[:index], merged, *findings[index + 1 :]]
    return [*findings, shown]
