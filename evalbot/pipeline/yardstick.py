"""Holds a pull request to the base's yardstick as well as its own."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import shorten

from evalbot.errors import Invalid, Unmeasured, counted, gist, listing
from evalbot.files.values import as_text, digest
from evalbot.gate.acceptance import BreachKeys, Waiver, Waivers, with_accepted
from evalbot.gate.verdict import amended, verdict_of
from evalbot.llm.spec import Price
from evalbot.pipeline.gating import gate_by
from evalbot.pipeline.request import Request
from evalbot.pipeline.rows import FIRST_RERUN, RowSource, TargetRows
from evalbot.pipeline.stage import Against, judges, planned
from evalbot.records import COST, Breach, Finding, Run, SuiteResult
from evalbot.running.checkout import Checkout
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.suite.differences import Difference, removed_variants, repriced
from evalbot.suite.folders import suite_name
from evalbot.suite.load import load
from evalbot.suite.model import Suite


@dataclass(frozen=True)
class _BaseBreachKeys(BreachKeys):
    """What was accepted before the pull request touched its yardstick stays accepted, at the same size."""

    waivers: dict[str, Waiver] = field(default_factory=dict)

    def breach(self, *what: object, size: float = 0.0, slack: float = 0.0) -> Breach:
        breach = super().breach(*what, size=size, slack=slack)
        if earlier := self.waivers.get(BreachKeys(self.name[:-1]).breach(*what).key):
            self.waivers.setdefault(breach.key, earlier)
        return breach


def _base_keys(name: str, waivers: Waivers) -> BreachKeys:
    return _BaseBreachKeys((name, "base"), dict(waivers))


def second_yardstick(sides: Sides, against: Against) -> Side | None:
    """The base, if the head's yardstick could hide what the base's would find."""
    base, hides = sides.base, any(each.hides for each in (*against.differences, *seen_differences(sides, against)))
    return base if base and hides and (base.suite.tool if sides.head.suite.tool else base.suite.cases) else None


def seen_differences(sides: Sides, against: Against) -> list[Difference]:
    """What the suites' files did not show: that the scorers read other files which the change edits."""
    read = [] if sides.head.suite.tool or not sides.base else sides.observed().scoring
    more = [file for file in read if file not in against.scoring_files]
    return [Difference(f"It edits files that the scorers read: {listing(more)}.")] if more else []


def prepare_both(sides: Sides, against: Against) -> Side | None:
    """Share the answers if a second yardstick may need them. Returns the base if it is known to."""
    base = second_yardstick(sides, against)
    if base or (sides.base and sides.base.suite.scorer_files()):
        sides.share()
    return base


def adopt_base(base: Side, sides: Sides) -> None:
    """From now on the base's `timeout` holds, and its judges are needed."""
    if base.suite.spec.timeout < sides.head.timeout:
        sides.patience = base.suite.spec.timeout
    for judge in judges(base.suite):
        base.gateway.check(judge)


async def gate_by_both(
    sides: Sides, against: Against, waivers: Waivers, stored: Callable[[Side, Sides], RowSource] | None = None
) -> SuiteResult:
    """The result under the head's yardstick, with what the base's finds besides. `stored` has the planned run."""
    head, base = sides.head, prepare_both(sides, against)
    keys = BreachKeys((head.suite.name,), waivers)
    if tool := head.suite.tool:
        from evalbot.pipeline.wrapped import Tool, ToolRows

        runs = await Tool.run(sides)

    def source(owner: Side) -> RowSource:
        fallback = against.baseline if against.checkout or against.failure else None
        return ToolRows(owner, runs, keys, fallback) if tool else (stored or TargetRows)(owner, sides)

    if base and sides.restarts and not (tool or stored):
        await sides.ask(*([*planned(head.suite, side), *planned(base.suite, side)] for side in (head, base)))
    own = await gate_by(head, source(head), sides, against, keys)
    own.yardstick = [difference.sentence for difference in seen_differences(sides, against)]
    hopeless = any(finding.kind == "unmeasured" and not finding.breaches for finding in own.findings)
    if hopeless or not (base := second_yardstick(sides, against)):
        return own
    sides.share()
    found, unsettled = await _gate_by_base(base, source(base), sides, against, _base_keys(head.suite.name, waivers))
    findings = own.findings
    if base.suite.spec.blocking and not head.suite.spec.blocking:
        # The suite still blocks, but only for what the base's yardstick finds and for what was not measured.
        kept = ("unmeasured", "yardstick")
        findings = [replace(f, blocking=False) if f.breaches and f.kind not in kept else f for f in findings]
    for finding in found:
        findings = _joined(findings, replace(finding, blocking=base.suite.spec.blocking))
    return replace(
        own,
        findings=findings,
        verdict=verdict_of(findings),
        unsettled=[*own.unsettled, *unsettled],
        reruns=own.reruns if tool else sum(row.repeat >= FIRST_RERUN for row in sides.shared),
    )


