"""Makes a suite's result. Its verdict is set here, once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from textwrap import shorten
from typing import TYPE_CHECKING

from evalbot.calls import BASE, HEAD
from evalbot.errors import EvalbotError, MissingSecret
from evalbot.files.values import as_text
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.verdict import Judgement, Remark, verdict_of
from evalbot.pipeline.labels import label_results
from evalbot.pipeline.plan import Plan
from evalbot.records import ChangedAnswers, Finding, LabelResult, Measurement, SuiteResult
from evalbot.running.yardstick import Yardstick
from evalbot.suite.differences import Difference

if TYPE_CHECKING:
    from evalbot.pipeline.coverage import Coverage


@dataclass
class Judgements:
    """All that the loop found out about one suite."""

    plan: Plan
    differences: Sequence[Difference]
    """The plan's, with those that only running showed."""
    by_yardstick: dict[str, Judgement] = field(default_factory=dict)
    """The head's, and perhaps the base's."""
    advice: Sequence[Remark] = ()
    """On the fixtures of a suite that the change edits. It never blocks."""
    moved: bool | None = None
    """Whether a run that may become the baseline really differs from the old one."""
    coverage: "Coverage | None" = None

    @property
    def own(self) -> Judgement:
        return self.by_yardstick[HEAD]


def conclude(judged: Judgements) -> SuiteResult:
    plan, own, differences = judged.plan, judged.own, judged.differences
    suite, gateway, evidence = plan.suite, plan.experiment.gateway, own.evidence
    judgements = judged.by_yardstick.values()
    findings = _findings(judged)
    labels = label_results(plan.own.yardstick, evidence)
    by_base = _by_base(judged) if any(finding.by_base for finding in findings) else None
    findings, broken = _with_harm(findings, judged, labels, by_base)
    notes = [*(plan.notes if evidence else suite.notes), *own.notes]
    notes += [advice for advice in judged.advice if isinstance(advice, str)]
    result = SuiteResult(
        name=suite.name,
        verdict=verdict_of(findings),
        title=suite.spec.title,
        blocking=plan.blocking,
        skipped=plan.skipped,
        cells=own.cells,
        findings=findings,
        notes=notes,
        uncompared=own.uncompared,
        changes=own.changes,
        metrics=list(evidence.metrics) if evidence else [],
        cases=list(evidence.cases) if evidence else [],
        head=evidence.head if evidence else plan.own.candidate.as_run([]),
        base=evidence.base if evidence else None,
        spent=gateway.spent,
        reused=gateway.reused,
        judge=plan.judge or suite.judge_in_words,
        reruns=len({row.key for each in judgements for row in each.reruns}),
        flaky=[case for case in own.flaky if case not in broken],
        yardstick=[difference.sentence for difference in differences],
        unsettled=[breach for each in judgements for breach in each.unsettled],
        moved=judged.moved,
        self_accept=all(each.spec.self_accept for each in plan.suites),
        trade=own.trade,
        changed_answers=_changed_answers(judged),
        partial=suite.whole is not None,
        added_cases=[case for difference in differences for case in difference.added],
        removed_cases=[case for difference in differences for case in difference.removed],
        labels=labels,
        by_base=by_base,
    )
    if coverage := judged.coverage:
        result = replace(result, coverage=coverage.shown, unseen_prompt=coverage.unseen_prompt)
    if gateway.sharing:
        from evalbot.pipeline.traffic import seen_by_proxy

        seen = seen_by_proxy(plan, own)
        result = replace(result, traffic=seen.summary, changes=seen.changes, notes=[*notes, *seen.notes])
    return replace(result, notes=[*result.notes, *plan.warnings])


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


def _findings(judged: Judgements) -> list[Finding]:
    plan, findings = judged.plan, judged.own.findings
    if plan.by_base and BASE in judged.by_yardstick:
        findings = _with_bases(findings, plan.own.yardstick, plan.by_base.yardstick, judged.by_yardstick[BASE])
    return [*plan.findings, *findings, *(advice for advice in judged.advice if isinstance(advice, Finding))]


def _by_base(judged: Judgements) -> Measurement | None:
    judgement, matchup = judged.by_yardstick[BASE], judged.plan.by_base
    evidence = judgement.evidence
    if not (evidence and matchup):
        return None
    return Measurement(
        cells=judgement.cells,
        changes=judgement.changes,
        metrics=list(evidence.metrics),
        cases=list(evidence.cases),
        head=evidence.head,
        base=evidence.base,
        labels=label_results(matchup.yardstick, evidence),
    )


def _with_harm(
    findings: Sequence[Finding], judged: Judgements, labels: Sequence[LabelResult], by_base: Measurement | None
) -> tuple[list[Finding], set[str]]:
    """The findings, each drop with where it is and how far it goes, and the cases that those drops broke."""
    described, broken = [], set()
    for finding in findings:
        if not finding.drop:
            described.append(finding)
            continue
        from evalbot.pipeline.harm import Harm

        if finding.by_base and by_base:
            harm = Harm(finding, judged.by_yardstick[BASE], by_base.labels)
        else:
            harm = Harm(finding, judged.own, labels)
        described.append(harm.described())
        broken |= harm.broken()
    return described, broken


def _changed_answers(judged: Judgements) -> ChangedAnswers | None:
    evidence = judged.own.evidence
    if not (evidence and evidence.live_base):
        return None
    from evalbot.pipeline.changed import changed_answers

    listed = [change for judgement in judged.by_yardstick.values() for change in judgement.changes]
    return changed_answers(evidence.head.rows, evidence.live_base.rows, listed, judged.own.base_reruns)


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
            cause = finding.kind if finding.cases else finding.message
            seen[cause] += 1
            finding = replace(finding, breaches=[keys.breach(cause, seen[cause], size=len(finding.cases))])
        yield finding


def _joined(findings: list[Finding], new: Finding) -> list[Finding]:
    """One cause is shown once. It keeps the breaches of both yardsticks, since padding shrinks the head's."""
    shown = replace(new, kind="yardstick", message=f"By the base's yardstick: {new.message}", by_base=True)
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