async def _gate_by_base(
    base: Side, source: RowSource, sides: Sides, against: Against, keys: BreachKeys
) -> tuple[list[Finding], list[Breach]]:
    """Its blocking findings, each of which can be accepted, and its unsettled drops."""
    try:
        adopt_base(base, sides)
        gated = await gate_by(base, source, sides, against, keys)
        found, unsettled = [_with_rows(f, gated) for f in gated.findings if f.blocking], gated.unsettled
    except Unmeasured as error:
        failed = Finding.unmeasured(error, "Nothing was measured.")
        found, unsettled = [replace(failed, breaches=[keys.breach("not applied")])], []
    return with_accepted(_acceptable(found, keys), keys.waivers), unsettled


def _with_rows(finding: Finding, gated: SuiteResult) -> Finding:
    """The comment's changed cases are the pull request's own, so the base's version of one is shown here."""
    if finding.detail or not finding.cases:
        return finding
    case = next(case for case in gated.cases if case.id == finding.cases[0])
    variant = next((change.variant for change in gated.changes if change.case == case.id), None)
    shown = {"case": case.id, "input": case.input, "expected": case.expected}
    for side, run in (("base", gated.base), ("head", gated.head)):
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


def with_changes(result: SuiteResult, head: Suite, against: Against, waivers: Waivers) -> SuiteResult:
    """Adds what the pull request changes, and findings for the changes that no run could weigh."""
    if not (base := against.suite):
        return result
    keys = _base_keys(head.name, waivers)
    found = [
        Finding("yardstick", message, blocking=base.spec.blocking, breaches=breaches)
        for message, breaches in (*_outright(base, head, keys), *_guarded(base, head, against.guarded, keys))
    ]
    sentences = [difference.sentence for difference in against.differences]
    return replace(amended(result, with_accepted(found, waivers)), yardstick=[*sentences, *result.yardstick])


def _outright(base: Suite, head: Suite, keys: BreachKeys) -> Iterator[tuple[str, list[Breach]]]:
    if base.spec.target and not head.spec.target:
        message = "The base runs a target, and this change gives recorded outputs instead, so its code is not measured."
        yield message, [keys.breach("recorded")]
    if gone := removed_variants(base, head):
        message = f"The base's yardstick measures {listing(gone)}, which this change removes from `variants`."
        yield message, [keys.breach("variant", label) for label in gone]
    old, new = base.spec.prices, head.spec.prices
    models = [model for model in repriced(base.spec, head.spec) if not _dearer(old.get(model), new.get(model))]
    if models and any(metric.name == COST for metric in base.row_metrics()):
        message = f"The base's yardstick has a rule on `{COST}`, and this change sets the price of {listing(models)}."
        yield (
            message,
            [keys.breach("price", model, new[model].model_dump() if model in new else None) for model in models],
        )


def _guarded(
    base: Suite, head: Suite, files: Mapping[str, str], keys: BreachKeys
) -> Iterator[tuple[str, list[Breach]]]:
    """Each is accepted as it now reads, so a further edit must be accepted again."""
    if files:
        message = f"This change edits {counted(len(files), 'file')} of the suite's `yardstick`: {listing(files)}."
        yield message, [keys.breach("files", digest(sorted(files.items())))]
    old, new = ((suite.tool.command, suite.tool.results) if suite.tool else None for suite in (base, head))
    if old != new:
        yield "This change edits the `target`, whose command decides the scores.", [keys.breach("command", new)]


def _dearer(old: Price | None, new: Price | None) -> bool:
    return bool(
        old and new and new.input >= old.input and new.output >= old.output and new.cache_read == old.cache_read
    )


def deleted(request: Request, folder: Path, head: Checkout, base: Checkout) -> SuiteResult:
    """The result of a suite that only the base has. `folder` is in the base's checkout."""
    name = suite_name(head.root, head.root / folder.relative_to(base.root))
    result = SuiteResult(name, "pass", head=Run(head.commit, dirty=head.dirty), yardstick=["It removes the suite."])
    try:
        spec = load(base.root, folder, request.overrides).spec
        result = replace(result, title=spec.title, blocking=spec.blocking, self_accept=spec.self_accept)
    except Invalid as error:
        result.notes.append(f"The base's suite is not valid. {gist(error)}")
    message = "The base has this suite, and this change deletes or renames it, so nothing holds the change to it."
    finding = Finding("yardstick", message, breaches=[_base_keys(name, {}).breach("deleted")])
    return amended(result, with_accepted([finding], request.waivers))
